import type { Survey } from '../../health/survey.js'
import { keyOf, type Ref } from '../../model/objects.js'
import { isSelected } from '../../model/patterns.js'
import { isChange, type Action, type HealthStatus, type ResourceReport } from '../../model/report.js'
import { refTo, resourcesOf, tipOf, type OperationState, type ResourceResult } from './application.js'
import { sameRevisions } from './comparison.js'
import {
  hasEnded,
  hasResultFailed,
  isDryRun,
  keyOfState,
  NOT_PRUNED,
  resultsOf,
  revisionsOfState,
} from './operation-memory.js'
import type { WatchedApp } from './watched-app.js'

const NOT_COMPARED = 'Argo CD could not compare it with its source'
const GONE = '(it has since been deleted, and its log with it)'

const HOOK_HEALTH: Record<string, HealthStatus> = {
  Running: 'progressing',
  Succeeded: 'healthy',
  Failed: 'degraded',
  Error: 'degraded',
}

/** A row for each resource and hook, as far as the Application itself tells. */
export function rowsOf(watched: WatchedApp, state: OperationState | undefined): ResourceReport[] {
  const app = watched.now
  const rows = new Map<string, ResourceReport>()
  for (const resource of resourcesOf(app)) {
    const ref = refTo(resource)
    if (!isSelected(watched.task.goal.resources, ref)) continue
    const health = resource.health?.status?.toLowerCase() as HealthStatus | undefined
    const row = { ...ref, health, wave: resource.syncWave }
    if (resource.requiresPruning) rows.set(keyOf(ref), { ...row, action: 'skipped', message: NOT_PRUNED })
    else if (resource.status === 'Synced') rows.set(keyOf(ref), { ...row, action: 'unchanged' })
    else if (state && !hasEnded(state)) rows.set(keyOf(ref), { ...row, action: 'unknown' })
    else if (resource.status === 'Unknown')
      rows.set(keyOf(ref), { ...row, action: 'skipped', message: NOT_COMPARED })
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
  const wasCompared = sameRevisions(revisionsOfState(state), tipOf(watched.now))
  const running = first.status?.summary?.images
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
    // A dry run calls all that exists "configured", so without a comparison only a new image shows a change.
    if (verb === 'configured' && isDryRun(state) && !wasCompared)
      return result.images?.some((image) => running?.includes(image) === false) ? verb : 'unknown'
    // kubectl calls a Secret with stringData "configured" every time, and server-side apply gives no verb at all.
    if (verb) return verb === 'configured' && wasCompared && !differed ? 'unchanged' : verb
    if (!wasCompared) return 'unknown'
    if (!differed) return 'unchanged'
    return existed.has(keyOf(result.ref)) ? 'configured' : 'created'
  }
}

export function publishRows(app: WatchedApp, state: OperationState | undefined, survey?: Survey): void {
  // A hook that has ended is as Argo CD found it, even if it has since been deleted.
  const resources = rowsOf(app, state).map((row) => {
    if (!survey || (row.hook && row.health === 'healthy')) return row
    const filled = survey.fill(row)
    const isLost = row.hook && row.health === 'degraded' && filled.health === 'missing'
    if (!isLost) return filled
    return {
      ...filled,
      health: row.health,
      message: filled.diagnosis ? filled.message : `${row.message} ${GONE}`,
    }
  })
  const isOnlyAsking = state && isDryRun(state) && !app.isDryRun
  const changed = !isOnlyAsking && resources.some((row) => !row.hook && isChange(row))
  const url = survey?.url ?? app.now.status?.summary?.externalURLs?.find((it) => /^https?:\/\//.test(it))
  app.task.publish({ resources, url, ...(changed && { changed }) })
}
