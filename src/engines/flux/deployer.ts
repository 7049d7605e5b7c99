import type { Deployer } from '../../verdict/alterations.js'

/** Values of the marks by which an object, once made, is left to others. */
const HANDS_OFF = {
  'kustomize.toolkit.fluxcd.io/ssa': 'ifnotpresent',
  'helm.toolkit.fluxcd.io/driftDetection': 'disabled',
}

export const FLUX_DEPLOYER: Deployer = {
  names: /^(kustomize|helm)-controller$/,
  isController: true,
  ignores: ({ metadata }) => {
    const marks = { ...metadata.labels, ...metadata.annotations }
    return Object.entries(HANDS_OFF).some(([key, value]) => marks[key]?.toLowerCase() === value)
  },
}
