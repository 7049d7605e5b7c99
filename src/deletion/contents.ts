import { ApiError } from '../clients/http/api-error.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { Resource } from '../clients/kube/discovery.js'
import { listAll } from '../clients/kube/list.js'
import { storedKinds } from '../clients/kube/stored-kinds.js'
import { CLAIM, isKind, NAMESPACE } from '../model/kinds.js'
import { refOf, type KubeObject } from '../model/objects.js'

export interface Contents {
  /** Only their metadata. */
  objects: KubeObject[]
  /** The kinds that may not be listed, and the groups that are down. */
  unseen: string[]
}

/** Kubernetes and its add-ons make these by themselves, and again in the next namespace. */
const INCIDENTAL_KINDS = ['Event', 'Endpoints', 'Lease']
const INCIDENTAL_NAMES: Record<string, RegExp> = {
  ServiceAccount: /^default$/,
  ConfigMap: /^(kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert)$/,
  Secret: /^default-token-\w{5}$/,
}

export async function contentsOf(cluster: Cluster, namespace: string): Promise<Contents> {
  const { kinds, unavailable } = await storedKinds(cluster.connection.api, cluster.signal)
  const wanted = kinds.filter(({ kind, namespaced }) => namespaced && !INCIDENTAL_KINDS.includes(kind))
  const { objects, unseen } = await listEach(cluster, wanted, namespace)
  return {
    objects: objects.filter(({ kind, metadata }) => !INCIDENTAL_NAMES[kind]?.test(metadata.name)),
    unseen: [...unseen, ...unavailable],
  }
}

/** A cluster-wide object may own anything, and listing everything is too much: these are what hold data. */
export async function holdersOfData(cluster: Cluster, namespace: string): Promise<Contents> {
  const kinds = (namespace ? [CLAIM] : [CLAIM, NAMESPACE]).map((kind) => cluster.resource(kind))
  return listEach(cluster, await Promise.all(kinds), namespace)
}

export async function instancesOf(cluster: Cluster, definition: KubeObject): Promise<KubeObject[]> {
  const { group, names } = definition.spec as { group: string; names: { kind: string } }
  const scope = { group, kind: names.kind, namespace: '' }
  return (await cluster.find(scope)) ? cluster.list(scope, { metadataOnly: true }) : []
}

async function listEach(
  { connection, signal }: Cluster,
  kinds: readonly Resource[],
  namespace: string,
): Promise<Contents> {
  const unseen: string[] = []
  const list = async (kind: Resource): Promise<KubeObject[]> => {
    try {
      return (await listAll(connection.api, kind, { ...kind, namespace }, signal, { metadataOnly: true }))
        .items
    } catch (error) {
      if (!(error instanceof ApiError)) throw error
      if (error.code !== 404) unseen.push(kind.kind)
      return []
    }
  }
  return { objects: (await Promise.all(kinds.map(list))).flat(), unseen: unseen.sort() }
}

/** What the garbage collector would take with an owner, at any depth. */
export function dependentsIn({ objects }: Contents): (owner: KubeObject) => KubeObject[] {
  const byOwner = new Map<string | undefined, KubeObject[]>()
  for (const object of objects)
    for (const { uid } of object.metadata.ownerReferences ?? [])
      (byOwner.get(uid) ?? byOwner.set(uid, []).get(uid))?.push(object)
  return (owner) => {
    const found = new Set([owner])
    for (const { metadata } of found) for (const it of byOwner.get(metadata.uid) ?? []) found.add(it)
    return [...found].slice(1)
  }
}

export function isClaim(object: KubeObject): boolean {
  return isKind(refOf(object), CLAIM)
}
