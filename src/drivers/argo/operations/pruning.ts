import { Refusal } from '../../../base/errors.js'
import { keyOf } from '../../../model/objects.js'
import { isSelected } from '../../../model/patterns.js'
import type { IntentTo } from '../../../model/request.js'
import { refTo, resourcesOf, tipOf, type OperationState } from '../application.js'
import { awaitingPrune, comparesSpec, sameRevisions } from '../comparison.js'
import { resultsOf } from '../operation-memory.js'
import { syncOrder, type OperationIntent } from '../orders.js'
import { prunedBy, refuseLoss, whyNotPrune } from '../prune-guard.js'
import type { WatchedApp } from '../watched-app.js'
import { dryRunOf } from './dry-run.js'

/** Refuses a sync whose pruning would empty the Application, or lose data that the step has not named. */
export async function refuseHarmfulPrune(
  app: WatchedApp,
  intent: IntentTo<'sync'>,
  revisions: string[],
): Promise<void> {
  if (!intent.prune) return
  const { task, now } = app
  const all = resourcesOf(now).map(refTo)
  const isWhole = all.every((ref) => isSelected(task.goal.resources, ref))
  const isCompared = comparesSpec(now) && sameRevisions(revisions, tipOf(now))
  // Where the comparison is about another revision, only a dry run can tell.
  const tried = isCompared
    ? undefined
    : await dryRunOf(app, intent, (current) =>
        syncOrder(task, { ...intent, dryRun: true }, current, revisions),
      )
  // Auto-sync has this guard, and a manual sync has none.
  if (isWhole && !allowsEmpty(app))
    refuseEmptying(tried ? emptiedBy(app, tried) : awaitingPrune(now).length === all.length ? all.length : 0)
  await refuseLoss(app, intent, tried ? prunedBy(app.now, tried) : awaitingPrune(now))
}

/** Judges what the dry run of a rollback would prune. A rollback is urgent, so only emptying stops it altogether. */
export async function mayPrune(
  app: WatchedApp,
  intent: OperationIntent,
  tried: OperationState,
): Promise<boolean> {
  if (!allowsEmpty(app)) refuseEmptying(emptiedBy(app, tried))
  const why = await whyNotPrune(app, intent, prunedBy(app.now, tried))
  if (why) app.task.warn(`${app.label}: the rollback prunes nothing, since ${why}.`)
  return !why
}

function allowsEmpty({ now }: WatchedApp): boolean {
  return Boolean(now.spec.syncPolicy?.automated?.allowEmpty)
}

/** How many resources the operation prunes, if it leaves none. */
function emptiedBy({ now }: WatchedApp, tried: OperationState): number {
  const results = resultsOf(now, tried).filter((it) => !it.hookType && it.kind !== 'Namespace')
  if (!results.every(({ status }) => status === 'Pruned' || status === 'PruneSkipped')) return 0
  const listed = resourcesOf(now).filter(({ kind }) => kind !== 'Namespace')
  const pruned = new Set(results.map(({ ref }) => keyOf(ref)))
  // Under this option, what needs no change has no result.
  const isTerse = tried.operation.sync?.syncOptions?.includes('ApplyOutOfSyncOnly=true')
  if (isTerse && listed.some((it) => it.status === 'Synced' && !pruned.has(keyOf(refTo(it))))) return 0
  // The controller's cache may have yet to see what the real operation will find.
  return results.length || listed.length
}

function refuseEmptying(doomed: number): void {
  if (doomed === 0) return
  throw new Refusal(
    `pruning would remove all of its resources (${doomed}). If that is meant, set syncPolicy.automated.allowEmpty, or use "delete".`,
  )
}
