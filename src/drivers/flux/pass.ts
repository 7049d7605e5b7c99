import type { Survey } from '../../health/survey.js'
import { awaitsHealth, requiresSoak } from '../../model/goal.js'
import { conditionOf, isTrue, type KubeObject, type Ref } from '../../model/objects.js'
import type { Verdict } from '../../model/report.js'
import { isCommit } from '../../model/revisions.js'
import type { Task } from '../../target/task.js'
import { followChildren, placementIn } from '../../target/walk.js'
import { intact } from '../../verdict/intact.js'
import { inTurn, stage, type Stage } from '../../verdict/prove.js'
import { activeObjects } from './chain.js'
import type { Contents } from './contents.js'
import {
  byFlux,
  claimsBindable,
  healthKnown,
  rolloutsCheckable,
  workloadsHealthy,
  type HealthSeen,
} from './gates/health.js'
import { passEnded, revisionApplied } from './gates/progress.js'
import { isAcknowledged } from './handshake.js'
import { isSuspended, newestRelease, progressOf } from './objects.js'
import { overviewOf } from './overview.js'
import {
  awaitsWorkloads,
  hasApplied,
  hasTaken,
  isAbout,
  isChecking,
  isReleasing,
  type Phase,
} from './phase.js'
import type { Requests } from './requests.js'
import { expectationsOf, liveRevision } from './revisions.js'
import { SecondCheck } from './second-check.js'
import { isWorkingOnOlder, missedSetting } from './stale-settings.js'
import type { Upstream } from './upstream.js'
import type { WatchedObject } from './watched-object.js'

export interface Prerequisites {
  upstream: Upstream
  dependencies: readonly WatchedObject[]
  settings: readonly KubeObject[]
}

/** Observes Flux's work on a Kustomization or HelmRelease, and what is known to be of the wanted revision. */
export class Pass {
  /** What is live once Flux has finished, in the form of the output. */
  revision?: string
  #readAt?: string
  /** A pass with older settings was seen, so its failure is not this run's. */
  #wasQueued = false
  #isApplied = false
  #survey?: Survey
  #noted?: { attempt: string; isWhole: boolean }
  #skipsAt?: string
  readonly #secondCheck?: SecondCheck

  constructor(
    private readonly task: Task,
    private readonly contents: Contents,
    private readonly prerequisites: Prerequisites,
    private readonly requests?: Requests,
  ) {
    const follow = (refs: Ref[]): Promise<Verdict>[] =>
      contents.followChildren(expectationsOf(prerequisites.upstream.source), refs)
    this.#secondCheck = requests && new SecondCheck(task, requests, follow)
  }

  get stage(): Stage {
    const health = awaitsHealth(this.task.goal)
      ? [workloadsHealthy, claimsBindable, rolloutsCheckable, healthKnown]
      : []
    const { contents } = this
    const stages = [
      stage(() => this.observe(), [revisionApplied, passEnded, ...health]),
      stage(() => contents.place.written.observe(contents.applied), [intact]),
    ]
    return () => inTurn(stages)
  }

