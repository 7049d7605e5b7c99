import { Refusal } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { hasStatus } from '../../http/api-error.js'
import { Feed } from '../../kube/feed.js'
import { APPLICATION_SET, isKind } from '../../model/kinds.js'
import { describe, keyOf, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import { short, type Expectation } from '../../model/revisions.js'
import { warnIfFluxApplies } from '../appliers.js'
import { expectationFor, matchRevision } from '../revision-match.js'
import { awaiting, type Task } from '../task.js'
import { sourcesOf, tipOf, type Application } from './application.js'
import { applicationSetOf, entryOf, parentOf } from './owners.js'
import { isAboutToApplyOther, parentLag } from './parent-lag.js'
import { errorOf, refreshSet } from './set-refresh.js'
import { skipsReconcile, WatchedApp } from './watched-app.js'

/** An Application or an ApplicationSet. */
type Supplied = Pick<Feed, 'ref' | 'current' | 'last' | 'reread'>

/**
 * Waits until the target's own spec is what Git declares through its parent or ApplicationSet, and theirs.
 * Until then it would be deployed and judged with an earlier commit's values.
 * Gives false if a parent could not be refreshed. A second call can then hold it to `commits`, the target's own.
 */
export async function awaitSuppliers(task: Task, feed: Supplied, commits?: Expectation[]): Promise<boolean> {
  const { operation, dryRun, wait } = task.request
  if (task.isChild || !['sync', 'wait'].includes(operation) || dryRun || wait === 'none') return true
  const supply = new Supply(task, commits)
  await supply.await(feed)
  return supply.isRefreshed
}

class Supply {
  isRefreshed = true
  readonly #seen: Set<string>
  readonly #occasion: string

  constructor(
    private readonly task: Task,
    private readonly commits: readonly Expectation[] | undefined,
  ) {
    this.#seen = new Set([keyOf(task.target)])
    this.#occasion = commits?.map(({ commit }) => commit).join() ?? ''
  }

  async await(supplied: Supplied): Promise<void> {
    const { task } = this
    if (supplied.current) warnIfFluxApplies(task, supplied.current)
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
      parent.refreshIfAllowed(),
    )
    this.isRefreshed &&= isRefreshed
    await feed.reread()
    if (isAboutToApplyOther(task, parent, supplied.ref)) {
      awaiting(task, `${parent.label}, which configures it, to get through an earlier commit`)
      await task.wakeup.until(() => !isAboutToApplyOther(task, parent, supplied.ref))
      await parent.refreshIfAllowed()
    }
    const lasting = new Lasting(task.wakeup, task.clock)
    await task.wakeup.until(async () => {
      const awaited =
        (!isRefreshed && (await this.#missingCommit(parent))) || this.#lagOf(parent, supplied, lasting)
      return !awaited || awaiting(task, `${parent.label}, which configures it, ${awaited}`)
    })
  }

  /** Without a refresh, only a commit of a branch that both follow can show that the parent is up to date. */
  async #missingCommit({ now, feed }: WatchedApp): Promise<string | undefined> {
    const expecting = { ...this.task, expectations: this.commits ?? [] }
    const shared = sourcesOf(now).flatMap(({ repoURL, targetRevision = '' }, index) => {
      const commit = expectationFor(expecting, repoURL, targetRevision, true)?.commit
      return commit ? { repoURL, commit, tip: tipOf(now)[index] ?? '' } : []
    })
    if (shared.length === 0 && this.commits) this.#doubt(feed.ref, 'without "patch" it cannot be refreshed')
    for (const { repoURL, commit, tip } of shared) {
      const { is } = await matchRevision(this.task, repoURL, commit, tip)
      if (is === 'other' || is === 'unproven') return `to reach ${short(commit)} (it is at ${short(tip)})`
    }
    return undefined
  }

  #lagOf({ now, feed }: WatchedApp, supplied: Supplied, lasting: Lasting): string | undefined {
    const { task } = this
    const lag = supplied.current && parentLag(task, now, supplied.ref, supplied.current)
    if (lag?.is === 'drifted')
      task.warn(
        `${describe(supplied.ref)} differs from what ${describe(feed.ref)} declares, which could hide a change to it in Git.`,
      )
    if (lag?.is === 'stuck' && lasting.hasLasted(`${lag.result} ${lag.afterMs}`, true, lag.afterMs))
      throw this.#refusal(feed.ref, lag.why, lag.result)
    return lag && 'what' in lag ? lag.what : undefined
  }

  async #follow<T extends KubeObject>(ref: Ref): Promise<Feed<T>> {
    const feed = new Feed<T>(this.task.cluster, ref, this.task.wakeup)
    await feed.follow(this.task.inFleet)
    return feed
  }

  #refusal(supplier: Ref, why: string, result?: 'failed' | 'blocked'): Refusal {
    return new Refusal(
      `${describe(this.task.target)} is configured by ${describe(supplier)}, which is not up to date (${why}). To go on without it, add it to "ignore-resources".`,
      result,
    )
  }

  #doubt(supplier: Ref, why: string): void {
    this.task.warn(`${describe(supplier)} configures a target, and may be behind Git: ${why}.`)
  }
}
