import type { IntentTo } from '../../../model/request.js'
import { refuted } from '../../../verdict/check.js'
import { establish, type Stage } from '../../../verdict/prove.js'
import { isAccepted } from '../../../verdict/revision.js'
import {
  isAutomated,
  sameSources,
  sourcesOf,
  tipOf,
  type Deployed,
  type OperationState,
} from '../application.js'
import { comparesSpec, sameRevisions } from '../comparison.js'
import { mustPrune, nextStep, type ArrivalSeen, type Step } from '../gates/arrival.js'
import {
  describeOperation,
  hasEnded,
  isSelective,
  keyOfState,
  lastAttempt,
  revisionsOfState,
} from '../operation-memory.js'
import { matchPins, type Pins } from '../pins.js'
import { hooksHaveRun, unrunHooks } from '../renders.js'
import { publishRows } from '../rows.js'
import type { WatchedApp } from '../watched-app.js'
import { failureOf, followOperation } from './operation.js'
import { takeTurn } from './own-operation.js'

interface OwnSync {
  intent: IntentTo<'sync'>
  /** Undefined when another operation got in first. */
  start: () => Promise<Deployed | undefined>
}

/**
 * Waits until the pins are synced through the work of others: auto-sync, or whoever syncs a manual Application.
 * With `own`, it syncs by itself where they will not. Expects that a refresh has just ended, if one is allowed.
 */
export async function awaitRevision(
  app: WatchedApp,
  pins: Pins,
  { own, mayRefresh = true, isDue }: { own?: OwnSync; mayRefresh?: boolean; isDue?: boolean } = {},
): Promise<Deployed> {
  const { task, label, reminder } = app
  const { goal, isChild } = task
  const fixed = {
    label,
    goal,
    pins,
    isChild,
    reminder,
    isDue,
    sync: own?.intent,
    refresh: mayRefresh ? app.refreshIfAllowed : undefined,
  }
  const sources = sourcesOf(app.now)
  const keepsSources: Stage = () => {
    const why = 'someone else has changed its sources or overrides during this run.'
    return own && !sameSources(sources, sourcesOf(app.now))
      ? [refuted('its sources are as this run found them', why)]
      : []
  }
  for (let hasLookedTwice = false; ;) {
    let step = { to: 'start' } as Step
    await establish(task, [
      app.isReconciled,
      keepsSources,
      async () => {
        step = nextStep({ ...fixed, ...(await observe(app, pins)) })
        return step.to === 'wait' ? [step.check] : []
      },
    ])
    if (step.to === 'blame') await establish(task, [failureOf.bind(null, app, step.state)])
    if (step.to === 'take turn' && own) await takeTurn(app, own.intent)
    if (step.to === 'prove' && mayRefresh && app.mayHoldOldRender && (await app.refreshIfAllowed())) continue
    if (step.to === 'prove') {
      const { deployed, warning } = step
      const runsHooks = !deployed.operation && goal.resources.length === 0 && !own?.intent.skipHooks
      const hooks = runsHooks ? await unrunHooks(app) : undefined
      if (own && hooks && ('names' in hooks || hooks.hasHooks)) step = { to: 'start' }
      else {
        if (warning) task.warn(warning)
        return { ...deployed, hooks: hooksHaveRun(app, hooks) }
      }
    }
    // Auto-sync may have ended an instant ago, with the comparison yet to catch up.
    const last = lastAttempt(app.now)
    const isDoubtful =
      !hasLookedTwice && last?.phase === 'Succeeded' && sameRevisions(revisionsOfState(last), tipOf(app.now))
    hasLookedTwice ||= step.to === 'start'
    const deployed =
      step.to === 'follow'
        ? await follow(app, pins, step.state, own?.intent)
        : step.to === 'start' && !isDoubtful && (await own?.start())
    if (deployed) return deployed
    await app.refreshIfAllowed()
  }
}

async function observe(
  watched: WatchedApp,
  pins: Pins,
): Promise<Pick<ArrivalSeen, 'app' | 'tipMatch' | 'operationMatch' | 'isNew'>> {
  const { task, now: app } = watched
  const state = app.status?.operationState
  if (!app.operation) publishRows(watched, undefined)
  const [tip, synced] = [tipOf(app), state ? revisionsOfState(state) : []]
  // Ancestry costs a request, so it is asked only where the answer can matter.
  const matters = app.operation ? state && !hasEnded(state) : !isAutomated(app) || sameRevisions(synced, tip)
  return {
    app,
    tipMatch: await matchPins(task, app, pins, app.operation || !comparesSpec(app) ? [] : tip),
    operationMatch: await matchPins(task, app, pins, matters ? synced : []),
    isNew: state !== undefined && !watched.predatesRun(state),
  }
}

async function follow(
  app: WatchedApp,
  pins: Pins,
  state: OperationState,
  sync: IntentTo<'sync'> | undefined,
): Promise<Deployed | undefined> {
  const { task } = app
  task.log(`following ${describeOperation(state.operation)}`)
  const { retryLimit } = task.settings
  const own = state.operation.retry?.limit ?? 0
  const wantsMoreRetries = retryLimit !== undefined && own >= 0 && (retryLimit < 0 || retryLimit > own)
  if (
    sync &&
    (sync.force ||
      sync.skipHooks ||
      task.goal.resources.length > 0 ||
      sync.syncOptions.length > 0 ||
      wantsMoreRetries)
  )
    task.warn(
      `${app.label}: auto-sync started this operation with the Application's own settings, not this step's.`,
    )
  const operation = await followOperation(app, keyOfState(state))
  const revisions = revisionsOfState(operation)
  const match = await matchPins(task, app.now, pins, revisions)
  const isPartial = isSelective(operation) || (sync && mustPrune(app.now, sync, operation))
  return !hasEnded(operation) || (isAccepted(match) && !isPartial)
    ? { revisions, match, operation }
    : undefined
}
