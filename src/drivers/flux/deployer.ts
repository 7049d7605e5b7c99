import type { Deployer } from '../../verdict/alterations.js'
import { markOn, ONCE } from './marks.js'

/** Values of the marks by which an object, once made, is left to others. */
const HANDS_OFF = { ...ONCE, 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' }

export const FLUX_DEPLOYER: Deployer = {
  names: /^(kustomize|helm)-controller$/,
  isController: true,
  ignores: (object) => markOn(object, HANDS_OFF) !== undefined,
}
