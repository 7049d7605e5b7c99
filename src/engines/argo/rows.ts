import { keyOf, type Ref } from '../../model/objects.js'
import { isSelected } from '../../model/patterns.js'
import type { Action, HealthStatus, ResourceReport } from '../../model/report.js'
import {
  refTo,
  resourcesOf,
  tipOf,
  type Application,
  type OperationState,
  type ResourceResult,
} from './application.js'
import { sameRevisions } from './comparison.js'
import { hasEnded, isDryRun, keyOfState, revisionsOfState } from './operation-memory.js'
import type { WatchedApp } from './watched-app.js'

const HOOK_HEALTH: Record<string, HealthStatus> = {
  Running: 'progressing',
  Succeeded: 'healthy',
  Failed: 'degraded',
  Error: 'degraded',
}

export const NOT_PRUNED = 'not part of this revision, and not pruned'

export function hasResultFailed({ status, hookPhase }: ResourceResult): boolean {
  return status === 'SyncFailed' || hookPhase === 'Failed' || hookPhase === 'Error'
}

/** Being in sync after a failed PostSync hook means that what failed it is still what runs. */
export function hasFailedAfterApplying(state: OperationState | undefined): boolean {
  return (state?.syncResult?.resources ?? []).some((it) => it.syncPhase === 'PostSync' && hasResultFailed(it))
}

/** An operation's results, with the namespace taken off the cluster-scoped ones that carry the destination's. */
export function resultsOf(
  app: Application,
  state: OperationState | undefined,
): (ResourceResult & { ref: Ref })[] {
  const known = new Set(resourcesOf(app).map((resource) => keyOf(refTo(resource))))
  return (state?.syncResult?.resources ?? []).map((result) => {
    const global = { ...refTo(result), namespace: '' }
    return {
      ...result,
      ref: known.has(keyOf(global)) || result.kind === 'Namespace' ? global : refTo(result),
    }
  })
}

/** A row for each resource and hook, as far as the Application itself tells. */
export function rowsOf(watched: WatchedApp, state: OperationState | undefined): ResourceReport[] {
  const app = watched.existing
  const rows = new Map<string, ResourceReport>()
  for (const resource of resourcesOf(app)) {
    const ref = refTo(resource)
    if (!isSelected(watched.task.request.resources, ref)) continue
    const health = resource.health?.status?.toLowerCase() as HealthStatus | undefined
    const row = { ...ref, health, wave: resource.syncWave }
    if (resource.requiresPruning) rows.set(keyOf(ref), { ...row, action: 'skipped', message: NOT_PRUNED })
    else if (resource.status === 'Synced') rows.set(keyOf(ref), { ...row, action: 'unchanged' })
    else if (state && !hasEnded(state)) rows.set(keyOf(ref), { ...row, action: 'unknown' })
    else rows.set(keyOf(ref), { ...row, action: 'skipped', message: 'out of sync, and not applied' })
  }
  if (!state) return [...rows.values()]

  const actionOf = actionsIn(watched, state)
  for (const result of resultsOf(app, state)) {
    const key = keyOf(result.ref) + (result.hookType ? ` ${result.syncPhase}` : '')
    const action = actionOf(result)
    rows.set(key, {
      ...result.ref,
      action,
      wave: rows.get(key)?.wave,
      hook: result.hookType,
      health:
        result.hookType && !isDryRun(state)
          ? HOOK_HEALTH[result.hookPhase ?? '']
          : action === 'pruned'
            ? undefined
            : rows.get(key)?.health,
      message: messageOf(result, action),
      images: result.images,
    })
  }
  return [...rows.values()]
}

function messageOf(
  { status, hookType, hookPhase, message }: ResourceResult,
  action: Action,
): string | undefined {
  if (status === 'PruneSkipped') return `${NOT_PRUNED}: ${message}`
  if (action === 'failed' || action === 'skipped') return message
  return hookType && hookPhase === 'Succeeded' ? 'completed' : undefined
}

function actionsIn(
  watched: WatchedApp,
  state: OperationState,
): (result: ResourceResult & { ref: Ref }) => Action {
  const { memory, first } = watched
  const verbs = memory.operations.get(keyOfState(state))?.verbs
  const wasCompared = sameRevisions(revisionsOfState(state), tipOf(watched.existing))
  // Server-side apply does not say whether it created an object, but what was there before does.
  const earlier = first.status?.operationState
  const existed = new Set(
    [
      ...resourcesOf(first)
        .filter(({ status }) => status === 'Synced')
        .map(refTo),
      ...resultsOf(first, earlier && hasEnded(earlier) ? earlier : undefined).map(({ ref }) => ref),
    ].map(keyOf),
  )
  return (result) => {
    if (hasResultFailed(result)) return 'failed'
    if (result.status === 'Pruned') return 'pruned'
    if (result.status === 'PruneSkipped') return 'skipped'
    if (result.hookType) return isDryRun(state) ? 'skipped' : 'created'
    const verb = verbs?.get(keyOf(refTo(result))) as Action | undefined
    const differed = memory.differed.has(keyOf(result.ref))
    // kubectl calls a Secret with stringData "configured" every time, and server-side apply gives no verb at all.
    if (verb) return verb === 'configured' && wasCompared && !differed ? 'unchanged' : verb
    if (!wasCompared) return 'unknown'
    if (!differed) return 'unchanged'
    return existed.has(keyOf(result.ref)) ? 'configured' : 'created'
  }
}
