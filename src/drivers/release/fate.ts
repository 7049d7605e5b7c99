import { joinNames } from '../../base/text.js'
import { deleteAndWait, type Kept, type Propagation } from '../../deletion/door.js'
import { Guard } from '../../deletion/guard.js'
import { whyProtected, type DeletionPolicy } from '../../deletion/protection.js'
import { changeOf } from '../../diff/change.js'
import { isKind, VOLUME } from '../../model/kinds.js'
import { identityOf, keyOf, type KubeObject, type Ref } from '../../model/objects.js'
import { isSelected } from '../../model/patterns.js'
import type { ResourceReport } from '../../model/report.js'
import { NOT_OURS, releasePolicy } from './deletion-policy.js'
import { isNamespace } from './items.js'
import { readLive } from './live.js'
import type { ReleaseTask } from './options.js'
import { byKind, byWave } from './order.js'
import { hasMarkOf } from './ownership.js'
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
  isGone?: boolean
}

type Purpose = 'prune' | 'delete'

/**
 * Decides which of these entries are due to go, as far as each object shows. The guard has the last word.
 * `inUse` are the namespaces that remaining objects live in.
 */
export async function planRemovals(
  task: ReleaseTask,
  entries: readonly Entry[],
  purpose: Purpose,
  inUse: ReadonlySet<string>,
): Promise<Removal[]> {
  const { goal, options, target } = task
  const found = await readLive(task.cluster, entries.map(identityOf))
  const policy = releasePolicy(task, purpose)
  const whyUnwanted = (entry: Entry): string | undefined => {
    if (purpose === 'prune' && !options.prune) return 'no longer in the manifests, and "prune" is off'
    return isSelected(goal.resources, entry) ? undefined : 'it is outside "resources"'
  }
  const removals = entries.flatMap((entry): Removal | [] => {
    const live = found.get(keyOf(entry))
    if (!live) return []
    const isNamesake = Boolean(entry.uid && entry.uid !== live.metadata.uid)
    const keptBecause =
      policy.whyNotOwn(live) ?? (isNamesake ? NOT_OURS : (whyUnwanted(entry) ?? whyProtected(live, policy)))
    const isDisowned = isNamesake || !hasMarkOf(target, live)
    return { entry, ref: identityOf(entry), wave: entry.wave ?? 0, live, keptBecause, isDisowned }
  })
  const sparing = removals.map(async (removal) => {
    const { ref, keptBecause } = removal
    if (keptBecause || !isNamespace(ref)) return removal
    if (inUse.has(ref.name)) return { ...removal, keptBecause: 'this release still has objects in it' }
    const others = await otherReleasesIn(task, ref.name)
    return others.length > 0
      ? { ...removal, keptBecause: `other releases live in it: ${joinNames(others)}` }
      : removal
  })
  return Promise.all(sparing)
}

/** Takes what is due through the guard, and notes on each removal what became of it. */
export class Remover {
  readonly #going: Map<string, Ref>
  readonly #policy: DeletionPolicy

  constructor(
    private readonly task: ReleaseTask,
    purpose: Purpose,
    removals: readonly Removal[],
  ) {
    this.#going = new Map(
      removals.flatMap(({ ref, keptBecause }) => (keptBecause ? [] : [[keyOf(ref), ref]])),
    )
    this.#policy = releasePolicy(task, purpose, this.#going)
  }

  /** For a dry run: what the guard would say, were it all to happen now. */
  async foresee(removals: readonly Removal[]): Promise<void> {
    const guard = new Guard(this.task, this.#policy)
    const judge = async (removal: Removal): Promise<void> => {
      const why = await guard.whyKept(removal.live)
      if (why) this.#keep(removal, { object: removal.live, why })
    }
    for (const step of stepsOfRemoval(removals)) await Promise.all(step.map(judge))
  }

  /** Each step is gone before the next. */
  async remove(
    removals: readonly Removal[],
    options: { propagation: Propagation; beforeStep: () => Promise<void>; afterStep: () => void },
  ): Promise<void> {
    const { task } = this
    for (const step of stepsOfRemoval(removals)) {
      await options.beforeStep()
      const guard = new Guard(task, this.#policy)
      const outcomes = await deleteAndWait(
        task,
        guard,
        step.map(({ live }) => live),
        options.propagation,
      )
      step.forEach((removal, index) => {
        const kept = outcomes[index]
        if (kept) this.#keep(removal, kept)
        else removal.isGone = true
      })
      options.afterStep()
    }
  }

  #keep(removal: Removal, { object, why }: Kept): void {
    removal.keptBecause = why
    removal.isDisowned = !hasMarkOf(this.task.target, object)
    this.#going.delete(keyOf(removal.ref))
  }
}

export function isVolume(ref: Ref): boolean {
  return isKind(ref, VOLUME)
}

/** The reverse of the order of applying. Whatever their waves, namespaces follow their contents, and volumes their claims. */
function stepsOfRemoval(removals: readonly Removal[]): Removal[][] {
  const due = removals.filter(({ keptBecause }) => !keptBecause)
  const steps = [
    ...byWave(due.filter(({ ref }) => !isNamespace(ref) && !isVolume(ref)))
      .flatMap(byKind)
      .reverse(),
    due.filter(({ ref }) => isNamespace(ref)),
    due.filter(({ ref }) => isVolume(ref)),
  ]
  return steps.filter((step) => step.length > 0)
}

export function removalRow({ ref, live, keptBecause, wave }: Removal, withDiff = false): ResourceReport {
  const row = { ...ref, wave: wave || undefined }
  return keptBecause
    ? { ...row, action: 'skipped', message: keptBecause }
    : { ...row, action: 'pruned', ...(withDiff && changeOf('pruned', live, undefined)) }
}
