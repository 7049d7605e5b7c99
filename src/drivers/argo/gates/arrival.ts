import { joinNames } from '../../../base/text.js'
import type { Goal } from '../../../model/goal.js'
import { describe } from '../../../model/objects.js'
import type { IntentTo } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import { failing, pending, refuted, type Ask, type Check, type Gate } from '../../../verdict/check.js'
import { isAccepted, revisionCheck, type Match } from '../../../verdict/revision.js'
import {
  isAutomated,
  isOfSpec,
  revisionsIn,
  tipOf,
  type Application,
  type Deployed,
  type Operation,
  type OperationState,
} from '../application.js'
import {
  awaitingPrune,
  comparesSpec,
  comparisonError,
  isInSync,
  outOfSync,
  sameRevisions,
} from '../comparison.js'
import {
  describeOperation,
  hasEnded,
  hasFailedAfterApplying,
  isDryRun,
  isSelective,
  lastAttempt,
  retryingNote,
  revisionsOfState,
} from '../operation-memory.js'
import type { Pins } from '../pins.js'

export interface ArrivalSeen {
  app: Application
  label: string
  goal: Goal
  pins: Pins
  isChild: boolean
  /** There if this run syncs by itself where auto-sync will not. */
  sync?: Pick<IntentTo<'sync'>, 'prune' | 'skipHooks'>
  /** The revision has been pushed, and the step is to deploy it, though something else does the sync. */
  isDue?: boolean
  /** Absent without the right to. */
  refresh?: () => Promise<unknown>
  /** How the pins stand to the tip, and to the last operation. */
  tipMatch: Match
  operationMatch: Match
  /** Whether the last operation ended during this run. */
  isNew: boolean
  reminder: Ask
}

export type Step =
  | { to: 'wait'; check: Check }
  | { to: 'follow' | 'blame'; state: OperationState }
  | { to: 'take turn' | 'start' }
  | { to: 'prove'; deployed: Deployed; warning?: string }

const WHAT = 'the revision is synced'
const wait = (check: Check): Step => ({ to: 'wait', check })

/** What one snapshot tells of the wanted revision's way in, when auto-sync or a person is to deploy it. */
export function nextStep(seen: ArrivalSeen): Step {
  const { app, goal, tipMatch, refresh } = seen
  if (app.operation) return duringOperation(seen, app.operation)
  const behindTip = liveBehindTip(seen)
  if (behindTip) return behindTip

  const error = comparisonError(app)
  const awaited = 'Argo CD to compare it with its source'
  if (error) return wait(failing(WHAT, error, { awaited: `${awaited} (${error})`, patienceMs: refresh && 0 }))
  if (!comparesSpec(app)) return wait(pending(WHAT, awaited))
  if (isAccepted(tipMatch)) return atWantedTip(seen)
  // A manual Application may yet be synced to the wanted commit, unless the later one is already live.
  const mayReturn =
    ['overtaken', 'reverted'].includes(tipMatch.is) &&
    !isAutomated(app) &&
    !seen.isChild &&
    !isInSync(app, goal)
  const arrival = seen.sync || seen.isDue || (seen.isChild && refresh) ? 'due' : 'awaited'
  const match = mayReturn ? ({ ...tipMatch, is: 'other' } as const) : tipMatch
  return wait(revisionCheck(match, { label: seen.label, where: 'its source', arrival, fetch: refresh }))
}

function duringOperation(seen: ArrivalSeen, operation: Operation): Step {
  const state = seen.app.status?.operationState
  if (!state || hasEnded(state))
    return wait(pending(WHAT, `${describeOperation(operation)} to begin`, { ask: seen.reminder }))
  if (isWanted(seen, state)) return { to: 'follow', state }
  return seen.sync
    ? { to: 'take turn' }
    : wait(pending(WHAT, `${describeOperation(state.operation)} to end${retryingNote(seen.app)}`))
}

function isWanted({ app, pins, operationMatch }: ArrivalSeen, state: OperationState): boolean {
  const [tip, revisions] = [tipOf(app), revisionsOfState(state)]
  const unpinnedAreAtTip = pins.every((pin, index) => pin !== undefined || tip[index] === revisions[index])
  return (
    !isDryRun(state) && isOfSpec(app, state.operation.sync) && unpinnedAreAtTip && isAccepted(operationMatch)
  )
}

