import type { Wakeup } from '../../base/wakeup.js'

/** Reads that a survey wants and cannot wait for. Each is made once, and its answer rings the wakeup. */
export class Lookups<T> {
  readonly #answers = new Map<string, { answer: T } | undefined>()

  constructor(private readonly wakeup: Wakeup) {}

  /** Undefined until it has answered. */
  get(key: string, read: () => Promise<T>): { answer: T } | undefined {
    if (this.#answers.has(key)) return this.#answers.get(key)
    this.#answers.set(key, undefined)
    this.wakeup.background(read().then((answer) => this.#answers.set(key, { answer })))
    return undefined
  }
}
