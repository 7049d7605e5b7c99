import { isDeepStrictEqual } from 'node:util'
import { compact } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { Feed, type Patch } from '../../clients/kube/feed.js'
import { HealthMonitor } from '../../health/monitor.js'
import type { ResourceReader } from '../../health/resource-reader.js'
import { describe, versionOf, type KubeObject, type Ref } from '../../model/objects.js'
import { awaiting, type Task } from '../../target/task.js'
import { followChildren } from '../../target/walk.js'
import { pending, type Ask } from '../../verdict/check.js'
import { during, establish, type Stage } from '../../verdict/prove.js'
import { Written } from '../../verdict/written.js'
import { placementOf, reminderOf, type ArgoApi, type RefreshOptions } from './api.js'
import {
  commitsOf,
  isGit,
  sourcesOf,
  tipOf,
  type Application,
  type OperationState,
  type Pinned,
} from './application.js'
import { sameRevisions } from './comparison.js'
import { deployerOf } from './deployer.js'
import { reconciled } from './gates/reconciled.js'
import { kubernetesArgo } from './kubernetes.js'
import { isRefreshing, reusesRenders, wouldLoseAnnotation } from './marks.js'
import { plainMessage } from './messages.js'
import {
  hasEnded,
  isDryRun,
  keyOfState,
  NO_OPERATIONS,
  remember,
  resultsOf,
  runIdOf,
} from './operation-memory.js'
import { overviewOf } from './overview.js'
import { serverArgo } from './server/adapter.js'

export function argoOf(task: Task): ArgoApi {
  return task.argoServer ? serverArgo(task, task.argoServer) : kubernetesArgo(task)
}

export async function watchObject<T extends KubeObject = Application>(
  task: Task,
  ref = task.target,
): Promise<Feed<T>> {
  const feed = new Feed<T>(argoOf(task), ref, task.wakeup)
  await feed.follow(task.inFleet)
  // A shared watch may not yet show what a parent has just applied.
  if (task.isChild || !feed.current) await feed.reread()
  return feed
}

/** An Application from the moment that a run first read it. */
export class WatchedApp {
  readonly label: string
  readonly argo: ArgoApi
  readonly first: Application
  readonly reader?: ResourceReader
  readonly monitor: HealthMonitor
  readonly written: Written
  readonly reminder: Ask
  memory = NO_OPERATIONS
  /** The step is itself a dry run, so what one would change counts as its change. */
  isDryRun = false
  /** The deployment that the verdict is about. */
  judged?: Pinned
  /** The tip that this run has had rendered anew. */
  #rendered?: string[]

  constructor(
    readonly task: Task,
    readonly feed: Feed<Application>,
  ) {
    if (!feed.current) throw new Refusal('it was deleted during this run.')
    this.label = describe(feed.ref)
    this.argo = argoOf(task)
    this.first = feed.current
    this.reader = this.argo.resourcesOf(this.first)
    this.monitor = new HealthMonitor(task, this.reader)
    this.written = new Written(
      task,
      this.reader,
      deployerOf(() => this.now),
    )
    this.reminder = reminderOf(task, this.argo, feed.ref)
    feed.observe((app) => {
      this.memory = remember(this.memory, app)
      this.#noteApplied(app)
      task.publish(overviewOf(this.first, versionOf(app) > versionOf(this.now) ? app : this.now, task.goal))
      task.publish({
        conditions: app.status?.conditions?.map(({ type, message }) => ({
          type,
          message: plainMessage(message),
        })),
      })
    })
  }

  /** The last version seen. */
  get now(): Application {
    return this.feed.last ?? this.first
  }

  /** The first stage of every wait. */
  readonly isReconciled: Stage = () =>
    reconciled({ app: this.now.metadata.uid === this.first.metadata.uid ? this.feed.current : undefined })

  /** Waits for as long as `awaited` names something. */
  until(what: string, awaited: () => string | false | undefined, ask?: Ask): Promise<void> {
    return establish(this.task, [
      this.isReconciled,
      () => compact([awaited()]).map((it) => pending(what, it, { ask })),
    ])
  }

