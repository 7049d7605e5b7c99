import { sleep } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { joinNames } from '../../base/text.js'
import type { Survey } from '../../health/survey.js'
import { hasStatus } from '../../http/api-error.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { isSelected } from '../../model/patterns.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { overtakenMessage, unprovenMessage } from '../revision-match.js'
import { awaiting } from '../task.js'
import {
  refTo,
  resourcesOf,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type OperationState,
} from './application.js'
import { awaitingPrune, isInSync, sameRevisions } from './comparison.js'
import { failureOf } from './follow-operation.js'
import { byArgoCd, duringOperation, knownChecks, type HasCheck } from './judge.js'
import { describeOperation, hasEnded, isDryRun, keyOfState, revisionsOfState } from './operation-memory.js'
import { matchPins } from './pins.js'
import { proofOfHealth } from './proof.js'
import { followChildrenOf, publishRows } from './publish.js'
import { patienceOf } from './reminder.js'
import { NOT_PRUNED, resultsOf } from './rows.js'
import { SecondLook } from './second-look.js'
import type { WatchedApp } from './watched-app.js'

export interface Deployed {
  revisions: string[]
  /** Absent when the revisions were live without one. */
  operation?: OperationState
  /** Whether the comparison showed something else when the operation began. If so, any that shows it in sync is fresh. */
  differedBefore?: boolean
  /** This run's own, when another operation has since deployed the same revisions again. */
  reported?: OperationState
}

/** The controller compares again by itself after an operation, so a request is needed only if that shows nothing. */
const NUDGE_MS = 1_000
/** A controller that has not compared at all is busy, and more requests would only slow it. */
const BUSY_MS = 15_000
const NEXT_SECOND_MS = 250

/** Waits for health that was assessed after the revisions were applied. */
export async function settle(app: WatchedApp, first: Deployed): Promise<Verdict> {
  for (let deployed = first; ;) {
    const outcome = await new Settling(app, deployed).run()
    if ('result' in outcome) return outcome
    deployed = outcome
  }
}

/** One deployment, until its verdict or until another operation replaces it. */
class Settling {
  readonly #lasting: Lasting
  readonly #earlyLook: SecondLook
  readonly #lastLook: SecondLook
  readonly #operationKey?: string
  #barrier: 'not-asked' | 'asked' | 'passed'
  #hasCheck: HasCheck = () => false

  constructor(
    private readonly app: WatchedApp,
    private readonly deployed: Deployed,
  ) {
    const { operation } = deployed
    const known = operation ?? app.now.status?.operationState
    this.#operationKey = known && hasEnded(known) ? keyOfState(known) : undefined
    this.#barrier = operation && !app.predatesRun(keyOfState(operation)) ? 'not-asked' : 'passed'
    this.#lasting = new Lasting(app.task.wakeup, app.task.clock)
    this.#earlyLook = new SecondLook(app, patienceOf(app.task))
    this.#lastLook = new SecondLook(app, app.task.request.grace)
  }