  async observe(): Promise<HealthSeen> {
    const { task, contents } = this
    const { owner, first } = contents
    const { workloads } = contents.place
    const { upstream, dependencies, settings } = this.prerequisites
    const { object: held, handshake } = owner
    const { revision } = upstream
    const phase = this.#phase()
    const isAtRest = phase.is === 'ready' || task.settings.role === 'inspect'
    if (isAtRest) await this.#trackAll()
    else this.#readAt = undefined
    if (phase.is === 'held') this.#followDependencies()
    this.#isApplied = isAtRest
      ? phase.is === 'ready'
      : await (phase.is === 'failed' ? this.#trackFailure() : this.#trackRollout())

    const judge = byFlux(first, held, contents.place.hooks, isAtRest && isTrue(held, 'Ready'))
    this.#survey = await (phase.is === 'failed' && !isAtRest
      ? contents.place.monitor.diagnose(judge)
      : contents.place.monitor.survey(judge))
    this.#noteWritten(this.#survey)
    contents.publish(this.#survey, this.#isApplied || isAtRest, revision)
    const isApplied = this.#isApplied || (isAtRest && hasApplied(held, revision))
    task.publish(overviewOf(first, held, upstream.source, isApplied && hasApplied(held, revision)))
    // At a revision that was already live, or with settings, the pass that changes an image may be yet to come.
    const isFinal = isAtRest || (this.#isApplied && !hasTaken(first, revision) && settings.length === 0)
    const mayHaveMissed = phase.is === 'ready' && !handshake && !owner.isSuspended
    const missed = mayHaveMissed ? await missedSetting(task, owner, held, settings) : undefined
    task.noteDeployed(isFinal && !missed ? this.#survey : undefined)
    return {
      held,
      first,
      revision,
      phase,
      isApplied,
      survey: this.#survey,
      dependencies: phase.is === 'held' ? activeObjects(dependencies) : [],
      missed,
      paused: isAtRest ? contents.paused : [],
      nudge: this.requests?.nudge,
      isSoakRequired: requiresSoak(this.task.goal),
      isLocal: contents.place.cluster !== undefined,
      labelled: workloads.isIncomplete ? 'unreadable' : workloads.all.length > 0 ? 'some' : 'none',
    }
  }

  async reread(): Promise<void> {
    await Promise.all([this.prerequisites.upstream.reread(), this.contents.place.monitor.reread()])
  }

  /** Fills in the action column of a failed run, as far as it can be told. */
  async explainChanges(): Promise<void> {
    if (!this.#survey || this.#readAt) return
    await this.contents.noteChanges()
    this.contents.publish(this.#survey, this.#isApplied, this.prerequisites.upstream.revision)
  }

  /** Each attempt writes anew. While its workloads roll out, there is time to read the rest. */
  #noteWritten(survey: Survey): void {
    const { owner, applied } = this.contents
    const { written } = this.contents.place
    const { lastAttemptedRevision, lastAttemptedConfigDigest } = owner.object.status ?? {}
    const attempt = `${lastAttemptedRevision} ${lastAttemptedConfigDigest}`
    if (attempt !== this.#noted?.attempt) written.forget()
    const wasWhole = attempt === this.#noted?.attempt && this.#noted.isWhole
    const isDue = !wasWhole && this.#isApplied && survey.all.some(({ is, object }) => object && is !== 'fine')
    written.noteFrom(survey)
    if (isDue) this.task.wakeup.background(written.noteAll(applied))
    this.#noted = { attempt, isWhole: wasWhole || isDue }
  }

  #phase(): Phase {
    const { upstream, settings } = this.prerequisites
    const { object, handshake } = this.contents.owner
    // Suspending raises the generation, and a suspended object takes no new artifact.
    if (isSuspended(object) && isTrue(object, 'Ready') && !upstream.wanted) return { is: 'ready' }
    const isBehind = isWorkingOnOlder(object, settings)
    this.#wasQueued ||= isBehind
    const isItsFailure =
      conditionOf(object, 'Ready')?.status === 'False' && handshake && !isAcknowledged(handshake, object)
    if (isBehind || (this.#wasQueued && isItsFailure)) return QUEUED
    const phase = this.contents.owner.phase(upstream.revision)
    return this.#secondCheck?.phase(phase, object, this.contents.refs) ?? phase
  }

  /** Watches the pods of dependencies, to report a failure there before Flux's own timeout does. */
  #followDependencies(): void {
    const rolling = this.prerequisites.dependencies.filter(
      (it) => it.phase().is === 'working' && awaitsWorkloads(it.object),
    )
    void followChildren(
      this.task,
      placementIn(this.task.cluster),
      rolling.map(({ ref }) => ref),
      {},
    )
  }

  async #trackAll(): Promise<void> {
    const { contents } = this
    const { source, wanted } = this.prerequisites.upstream
    const { object } = contents.owner
    // A pass at the same revision can change objects too, and may begin and end between two looks.
    const state = `${progressOf(object)} ${object.status?.lastHandledReconcileAt}`
    if (this.#readAt === state) return
    this.#readAt = state
    this.revision = liveRevision(object, source, isCommit(wanted ?? ''))
    this.task.publish({ revision: this.revision })
    const isFresh =
      contents.owner.handshake !== undefined || progressOf(object) !== progressOf(contents.first)
    await contents.noteAfter(isFresh)
    void contents.followChildren(expectationsOf(source))
  }

  /** Gives whether all of the revision is applied. */
  async #trackRollout(): Promise<boolean> {
    const { contents } = this
    const { revision, source } = this.prerequisites.upstream
    const { object } = contents.owner
    const activity = conditionOf(object, 'Reconciling')
    const isQueued = this.#phase() === QUEUED
    const isAtWanted =
      !isQueued && activity?.observedGeneration === object.metadata.generation && isAbout(object, revision)
    if (object.kind === 'HelmRelease') {
      const isRolling = isAtWanted && isReleasing(object)
      if (isRolling)
        await Promise.all([
          contents.place.workloads.watch(),
          contents.place.hooks.note(activity?.lastTransitionTime),
        ])
      // Between attempts the workloads are being rolled back, and say nothing about this revision.
      contents.track([...(isRolling ? contents.touched : []), ...(isQueued ? [] : contents.place.hooks.all)])
      return false
    }
    const isTaken =
      hasTaken(object, revision) && object.status?.observedGeneration === object.metadata.generation
    const isApplied = !isQueued && this.#phase().is !== 'held' && (isChecking(object, revision) || isTaken)
    if (isApplied) await this.#noteSkipped()
    // A pass that repeats the wanted revision leaves the workloads' clocks running.
    if (isApplied || !isAtWanted) contents.track(isApplied ? contents.refs : [])
    // At a revision that was already live, the pass that changes the children may be this run's own, yet to come.
    if (isApplied && !hasTaken(contents.first, revision)) void contents.followChildren(expectationsOf(source))
    return isApplied
  }

  /** Once for each inventory. */
  async #noteSkipped(): Promise<void> {
    const { first, owner } = this.contents
    const { revision } = this.prerequisites.upstream
    const state = JSON.stringify([revision, owner.object.status?.inventory])
    if (this.#skipsAt === state) return
    this.#skipsAt = state
    await this.contents.noteSkipped(!hasTaken(first, revision))
  }

  async #trackFailure(): Promise<boolean> {
    const { contents } = this
    const { object } = contents.owner
    const reason = conditionOf(object, 'Ready')?.reason
    const hasRolledOut =
      reason === 'HealthCheckFailed' ||
      (newestRelease(object)?.status === 'failed' && !isTrue(object, 'Remediated'))
    if (object.kind === 'HelmRelease') {
      const startedAt =
        hasRolledOut || reason === 'TestFailed' ? newestRelease(object)?.lastDeployed : undefined
      await Promise.all([
        hasRolledOut && contents.place.workloads.watch(),
        contents.place.hooks.note(startedAt),
      ])
    }
    contents.track([
      ...contents.place.hooks.all,
      ...(hasRolledOut ? [...contents.refs, ...contents.touched] : []),
    ])
    return hasRolledOut
  }
}

const QUEUED: Phase = { is: 'working', why: 'queued behind an attempt with earlier values' }