  /** Whether an operation had already ended when this run began. */
  predatesRun(state: OperationState): boolean {
    const first = this.first.status?.operationState
    return Boolean(first && hasEnded(first) && keyOfState(first) === keyOfState(state))
  }

  /** Ends after a comparison that began after this call. */
  refresh(options: RefreshOptions = {}): Promise<void> {
    const check = pending(
      'Argo CD has compared it anew',
      "Argo CD's controller to compare it with its source",
    )
    return during(this.task, check, this.#compare(options))
  }

  /** Gives false without the permission. */
  readonly refreshIfAllowed = async (): Promise<boolean> =>
    (await this.#compare({}).then(() => true, tolerate(403))) ?? false

  /** Whether Argo CD may be comparing the tip by the render of an earlier commit. */
  get mayHoldOldRender(): boolean {
    return reusesRenders(this.now) && !(this.#rendered && sameRevisions(this.#rendered, tipOf(this.now)))
  }

  async #compare(options: RefreshOptions): Promise<void> {
    do {
      const hard = options.hard || this.mayHoldOldRender
      await this.argo.refresh(this.feed, { ...options, hard })
      if (hard) this.#rendered = tipOf(this.now)
    } while (this.mayHoldOldRender)
  }

  /** As `feed.update`, for a write that sets an annotation. */
  async annotate(build: (current: Application) => Patch | undefined): Promise<void> {
    while (this.feed.current && build(this.now)) {
      if (wouldLoseAnnotation(this.now))
        await this.until(
          'no refresh is running',
          () => isRefreshing(this.now) && "Argo CD's controller to end a refresh",
          this.reminder,
        )
      if (await this.feed.update(() => (wouldLoseAnnotation(this.now) ? undefined : build(this.now)))) return
    }
  }

  /** Ends the operation that is there now, or the one with this id, and never a later one. */
  async terminate(id?: string): Promise<void> {
    const { task, feed, now: read } = this
    const readState = read.status?.operationState
    const isTheOne = ({ operation, status }: Application): boolean => {
      if (id) return runIdOf(operation) === id
      const state = status?.operationState
      if (readState && !hasEnded(readState))
        return state !== undefined && !hasEnded(state) && keyOfState(state) === keyOfState(readState)
      return operation !== undefined && isDeepStrictEqual(operation, read.operation)
    }
    const removeAt = task.clock.now() + PICK_UP_MS
    await task.wakeup.until(async () => {
      // Sent again if the controller's own write, such as a retry, puts it back to Running.
      await this.argo.terminate(feed, isTheOne, task.wakeup.reached(removeAt))
      return !feed.current || !isTheOne(feed.current) || awaiting(task, 'the operation to end')
    })
  }

  /** One revision for the output: the Git commit if there is just one, and for a hydrated app the dry commit. */
  show(revisions: readonly string[]): string | undefined {
    const hydrations = [this.now, this.first].map(
      ({ status }) => status?.sourceHydrator?.lastSuccessfulOperation,
    )
    const dry = hydrations.find((hydration) => hydration?.hydratedSHA === revisions[0])?.drySHA
    const sources = sourcesOf(this.now)
    const commits = new Set(revisions.filter((_, index) => sources[index] && isGit(sources[index])))
    return dry ?? ([...(commits.size === 1 ? commits : new Set(revisions))].join(',') || undefined)
  }

  /** Children live in the destination cluster, and those on the parent's branch must reach its commit. */
  followChildren(resources: readonly Ref[], revisions: readonly string[]): void {
    const { task, now } = this
    void followChildren(task, placementOf(task, now), resources, {
      commits: [...commitsOf(now, revisions), ...task.goal.commits],
    })
  }

  #noteApplied(app: Application): void {
    const state = app.status?.operationState
    if (!this.reader?.noteApplied || !state || isDryRun(state) || this.predatesRun(state)) return
    for (const { ref, status, hookType } of resultsOf(app, state))
      if (status === 'Synced' && !hookType) this.reader.noteApplied(ref)
  }
}

/** An operation that the controller has not picked up by now is taken away instead. */
const PICK_UP_MS = 2_000
