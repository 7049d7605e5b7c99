import { abandonHook } from '../apply/hooks.js'
import { releaseEngine } from '../apply/engine.js'
import { argoEngine } from '../argo/engine.js'
import { abandonOperation } from '../argo/terminate.js'
import { fluxEngine } from '../flux/engine.js'
import { workloadEngine } from '../health/engine.js'
import { familyOf, type Family } from '../inputs/kinds.js'
import type { Engines } from './run.js'
import type { Engine } from './task.js'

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
