import { isMatch } from 'es-toolkit/compat'
import { keyOf, type KubeObject, type Ref } from '../../model/objects.js'
import { isCommit, sameRevision } from '../../model/revisions.js'
import type { Task } from '../task.js'
import {
  isAutomated,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type OperationState,
} from './application.js'
import { comparesSpec, comparisonError, sameRevisions } from './comparison.js'
import { describeOperation, isDryRun, isSelective, revisionsOfState } from './operation-memory.js'
import { hasOverrides } from './overrides.js'
import { entryOf, lastAppliedTo } from './owners.js'
import { patienceOf } from './reminder.js'
import { resultsOf } from './rows.js'
import { isSuspended } from './suspend.js'
import type { WatchedApp } from './watched-app.js'

export type ParentLag =
  /** `drifted`: someone has changed the child, so Argo CD cannot show whether Git has too. */
  | { is: 'none' | 'drifted' }
  | { is: 'awaited'; what: string }
  /** The result once it has lasted `afterMs`. */
  | { is: 'stuck'; what: string; why: string; result: 'failed' | 'blocked'; afterMs: number }

/** What one snapshot of a parent tells about a change that it owes its child. */
export function parentLag(task: Task, parent: Application, ref: Ref, child: KubeObject): ParentLag {
  const { grace, operation } = task.request
  const stuck = (
    what: string,
    why: string,
    afterMs: number,
    result: 'failed' | 'blocked' = 'failed',
  ): ParentLag => ({ is: 'stuck', what, why, afterMs, result })
  const error = comparisonError(parent)
  if (error) return stuck('to be compared with its source', error, 0)
  if (!comparesSpec(parent)) return { is: 'awaited', what: 'to be compared with its source' }
  const entry = entryOf(parent, ref)
  const attempt = wantedAttempt(task, parent)
  // The comparison can trail the operation, which may also have later waves to wait for, or fail in one.
  if (!entry || entry.status === 'Synced' || hasApplied(parent, attempt, ref)) return { is: 'none' }
  if (parent.operation) {
    const what = `to apply it (${describeOperation(parent.operation)}: ${parent.status?.operationState?.message ?? 'starting'})`
    return attempt?.retryCount
      ? stuck(what, `its sync keeps failing: ${attempt.message}`, grace)
      : { is: 'awaited', what }
  }

  const isDeployed = attempt?.phase === 'Succeeded' && !isSelective(attempt)
  if (isDeployed || entry.requiresPruning || (!isAutomated(parent) && hasDrifted(task, parent, child)))
    return { is: 'drifted' }
  // It may be another of this step's targets, about to be synced.
  const patience = patienceOf(task)
  if (attempt && attempt.phase !== 'Succeeded')
    return stuck('to be synced', `its sync failed: ${attempt.message}`, patience)
  if (isAutomated(parent))
    return stuck('to be synced', 'auto-sync does not act, as when a sync window is closed', grace, 'blocked')
  if (operation === 'wait') return { is: 'awaited', what: 'to be synced' }
  return stuck(
    'to be synced',
    `its change to ${ref.kind} ${ref.name} is not synced. Sync it, or add it to "targets"`,
    patience,
    'blocked',
  )
}

/** Whether the parent is on its way to apply an earlier commit's change, which its tip may have reverted. */
export function isAboutToApplyOther(task: Task, { now, memory }: WatchedApp, ref: Ref): boolean {
  const state = now.status?.operationState
  const isOther = Boolean(now.operation) && !now.operation?.sync?.dryRun && !wantedAttempt(task, now)
  return isOther && memory.differed.has(keyOf(ref)) && !hasApplied(now, state, ref)
}

/** The last operation, if it was to the tip or to this step's `revision`. */
function wantedAttempt({ request }: Task, app: Application): OperationState | undefined {
  const state = app.status?.operationState
  if (!state || isDryRun(state)) return undefined
  const [revisions, sources] = [revisionsOfState(state), sourcesIn(state.syncResult)]
  const isNamed = request.revision.some(
    ({ revision }) => isCommit(revision) && revisions.some((it) => sameRevision(it, revision)),
  )
  const isWanted = isNamed || sameRevisions(revisions, tipOf(app))
  return isWanted && (sources.length === 0 || sameSources(sources, sourcesOf(app))) ? state : undefined
}

function hasApplied(parent: Application, state: OperationState | undefined, ref: Ref): boolean {
  return resultsOf(parent, state).some((it) => it.status === 'Synced' && keyOf(it.ref) === keyOf(ref))
}

/** A server-side apply leaves no record, and then only what this action would have changed is known. */
function hasDrifted(task: Task, parent: Application, child: KubeObject): boolean {
  const applied = lastAppliedTo(child)
  if (applied) return !isMatch(child.spec ?? {}, applied.spec ?? {})
  return isSuspended(parent) || isSuspended(child as Application) || hasOverrides(task.request)
}
