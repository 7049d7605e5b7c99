import { joinNames } from '../base/text.js'
import { hasStatus, tolerate } from '../http/api-error.js'
import type { Cluster } from '../kube/cluster.js'
import { Feed, type Patch } from '../kube/feed.js'
import { missing } from '../kube/missing.js'
import { conditionOf, describe, identityOf, type KubeObject, type Ref } from '../model/objects.js'
import { succeeded, type ResourceReport, type Verdict } from '../model/report.js'
import { awaiting, type Task } from './task.js'

/** Most deletions are over before it is worth watching what they remove. */
const LOOK_CLOSER_MS = 1_000

/** Deleting twice is no error, but a misspelt name should not pass in silence. */
export async function alreadyGone(task: Task): Promise<Verdict> {
  task.warn((await missing(task.cluster, task.target)).message)
  return succeeded(`${describe(task.target)} does not exist, so there was nothing to delete.`)
}

/** Deletes the object that the feed shows, in the state that `prepare` leaves it in, and no namesake made since. */
export async function deleteAsRead<T extends KubeObject>(
  task: Task,
  feed: Feed<T>,
  prepare: (object: T) => Patch | undefined,
): Promise<void> {
  const uid = feed.current?.metadata.uid
  for (;;) {
    await feed.update((object) => (object && object.metadata.uid === uid ? prepare(object) : undefined))
    const { metadata } = feed.current ?? {}
    if (!metadata || metadata.uid !== uid || metadata.deletionTimestamp) break
    try {
      await task.cluster.delete(feed.ref, {
        uid,
        resourceVersion: metadata.resourceVersion,
        propagation: 'Background',
      })
      break
    } catch (error) {
      if (!hasStatus(error, 409)) throw error
      await feed.reread()
    }
  }
  task.publish({ changed: true })
}

/** Waits until a controller's object is gone, naming what holds it up. `check` may throw, or add a reason of its own. */
export async function awaitDeletion<T extends KubeObject>(
  task: Task,
  feed: Feed<T>,
  contents: { resources: Ref[]; cluster: Cluster | undefined },
  check: (object: T) => string | undefined,
): Promise<void> {
  const { resources, cluster } = contents
  const uid = feed.last?.metadata.uid
  const feeds = cluster ? resources.map((ref) => new Feed(cluster, ref, task.wakeup)) : []
  const lookCloserAt = task.clock.now() + LOOK_CLOSER_MS
  await task.wakeup.until(() => {
    const { current } = feed
    if (!current || current.metadata.uid !== uid) return true
    const reason = current.metadata.deletionTimestamp && check(current)
    const idle = task.wakeup.reached(lookCloserAt)
      ? feeds.filter((it) => !it.isFollowing && it.ref.kind !== 'Secret')
      : []
    for (const it of idle) task.wakeup.background(it.follow(true).catch(tolerate(403)))
    const remaining = feeds.flatMap((it) => (it.current ? holdUp(it.ref, it.current) : []))
    return awaiting(task, ...(reason ? [reason] : []), ...remaining, holdUp(feed.ref, current))
  })
  task.publish({ resources: await Promise.all(resources.map((ref) => fateOf(cluster, ref))) })
}

async function fateOf(cluster: Cluster | undefined, ref: Ref): Promise<ResourceReport> {
  const left = await cluster?.get(ref).then((object) => object ?? null, tolerate(403))
  if (left === undefined) return { ...identityOf(ref), action: 'unknown', message: 'cannot be read' }
  return {
    ...identityOf(ref),
    ...(left && !left.metadata.deletionTimestamp
      ? { action: 'skipped', message: 'left in place' }
      : { action: 'pruned' }),
  }
}

/** What to say of an object that has not gone yet. */
export function holdUp(ref: Ref, object: KubeObject): string {
  const finalizers = joinNames(object.metadata.finalizers ?? [])
  const content = conditionOf(object, 'NamespaceFinalizersRemaining')
  const why =
    content?.status === 'True' ? content.message : finalizers && `held by the finalizers ${finalizers}`
  return `${describe(ref)} to be deleted${why ? ` (${why})` : ''}`
}
