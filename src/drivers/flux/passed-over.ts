import { compact, uniq } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { mayHaveHealth, runsToCompletion } from '../../health/rules/assess.js'
import { markOn, ONCE, PAUSES } from '../../model/marks/flux.js'
import { identityOf, keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { ownerSelector, WORKLOADS, type Owned } from './inventory.js'
import type { FluxObject } from './objects.js'

export const NEVER_MADE =
  'it does not exist after Flux has applied the revision, so Git must mark it to be skipped'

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

/** Workloads that a Kustomization skips while it reports Ready. They may have left its inventory, but keep its labels. */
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
    const mark = markOn(workload, PAUSES)
    return mark ? { ref: identityOf(refOf(workload)), mark } : []
  })
}

/**
 * Says, by key, why Flux has passed over objects of its inventory. kustomize-controller 1.7.0 to 1.8.4 leave those out
 * of it. `isFresh`: Flux has applied it during this run, so an absent one was not deleted by hand.
 */
export async function readSkipped(
  cluster: Cluster,
  refs: readonly Ref[],
  seen: { now: Owned; existed: (ref: Ref) => boolean; isFresh: boolean },
): Promise<Map<string, string>> {
  const reading = refs.filter(mayHaveHealth).map(async (ref): Promise<[string, string][]> => {
    const live = seen.now.get(keyOf(ref))
    const mark = live && (markOn(live, PAUSES) ?? (seen.existed(ref) && markOn(live, ONCE)))
    if (mark) return [[keyOf(ref), `Flux does not apply it: it has ${mark}`]]
    const mayDeleteItself = runsToCompletion(ref) || ref.kind === 'Pod'
    if (live !== undefined || !seen.isFresh || seen.existed(ref) || mayDeleteItself) return []
    const isAbsent = await cluster.get(ref).then((it) => !it, tolerate(403))
    return isAbsent ? [[keyOf(ref), NEVER_MADE]] : []
  })
  return new Map((await Promise.all(reading)).flat())
}
