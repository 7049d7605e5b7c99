import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import type { RollbackTarget } from '../../../model/inputs.js'
import { applicationSetOf } from '../../../model/marks/argo.js'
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
  sourcesIn,
  type Application,
  type Deployment,
  type OperationState,
} from '../application.js'
import { isSameDeployment } from '../comparison.js'
import { FAILED, failedAt } from '../failed.js'
import { isDryRun, isRollback, lastAttempt } from '../operation-memory.js'
import { rollbackOrder, type OperationIntent } from '../orders.js'
import { setThatRemoves } from '../owners.js'
import { deploymentToProve } from '../waits/deployment.js'
import { runOperation, takeTurn } from '../waits/own-operation.js'
import type { WatchedApp } from '../watched-app.js'
import { withoutTrace, wouldLeaveTrace } from './dry-run.js'
import { mayPrune } from './pruning.js'

export async function rollback(app: WatchedApp, intent: IntentTo<'rollback'>): Promise<Outcome> {
  app.isDryRun = intent.dryRun
  refuseUnderAutoSync(app.now)
  await requireNotes(app, intent.rollbackTo)
  for (;;) {
    refuseUnderAutoSync(app.now)
    chooseEntry(app, intent.rollbackTo)
    await takeTurn(app, intent)
    const entry = chooseEntry(app, intent.rollbackTo)
    const last = lastAttempt(app.now)
    if ('previous' in intent.rollbackTo && last?.phase === 'Succeeded' && entry === rolledBackTo(app.now))
      return stay(app, intent, entry, last)
    const outcome = await returnTo(
      app,
      intent,
      entry,
      (current) => !isAutomated(current) && chooseEntry(app, intent.rollbackTo).id === entry.id,
    )
    if (outcome) return outcome
  }
}

/** Argo CD's history does not tell which deployments failed, so `last-good` is only as good as the steps' notes. */
async function requireNotes(app: WatchedApp, rollbackTo: RollbackTarget): Promise<void> {
  if (!('previous' in rollbackTo) || !rollbackTo.skipsFailed) return
  const set = await setThatRemoves(app, FAILED)
  if (!set && (await app.argo.mayAnnotate(app.now))) return
  const why = set
    ? `${describe(set)} removes the notes of failures. Add ${FAILED} to its preservedFields.annotations`
    : 'this token may not note failures. Grant it "applications, update"'
  throw new Refusal(
    `"last-good" cannot tell which deployments failed, as ${why}, or name one in "rollback-to". Its history holds ${listed(app)}. Nothing was changed.`,
    'unknown',
  )
}

/** A second run of the step must not bring back what the first one left. */
async function stay(
  app: WatchedApp,
  intent: OperationIntent,
  entry: Deployment,
  operation: OperationState,
): Promise<Outcome> {
  const revisions = revisionsIn(entry)
  const stays = `${app.label} was already rolled back to ${short(app.show(revisions))}, and stays there`
  const further = 'To go further back, name an entry in "rollback-to".'
  if (intent.dryRun) return succeeded(`${stays}. ${further}`)
  const outcome = await deploymentToProve(app, { revisions, operation, isRollback: true })
  return 'stages' in outcome
    ? { ...outcome, say: (state) => `${stays}. It is ${state}. ${further}` }
    : outcome
}

/** The entry that the last operation went back to, if that was a rollback. */
export function rolledBackTo(app: Application): Deployment | undefined {
  const [last, history = []] = [lastAttempt(app), app.status?.history]
  if (!last || !isRollback(last)) return undefined
  const earlier = last.phase === 'Succeeded' ? history.slice(0, -1) : history
  return earlier.findLast((it) => isSameDeployment(it, last.operation.sync))
}

function listed(app: WatchedApp): string {
  const entries = historyOf(app).map(
    (it) => `id:${it.id} (${short(it.revision)}${it.failedAt ? ', failed' : ''})`,
  )
  return entries.join(', ') || 'nothing'
}

export function refuseUnderAutoSync(app: Application): void {
  if (isAutomated(app))
    throw new Refusal(
      `auto-sync would undo a rollback. Set "write-back" to undo its last deploy in Git, ${applicationSetOf(app) ? 'or revert the commit' : 'revert the commit, or run "suspend" first'}.`,
    )
}

function chooseEntry(app: WatchedApp, rollbackTo: RollbackTarget): Deployment {
  const { history = [], operationState: state } = app.now.status ?? {}

  // A sync that failed is not in the history, but it is what a rollback leaves.
  const current = state?.syncResult && !isDryRun(state) ? state.syncResult : history.at(-1)
  const returned = 'previous' in rollbackTo ? rolledBackTo(app.now) : undefined
  if (returned && !('previous' in rollbackTo && rollbackTo.skipsFailed && failedAt(app.now, returned)))
    return returned
  // All that came after the entry of a rollback was left by it.
  const entry = history.slice(0, returned && history.indexOf(returned)).findLast((it) => {
    if ('id' in rollbackTo) return (it.id ?? 0) === rollbackTo.id
    if ('revision' in rollbackTo)
      return revisionsIn(it).some((revision) => sameRevision(revision, rollbackTo.revision))
    return !isSameDeployment(it, current) && !(rollbackTo.skipsFailed && failedAt(app.now, it))
  })
  if (entry) return entry
  const wanted =
    'previous' in rollbackTo
      ? `earlier, different deployment${rollbackTo.skipsFailed ? ' that has not failed' : ''}`
      : 'such deployment'
  throw new Refusal(`its history has no ${wanted}. It holds ${listed(app)}.`)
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
  if (intent.dryRun && wouldLeaveTrace(app))
    return succeeded(
      `${label} would go back to ${short(app.show(revisionsIn(entry)))}. Its objects were not tried, since that would erase the record of its last sync.`,
    )
  const run = (): ReturnType<typeof runOperation> => runRollback(app, intent, entry, isStillRight)
  const deployed = await (intent.dryRun ? withoutTrace(app, run) : run())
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
    const images = sourcesIn(entry).flatMap(({ kustomize }) => kustomize?.images ?? [])
    return {
      id: entry.id ?? 0,
      revision: app.show(revisionsIn(entry)) ?? '',
      deployedAt: entry.deployedAt,
      by: entry.initiatedBy?.automated ? 'auto-sync' : entry.initiatedBy?.username,
      images: images.length > 0 ? images : undefined,
      failedAt: failedAt(app.now, entry),
      rollbackTo: earlier && (earlier.id ?? 0),
    }
  })
}
