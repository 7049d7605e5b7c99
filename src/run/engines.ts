import { argoEngine } from '../engines/argo/engine.js'
import { abandonOperation } from '../engines/argo/terminate.js'
import { fluxEngine } from '../engines/flux/engine.js'
import { releaseEngine } from '../engines/manifests/engine.js'
import { abandonHook } from '../engines/manifests/hooks.js'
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
  abandon: (task, leftover) =>
    leftover.type === 'hook' ? abandonHook(task, leftover) : abandonOperation(task, leftover),
}
