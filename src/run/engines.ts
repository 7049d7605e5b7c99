import { argoEngine } from '../drivers/argo/engine.js'
import { endOperation } from '../drivers/argo/operations/terminate.js'
import { ARGO_SUPPLIERS } from '../drivers/argo/suppliers.js'
import { workloadEngine } from '../drivers/workload/engine.js'
import { familyOf, type Family } from '../model/kinds.js'
import { appliersOf } from '../model/marks/owners.js'
import type { Engine, SupplierKind } from '../target/task.js'
import type { Engines } from './run.js'

function orDiff(engine: Engine): Engine {
  return async (task) =>
    (task.request.operation === 'diff' ? (await import('./diffs.js')).diffOfEither : engine)(task)
}

const BY_FAMILY: Record<Family, Engine> = {
  argo: orDiff(argoEngine),
  flux: orDiff(async (task) => (await import('../drivers/flux/engine.js')).fluxEngine(task)),
  workload: workloadEngine,
  release: async (task) => (await import('../drivers/release/engine.js')).releaseEngine(task),
}

const FLUX_SUPPLIERS: SupplierKind = {
  applierOf: (object) => appliersOf(object).find((it) => familyOf(it) === 'flux'),
  open: async (task, ref) => (await import('../drivers/flux/suppliers.js')).openSupplier(task, ref),
}

export const ENGINES: Engines = {
  for: (kind) => BY_FAMILY[familyOf(kind)],
  supplierKinds: [ARGO_SUPPLIERS, FLUX_SUPPLIERS],
  endLeftover: async (task, leftover) =>
    leftover.type === 'hook'
      ? (await import('../drivers/release/hooks.js')).endHook(task, leftover)
      : endOperation(task, leftover),
}
