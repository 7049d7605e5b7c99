import { isMatch } from 'es-toolkit/compat'
import { lastAppliedTo } from '../../../model/fields.js'
import { hasOverrides, type Goal } from '../../../model/goal.js'
import { describe, keyOf, refOf, type KubeObject, type Ref } from '../../../model/objects.js'
import type { Settings } from '../../../model/request.js'
import { isCommit, sameRevision } from '../../../model/revisions.js'
import { failing, pending, proved, refuted, type Gate } from '../../../verdict/check.js'
import { isAutomated, isOfSpec, tipOf, type Application, type OperationState } from '../application.js'
import { comparesSpec, comparisonError, entryOf, sameRevisions } from '../comparison.js'
import { isSuspended } from '../marks.js'
import {
  describeOperation,
  hasRetriedEnough,
  isDryRun,
  isSelective,
  resultsOf,
  revisionsOfState,
  type OperationMemory,
} from '../operation-memory.js'
export interface ParentSeen {
  parent: Application
  /** What it configures. */
  child: KubeObject
  goal: Goal
  settings: Settings
  patienceMs: number
}

/** What one snapshot of a parent tells about a change that it owes its child. */
export const parentApplied: Gate<ParentSeen> = ({ parent, child, goal, settings, patienceMs }) => {
  const what = 'it has applied its source'
  const ref = refOf(child)
  const error = comparisonError(parent)
  if (error) return [refuted(what, error)]
  if (!comparesSpec(parent)) return [pending(what, 'to be compared with its source')]
  const entry = entryOf(parent, ref)
  const last = wantedAttempt(goal, parent)
  // The comparison can trail the operation, which may also have later waves to wait for, or fail in one.
  if (!entry || entry.status === 'Synced' || hasSynced(parent, last, ref)) return [proved(what)]
  if (parent.operation) {
    const awaited = `to apply it (${describeOperation(parent.operation)}: ${parent.status?.operationState?.message ?? 'starting'})`
    return [
      last?.retryCount
        ? failing(what, `its sync keeps failing: ${last.message}`, {
            awaited,
            patienceMs: hasRetriedEnough(last, settings) ? 0 : undefined,
          })
        : pending(what, awaited),
    ]
  }

  // Someone has changed the child, so Argo CD cannot show whether Git has too.
  const isDeployed = last?.phase === 'Succeeded' && !isSelective(last)
  if (isDeployed || entry.requiresPruning || (!isAutomated(parent) && hasDrifted(goal, parent, child)))
    return [
      proved(what, {
        warning: `${describe(ref)} differs from what ${describe(refOf(parent))} declares, which could hide a change to it in Git.`,
      }),
    ]
  const awaited = 'to be synced'
  // It may be another of this step's targets, about to be synced.
  if (last && last.phase !== 'Succeeded')
    return [failing(what, `its sync failed: ${last.message}`, { awaited, patienceMs })]
  if (isAutomated(parent))
    return [
      failing(what, 'auto-sync does not act, as when a sync window is closed', {
        awaited,
        result: 'blocked',
      }),
    ]
  if (settings.role !== 'deploy') return [pending(what, awaited)]
  const why = `its change to ${ref.kind} ${ref.name} is not synced. Sync it, or add it to "targets"`
  return [failing(what, why, { awaited, patienceMs, result: 'blocked' })]
}

/** Whether the parent is on its way to apply an earlier commit's change, which its tip may have reverted. */
export function isAboutToApplyOther(
  { parent, child, goal }: ParentSeen,
  { differed }: OperationMemory,
): boolean {
  const isOther = Boolean(parent.operation) && !parent.operation?.sync?.dryRun && !wantedAttempt(goal, parent)
  return (
    isOther &&
    differed.has(keyOf(refOf(child))) &&
    !hasSynced(parent, parent.status?.operationState, refOf(child))
  )
}

/** The last operation, if it was to the tip or to this step's `revision`. */
function wantedAttempt(goal: Goal, app: Application): OperationState | undefined {
  const state = app.status?.operationState
  if (!state || isDryRun(state)) return undefined
  const revisions = revisionsOfState(state)
  const isNamed = goal.revisions.some(
    ({ revision }) => isCommit(revision) && revisions.some((it) => sameRevision(it, revision)),
  )
  return (isNamed || sameRevisions(revisions, tipOf(app))) && isOfSpec(app, state.syncResult)
    ? state
    : undefined
}

function hasSynced(parent: Application, state: OperationState | undefined, ref: Ref): boolean {
  return resultsOf(parent, state).some((it) => it.status === 'Synced' && keyOf(it.ref) === keyOf(ref))
}

/** A server-side apply leaves no record, and then only what this action would have changed is known. */
function hasDrifted(goal: Goal, parent: Application, child: KubeObject): boolean {
  const applied = lastAppliedTo(child)
  if (applied) return !isMatch(child.spec ?? {}, applied.spec ?? {})
  return isSuspended(parent) || isSuspended(child as Application) || hasOverrides(goal.overrides)
}
