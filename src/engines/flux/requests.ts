import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../http/api-error.js'
import { conditionOf, isTrue } from '../../model/objects.js'
import type { Task } from '../task.js'
import type { Link } from './link.js'
import { newestRelease, type FluxObject } from './objects.js'
import type { Phase } from './phase.js'

const MOST_FORCE_ATTEMPTS = 3
const FIRST_NUDGE_MS = 1_000

/** This run's requests to its target, with the orders `force` and `reset`. */
export class Requests {
  lastSentAt: number
  #count = 0

  /** `first` is the target as this run first read it. */
  constructor(
    private readonly task: Task,
    private readonly target: Link,
    private readonly first: FluxObject,
  ) {
    this.lastSentAt = task.clock.now()
  }

  async send(): Promise<void> {
    const { task } = this
    this.#count++
    const sending = this.target.request(this.#hasReleasedAnew && this.#count > 1 ? [] : this.#orders)
    const mayBeReadOnly = task.isChild || task.request.operation === 'wait'
    await (mayBeReadOnly ? sending.catch(tolerate(403)) : sending)
    this.lastSentAt = task.clock.now()
  }

  /** Asks again, at doubling intervals, if it has asked before. */
  async nudge(): Promise<void> {
    const dueAt = this.lastSentAt + FIRST_NUDGE_MS * 2 ** (this.#count - 1)
    if (this.target.handshake && this.task.wakeup.reached(dueAt)) await this.send()
  }

  /** Orders are dropped in silence when the pass that acknowledges them ends early, or another client's comes first. */
  lostTheirOrders(phase: Phase): boolean {
    const { force } = this.task.request
    if (this.#orders.length === 0 || this.#hasReleasedAnew) return false
    const isLost =
      phase.is === 'ready' ? force : phase.is === 'failed' && isTrue(this.target.object, 'Stalled')
    if (isLost && phase.is === 'ready' && this.#count >= MOST_FORCE_ATTEMPTS) {
      throw new Refusal(`Flux acknowledged "force" ${this.#count} times, but made no new release.`)
    }
    return isLost && this.#count < MOST_FORCE_ATTEMPTS
  }

  get #orders(): string[] {
    const { force, reset } = this.task.request
    if (this.target.ref.kind !== 'HelmRelease') return []
    return [
      ...(force ? ['reconcile.fluxcd.io/forceAt'] : []),
      ...(reset ? ['reconcile.fluxcd.io/resetAt'] : []),
    ]
  }

  get #hasReleasedAnew(): boolean {
    const attempt = (object: FluxObject): string =>
      JSON.stringify([
        newestRelease(object)?.version,
        newestRelease(object)?.lastDeployed,
        conditionOf(object, 'Released'),
      ])
    return attempt(this.first) !== attempt(this.target.object)
  }
}
