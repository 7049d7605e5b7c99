import { compact } from 'es-toolkit/array'
import { hasStatus } from '../clients/http/api-error.js'
import type { ObjectSource } from '../clients/kube/feed.js'
import type { Inputs } from '../model/inputs.js'
import {
  CLAIM,
  DEFINITION,
  deploysOthers,
  HELM_RELEASE,
  isKind,
  KUSTOMIZATION,
  NAMESPACE,
  VOLUME,
} from '../model/kinds.js'
import { keepMarksOf, markOn } from '../model/marks/flux.js'
import { isMadeBy, markedOwnerOf } from '../model/marks/owners.js'
import {
  keyOf,
  refOf,
  type Address,
  type ClusterId,
  type Kind,
  type KubeObject,
  type Ref,
} from '../model/objects.js'
import { controllerOf, type ControllerTarget, type Occasion } from '../target/target.js'
import type { Reach } from '../target/task.js'
import { addressIn, childEdges, walk, type Vertex } from '../target/walk.js'
import type { DeletionPolicy } from './protection.js'

/** What a controller would remove on behalf of a target. */
export interface Cascade {
  target: ControllerTarget
  occasion: Occasion
  /** Unset: all of its resources. */
  refs?: readonly Ref[]
}

/** An object that a cascade would remove. */
export interface Doomed {
  address: Address
  /** Whose controller removes it. */
  by: Cascade
  /** Read only if it may hold data, or deploy more. */
  live?: KubeObject | 'unseen'
}

const HOLDERS = [CLAIM, VOLUME, NAMESPACE, DEFINITION, { group: 'apps', kind: 'StatefulSet' }]

export function mayHoldData(kind: Kind): boolean {
  return HOLDERS.some((it) => isKind(kind, it))
}

/** All that would go, also through the controllers' objects among it. */
export async function doomedBy(reach: Reach, first: Cascade): Promise<Doomed[]> {
  const vertexOf = async (cascade: Cascade): Promise<Vertex & { doomed: Doomed[] }> => {
    const { address, placement } = cascade.target
    const doomed = await ownDoomed(cascade)
    return {
      address,
      doomed,
      edges: () =>
        childEdges(
          placement,
          doomed.map((it) => it.address),
        ),
    }
  }
  const root = await vertexOf(first)
  const below = await walk(root, async ({ address, cluster }, from) => {
    const live = from.doomed.find((it) => keyOf(it.address) === keyOf(address))?.live
    if (typeof live !== 'object') return undefined
    const target = await controllerOf(reach, live, cluster)
    // Argo CD's server may show an object whose cluster is out of reach, but not what that deploys.
    const beyond = { address, placement: { id: address.cluster, cluster }, reader: undefined }
    return vertexOf({ target: cluster ? target : { ...target, ...beyond }, occasion: 'delete' })
  })
  return [root, ...below].flatMap(({ doomed }) => doomed)
}

async function ownDoomed(by: Cascade): Promise<Doomed[]> {
  const { target, refs = target.resources } = by
  const look = async (ref: Ref): Promise<Doomed | undefined> => {
    const address = addressIn(target.placement, ref)
    if (!deploysOthers(ref) && !mayHoldData(ref)) return { address, by }
    const live = await read(target.reader, ref)
    return live === 'unseen' || (live && goes(by, ref, live)) ? { address, by, live } : undefined
  }
  return compact(await Promise.all(refs.filter((ref) => goes(by, ref)).map(look)))
}

/** A mark that asks a person to confirm protects the object. One that only some versions of the controller heed does not. */
function goes({ target, occasion }: Cascade, ref: Ref, object?: KubeObject): boolean {
  const fate = target.fateOf(ref, occasion, object)
  return fate.is === 'goes' || Boolean(fate.isUnsure)
}

async function read(source: ObjectSource | undefined, ref: Ref): Promise<KubeObject | 'unseen' | undefined> {
  try {
    return source ? await source.get(ref) : 'unseen'
  } catch (error) {
    if (hasStatus(error, 403)) return 'unseen'
    throw error
  }
}

/** For what a cascade removes in one cluster. A namespace of its own may go, if all that is in it may. */
export function cascadePolicy(
  outer: DeletionPolicy,
  first: Cascade,
  all: readonly Doomed[],
  cluster: ClusterId,
): DeletionPolicy {
  const here = new Map(all.flatMap((it) => (it.address.cluster === cluster ? [[keyOf(it.address), it]] : [])))
  const goesFirst = (object: KubeObject): boolean => {
    const doomed = here.get(keyOf(refOf(object)))
    return doomed !== undefined && goes(doomed.by, doomed.address, object)
  }
  // A deployer may live in another cluster than what it has made.
  const deployers = all.flatMap(({ address }) => (deploysOthers(address) ? address : []))
  const makers = [
    ...(first.occasion === 'delete' ? [first.target.address] : []),
    ...deployers,
    ...[...here.values()].map((it) => it.address),
  ]
  const uninstalls = makers.some((ref) => isKind(ref, HELM_RELEASE))
  return {
    purpose: 'cascade',
    mayLose: [...outer.mayLose, NAMESPACE.kind],
    takesUnseen: outer.mayLose.includes(NAMESPACE.kind),
    goesFirst,
    whyNotOwn: () => undefined,
    whyNotAlong(object) {
      if (markOn(object, keepMarksOf(KUSTOMIZATION))) return 'it is marked for Flux to keep'
      const isHelmsRecord = uninstalls && object.kind === 'Secret' && object.metadata.labels?.owner === 'helm'
      return goesFirst(object) || isMadeBy(makers, object) || isHelmsRecord
        ? undefined
        : outer.whyNotAlong(object)
    },
  }
}

/** For a step whose target is a controller's object. */
export function targetPolicy(pruneKinds: Inputs['pruneKinds']): DeletionPolicy {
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
