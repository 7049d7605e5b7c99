import { runsPods } from '../../health/diagnosis/troubles.js'
import { healthy, progressing } from '../../health/health.js'
import type { Judge } from '../../health/monitor.js'
import { hasBuiltInRule } from '../../health/rules/assess.js'
import type { Survey } from '../../health/survey.js'
import { describe, type Ref } from '../../model/objects.js'
import type { Task } from '../task.js'
import type { Contents } from './contents.js'
import { inventoryOf } from './inventory.js'
import { newestRelease, type FluxObject } from './objects.js'

/** Flux's judgement of a custom kind stands. A Job that has deleted itself has only the health that Flux saw. */
export function byFlux(contents: Contents, isReady: boolean): Judge {
  const { object } = contents.owner
  return (ref, own) => {
    const isChecked = object.kind === 'Kustomization' && isCheckedByFlux(contents, ref)
    if (own?.status === 'missing' && contents.hooks.has(ref)) return undefined
    if (own?.status === 'missing' && ref.kind === 'Job')
      return isReady && (isChecked || waitsForJobs(object))
        ? healthy('completed according to Flux')
        : undefined
    if (!isChecked || hasBuiltInRule(ref) || !own || own.status === 'healthy') return own
    return isReady && own.status !== 'missing'
      ? healthy('healthy according to Flux')
      : progressing(own.message ?? 'not ready')
  }
}

/** Why a survey without failures leaves health unproved, if it does. */
export function gapInProof(task: Task, contents: Contents, survey: Survey): string | undefined {
  const { object, label } = contents.owner
  const vanished = survey.that('fine').find(({ ref, health }) => ref.kind === 'Job' && !health)
  if (vanished)
    return `${describe(vanished.ref)} is gone, and Flux did not wait for its outcome. Make it wait, or add the Job to "ignore-resources".`

  const isUnlisted = !inventoryOf(object) && contents.workloads.isIncomplete
  if (!inventoryOf(object) && !isUnlisted && contents.refs.length === 0 && !hasHelmWaited(contents))
    task.warn(
      `${label} has no inventory, and no workload in its namespace has its labels, so only its own status counts.`,
    )
  const unreadable = survey.that('unreadable').map(({ ref }) => ref)
  const hasChecks = Boolean(object.spec.healthChecks?.length)
  const unchecked = unreadable.filter(
    (ref) => !isCheckedByFlux(contents, ref) && (!hasChecks || runsPods(ref)),
  )
  const access = contents.cluster && `permission to read ${survey.unreadableKinds || 'its workloads'}`
  if (unchecked.length > 0 || (isUnlisted && !hasHelmWaited(contents))) {
    const setting = object.kind === 'HelmRelease' ? 'an upgrade that Helm waits for' : 'spec.wait'
    return `it is applied, but nothing proves that its workloads are healthy. That takes ${[access, setting].filter(Boolean).join(', or ')}; "wait: applied" asks for less.`
  }
  const gain = access
    ? ` With ${access} and pods, each resource would show its health, and a failure its cause.`
    : ''
  if (unreadable.length > 0 || isUnlisted)
    task.warn(`Resource health could not be read, so Flux's own checks stand for it.${gain}`)
  return undefined
}

function isCheckedByFlux(contents: Contents, ref: Ref): boolean {
  const { object } = contents.owner
  const { spec, kind, metadata } = object
  if (kind === 'HelmRelease') return hasHelmWaited(contents) && (ref.kind !== 'Job' || waitsForJobs(object))
  const isListed = spec.healthChecks?.some(
    (it) =>
      it.kind === ref.kind && it.name === ref.name && (it.namespace ?? metadata.namespace) === ref.namespace,
  )
  return Boolean(spec.wait || isListed)
}

/** A release that is in sync never looks at its workloads again, so only an action during this run counts. */
function hasHelmWaited({ owner: { object }, first }: Contents): boolean {
  return newestRelease(object)?.version !== newestRelease(first)?.version && !lastAction(object)?.disableWait
}

function waitsForJobs(object: FluxObject): boolean {
  const { disableWait, disableWaitForJobs } = lastAction(object) ?? {}
  return object.kind === 'HelmRelease' && !disableWait && !disableWaitForJobs
}

function lastAction(release: FluxObject): FluxObject['spec']['install'] {
  return newestRelease(release)?.version === 1 ? release.spec.install : release.spec.upgrade
}
