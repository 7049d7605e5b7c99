import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Collection } from '../../clients/kube/collection.js'
import type { Kind, KubeObject } from '../../model/objects.js'
import type { Task } from '../../target/task.js'
import { ownerSelector } from './inventory.js'
import type { FluxObject } from './objects.js'

/** A release's objects of some kinds, found by Flux's labels: its inventory comes only when Helm has finished, and lacks hooks. */
export class Labelled {
  #collections?: (Collection | undefined)[]

  constructor(
    private readonly task: Task,
    private readonly cluster: Cluster | undefined,
    private readonly release: FluxObject,
    private readonly kinds: readonly Kind[],
  ) {}

  async watch(): Promise<void> {
    const { cluster, task, release } = this
    if (this.#collections) return
    const namespace = release.spec.targetNamespace ?? release.metadata.namespace ?? ''
    const scope = { namespace, labelSelector: ownerSelector(release) }
    this.#collections = await Promise.all(
      this.kinds.map(async (kind) => cluster?.collection({ ...kind, ...scope }).catch(tolerate(403))),
    )
    if (cluster && this.isIncomplete)
      task.warnIfRed(
        `With "list" and "watch" on the workloads, Jobs and pods in ${namespace}, a failure would show its cause.`,
      )
    const onFailure = (error: unknown): void => task.wakeup.background(Promise.reject(error as Error))
    for (const collection of this.#collections)
      collection?.subscribe({ onEvent: task.wakeup.ring, onFailure }, task.signal)
  }

  async relist(): Promise<void> {
    if (!this.#collections) return this.watch()
    await Promise.all(this.#collections.map(async (collection) => collection?.relist()))
  }

  get all(): KubeObject[] {
    return (this.#collections ?? []).flatMap((collection) => collection?.store.all() ?? [])
  }

  get isIncomplete(): boolean {
    return this.#collections?.includes(undefined) ?? false
  }
}
