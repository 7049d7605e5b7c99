import { awaitsHealth } from '../../../model/goal.js'
import { requireMatches } from '../../../model/patterns.js'
import { succeeded } from '../../../model/report.js'
import { short } from '../../../model/revisions.js'
import type { Check } from '../../../verdict/check.js'
import { inTurn, type Outcome, type Stage } from '../../../verdict/prove.js'
import { revisionCheck } from '../../../verdict/revision.js'
import { refTo, resourcesOf, revisionsIn, tipOf } from '../application.js'
import { isInSync, liveRevisions, sameRevisions } from '../comparison.js'
import { driftOf } from '../drift.js'
import { wholeSync } from '../gates/arrival.js'
import { matchesGit } from '../gates/deployment.js'
import { despiteRetries } from '../gates/operation.js'
import { allAccountedFor, atRest, hasSpoilt, wholeRevision } from '../gates/status.js'
import { warnLaterOfHiddenChanges } from '../hidden-changes.js'
import { awaitsRetry, lastAttempt } from '../operation-memory.js'
import { matchPins, pinsFor, withoutBranches } from '../pins.js'
import { hooksHaveRun, ownRender, unrunHooks } from '../renders.js'
import { DeploymentWatch, HEALTH_GATES } from '../waits/deployment.js'
import { failureOf } from '../waits/operation.js'
import type { WatchedApp } from '../watched-app.js'
import { historyOf } from './rollback.js'

/** Judges what is live now by the gates of a sync, without writing or waiting. */
export async function status(app: WatchedApp): Promise<Outcome> {
  const { task, label } = app
  warnLaterOfHiddenChanges(app)
  let look = await lookAt(app)
  if (task.goal.level === 'none') return succeeded(`${label} is ${look.at}.`)
  return {
    stages: [() => inTurn(look.stages)],
    say: (state) => `${label} is ${state} ${look.at}.`,
    reread: () => app.feed.reread().then(async () => (look = await lookAt(app))),
  }
}

async function lookAt(app: WatchedApp): Promise<{ at: string; stages: Stage[] }> {
  const { task, now } = app
  const { goal } = task
  const synced = now.status?.history?.at(-1)
  const isAtTip = isInSync(now, goal)
  const doubts = isAtTip && goal.level !== 'none' ? await doubtsAboutTip(app) : []
  // What was last synced is live in any case, and will do unless the step asks for more.
  const fallsBack =
    synced &&
    goal.revisions.length + goal.commits.length === 0 &&
    doubts.some(({ is }) => is === 'unprovable')
  const source = isAtTip && !fallsBack ? undefined : synced
  const revisions = fallsBack ? revisionsIn(synced) : liveRevisions(now, goal)
  const last = lastAttempt(now)
  task.publish({ previousRevision: undefined, history: historyOf(app) })
  requireMatches(goal.resources, resourcesOf(now).map(refTo))
  const operation = sameRevisions(revisions, tipOf(now)) ? undefined : last
  const [seen, drift] = await Promise.all([
    new DeploymentWatch(app, { revisions, source, operation }).observe(),
    driftOf(app),
  ])
  task.publish({ drift })

  const at = `at ${short(app.show(revisions))}; Argo CD says ${now.status?.sync?.status ?? 'Unknown'} and ${now.status?.health?.status ?? 'Unknown'}`

  const gates = awaitsHealth(goal) ? [...HEALTH_GATES, allAccountedFor] : [matchesGit]
  const stages: Stage[] = [
    app.isReconciled,
    () => failedAttempt(app),
    () => atRest(seen),
    () => (last && hasSpoilt(seen, last) ? failureOf(app, last) : []),
    async () => [
      ...(await hasWantedRevision(app, revisions)),
      ...[wholeRevision, wholeSync, ...gates].flatMap((gate) => gate(seen)),
    ],
    () => (fallsBack ? [] : doubts),
  ]
  return { at, stages }
}

async function doubtsAboutTip(app: WatchedApp): Promise<Check[]> {
  const hooks = app.task.goal.resources.length === 0 ? await unrunHooks(app) : undefined
  return [...hooksHaveRun(app, hooks), ...(await ownRender(app, tipOf(app.now)))]
}

async function failedAttempt(app: WatchedApp): Promise<Check[]> {
  const state = app.first.status?.operationState
  if (!state || !app.first.operation || !awaitsRetry(state)) return []
  return (await failureOf(app, state)).map((failure) => despiteRetries(failure, state))
}

async function hasWantedRevision(app: WatchedApp, revisions: string[]): Promise<Check[]> {
  const { task, now, label } = app
  const { sourceHydrator } = now.spec
  const given = pinsFor(task, now)
  if (revisions.length === 0 || !given.some(Boolean)) return []
  // Naming the branch that it follows asks for the tip.
  const pins = withoutBranches(now, given).map(
    (pin, index) => pin ?? (given[index] && !sourceHydrator ? tipOf(now)[index] : undefined),
  )
  const match = await matchPins(task, now, pins, sourceHydrator ? [app.show(revisions) ?? ''] : revisions)
  const otherwise = `it is at ${short(match.observed)}, not ${short(match.wanted)}.`
  return [revisionCheck(match, { label, where: 'it', arrival: 'over', otherwise })]
}
