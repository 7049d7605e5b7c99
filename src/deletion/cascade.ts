import { hasStatus } from '../clients/http/api-error.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { ObjectSource } from '../clients/kube/feed.js'
import {
  APPLICATION,
  APPLICATION_SET,
  CLAIM,
  DEFINITION,
  deploysOthers,
  HELM_RELEASE,
  isKind,
  KUSTOMIZATION,
  NAMESPACE,
  VOLUME,
} from '../model/kinds.js'
import { ARGO_FINALIZER } from '../model/marks/argo.js'
import { isMadeBy, markedOwnerOf } from '../model/marks/owners.js'
import { annotationOf, keyOf, listIn, refOf, type KubeObject, type Ref } from '../model/objects.js'
import type { Task } from '../target/task.js'
import type { DeletionPolicy } from './protection.js'

export type Place = Pick<Task, 'cluster' | 'clusterFor'>

/** What a controller would remove on behalf of its object. */
export interface Cascade {
  deployer: KubeObject
  /** The object itself does not go: its controller prunes. */
  stays?: boolean
  refs: readonly Ref[]
  /** Whether the controller leaves this one after all. */
  spares: (object: KubeObject) => boolean
  /** Reads them, where the destination's own API does not. */
  source?: ObjectSource
}

/** One that may hold data. Without `live`, it cannot be read. */
export interface Holder {
  ref: Ref
  live?: KubeObject
  cluster?: Cluster
}

interface Deployer {
  spec?: {
    destination?: { server?: string; name?: string }
    kubeConfig?: object
    prune?: boolean
    suspend?: boolean
    deletionPolicy?: string
  }
  status?: { resources?: Partial<Ref>[]; inventory?: { entries?: { id: string }[] } }
}

const HOLDERS = [CLAIM, VOLUME, NAMESPACE, DEFINITION, { group: 'apps', kind: 'StatefulSet' }]

/** What goes when the object is deleted as it is. Nothing, unless it is a controller's. */
export function cascadeOf(deployer: KubeObject): Cascade {
  const { spec = {}, status = {} } = deployer as Deployer
  const is = (kind: typeof APPLICATION): boolean => isKind(refOf(deployer), kind)
  const isFinalized = deployer.metadata.finalizers?.some((name) => name.startsWith(ARGO_FINALIZER))
  if (is(APPLICATION_SET) || (is(APPLICATION) && isFinalized)) {
    const refs = (status.resources ?? [])
      .map(({ group = '', kind = '', namespace = '', name = '' }): Ref => ({ group, kind, namespace, name }))
      .filter((ref) => !isKind(ref, DEFINITION))
    return { deployer, refs, spares: is(APPLICATION) ? argoSpares : () => false }
  }
  const { deletionPolicy = 'MirrorPrune', prune = true, suspend } = spec
  const leaves = suspend || deletionPolicy === 'Orphan' || (deletionPolicy === 'MirrorPrune' && !prune)
  const entries = leaves || !refOf(deployer).group.includes('fluxcd') ? [] : status.inventory?.entries
  const refs = (entries ?? []).map(({ id }) => parseInventoryId(id))
  return {
    deployer,
    refs,
    spares: is(HELM_RELEASE) ? helmSpares : (it) => fluxSpares(it, refOf(deployer).group),
  }
}

/** An Application as a cascading delete leaves it. */
export function withArgoCascade(app: KubeObject): KubeObject {
  return { ...app, metadata: { ...app.metadata, finalizers: [ARGO_FINALIZER] } }
}

const isKeptByHelm = (object: KubeObject): boolean =>
  annotationOf(object, 'helm.sh/resource-policy') === 'keep'

/** Under `Delete=confirm` a person decides. */
function argoSpares(object: KubeObject): boolean {
  const options = listIn(object, 'argocd.argoproj.io/sync-options')
  return isKeptByHelm(object) || options.some((it) => /^Delete=(false|confirm)$/.test(it))
}

/** What a chart has in crds/ is in the inventory, and no part of the release. */
function helmSpares(object: KubeObject): boolean {
  return isKeptByHelm(object) || !annotationOf(object, 'meta.helm.sh/release-name')
}

