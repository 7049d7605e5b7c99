import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { requireMatches } from '../../../model/patterns.js'
import type { Verdict } from '../../../model/report.js'
import { hasOverrides } from '../../../model/request.js'
import { isCommit, sameRevision, short } from '../../../model/revisions.js'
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
import {
  matchPins,
  pinsFor,
  refuseForeignPins,
  refusePinAgainstAutoSync,
  withoutBranches,
  type Pins,
} from '../pins.js'
import { proveDeployment } from '../waits/deployment.js'
import { hydrate } from '../waits/hydration.js'
import { refuseConflict, runOperation, takeTurn } from '../waits/own-operation.js'
import { awaitRevision } from '../waits/revision.js'
import type { WatchedApp } from '../watched-app.js'
import { dryRunSync } from './dry-run.js'
import { refuseToEmpty } from './pruning.js'
import { Undo } from './undo.js'

export async function sync(app: WatchedApp): Promise<Verdict> {
  const { task } = app
  const { request } = task
  const automated = isAutomated(app.now)
  let pins = withoutBranches(app.now, pinsFor(task, app.now))
  await refuseMisfit(app, pins)
  // No refresh, which would make auto-sync deploy.
  if (automated && request.dryRun) return dryRunSync(app, pins)

  if (app.now.spec.sourceHydrator) pins = await hydrate(app, pins, true)
  await app.refresh({ hard: request.hardRefresh })
  refuseForeignPins(task.origin, app.now, pins)
  if (request.dryRun) return dryRunSync(app, pins)
  const deployed = await (automated ? seeAutoSyncThrough : syncManually)(app, pins, new Undo(app))
  return proveDeployment(app, deployed)
}

async function refuseMisfit(app: WatchedApp, pins: Pins): Promise<void> {
  const { request } = app.task
  if (!isAutomated(app.now)) refuseConflict(app)
  else if (request.rollbackOnFailure)
    throw new Refusal(
      '"rollback-on-failure" cannot work under auto-sync, which would deploy the failed commit again.',
    )
  else if (!request.dryRun) refusePinAgainstAutoSync(app.now, pins)
  if (hasOverrides(request)) await checkOverrides(app)
}

async function seeAutoSyncThrough(app: WatchedApp, pins: Pins, undo: Undo): Promise<Deployed> {
  const { request } = app.task
  await writeOverrides(app, undo.coverOverrides)
  if (!comparisonError(app.now)) requireMatches(request.resources, resourcesOf(app.now).map(refTo))
  const start = async (): Promise<Deployed | undefined> => {
    app.task.log('auto-sync will not deploy this by itself, so this run starts the sync')
    await refuseToEmpty(app, tipOf(app.now))
    return runOperation(app, (current) => syncOrder(request, current, tipOf(current)), undo.coverOperation)
  }
  return awaitRevision(app, pins, { start })
}

async function syncManually(app: WatchedApp, pins: Pins, undo: Undo): Promise<Deployed> {
  const { request } = app.task
  for (let isRetry = false; ; isRetry = true) {
    if ((await takeTurn(app)) || isRetry) await app.refresh()
    const tip = tipOf(app.now)
    const revisions = pins.map((pin, index) =>
      pin && !sameRevision(pin, tip[index] ?? '') ? pin : (tip[index] ?? ''),
    )
    const isTip = revisions.every((revision, index) => revision === (tip[index] ?? ''))
    const live = app.now.status?.history?.at(-1)
    // A tip that does not render is no obstacle to another revision, or to overrides that may mend it.
    const error = comparisonError(app.now, isTip && !hasOverrides(request) ? undefined : ['InvalidSpecError'])
    if (error) throw new Refusal(error)
    if (await isAlreadyContained(app, revisions, revisionsIn(live)))
      return awaitRevision(app, revisionsIn(live))

    await writeOverrides(app, undo.coverOverrides)
    await refuseToEmpty(app, revisions)
    // Whatever was deployed since the checks above could be newer than this.
    const build = (current: Application): Order | undefined =>
      isDeepStrictEqual(current.status?.history?.at(-1), live)
        ? syncOrder(request, current, revisions)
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
  if (task.request.revisionMatch === 'exact' || live.length !== revisions.length) return false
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
