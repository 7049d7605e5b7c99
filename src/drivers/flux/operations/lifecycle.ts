import { Refusal } from '../../../base/errors.js'
import { awaitDeletion } from '../../../deletion/await-gone.js'
import { deleteTarget } from '../../../deletion/door.js'
import { KUSTOMIZATION } from '../../../model/kinds.js'
import { fluxApplierOf } from '../../../model/marks/flux.js'
import { conditionOf } from '../../../model/objects.js'
import { succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import type { Task, Reach } from '../../../target/task.js'
import { pending } from '../../../verdict/check.js'
import { whyAllStay } from '../fate.js'
import type { Wait } from '../../../verdict/prove.js'
import { inventoryOf, placementOf } from '../inventory.js'
import { hasInventory, isSuspended, reasonOf, type FluxObject } from '../objects.js'
import { isGit, noteFailing, pausePatch, suspenderOf, suspensionPatch } from '../suspension.js'
import type { WatchedObject } from '../watched-object.js'

/** Returns whether it changed anything. */
export async function setSuspended(
  task: Task,
  target: WatchedObject,
  suspend: boolean,
  reason?: string,
): Promise<boolean> {
  const isDone = (): boolean =>
    target.isSuspended === suspend && (!reason || reasonOf(target.object) === reason)
  if (isDone()) return false
  await refuseIfDeclared(task, target)
  await target.feed.update(() =>
    isDone() ? undefined : suspensionPatch(task, target.object, suspend, reason),
  )
  // A kind without the field drops it in silence.
  if (target.isSuspended !== suspend) throw new Refusal('this kind cannot be suspended.')
  return true
}

export async function suspend(
  task: Task,
  target: WatchedObject,
  { reason }: IntentTo<'suspend'>,
): Promise<Verdict> {
  const wasSuspended = target.isSuspended
  const changed = await setSuspended(task, target, true, reason)
  task.publish({ changed })
  if (!wasSuspended) await noteFailing(task, target)
  return succeeded(`${target.label} ${wasSuspended ? 'was already' : 'is'} suspended.`)
}

async function refuseIfDeclared(task: Reach, target: WatchedObject): Promise<void> {
  if (!isGit(await suspenderOf(task, target))) return
  const parent = fluxApplierOf(target.object, KUSTOMIZATION)?.name
  throw new Refusal(
    `Git declares its spec.suspend, so the Kustomization ${parent} would revert this. Change it in Git.`,
  )
}

export async function deleteObject(
  task: Reach & Wait,
  target: WatchedObject,
  intent: IntentTo<'delete'>,
): Promise<Verdict> {
  const { object, label, feed } = target
  const orphans = intent.cascade === 'orphan'
  const parent = fluxApplierOf(object, KUSTOMIZATION)?.name
  if (parent) task.warn(`${label}: the Kustomization ${parent} creates it again unless it also leaves Git.`)
  const whyAllAreLeft = !orphans && hasInventory(object) && whyAllStay(object, 'delete')
  if (whyAllAreLeft) task.warn(`${label}: Flux leaves its resources in place, since ${whyAllAreLeft}.`)

  // Flux removes nothing on behalf of a suspended object.
  await deleteTarget(task, feed, {
    consent: intent,
    prepare: (it: FluxObject) => (orphans && !isSuspended(it) ? pausePatch(it, true) : undefined),
  })
  if (intent.wait === 'none') return succeeded(`${label} is being deleted.`)
  const contents = {
    resources: inventoryOf(object) ?? [],
    source: placementOf(task, object).cluster,
  }
  await awaitDeletion(task, feed, contents, (current) => {
    const ready = conditionOf(current, 'Ready')
    return ready?.status === 'False' ? pending('Flux can delete it', `Flux (${ready.message})`) : undefined
  })
  return succeeded(`${label} is deleted.`)
}
