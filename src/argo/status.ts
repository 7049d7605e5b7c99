import { Refusal } from '../base/errors.js'
import { some } from '../base/text.js'
import { isSelected, requireMatches } from '../inputs/targets.js'
import { describe } from '../kube/objects.js'
import { succeeded, type Verdict } from '../report/report.js'
import { short, unprovenMessage } from '../run/revisions.js'
import { refTo, resourcesOf, revisionsIn, sameSources, sourcesIn, sourcesOf, tipOf } from './application.js'
import { comparisonError, isInSync, outOfSync, sameRevisions } from './comparison.js'
import { failureOf } from './follow-operation.js'
import { byArgoCd, knownChecks } from './judge.js'
import { describeOperation, hasEnded, isDryRun, revisionsOfState } from './operation-memory.js'
import { isAccepted, matchPins, pinsFor, withoutBranches } from './pins.js'
import { proofOfHealth } from './proof.js'
import { followChildrenOf, publishRows } from './publish.js'
import { historyOf } from './rollback.js'
import { resultsOf } from './rows.js'
import type { WatchedApp } from './watched-app.js'

/** Judges what is live now, without writing or waiting. */
export async function status(app: WatchedApp): Promise<Verdict> {
  const { task, monitor, label } = app
  const { request } = task
  const now = app.existing
  const inSync = isInSync(now, request)
  const live = inSync ? tipOf(now) : revisionsIn(now.status?.history?.at(-1))
  const state = now.status?.operationState
  task.publish({ revision: app.show(live), previousRevision: undefined, history: historyOf(app) })
  requireMatches(request.resources, resourcesOf(now).map(refTo))

  // Of a tip that is not deployed yet, only the resources that also belong to what is live count.
  const isComparable = sameRevisions(live, tipOf(now))
  const applied = resultsOf(now, state && !isDryRun(state) ? state : undefined).filter(
    (it) => it.status === 'Synced' && !it.hookType,
  )
  const listed = resourcesOf(now).filter(
    (it) => !it.requiresPruning && (isComparable || it.status === 'Synced'),
  )
  const resources = [...listed.map(refTo), ...(isComparable ? [] : applied.map(({ ref }) => ref))].filter(
    (ref) => isSelected(request.resources, ref),
  )
  for (const ref of resources) monitor.track(ref)
  followChildrenOf(app, resources, live)
  const survey = await monitor.finalSurvey(
    inSync ? byArgoCd(now, await knownChecks(app, resources)) : undefined,
  )
  publishRows(app, undefined, survey)

  const says = `Argo CD says ${now.status?.sync?.status ?? 'Unknown'} and ${now.status?.health?.status ?? 'Unknown'}`
  if (request.wait === 'none') return succeeded(`${label} is at ${short(app.show(live))}; ${says}.`)
  const error = comparisonError(app.now)
  if (error) throw new Refusal(error)
  if (now.operation) throw new Refusal(`${describeOperation(now.operation)} is running.`, 'unknown')
  if (
    state &&
    hasEnded(state) &&
    !isDryRun(state) &&
    state.phase !== 'Succeeded' &&
    (!inSync || sameRevisions(revisionsOfState(state), live))
  ) {
    return failureOf(app, state)
  }
  if (live.length === 0) throw new Refusal('it has never been synced.')
  const dry = now.spec.sourceHydrator ? [app.show(live) ?? ''] : live
  const match = await matchPins(task, now, withoutBranches(now, pinsFor(task, now)), dry)
  if (match?.is === 'unproven')
    throw new Refusal(unprovenMessage(match.wanted, match.observed, match.why), 'unknown')
  if (match && !isAccepted(match))
    throw new Refusal(`it is at ${short(match.observed)}, not ${short(match.wanted)}.`)
  const differing = some(outOfSync(now, request).map(describe))
  const isSpecDeployed = sameSources(sourcesIn(now.status?.history?.at(-1)), sourcesOf(now))
  if (differing && isComparable && isSpecDeployed)
    throw new Refusal(`${differing} has drifted from ${short(app.show(live))}.`)
  if (!inSync) task.warn(`${label} is out of sync with ${short(app.show(tipOf(now)))}: ${differing}.`)
  if (request.wait === 'applied')
    return succeeded(`${label} is applied at ${short(app.show(live))}; ${says}.`, 'applied')

  if (survey.unsettled) return survey.unsettled
  const proof = proofOfHealth(app, now, survey, resources, inSync)
  if (proof.is === 'proved')
    return succeeded(`${label} is healthy at ${short(app.show(live))}; ${says}.`, 'healthy')
  return {
    result: proof.is === 'failing' ? proof.result : 'unknown',
    proved: 'applied',
    message: `${label}: ${proof.why}`,
  }
}