  async run(): Promise<Verdict | Deployed> {
    const { app, deployed } = this
    const { task, monitor } = app
    task.publish({ revision: app.show(deployed.revisions) })
    const resources = this.#resources(app.now)
    followChildrenOf(app, resources, deployed.revisions)
    publishRows(app, this.#shownOperation)
    if (task.request.wait !== 'healthy') return this.#success('applied')

    monitor.keepOnly(resources)
    const rereading = monitor.reread()
    for (const ref of resources) monitor.track(ref)
    ;[this.#hasCheck] = await Promise.all([knownChecks(app, resources), rereading])
    return task.wakeup.until(() => this.#check())
  }

  get #shownOperation(): OperationState | undefined {
    const operation = this.deployed.reported ?? this.deployed.operation
    return operation && !this.app.predatesRun(keyOfState(operation)) ? operation : undefined
  }

  /** Whether the Application compares itself with what was deployed. Not after a rollback, or a pin behind the tip. */
  #isComparable(now: Application): boolean {
    const sources = sourcesIn(this.deployed.operation?.syncResult)
    const isSameSpec =
      sources.length === 0 || Boolean(now.spec.sourceHydrator) || sameSources(sources, sourcesOf(now))
    return isSameSpec && sameRevisions(this.deployed.revisions, tipOf(now))
  }

  #resources(now: Application): Ref[] {
    const isComparable = this.#isComparable(now) || !this.deployed.operation
    const listed = resourcesOf(now).filter(
      (it) => !it.requiresPruning && (isComparable || it.status === 'Synced'),
    )
    const applied = resultsOf(now, this.deployed.operation).filter((it) => !it.hookType)
    const refs = new Map(listed.map(refTo).map((ref) => [keyOf(ref), ref]))
    for (const { ref, status } of applied) {
      if (status === 'Synced') refs.set(keyOf(ref), ref)
      else refs.delete(keyOf(ref))
    }
    return [...refs.values()].filter((ref) => isSelected(this.app.task.request.resources, ref))
  }

