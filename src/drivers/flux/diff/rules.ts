import type { Rules } from '../../../diff/sides.js'
import { KUSTOMIZATION } from '../../../model/kinds.js'
import { FORCED, markOn, NOT_DECRYPTED, ONCE, PAUSES } from '../../../model/marks/flux.js'
import { helmHooksOf } from '../../../model/marks/helm.js'
import type { KubeObject } from '../../../model/objects.js'
import { fateUnder, whyMarkedBy } from '../fate.js'
import type { FluxObject } from '../objects.js'

/** https://fluxcd.io/flux/components/kustomize/kustomizations/#controlling-the-apply-behavior-of-resources */
export function fluxRules(target: FluxObject, isDeleted: boolean, whyReinstalled?: string): Rules {
  const common = {
    whyKept(object: KubeObject) {
      const fate = fateUnder(target, isDeleted || whyReinstalled ? 'delete' : 'prune', object)
      return fate.is === 'goes' ? undefined : fate
    },
    validates: () => true,
    ignoredIn: () => [],
  }
  if (target.kind === KUSTOMIZATION.kind)
    return {
      ...common,
      manager: 'kustomize-controller',
      hookOf: () => undefined,
      // IfNotPresent counts only in the manifest, so Git can take that mark off.
      whyUntouched: (object, live) =>
        whyMarkedBy(object, PAUSES) ?? whyMarkedBy(object, ONCE) ?? (live && whyMarkedBy(live, PAUSES)),
      replaces: (object) => Boolean(target.spec.force || markOn(object, FORCED)),
      handlingOf(object) {
        const isEncrypted = object.kind === 'Secret' && 'sops' in object
        const staysSo = isEncrypted && !target.spec.decryption && !markOn(object, NOT_DECRYPTED)
        // Flux means to refuse it, but 1.8.0 drops the field `sops` before it looks.
        const whyUnsure =
          'the Kustomization has no "decryption", so Flux may refuse it, or apply its ciphertext'
        return Promise.resolve(staysSo ? { whyUnsure } : {})
      },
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
    async handlingOf(object, { live: read }) {
      const live = whyReinstalled ? await read() : undefined
      const goes = whyReinstalled && fateUnder(target, 'delete', live ?? object).is === 'goes'
      return goes ? { whyRecreated: `${whyReinstalled}, so Flux uninstalls the release first` } : {}
    },
  }
}
