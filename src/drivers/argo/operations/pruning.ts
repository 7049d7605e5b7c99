import { Refusal } from '../../../base/errors.js'
import { keyOf } from '../../../model/objects.js'
import { isSelected } from '../../../model/patterns.js'
import { targetPolicy } from '../../../deletion/cascade.js'
import { Guard } from '../../../deletion/guard.js'
import { refTo, resourcesOf, tipOf, type OperationState } from '../application.js'
import { awaitingPrune, comparesSpec, sameRevisions } from '../comparison.js'
import { resultsOf } from '../operation-memory.js'
import { syncOrder } from '../orders.js'
import type { WatchedApp } from '../watched-app.js'
import { dryRunOf } from './dry-run.js'

/** Auto-sync has this guard, and a manual sync has none. */
export async function refuseToEmpty(app: WatchedApp, revisions: string[]): Promise<void> {
  const { request } = app.task
  const all = resourcesOf(app.now).map(refTo)
  if (!request.prune || allowsEmpty(app) || !all.every((ref) => isSelected(request.resources, ref))) return
  if (comparesSpec(app.now) && sameRevisions(revisions, tipOf(app.now)))
    return refuseEmptying(awaitingPrune(app.now).length === all.length ? all.length : 0)
  // The comparison is about another revision, so only a dry run can tell.
  const tried = await dryRunOf(app, (current) => syncOrder(request, current, revisions, true))
  refuseEmptying(emptiedBy(app, tried))
}

/** Judges what the dry run of a rollback would prune. A rollback is urgent, so only emptying stops it altogether. */
export async function mayPrune(app: WatchedApp, tried: OperationState): Promise<boolean> {
  const { task } = app
  if (!allowsEmpty(app)) refuseEmptying(emptiedBy(app, tried))
  const refs = resultsOf(app.now, tried).flatMap(({ ref, status }) => (status === 'Pruned' ? ref : []))
  const cascade = { deployer: app.now, stays: true, refs, spares: () => false, source: app.reader }
  const why = await new Guard(task, targetPolicy(task)).whyNotCascade(cascade)
  if (why) task.warn(`${app.label}: the rollback prunes nothing, since ${why}.`)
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
