import { abortable, type Clock } from './clock.js'

/** Lets a target sleep until anything that it watches changes. */
export class Wakeup {
  #rung!: Promise<void>
  #wake!: () => void
  #alarm?: { at: number; cancel: () => void }
  #failure?: { error: unknown }

  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {
    this.#arm()
    signal.addEventListener('abort', () => this.#alarm?.cancel())
  }

  readonly ring = (): void => {
    this.#wake()
    this.#arm()
  }

  /** Only the earliest alarm is kept, so a check asks again each time that it runs. */
  ringAt(at: number): void {
    if (this.signal.aborted || (this.#alarm && this.#alarm.at <= at)) return
    this.#alarm?.cancel()
    const cancel = this.clock.after(Math.max(1, at - this.clock.now()), () => {
      this.#alarm = undefined
      this.ring()
    })
    this.#alarm = { at, cancel }
  }

  /** Whether the time has come; if not, wakes the sleeper when it does. */
  reached(at: number): boolean {
    if (this.clock.now() >= at) return true
    this.ringAt(at)
    return false
  }

  /** Runs work beside the sleeper, who wakes to its end or its error. */
  background(work: Promise<unknown>): void {
    work.then(this.ring, (error: unknown) => {
      this.#failure ??= { error }
      this.ring()
    })
  }

  /** Runs the check now and after every change, until it gives a value. */
  async until<T>(check: () => T | undefined | false | Promise<T | undefined | false>): Promise<T> {
    for (;;) {
      this.signal.throwIfAborted()
      if (this.#failure) throw this.#failure.error
      const rung = this.#rung
      const value = await check()
      if (value !== undefined && value !== false) return value
      await abortable(rung, this.signal)
    }
  }

  #arm(): void {
    this.#rung = new Promise((resolve) => (this.#wake = resolve))
  }
}
