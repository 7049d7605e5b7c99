import { Refusal } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { joinNames } from '../../base/text.js'
import { describe } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { overtakenMessage, unprovenMessage } from '../revision-match.js'
import { awaiting } from '../task.js'
import {
  isAutomated,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type OperationState,
} from './application.js'
import {
  awaitingPrune,
  comparesSpec,
  comparisonError,
  isInSync,
  outOfSync,
  sameRevisions,
} from './comparison.js'
import { failureOf, followOperation } from './follow-operation.js'
import {
  describeOperation,
  hasEnded,
  isDryRun,
  isSelective,
  keyOfState,
  revisionsOfState,
} from './operation-memory.js'
import { isAccepted, matchPins, type Pins, type SourceMatch } from './pins.js'
import { publishRows } from './publish.js'
import { Reminder } from './reminder.js'
import { hasFailedAfterApplying } from './rows.js'
import { settle } from './settle.js'
import { takeTurn } from './start-operation.js'
import type { WatchedApp } from './watched-app.js'

/** Starts a sync and gives its verdict, or undefined if another operation got in first. */
type Start = () => Promise<Verdict | undefined>
type Step = Verdict | 'again' | undefined

/** A Git host may serve a push a moment after it accepted it. */
const REFETCH_MS = 10_000

/**
 * Waits until the pins are live through the work of others: auto-sync, or whoever syncs a manual Application.
 * With `start`, it syncs by itself where they will not. Expects that a refresh has just ended, if one is allowed.
 */
export async function awaitRevision(
  app: WatchedApp,
  pins: Pins,
  start?: Start,
  wasRefreshed = true,
): Promise<Verdict> {
  const wait = new RevisionWait(app, pins, start, wasRefreshed)
  for (;;) {
    const step = await app.task.wakeup.until(() => wait.step())
    if (step !== 'again') return step
  }
}

class RevisionWait {
  readonly #lasting: Lasting
  readonly #reminder: Reminder
  #fetchedAt: number
  #lookedTwice = false

  constructor(
    private readonly app: WatchedApp,
    private readonly pins: Pins,
    private readonly start: Start | undefined,
    private readonly mayRefresh: boolean,
  ) {
    this.#lasting = new Lasting(app.task.wakeup, app.task.clock)
    this.#reminder = new Reminder(app.task)
    this.#fetchedAt = app.task.clock.now()
  }

