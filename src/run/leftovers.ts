import { messageOf } from '../base/errors.js'
import type { Leftover, Task } from '../target/task.js'
import { aside } from '../verdict/prove.js'
import { endLeftover } from './drivers.js'
import type { Run } from './run.js'

/** Of the runner's 7.5 s after a cancel, the rest is for the summary. */
const CLEANUP_MS = 4_500

/** What one target has started in the cluster, and has not seen end. */
export class Leftovers {
  readonly #all = new Set<Leftover>()

  constructor(
    private readonly run: Run,
    private readonly label: string,
  ) {}

  /** Gives what to call once it has ended. */
  note(leftover: Leftover): () => void {
    this.#all.add(leftover)
    this.run.noteLeftover(leftover)
    return () => {
      this.#all.delete(leftover)
      this.run.forgetLeftover(leftover)
    }
  }

  async terminate(taskWithin: (signal: AbortSignal) => Task): Promise<void> {
    if (this.#all.size === 0) return
    const { run } = this
    const { signal, release } = run.deadline(CLEANUP_MS, false)
    const task = aside(taskWithin(signal))
    await Promise.all([...this.#all].map((leftover) => endLeftover(task, leftover)))
      .then(() => this.#all.forEach((leftover) => run.forgetLeftover(leftover)))
      .catch((error: unknown) =>
        run.warn(`${this.label}: could not confirm that its work has ended (${messageOf(error)}).`),
      )
      .finally(release)
  }

  warn(): void {
    if (this.#all.size === 0) return
    this.run.warn(
      `${this.label}: what this run started is still running in the cluster. "on-cancel: terminate" would end it.`,
    )
  }
}
