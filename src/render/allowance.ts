import { Refusal } from '../base/errors.js'

export const MOST_BYTES = 32 * 1024 * 1024
const MOST_VALUES = 3_000_000
export const MOST_DEPTH = 200

export class OutOfTime extends Refusal {}

/** What is left of the limits for one whole input. Aliases and variables count as what they expand to. */
export class Allowance {
  #characters = MOST_BYTES
  #values = MOST_VALUES

  constructor(private readonly isLate = (): boolean => false) {}

  /** No timer can interrupt a parser, so it has to ask. */
  requireTime(place: string): void {
    if (this.isLate()) throw new OutOfTime(`${place}: "timeout" ran out while the manifests were being read.`)
  }

  get values(): number {
    return this.#values
  }

  /** Copies nothing, so a document that would fill the heap costs only the time to reach the limit. */
  spendOn(value: unknown, place: string, depth = 0): void {
    if (depth > MOST_DEPTH)
      throw new Refusal(`${place}: it contains itself, or is nested past the limit of ${MOST_DEPTH} levels.`)
    if (--this.#values < 0) throw tooManyValues(place)
    if (typeof value === 'string') this.spendCharacters(value.length, place)
    if (typeof value !== 'object' || value === null) return
    if (Array.isArray(value)) return value.forEach((item) => this.spendOn(item, place, depth + 1))
    for (const key of Object.keys(value)) {
      this.spendCharacters(key.length, place)
      this.spendOn((value as Record<string, unknown>)[key], place, depth + 1)
    }
  }

  spendCharacters(amount: number, place: string): void {
    if ((this.#characters -= amount) < 0)
      throw new Refusal(
        `${place}: the manifests pass the limit of 32 MiB here, once aliases and variables expand.`,
      )
  }
}

export function tooManyValues(place: string): Refusal {
  return new Refusal(`${place}: the manifests pass the limit of 3 million values here, once aliases expand.`)
}
