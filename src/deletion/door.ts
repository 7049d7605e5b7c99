import { Refusal } from '../base/errors.js'
import { hasStatus } from '../clients/http/api-error.js'
import { NotServed } from '../clients/kube/discovery.js'
import { Feed, type Patch } from '../clients/kube/feed.js'
import { identityOf, refOf, type KubeObject } from '../model/objects.js'
import type { IntentTo } from '../model/request.js'
import { controllerOf } from '../target/target.js'
import { awaiting, type Reach } from '../target/task.js'
import { holdUp } from './await-gone.js'
import type { Wait } from '../verdict/prove.js'
import { targetPolicy } from './cascade.js'
import { Guard } from './guard.js'

export type Propagation = 'Foreground' | 'Background'

/** An object that the guard did not let go, as it was then. */
export interface Kept {
  object: KubeObject
  why: string
}

/**
 * The one door for deletion. The request names the very version that the guard judged, so an object that has changed
 * since is judged again, and a namesake is left alone.
 */
export async function deleteGuarded(
  guard: Guard,
  read: KubeObject,
  propagation: Propagation = 'Background',
): Promise<Kept | undefined> {
  const { cluster } = guard
  const ref = identityOf(refOf(read))
  const { uid } = read.metadata
  for (
    let object: KubeObject | undefined = read;
    object && object.metadata.uid === uid;
    object = await cluster.get(ref)
  ) {
    const why = await guard.whyKept(object)
    if (why) return { object, why }
    if (object.metadata.deletionTimestamp) break
    // Only what can own pods needs the garbage collector's slow foreground pass.
    const policy = object.spec === undefined ? 'Background' : propagation
    try {
      await cluster.delete(ref, {
        uid,
        resourceVersion: object.metadata.resourceVersion,
        propagation: policy,
      })
      break
    } catch (error) {
      if (!hasStatus(error, 409) && !(error instanceof NotServed)) throw error
    }
  }
  return undefined
}

/** What the step has allowed a deletion of its target to take along. */
export type Consent = Pick<IntentTo<'delete'>, 'cascade' | 'pruneKinds'>

interface Deletion<T> {
  consent: Consent
  /** The object as its controller will find it. */
  foresee?: (object: T) => KubeObject

  /** What must be written to it first. */
  prepare?: (object: T) => Patch | undefined
  /** In place of a DELETE to Kubernetes. */
  send?: () => Promise<unknown>
}

/** Deletes the step's target, a controller's object, if what goes with it may go. A namesake is left alone. */
export async function deleteTarget<T extends KubeObject>(
  task: Reach & Wait,
  feed: Feed<T>,
  { consent, foresee = (it) => it, prepare, send }: Deletion<T>,
): Promise<void> {
  const uid = feed.current?.metadata.uid
  for (let object = feed.current; object && object.metadata.uid === uid; object = feed.current) {
    const { deletionTimestamp, resourceVersion } = object.metadata
    if (!deletionTimestamp && consent.cascade !== 'orphan') await refuseLoss(task, foresee(object), consent)
    const patch = prepare?.(object)
    try {
      const metadata = { ...patch?.metadata, resourceVersion }
      const prepared = patch ? await task.cluster.patch<T>(feed.ref, { ...patch, metadata }) : object
      if (patch) feed.accept(prepared)
      const judged = { uid, resourceVersion: prepared.metadata.resourceVersion }
      if (send) await send()
      else if (!deletionTimestamp)
        await task.cluster.delete(feed.ref, { ...judged, propagation: 'Background' })
      break
    } catch (error) {
      if (!hasStatus(error, 409, 404)) throw error
      await feed.reread()
    }
  }
  task.publish({ changed: true })
}

async function refuseLoss(reach: Reach, object: KubeObject, { pruneKinds }: Consent): Promise<void> {
  const target = await controllerOf(reach, object)
  const why = await new Guard(reach, targetPolicy(pruneKinds)).whyNotCascade({ target, occasion: 'delete' })
  if (why)
    throw new Refusal(
      `it was not deleted: ${why}. "cascade: orphan" would leave all of its resources.`,
      'blocked',
    )
}

/** Also waits until they are gone. Gives those that stay, by their place in `objects`. */
export async function deleteAndWait(
  task: Reach & Wait,
  guard: Guard,
  objects: readonly KubeObject[],
  propagation: Propagation,
): Promise<(Kept | undefined)[]> {
  const kept = await Promise.all(objects.map((object) => deleteGuarded(guard, object, propagation)))
  await awaitGone(
    task,
    objects.filter((_, index) => !kept[index]),
  )
  return kept
}

export async function awaitGone(task: Reach & Wait, objects: readonly KubeObject[]): Promise<void> {
  const { cluster, wakeup } = task
  const follow = async (object: KubeObject): Promise<{ feed: Feed; uid?: string }> => {
    const { uid, namespace } = object.metadata
    const feed = new Feed(cluster, identityOf(refOf(object)), wakeup)
    await feed.reread()
    if (feed.current?.metadata.uid === uid) await feed.follow(Boolean(namespace))
    return { feed, uid }
  }
  const going = await Promise.all(objects.map(follow))
  await wakeup.until(() => {
    const left = going.flatMap(({ feed: { ref, current }, uid }) =>
      current && current.metadata.uid === uid ? holdUp(ref, current) : [],
    )
    return left.length === 0 || awaiting(task, ...left)
  })
}
