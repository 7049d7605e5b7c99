import { compact, uniq } from 'es-toolkit/array'
import { tolerate } from '../../http/api-error.js'
import type { Cluster } from '../../kube/cluster.js'
import { identityOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { ownerSelector, WORKLOADS } from './inventory.js'
import type { FluxObject } from './objects.js'

const PAUSES = {
  'kustomize.toolkit.fluxcd.io/reconcile': 'disabled',
  'kustomize.toolkit.fluxcd.io/ssa': 'ignore',
}

export interface Paused {
  ref: Ref
  /** The label or annotation that does it. */
  mark: string
}

/** Those of these objects that can be seen to live on. Leaving the inventory does not prove that Flux pruned one. */
export async function readSurvivors(cluster: Cluster, refs: readonly Ref[]): Promise<Ref[]> {
  const live = await Promise.all(refs.map((ref) => cluster.get(ref).catch(tolerate(403))))
  return refs.filter((_, index) => live[index] && !live[index].metadata.deletionTimestamp)
}

/** Workloads that a Kustomization skips while it reports Ready. It drops them from its inventory, but they keep its labels. */
export async function readPaused(
  cluster: Cluster,
  owner: FluxObject,
  known: readonly Ref[],
): Promise<Paused[]> {
  const namespaces = uniq(compact([owner.spec.targetNamespace, ...known.map(({ namespace }) => namespace)]))
  const reading = WORKLOADS.map(async (kind) => {
    const list = (namespace: string): Promise<KubeObject[] | undefined> =>
      cluster
        .list({ ...kind, namespace, labelSelector: ownerSelector(owner) }, { metadataOnly: true })
        .catch(tolerate(403))
    return (await list('')) ?? compact(await Promise.all(namespaces.map(list))).flat()
  })
  return (await Promise.all(reading)).flat().flatMap((workload) => {
    const marks = { ...workload.metadata.labels, ...workload.metadata.annotations }
    const [name] = Object.entries(PAUSES).find(([key, value]) => marks[key]?.toLowerCase() === value) ?? []
    return name ? { ref: identityOf(refOf(workload)), mark: `${name}: ${marks[name]}` } : []
  })
}