/** A manual Application can be live at a revision behind its tip. */
function liveBehindTip(seen: ArrivalSeen): Step | undefined {
  const { app, goal, pins, operationMatch: match, label } = seen
  const state = lastAttempt(app)
  if (!state || isAutomated(app) || !pins.some(Boolean) || !isAccepted(match)) return undefined
  const revisions = revisionsOfState(state)
  if (sameRevisions(revisions, tipOf(app))) return undefined
  if (state.phase !== 'Succeeded') return { to: 'blame', state }
  if (isSelective(state) || (isInSync(app, goal) && isAccepted(seen.tipMatch))) return undefined
  const differing = !seen.isNew && joinNames(outOfSync(app, goal).map(describe))
  const warning = differing
    ? `${label} differs from its tip in ${differing}, which could hide a change by hand.`
    : undefined
  return { to: 'prove', deployed: { revisions, match, operation: state }, warning }
}

function atWantedTip(seen: ArrivalSeen): Step {
  const { app, goal, pins, sync, isNew, label } = seen
  const mayStart = sync !== undefined
  const [tip, last] = [tipOf(app), lastAttempt(app)]
  const attempted = last ? revisionsOfState(last) : []
  const atTip = last && sameRevisions(attempted, tip) ? last : undefined
  const fresh = isNew ? atTip : undefined
  const inSync = isInSync(app, goal)
  const failed = last?.phase === 'Succeeded' ? undefined : last
  const isAtPins =
    pins.some(Boolean) &&
    sameRevisions(
      pins.map((pin, index) => pin ?? tip[index] ?? ''),
      attempted,
    )
  const counts = mayStart
    ? fresh && isWanted(seen, fresh)
    : atTip || isAtPins || (inSync && hasFailedAfterApplying(last))
  if (failed && counts) return { to: 'blame', state: failed }

  const wasJustDeployed = fresh && !failed && !isSelective(fresh) && isWanted(seen, fresh)
  const [partial] = inSync ? wholeSync(seen) : []
  if (partial && !mayStart && (isAutomated(app) || seen.isChild)) return wait(partial)
  // Hooks are not compared, so after a failed sync even an Application that is in sync is not deployed.
  if ((inSync || wasJustDeployed) && !partial && !(sync && (failed || mustPrune(app, sync, fresh)))) {
    const warning =
      failed && `${label}: its last sync, to ${short(attempted.join())}, failed: ${failed.message}`
    return {
      to: 'prove',
      deployed: { revisions: tip, match: seen.tipMatch, operation: failed ? undefined : fresh },
      warning,
    }
  }

  const refusal = comparisonError(app, ['SyncError'])
  if (refusal?.includes('wipe out all resources'))
    return wait(refuted(WHAT, `${refusal}. If that is meant, set allowEmpty.`))
  if (mayStart) return { to: 'start' }
  const differing = joinNames(outOfSync(app, goal).map(describe))
  if (isAutomated(app)) {
    const why = `it is out of sync (${differing}), and auto-sync does not act: a sync window is closed, or it drifted without selfHeal.`
    return wait(
      failing(WHAT, why, { result: 'blocked', awaited: `auto-sync to start (out of sync: ${differing})` }),
    )
  }
  const lack = partial ? 'in full: a selective sync runs no hooks' : `(out of sync: ${differing})`
  if (!seen.isChild) return wait(pending(WHAT, `someone to sync it ${lack}`))
  const why = `it is synced manually and is out of sync (${differing}). Add it to "targets" or "ignore-resources".`
  return wait(refuted(WHAT, why, { result: 'blocked' }))
}

/** A selective sync runs no hooks, and an Application does not tell whether its revision has any. */
export const wholeSync: Gate<Pick<ArrivalSeen, 'app' | 'goal' | 'sync'>> = ({ app, goal, sync }) => {
  const last = lastAttempt(app)
  if (!last || !isSelective(last) || goal.resources.length > 0 || sync?.skipHooks) return []
  const revisions = revisionsOfState(last)
  if (sameRevisions(revisions, revisionsIn(app.status?.history?.at(-1)))) return []
  const why = `${short(revisions.join())} came by a selective sync, which runs no hooks. "operation: sync" would run them.`
  return [refuted('a full sync has deployed it', why, { result: 'unknown' })]
}

export function mustPrune(
  app: Application,
  { prune }: { prune: boolean },
  done: OperationState | undefined,
): boolean {
  return prune && !done?.operation.sync?.prune && awaitingPrune(app).length > 0
}
