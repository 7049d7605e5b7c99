import { compact } from 'es-toolkit/array'
import { Verbatim } from '../../../base/errors.js'
import { count } from '../../../base/text.js'
import { Survey } from '../../../health/survey.js'
import { describe } from '../../../model/objects.js'
import type { Diagnosis } from '../../../model/report.js'
import { short } from '../../../model/revisions.js'
import { pending, proved, refuted, type Check } from '../../../verdict/check.js'
import { tryToEstablish, type Stage } from '../../../verdict/prove.js'
import { refTo, revisionsIn, type Application, type OperationState } from '../application.js'
import { sameRevisions } from '../comparison.js'
import {
  isHopeless,
  operationEnded,
  pruningConfirmed,
  retriesForEver,
  SUCCEEDED,
  wavesHealthy,
  windowOpen,
  type OperationSeen,
} from '../gates/operation.js'
import { beforeArgoCd } from '../judge.js'
import {
  attemptsOf,
  hasEnded,
  hasResultFailed,
  isDryRun,
  isParked,
  keyOfState,
  resultsOf,
  revisionsOfState,
  runIdOf,
  stateOfRun,
} from '../operation-memory.js'
import { publishRows } from '../rows.js'
import { plainMessage } from '../messages.js'
import { noteOutcomeOf } from '../outcome-note.js'
import type { WatchedApp } from '../watched-app.js'

export interface Started {
  id: string
  /** The Application just before the write. */
  before: Application
  /** To call when the operation has ended. */
  ended: () => void
}

/** A direct read can show the next operation before the watch has shown the end of this one. */
const ERASED_MS = 1_000
const GATES = [windowOpen, pruningConfirmed, wavesHealthy, operationEnded]

/** Follows an operation through hooks, waves and retries until it has succeeded, or under `wait: none` begun. */
export async function followOperation(app: WatchedApp, key: string, own?: Started): Promise<OperationState> {
  const watch = new OperationWatch(app, key, own)
  const red = await tryToEstablish(app.task, [app.isReconciled, watch.stage])
  const { state } = watch
  const isFutile =
    state && (isDryRun(state) || (state.finishedAt && (isHopeless(state) || retriesForEver(state))))
  if (red && own && isFutile && !hasEnded(state)) await app.terminate(key)
  if (!red || runIdOf(app.now.operation) !== key) own?.ended()
  if (red) throw new Verbatim(red.message, red.result)
  publishRows(app, state)
  return state as OperationState
}

class OperationWatch {
  state?: OperationState
  #failure?: { after: string; check?: Check }
  #told?: string
  #isErased = false
  #isWithdrawn = false
  readonly #window: OperationSeen['window']

  constructor(
    private readonly app: WatchedApp,
    private readonly key: string,
    private readonly own: Started | undefined,
  ) {
    const lookUp = async (): Promise<void> => {
      // The end of a refresh is what starts the second pass.
      const [allowsManualSync] = await Promise.all([
        app.argo.allowsManualSync(app.now),
        app.refreshIfAllowed(),
      ])
      Object.assign(this.#window, { allowsManualSync, isKnown: true })
    }
    const withdraw = async (): Promise<void> => {
      const isHeld = ({ operation, status }: Application): boolean =>
        runIdOf(operation) === key && isParked(status?.operationState)
      this.#isWithdrawn = Boolean(await app.argo.terminate(app.feed, isHeld, true))
    }
    this.#window = {
      isKnown: false,
      lookUp: { name: 'windows', send: lookUp },
      withdraw: own && { name: 'withdraw', send: withdraw },
    }
  }

