import { messageOf } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { describe, keyOf } from '../../model/objects.js'
import type { Verdict } from '../../model/report.js'
import type { ReleaseTask } from './options.js'
import type { Plan } from './plan.js'
import { Superseded } from './record.js'
import { planRemovals, removalRow, Remover, type Removal } from './fate.js'
import type { Waves } from './waves.js'

/** Hooks that left the manifests are not pruned, as in Argo CD, but stay tracked for `delete`. */
const isDoomed = ({ entry, keptBecause }: Removal): boolean => !keptBecause && !entry.hook
const isKept = ({ entry, keptBecause }: Removal): boolean => Boolean(keptBecause) && !entry.hook

export function warnOfKept(task: ReleaseTask, removals: readonly Removal[]): void {
  const kept = removals.filter(isKept).map(({ ref }) => describe(ref))
  if (kept.length > 0)
    task.warn(`${describe(task.target)}: no longer in the manifests, and not pruned: ${joinNames(kept)}.`)
}

/** Removes what left the manifests, once everything else is applied. */
export class Pruning {
  #removals: Removal[]

  constructor(
    private readonly task: ReleaseTask,
    private readonly plan: Plan,
    private readonly waves: Waves,
  ) {
    this.#removals = plan.removals
    this.#publish()
  }

  get stillTracked(): Set<string> {
    return new Set(this.#removals.flatMap((it) => (it.isGone || it.isDisowned ? [] : keyOf(it.ref))))
  }

  postpone(): void {
    const names = joinNames(this.#removals.filter(isDoomed).map(({ ref }) => describe(ref)))
    if (names)
      this.task.warn(
        `${describe(this.task.target)}: not pruned while a Rollout is paused: ${names}. An apply after its promotion prunes them.`,
      )
  }

  async run(): Promise<Verdict | undefined> {
    const { task, plan } = this
    try {
      // Looked at anew: an Application that this very run applied may have adopted one of them.
      const fresh = await planRemovals(
        task,
        this.#removals.filter(isDoomed).map(({ entry }) => entry),
        'prune',
        new Set(),
      )
      this.#removals = [...this.#removals.filter((it) => !isDoomed(it)), ...fresh]
      this.#publish()
      await new Remover(task, 'prune', this.#removals).remove(fresh, {
        propagation: 'Foreground',
        beforeStep: () => plan.record.confirmHeld(),
        afterStep: () => this.#publish(),
      })
      warnOfKept(task, fresh)
      return undefined
    } catch (error) {
      if (error instanceof Superseded || task.signal.aborted) throw error
      return {
        result: 'failed',
        proved: 'applied',
        message: `${describe(task.target)}: pruning failed: ${messageOf(error)}`,
      }
    }
  }

  #publish(): void {
    this.waves.otherRows = this.#removals
      .filter((it) => isKept(it) || it.isGone)
      .map((removal) => removalRow(removal))
    this.waves.publish()
  }
}
