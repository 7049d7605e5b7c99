import { hasStatus } from '../clients/http/api-error.js'
import { describe, identityOf, keyOf, type KubeObject, type Ref } from '../model/objects.js'
import type { Expectation } from '../model/revisions.js'
import { isOpen, type Check } from '../verdict/check.js'
import type { Stage } from '../verdict/prove.js'
import type { Edge } from './target.js'
import type { Task, Caller } from './task.js'
import { counts, supplierEdges, walk, type Vertex } from './walk.js'

/** A controller's object that applies part of what configures a target. */
export interface Supplier {
  /** What configures it in turn. */
  configuration: KubeObject[]
  /** Changes when it has applied something new, which those that it configures must then take up. */
  state: string
  /** Whether it has applied what Git declares, given the state of those before it. */
  isCurrent(upstream: string): Promise<Check[]>
  /** For what need not wait until those before it are up to date. */
  fetch?(): Promise<void>
}

/**
 * Finds what applies the objects that configure a target, and what applies theirs, in either engine. Until those
 * are up to date, the target would be deployed and judged with an earlier commit's values.
 * Gives a stage for each, furthest first. A supplier that cannot be refreshed is checked against the target's `commits`.
 */
export async function findSuppliers(
  task: Task,
  configuration: readonly KubeObject[],
  commits?: readonly Expectation[],
): Promise<Stage[]> {
  const supplies = new Map<string, KubeObject[]>()
  const suppliedBy = (ref: Ref): KubeObject[] =>
    supplies.get(keyOf(ref)) ?? (supplies.set(keyOf(ref), []).get(keyOf(ref)) as KubeObject[])
  const edgesFrom = (objects: readonly KubeObject[]): Edge[] =>
    objects.flatMap((object) => {
      const edges = supplierEdges(task.cluster, object).filter((edge) => counts(task.goal, edge))
      for (const { address } of edges) suppliedBy(address).push(object)
      return edges
    })
  type Found = Vertex & { opened?: { ref: Ref; supplier: Supplier } }
  const vertices = await walk<Found>({ edges: () => edgesFrom(configuration) }, async ({ address }) => {
    const [ref, driver] = [identityOf(address), await task.drivers.ofController(address)]
    const supplier = await driver
      .openSupplier(task, ref, suppliedBy(ref), commits)
      .catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error
        return takeAsItIs(task, ref, 'it cannot be read')
      })
    return supplier && { opened: { ref, supplier }, edges: () => edgesFrom(supplier.configuration) }
  })
  const found = vertices.flatMap(({ opened }) => opened ?? [])
  await Promise.all(found.map(async ({ supplier }) => supplier.fetch?.()))
  return found.map(({ ref, supplier }, index) => async () => {
    const upstream = found.slice(0, index).map((it) => it.supplier.state)
    return (await supplier.isCurrent(upstream.join())).map((check) => supplierCheck(task.target, ref, check))
  })
}

export function warnOfSupplier(task: Caller, supplier: Ref, why: string): undefined {
  task.warn(`${describe(supplier)} configures a target, and may be behind Git: ${why}.`)
  return undefined
}

/** For a supplier that the step lacks the right to bring up to date. */
export function takeAsItIs(task: Caller, supplier: Ref, why: string): undefined {
  task.noteUnchecked(
    `Whether ${describe(supplier)}, which configures a target, is up to date with Git: ${why}.`,
  )
  return undefined
}

/** Words a check that was made of a supplier, such as "to be synced", for the target that it configures. */
function supplierCheck(target: Ref, supplier: Ref, check: Check): Check {
  const label = describe(supplier) + (keyOf(supplier) === keyOf(target) ? '' : ', which configures it,')
  const what = `${label} is up to date`
  if (!isOpen(check)) return { ...check, what }
  const awaited = `${label} ${check.awaited}`
  const why =
    check.is === 'pending'
      ? `it is waiting for ${awaited}.`
      : `${describe(target)} is configured by ${describe(supplier)}, which is not up to date (${check.why}). To go on without it, add it to "ignore-resources".`
  return { ...check, what, awaited, why }
}
