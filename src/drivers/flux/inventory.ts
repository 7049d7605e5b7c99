import { groupBy } from 'es-toolkit/array'
import { timestamp } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { runsPods } from '../../health/diagnosis/troubles.js'
import { ownerLabelsOf } from '../../model/marks/flux.js'
import { groupKind, keyOf, kindOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Action } from '../../model/report.js'
import type { Placement } from '../../target/target.js'
import type { Reach } from '../../target/task.js'
import { placementIn } from '../../target/walk.js'
import { FLUX_DEPLOYER } from './deployer.js'
import type { FluxObject } from './objects.js'

/** What changes when Flux changes an object, and not when its status does. Null: its kind cannot be listed. */
export type Fingerprints = Map<string, string | null>

export const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({ group: 'apps', kind }))

/** Undefined for a HelmRelease that has none: before Flux 2.8, or not upgraded since. */
export function inventoryOf({ status }: FluxObject): Ref[] | undefined {
  return status?.inventory && (status.inventory.entries ?? []).map(({ id }) => parseInventoryId(id))
}

export function ownerSelector(owner: FluxObject): string {
  const [name, namespace] = ownerLabelsOf(kindOf(owner))
  return `${name}=${owner.metadata.name},${namespace}=${owner.metadata.namespace}`
}

export function fingerprintOf({ metadata }: KubeObject): string {
  return JSON.stringify([metadata.uid, metadata.generation ?? metadata.resourceVersion, metadata.labels])
}

/** What Flux has done to an object from that second on, by the time of its last write that changed anything. */
export function actionSince(ms: number, { metadata }: KubeObject): Action {
  const own = metadata.managedFields?.find(
    ({ manager = '', subresource }) => FLUX_DEPLOYER.names.test(manager) && !subresource,
  )
  if (!own?.time) return 'unknown'
  if (own.time < timestamp(ms)) return 'unchanged'
  return (metadata.creationTimestamp ?? '') < timestamp(ms) ? 'configured' : 'created'
}

/** By key. Null: its kind cannot be listed. An object that does not exist has no entry. */
export type Owned = Map<string, KubeObject | null>

export function fingerprintsOf(owned: Owned): Fingerprints {
  return new Map([...owned].map(([key, object]) => [key, object && fingerprintOf(object)]))
}

/** One list for each kind and namespace among `refs`. Only metadata is read, unless `wholeWorkloads`. */
export async function readOwned(
  cluster: Cluster | undefined,
  owner: FluxObject,
  refs: readonly Ref[],
  wholeWorkloads = false,
): Promise<Owned> {
  const owned: Owned = new Map()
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
    const metadataOnly = !wholeWorkloads || !runsPods(scope)
    const objects =
      (await cluster?.find(scope)) &&
      (await cluster?.list(scope, { metadataOnly, withManagers: true }).catch(tolerate(403)))
    if (!objects) for (const ref of members) owned.set(keyOf(ref), null)
    for (const object of objects ?? []) owned.set(keyOf({ ...scope, name: object.metadata.name }), object)
  }
  await Promise.all(scopes.map(read))
  return owned
}

/** Flux spells it `<namespace>_<name>_<group>_<Kind>`, with each colon of an RBAC name as two underscores. */
export function parseInventoryId(id: string): Ref {
  const [namespace = '', ...rest] = id.split('_')
  const [group = '', kind = ''] = rest.splice(-2)
  return { group, kind, namespace, name: rest.join('_').replaceAll('__', ':') }
}

/** With `spec.kubeConfig` its objects are elsewhere, and namesakes here mean nothing. */
export function placementOf({ cluster }: Pick<Reach, 'cluster'>, { spec, metadata }: FluxObject): Placement {
  if (!spec.kubeConfig) return placementIn(cluster)
  return { id: `${cluster.id} ${metadata.namespace} ${JSON.stringify(spec.kubeConfig)}`, cluster: undefined }
}
