import { markOn, NO_DRIFT_DETECTION, ONCE } from '../../model/marks/flux.js'
import type { Deployer } from '../../verdict/alterations.js'

/** Values of the marks by which an object, once made, is left to others. */
const HANDS_OFF = { ...ONCE, ...NO_DRIFT_DETECTION }

export const FLUX_DEPLOYER: Deployer = {
  names: /^(kustomize|helm)-controller$/,
  isController: true,
  ignores: (object) => markOn(object, HANDS_OFF) !== undefined,
}
