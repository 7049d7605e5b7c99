import { Refusal } from '../base/errors.js'
import { Lasting } from '../base/lasting.js'
import { APPLICATION_SET, isKind } from '../inputs/kinds.js'
import { matchesAny } from '../inputs/targets.js'
import { hasStatus } from '../kube/api-error.js'
import { Feed } from '../kube/feed.js'
import { describe, keyOf, type KubeObject, type Ref } from '../kube/objects.js'
import { expectationFor, matchRevision, short } from '../run/revisions.js'
import { awaiting, type Expectation, type Task } from '../run/task.js'
import {
  isAutomated,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type OperationState,
} from './application.js'
import { comparesSpec, comparisonError, sameRevisions } from './comparison.js'
import { describeOperation, isDryRun, isSelective, revisionsOfState } from './operation-memory.js'
import { hasOverrides } from './overrides.js'
import { applicationSetOf, entryOf, parentOf } from './owners.js'
import { patienceOf } from './reminder.js'
import { resultsOf } from './rows.js'
import { errorOf, refreshSet } from './set-refresh.js'
import { isSuspended } from './suspend.js'
import { skipsReconcile, WatchedApp } from './watched-app.js'

/** An Application or an ApplicationSet. */
type Supplied = Pick<Feed, 'ref' | 'current' | 'last' | 'reread'>

/**
 * Waits until the target's own spec is what Git declares through its parent or ApplicationSet, and theirs.
 * Until then it would be deployed and judged with an earlier commit's values. `commits` are known to have been pushed.
 */
export async function awaitSuppliers(task: Task, feed: Supplied, commits: Expectation[] = []): Promise<void> {
  const { operation, dryRun, wait } = task.request
  if (task.isChild || !['sync', 'wait'].includes(operation) || dryRun || wait === 'none') return
  await new Supply(task, commits).await(feed)
}

class Supply {
  readonly #seen: Set<string>
  readonly #occasion: string

  constructor(
    private readonly task: Task,
    private readonly commits: readonly Expectation[],
  ) {
    this.#seen = new Set([keyOf(task.target)])
    this.#occasion = commits.map(({ commit }) => commit).join()
  }