  readonly stage: Stage = async () => {
    const { app, key, own } = this
    const {
      now,
      reminder,
      task: { goal, settings },
    } = app
    const shown = now.status?.operationState
    const isCurrent = own
      ? runIdOf(now.operation) === key
      : now.operation && shown && keyOfState(shown) === key
    const state = (this.state = own ? stateOfRun(app.memory, key) : app.memory.operations.get(key)?.state)
    if (!isCurrent && !(state && hasEnded(state))) return [this.#erased(state)]
    const hasBegun =
      state &&
      !isDryRun(state) &&
      !isParked(state) &&
      !state.finishedAt &&
      state.syncResult?.resources?.length
    if (goal.level === 'none' && hasBegun) return []

    const after = state?.finishedAt && state.phase !== 'Succeeded' && `${state.finishedAt} ${state.phase}`
    if (state && after && after !== this.#failure?.after) {
      const { check, diagnosis } = await diagnose(app, state)
      this.#failure = { after, check }
      if (!hasEnded(state)) this.#tell(state, check, diagnosis)
    }
    const survey = state && !hasEnded(state) ? await watchWorkloads(app, state) : new Survey(new Map())
    const seen = {
      app: now,
      goal,
      settings,
      state,
      survey,
      reminder,
      failure: this.#failure?.check,
      window: this.#window,
    }
    return GATES.flatMap((gate) => gate(seen))
  }

  /** The retries take minutes, and nobody should have to wait for their end to read the cause. */
  #tell(state: OperationState, check: Check, diagnosis: Diagnosis | undefined): void {
    const { log, settings, isChild } = this.app.task
    const cause = check.is === 'failing' ? compact([check.about, check.why]).join(': ') : ''
    log(plainMessage(state.message ?? 'retrying'))
    if (cause === this.#told) return
    this.#told = cause
    log(compact([`${attemptsOf(state)}: ${cause}`, ...(diagnosis?.events ?? []), diagnosis?.log]).join('\n'))
    if (!isChild && settings.retryLimit === undefined && !isHopeless(state))
      log('Argo CD will retry it. With "retry-limit: 0" a step ends at the first failed attempt.')
  }

  /** The watch had a gap, and another operation erased this one. History keeps only those that succeeded. */
  #erased(last: OperationState | undefined): Check {
    const { app, own } = this
    const withdrawn =
      "a sync window of its project does not allow a sync now. This run's operation was withdrawn."
    if (this.#isWithdrawn) return refuted(SUCCEEDED, withdrawn, { result: 'blocked' })
    const send = (): Promise<unknown> => app.feed.reread().then(() => (this.#isErased = true))
    if (!this.#isErased)
      return pending(SUCCEEDED, 'the outcome of the operation', {
        ask: { name: 'read', send, afterMs: ERASED_MS },
      })

    const lastId = Math.max(-1, ...(own?.before.status?.history ?? []).map(({ id = 0 }) => id))
    const entry = app.now.status?.history?.find(
      (it) =>
        last &&
        (it.id ?? 0) > lastId &&
        it.deployStartedAt === last.startedAt &&
        sameRevisions(revisionsIn(it), revisionsOfState(last)),
    )
    if (!entry || !last)
      return refuted(SUCCEEDED, 'the operation was removed or overwritten before its outcome was seen.', {
        result: 'unknown',
      })
    this.state = {
      ...last,
      phase: 'Succeeded',
      finishedAt: entry.deployedAt,
      syncResult: { ...last.syncResult, ...entry },
    }
    return proved(SUCCEEDED)
  }
}

async function watchWorkloads(app: WatchedApp, state: OperationState): Promise<Survey> {
  if (!isDryRun(state)) {
    noteOutcomeOf(app, state.syncResult)
    const results = resultsOf(app.now, state).filter(({ status }) => status === 'Synced' || !status)
    for (const { ref, hookType, hookPhase } of results)
      if (!hookType || hookPhase !== 'Succeeded') app.monitor.track(ref)
    // The operation reports a hook only after a pause, by when a quick one may have failed and be about to be deleted.
    for (const resource of app.now.status?.resources ?? [])
      if (resource.hook) app.monitor.track(refTo(resource))
    app.followChildren(
      results.flatMap(({ ref, hookType }) => (hookType ? [] : ref)),
      revisionsOfState(state),
    )
  }
  const survey = await app.monitor.survey(beforeArgoCd)
  app.written.noteFrom(survey)
  publishRows(app, state, survey)
  return survey
}

/** Names the hook or resource that failed an operation, with its diagnosis. */
export async function failureOf(app: WatchedApp, state: OperationState): Promise<Check[]> {
  return [(await diagnose(app, state)).check]
}

async function diagnose(
  app: WatchedApp,
  state: OperationState,
): Promise<{ check: Check; diagnosis?: Diagnosis }> {
  if (!isDryRun(state)) noteOutcomeOf(app, state.syncResult)
  const failures = resultsOf(app.now, state).filter(hasResultFailed)
  const ran = isDryRun(state)
    ? []
    : failures.flatMap(({ status, ref }) => (status === 'SyncFailed' ? [] : ref))
  app.monitor.keepOnly(ran)
  for (const ref of ran) app.monitor.track(ref)
  const survey = await app.monitor.diagnose()
  publishRows(app, state, survey)

  const [first, ...others] = failures
  if (!first)
    return {
      check: refuted(
        SUCCEEDED,
        `the sync to ${short(app.show(revisionsOfState(state)))} failed: ${plainMessage(state.message ?? '')}`,
      ),
    }
  // The API prints a Job's whole template ahead of the three words that matter.
  const said = first.message?.replace(
    /Invalid value: .{200,}: field is immutable/s,
    'field is immutable. "force" would replace the object.',
  )
  const diagnosis = survey.of(first.ref)?.diagnosis?.[0]
  const cause = diagnosis?.summary ?? said ?? ''
  const more = others.length > 0 ? ` (and ${count(others.length, 'other failure')})` : ''
  const about = `${first.hookType ? `${first.hookType} hook ` : ''}${describe(first.ref)}`
  return { check: refuted(SUCCEEDED, cause + more, { about }), diagnosis }
}
