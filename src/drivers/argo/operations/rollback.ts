import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { describe } from '../../../model/objects.js'
import { succeeded, type HistoryEntry, type Verdict } from '../../../model/report.js'
import type { Request } from '../../../model/request.js'
import { sameRevision, short } from '../../../model/revisions.js'
import {
  isAutomated,
  isOfSpec,
  revisionsIn,
  sameSources,
  sourcesIn,
  type Application,
  type Deployment,
  type Pinned,
} from '../application.js'
import { sameRevisions } from '../comparison.js'
import { FAILED, failedAt } from '../failed.js'
import { isDryRun } from '../operation-memory.js'
import { rollbackOrder } from '../orders.js'
import { setThatRemoves } from '../owners.js'
import { proveDeployment } from '../waits/deployment.js'
import { runOperation, takeTurn } from '../waits/own-operation.js'
import type { WatchedApp } from '../watched-app.js'
import { mayPrune } from './pruning.js'

export async function rollback(app: WatchedApp): Promise<Verdict> {
  await warnIfNotesAreLost(app)
  for (;;) {
    refuseUnderAutoSync(app.now)
    chooseEntry(app)
    await takeTurn(app)
    const entry = chooseEntry(app)
    const verdict = await returnTo(
      app,
      entry,
      (current) => !isAutomated(current) && chooseEntry(app).id === entry.id,
    )
    if (verdict) return verdict
  }
}

async function warnIfNotesAreLost(app: WatchedApp): Promise<void> {
  const { rollbackTo } = app.task.request
  const set = 'previous' in rollbackTo && rollbackTo.skipsFailed && (await setThatRemoves(app, FAILED))
  if (set)
    app.task.warn(
      `${app.label}: "last-good" knows of no failure, as ${describe(set)} removes the notes. Add ${FAILED} to its preservedFields.annotations.`,
    )
}

export function refuseUnderAutoSync(app: Application): void {
  if (isAutomated(app))
    throw new Refusal('auto-sync would undo a rollback. Run "suspend" first, or revert the commit.')
}

function chooseEntry(app: WatchedApp): Deployment {
  const { history = [], operationState: state } = app.now.status ?? {}
  const { rollbackTo } = app.task.request
  // A sync that failed is not in the history, but it is what a rollback leaves.
  const current = state?.syncResult && !isDryRun(state) ? state.syncResult : history.at(-1)
  const entry = history.findLast((it) => {
    if ('id' in rollbackTo) return (it.id ?? 0) === rollbackTo.id
    if ('revision' in rollbackTo)
      return revisionsIn(it).some((revision) => sameRevision(revision, rollbackTo.revision))
    return !isSameDeployment(it, current) && !(rollbackTo.skipsFailed && failedAt(app.now, it))
  })
  if (entry) return entry
  const known =
    historyOf(app)
      .map((it) => `id:${it.id} (${short(it.revision)}${it.failedAt ? ', failed' : ''})`)
      .join(', ') || 'nothing'
  const wanted =
    'previous' in rollbackTo
      ? `earlier, different deployment${rollbackTo.skipsFailed ? ' that has not failed' : ''}`
      : 'such deployment'
  throw new Refusal(`its history has no ${wanted}. It holds ${known}.`)
}

function isSameDeployment(a: Pinned, b: Pinned | undefined): boolean {
  return sameRevisions(revisionsIn(a), revisionsIn(b)) && sameSources(sourcesIn(a), sourcesIn(b))
}

export async function returnTo(
  app: WatchedApp,
  entry: Deployment,
  isStillRight: (current: Application) => boolean,
): Promise<Verdict | undefined> {
  const { task, label } = app
  const failure = failedAt(app.now, entry)
  if (failure)
    task.warn(
      `${label}: the rollback goes to ${short(app.show(revisionsIn(entry)))}, which failed at ${failure}. "rollback-to: last-good" skips such deployments.`,
    )
  const deployed = await runRollback(app, entry, isStillRight)
  if (!deployed) return undefined
  const revision = short(app.show(deployed.revisions))
  if (isDryRun(deployed.operation)) return succeeded(`${label}: the dry run at ${revision} passed.`)
  const verdict = await proveDeployment(app, { ...deployed, isRollback: true })
  if (verdict.result !== 'succeeded' || verdict.proved === 'nothing') return verdict
  if (!isOfSpec(app.now, entry))
    task.warn(`${label}: its spec keeps its own source and overrides, which the next sync deploys.`)
  return {
    ...verdict,
    message: `${label} was rolled back to ${revision} (history id ${entry.id ?? 0}), and is ${verdict.proved}.`,
  }
}

async function runRollback(
  app: WatchedApp,
  entry: Deployment,
  isStillRight: (current: Application) => boolean,
): ReturnType<typeof runOperation> {
  const { request } = app.task
  const run = (changes: Partial<Request>, isRight = isStillRight): ReturnType<typeof runOperation> =>
    runOperation(app, (current) =>
      isRight(current) ? rollbackOrder({ ...request, ...changes }, current, entry) : undefined,
    )
  if (!request.prune) return run({})
  // Only a dry run tells what an old revision lacks. It replaces the state that the entry was chosen by.
  const tried = (await run({ dryRun: true }))?.operation
  const followsDryRun = (current: Application): boolean =>
    !isAutomated(current) && isDeepStrictEqual(current.status?.operationState?.operation, tried?.operation)
  return tried && run({ prune: await mayPrune(app, tried) }, followsDryRun)
}

export function historyOf(app: WatchedApp): HistoryEntry[] {
  const history = app.now.status?.history ?? []
  const firstOf = (entry: Deployment): number => history.findIndex((it) => isSameDeployment(entry, it))
  return history.map((entry, index) => {
    // To undo a rollback, as auto-sync does after "resume", is to go forward.
    const isReturn = !entry.initiatedBy?.automated && firstOf(entry) < firstOf(history[index - 1] ?? entry)
    const earlier = isReturn
      ? history.slice(0, index).findLast((it) => isSameDeployment(entry, it))
      : undefined
    return {
      id: entry.id ?? 0,
      revision: app.show(revisionsIn(entry)) ?? '',
      deployedAt: entry.deployedAt,
      by: entry.initiatedBy?.automated ? 'auto-sync' : entry.initiatedBy?.username,
      failedAt: failedAt(app.now, entry),
      rollbackTo: earlier && (earlier.id ?? 0),
    }
  })
}
