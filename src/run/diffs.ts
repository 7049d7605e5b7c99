import { ARGO_DIFFABLES } from '../drivers/argo/diff/diffables.js'
import { diffEngine } from '../plans/diff/diff.js'
import { FLUX_DIFFABLES } from '../drivers/flux/diff/diffables.js'

export const DIFFABLES = [...ARGO_DIFFABLES, ...FLUX_DIFFABLES]

/** One engine has the diffs of both controllers, since a target of either may apply one of the other. */
export const diffOfEither = diffEngine(DIFFABLES)
