import { ARGO_DIFFABLES } from '../engines/argo/diff/diffables.js'
import { argoEngine } from '../engines/argo/engine.js'
import { endOperation } from '../engines/argo/operations/terminate.js'
import { ARGO_SUPPLIERS } from '../engines/argo/suppliers.js'
import { diffEngine } from '../engines/diff/engine.js'
import { FLUX_DIFFABLES } from '../engines/flux/diff/diffables.js'
import { fluxEngine } from '../engines/flux/engine.js'
import { FLUX_SUPPLIERS } from '../engines/flux/suppliers.js'
import { releaseEngine } from '../engines/manifests/engine.js'
import { endHook } from '../engines/manifests/hooks.js'
import type { Engine } from '../engines/task.js'
import { workloadEngine } from '../engines/workload/engine.js'
import { familyOf, type Family } from '../model/kinds.js'
import type { Engines } from './run.js'

export const DIFFABLES = [...ARGO_DIFFABLES, ...FLUX_DIFFABLES]

/** One engine has the diffs of both controllers, since a target of either may apply one of the other. */
function orDiff(engine: Engine): Engine {
  return (task) => (task.request.operation === 'diff' ? diffEngine(DIFFABLES) : engine)(task)
}

const BY_FAMILY: Record<Family, Engine> = {
  argo: orDiff(argoEngine),
  flux: orDiff(fluxEngine),
  workload: workloadEngine,
  release: releaseEngine,
}

export const ENGINES: Engines = {
  for: (kind) => BY_FAMILY[familyOf(kind)],
  supplierKinds: [ARGO_SUPPLIERS, FLUX_SUPPLIERS],
  endLeftover: (task, leftover) =>
    leftover.type === 'hook' ? endHook(task, leftover) : endOperation(task, leftover),
}
