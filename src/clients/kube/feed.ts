import type { Wakeup } from '../../base/wakeup.js'
import { hasStatus } from '../http/api-error.js'
import { versionOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Listener } from './collection.js'

export interface ObjectSource {
  get<T extends KubeObject>(ref: Ref): Promise<T | undefined>
  /** Resolves to the object as it was listed. `shared` joins one watch of the whole namespace, if that is allowed. */
  watch(ref: Ref, shared: boolean, listener: Listener): Promise<KubeObject | undefined>
}

export interface WritableSource extends ObjectSource {
  /** Fails with 409 if the patch names a resource version that is no longer the newest. */
  patch<T extends KubeObject>(ref: Ref, mergePatch: object): Promise<T>
}

/** One object over time: the newest version from any read, write or watch. */
export class Feed<T extends KubeObject = KubeObject, Source extends ObjectSource = WritableSource> {
  /** Undefined while the object does not exist. */
  current?: T
  /** Outlives the object, so that a Job that deletes itself still has an outcome. */
  last?: T
  readonly #observers: ((version: T) => void)[] = []
  #following?: Promise<void>

  constructor(
    private readonly source: Source,
    readonly ref: Ref,
    private readonly wakeup: Wakeup,
  ) {}

  get isFollowing(): boolean {
    return this.#following !== undefined
  }

  follow(shared: boolean): Promise<void> {
    return (this.#following ??= this.#subscribe(shared))
  }

  /** Sees every version from now on, though not always in order: a direct read can overtake the watch. */
  observe(observer: (version: T) => void): void {
    this.#observers.push(observer)
    if (this.current) observer(this.current)
  }

  accept(object: T, deleted = false): void {
    for (const observer of this.#observers) observer(object)
    const known = versionOf(this.last)
    // A deletion that a list reveals carries the last version that the watch saw, which may be an old one.
    const endsCurrent = deleted && object.metadata.uid === this.current?.metadata.uid
    if (versionOf(object) > known) this.last = object
    if (versionOf(object) > known || endsCurrent) this.current = deleted ? undefined : object
    this.wakeup.ring()
  }

  /** A consistent read: a watch may lag behind a write that a controller has already reported. */
  async reread(): Promise<void> {
    const before = this.current
    const object = await this.source.get<T>(this.ref)
    if (object) this.accept(object)
    else if (before && before === this.current) this.accept(before, true)
  }

  /**
   * Merge-patches the version that `build` was shown, and shows it a newer one after each conflict.
   * `build` gives undefined when nothing is left to write, as it must when a write landed and its reply was lost.
   * Returns whether a write was confirmed.
   */
  async update(this: Feed<T>, build: (current: T | undefined) => Patch | undefined): Promise<boolean> {
    for (;;) {
      const seen = this.current
      const patch = build(seen)
      if (!patch || !seen) return false
      const metadata = { ...patch.metadata, resourceVersion: seen.metadata.resourceVersion }
      try {
        this.accept(await this.source.patch<T>(this.ref, { ...patch, metadata }))
        return true
      } catch (error) {
        if (!hasStatus(error, 409, 404) || error.isUnknownPath) throw error
        if (this.current === seen) await this.reread()
      }
    }
  }

  async #subscribe(shared: boolean): Promise<void> {
    const listed = await this.source.watch(this.ref, shared, {
      onEvent: (object, deleted) => this.accept(object as T, deleted),
      onFailure: (error) => this.wakeup.background(Promise.reject(error as Error)),
    })
    if (listed) this.accept(listed as T)
    // Absent from the list: either deleted since it was read, or too new for a list that others made earlier.
    else if (this.current) await this.reread()
  }
}

export interface Patch {
  metadata?: object
  [field: string]: unknown
}
