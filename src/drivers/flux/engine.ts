import { Refusal } from '../../base/errors.js'
import { missing } from '../../clients/kube/missing.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { alreadyGone } from '../../deletion/await-gone.js'
import type { Task } from '../../target/task.js'
import { hasInventory, neverAcknowledges } from './objects.js'
import { fetchSources } from './operations/fetch.js'
import { deleteObject, setSuspended, suspend } from './operations/lifecycle.js'
import { reconcile } from './operations/reconcile.js'
import { status } from './operations/status.js'
import { isGit, showSuspension, suspenderOf } from './suspension.js'
import { WatchedObject } from './watched-object.js'

export async function fluxEngine(task: Task): Promise<Verdict> {
  const { operation } = task.request
  const target = await WatchedObject.open(task, task.target, operation === 'delete')
  if (operation === 'delete')
    return target.feed.current
      ? deleteObject(task, target)
      : alreadyGone(task, await missing(task.cluster, task.target))
  await showSuspension(task, target)
  if (task.isChild && target.isSuspended)
    return succeeded(`${target.label} is suspended, and was not awaited.`)
  if (operation === 'suspend') return suspend(task, target)

  const resume = operation === 'resume' ? () => setSuspended(task, target, false) : undefined
  const mayBeSuspended =
    operation === 'resume' ||
    operation === 'status' ||
    (hasInventory(target.ref) && (operation === 'refresh' || (await mayBeResumedByGit(task, target))))
  target.requireActive(mayBeSuspended)
  if (neverAcknowledges(target.object)) {
    if (task.request.revision.length > 0)
      throw new Refusal('"revision" cannot be proven: this kind reconciles nothing.')
    task.publish({ changed: (await resume?.()) ?? false })
    return succeeded(
      `${target.label} exists. This kind takes no reconcile request, so there was nothing to wait for.`,
    )
  }
  if (operation === 'status') return status(task, target)
  if (!['sync', 'wait', 'resume', 'refresh'].includes(operation)) throw new Error(`Flux has no ${operation}.`)
  if (operation === 'refresh' || !hasInventory(target.ref)) return fetchSources(task, target, resume)

  const wasSuspended = target.isSuspended
  const verdict = await reconcile(task, target, resume)
  if (wasSuspended) task.publish({ changed: true })
  return verdict
}

async function mayBeResumedByGit(task: Task, target: WatchedObject): Promise<boolean> {
  return target.isSuspended && isGit(await suspenderOf(task, target))
}
