import { compact } from 'es-toolkit/array'
import { runsPods } from '../../../health/diagnosis/troubles.js'
import { healthy, progressing } from '../../../health/health.js'
import type { Judge } from '../../../health/monitor.js'
import { hasBuiltInRule } from '../../../health/rules/assess.js'
import { isKind, ROLLOUT } from '../../../model/kinds.js'
import { conditionOf, describe, kindOf, refOf, type KubeObject, type Ref } from '../../../model/objects.js'
import { failing, proved, unprovable, type Gate } from '../../../verdict/check.js'
import { resourcesHealthy, unsoakable } from '../../../verdict/resources.js'
import type { HelmHooks } from '../helm-hooks.js'
import { inventoryOf } from '../inventory.js'
import { newestRelease, type FluxObject } from '../objects.js'
import type { PassSeen } from './progress.js'

export interface HealthSeen extends PassSeen {
  /** As this run first read it. */
  first: FluxObject
  /** False with `spec.kubeConfig`. */
  isLocal: boolean
  /** Whether a release with no inventory has workloads with its labels. */
  labelled: 'some' | 'none' | 'unreadable'
  isSoakRequired: boolean
}

/** Flux's judgement of a custom kind stands. A Job that has deleted itself has only the health that Flux saw. */
export function byFlux(first: FluxObject, object: FluxObject, hooks: HelmHooks, isReady: boolean): Judge {
  return (ref, own, live) => {
    const isChecked = object.kind === 'Kustomization' && isCheckedByFlux(first, object, ref)
    if (own?.status === 'missing' && hooks.has(ref)) return undefined
    if (own?.status === 'missing' && ref.kind === 'Job')
      return isReady && (isChecked || waitsForJobs(object))
        ? healthy('completed according to Flux')
        : undefined
    if (!isChecked || hasBuiltInRule(ref) || !own || own.status === 'healthy') return own
    if (live && !hasCheckFor(object, live)) return own
    return isReady && own.status !== 'missing'
      ? healthy('healthy according to Flux')
      : progressing(own.message ?? 'not ready')
  }
}

/** Flux's own health check names no cause, and ends only at its timeout. Helm may retry a failed Job, and reports the outcome itself. */
export const workloadsHealthy: Gate<HealthSeen> = ({ survey, isApplied }) =>
  resourcesHealthy({ survey: survey.only(({ is, certain }) => isApplied || !(certain || is === 'blocked')) })

/** Flux's own check waits for every claim to be bound, and would say so only at its timeout. */
export const claimsBindable: Gate<HealthSeen> = ({ held, first, phase, survey }) => {
  const claim = survey.all.find(
    ({ ref, awaitsConsumer }) => awaitsConsumer && isCheckedByFlux(first, held, ref),
  )
  const isAllElseDone = survey.all.every(({ is }) => is === 'fine' || is === 'ignored')
  if (!claim || !isAllElseDone || phase.is !== 'working' || held.kind !== 'Kustomization') return []
  const why = `Flux waits for ${describe(claim.ref)}, which is bound only when a pod first uses it (WaitForFirstConsumer). Name the workloads in spec.healthChecks, in place of spec.wait.`
  return [failing("Flux's health check can end", why, { result: 'blocked' })]
}

/** Flux's own check cannot read a Rollout's `observedGeneration`, which is a string, and would say so only at its timeout. */
export const rolloutsCheckable: Gate<HealthSeen> = ({ held, first, phase, survey }) => {
  const isRelease = held.kind === 'HelmRelease'
  // Older versions of Helm pass over a Rollout, so a release may be at other work unless the Rollout is paused.
  const rollout = survey.all.find(
    ({ ref, isPaused }) => isKind(ref, ROLLOUT) && (isRelease ? isPaused : isCheckedByFlux(first, held, ref)),
  )
  const isAllDone = survey.all.every(({ is }) => is === 'fine' || is === 'ignored')
  if (!rollout || !isAllDone || phase.is !== 'working') return []
  const remedy = isRelease
    ? 'Set disableWait'
    : 'Name the other workloads in spec.healthChecks, in place of spec.wait'
  const why = `Flux's own health check does not end on ${describe(rollout.ref)}. ${remedy}.`
  return [failing("Flux's health check can read its Rollouts", why, { result: 'blocked' })]
}

