import { Refusal } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { Feed } from '../../kube/feed.js'
import { missing } from '../../kube/missing.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { awaiting, type Task } from '../task.js'
import { begin, REQUESTED_AT, step, type Handshake } from './handshake.js'
import type { FluxObject } from './objects.js'
import { phaseOf, type Phase } from './phase.js'

/** One Flux object of a chain, and this run's request to it. */
export class Link {
  readonly label: string
  readonly feed: Feed<FluxObject>
  handshake?: Handshake
  /** Versions that the watch brought while the write was under way, which may hold another client's token. */
  #early?: FluxObject[]
  #lastFailure?: string
  readonly #lasting: Lasting

  constructor(
    private readonly task: Task,
    readonly ref: Ref,
  ) {
    this.label = describe(ref)
    this.feed = new Feed(task.cluster, ref, task.wakeup)
    this.#lasting = new Lasting(task.wakeup, task.clock)
    this.feed.observe((seen) => {
      this.#early?.push(seen)
      this.handshake &&= step(this.handshake, seen)
    })
  }

  static async open(task: Task, ref: Ref, mayBeAbsent = false): Promise<Link> {
    const link = new Link(task, ref)
    await link.feed.follow(task.inFleet)
    // A shared watch may not yet show what a parent has just applied.
    if (task.isChild || !link.feed.current) await link.feed.reread()
    if (task.isChild && !mayBeAbsent) {
      // A sibling that the same commit changed may be about to create it.
      const giveUpAt = task.clock.now() + task.request.grace
      await task.wakeup.until(
        () =>
          Boolean(link.feed.current) ||
          task.wakeup.reached(giveUpAt) ||
          awaiting(task, `${link.label} to be created`),
      )
    }
    if (!link.feed.current && !mayBeAbsent) throw await missing(task.cluster, ref)
    return link
  }

  get object(): FluxObject {
    if (!this.feed.current) throw new Refusal(`${this.label} was deleted during this run.`)
    return this.feed.current
  }

  /** A suspended or terminating object acknowledges requests beside a stale Ready. */
  requireActive(mayBeSuspended = false): void {
    const { metadata, spec } = this.object
    if (metadata.deletionTimestamp) throw new Refusal(`${this.label} is being deleted.`)
    if (spec.suspend && !mayBeSuspended)
      throw new Refusal(`${this.label} is suspended. Run "resume" on it first.`, 'blocked')
  }

  /** `also` names annotations, such as forceAt, that take the same token. */
  request(also: string[] = []): Promise<void> {
    return this.#await(() => this.#write(also))
  }

  /** Targets that share a link share one request to it for each occasion. */
  requestOnce(before: () => Promise<unknown>, occasion = 'fetch'): Promise<void> {
    return this.#await(() =>
      this.task.once(`${occasion} ${keyOf(this.ref)}`, () => before().then(() => this.#write([]))),
    )
  }

  /** Starts a pass whose end nobody waits for. */
  async nudgeOnce(occasion: string): Promise<void> {
    await this.task.once(`nudge ${keyOf(this.ref)} ${occasion}`, () => this.#write([]))
  }

  /** A failure that has lasted the grace period comes back as `failed`. Ready flickers on each retry, so only success resets it. */
  phase(revision: string | undefined): Phase {
    const phase = phaseOf(this.object, { handshake: this.handshake, revision })
    if (phase.is === 'failing') this.#lastFailure = phase.why
    if (phase.is === 'ready') this.#lastFailure = undefined
    const hasLasted = this.#lasting.hasLasted(
      'failure',
      this.#lastFailure !== undefined,
      this.task.request.grace,
    )
    return phase.is === 'failing' && hasLasted ? { is: 'failed', why: phase.why } : phase
  }

  async #await(write: () => Promise<FluxObject>): Promise<void> {
    const early: FluxObject[] = (this.#early = this.feed.current ? [this.feed.current] : [])
    const written = await write().finally(() => (this.#early = undefined))
    this.handshake = early.reduce(step, begin(written))
    this.feed.accept(written)
  }

  #write(also: string[]): Promise<FluxObject> {
    const token = this.task.newId()
    const annotations = Object.fromEntries([REQUESTED_AT, ...also].map((name) => [name, token]))
    // Others wait for this write, so it must not end with this target.
    const cluster = this.task.cluster.within(this.task.cluster.connection.signal)
    return cluster.patch<FluxObject>(this.ref, { metadata: { annotations } })
  }
}
