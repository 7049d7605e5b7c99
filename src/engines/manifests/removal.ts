import { joinNames } from '../../base/text.js'
import { unifiedDiff } from '../../diff/object-diff.js'
import { tolerate } from '../../http/api-error.js'
import { Feed } from '../../kube/feed.js'
import { identityOf, keyOf, type KubeObject, type Ref } from '../../model/objects.js'
import { isSelected } from '../../model/patterns.js'
import type { ResourceReport } from '../../model/report.js'
import type { Request } from '../../model/request.js'
import { holdUp } from '../deletion.js'
import { awaiting, type Task } from '../task.js'
import { hasSyncOption, isKeptByHelm } from './annotations.js'
import { whyDataStays } from './data-loss.js'
import { isNamespace } from './items.js'
import { readLive } from './live.js'
import { byKind, byWave } from './order.js'
import { foreignOwnerOf, hasMarkOf } from './ownership.js'
import { otherReleasesIn, type Entry } from './record.js'

/** A tracked object that still exists, and is no longer wanted. */
export interface Removal {
  entry: Entry
  ref: Ref
  wave: number
  live: KubeObject
  /** Why it stays. */
  keptBecause?: string
  /** It is no longer this release's to track. */
  isDisowned?: boolean
}

type Propagation = 'Foreground' | 'Background'

/** Decides which of these entries may go. `inUse` are the namespaces that remaining objects live in. */
export async function planRemovals(
  task: Task,
  entries: readonly Entry[],
  why: 'Prune' | 'Delete',
  inUse: ReadonlySet<string>,
): Promise<Removal[]> {
  const found = await readLive(task.cluster, entries.map(identityOf))
  const removals = entries.flatMap((entry): Removal[] => {
    const live = found.get(keyOf(entry))
    return live
      ? [
          {
            entry,
            ref: identityOf(entry),
            wave: entry.wave ?? 0,
            live,
            ...protectionOf(task, entry, live, why),
          },
        ]
      : []
  })
  // Deleting a namespace would take along whatever is protected in it.
  const occupied = new Set([
    ...inUse,
    ...removals.flatMap(({ ref, keptBecause }) => (keptBecause ? ref.namespace : [])),
  ])
  const sparing = removals.map(async (removal) => {
    const { ref, keptBecause } = removal
    if (keptBecause || !isNamespace(ref)) return removal
    if (occupied.has(ref.name)) return { ...removal, keptBecause: 'this release still has objects in it' }
    const others = await otherReleasesIn(task, ref.name)
    return others.length > 0
      ? { ...removal, keptBecause: `other releases live in it: ${joinNames(others)}` }
      : removal
  })
  return Promise.all(sparing)
}

function protectionOf(
  task: Task,
  entry: Entry,
  live: KubeObject,
  why: 'Prune' | 'Delete',
): Pick<Removal, 'keptBecause' | 'isDisowned'> {
  const owner = foreignOwnerOf(task.target, live)
  if (!hasMarkOf(task.target, live) || (entry.uid && entry.uid !== live.metadata.uid)) {
    return {
      keptBecause: owner ? `it now belongs to ${owner}` : 'it is no longer the object that this release made',
      isDisowned: true,
    }
  }
  const keptBecause = owner ? `${owner} also manages it` : reasonToKeep(task.request, entry, live, why)
  return keptBecause ? { keptBecause } : {}
}

function reasonToKeep(
  request: Request,
  entry: Entry,
  live: KubeObject,
  why: 'Prune' | 'Delete',
): string | undefined {
  if (why === 'Prune' && !request.prune) return 'no longer in the manifests, and "prune" is off'
  if (!isSelected(request.resources, entry)) return 'it is outside "resources"'
  const option = ['Prune=false', 'Prune=confirm', `${why}=false`, `${why}=confirm`].find((it) =>
    hasSyncOption(live, it),
  )
  if (option) return `it is marked ${option}`
  if (isKeptByHelm(live)) return 'it is marked helm.sh/resource-policy: keep'
  return whyDataStays(request, live)
}

/** In the reverse of the order of applying, each step gone before the next. */
export async function removeInOrder(
  task: Task,
  removals: readonly Removal[],
  options: { propagation: Propagation; beforeStep: () => Promise<void>; onGone: (gone: Removal[]) => void },
): Promise<void> {
  // A namespace goes last whatever its wave, or it would take later steps' objects out of order.
  const namespaces = removals.filter(({ ref }) => isNamespace(ref))
  const steps = [
    namespaces,
    ...byWave(removals.filter(({ ref }) => !isNamespace(ref))).flatMap(byKind),
  ].reverse()
  for (const step of steps.filter((it) => it.length > 0)) {
    await options.beforeStep()
    await deleteAndWait(task, step, options.propagation)
    options.onGone(step)
  }
}

/** Deletes these very objects, not namesakes, and waits until they are gone. */
export async function deleteAndWait(
  task: Task,
  objects: readonly { ref: Ref; live: KubeObject }[],
  propagation: Propagation,
): Promise<void> {
  const { cluster, wakeup } = task
  const remove = async ({ ref, live }: (typeof objects)[number]): Promise<Feed[]> => {
    // Only what can own pods needs the garbage collector's slow foreground pass.
    const policy = live.spec === undefined ? 'Background' : propagation
    await cluster.delete(ref, { uid: live.metadata.uid, propagation: policy }).catch(tolerate(409))
    const feed = new Feed(cluster, ref, wakeup)
    await feed.reread()
    if (feed.current?.metadata.uid !== live.metadata.uid) return []
    await feed.follow(ref.namespace !== '')
    return [feed]
  }
  const uids = new Set(objects.map(({ live }) => live.metadata.uid))
  const feeds = (await Promise.all(objects.map(remove))).flat()
  await wakeup.until(() => {
    const left = feeds.flatMap(({ ref, current }) =>
      current && uids.has(current.metadata.uid) ? holdUp(ref, current) : [],
    )
    return left.length === 0 || awaiting(task, ...left)
  })
}

export function removalRow({ ref, live, keptBecause, wave }: Removal, withDiff = false): ResourceReport {
  const row = { ...ref, wave: wave || undefined }
  return keptBecause
    ? { ...row, action: 'skipped', message: keptBecause }
    : { ...row, action: 'pruned', diff: withDiff ? unifiedDiff(live, undefined) : undefined }
}
