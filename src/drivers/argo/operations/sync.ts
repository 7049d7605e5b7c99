import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { hasOverrides } from '../../../model/goal.js'
import { requireMatches } from '../../../model/patterns.js'
import type { IntentTo } from '../../../model/request.js'
import { isCommit, sameRevision, short } from '../../../model/revisions.js'
import { exempt, type Outcome } from '../../../verdict/prove.js'
import { revertedMessage } from '../../../verdict/revision.js'
import type { Order } from '../api.js'
import {
  isAutomated,
  refTo,
  resourcesOf,
  revisionsIn,
  tipOf,
  type Application,
  type Deployed,
} from '../application.js'
import { comparisonError } from '../comparison.js'
import { syncOrder } from '../orders.js'
import { checkOverrides, writeOverrides } from '../overrides.js'
import { matchPins, refuseForeignPins, refuseUnreachablePins, wantedPins, type Pins } from '../pins.js'
import { standingOf } from '../unchanged.js'
import { deploymentToProve } from '../waits/deployment.js'
import { hydrate } from '../waits/hydration.js'
import { refuseConflict, runOperation, takeTurn } from '../waits/own-operation.js'
import { awaitRevision } from '../waits/revision.js'
import type { WatchedApp } from '../watched-app.js'
import { dryRunSync } from './dry-run.js'
import { refuseHarmfulPrune } from './pruning.js'
import { Undo } from './undo.js'

export async function sync(app: WatchedApp, intent: IntentTo<'sync'>, undo: Undo): Promise<Outcome> {
  const { task } = app
  const automated = isAutomated(app.now)
  let pins = wantedPins(app)
  await refuseMisfit(app, intent)
  // No refresh, which would make auto-sync deploy.
  if (automated && intent.dryRun) return dryRunSync(app, intent, pins)

  if (app.now.spec.sourceHydrator) pins = await hydrate(app, pins, true)
  await app.refresh({ hard: intent.hardRefresh })
  refuseForeignPins(task.origin, app.now, pins)
  const standing = intent.onlyChanged ? await standingOf(app, pins) : undefined
  if (standing === 'unchanged') {
    const live = app.show(revisionsIn(app.now.status?.history?.at(-1)))
    return exempt(
      `${app.label} was skipped: nothing that it deploys has changed since ${short(live)}.`,
      standing,
    )
  }
  if (intent.dryRun) return dryRunSync(app, intent, pins)
  // Only a sync of its own gives the step something to take back.
  if (standing && !intent.rollbackOnFailure)
    return deploymentToProve(app, await awaitRevision(app, pins), pins)
  undo.watch(app)
  const deployed = await (automated ? seeAutoSyncThrough : syncManually)(app, intent, pins, undo)
  return deploymentToProve(app, deployed, pins)
}

/** All that can be refused without a write. */
export async function refuseMisfit(app: WatchedApp, intent: IntentTo<'sync'>): Promise<void> {
  if (!isAutomated(app.now)) refuseConflict(app, intent)
  else if (intent.rollbackOnFailure)
    throw new Refusal(
      '"rollback-on-failure" cannot work under auto-sync, which would deploy the failed commit again. With "write-back" it reverts the commit.',
    )
  else if (!intent.dryRun) refuseUnreachablePins(app.now, wantedPins(app), 'auto-sync')
  if (hasOverrides(app.task.goal.overrides)) await checkOverrides(app)
}

async function seeAutoSyncThrough(
  app: WatchedApp,
  intent: IntentTo<'sync'>,
  pins: Pins,
  undo: Undo,
): Promise<Deployed> {
  const { goal } = app.task
  await writeOverrides(app, undo.coverOverrides)
  if (!comparisonError(app.now)) requireMatches(goal.resources, resourcesOf(app.now).map(refTo))
  const start = async (): Promise<Deployed | undefined> => {
    app.task.log('auto-sync will not deploy this by itself, so this run starts the sync')
    await refuseHarmfulPrune(app, intent, tipOf(app.now))
    return runOperation(
      app,
      (current) => syncOrder(app.task, intent, current, tipOf(current)),
      undo.coverOperation,
    )
  }
  return awaitRevision(app, pins, { own: { intent, start } })
}

async function syncManually(
  app: WatchedApp,
  intent: IntentTo<'sync'>,
  pins: Pins,
  undo: Undo,
): Promise<Deployed> {
  const { goal } = app.task
  for (let isRetry = false; ; isRetry = true) {
    if ((await takeTurn(app, intent)) || isRetry) await app.refresh()
    const tip = tipOf(app.now)
    const revisions = pins.map((pin, index) =>
      pin && !sameRevision(pin, tip[index] ?? '') ? pin : (tip[index] ?? ''),
    )
    const isTip = revisions.every((revision, index) => revision === (tip[index] ?? ''))
    const live = app.now.status?.history?.at(-1)
    // A tip that does not render is no obstacle to another revision, or to overrides that may mend it.
    const error = comparisonError(
      app.now,
      isTip && !hasOverrides(goal.overrides) ? undefined : ['InvalidSpecError'],
    )
    if (error) throw new Refusal(error)
    if (await isAlreadyContained(app, revisions, revisionsIn(live)))
      return awaitRevision(app, revisionsIn(live))

    await writeOverrides(app, undo.coverOverrides)
    await refuseHarmfulPrune(app, intent, revisions)
    // Whatever was deployed since the checks above could be newer than this.
    const build = (current: Application): Order | undefined =>
      isDeepStrictEqual(current.status?.history?.at(-1), live)
        ? syncOrder(app.task, intent, current, revisions)
        : undefined
    const deployed = await runOperation(app, build, undo.coverOperation)
    if (deployed) return deployed
  }
}

/** Whether a later commit is already live, so that syncing would move the Application back. */
async function isAlreadyContained(
  { task, now, label }: WatchedApp,
  revisions: string[],
  live: string[],
): Promise<boolean> {
  if (task.goal.revisionMatch === 'exact' || live.length !== revisions.length) return false
  // Nothing on the branch is newer than its tip.
  const doubtful = revisions.map((it, index) =>
    isCommit(it) && !sameRevision(it, tipOf(now)[index] ?? '') ? it : undefined,
  )
  const match = await matchPins(task, now, doubtful, live)
  const [wanted, observed] = [short(match.wanted), short(match.observed)]
  if (match.is === 'reverted')
    throw new Refusal(`${revertedMessage(match)} To sync it regardless, set "revision-match: exact".`)
  if (match.is === 'unproven') {
    const message = `${wanted} is not the branch's tip, and syncing it could move ${observed} back: ${match.why}.`
    throw new Refusal(`${message} To sync it regardless, set "revision-match: exact".`, 'unknown')
  }
  if (match.is === 'contained')
    task.warn(
      `${label}: ${observed} is live and contains ${wanted}, so nothing was moved back. "revision-match: exact" would.`,
    )
  return match.is === 'contained'
}