function fluxSpares({ metadata: { labels, annotations } }: KubeObject, group = KUSTOMIZATION.group): boolean {
  const keys = ['prune', 'reconcile'].map((key) => `${group}/${key}`)
  return keys.some((key) => [labels?.[key], annotations?.[key]].includes('disabled'))
}

/** All that would go, through the controllers' objects among it, and the holders of data. */
export async function unfold(place: Place, first: Cascade): Promise<{ going: Ref[]; holders: Holder[] }> {
  const going = new Map((first.stays ? [] : [refOf(first.deployer)]).map((ref) => [keyOf(ref), ref]))
  const holders: Holder[] = []
  const visit = async ({ deployer, refs, spares, source }: Cascade, home?: Cluster): Promise<void> => {
    const { destination, kubeConfig } = (deployer as Deployer).spec ?? {}
    const isHere = home?.connection === place.cluster.connection
    const cluster = kubeConfig
      ? undefined
      : !destination
        ? home
        : isHere
          ? place.clusterFor(destination)
          : undefined
    const look = async (ref: Ref): Promise<void> => {
      if (going.has(keyOf(ref))) return
      going.set(keyOf(ref), ref)
      if (!deploysOthers(ref) && !HOLDERS.some((kind) => isKind(ref, kind))) return
      const live = await read(source ?? cluster, ref)
      if (live === 'unseen') holders.push({ ref })
      else if (!live || spares(live)) going.delete(keyOf(ref))
      else if (deploysOthers(ref)) await visit(cascadeOf(live), cluster)
      else holders.push({ ref, live, cluster })
    }
    await Promise.all(refs.map(look))
  }
  await visit(first, place.cluster)
  return { going: [...going.values()], holders }
}

async function read(source: ObjectSource | undefined, ref: Ref): Promise<KubeObject | 'unseen' | undefined> {
  try {
    return source ? await source.get(ref) : 'unseen'
  } catch (error) {
    if (hasStatus(error, 403)) return 'unseen'
    throw error
  }
}

/** For what a controller removes. A namespace of its own may go, if all that is in it may. */
export function cascadePolicy(
  outer: DeletionPolicy,
  { spares }: Cascade,
  going: readonly Ref[],
): DeletionPolicy {
  const keys = new Set(going.map(keyOf))
  const goesFirst = (object: KubeObject): boolean => keys.has(keyOf(refOf(object))) && !spares(object)
  const uninstalls = going.some((ref) => isKind(ref, HELM_RELEASE))
  return {
    purpose: 'cascade',
    mayLose: [...outer.mayLose, NAMESPACE.kind],
    takesUnseen: outer.mayLose.includes(NAMESPACE.kind),
    goesFirst,
    whyNotOwn: () => undefined,
    whyNotAlong(object) {
      if (fluxSpares(object)) return 'it is marked for Flux to keep'
      const isHelmsRecord = uninstalls && object.kind === 'Secret' && object.metadata.labels?.owner === 'helm'
      return goesFirst(object) || isMadeBy(going, object) || isHelmsRecord
        ? undefined
        : outer.whyNotAlong(object)
    },
  }
}

/** For a step whose target is a controller's object. */
export function targetPolicy({ request: { pruneKinds } }: Pick<Task, 'request'>): DeletionPolicy {
  return {
    purpose: 'cascade',
    mayLose: pruneKinds,
    whyNotOwn: () => undefined,
    whyNotAlong(object) {
      const owner = markedOwnerOf(object)
      if (owner) return `it belongs to ${owner}`
      return pruneKinds.includes('Namespace') || object.metadata.ownerReferences?.length
        ? undefined
        : 'it was not deployed with it, and "prune-kinds" does not name Namespace'
    },
  }
}

/** Flux spells it `<namespace>_<name>_<group>_<Kind>`, with each colon of an RBAC name as two underscores. */
function parseInventoryId(id: string): Ref {
  const [namespace = '', ...rest] = id.split('_')
  const [group = '', kind = ''] = rest.splice(-2)
  return { group, kind, namespace, name: rest.join('_').replaceAll('__', ':') }
}