  async step(): Promise<Step> {
    const { app, pins } = this
    const now = app.now
    if (now.operation) return this.#duringOperation(now)
    publishRows(app, undefined)
    const last = now.status?.operationState
    const attempt = last && hasEnded(last) && !isDryRun(last) ? last : undefined

    // A manual Application can be live at a revision behind its tip.
    if (
      attempt &&
      !isAutomated(now) &&
      pins.some(Boolean) &&
      !sameRevisions(revisionsOfState(attempt), tipOf(now))
    ) {
      const match = await matchPins(app.task, now, pins, revisionsOfState(attempt))
      if (
        isAccepted(match) &&
        !(isInSync(now, app.task.request) && attempt.phase === 'Succeeded' && (await this.#acceptsTip(now)))
      ) {
        if (attempt.phase !== 'Succeeded') return failureOf(app, attempt)
        if (!isSelective(attempt)) return this.#settleBehindTip(match, attempt)
      }
    }

    const error = comparisonError(now)
    if (error && (this.mayRefresh || this.#lasting.hasLasted('error', true, app.task.request.grace)))
      throw new Refusal(error)
    if (!comparesSpec(now))
      return awaiting(app.task, `Argo CD to compare it with its source${error ? ` (${error})` : ''}`)
    const match = await matchPins(app.task, now, pins, tipOf(now))
    if (match && !isAccepted(match)) return this.#atOtherRevision(now, match)
    return this.#atWantedTip(now, attempt, match)
  }

  async #acceptsTip(now: Application): Promise<boolean> {
    return isAccepted(await matchPins(this.app.task, now, this.pins, tipOf(now)))
  }

  async #duringOperation(now: Application): Promise<Step> {
    const { app, pins, start } = this
    const { task } = app
    const state = now.status?.operationState
    if (!state || hasEnded(state)) {
      this.#reminder.whileUnanswered()
      return awaiting(task, `${describeOperation(now.operation ?? {})} to begin`)
    }
    if (!(await this.#isWanted(now, state))) {
      if (!start) return awaiting(task, `${describeOperation(state.operation)} to end`)
      await takeTurn(app)
      return this.#refresh()
    }

    task.log(`following ${describeOperation(state.operation)}`)
    const { force, skipHooks, resources, syncOptions, retryLimit } = task.request
    if (
      start &&
      (force || skipHooks || resources.length > 0 || syncOptions.length > 0 || retryLimit !== undefined)
    ) {
      task.warn(
        `${app.label}: auto-sync started this operation with the Application's own settings, not this step's.`,
      )
    }
    const ended = await followOperation(app, keyOfState(state))
    if (ended.phase === 'Running') return succeeded(`${app.label}: the sync has started, and "wait" is none.`)
    if (ended.phase !== 'Succeeded') return failureOf(app, ended)
    if (isSelective(ended) || this.#mustPrune(app.now, ended)) return this.#refresh()
    const match = await matchPins(task, now, pins, revisionsOfState(ended))
    return isAccepted(match) ? this.#settle(match, revisionsOfState(ended), ended) : 'again'
  }

  async #isWanted(now: Application, state: OperationState): Promise<boolean> {
    const sources = sourcesIn(state.operation.sync)
    if (
      isDryRun(state) ||
      (sources.length > 0 && !now.spec.sourceHydrator && !sameSources(sources, sourcesOf(now)))
    )
      return false
    const tip = tipOf(now)
    const revisions = revisionsOfState(state)
    const unpinnedAreAtTip = this.pins.every(
      (pin, index) => pin !== undefined || tip[index] === revisions[index],
    )
    return unpinnedAreAtTip && isAccepted(await matchPins(this.app.task, now, this.pins, revisions))
  }

  async #atOtherRevision(now: Application, match: SourceMatch): Promise<Step> {
    const { task } = this.app
    const { wanted, observed } = match
    const follows = isAutomated(now) || task.isChild
    // A manual Application may yet be synced to the wanted commit, unless the later one is already live.
    if (match.is === 'overtaken' && (follows || isInSync(now, task.request)))
      throw new Refusal(overtakenMessage(wanted, observed))

    const isDue = (): boolean => this.#lasting.hasLasted('elsewhere', true, task.request.grace)
    if (match.is === 'unproven' && this.mayRefresh && (this.start || task.isChild || isDue())) {
      throw new Refusal(unprovenMessage(wanted, observed, match.why), 'unknown')
    }
    if (this.start || (task.isChild && this.mayRefresh)) {
      if (isDue())
        throw new Refusal(
          `its source is at ${short(observed)}, which does not contain ${short(wanted)}. Was that pushed to the branch that it follows?`,
        )
      if (task.wakeup.reached(this.#fetchedAt + REFETCH_MS)) return this.#refresh()
    }
    return awaiting(task, `its source to reach ${short(wanted)} (it is at ${short(observed)})`)
  }

  async #atWantedTip(
    now: Application,
    attempt: OperationState | undefined,
    match: SourceMatch | undefined,
  ): Promise<Step> {
    const { app, start, pins } = this
    const { task } = app
    const tip = tipOf(now)
    const attempted = attempt ? revisionsOfState(attempt) : []
    const atTip = attempt && sameRevisions(attempted, tip) ? attempt : undefined
    const isNew = attempt !== undefined && !app.predatesRun(keyOfState(attempt))
    const hasFailed = attempt !== undefined && attempt.phase !== 'Succeeded'
    const isAtPins =
      pins.some(Boolean) &&
      sameRevisions(
        pins.map((pin, index) => pin ?? tip[index] ?? ''),
        attempted,
      )
    const isUnverified = isInSync(now, task.request) && hasFailedAfterApplying(attempt)
    if (
      hasFailed &&
      (start ? atTip && isNew && (await this.#isWanted(now, attempt)) : atTip || isAtPins || isUnverified)
    )
      return failureOf(app, attempt)

    const inSync = isInSync(now, task.request)
    const wasJustDeployed =
      atTip && isNew && !hasFailed && !isSelective(atTip) && (await this.#isWanted(now, atTip))
    // Hooks are not compared, so after a failed sync even an Application that is in sync is not deployed.
    if (
      (inSync || wasJustDeployed) &&
      !(start && (hasFailed || this.#mustPrune(now, isNew ? atTip : undefined)))
    ) {
      if (hasFailed)
        task.warn(`${app.label}: its last sync, to ${short(app.show(attempted))}, failed: ${attempt.message}`)
      return this.#settle(match, tip, isNew && !hasFailed ? atTip : undefined)
    }

    const refusal = comparisonError(now, ['SyncError'])
    if (refusal?.includes('wipe out all resources'))
      throw new Refusal(`${refusal}. If that is meant, set allowEmpty.`)
    if (start) {
      // Auto-sync may have ended an instant ago, with the comparison yet to catch up.
      const isDoubtful = atTip && !hasFailed && !this.#lookedTwice
      this.#lookedTwice = true
      return isDoubtful ? this.#refresh() : ((await start()) ?? 'again')
    }
    return this.#outOfSync(now)
  }

  #outOfSync(now: Application): undefined {
    const { task } = this.app
    const differing = joinNames(outOfSync(now, task.request).map(describe))
    if (!isAutomated(now)) {
      if (task.isChild)
        throw new Refusal(
          `it is synced manually and is out of sync (${differing}). Add it to "targets" or "ignore-resources".`,
          'blocked',
        )
      return awaiting(task, `someone to sync it (out of sync: ${differing})`)
    }
    if (this.#lasting.hasLasted('idle', true, task.request.grace)) {
      throw new Refusal(
        `it is out of sync (${differing}), and auto-sync does not act: a sync window is closed, or it drifted without selfHeal.`,
        'blocked',
      )
    }
    return awaiting(task, `auto-sync to start (out of sync: ${differing})`)
  }

  #mustPrune(now: Application, done: OperationState | undefined): boolean {
    return (
      this.start !== undefined &&
      this.app.task.request.prune &&
      !done?.operation.sync?.prune &&
      awaitingPrune(now).length > 0
    )
  }

  async #refresh(): Promise<'again'> {
    await this.app.refreshIfAllowed()
    this.#fetchedAt = this.app.task.clock.now()
    return 'again'
  }

  #settleBehindTip(match: SourceMatch | undefined, attempt: OperationState): Promise<Verdict> {
    const { app } = this
    const differing = joinNames(outOfSync(app.now, app.task.request).map(describe))
    if (differing && app.predatesRun(keyOfState(attempt)))
      app.task.warn(`${app.label} differs from its tip in ${differing}, which could hide a change by hand.`)
    return this.#settle(match, revisionsOfState(attempt), attempt)
  }

  #settle(
    match: SourceMatch | undefined,
    revisions: string[],
    operation: OperationState | undefined,
  ): Promise<Verdict> {
    const { app } = this
    if (match)
      app.task.warn(
        `${app.label}: the later commit ${short(match.observed)}, which contains ${short(match.wanted)}, is live.`,
      )
    // Auto-sync starts only from a comparison that differs.
    return settle(app, { revisions, operation, differedBefore: operation?.operation.initiatedBy?.automated })
  }
}
