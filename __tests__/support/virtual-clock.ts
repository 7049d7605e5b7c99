export const settle = () => new Promise((resolve) => setImmediate(resolve))

/** Time that moves only when told to, letting everything that a timer starts run before the next one. */
export class VirtualClock {
  #timers = new Set()

  constructor(public time = 0) {}

  now() {
    return this.time
  }

  after(ms, call) {
    const timer = { at: this.time + ms, call }
    this.#timers.add(timer)
    return () => this.#timers.delete(timer)
  }

  /** Fires the next timer, if it is due by `limit`. */
  async tick(limit = Infinity) {
    await settle()
    const [next] = [...this.#timers].sort((a, b) => a.at - b.at)
    if (!next || next.at > limit) return false
    this.#timers.delete(next)
    this.time = Math.max(this.time, next.at)
    next.call()
    await settle()
    return true
  }

  async advanceTo(time) {
    while (await this.tick(time));
    this.time = Math.max(this.time, time)
  }

  /** Moves on until the work ends. */
  async through(work) {
    let hasEnded = false
    const watched = work.finally(() => (hasEnded = true))
    watched.catch(() => {})
    await settle()
    while (!hasEnded && (await this.tick()));
    return watched
  }
}
