import { isDeepStrictEqual } from 'node:util'
import { compact } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import { conditionOf, isTrue } from '../../model/objects.js'
import type { IntentTo } from '../../model/request.js'
import type { Task } from '../../target/task.js'
import { pending, refuted, type Ask, type Check } from '../../verdict/check.js'
import { newestRelease, type FluxObject } from './objects.js'
import { isActing, type Phase } from './phase.js'
import type { WatchedObject } from './watched-object.js'

const MOST_FORCE_ATTEMPTS = 3
const NUDGE_MS = 1_000
/** How long helm-controller gets to start by itself on a new chart or spec. */
const START_MS = 10_000

export type Orders = Pick<IntentTo<'sync'>, 'force' | 'reset'>

/** This run's requests to its target. */
export class Requests {
  isOwed = false
  #count = 0

  /** `first` is the target as this run first read it. */
  constructor(
    private readonly task: Task,
    private readonly target: WatchedObject,
    private readonly first: FluxObject,
    private readonly orders: Orders,
  ) {}

  /** Asks again, at doubling intervals, if it has asked before. */
  get nudge(): Ask | undefined {
    return this.target.handshake && { ...this.#request, afterMs: NUDGE_MS * (2 ** (this.#count - 1) - 1) }
  }

  /** Orders are dropped in silence when the pass that acknowledges them ends early, or another client's comes first. */
  check(phase: Phase, hasOldValues: boolean): Check[] {
    const what = 'Flux has taken the request'
    if (this.isOwed && this.target.ref.kind === 'HelmRelease' && phase.is === 'working' && !hasOldValues)
      return this.#later(what)
    const isLost =
      this.#orders.length > 0 &&
      !this.#hasReleasedAnew &&
      (phase.is === 'ready'
        ? this.orders.force
        : phase.is === 'failed' && isTrue(this.target.object, 'Stalled'))
    if (this.isOwed || (isLost && this.#count < MOST_FORCE_ATTEMPTS))
      return [pending(what, 'Flux to take the request', { ask: this.#request })]
    if (!isLost || phase.is !== 'ready') return []
    return [refuted(what, `Flux acknowledged "force" ${this.#count} times, but made no new release.`)]
  }

  /**
   * Under the feature gate CancelHealthCheckOnNewRevision any request ends Helm's wait, and the upgrade then counts as
   * failed. So one that Flux is making, or is about to, ends first.
   */
  #later(what: string): Check[] {
    if (this.task.goal.level === 'none' && this.#orders.length === 0) return []
    const ask = isActing(this.target.object)
      ? undefined
      : { ...this.#request, name: 'start', afterMs: START_MS }
    return [pending(what, "Helm's present attempt to end", { ask, holdsOnlyGreen: true })]
  }

  get #request(): Ask {
    const send = async (): Promise<void> => {
      const { settings } = this.task
      const sending = this.target.request(this.#hasReleasedAnew && this.#count > 0 ? [] : this.#orders)
      await (settings.role === 'await' ? sending.catch(tolerate(403)) : sending)
      this.isOwed = false
      this.#count++
    }
    return { name: `request ${this.#count}`, send }
  }

  get #orders(): string[] {
    const { force, reset } = this.orders
    if (this.target.ref.kind !== 'HelmRelease') return []
    return compact([force && 'reconcile.fluxcd.io/forceAt', reset && 'reconcile.fluxcd.io/resetAt'])
  }

  get #hasReleasedAnew(): boolean {
    const lastRelease = (object: FluxObject): unknown[] => [
      newestRelease(object)?.version,
      newestRelease(object)?.lastDeployed,
      conditionOf(object, 'Released'),
    ]
    return !isDeepStrictEqual(lastRelease(this.first), lastRelease(this.target.object))
  }
}
