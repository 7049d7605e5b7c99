import type { Deployer } from '../../verdict/alterations.js'
import type { Application } from './application.js'
import { mayIgnore } from './ignored-differences.js'

export function deployerOf(app: () => Application): Deployer {
  return {
    names: /^argocd(-application)?-controller$/,
    isController: true,
    ignores: (object, path, by) => mayIgnore(app().spec.ignoreDifferences, object, path, by),
  }
}
