import { hasStatus } from '../clients/http/api-error.js'
import { describe, keyOf, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Expectation } from '../model/revisions.js'
import { isOpen, type Check } from '../verdict/check.js'
import type { Stage } from '../verdict/prove.js'
import type { Supplier, SupplierKind, Task } from './task.js'

/**
 * Finds what applies the objects that configure a target, and what applies theirs, in either engine. Until those
 * are up to date, the target would be deployed and judged with an earlier commit's values.
 * Gives a stage for each, furthest first. `commits` hold one that cannot be refreshed to the target's own.
 */
export async function findSuppliers(
  task: Task,
  configuration: readonly KubeObject[],
  commits?: readonly Expectation[],
): Promise<Stage[]> {
  const found: { ref: Ref; supplier: Supplier }[] = []
  const supplies = new Map<string, KubeObject[]>()
  const visit = async (object: KubeObject, kind: SupplierKind): Promise<void> => {
    const ref = kind.applierOf(object)
    if (!ref || matchesAny(task.request.ignoreResources, ref)) return
    const supplied = supplies.get(keyOf(ref)) ?? []
    supplies.set(keyOf(ref), supplied)
    if (supplied.push(object) > 1) return
    const supplier = await kind.open(task, ref, supplied, commits).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error
      return warnOfSupplier(task, ref, 'it cannot be read')
    })
    await walk(supplier?.configuration ?? [])
    if (supplier) found.push({ ref, supplier })
  }
  const walk = async (objects: readonly KubeObject[]): Promise<void> => {
    for (const object of objects) for (const kind of task.supplierKinds) await visit(object, kind)
  }
  await walk(configuration)
  await Promise.all(found.map(async ({ supplier }) => supplier.fetch?.()))
  return found.map(({ ref, supplier }, index) => async () => {
    const upstream = found.slice(0, index).map((it) => it.supplier.state)
    return (await supplier.isCurrent(upstream.join())).map((check) => supplierCheck(task.target, ref, check))
  })
}

export function warnOfSupplier(task: Task, supplier: Ref, why: string): undefined {
  task.warn(`${describe(supplier)} configures a target, and may be behind Git: ${why}.`)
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
