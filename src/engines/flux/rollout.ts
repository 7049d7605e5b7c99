import { conditionOf } from '../../model/objects.js'
import type { Contents } from './contents.js'
import { hasTaken, isAbout, isChecking, isReleasing } from './phase.js'

/** While Flux works, watches what is known to be of the wanted revision. Returns whether all of it is applied. */
export async function trackRollout(contents: Contents, revision: string | undefined): Promise<boolean> {
  const { object } = contents.owner
  const activity = conditionOf(object, 'Reconciling')
  const isAtWanted = activity?.observedGeneration === object.metadata.generation && isAbout(object, revision)
  if (object.kind === 'HelmRelease') {
    const isRolling = isAtWanted && isReleasing(object)
    if (isRolling)
      await Promise.all([contents.workloads.watch(), contents.hooks.note(activity?.lastTransitionTime)])
    // Between attempts the workloads are being rolled back, and say nothing about this revision.
    contents.track([...(isRolling ? contents.touched : []), ...contents.hooks.all])
    return false
  }
  const isApplied =
    isChecking(object, revision) ||
    (hasTaken(object, revision) && object.status?.observedGeneration === object.metadata.generation)
  // A pass that repeats the wanted revision leaves the workloads' clocks running.
  if (isApplied) contents.track(contents.refs)
  else if (!isAtWanted) contents.track([])
  return isApplied
}
