import { Refusal } from '../../base/errors.js'
import { Feed } from '../../clients/kube/feed.js'
import { missing } from '../../clients/kube/missing.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { describeSuspension } from '../../model/report.js'
import { failing } from '../../verdict/check.js'
import { establish } from '../../verdict/prove.js'
import type { Task, Caller, Reach } from '../../target/task.js'
import { begin, REQUESTED_AT, step, type Handshake } from './handshake.js'
import { isSuspended, reasonOf, type FluxObject } from './objects.js'
import { phaseOf, type Phase } from './phase.js'
import { suspenderOf, suspensionOf } from './suspension.js'

/** Targets that share an object share one request to it for each occasion. */
export class SharedRequests {
  /** From then on, a target that is read for the first time may already have been changed. */
  firstSentAt?: number
  readonly #holds: Promise<unknown>[] = []
  readonly #sent = new Map<string, Promise<FluxObject>>()

  constructor(private readonly taskFor: (target: Ref) => Task) {}

  /** One fetch starts every consumer of a source, so it waits until all of them have noted what they hold. */
  holdUntil(noted: Promise<unknown>): void {
    this.#holds.push(noted.catch(() => {}))
  }

  send(ref: Ref, occasion: string): Promise<FluxObject> {
    const key = `${keyOf(ref)} ${occasion}`
    const sending =
      this.#sent.get(key) ??
      Promise.all(this.#holds).then(() => {
        const task = this.taskFor(ref)
        this.firstSentAt ??= task.clock.now()
        return writeRequest(task, ref)
      })
    this.#sent.set(key, sending)
    return sending
  }
}

/** One Flux object, and this run's request to it. */
export class WatchedObject {
  readonly label: string
  readonly feed: Feed<FluxObject>
  handshake?: Handshake
  /** Of a source: those that it is made from. */
  inputs: WatchedObject[] = []
  /** Versions that the watch brought while the write was under way, which may hold another client's token. */
  #early?: FluxObject[]
  /** Somebody else has resumed and suspended it since `suspend` noted a reason. */
  #isReasonOutdated = false

  constructor(
    private readonly task: Task,
    readonly ref: Ref,
  ) {
    this.label = describe(ref)
    this.feed = new Feed(task.cluster, ref, task.wakeup)
    this.feed.observe((seen) => {
      this.#early?.push(seen)
      this.handshake &&= step(this.handshake, seen)
    })
  }

  static async open(task: Task, ref: Ref, mayBeAbsent = false): Promise<WatchedObject> {
    const watched = new WatchedObject(task, ref)
    const { feed, label } = watched
    await feed.follow(task.inFleet)
    // A shared watch may not yet show what a parent has just applied.
    if (task.isChild || !feed.current) await feed.reread()
    if (watched.isSuspended && reasonOf(watched.object))
      watched.#isReasonOutdated = !suspensionOf(watched.object, await suspenderOf(task, watched))?.reason
    if (feed.current || mayBeAbsent) return watched
    const absence = await missing(task.cluster, ref)
    if (!task.isChild) throw absence
    // A sibling that the same commit changed may be about to create it.
    const exists = failing(`${label} exists`, absence.message, { awaited: `${label} to be created` })
    await establish(task, [() => (feed.current ? [] : [exists])])
    return watched
  }

  /** The last version seen. `requireActive` tells whether it still exists. */
  get object(): FluxObject {
    return this.feed.last as FluxObject
  }

  get isSuspended(): boolean {
    return this.feed.last !== undefined && isSuspended(this.feed.last)
  }

  /** A suspended or terminating object acknowledges requests beside a stale Ready. */
  requireActive(mayBeSuspended = false): void {
    if (!this.feed.current) throw new Refusal(`${this.label} was deleted during this run.`)
    if (this.object.metadata.deletionTimestamp) throw new Refusal(`${this.label} is being deleted.`)
    if (!this.isSuspended || mayBeSuspended) return
    const reason = this.#isReasonOutdated ? undefined : reasonOf(this.object)
    throw new Refusal(
      `${this.label} is suspended${describeSuspension({ reason })}. Run "resume" on it first.`,
      'blocked',
    )
  }

  /** `also` names annotations, such as forceAt, that take the same token. */
  request(also: string[] = []): Promise<void> {
    return this.#await(() => writeRequest(this.task, this.ref, also))
  }

  requestOnce(occasion = 'fetch'): Promise<void> {
    return this.#await(() => this.task.shared(SharedRequests).send(this.ref, occasion))
  }

  phase(revision?: string): Phase {
    return phaseOf(this.object, { handshake: this.handshake, revision })
  }

  async #await(write: () => Promise<FluxObject>): Promise<void> {
    const early: FluxObject[] = (this.#early = this.feed.current ? [this.feed.current] : [])
    const written = await write().finally(() => (this.#early = undefined))
    this.handshake = early.reduce(step, begin(written))
    this.feed.accept(written)
  }
}

function writeRequest(task: Caller & Reach, ref: Ref, also: string[] = []): Promise<FluxObject> {
  const token = task.newId()
  const annotations = Object.fromEntries([REQUESTED_AT, ...also].map((name) => [name, token]))
  return task.cluster.patch<FluxObject>(ref, { metadata: { annotations } })
}