/** Whether something, this run or Flux, has looked at all that has a health. */
export const healthKnown: Gate<HealthSeen> = ({
  held: object,
  first,
  phase,
  survey,
  isLocal,
  labelled,
  isSoakRequired,
}) => {
  if (phase.is !== 'ready') return []
  const what = 'the health of its workloads is known'
  const vanished = survey.that('fine').find(({ ref, health }) => ref.kind === 'Job' && !health)
  if (vanished) {
    const why = `${describe(vanished.ref)} is gone, and Flux did not wait for its outcome.`
    return [unprovable(what, why, 'Make it wait, or add the Job to "ignore-resources".')]
  }

  const found = inventoryOf(object) ? 'some' : labelled
  const unreadable = survey.that('unreadable').map(({ ref }) => ref)
  const hasChecks = Boolean(object.spec.healthChecks?.length)
  const isUnchecked = (ref: Ref): boolean =>
    !isCheckedByFlux(first, object, ref) && (!hasChecks || runsPods(ref))
  const access = isLocal && `permission to read ${survey.unreadableKinds || 'its workloads'}`
  if (unreadable.some(isUnchecked) || (found === 'unreadable' && !hasHelmWaited(first, object))) {
    const setting = object.kind === 'HelmRelease' ? 'an upgrade that Helm waits for' : 'spec.wait'
    const remedy = `That takes ${compact([access, setting]).join(', or ')}; "wait: applied" asks for less.`
    return [unprovable(what, 'it is applied, but nothing proves that its workloads are healthy.', remedy)]
  }
  if (found === 'unreadable' && isSoakRequired) return [unsoakable(access || 'a release in this cluster')]
  if (unreadable.length > 0 || found === 'unreadable') {
    const gain = access
      ? ` With ${access} and pods, each resource would show its health, and a failure its cause.`
      : ''
    return [
      proved(what, {
        proves: ['healthy'],
        warning: `Resource health could not be read, so Flux's own checks stand for it.${gain}`,
      }),
    ]
  }
  if (found === 'some' || hasHelmWaited(first, object))
    return [proved(what, { proves: ['healthy'], isUnlisted: true })]
  const warning = `${describe(refOf(object))} has no inventory, and no workload in its namespace has its labels, so only its own status counts.`
  return [
    proved(what, {
      proves: ['healthy'],
      warning,
    }),
  ]
}

/** To Flux, an object with none of the conditions that it knows is healthy, whatever else its status says. */
function hasCheckFor({ spec }: FluxObject, live: KubeObject): boolean {
  const { group, kind } = kindOf(live)
  const isAbout = (rule: { apiVersion: string; kind?: string }): boolean =>
    kindOf({ ...rule, kind }).group === group && (rule.kind ?? kind) === kind
  return (
    Boolean(spec.healthCheckExprs?.some(isAbout)) ||
    ['Ready', 'Reconciling', 'Stalled'].some((type) => conditionOf(live, type))
  )
}

function isCheckedByFlux(first: FluxObject, object: FluxObject, ref: Ref): boolean {
  const { spec, kind, metadata } = object
  if (kind === 'HelmRelease')
    return hasHelmWaited(first, object) && (ref.kind !== 'Job' || waitsForJobs(object))
  const isListed = spec.healthChecks?.some(
    (it) =>
      it.kind === ref.kind && it.name === ref.name && (it.namespace ?? metadata.namespace) === ref.namespace,
  )
  return Boolean(spec.wait || isListed)
}

/** A release that is in sync never looks at its workloads again, so only an action during this run counts. */
function hasHelmWaited(first: FluxObject, object: FluxObject): boolean {
  return newestRelease(object)?.version !== newestRelease(first)?.version && !lastAction(object)?.disableWait
}

function waitsForJobs(object: FluxObject): boolean {
  const { disableWait, disableWaitForJobs } = lastAction(object) ?? {}
  return object.kind === 'HelmRelease' && !disableWait && !disableWaitForJobs
}

function lastAction(release: FluxObject): FluxObject['spec']['install'] {
  const { version, action = version === 1 ? 'install' : 'upgrade' } = newestRelease(release) ?? {}
  return action === 'install' ? release.spec.install : release.spec.upgrade
}
