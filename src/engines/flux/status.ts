import { Refusal } from '../../base/errors.js'
import { conditionOf, type KubeObject } from '../../model/objects.js'
import { requireMatches } from '../../model/patterns.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import type { Task } from '../task.js'
import { readChain } from './chain.js'
import { Contents } from './contents.js'
import { inventoryOf } from './inventory.js'
import type { Link } from './link.js'
import { hasInventory } from './objects.js'
import { phaseOf } from './phase.js'
import { byFlux, gapInProof } from './proof.js'
import { expectationsOf, liveRevision } from './revisions.js'
import { readSettings } from './settings.js'
import { mayHaveMissed, missedSetting } from './stale-settings.js'
import { Suppliers } from './suppliers.js'
import { Upstream } from './upstream.js'

/** Judges what is live now, without writing or waiting. */
export async function status(task: Task, target: Link): Promise<Verdict> {
  const { request } = task
  const { object, label } = target
  const [chain, settings] = await Promise.all([readChain(task, object), readSettings(task, object)])
  const revision = liveRevision(object, chain[0]?.feed.current)
  task.publish({ revision })
  if (object.spec.suspend) task.warn(`${label} is suspended.`)

  const contents = hasInventory(object) ? new Contents(task, target) : undefined
  if (object.kind === 'HelmRelease' && !inventoryOf(object)) await contents?.workloads.watch()
  requireMatches(request.resources, contents?.refs ?? [])
  contents?.track(contents.refs)
  contents?.followChildren(expectationsOf(chain[0]?.feed.current))
  await contents?.notePaused()
  const ready = conditionOf(object, 'Ready')
  const survey = await contents?.monitor.finalSurvey(byFlux(contents, ready?.status === 'True'))
  contents?.publish(survey, true)
  if (request.wait === 'none')
    return succeeded(`${label} is at ${short(revision)}; Ready is ${ready?.status ?? 'Unknown'}.`)

  // Nothing is waited for, so a failure counts at once.
  for (const link of [...chain, target]) {
    const phase = link.feed.current && phaseOf(link.object, {})
    if (phase?.is === 'failed' || phase?.is === 'failing') throw new Refusal(`${link.label}: ${phase.why}`)
  }
  const upstream = new Upstream(task, target, contents ? chain : [...chain, target], () => false)
  const awaited = await upstream.check()
  if (awaited) throw new Refusal(`it is waiting for ${awaited}.`, 'unknown')
  if (contents?.blockage) return contents.blockage
  if (request.wait === 'healthy' && survey?.unsettled) return survey.unsettled
  // Suspending raises the generation, and a suspended object takes no new artifact.
  const isAtRest = object.spec.suspend && ready?.status === 'True' && !upstream.wanted
  const phase = isAtRest ? undefined : phaseOf(object, { revision: contents && upstream.revision })
  if (phase && phase.is !== 'ready') throw new Refusal(`it is not ready (${phase.why}).`, 'unknown')
  const behind = contents && !isAtRest && (await lagInConfiguration(task, target, upstream, settings))
  if (behind) throw new Refusal(`it is waiting for ${behind}.`, 'unknown')
  if (request.wait === 'applied') return succeeded(`${label} is applied at ${short(revision)}.`, 'applied')
  const gap = survey && contents && gapInProof(task, contents, survey)
  return gap
    ? { result: 'unknown', proved: 'applied', message: `${label}: ${gap}` }
    : succeeded(`${label} is healthy at ${short(revision)}.`, 'healthy')
}

async function lagInConfiguration(
  task: Task,
  target: Link,
  upstream: Upstream,
  settings: readonly KubeObject[],
): Promise<string | undefined> {
  const suppliers = await Suppliers.of(task, target, [...upstream.objects, ...settings])
  const [lag, missed] = await Promise.all([suppliers.check(), missedSetting(task, target, settings)])
  if (
    !missed &&
    target.ref.kind === 'Kustomization' &&
    target.object.status?.history &&
    mayHaveMissed(target.object, settings)
  )
    task.warn(
      `${target.label} was built just as its variables changed, and may hold the old ones. "wait" would prove it.`,
    )
  return lag?.awaited ?? (missed && `Flux to read the changed ${missed}, which "sync" would ask for`)
}
