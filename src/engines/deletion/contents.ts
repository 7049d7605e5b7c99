import { ApiError } from '../../http/api-error.js'
import type { Cluster } from '../../kube/cluster.js'
import type { Resource } from '../../kube/discovery.js'
import { listAll } from '../../kube/list.js'
import { storedKinds } from '../../kube/stored-kinds.js'
import { CLAIM, isKind, NAMESPACE } from '../../model/kinds.js'
import { refOf, type KubeObject, type Ref } from '../../model/objects.js'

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

interface Deployer {
  spec?: { prune?: boolean; suspend?: boolean; deletionPolicy?: string }
  status?: { resources?: Partial<Ref>[]; inventory?: { entries?: { id: string }[] } }
}

/** What a controller would remove when its object goes. */
export function removedWith(deployer: KubeObject): Ref[] {
  const { spec = {}, status = {} } = deployer as Deployer
  if (
    deployer.metadata.finalizers?.some((name) => name.startsWith('resources-finalizer.argocd.argoproj.io'))
  ) {
    const resources = (status.resources ?? []).map(
      ({ group = '', kind = '', namespace = '', name = '' }): Ref => ({ group, kind, namespace, name }),
    )
    // Argo CD leaves CRDs behind.
    return resources.filter(({ kind }) => kind !== 'CustomResourceDefinition')
  }
  const { deletionPolicy = 'MirrorPrune', prune = true, suspend } = spec
  const leaves = suspend || deletionPolicy === 'Orphan' || (deletionPolicy === 'MirrorPrune' && !prune)
  if (leaves || !refOf(deployer).group.includes('fluxcd')) return []
  return (status.inventory?.entries ?? []).map(({ id }) => {
    const [, namespace = '', name = '', group = '', kind = ''] =
      /^([^_]*)_(.*)_([^_]*)_([^_]*)$/.exec(id) ?? []
    return { group, kind, namespace, name }
  })
}

export function isClaim(object: KubeObject): boolean {
  return isKind(refOf(object), CLAIM)
}
