import { Refusal } from '../../base/errors.js'
import type { Ref } from '../../model/objects.js'
import { isSelected, requireMatches, type ResourcePattern } from '../../model/patterns.js'
import type { Request } from '../../model/request.js'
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

export function syncOrder(request: Request, app: Application, revisions: Pins, dryRun = false): Order {
  const { prune, force, skipHooks, retryLimit } = request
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
      syncOptions: syncOptionsFor(app, request),
      syncStrategy: skipHooks ? { apply: { force } } : { hook: { force } },
      resources: selection(app, request.resources),
    },
  }
}

export function rollbackOrder(request: Request, app: Application, entry: Deployment): Order {
  const { prune, dryRun, force } = request
  const { id = 0, revision, revisions, source, sources } = entry
  if (sourcesIn(entry).length === 0)
    throw new Refusal(
      `history entry ${id} records no source, so it cannot be rolled back to. Sync its revision instead.`,
    )
  const pinned = sources?.length ? { revisions, sources } : { revision, source }
  return {
    historyId: id,
    sync: {
      ...pinned,
      prune,
      dryRun,
      syncOptions: syncOptionsFor(app, request),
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

/** The request's options replace the Application's by key. The controller copies neither. */
function syncOptionsFor(app: Application, { syncOptions }: Request): string[] {
  const all = [...(app.spec.syncPolicy?.syncOptions ?? []), ...syncOptions]
  return [...new Map(all.map((option) => [option.split('=')[0], option])).values()]
}
