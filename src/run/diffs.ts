import { ARGO_DIFFABLES } from '../engines/argo/diff/diffables.js'
import { diffEngine } from '../engines/diff/engine.js'
import { FLUX_DIFFABLES } from '../engines/flux/diff/diffables.js'

export const DIFFABLES = [...ARGO_DIFFABLES, ...FLUX_DIFFABLES]

/** One engine has the diffs of both controllers, since a target of either may apply one of the other. */
export const diffOfEither = diffEngine(DIFFABLES)
