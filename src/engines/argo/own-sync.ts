import { Refusal } from '../../base/errors.js'
import { count, joinNames } from '../../base/text.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { isSelected, requireMatches, type ResourcePattern } from '../../model/patterns.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { isFullCommit, short } from '../../model/revisions.js'
import {
  isMultiSource,
  refTo,
  resourcesOf,
  revisionsIn,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type Operation,
  type OperationState,
} from './application.js'
import { awaitingPrune, comparesSpec, comparisonError, isInSync, sameRevisions } from './comparison.js'
import { failureOf, followOperation } from './follow-operation.js'
import { isDryRun, revisionsOfState } from './operation-memory.js'
import type { Pins } from './pins.js'
import type { Undo } from './rollback.js'
import { resultsOf, rowsOf } from './rows.js'
import { settle } from './settle.js'
import { syncOptionsFor, takeTurn, tryToStart } from './start-operation.js'
import type { WatchedApp } from './watched-app.js'

export function syncOperation(
  { task }: WatchedApp,
  app: Application,
  revisions: Pins,
  dryRun = false,
): Operation {
  const { prune, force, skipHooks, syncOptions, retryLimit } = task.request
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
      syncOptions: syncOptionsFor(app, syncOptions),
      syncStrategy: skipHooks ? { apply: { force } } : { hook: { force } },
      resources: selection(app, task.request.resources),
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

/** Starts an operation and sees it through to its verdict. Undefined when it could not be started just now. */
export async function runOperation(
  app: WatchedApp,
  build: (current: Application) => Operation | undefined,
  undo?: Undo,
): Promise<Verdict | undefined> {
  const { task } = app
  const started = await tryToStart(app, build)
  if (!started) return undefined
  undo?.coverOperation(started)
  const state = await followOperation(app, started.id, started)
  if (state.phase === 'Running') {
    task.publish({ changed: true })
    return succeeded(`${app.label}: the sync has started, and "wait" is none.`)
  }
  if (state.phase !== 'Succeeded') return failureOf(app, state)
  verifyApplied(state)
  const revisions = revisionsOfState(state)
  if (isDryRun(state)) return succeeded(`${app.label}: the dry run at ${short(app.show(revisions))} passed.`)
  const differedBefore = !(
    isInSync(started.before, task.request) && sameRevisions(tipOf(started.before), revisions)
  )
  return settle(app, { revisions, operation: state, differedBefore })
}

/** Argo CD ignores revisions and sources that do not fit the spec, and deploys the tip instead. */
function verifyApplied({ operation, syncResult }: OperationState): void {
  const [asked, applied] = [revisionsIn(operation.sync), revisionsIn(syncResult)]
  const isOther =
    asked.length !== applied.length || asked.some((it, index) => isFullCommit(it) && it !== applied[index])
  if (isOther)
    throw new Refusal(`Argo CD applied ${short(applied.join(', '))} instead of ${short(asked.join(', '))}.`)
  const sources = sourcesIn(operation.sync)
  if (sources.length > 0 && !sameSources(sources, sourcesIn(syncResult)))
    throw new Refusal('Argo CD applied other sources than it was given.')
}

async function rehearse(app: WatchedApp, revisions: Pins): Promise<OperationState> {
  for (;;) {
    await takeTurn(app)
    const started = await tryToStart(app, (current) => syncOperation(app, current, revisions, true))
    if (started) return followOperation(app, started.id, started)
  }
}

export async function dryRunSync(app: WatchedApp, pins: Pins): Promise<Verdict> {
  const { task } = app
  const state = await rehearse(app, pins)
  if (state.phase !== 'Succeeded') return failureOf(app, state)
  // Argo CD gives no result for a resource that it could not check, such as one whose CRD is not there yet.
  const checked = new Set(resultsOf(app.now, state).map(({ ref }) => keyOf(ref)))
  const isUnchecked = (row: Ref & { action: string }): boolean =>
    !checked.has(keyOf(row)) && row.action !== 'unchanged'
  const isComparable = sameRevisions(revisionsOfState(state), tipOf(app.now))
  const rows = rowsOf(app, state).filter(
    (row) => isComparable || !isUnchecked(row) || task.request.resources.length > 0,
  )
  const unchecked = rows.filter(isUnchecked)
  const inconclusive = { action: 'unknown', message: 'inconclusive: Argo CD did not validate it' } as const
  task.publish({ resources: rows.map((row) => (isUnchecked(row) ? { ...row, ...inconclusive } : row)) })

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

/** Auto-sync has this guard, and a manual sync has none. */
export async function refuseToEmpty(app: WatchedApp, revisions: string[]): Promise<void> {
  const { prune, resources } = app.task.request
  const all = resourcesOf(app.now).map(refTo)
  if (
    !prune ||
    app.now.spec.syncPolicy?.automated?.allowEmpty ||
    !all.every((ref) => isSelected(resources, ref))
  )
    return

  let doomed = awaitingPrune(app.now).length === all.length ? all.length : 0
  if (!comparesSpec(app.now) || !sameRevisions(revisions, tipOf(app.now))) {
    // The comparison is about another revision, so only a dry run can tell.
    const results = resultsOf(app.now, await rehearse(app, revisions)).filter(
      (it) => !it.hookType && it.kind !== 'Namespace',
    )
    doomed = results.every(({ status }) => status === 'Pruned' || status === 'PruneSkipped')
      ? results.length
      : 0
    app.task.publish({ changed: false })
  }
  if (doomed === 0) return
  throw new Refusal(
    `pruning would remove all of its resources (${doomed}). If that is meant, set syncPolicy.automated.allowEmpty, or use "delete".`,
  )
}
