import { groupBy } from 'es-toolkit/array'
import { runsPods } from '../../health/diagnosis/troubles.js'
import { tolerate } from '../../http/api-error.js'
import type { Cluster } from '../../kube/cluster.js'
import { groupKind, keyOf, kindOf, type KubeObject, type Ref } from '../../model/objects.js'
import { parseInventoryId } from '../appliers.js'
import type { FluxObject } from './objects.js'

/** What changes when Flux changes an object, and not when its status does. Null: its kind cannot be listed. */
export type Fingerprints = Map<string, string | null>

export const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({ group: 'apps', kind }))

/** Undefined for a HelmRelease that has none: before Flux 2.8, or not upgraded since. */
export function inventoryOf({ status }: FluxObject): Ref[] | undefined {
  return status?.inventory && (status.inventory.entries ?? []).map(({ id }) => parseInventoryId(id))
}

export function ownerSelector(owner: FluxObject): string {
  const { group } = kindOf(owner)
  return `${group}/name=${owner.metadata.name},${group}/namespace=${owner.metadata.namespace}`
}

export function fingerprintOf({ metadata }: KubeObject): string {
  return JSON.stringify([metadata.uid, metadata.generation ?? metadata.resourceVersion, metadata.labels])
}

/** One list for each kind and namespace among `refs`. An object that does not exist has no entry. */
export async function readFingerprints(
  cluster: Cluster | undefined,
  owner: FluxObject,
  refs: readonly Ref[],
  onWorkload?: (workload: KubeObject) => void,
): Promise<Fingerprints> {
  const fingerprints: Fingerprints = new Map()
  const scopes = Object.values(groupBy(refs, (ref) => `${groupKind(ref)}/${ref.namespace}`))
  const read = async (members: Ref[]): Promise<void> => {
    const [first] = members
    if (!first) return
    const scope = {
      group: first.group,
      kind: first.kind,
      namespace: first.namespace,
      labelSelector: ownerSelector(owner),
    }
    const metadataOnly = !onWorkload || !runsPods(scope)
    const objects =
      (await cluster?.find(scope)) && (await cluster?.list(scope, { metadataOnly }).catch(tolerate(403)))
    if (!metadataOnly) objects?.forEach(onWorkload)
    if (!objects) for (const ref of members) fingerprints.set(keyOf(ref), null)
    for (const object of objects ?? [])
      fingerprints.set(keyOf({ ...scope, name: object.metadata.name }), fingerprintOf(object))
  }
  await Promise.all(scopes.map(read))
  return fingerprints
}
