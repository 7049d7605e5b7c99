import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { hasBuiltInRule } from '../../health/rules/assess.js'
import type { Survey } from '../../health/survey.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { isSelected, requireMatches } from '../../model/patterns.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { unprovenMessage } from '../revision-match.js'
import {
  refTo,
  resourcesOf,
  revisionsIn,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type OperationState,
} from './application.js'
import { comparisonError, isInSync, outOfSync, sameRevisions } from './comparison.js'
import { failureOf } from './follow-operation.js'
import { byArgoCd, knownChecks } from './judge.js'
import { describeOperation, hasEnded, isDryRun, isSelective, revisionsOfState } from './operation-memory.js'
import { isAccepted, matchPins, pinsFor, withoutBranches } from './pins.js'
import { proofOfHealth } from './proof.js'
import { followChildrenOf, publishRows } from './publish.js'
import { historyOf } from './rollback.js'
import { hasFailedAfterApplying, resultsOf } from './rows.js'
import type { WatchedApp } from './watched-app.js'

interface Live {
  now: Application
  revisions: string[]
  /** The last operation, unless it was a dry run. */
  attempt?: OperationState
}

/** Judges what is live now, without writing or waiting. */
export async function status(app: WatchedApp): Promise<Verdict> {
  const { task, label } = app
  const { request } = task
  const now = app.existing
  const inSync = isInSync(now, request)
  const revisions = inSync ? tipOf(now) : revisionsIn(now.status?.history?.at(-1))
  const state = now.status?.operationState
  const attempt = state && !isDryRun(state) ? state : undefined
  const live = { now, revisions, attempt }
  task.publish({ revision: app.show(revisions), previousRevision: undefined, history: historyOf(app) })
  requireMatches(request.resources, resourcesOf(now).map(refTo))
  const { resources, survey } = await surveyOf(app, live)

  const at = `at ${short(app.show(revisions))}; Argo CD says ${now.status?.sync?.status ?? 'Unknown'} and ${now.status?.health?.status ?? 'Unknown'}`
  if (request.wait === 'none') return succeeded(`${label} is ${at}.`)
  const error = comparisonError(app.now)
  if (error) throw new Refusal(error)
  if (now.operation) throw new Refusal(`${describeOperation(now.operation)} is running.`, 'unknown')
  const hasFailed = attempt && hasEnded(attempt) && attempt.phase !== 'Succeeded'
  if (
    hasFailed &&
    (!inSync || sameRevisions(revisionsOfState(attempt), revisions) || hasFailedAfterApplying(attempt))
  )
    return failureOf(app, attempt)
  if (request.wait === 'healthy' && survey.unsettled?.result === 'failed') return survey.unsettled
  await requireRevision(app, live)
  if (!inSync) checkDifferences(app, live)
  if (request.wait === 'applied') return succeeded(`${label} is applied ${at}.`, 'applied')

  if (survey.unsettled) return survey.unsettled
  const absent = survey.that('fine').find(({ ref, isGone }) => isGone && hasBuiltInRule(ref))
  if (absent && (!attempt || isSelective(attempt)))
    throw new Refusal(
      `${describe(absent.ref)} does not exist, and nothing tells whether it is new at the tip.`,
      'unknown',
    )
  const proof = proofOfHealth(app, now, survey, resources, inSync)
  if (proof.is === 'proved') return succeeded(`${label} is healthy ${at}.`, 'healthy')
  return {
    result: proof.is === 'failing' ? proof.result : 'unknown',
    proved: 'applied',
    message: `${label}: ${proof.why}`,
  }
}

/** Argo CD lists the resources of the tip. Behind it, one that does not exist counts only if the last sync applied it. */
async function surveyOf(
  app: WatchedApp,
  { now, revisions, attempt }: Live,
): Promise<{ resources: Ref[]; survey: Survey }> {
  const { request } = app.task
  const isBehind = !sameRevisions(revisions, tipOf(now))
  const applied = resultsOf(now, attempt).flatMap((it) =>
    isBehind && it.status === 'Synced' && !it.hookType ? it.ref : [],
  )
  const listed = resourcesOf(now).filter((it) => !it.requiresPruning)
  const resources = [...listed.map(refTo), ...applied].filter((ref) => isSelected(request.resources, ref))
  const known = new Set(
    [...listed.filter((it) => !isBehind || it.status === 'Synced').map(refTo), ...applied].map(keyOf),
  )

  for (const ref of resources) app.monitor.track(ref)
  followChildrenOf(
    app,
    resources.filter((ref) => known.has(keyOf(ref))),
    revisions,
  )
  const survey = await app.monitor.finalSurvey(
    isInSync(now, request)
      ? byArgoCd(now, await knownChecks(app, resources))
      : (ref, own) => (own?.status === 'missing' && !known.has(keyOf(ref)) ? undefined : own),
  )
  publishRows(app, undefined, survey)
  return { resources, survey }
}

async function requireRevision(app: WatchedApp, { now, revisions }: Live): Promise<void> {
  if (revisions.length === 0) throw new Refusal('it has never been synced.')
  const { sourceHydrator } = now.spec
  const given = pinsFor(app.task, now)
  // Naming the branch that it follows asks for the tip.
  const pins = withoutBranches(now, given).map(
    (pin, index) => pin ?? (given[index] && !sourceHydrator ? tipOf(now)[index] : undefined),
  )
  const match = await matchPins(app.task, now, pins, sourceHydrator ? [app.show(revisions) ?? ''] : revisions)
  if (match?.is === 'unproven')
    throw new Refusal(unprovenMessage(match.wanted, match.observed, match.why), 'unknown')
  if (match && !isAccepted(match))
    throw new Refusal(`it is at ${short(match.observed)}, not ${short(match.wanted)}.`)
}

/** Differing from Git is fine for an Application that is merely behind it. */
function checkDifferences(app: WatchedApp, { now, revisions, attempt }: Live): void {
  const differing = joinNames(outOfSync(now, app.task.request).map(describe))
  const [live, tip] = [revisions, tipOf(now)].map((it) => short(app.show(it)))
  const isSpecDeployed = sameSources(sourcesIn(now.status?.history?.at(-1)), sourcesOf(now))
  if (differing && isSpecDeployed && sameRevisions(revisions, tipOf(now)))
    throw new Refusal(`${differing} has drifted from ${live}.`)
  if (attempt && isSelective(attempt) && !sameRevisions(revisionsOfState(attempt), revisions))
    throw new Refusal(
      `a selective sync has applied part of ${short(app.show(revisionsOfState(attempt)))} over ${live}.`,
      'unknown',
    )
  app.task.warn(`${app.label} is out of sync with ${tip}: ${differing}.`)
}
