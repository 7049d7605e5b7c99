import type { Cluster } from '../../clients/kube/cluster.js'
import type { ManifestSet } from '../../diff/manifest-set.js'
import { deploysOthers } from '../../model/kinds.js'
import { keyOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Source } from '../../model/source.js'
import { renderSet } from '../../target/change.js'
import type { Task } from '../../target/task.js'

/** What the diffs of one step share in one cluster: each object is read once, and each source rendered once. */
export class DiffCache {
  /** Those whose diff has begun. */
  readonly targets = new Map<string, Ref>()
  readonly #objects = new Map<string, Promise<KubeObject | undefined>>()
  readonly #renders = new Map<string, Promise<ManifestSet>>()

  constructor(readonly taskFor: (target: Ref) => Task) {}

  read(ref: Ref): Promise<KubeObject | undefined> {
    return remembered(this.#objects, keyOf(ref), async () => {
      const task = this.taskFor(ref)
      if (!deploysOthers(ref)) return task.cluster.get(ref)
      return (await (await task.drivers.ofController(ref)).read(task))?.object
    })
  }

  render(target: Ref, source: Source, cluster: Cluster | undefined, round = 0): Promise<ManifestSet> {
    return remembered(this.#renders, JSON.stringify([keyOf(target), source, round]), () =>
      renderSet(this.taskFor(target).renderer, source, cluster),
    )
  }
}

function remembered<T>(known: Map<string, T>, key: string, make: () => T): T {
  const value = known.get(key) ?? make()
  known.set(key, value)
  return value
}