  async await(supplied: Supplied): Promise<void> {
    const { task } = this
    const ref = supplied.current && (applicationSetOf(supplied.current) ?? parentOf(supplied.current))
    if (!ref || this.#seen.has(keyOf(ref)) || matchesAny(task.request.ignoreResources, ref)) return
    this.#seen.add(keyOf(ref))
    try {
      if (isKind(ref, APPLICATION_SET)) await this.#awaitSet(ref)
      else await this.#awaitParent(ref, supplied)
    } catch (error) {
      if (!hasStatus(error, 403)) throw error
      this.#doubt(ref, 'it cannot be read')
    }
    await supplied.reread()
  }

  async #awaitSet(ref: Ref): Promise<void> {
    const feed = await this.#follow(ref)
    if (!feed.current) return
    await this.await(feed)
    const outcome = await refreshSet(this.task, feed, this.#occasion)
    if (outcome === 'forbidden') this.#doubt(ref, 'without "patch" it cannot be refreshed')
    if (outcome === 'failed') throw this.#refusal(ref, errorOf(feed.current) ?? 'it had an error')
  }

  async #awaitParent(ref: Ref, supplied: Supplied): Promise<void> {
    const { task } = this
    const feed = await this.#follow<Application>(ref)
    if (!feed.current || feed.current.metadata.deletionTimestamp || !entryOf(feed.current, supplied.ref))
      return
    if (skipsReconcile(feed.current)) return this.#doubt(ref, 'Argo CD is told to skip it')
    await this.await(feed)

    const parent = new WatchedApp({ ...task, target: ref, publish: () => {} }, feed)
    awaiting(task, `Argo CD to compare ${parent.label}, which configures it, with its source`)
    const isRefreshed = await task.once(`refresh ${keyOf(ref)} ${this.#occasion}`, () =>
      parent.refresh().then(
        () => true,
        (error: unknown) => (hasStatus(error, 403) ? false : Promise.reject(error as Error)),
      ),
    )
    await feed.reread()
    const lasting = new Lasting(task.wakeup, task.clock)
    await task.wakeup.until(async () => {
      const awaited =
        (!isRefreshed && (await this.#missingCommit(parent))) || this.#lagOf(parent, supplied, lasting)
      return !awaited || awaiting(task, `${parent.label}, which configures it, ${awaited}`)
    })
  }

  /** Without a refresh, only a commit of a branch that both follow can show that the parent is up to date. */
  async #missingCommit({ now, feed }: WatchedApp): Promise<string | undefined> {
    const expecting = { ...this.task, expectations: this.commits }
    const shared = sourcesOf(now).flatMap(({ repoURL, targetRevision = '' }, index) => {
      const commit = expectationFor(expecting, repoURL, targetRevision, true)?.commit
      return commit ? { repoURL, commit, tip: tipOf(now)[index] ?? '' } : []
    })
    const isLastRound = this.commits.length > 0 || this.task.request.operation === 'sync'
    if (shared.length === 0 && isLastRound) this.#doubt(feed.ref, 'without "patch" it cannot be refreshed')
    for (const { repoURL, commit, tip } of shared) {
      const { is } = await matchRevision(this.task, repoURL, commit, tip)
      if (is === 'other' || is === 'unproven') return `to reach ${short(commit)} (it is at ${short(tip)})`
    }
    return undefined
  }

  #lagOf({ now, feed }: WatchedApp, supplied: Supplied, lasting: Lasting): string | undefined {
    const { task } = this
    const error = comparisonError(now)
    if (error) throw this.#refusal(feed.ref, error)
    if (!comparesSpec(now)) return 'to be compared with its source'
    const entry = entryOf(now, supplied.ref)
    if (!entry || entry.status === 'Synced' || hasApplied(now, supplied.ref)) return undefined
    if (now.operation) return `to apply it (${describeOperation(now.operation)} is running)`

    const attempt = attemptAtTip(now)
    const isDrift = attempt?.phase === 'Succeeded' && !isSelective(attempt)
    const isMeant =
      isSuspended(now) || isSuspended(supplied.last as Application) || hasOverrides(task.request)
    if (isDrift || entry.requiresPruning || (isMeant && !isAutomated(now))) {
      task.warn(`${describe(supplied.ref)} differs from what ${describe(feed.ref)} declares for it.`)
      return undefined
    }
    const hasFailed = attempt && attempt.phase !== 'Succeeded'
    if (task.request.operation === 'wait' && !isAutomated(now) && !hasFailed) return 'to be synced'
    // It may be another of this step's targets, about to be synced.
    const patience = isAutomated(now) && !attempt ? task.request.grace : patienceOf(task)
    if (!lasting.hasLasted('idle', true, patience)) return 'to be synced'
    if (hasFailed) throw this.#refusal(feed.ref, `its sync failed: ${attempt.message}`)
    const why = `its change to ${describe(supplied.ref)} is not synced. Sync it, or add it to "targets"`
    throw this.#refusal(feed.ref, why, 'blocked')
  }

  async #follow<T extends KubeObject>(ref: Ref): Promise<Feed<T>> {
    const feed = new Feed<T>(this.task.cluster, ref, this.task.wakeup)
    await feed.follow(this.task.inFleet)
    return feed
  }

  #refusal(supplier: Ref, why: string, result?: 'blocked'): Refusal {
    return new Refusal(
      `${describe(this.task.target)} is configured by ${describe(supplier)}, which is not up to date (${why}). To go on without it, add it to "ignore-resources".`,
      result,
    )
  }

  #doubt(supplier: Ref, why: string): void {
    this.task.warn(`${describe(supplier)} configures a target, and may be behind Git: ${why}.`)
  }
}

function attemptAtTip(app: Application): OperationState | undefined {
  const state = app.status?.operationState
  if (!state || isDryRun(state) || !sameRevisions(revisionsOfState(state), tipOf(app))) return undefined
  const sources = sourcesIn(state.syncResult)
  return sources.length === 0 || sameSources(sources, sourcesOf(app)) ? state : undefined
}

/** The comparison can trail the operation, which may also have later waves to wait for, or fail in one. */
function hasApplied(parent: Application, ref: Ref): boolean {
  return resultsOf(parent, attemptAtTip(parent)).some(
    (it) => it.status === 'Synced' && keyOf(it.ref) === keyOf(ref),
  )
}
