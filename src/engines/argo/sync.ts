import { Refusal } from '../../base/errors.js'
import { requireMatches } from '../../model/patterns.js'
import type { Verdict } from '../../model/report.js'
import { isCommit, sameRevision, short } from '../../model/revisions.js'
import { isAutomated, refTo, resourcesOf, revisionsIn, tipOf } from './application.js'
import { awaitRevision } from './await-revision.js'
import { comparisonError } from './comparison.js'
import { hydrate } from './hydration.js'
import { checkOverrides, hasOverrides, verifyOverrides, writeOverrides } from './overrides.js'
import { dryRunSync, refuseToEmpty, runOperation, syncOperation } from './own-sync.js'
import {
  matchPins,
  pinsFor,
  refuseForeignCommit,
  refusePinAgainstAutoSync,
  withoutBranches,
  type Pins,
} from './pins.js'
import { Undo } from './rollback.js'
import { refuseConflict, takeTurn } from './start-operation.js'
import type { WatchedApp } from './watched-app.js'

export async function sync(app: WatchedApp): Promise<Verdict> {
  const { task } = app
  const { request } = task
  const automated = isAutomated(app.now)
  let pins = withoutBranches(app.now, pinsFor(task, app.now))
  if (automated && request.rollbackOnFailure) {
    throw new Refusal(
      '"rollback-on-failure" cannot work under auto-sync, which would deploy the failed commit again.',
    )
  }
  if (automated && !request.dryRun) refusePinAgainstAutoSync(app.now, pins)
  if (!automated) refuseConflict(app)
  const overrides = hasOverrides(request)
  if (overrides) await checkOverrides(app)

  if (automated && request.dryRun) {
    task.warn(
      `${app.label}: auto-sync counts a dry run as an attempt, and may skip that revision until a real sync.`,
    )
    // No refresh, which would make auto-sync deploy.
    return dryRunSync(app, pins)
  }
  if (app.now.spec.sourceHydrator) pins = await hydrate(app, pins, true)
  await app.refresh({ hard: request.hardRefresh })
  refuseForeignCommit(task, app.now, pins, tipOf(app.now))
  if (request.dryRun) return dryRunSync(app, pins)

  const undo = new Undo(app)
  const override = async (): Promise<void> => {
    if (overrides && (await writeOverrides(app, undo))) await app.refresh()
  }
  const verdict = automated
    ? await override().then(() => seeAutoSyncThrough(app, pins, undo))
    : await syncManually(app, pins, undo, override)
  if (overrides && verdict.result === 'succeeded' && request.wait !== 'none') await verifyOverrides(app)
  return verdict
}

function seeAutoSyncThrough(app: WatchedApp, pins: Pins, undo: Undo): Promise<Verdict> {
  const { resources } = app.task.request
  if (!comparisonError(app.now)) requireMatches(resources, resourcesOf(app.now).map(refTo))
  return awaitRevision(app, pins, async () => {
    app.task.log('auto-sync will not deploy this by itself, so this run starts the sync')
    await refuseToEmpty(app, tipOf(app.now))
    return runOperation(app, (current) => syncOperation(app, current, tipOf(current)), undo)
  })
}

async function syncManually(
  app: WatchedApp,
  pins: Pins,
  undo: Undo,
  override: () => Promise<void>,
): Promise<Verdict> {
  const { task } = app
  for (let isRetry = false; ; isRetry = true) {
    if ((await takeTurn(app)) || isRetry) await app.refresh()
    const tip = tipOf(app.now)
    const revisions = pins.map((pin, index) =>
      pin && !sameRevision(pin, tip[index] ?? '') ? pin : (tip[index] ?? ''),
    )
    const isTip = revisions.every((revision, index) => revision === (tip[index] ?? ''))
    const judged = JSON.stringify(app.now.status?.history?.at(-1))
    // A tip that does not render is no obstacle to another revision, or to overrides that may mend it.
    const error = comparisonError(
      app.now,
      isTip && !hasOverrides(task.request) ? undefined : ['InvalidSpecError'],
    )
    if (error) throw new Refusal(error)
    if (await isAlreadyContained(app, revisions))
      return awaitRevision(app, revisionsIn(app.now.status?.history?.at(-1)))

    await override()
    await refuseToEmpty(app, revisions)
    // Whatever was deployed since the checks above could be newer than this.
    const isStillJudged = (): boolean => JSON.stringify(app.now.status?.history?.at(-1)) === judged
    const verdict = await runOperation(
      app,
      (current) => (isStillJudged() ? syncOperation(app, current, revisions) : undefined),
      undo,
    )
    if (verdict) return verdict
  }
}

/** Whether a later commit is already live, so that syncing would move the Application back. */
async function isAlreadyContained(app: WatchedApp, revisions: string[]): Promise<boolean> {
  const { task, now } = app
  const [live, tip] = [revisionsIn(now.status?.history?.at(-1)), tipOf(now)]
  if (task.request.revisionMatch === 'exact' || live.length !== revisions.length) return false
  // Nothing on the branch is newer than its tip.
  const doubtful = revisions.map((revision, index) =>
    isCommit(revision) && !sameRevision(revision, tip[index] ?? '') ? revision : undefined,
  )
  const match = await matchPins(task, now, doubtful, live)
  if (match?.is === 'unproven') {
    const message = `${short(match.wanted)} is not the branch's tip, and syncing it could move ${short(match.observed)} back: ${match.why}.`
    throw new Refusal(`${message} To sync it regardless, set "revision-match: exact".`, 'unknown')
  }
  if (match?.is !== 'contained') return false
  task.warn(
    `${app.label}: ${short(match.observed)} is live and contains ${short(match.wanted)}, so nothing was moved back. "revision-match: exact" would.`,
  )
  return true
}
