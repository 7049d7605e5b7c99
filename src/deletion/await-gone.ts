import { compact } from 'es-toolkit/array'
import type { Refusal } from '../base/errors.js'
import { joinNames } from '../base/text.js'
import { tolerate } from '../clients/http/api-error.js'
import { NotServed } from '../clients/kube/discovery.js'
import { Feed, type ObjectSource } from '../clients/kube/feed.js'
import { conditionOf, describe, identityOf, type KubeObject, type Ref } from '../model/objects.js'
import { succeeded, type ResourceReport, type Verdict } from '../model/report.js'
import { pending, type Check } from '../verdict/check.js'
import { establish, type Stage, type Wait } from '../verdict/prove.js'

/** Most deletions are over before it is worth watching what they remove. */
const LOOK_CLOSER_MS = 1_000

/** Deleting twice is no error, but a misspelt name should not pass in silence. */
export function alreadyGone(task: Wait, absence: Refusal): Verdict {
  task.warn(absence.message)
  return succeeded(`${describe(task.target)} does not exist, so there was nothing to delete.`)
}

/** Waits until a controller's object is gone, naming what holds it up. `obstacle` is what the controller itself tells. */
export async function awaitDeletion<T extends KubeObject>(
  task: Wait,
  feed: Feed<T>,
  { resources, source }: { resources: Ref[]; source: ObjectSource | undefined },
  obstacle: (object: T) => Check | undefined,
): Promise<void> {
  const uid = feed.last?.metadata.uid
  const feeds = source
    ? resources.filter(({ kind }) => kind !== 'Secret').map((ref) => new Feed(source, ref, task.wakeup))
    : []
  // A kind whose CRD has gone already has nothing left to wait for.
  const follow = (it: (typeof feeds)[number]): Promise<unknown> =>
    it.follow(true).catch((error: unknown) => error instanceof NotServed || tolerate(403)(error))
  const send = (): Promise<unknown> => Promise.all(feeds.map(follow))
  const ask = { name: 'look closer', afterMs: LOOK_CLOSER_MS, send }
  const isGone: Stage = () => {
    const { current } = feed
    if (!current || current.metadata.uid !== uid) return []
    const remaining = [...feeds, feed].flatMap(({ ref, current }) =>
      current ? pending(`${describe(ref)} is gone`, holdUp(ref, current), { ask }) : [],
    )
    return compact([current.metadata.deletionTimestamp && obstacle(current), ...remaining])
  }
  await establish(task, [isGone])
  task.publish({ resources: await Promise.all(resources.map((ref) => rowAfter(source, ref))) })
}

async function rowAfter(source: ObjectSource | undefined, ref: Ref): Promise<ResourceReport> {
  const left = await source?.get(ref).then((object) => object ?? null, tolerate(403))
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
