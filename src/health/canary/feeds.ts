import { hasStatus } from '../../clients/http/api-error.js'
import { Feed, type ObjectSource } from '../../clients/kube/feed.js'
import { keyOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'

/** The objects that a canary's verdict rests on, which need be in no inventory. Each is followed from its first read. */
export class Feeds {
  readonly #feeds = new Map<string, Feed<KubeObject, ObjectSource>>()
  readonly #denied = new Set<string>()

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader,
  ) {}

  of<T extends KubeObject>(ref: Ref): Feed<T, ObjectSource> {
    const feed = this.#feeds.get(keyOf(ref)) ?? new Feed(this.reader, ref, this.task.wakeup)
    this.#feeds.set(keyOf(ref), feed)
    return feed as unknown as Feed<T, ObjectSource>
  }

  /** Reads directly, and looks in other targets for what the reader does not see in its own. */
  async find<T extends KubeObject>(ref: Ref): Promise<T | undefined> {
    const object = await this.read<T>(ref)
    if (object || !this.reader.widen) return object
    await this.reader.widen(ref.namespace, [ref])
    return this.read<T>(ref)
  }

  async read<T extends KubeObject>(ref: Ref): Promise<T | undefined> {
    const feed = this.of<T>(ref)
    try {
      await feed.reread()
    } catch (error) {
      if (!hasStatus(error, 403)) throw error
      return void this.#denied.add(keyOf(ref))
    }
    if (!feed.isFollowing && this.task.settings.role !== 'inspect')
      this.task.wakeup.background(feed.follow(true))
    return feed.current
  }

  async rereadAll(): Promise<void> {
    await Promise.all([...this.#feeds.values()].map(({ ref }) => this.read(ref)))
  }

  isDenied(ref: Ref): boolean {
    return this.#denied.has(keyOf(ref))
  }
}