  async #check(): Promise<Verdict | Deployed | undefined> {
    const { app, deployed } = this
    const { task, monitor } = app
    const now = app.now
    if (now.operation && !now.operation.sync?.dryRun)
      return awaiting(task, `${describeOperation(now.operation)} to end`)
    const latest = now.status?.operationState
    if (latest && hasEnded(latest) && !isDryRun(latest) && keyOfState(latest) !== this.#operationKey)
      return this.#replacedBy(latest)

    const isComparable = this.#isComparable(now)
    const inSync = isComparable && isInSync(now, task.request)
    const isFresh = this.#barrier === 'passed' || (inSync && Boolean(deployed.differedBefore))
    const wasRefreshed = this.#barrier === 'passed'
    const hasCompared = (now.status?.reconciledAt ?? '') >= (deployed.operation?.finishedAt ?? '')
    const patience = inSync || !isComparable ? 0 : hasCompared ? NUDGE_MS : BUSY_MS
    if (!isFresh && this.#lasting.hasLasted('stale', true, patience)) this.#raiseBarrier()

    // The comparison after the operation may list resources that the one before did not.
    const resources = this.#resources(now)
    for (const ref of resources) monitor.track(ref)
    followChildrenOf(app, resources, deployed.revisions)
    const survey = await monitor.survey(
      isFresh && inSync ? byArgoCd(now, this.#hasCheck) : isFresh ? undefined : duringOperation,
    )
    publishRows(app, this.#shownOperation, survey)
    if (survey.failure) return survey.failure
    if (!isFresh) return awaiting(task, ...survey.awaiting, 'Argo CD to compare it again after the operation')
    if (!isComparable && survey.that('unreadable').length > 0 && (await this.#tipHoldsTheSame(now)))
      return { revisions: tipOf(now) }

    const proof = proofOfHealth(app, now, survey, resources, isComparable)
    if (proof.is === 'unprovable')
      return { result: 'unknown', proved: 'applied', message: `${app.label}: ${proof.why}` }
    const standsAlone = proof.is !== 'proved' && survey.awaiting.length === 0
    this.#earlyLook.confirms(standsAlone)
    const mayBlame = standsAlone && proof.is === 'failing' && (wasRefreshed || inSync)
    if (this.#lastLook.confirms(mayBlame) && proof.is === 'failing')
      return { result: proof.result, proved: 'applied', message: `${app.label}: ${proof.why}.` }
    if (survey.awaiting.length > 0) return awaiting(task, ...survey.awaiting)
    if (proof.is !== 'proved') return awaiting(task, `Argo CD (${proof.why})`)
    this.#noteUnread(survey)
    return this.#success('healthy')
  }

  #raiseBarrier(): void {
    if (this.#barrier !== 'not-asked') return
    this.#barrier = 'asked'
    this.app.task.wakeup.background(this.#passBarrier().then(() => (this.#barrier = 'passed')))
  }

  async #passBarrier(): Promise<void> {
    const { app, deployed } = this
    try {
      await app.refresh({ quietly: true })
      // Times are whole seconds, so only a later one proves a later comparison. Live objects need no such proof.
      const isEarly = (): boolean =>
        (app.now.status?.reconciledAt ?? '') <= (deployed.operation?.finishedAt ?? '')
      while (
        (await app.monitor.survey()).that('unreadable').length > 0 &&
        isEarly() &&
        app.now.status?.sync?.status !== 'Unknown'
      ) {
        await sleep(app.task.clock, NEXT_SECOND_MS, app.task.signal)
        await app.refresh({ quietly: true })
      }
    } catch (error) {
      // A read-only wait has only the comparisons that the controller makes by itself.
      if (!hasStatus(error, 403)) throw error
      await sleep(app.task.clock, NUDGE_MS, app.task.signal)
    }
  }

  /** A later commit that changed no manifests moved the comparison on, and nothing else. */
  async #tipHoldsTheSame(now: Application): Promise<boolean> {
    const { app, deployed } = this
    if (
      app.task.request.operation === 'rollback' ||
      !isInSync(now, app.task.request) ||
      sameRevisions(tipOf(app.first), tipOf(now))
    )
      return false
    return (await matchPins(app.task, now, deployed.revisions, tipOf(now)))?.is === 'contained'
  }

  async #replacedBy(latest: OperationState): Promise<Verdict | Deployed> {
    const { app, deployed } = this
    const revisions = revisionsOfState(latest)
    const match = await matchPins(app.task, app.now, deployed.revisions, revisions)
    if (match?.is === 'unproven')
      throw new Refusal(unprovenMessage(match.wanted, match.observed, match.why), 'unknown')
    if (match?.is === 'overtaken') throw new Refusal(overtakenMessage(match.wanted, match.observed))
    if (match?.is === 'other')
      throw new Refusal(
        `${describeOperation(latest.operation)} replaced ${short(match.wanted)} with ${short(match.observed)}.`,
      )
    if (latest.phase !== 'Succeeded') return failureOf(app, latest)
    if (match)
      app.task.warn(
        `${app.label}: the later commit ${short(match.observed)}, which contains ${short(match.wanted)}, is live.`,
      )
    const reported = match ? undefined : this.#shownOperation
    return { revisions, operation: latest, differedBefore: Boolean(match), reported }
  }

  #noteUnread(survey: Survey): void {
    const { app } = this
    if (survey.that('unreadable').length === 0) return
    const { server, name } = app.now.spec.destination
    const remedy = app.destination
      ? `permission to read ${survey.unreadableKinds} and pods`
      : `a kubeconfig context for ${server ?? name}`
    app.task.warn(
      `Resource health could not be read, so Argo CD's overall health stands for it. With ${remedy}, each resource would show its health, and a failure its cause.`,
    )
  }

  #success(proved: 'healthy' | 'applied'): Verdict {
    const { app, deployed } = this
    const results = resultsOf(app.now, deployed.operation)
    const handled = new Set(results.map(({ ref }) => keyOf(ref)))
    const left = [
      ...results.flatMap(({ status, ref }) => (status === 'PruneSkipped' ? ref : [])),
      ...awaitingPrune(app.now).filter((ref) => !handled.has(keyOf(ref))),
    ].filter((ref) => isSelected(app.task.request.resources, ref))
    if (left.length > 0)
      app.task.warn(`${app.label}: ${NOT_PRUNED}: ${joinNames(left.map(describe))}. See "prune".`)
    const quiet = !this.#shownOperation && app.task.request.operation === 'sync' ? ' (no changes)' : ''
    return succeeded(`${app.label} is ${proved} at ${short(app.show(deployed.revisions))}${quiet}.`, proved)
  }
}
