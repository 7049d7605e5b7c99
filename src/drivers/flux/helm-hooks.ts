import type { Cluster } from '../../clients/kube/cluster.js'
import { helmHooksOf } from '../../model/marks/helm.js'
import { identityOf, keyOf, refOf, type Ref } from '../../model/objects.js'
import type { Task } from '../../target/task.js'
import { Labelled } from './labelled.js'
import type { FluxObject } from './objects.js'

const KINDS = [
  { group: 'batch', kind: 'Job' },
  { group: '', kind: 'Pod' },
]

export interface HelmHook extends Ref {
  hook: string
}

/** The hooks and tests that Helm has run for the wanted revision. They are remembered, as Helm may delete them. */
export class HelmHooks {
  readonly #labelled: Labelled
  readonly #seen = new Map<string, HelmHook>()
  #since?: string

  constructor(task: Task, cluster: Cluster | undefined, release: FluxObject) {
    this.#labelled = new Labelled(task, cluster, release, KINDS)
  }

  /** `startedAt` is when Helm began on this revision. Older hooks are of earlier releases. */
  async note(startedAt: string | undefined): Promise<void> {
    const since = (this.#since ??= startedAt)
    if (!since) return
    await this.#labelled.watch()
    for (const object of this.#labelled.all) {
      const [ref, hook] = [identityOf(refOf(object)), helmHooksOf(object).join()]
      if (hook && (object.metadata.creationTimestamp ?? '') >= since)
        this.#seen.set(keyOf(ref), { ...ref, hook })
    }
  }

  get all(): HelmHook[] {
    return [...this.#seen.values()]
  }

  has(ref: Ref): boolean {
    return this.#seen.has(keyOf(ref))
  }
}
