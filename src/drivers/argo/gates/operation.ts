import { compact } from 'es-toolkit/array'
import { joinNames } from '../../../base/text.js'
import { runsToCompletion } from '../../../health/rules/assess.js'
import type { Finding, Survey } from '../../../health/survey.js'
import { awaitsHealth, type Goal } from '../../../model/goal.js'
import { describe, keyOf } from '../../../model/objects.js'
import type { Settings } from '../../../model/request.js'
import { failing, pending, proved, refuted, type Ask, type Check, type Gate } from '../../../verdict/check.js'
import { nonePaused, resourcesHealthy } from '../../../verdict/resources.js'
import { refTo, resourcesOf, type Application, type OperationState } from '../application.js'
import { outOfSync } from '../comparison.js'
import {
  attemptsOf,
  awaitsRetry,
  hasEnded,
  hasRetriedEnough,
  isParked,
  resultsOf,
} from '../operation-memory.js'
import { restsAtPause } from './pause.js'

export interface OperationSeen {
  app: Application
  goal: Goal
  settings: Settings
  /** Absent until the controller has picked it up. */
  state?: OperationState
  survey: Survey
  /** Why its last attempt failed. */
  failure?: Check
  reminder: Ask
  window: { allowsManualSync?: boolean; isKnown: boolean; lookUp: Ask; withdraw?: Ask }
}

export const SUCCEEDED = 'the operation has succeeded'

const HOPELESS =
  /ComparisonError.*(unable to resolve|not our ref|manifest generation error|(?:kustomize build|helm template).*failed exit status|path does not exist|failed to unmarshal)/is
const REFUSED = / is invalid: |is not permitted in project/

/** Auto-sync tries five more times, over five minutes, whatever the cause. */
export function isHopeless({ message = '', syncResult }: OperationState): boolean {
  const refused = syncResult?.resources?.some(
    (it) => it.status === 'SyncFailed' && REFUSED.test(it.message ?? ''),
  )
  return Boolean(refused) || HOPELESS.test(message)
}

export function retriesForEver({ retryCount, operation }: OperationState): boolean {
  return Boolean(retryCount) && (operation.retry?.limit ?? 0) < 0
}

/** The failure of an attempt that is not the last. */
export function despiteRetries(failure: Check, state: OperationState, more = ''): Check {
  if (failure.is !== 'failing') return failure
  const why = `${failure.why.replace(/\.$/, '')}. Its ${attemptsOf(state)}, and Argo CD goes on retrying${more}.`
  return { ...failure, why }
}

export const operationEnded: Gate<OperationSeen> = (seen) => {
  const { state, failure, reminder, settings } = seen
  if (state && !hasEnded(state) && restsAtPause(seen)) return []
  if (!state) return [pending(SUCCEEDED, "Argo CD's controller to start the operation", { ask: reminder })]
  if (state.phase === 'Succeeded') return [proved(SUCCEEDED)]
  if (failure?.is !== 'failing')
    return [pending(SUCCEEDED, `the operation (${state.message ?? state.phase})`)]
  if (hasEnded(state) || (state.finishedAt && isHopeless(state))) return [failure]
  const awaited = `a retry after ${compact([failure.about, failure.why]).join(': ')}`
  if (awaitsRetry(state) && hasRetriedEnough(state, settings))
    return [despiteRetries(failure, state, ' beyond "retry-limit"')]
  if (awaitsRetry(state) && (settings.retryLimit ?? -1) < 0 && retriesForEver(state))
    return [{ ...failure, awaited, patienceMs: undefined }]
  return [pending(SUCCEEDED, awaited, { isRetrying: true })]
}

/**
 * The controller's first pass counts as automated, so a window that allows manual syncs parks the operation too.
 * The message stays until the second pass has applied its first wave.
 */
export const windowOpen: Gate<OperationSeen> = ({ state, settings, window }) => {
  if (!isParked(state)) return []
  const patience =
    !window.isKnown || window.allowsManualSync ? 60_000 : window.allowsManualSync === false ? 0 : 10_000
  // Well within the deadline, so that no operation is left parked.
  const options = {
    ask: window.lookUp,
    confirm: window.withdraw,
    patienceMs: Math.min(patience, settings.timeout / 3),
  }
  return [
    failing('a sync window allows it', 'a sync window of its project holds the running operation.', {
      ...options,
      result: 'blocked',
      awaited: 'a sync window',
    }),
  ]
}

export const pruningConfirmed: Gate<OperationSeen> = ({ app, state }) => {
  if (!state?.message?.includes('pruning confirmation') || hasEnded(state)) return []
  const held = resourcesOf(app).filter((it) => it.requiresPruning && it.requiresDeletionConfirmation)
  const names = joinNames(held.map((resource) => describe(refTo(resource)))) || state.message
  const why = `pruning needs confirmation (Prune=confirm) for ${names}. Confirm it in Argo CD.`
  return [refuted('pruning is confirmed', why, { result: 'blocked' })]
}

/** A crash loop in an earlier wave, or a hook that cannot start, would hold the operation until the timeout. */
export const wavesHealthy: Gate<OperationSeen> = ({ app, goal, state, survey }) => {
  if (!state || hasEnded(state)) return []
  // The last wave also reads Running, but holds up nothing.
  const counts = awaitsHealth(goal) || state.message?.startsWith('waiting for')
  const holding = new Set(
    resultsOf(app, state).flatMap((it) => (it.hookPhase === 'Running' ? keyOf(it.ref) : [])),
  )
  // Argo CD sees a failed Job for itself, and may retry.
  const endsByItself = ({ ref, certain }: Finding): unknown =>
    certain && (runsToCompletion(ref) || ref.kind === 'Pod')
  const held = survey.only((it) => Boolean(counts) && holding.has(keyOf(it.ref)) && !endsByItself(it))
  const ignored = held
    .that('ignored')
    .map(({ ref, message }) =>
      pending(
        `${describe(ref)} is healthy`,
        `${describe(ref)} (${message}, but Argo CD's wave waits for it)`,
      ),
    )
  // Argo CD's comparison trails the wave that it has just applied, so only what it has no result for is of a later one.
  const reached = new Set(resultsOf(app, state).map(({ ref }) => keyOf(ref)))
  const later = outOfSync(app, goal).filter((ref) => !reached.has(keyOf(ref)))
  const rest = `a later sync wave waits for its promotion (${joinNames(later.map(describe))})`
  return [
    ...resourcesHealthy({ survey: held }),
    ...ignored,
    ...(later.length > 0 ? nonePaused(held, rest) : []),
  ]
}
