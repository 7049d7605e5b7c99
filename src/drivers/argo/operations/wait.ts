import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { hasStatus } from '../../../clients/http/api-error.js'
import { requireMatches } from '../../../model/patterns.js'
import { succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import { establish, type Outcome } from '../../../verdict/prove.js'
import { commitsOf, isAutomated, refTo, resourcesOf, tipOf } from '../application.js'
import { comparesSpec, comparisonError, liveRevisions, sameRevisions } from '../comparison.js'
import { isDryRun, revisionsOfState } from '../operation-memory.js'
import { pinsFor, refuseForeignPins, wantedPins, withoutBranches, type Pins } from '../pins.js'
import { publishRows } from '../rows.js'
import { awaitSuppliers } from '../suppliers.js'
import { deploymentToProve } from '../waits/deployment.js'
import { hydrate } from '../waits/hydration.js'
import { awaitRevision } from '../waits/revision.js'
import type { WatchedApp } from '../watched-app.js'

interface Fetching extends Pick<IntentTo<'wait'>, 'hardRefresh'> {
  /** What to await if the goal names no revision, in place of the tip. */
  fallback?: Pins
}

/** A manual Application is awaited at what was last synced, since nobody need ever sync its tip. */
export function waitWhereItIs(app: WatchedApp): Promise<Outcome> {
  const { now } = app
  const state = now.status?.operationState
  const isManual = !isAutomated(now) && !now.spec.sourceHydrator && state && !isDryRun(state)
  return wait(app, { hardRefresh: false, fallback: isManual ? revisionsOfState(state) : undefined })
}

/** `isDue`: the revision has been pushed for this step to deploy, so its absence is no reason to wait on. */
export async function wait(app: WatchedApp, intent: Fetching, isDue = false): Promise<Outcome> {
  const { task } = app
  const { pins, mayRefresh } = await refreshedPins(app, intent)
  if (comparesSpec(app.now)) requireMatches(task.goal.resources, resourcesOf(app.now).map(refTo))
  const tip = tipOf(app.now)
  const outcome = await deploymentToProve(app, await awaitRevision(app, pins, { mayRefresh, isDue }), pins)
  if (task.isChild || !('stages' in outcome)) return outcome
  await establish(task, outcome.stages)
  if (mayRefresh && sameRevisions(tip, tipOf(app.now))) return outcome
  // It found the commit by itself, and what configures it may not have yet.
  const { spec } = app.now
  await awaitSuppliers(task, app.feed, commitsOf(app.now, tipOf(app.now)))
  return isDeepStrictEqual(spec, app.now.spec) ? outcome : wait(app, intent, isDue)
}

async function refreshedPins(
  app: WatchedApp,
  { hardRefresh, fallback }: Fetching,
): Promise<{ pins: Pins; mayRefresh: boolean }> {
  const { task } = app
  let pins = wantedPins(app)
  if (fallback && !pins.some(Boolean)) pins = fallback
  try {
    if (app.now.spec.sourceHydrator) pins = await hydrate(app, pins, true)
    await app.refresh({ hard: hardRefresh })
    refuseForeignPins(task.origin, app.now, pins)
    return { pins, mayRefresh: true }
  } catch (error) {
    if (!hasStatus(error, 403)) throw error
  }
  // Without a refresh, only the parent's commit can show that a child is up to date.
  if (task.isChild) pins = withoutBranches(app.now, pinsFor(task, app.now, true))
  if (!pins.some(Boolean) && !task.isChild)
    throw new Refusal(
      'without "patch" it cannot be refreshed, so its status may be about an old commit. Set "revision".',
    )
  if (!pins.some(Boolean))
    task.warn(`${app.label} could not be refreshed, so it was judged at the last revision that it saw.`)
  return {
    pins: app.now.spec.sourceHydrator && pins[0] ? await hydrate(app, pins, false) : pins,
    mayRefresh: false,
  }
}

export async function refresh(app: WatchedApp, { hardRefresh }: Fetching): Promise<Verdict> {
  const { task } = app
  if (app.now.spec.sourceHydrator) await hydrate(app, [undefined], true)
  await app.refresh({ hard: hardRefresh })
  const error = comparisonError(app.now)
  if (error) throw new Refusal(error)
  publishRows(app, undefined)
  task.publish({ revision: app.show(liveRevisions(app.now, task.goal)) })
  return succeeded(`${app.label} is ${app.now.status?.sync?.status} with ${short(app.show(tipOf(app.now)))}.`)
}
