import { Refusal } from '../../base/errors.js'
import type { Ref } from '../../model/objects.js'
import { isSelected, requireMatches, type ResourcePattern } from '../../model/patterns.js'
import type { IntentTo } from '../../model/request.js'
import type { Task } from '../../target/task.js'
import type { Order } from './api.js'
import {
  isMultiSource,
  refTo,
  resourcesOf,
  sourcesIn,
  sourcesOf,
  type Application,
  type Deployment,
} from './application.js'
import { comparisonError } from './comparison.js'
import type { Pins } from './pins.js'

/** What a sync and a rollback both take from the step. */
export type OperationIntent = Omit<IntentTo<'rollback'>, 'is' | 'rollbackTo'>

export function syncOrder(
  { goal, settings: { retryLimit } }: Pick<Task, 'goal' | 'settings'>,
  intent: IntentTo<'sync'>,
  app: Application,
  revisions: Pins,
): Order {
  const { prune, force, skipHooks, dryRun } = intent
  const sources = sourcesOf(app)
  const pinned = sources.map((source, index) => revisions[index] || source.targetRevision || 'HEAD')
  // retry.refresh would drop the pin, and deploy whatever is newest.
  const retry = {
    ...app.spec.syncPolicy?.retry,
    refresh: undefined,
    ...(retryLimit !== undefined && { limit: retryLimit }),
  }
  return {
    retry: dryRun ? undefined : retry,
    sync: {
      // Up to Argo CD 3.1, `$ref` value files stay unpinned unless the sources come along.
      ...(isMultiSource(app) ? { revisions: pinned, sources } : { revision: pinned[0] }),
      prune,
      dryRun,
      syncOptions: syncOptionsFor(app, intent),
      syncStrategy: skipHooks ? { apply: { force } } : { hook: { force } },
      resources: selection(app, goal.resources),
    },
  }
}

export function rollbackOrder(intent: OperationIntent, app: Application, entry: Deployment): Order {
  const { prune, dryRun, force } = intent
  const { id = 0, revision, revisions, source, sources } = entry
  if (sourcesIn(entry).length === 0)
    throw new Refusal(
      `history entry ${id} records no source, so it cannot be rolled back to. Sync its revision instead.`,
    )
  const pinned = sources?.length ? { revisions, sources } : { revision, source }
  return {
    historyId: id,
    hasOwnOptions: force || intent.syncOptions.length > 0,
    sync: {
      ...pinned,
      prune,
      dryRun,
      syncOptions: syncOptionsFor(app, intent),
      syncStrategy: { apply: { force } },
    },
  }
}

function selection(app: Application, patterns: readonly ResourcePattern[]): Ref[] | undefined {
  if (patterns.length === 0) return undefined
  const error = comparisonError(app)
  if (error) throw new Refusal(error)
  const refs = resourcesOf(app).map(refTo)
  requireMatches(patterns, refs)
  return refs.filter((ref) => isSelected(patterns, ref))
}

/** The step's options replace the Application's by key. The controller copies neither. */
function syncOptionsFor(app: Application, { syncOptions }: OperationIntent): string[] {
  const all = [...(app.spec.syncPolicy?.syncOptions ?? []), ...syncOptions]
  return [...new Map(all.map((option) => [option.split('=')[0], option])).values()]
}
