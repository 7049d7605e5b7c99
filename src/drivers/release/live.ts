import { groupBy } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'

/** From this many objects of one kind and namespace, one list is cheaper than a read of each. */
const LIST_FROM = 16

/** The objects among `refs` that exist, by key. */
export async function readLive(cluster: Cluster, refs: readonly Ref[]): Promise<Map<string, KubeObject>> {
  const scopes = Object.values(groupBy(refs, (ref) => `${keyOf({ ...ref, name: '' })} ${ref.version}`))
  const read = async (members: Ref[]): Promise<(KubeObject | undefined)[]> => {
    const [first] = members
    if (!first) return []
    // The object may exist under an older version than the one that a CRD in this set brings.
    const kind = (await cluster.find(first)) ?? (await cluster.find({ ...first, version: undefined }))
    if (!kind) return []
    const listed =
      members.length >= LIST_FROM
        ? await cluster.list({ ...kind, namespace: first.namespace }).catch(tolerate(403, 404))
        : undefined
    return listed ?? Promise.all(members.map((ref) => cluster.get({ ...ref, version: kind.version })))
  }
  const wanted = new Set(refs.map(keyOf))
  const objects = (await Promise.all(scopes.map(read))).flat().filter((object) => object !== undefined)
  return new Map(
    objects.map((object) => [keyOf(refOf(object)), object] as const).filter(([key]) => wanted.has(key)),
  )
}
