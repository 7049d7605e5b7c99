import { count, joinNames } from '../../../base/text.js'
import { describe, keyOf, type Ref } from '../../../model/objects.js'
import { isChange, succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import type { Order } from '../api.js'
import { isAutomated, tipOf, type Application, type OperationState } from '../application.js'
import { sameRevisions } from '../comparison.js'
import {
  isDryRun,
  isRollback,
  isSelective,
  lastAttempt,
  resultsOf,
  revisionsOfState,
} from '../operation-memory.js'
import { syncOrder, type OperationIntent } from '../orders.js'
import type { Pins } from '../pins.js'
import { prunedBy, refuseLoss } from '../prune-guard.js'
import { rowsOf } from '../rows.js'
import { runOperation, takeTurn } from '../waits/own-operation.js'
import type { WatchedApp } from '../watched-app.js'

const UNCOMPARED = 'valid; a dry run does not tell whether it would change, and operation "diff" does'

export async function dryRunSync(app: WatchedApp, intent: IntentTo<'sync'>, pins: Pins): Promise<Verdict> {
  const { task } = app
  app.isDryRun = true

  const prune = intent.prune || (isAutomated(app.now) && Boolean(app.now.spec.syncPolicy?.automated?.prune))
  if (wouldLeaveTrace(app)) return (await import('./dry-run-by-diff.js')).dryRunByDiff(app, intent, pins)
  const state = await dryRunOf(app, intent, (current) => syncOrder(task, { ...intent, prune }, current, pins))
  // Argo CD gives no result for a resource that it could not check, such as one whose CRD is not there yet.
  const checked = new Set(resultsOf(app.now, state).map(({ ref }) => keyOf(ref)))
  const isUnchecked = (row: Ref & { action: string }): boolean =>
    !checked.has(keyOf(row)) && row.action !== 'unchanged'
  const isComparable = sameRevisions(revisionsOfState(state), tipOf(app.now))
  const rows = rowsOf(app, state).filter(
    (row) => isComparable || !isUnchecked(row) || task.goal.resources.length > 0,
  )
  const unchecked = rows.filter(isUnchecked)
  const inconclusive = { action: 'unknown', message: 'inconclusive: Argo CD did not validate it' } as const
  const resources = rows.map((row) => {
    if (isUnchecked(row)) return { ...row, ...inconclusive }
    return row.action === 'unknown' ? { ...row, message: UNCOMPARED } : row
  })
  task.publish({ resources, changed: resources.some((row) => isChange(row) || row.action === 'unknown') })

  if (intent.prune) await refuseLoss(app, intent, prunedBy(app.now, state))
  const about = `${app.label}: the dry run at ${short(app.show(revisionsOfState(state)))}`
  if (unchecked.length > 0)
    return {
      result: 'unknown',
      proved: 'nothing',
      message: `${about} is inconclusive for ${joinNames(unchecked.map(describe))}.`,
    }
  return succeeded(
    `${about} passed for ${count(rows.length, 'resource')}. It is client-side, so admission was not tested.`,
  )
}

/**
 * A dry run replaces the state of the last operation. Auto-sync would take it for an attempt and skip that revision,
 * and a failed or partial sync would be forgotten.
 */
function wouldMislead(app: Application): boolean {
  const last = lastAttempt(app)
  return (
    isAutomated(app) ||
    (last !== undefined && (last.phase !== 'Succeeded' || isSelective(last) || isRollback(last)))
  )
}

/** Whether Argo CD's own dry run would leave such a trace, because this way in cannot take it back. */
export function wouldLeaveTrace(app: WatchedApp): boolean {
  return !app.argo.restore && wouldMislead(app.now)
}

/** Runs a dry run, which no other operation may be ahead of, and puts back the state that it has replaced. */
export async function withoutTrace<T>(app: WatchedApp, dryRun: () => Promise<T>): Promise<T> {
  const before = app.now
  try {
    return await dryRun()
  } finally {
    const over = app.now.status?.operationState
    const isOwn = over && isDryRun(over) && over !== before.status?.operationState
    if (isOwn && wouldMislead(before) && !app.task.signal.aborted)
      await app.argo.restore?.(app.feed, over, before.status?.operationState)
  }
}

export async function dryRunOf(
  app: WatchedApp,
  intent: OperationIntent,
  build: (current: Application) => Order,
): Promise<OperationState> {
  for (;;) {
    await takeTurn(app, intent)
    const done = await withoutTrace(app, () => runOperation(app, build))
    if (done) return done.operation
  }
}
