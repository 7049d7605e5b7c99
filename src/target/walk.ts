import { partition } from 'es-toolkit/array'
import type { Cluster } from '../clients/kube/cluster.js'
import type { Goal } from '../model/goal.js'
import { deploysOthers } from '../model/kinds.js'
import { appliersOf } from '../model/marks/owners.js'
import { identityOf, keyOfAddress, type Address, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Verdict } from '../model/report.js'
import type { ControllerTarget, Edge, Placement } from './target.js'
import type { Wait } from '../verdict/prove.js'
import type { ChildOptions, Lineage, Reach } from './task.js'

/** A target, or a part of one that has edges of its own. */
export interface Vertex {
  address?: Address
  edges(): Edge[] | Promise<Edge[]>
}

/**
 * The one walk over members, children and suppliers. It offers each address to `open` once, and goes on from what that
 * gives. Returns all that were opened, each after those that it leads to.
 */
export async function walk<V extends Vertex>(
  root: V,
  open: (edge: Edge, from: V) => Promise<V | undefined>,
): Promise<V[]> {
  // What applies itself is its own supplier, but not its own child.
  const keyOfEdge = (address: Address, role?: Edge['role']): string =>
    `${role === 'supplier'} ${keyOfAddress(address)}`
  const seen = new Set(root.address ? [keyOfEdge(root.address)] : [])
  const below = async (from: V): Promise<V[]> => {
    const follow = async (edge: Edge): Promise<V[]> => {
      const key = keyOfEdge(edge.address, edge.role)
      if (seen.has(key)) return []
      seen.add(key)
      const next = await open(edge, from)
      return next ? [...(await below(next)), next] : []
    }
    const [upward, downward] = partition(await from.edges(), ({ role }) => role === 'supplier')
    const suppliers: V[] = []
    // In turn, so that a supplier which two others share comes ahead of both.
    for (const edge of upward) suppliers.push(...(await follow(edge)))
    return [...suppliers, ...(await Promise.all(downward.map(follow))).flat()]
  }
  return below(root)
}

export function placementIn(cluster: Cluster): Placement {
  return { id: cluster.id, cluster }
}

export function addressIn({ id }: Pick<Placement, 'id'>, ref: Ref): Address {
  return { ...identityOf(ref), cluster: id }
}

export function edgeTo(role: Edge['role'], placement: Placement, ref: Ref): Edge {
  return { role, address: addressIn(placement, ref), cluster: placement.cluster }
}

/** A target's children are those of its resources that deploy things of their own. */
export function childEdges(placement: Placement, resources: readonly Ref[]): Edge[] {
  return resources.filter(deploysOthers).map((ref) => edgeTo('child', placement, ref))
}

export function supplierEdges(cluster: Cluster, object: KubeObject): Edge[] {
  return appliersOf(object).map((ref) => edgeTo('supplier', placementIn(cluster), ref))
}

/** Whether the goal reaches along this edge. */
export function counts({ recursive, ignoreResources }: Goal, { role, address }: Edge): boolean {
  return (recursive || role !== 'child') && !matchesAny(ignoreResources, address)
}

/** Has the run follow the children among these resources. */
export function followChildren(
  task: Lineage,
  placement: Placement,
  resources: readonly Ref[],
  options: ChildOptions,
): Promise<Verdict>[] {
  const { goal, settings } = task
  if (goal.level === 'none' && settings.role !== 'inspect') return []
  const edges = childEdges(placement, resources).filter((edge) => counts(goal, edge))
  return edges.flatMap((edge) => task.followChild(edge, options) ?? [])
}

/** The controllers' objects that the goal reaches from a target, along edges of these roles. */
export function targetsBelow(
  task: Reach & Wait,
  root: ControllerTarget,
  ...roles: Edge['role'][]
): Promise<ControllerTarget[]> {
  return walk(root, async (edge) => {
    if (!edge.cluster || !roles.includes(edge.role) || !counts(task.goal, edge)) return undefined
    return (await task.drivers.ofController(edge.address)).read(task.beside(edge.address, edge.cluster))
  })
}
