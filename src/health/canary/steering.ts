import { isDeepStrictEqual } from 'node:util'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Feed, ObjectSource } from '../../clients/kube/feed.js'
import { refOf } from '../../model/objects.js'
import type { Rollout } from '../rules/rollout.js'

/** By the names of Argo CD's resource actions. */
export const ROLLOUT_ACTIONS = ['resume', 'promote-full', 'abort', 'retry'] as const
export type RolloutAction = (typeof ROLLOUT_ACTIONS)[number]

/** The port through which a Rollout is promoted, aborted and retried. */
export interface Steering {
  /**
   * Acts on the Rollout as it has just been read. Gives false if it is to be read again, and acted on if still due.
   * An adapter that cannot tie its write to that version asks `isStillDue` before it repeats a request.
   */
  act(rollout: Rollout, action: RolloutAction, isStillDue: () => Promise<boolean>): Promise<boolean>
}

/** The one way to write to a Rollout: only while its newest version `isDue`. Gives whether it was. */
export async function steer(
  steering: Steering,
  feed: Feed<Rollout, ObjectSource>,
  action: RolloutAction,
  isDue: (rollout: Rollout) => boolean,
): Promise<boolean> {
  const readIfDue = async (): Promise<Rollout | undefined> => {
    await feed.reread()
    return feed.current && isDue(feed.current) ? feed.current : undefined
  }
  let rollout = await readIfDue()
  if (!rollout) return false
  while (rollout && !(await steering.act(rollout, action, async () => Boolean(await readIfDue()))))
    rollout = await readIfDue()
  await feed.reread()
  return true
}

/** The hash trails a change of the template, and is all that tells of a template that is kept elsewhere. */
export function isSameVersion(a: Rollout, b: Rollout): boolean {
  const versionOf = ({ metadata, spec, status }: Rollout): unknown[] => [
    metadata.uid,
    spec?.template,
    spec?.workloadRef,
    status?.currentPodHash,
  ]
  return isDeepStrictEqual(versionOf(a), versionOf(b))
}

/** To the controller, a blue-green version whose pods are about to be scaled down is a rollback, and needs no analysis or pause. */
export function wouldRetrySkipPause({ spec, status }: Rollout): boolean {
  const { blueGreen } = spec?.strategy ?? {}
  return (
    blueGreen !== undefined &&
    blueGreen.abortScaleDownDelaySeconds !== 0 &&
    (status?.updatedReplicas ?? 0) > 0
  )
}

/** Each patch names the version that was read, so a repeat after a lost reply meets a conflict. */
export async function actInCluster(
  cluster: Cluster,
  rollout: Rollout,
  action: RolloutAction,
): Promise<boolean> {
  const metadata = { resourceVersion: rollout.metadata.resourceVersion }
  const unpauses = rollout.spec?.paused && (action === 'resume' || action === 'promote-full')
  const written = await (
    unpauses
      ? cluster.patch(refOf(rollout), { metadata, spec: { paused: false } })
      : cluster.patch(
          refOf(rollout),
          { metadata, status: statusFor(rollout, action) },
          { subresource: 'status' },
        )
  ).catch(tolerate(409))
  return written !== undefined && !unpauses
}

function statusFor({ status }: Rollout, action: RolloutAction): object {
  if (action === 'promote-full') return { promoteFull: true }
  if (action !== 'resume') return { abort: action === 'abort' }
  if (status?.canary?.currentStepAnalysisRunStatus?.status !== 'Inconclusive')
    return { pauseConditions: null }
  // The controller would repeat the analysis. With `controllerPause` left set, it would pass a pause that comes next.
  return {
    pauseConditions: null,
    controllerPause: false,
    currentStepIndex: (status.currentStepIndex ?? 0) + 1,
  }
}
