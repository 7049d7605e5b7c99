import { argoEngine } from '../engines/argo/engine.js'
import { endOperation } from '../engines/argo/operations/terminate.js'
import { ARGO_SUPPLIERS } from '../engines/argo/suppliers.js'
import { fluxEngine } from '../engines/flux/engine.js'
import { FLUX_SUPPLIERS } from '../engines/flux/suppliers.js'
import { releaseEngine } from '../engines/manifests/engine.js'
import { endHook } from '../engines/manifests/hooks.js'
import type { Engine } from '../engines/task.js'
import { workloadEngine } from '../engines/workload/engine.js'
import { familyOf, type Family } from '../model/kinds.js'
import type { Engines } from './run.js'

const BY_FAMILY: Record<Family, Engine> = {
  argo: argoEngine,
  flux: fluxEngine,
  workload: workloadEngine,
  release: releaseEngine,
}

export const ENGINES: Engines = {
  for: (kind) => BY_FAMILY[familyOf(kind)],
  supplierKinds: [ARGO_SUPPLIERS, FLUX_SUPPLIERS],
  endLeftover: (task, leftover) =>
    leftover.type === 'hook' ? endHook(task, leftover) : endOperation(task, leftover),
}
