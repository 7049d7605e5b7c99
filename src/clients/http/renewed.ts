import type { Clock } from '../../base/clock.js'

const MOST_LEAD_MS = 30_000

/** Obtains a credential once for all concurrent requests, and again when it expires or is rejected. */
export class Renewed<Credential extends { expiresAt?: number }> {
  #pending?: Promise<Credential>
  #held?: { credential: Credential; renewAt: number }

  constructor(
    private readonly clock: Clock,
    private readonly obtain: () => Promise<Credential>,
  ) {}

  get(): Promise<Credential> {
    if (this.#held && this.clock.now() < this.#held.renewAt) return Promise.resolve(this.#held.credential)
    return (this.#pending ??= this.#renew().finally(() => (this.#pending = undefined)))
  }

  reject(credential: Credential): void {
    if (this.#held?.credential === credential) this.#held = undefined
  }

  async #renew(): Promise<Credential> {
    const credential = await this.obtain()
    const { expiresAt = Infinity } = credential
    this.#held = {
      credential,
      renewAt: expiresAt - Math.min(MOST_LEAD_MS, (expiresAt - this.clock.now()) / 5),
    }
    return credential
  }
}
