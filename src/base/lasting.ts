import type { Clock } from './clock.js'
import type { Wakeup } from './wakeup.js'

/** Times how long named conditions have held without a break. */
export class Lasting {
  readonly #since = new Map<string, number>()

  constructor(
    private readonly wakeup: Wakeup,
    private readonly clock: Clock,
  ) {}

  /** Wakes the sleeper when the condition will have lasted. */
  hasLasted(name: string, holds: boolean, ms: number): boolean {
    const since = this.#since.get(name) ?? this.clock.now()
    if (holds) this.#since.set(name, since)
    else this.#since.delete(name)
    return holds && this.wakeup.reached(since + ms)
  }
}
