const isReadingFiles = () => process.getActiveResourcesInfo().some((it) => /^(FSReq|CloseReq)/.test(it))

/** Lets all work run that waits for no timer. */
export async function settle() {
  do await new Promise((resolve) => setImmediate(resolve))
  while (isReadingFiles())
}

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
    if (!this.#fire(limit)) return false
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
    do await settle()
    while (!hasEnded && this.#fire(Infinity))
    return watched
  }

  #fire(limit) {
    let next
    for (const timer of this.#timers) if (!next || timer.at < next.at) next = timer
    if (!next || next.at > limit) return false
    this.#timers.delete(next)
    this.time = Math.max(this.time, next.at)
    next.call()
    return true
  }
}
