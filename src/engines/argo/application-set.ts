import { Refusal } from '../../base/errors.js'
import { count } from '../../base/text.js'
import { Feed } from '../../kube/feed.js'
import { missing } from '../../kube/missing.js'
import { APPLICATION } from '../../model/kinds.js'
import { describe, identityOf, refOf, type KubeObject } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import type { Task } from '../task.js'
import { errorOf, refreshSet } from './set-refresh.js'
import { awaitSuppliers } from './suppliers.js'

/** An ApplicationSet stands for its Applications. */
export async function applicationSet(task: Task): Promise<Verdict> {
  const { cluster, target, request, wakeup } = task
  const feed = new Feed<KubeObject<{ strategy?: { type?: string } }>>(cluster, target, wakeup)
  await feed.follow(false)
  if (!feed.current) throw await missing(cluster, target)
  await awaitSuppliers(task, feed, [])

  // A generator that reads Git may owe an Application to the commit that was just pushed.
  if (['sync', 'wait', 'refresh'].includes(request.operation) && !request.dryRun) {
    if ((await refreshSet(task, feed)) === 'forbidden')
      task.warn(
        `${describe(target)} could not be refreshed, so Applications that it has yet to create do not count.`,
      )
  }
  const error = errorOf(feed.current)
  if (error) throw new Refusal(error)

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
