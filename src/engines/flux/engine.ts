import { Refusal } from '../../base/errors.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { alreadyGone } from '../deletion.js'
import { awaiting, type Task } from '../task.js'
import { readChain } from './chain.js'
import { deleteObject, isSuspensionInGit, setSuspended, suspend } from './lifecycle.js'
import { Link } from './link.js'
import { hasInventory, neverAcknowledges } from './objects.js'
import { reconcile } from './reconcile.js'
import { liveRevision } from './revisions.js'
import { status } from './status.js'
import { Upstream } from './upstream.js'

export async function fluxEngine(task: Task): Promise<Verdict> {
  const { operation } = task.request
  const target = await Link.open(task, task.target, operation === 'delete')
  if (operation === 'delete') return target.feed.current ? deleteObject(task, target) : alreadyGone(task)
  if (task.isChild && target.object.spec.suspend)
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
  if (operation === 'refresh' || !hasInventory(target.ref)) return fetchSources(task, target, resume)

  const wasSuspended = target.object.spec.suspend
  const verdict = await reconcile(task, target, resume)
  if (wasSuspended) task.publish({ changed: true })
  return verdict
}

async function mayBeResumedByGit(task: Task, target: Link): Promise<boolean> {
  return Boolean(target.object.spec.suspend) && isSuspensionInGit(task, target)
}

/** `refresh` of anything, and `sync` of a source or image kind, which is the last link of its own chain. */
async function fetchSources(task: Task, target: Link, resume?: () => Promise<boolean>): Promise<Verdict> {
  const chain = await readChain(task, target.object)
  const isSource = !hasInventory(target.ref)
  const previousRevision = liveRevision(target.object)
  const wasResumed = (await resume?.()) ?? false
  const upstream = new Upstream(
    task,
    target,
    isSource ? [...chain, target] : chain,
    (link) => task.request.withSource || link === target,
  )
  const isStarted = (): boolean => task.request.wait === 'none' && target.handshake !== undefined
  await task.wakeup.until(async () => {
    const awaited = await upstream.check()
    return !awaited || isStarted() || awaiting(task, awaited)
  })

  const revision = liveRevision(target.object)
  task.publish({
    previousRevision,
    revision,
    changed: wasResumed || (isSource && revision !== previousRevision),
  })
  if (isStarted()) return succeeded(`${target.label} was asked to reconcile, and "wait" is none.`)
  if (isSource)
    return succeeded(`${target.label} is ready${revision ? ` at ${short(revision)}` : ''}.`, 'healthy')
  return succeeded(`${target.label}: its source is at ${short(upstream.revision)}.`)
}
