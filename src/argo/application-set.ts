import { Refusal } from '../base/errors.js'
import { count } from '../base/text.js'
import { APPLICATION } from '../inputs/kinds.js'
import { tolerate } from '../kube/api-error.js'
import { Feed } from '../kube/feed.js'
import { missing } from '../kube/missing.js'
import {
  annotationOf,
  conditionOf,
  describe,
  identityOf,
  isTrue,
  refOf,
  type KubeObject,
} from '../kube/objects.js'
import { succeeded, type Verdict } from '../report/report.js'
import { awaiting, type Task } from '../run/task.js'

const REFRESH = 'argocd.argoproj.io/application-set-refresh'

/** An ApplicationSet stands for its Applications. */
export async function applicationSet(task: Task): Promise<Verdict> {
  const { cluster, target, request, wakeup } = task
  const feed = new Feed<KubeObject<{ strategy?: { type?: string } }>>(cluster, target, wakeup)
  await feed.follow(false)
  if (!feed.current) throw await missing(cluster, target)

  // A generator that reads Git may owe an Application to the commit that was just pushed.
  if (['sync', 'wait', 'refresh'].includes(request.operation) && !request.dryRun) {
    const hasFailed = (): boolean => isTrue(feed.current, 'ErrorOccurred')
    const wasFailing = hasFailed()
    const asked = await feed
      .update(() => ({ metadata: { annotations: { [REFRESH]: 'true' } } }))
      .catch(tolerate(403))
    if (!asked)
      task.warn(
        `${describe(target)} could not be refreshed, so Applications that it has yet to create do not count.`,
      )
    // A set that fails keeps the request, so an old failure stands if it is still there after the grace period.
    const blameAt = task.clock.now() + (wasFailing ? request.grace : 0)
    const isDone = (): boolean =>
      !asked || !annotationOf(feed.current, REFRESH) || (hasFailed() && wakeup.reached(blameAt))
    await wakeup.until(() => isDone() || awaiting(task, 'the ApplicationSet controller'))
  }
  if (isTrue(feed.current, 'ErrorOccurred'))
    throw new Refusal(conditionOf(feed.current, 'ErrorOccurred')?.message ?? 'it has an error.')

  const all = await cluster.list({ ...APPLICATION, namespace: target.namespace }, { metadataOnly: true })
  const own = all.filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp &&
      metadata.ownerReferences?.some(({ uid }) => uid === feed.last?.metadata.uid),
  )
  if (own.length === 0 && request.ifNoTargets === 'fail' && !task.isChild) {
    throw new Refusal('it generates no Application. If that is fine, set "if-no-targets: succeed".')
  }
  // Syncing every stage at once would defeat a RollingSync, which starts each when the one before is healthy.
  const isStaged =
    feed.last?.spec?.strategy?.type === 'RollingSync' &&
    ['sync', 'wait'].includes(request.operation) &&
    !request.dryRun
  const role = isStaged ? 'staged member' : 'member'
  for (const app of own)
    void task.followChild(identityOf(refOf(app)), {
      role,
      expectations: [...task.expectations],
    })
  const judges =
    ['sync', 'wait', 'status', 'rollback'].includes(request.operation) &&
    !request.dryRun &&
    request.wait !== 'none'
  return succeeded(
    `${describe(target)}: its ${count(own.length, 'Application')} succeeded.`,
    judges ? request.wait : 'nothing',
  )
}
