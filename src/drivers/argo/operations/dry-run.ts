import { count, joinNames } from '../../../base/text.js'
import { describe, keyOf, type Ref } from '../../../model/objects.js'
import { isChange, succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import type { Order } from '../api.js'
import { isAutomated, tipOf, type Application, type OperationState } from '../application.js'
import { sameRevisions } from '../comparison.js'
import { resultsOf, revisionsOfState } from '../operation-memory.js'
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
  if (isAutomated(app.now))
    task.warn(
      `${app.label}: auto-sync counts a dry run as an attempt, and may skip that revision until a real sync.`,
    )
  const prune = intent.prune || (isAutomated(app.now) && Boolean(app.now.spec.syncPolicy?.automated?.prune))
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

export async function dryRunOf(
  app: WatchedApp,
  intent: OperationIntent,
  build: (current: Application) => Order,
): Promise<OperationState> {
  for (;;) {
    await takeTurn(app, intent)
    const done = await runOperation(app, build)
    if (done) return done.operation
  }
}
