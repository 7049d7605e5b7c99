import { isDeepStrictEqual } from 'node:util'
import { isSameVersion } from '../../health/canary/steering.js'
import { isPromoted, pauseOf, type Rollout } from '../../health/rules/rollout.js'
import { imagesOf } from '../../model/images.js'
import { describe, refOf } from '../../model/objects.js'
import type { IntentTo } from '../../model/request.js'
import type { Task } from '../../target/task.js'
import type { Found } from './find.js'
import { Followed } from './followed.js'

/** Undefined if it is to be promoted. A timed pause is a running step, which a repeated promotion must not skip. */
export function whyNotToPromote({ rollout, isObserved }: Found, force: boolean): string | undefined {
  const pause = pauseOf(rollout)
  if (!isObserved) return 'its controller has not seen this version yet'
  if (rollout.status?.abort) return 'it is aborted'
  if (isPromoted(rollout) && !pause) return 'it is fully promoted'
  if (!pause || rollout.status?.promoteFull) return 'it is not paused'
  return pause === 'timed' && !force
    ? 'its pause ends by itself, and only "force" cuts that short'
    : undefined
}

/** Takes it past the pause at which it was found, and no other. Gives whether it did. */
export async function promote(
  task: Task,
  found: Found,
  { force, expectImages }: IntentTo<'promote'>,
): Promise<boolean> {
  const { rollout, workload, isMeant } = found
  const label = describe(refOf(rollout))
  const why = whyNotToPromote(found, force) ?? (!isMeant && 'it has none of the images of "expect-images"')
  if (why) return (task.log(`${label} is left alone: ${why}`), false)

  const isInFull = force && !isPromoted(rollout)
  const isDue = (now: Rollout): boolean =>
    isSameVersion(rollout, now) &&
    !now.status?.abort &&
    (isInFull
      ? !isPromoted(now) && !now.status?.promoteFull
      : pauseOf(now) !== undefined && isDeepStrictEqual(placeOf(now), placeOf(rollout)))
  const followed = await Followed.open(task, found)
  if (!(await followed.steer(isInFull ? 'promote-full' : 'resume', isDue)))
    return (task.log(`${label} is left alone: it has left its pause meanwhile`), false)
  if (!isInFull && isPausedTwice(rollout)) {
    // Argo CD's action clears the pause ahead of `spec.paused`, and in between the controller may pause anew.
    await followed.untilObserved((now) => pauseOf(now) === 'planned' || hasMovedOn(rollout, now))
    await followed.steer('resume', isDue)
  }
  const images = imagesOf(workload).join(', ')
  task.log(`promoted ${label} ${isInFull ? 'past all its steps' : 'past its pause'}, with ${images}`)
  if (task.goal.revisions.length === 0 && expectImages.length === 0)
    task.warn(
      `${label} was promoted as it stood, with ${images}. "revision" or "expect-images" ties a promotion to one version.`,
    )
  return true
}

/** Someone has set `spec.paused` while it stood at a planned pause. */
function isPausedTwice(rollout: Rollout): boolean {
  const unpaused = { ...rollout, spec: { ...rollout.spec, paused: false } }
  return pauseOf(rollout) === 'manual' && pauseOf(unpaused) === 'planned'
}

function hasMovedOn(before: Rollout, now: Rollout): boolean {
  const progressOf = ({ status }: Rollout): unknown => [
    status?.currentStepIndex,
    status?.blueGreen?.activeSelector,
    status?.abort,
  ]
  return !isDeepStrictEqual(progressOf(before), progressOf(now))
}

function placeOf({ status }: Rollout): unknown {
  return [status?.currentStepIndex, (status?.pauseConditions ?? []).map(({ reason }) => reason)]
}
