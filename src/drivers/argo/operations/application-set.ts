import { partition } from 'es-toolkit/array'
import { Refusal } from '../../../base/errors.js'
import { count } from '../../../base/text.js'
import { Survey } from '../../../health/survey.js'
import { APPLICATION } from '../../../model/kinds.js'
import { describe, identityOf, refOf, type KubeObject } from '../../../model/objects.js'
import { matchesAny } from '../../../model/patterns.js'
import { succeeded, worstOf, type Verdict } from '../../../model/report.js'
import { proved } from '../../../verdict/check.js'
import { prove } from '../../../verdict/prove.js'
import type { Task } from '../../../target/task.js'
import { errorOf, refreshSet } from '../shared-refreshes.js'
import { awaitSuppliers } from '../suppliers.js'
import { argoOf, watchObject } from '../watched-app.js'

/** An ApplicationSet stands for its Applications. */
export async function applicationSet(task: Task): Promise<Verdict> {
  const { target, request } = task
  const argo = argoOf(task)
  const feed = await watchObject<KubeObject<{ strategy?: { type?: string } }>>(task)
  if (!feed.current) throw await argo.missing(target)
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

  const all = await argo.list({ ...APPLICATION, namespace: target.namespace })
  const own = all.filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp &&
      metadata.ownerReferences?.some(({ uid }) => uid === feed.last?.metadata.uid),
  )
  if (own.length === 0 && request.ifNoTargets === 'fail') {
    throw new Refusal('it generates no Application. If that is fine, set "if-no-targets: succeed".')
  }
  const [ignored, counted] = partition(
    own.map((app) => identityOf(refOf(app))),
    (ref) => matchesAny(request.ignoreResources, ref),
  )
  if (counted.length === 0 && request.ifNoTargets === 'fail')
    throw new Refusal(
      '"ignore-resources" leaves out all of its Applications. If that is fine, set "if-no-targets: succeed".',
    )
  task.publish({
    resources: ignored.map((ref) => ({
      ...ref,
      action: 'skipped',
      message: 'ignored by "ignore-resources"',
    })),
  })
  // Syncing every stage at once would defeat a RollingSync, which starts each when the one before is healthy.
  const isStaged =
    feed.last?.spec?.strategy?.type === 'RollingSync' &&
    ['sync', 'wait'].includes(request.operation) &&
    !request.dryRun
  const role = isStaged ? 'staged member' : 'member'
  const following = counted.flatMap(
    (ref) => task.followChild(ref, { role, expectations: [...task.expectations] }) ?? [],
  )
  task.noteDeployed(new Survey(new Map()))
  const verdicts = await Promise.all(following)
  const result = worstOf(verdicts.map((it) => it.result))
  const red = result !== 'succeeded' && verdicts.find((it) => it.result === result)
  if (red) return red
  const message = `${describe(target)}: its ${count(counted.length, 'Application')} succeeded.`
  if (verdicts.every((it) => it.proved === 'nothing')) return succeeded(message)
  return prove(
    task,
    [() => [proved('each of its Applications is proved', { showsApplied: true })]],
    () => message,
  )
}
