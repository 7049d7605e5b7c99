import { FIELD_MANAGER } from '../../clients/kube/cluster.js'
import { keyOf, refOf, type KubeObject } from '../../model/objects.js'
import { valueAt } from '../../model/paths.js'
import type { Deployer } from '../../verdict/alterations.js'

/** This step. The annotations by which it asks a child's controller to act bear its name too, but are no deploy. */
export function stepDeployer(manifests: readonly KubeObject[]): Deployer {
  const byKey = new Map(manifests.map((it) => [keyOf(refOf(it)), it]))
  return {
    names: new RegExp(`^${FIELD_MANAGER}$`),
    isController: false,
    ignores(object, path) {
      const manifest = byKey.get(keyOf(refOf(object)))
      return path[1] === 'annotations' && manifest !== undefined && valueAt(manifest, path) === undefined
    },
  }
}
