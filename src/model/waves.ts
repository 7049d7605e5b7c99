import { sumBy } from 'es-toolkit/math'
import { Refusal } from '../base/errors.js'
import { duration } from '../base/text.js'

/** Targets that start together, once those of the waves before are proved. */
export interface Wave {
  /** From 1. */
  number: number
  /** How long each of its targets must stay healthy. */
  bake: number
  /** The batches of one entry of `waves` share one. */
  budget: { tolerate: number }
}

/** What becomes of the targets' work when the step is red. */
export type OnRed = 'stop' | 'undo-failed' | 'undo-all'

export function onRedOf(rollbackOnFailure: boolean | 'all'): OnRed {
  return rollbackOnFailure === 'all' ? 'undo-all' : rollbackOnFailure ? 'undo-failed' : 'stop'
}

export function refuseLongBakes(waves: readonly { bake: number }[], timeout: number): void {
  const total = sumBy(waves, ({ bake }) => bake)
  if (total >= timeout)
    throw new Refusal(
      `The bakes of "waves" add up to ${duration(total)}, but "timeout" is ${duration(timeout)}, and covers the rollouts too.`,
    )
}
