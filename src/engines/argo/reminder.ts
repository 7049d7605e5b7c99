import { tolerate } from '../../http/api-error.js'
import type { Task } from '../task.js'

/** How long the controller may be silent before it has probably missed something. A fleet keeps it busy for longer. */
export function patienceOf({ inFleet }: Task): number {
  return inFleet ? 15_000 : 3_000
}

/**
 * Argo CD's controller stores the reply to each of its own writes in its cache, even over a newer version.
 * A request written in between then goes unseen for minutes, unless any further write brings the cache up to date.
 */
export class Reminder {
  #sent = 0
  #dueAt?: number

  constructor(private readonly task: Task) {}

  /** To call from a check while the request is unanswered. The pauses double, since the controller may just be busy. */
  whileUnanswered(): undefined {
    const { clock, wakeup, cluster, target } = this.task
    this.#dueAt ??= clock.now() + patienceOf(this.task) * 2 ** this.#sent
    if (!wakeup.reached(this.#dueAt)) return undefined
    this.#dueAt = undefined
    this.#sent++
    // Argo CD has retired this field, and no parent or ApplicationSet compares it.
    const status = { observedAt: new Date(clock.now()).toISOString() }
    wakeup.background(cluster.patch(target, { status }).catch(tolerate(403, 404)))
    return undefined
  }
}
