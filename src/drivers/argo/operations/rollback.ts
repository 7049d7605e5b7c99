import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import type { RollbackTarget } from '../../../model/inputs.js'
import { describe } from '../../../model/objects.js'
import { succeeded, type HistoryEntry } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { sameRevision, short } from '../../../model/revisions.js'
import { proved } from '../../../verdict/check.js'
import type { Outcome } from '../../../verdict/prove.js'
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
import { rollbackOrder, type OperationIntent } from '../orders.js'
import { setThatRemoves } from '../owners.js'
import { deploymentToProve } from '../waits/deployment.js'
import { runOperation, takeTurn } from '../waits/own-operation.js'
import type { WatchedApp } from '../watched-app.js'
import { mayPrune } from './pruning.js'

export async function rollback(app: WatchedApp, intent: IntentTo<'rollback'>): Promise<Outcome> {
  app.isDryRun = intent.dryRun
  await warnIfNotesAreLost(app, intent.rollbackTo)
  for (;;) {
    refuseUnderAutoSync(app.now)
    chooseEntry(app, intent.rollbackTo)
    await takeTurn(app, intent)
    const entry = chooseEntry(app, intent.rollbackTo)
    const outcome = await returnTo(
      app,
      intent,
      entry,
      (current) => !isAutomated(current) && chooseEntry(app, intent.rollbackTo).id === entry.id,
    )
    if (outcome) return outcome
  }
}

async function warnIfNotesAreLost(app: WatchedApp, rollbackTo: RollbackTarget): Promise<void> {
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

function chooseEntry(app: WatchedApp, rollbackTo: RollbackTarget): Deployment {
  const { history = [], operationState: state } = app.now.status ?? {}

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
  intent: OperationIntent,
  entry: Deployment,
  isStillRight: (current: Application) => boolean,
): Promise<Outcome | undefined> {
  const { task, label } = app
  const failure = failedAt(app.now, entry)
  if (failure)
    task.warn(
      `${label}: the rollback goes to ${short(app.show(revisionsIn(entry)))}, which failed at ${failure}. "rollback-to: last-good" skips such deployments.`,
    )
  const deployed = await runRollback(app, intent, entry, isStillRight)
  if (!deployed) return undefined
  const revision = short(app.show(deployed.revisions))
  if (isDryRun(deployed.operation)) return succeeded(`${label}: the dry run at ${revision} passed.`)
  const outcome = await deploymentToProve(app, { ...deployed, isRollback: true })
  if (!('stages' in outcome)) return outcome
  const warning = `${label}: its spec keeps its own source and overrides, which the next sync deploys.`
  return {
    ...outcome,
    afterChildren: () =>
      isOfSpec(app.now, entry) ? [] : [proved('its spec may differ', { warning, isUnlisted: true })],
    say: (state) => `${label} was rolled back to ${revision} (history id ${entry.id ?? 0}), and is ${state}.`,
  }
}

async function runRollback(
  app: WatchedApp,
  intent: OperationIntent,
  entry: Deployment,
  isStillRight: (current: Application) => boolean,
): ReturnType<typeof runOperation> {
  const run = (changes: Partial<OperationIntent>, isRight = isStillRight): ReturnType<typeof runOperation> =>
    runOperation(app, (current) =>
      isRight(current) ? rollbackOrder({ ...intent, ...changes }, current, entry) : undefined,
    )
  if (!intent.prune) return run({})
  // Only a dry run tells what an old revision lacks. It replaces the state that the entry was chosen by.
  const tried = (await run({ dryRun: true }))?.operation
  const followsDryRun = (current: Application): boolean =>
    !isAutomated(current) && isDeepStrictEqual(current.status?.operationState?.operation, tried?.operation)
  return tried && run({ prune: await mayPrune(app, intent, tried) }, followsDryRun)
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
