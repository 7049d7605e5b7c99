import type { Wakeup } from '../../base/wakeup.js'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Collection } from '../../clients/kube/collection.js'
import { ownersOf } from '../../clients/kube/object-store.js'
import type { KubeObject } from '../../model/objects.js'
import { bearsOnHealth, type Pod, type WarningEvent } from '../../model/pods.js'
import type { Neighbours, RelatedWatch } from '../resource-reader.js'

const SCOPES = {
  pods: { group: '', kind: 'Pod' },
  replicasets: { group: 'apps', kind: 'ReplicaSet' },
  events: { group: '', kind: 'Event', fieldSelector: 'type=Warning' },
  'claim events': { group: '', kind: 'Event', fieldSelector: 'reason=WaitForFirstConsumer' },
  'kill events': { group: '', kind: 'Event', fieldSelector: 'reason=Killing' },
}
const EVENTS = ['events', 'claim events', 'kill events'] as const

/** The pods, ReplicaSets and events of one namespace, each watched from when it is first needed. */
export class NamespaceWatch implements RelatedWatch {
  readonly #opened = new Map<Neighbours, Collection | 'opening' | 'denied'>()
  /** By UID: what was asked about, and what was found. The rest of the namespace wakes nobody. */
  readonly #concerns = new Set<string | undefined>()

  constructor(
    private readonly cluster: Cluster,
    private readonly namespace: string,
    private readonly wakeup: Wakeup,
  ) {}

  open(_: KubeObject, ...wanted: Neighbours[]): boolean {
    for (const neighbours of wanted) {
      if (this.#opened.has(neighbours)) continue
      this.#opened.set(neighbours, 'opening')
      this.wakeup.background(this.#open(neighbours))
    }
    return wanted.every((neighbours) => this.#opened.get(neighbours) !== 'opening')
  }

  get denied(): Neighbours[] {
    return [...this.#opened].flatMap(([neighbours, state]) =>
      state === 'denied' && !neighbours.endsWith(' events') ? neighbours : [],
    )
  }

  async relist(): Promise<void> {
    const collections = [...this.#opened.values()].filter((state) => typeof state === 'object')
    await Promise.all(collections.map((collection) => collection.relist()))
  }

  podsOf(owner: KubeObject): Pod[] {
    return this.#belongingTo('pods', owner)
  }

  replicaSetsOf(owner: KubeObject): KubeObject[] {
    return this.#belongingTo('replicasets', owner)
  }

  eventsAbout(object: KubeObject): WarningEvent[] {
    const all = EVENTS.flatMap((neighbours) => this.#belongingTo<WarningEvent>(neighbours, object))
    return all
      .filter(bearsOnHealth)
      .sort((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? ''))
  }

  #belongingTo<T extends KubeObject>(neighbours: Neighbours, owner: KubeObject): T[] {
    const collection = this.#opened.get(neighbours)
    const found = typeof collection === 'object' ? collection.store.belongingTo<T>(owner) : []
    for (const { metadata } of [owner, ...found]) this.#concerns.add(metadata.uid)
    return found
  }

  async #open(neighbours: Neighbours): Promise<void> {
    const collection = await this.cluster
      .collection({ ...SCOPES[neighbours], namespace: this.namespace })
      .catch(tolerate(403))
    const onFailure = (error: unknown): void => this.wakeup.background(Promise.reject(error as Error))
    const onEvent = (object: KubeObject): void => {
      if ([object.metadata.uid, ...ownersOf(object)].some((uid) => this.#concerns.has(uid)))
        this.wakeup.ring()
    }
    collection?.subscribe({ onEvent, onFailure }, this.cluster.signal)
    this.#opened.set(neighbours, collection ?? 'denied')
  }
}
