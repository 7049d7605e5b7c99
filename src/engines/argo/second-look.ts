import { Lasting } from '../../base/lasting.js'
import { tolerate } from '../../http/api-error.js'
import type { WatchedApp } from './watched-app.js'

/** Has Argo CD compare once more when its word has stood alone for a while, since its caches can lag or miss a change. */
export class SecondLook {
  readonly #lasting: Lasting
  #state?: 'asked' | 'taken'

  constructor(
    private readonly app: WatchedApp,
    private readonly afterMs: number,
  ) {
    this.#lasting = new Lasting(app.task.wakeup, app.task.clock)
  }

  /** Whether the doubt has lasted, and outlived a new comparison. */
  confirms(doubt: boolean): boolean {
    if (!doubt && this.#state === 'taken') this.#state = undefined
    if (!this.#lasting.hasLasted('doubt', doubt, this.afterMs)) return false
    if (!this.#state) {
      this.#state = 'asked'
      const refreshing = this.app.refresh({ quietly: true }).catch(tolerate(403))
      this.app.task.wakeup.background(refreshing.then(() => (this.#state = 'taken')))
    }
    return this.#state === 'taken'
  }
}
