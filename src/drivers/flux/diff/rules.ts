import type { Rules } from '../../../diff/sides.js'
import { KUSTOMIZATION } from '../../../model/kinds.js'
import { FORCED, markOn, ONCE, PAUSES } from '../../../model/marks/flux.js'
import { helmHooksOf } from '../../../model/marks/helm.js'
import type { KubeObject } from '../../../model/objects.js'
import { fateUnder, whyMarkedBy } from '../fate.js'
import type { FluxObject } from '../objects.js'

/** https://fluxcd.io/flux/components/kustomize/kustomizations/#controlling-the-apply-behavior-of-resources */
export function fluxRules(target: FluxObject, isDeleted: boolean): Rules {
  const common = {
    whyKept(object: KubeObject) {
      const fate = fateUnder(target, isDeleted ? 'delete' : 'prune', object)
      return fate.is === 'goes' ? undefined : fate.why
    },
    validates: () => true,
    ignoredIn: () => [],
  }
  if (target.kind === KUSTOMIZATION.kind)
    return {
      ...common,
      manager: 'kustomize-controller',
      hookOf: () => undefined,
      whyUntouched: (object) => whyMarkedBy(object, PAUSES) ?? whyMarkedBy(object, ONCE),
      replaces: (object) => Boolean(target.spec.force || markOn(object, FORCED)),
    }
  return {
    ...common,
    manager: 'helm-controller',
    hookOf(object) {
      const hooks = helmHooksOf(object)
      const run = target.spec.upgrade?.disableHooks
        ? []
        : hooks.filter((it) => /-(install|upgrade)$/.test(it))
      return hooks.length > 0 ? run.join(', ') : undefined
    },
    whyUntouched: () => undefined,
    replaces: () => false,
  }
}
