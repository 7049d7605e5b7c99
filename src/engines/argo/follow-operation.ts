import { Refusal, Verbatim } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { count, joinNames } from '../../base/text.js'
import { runsToCompletion } from '../../health/rules/assess.js'
import { sentence } from '../../health/survey.js'
import { describe, type Ref } from '../../model/objects.js'
import type { Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { awaiting } from '../task.js'
import { refTo, resourcesOf, revisionsIn, type OperationState } from './application.js'
import { sameRevisions } from './comparison.js'
import { duringOperation } from './judge.js'
import { hasEnded, isDryRun, keyOfState, revisionsOfState, runIdOf } from './operation-memory.js'
import { followChildrenOf, publishRows } from './publish.js'
import { Reminder } from './reminder.js'
import { hasResultFailed, resultsOf } from './rows.js'
import type { Started } from './start-operation.js'
import { WindowWatch } from './sync-window.js'
import { terminate } from './terminate.js'
import type { WatchedApp } from './watched-app.js'

/** A direct read can show the next operation before the watch has shown the end of this one. */
const ERASED_MS = 1_000
const HOPELESS =
  /ComparisonError.*(unable to resolve|not our ref|manifest generation error|(?:kustomize build|helm template).*failed exit status|path does not exist|failed to unmarshal)/is

const REFUSED = / is invalid: |is not permitted in project/

/** Auto-sync tries five more times, over five minutes, whatever the cause. */
function isHopeless({ message = '', syncResult }: OperationState): boolean {
  const refused = syncResult?.resources?.some(
    (it) => it.status === 'SyncFailed' && REFUSED.test(it.message ?? ''),
  )
  return Boolean(refused) || HOPELESS.test(message)
}

/**
 * Follows an operation through hooks, waves and retries. Gives its final state, or under `wait: none` its first.
 * Throws when it is certain that the operation cannot end well.
 */
export async function followOperation(app: WatchedApp, key: string, own?: Started): Promise<OperationState> {
  const { task } = app
  const { wakeup, clock, request } = task
  const lasting = new Lasting(wakeup, clock)
  const window = new WindowWatch(app, own)
  const reminder = new Reminder(task)
  let attempt = 0
  let lastFailure: string | undefined

  const state = await wakeup.until(async () => {
    const { operation, status } = app.now
    const state = app.memory.operations.get(key)?.state
    if (state && hasEnded(state)) return state
    const isCurrent = own
      ? runIdOf(operation) === key
      : Boolean(operation && status?.operationState && keyOfState(status.operationState) === key)
    if (!isCurrent) return lasting.hasLasted('erased', true, ERASED_MS) && fromHistory(app, state, own)
    if (!state) {
      reminder.whileUnanswered()
      return awaiting(task, "Argo CD's controller to start the operation")
    }

    await window.check(state)
    if (state.message?.includes('pruning confirmation')) await needConfirmation(app, state, own)
    if ((state.retryCount ?? 0) > attempt) task.log(state.message ?? 'retrying')
    attempt = state.retryCount ?? 0
    const retriesForEver = attempt > 0 && (state.operation.retry?.limit ?? 0) < 0
    if (
      state.finishedAt &&
      (isHopeless(state) || lasting.hasLasted('retrying', retriesForEver, request.grace))
    ) {
      const { message } = await failureOf(app, state)
      if (own) await terminate(app, key).then(own.ended)
      throw new Verbatim(message)
    }
    if (request.wait === 'none' && !isDryRun(state) && state.syncResult?.resources?.length) return state
    const [failure] = resultsOf(app.now, state).filter(hasResultFailed)
    if (failure && state.finishedAt) lastFailure = `${describe(failure.ref)}: ${failure.message}`
    const awaited = await watchWorkloads(app, state)
    return awaiting(task, ...awaited, ...(lastFailure ? [`a retry after ${lastFailure}`] : []))
  })
  own?.ended()
  publishRows(app, state)
  return state
}

/** A crash loop in an earlier wave, or a hook that cannot start, would hold the operation until the timeout. Gives what is awaited. */
async function watchWorkloads(app: WatchedApp, state: OperationState): Promise<string[]> {
  const results = isDryRun(state)
    ? []
    : resultsOf(app.now, state).filter(({ status }) => status === 'Synced' || !status)
  for (const { ref, hookType, hookPhase } of results)
    if (!hookType || hookPhase !== 'Succeeded') app.monitor.track(ref)
  // The operation reports a hook only after a pause, by when a quick one may have failed and be about to be deleted.
  const liveHooks = isDryRun(state) ? [] : (app.now.status?.resources ?? []).filter(({ hook }) => hook)
  for (const hook of liveHooks) app.monitor.track(refTo(hook))
  followChildrenOf(
    app,
    results.flatMap(({ ref, hookType }) => (hookType ? [] : ref)),
    revisionsOfState(state),
  )
  const survey = await app.monitor.survey(duringOperation)
  publishRows(app, state, survey)

  const holding = results.flatMap(({ ref, hookPhase }) =>
    hookPhase === 'Running' ? (survey.of(ref) ?? []) : [],
  )
  // Argo CD sees a failed Job for itself, and may retry.
  const stuck = holding.find(
    ({ is, certain, ref }) => is === 'blocked' || (is === 'failed' && !(certain && endsByItself(ref))),
  )
  // The last wave also reads Running, but holds up nothing.
  if (stuck && (app.task.request.wait === 'healthy' || state.message?.startsWith('waiting for')))
    throw new Verbatim(sentence(stuck), stuck.is === 'blocked' ? 'blocked' : 'failed')
  const details = holding
    .filter(({ is }) => is !== 'fine' && is !== 'unreadable')
    .map(
      ({ ref, is, message = 'starting' }) =>
        `${describe(ref)} (${is === 'ignored' ? `${message}, but Argo CD's wave waits for it` : message})`,
    )
  return details.length > 0 ? details : [`the operation (${state.message ?? state.phase})`]
}

function endsByItself(ref: Ref): boolean {
  return runsToCompletion(ref) || ref.kind === 'Pod'
}

async function needConfirmation(
  app: WatchedApp,
  state: OperationState,
  own: Started | undefined,
): Promise<never> {
  const held = resourcesOf(app.now).filter((it) => it.requiresPruning && it.requiresDeletionConfirmation)
  if (own && isDryRun(state)) await terminate(app, own.id).then(own.ended)
  publishRows(app, state)
  const names = joinNames(held.map((resource) => describe(refTo(resource)))) || state.message
  throw new Refusal(
    `pruning needs confirmation (Prune=confirm) for ${names}. Confirm it in Argo CD.`,
    'blocked',
  )
}

/** The watch had a gap, and another operation erased this one. History keeps only those that succeeded. */
function fromHistory(
  app: WatchedApp,
  last: OperationState | undefined,
  own: Started | undefined,
): OperationState {
  const lastId = Math.max(-1, ...(own?.before.status?.history ?? []).map(({ id = 0 }) => id))
  const entry = app.now.status?.history?.find(
    (it) =>
      last &&
      (it.id ?? 0) > lastId &&
      it.deployStartedAt === last.startedAt &&
      sameRevisions(revisionsIn(it), revisionsOfState(last)),
  )
  if (entry && last)
    return {
      ...last,
      phase: 'Succeeded',
      finishedAt: entry.deployedAt,
      syncResult: { ...last.syncResult, ...entry },
    }
  own?.ended()
  throw new Refusal('the operation was removed or overwritten before its outcome was seen.', 'unknown')
}

/** Names the hook or resource that failed an operation, with its diagnosis. */
export async function failureOf(app: WatchedApp, state: OperationState): Promise<Verdict> {
  const failures = resultsOf(app.existing, state).filter(hasResultFailed)
  const ran = isDryRun(state) ? [] : failures.filter(({ status }) => status !== 'SyncFailed')
  app.monitor.keepOnly(ran.map(({ ref }) => ref))
  for (const { ref } of ran) app.monitor.track(ref)
  const survey = await app.monitor.diagnose()
  publishRows(app, state, survey)

  const [first, ...others] = failures
  const at = short(app.show(revisionsOfState(state)))
  if (!first)
    return {
      result: 'failed',
      proved: 'nothing',
      message: `${app.label}: the sync to ${at} failed: ${state.message}`,
    }
  const cause = survey.of(first.ref)?.diagnosis?.[0]?.summary ?? withoutDump(first.message)
  const more = others.length > 0 ? ` (and ${count(others.length, 'other failure')})` : ''
  return {
    result: 'failed',
    proved: 'nothing',
    message: `${first.hookType ? `${first.hookType} hook ` : ''}${describe(first.ref)}: ${cause}${more}`,
  }
}

/** The API prints a Job's whole template ahead of the three words that matter. */
function withoutDump(message = ''): string {
  return message.replace(
    /Invalid value: .{200,}: field is immutable/s,
    'field is immutable. "force" would replace the object.',
  )
}
