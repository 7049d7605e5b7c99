import { sleep } from '../../base/clock.js'
import { backoff } from '../http/api.js'
import type { Call, ServerClient } from './client.js'

const QUICKEST_MS = 1_000
const SLOWEST_MS = 8_000
/** A look that is slow, because there is much to read or the server is busy, is followed by a longer rest. */
const REST_PER_LOOK = 3
/** A fleet's polls would otherwise cost the server more than its syncs. */
const REST_PER_POLL_MS = 250

/** A stream that is opened again whenever it ends. Its failures are left to the polls to find and explain. */
export class Stream<T> {
  #isOpen = false
  /** The first and the last event since it was last opened. */
  #heard?: { first: number; last: number }

  constructor(
    private readonly client: ServerClient,
    private readonly call: Call,
    private readonly onResult: (result: T) => void,
  ) {}

  get isWorking(): boolean {
    return this.#isOpen && this.client.passesStreams
  }

  /** Whether it has flowed without a break from before a recent read until just now, so that nothing is stuck in it. */
  hasFlowedSince(readAt: number): boolean {
    const now = this.client.api.clock.now()
    const { first = Infinity, last = 0 } = this.#heard ?? {}
    return first < readAt && now - last < QUICKEST_MS && now - readAt < 2 * SLOWEST_MS
  }

  keepOpen(signal: AbortSignal): void {
    this.#reopen(signal).catch(() => {})
  }

  async #reopen(signal: AbortSignal): Promise<never> {
    const { client } = this
    const { clock } = client.api
    for (let failures = 0; ; failures++) {
      const openedAt = clock.now()
      this.#isOpen = true
      await client
        .stream<T>(this.call, signal, (result) => {
          client.passesStreams = true
          this.#heard = { first: this.#heard?.first ?? clock.now(), last: clock.now() }
          this.onResult(result)
        })
        .catch(() => {})
      this.#isOpen = false
      this.#heard = undefined
      if (clock.now() - openedAt > SLOWEST_MS) failures = 0
      await sleep(clock, backoff(failures), signal)
    }
  }
}

/**
 * Reads directly whenever a stream has been quiet. The server's streams cannot be resumed and may drop events, and
 * an ingress may hold back all of one or only its end, so no stream is relied on.
 */
export class Poll {
  #restMs = QUICKEST_MS
  #isLooking = false
  #cancel = (): void => {}

  constructor(
    private readonly client: ServerClient,
    private readonly signal: AbortSignal,
    /** Gives whether the stream was enough: it is working, and this look found nothing that it had missed. */
    private readonly look: () => Promise<boolean>,
    private readonly onFailure: (error: unknown) => void,
    private readonly stream?: Pick<Stream<never>, 'isWorking'>,
  ) {
    client.polls++
    signal.addEventListener('abort', () => (client.polls--, this.#cancel()))
    this.#lookAfter(QUICKEST_MS)
  }

  /** The stream brought something, and more may be stuck behind it. */
  heard(): void {
    this.#restMs = QUICKEST_MS
    if (!this.#isLooking) this.#lookAfter(QUICKEST_MS)
  }

  #lookAfter(ms: number, rested = 0): void {
    this.#cancel()
    if (this.signal.aborted) return
    this.#cancel = this.client.api.clock.after(ms - rested, () => {
      // Only now, since a stream shows that it works with its first event.
      const least = this.stream?.isWorking ? Math.min(this.client.polls * REST_PER_POLL_MS, SLOWEST_MS) : 0
      if (least > ms) this.#lookAfter(least, ms)
      else this.#look().catch(this.onFailure)
    })
  }

  async #look(): Promise<void> {
    const { clock } = this.client.api
    const startedAt = clock.now()
    this.#isLooking = true
    const wasEnough = await this.look()
    this.#isLooking = false
    this.#restMs = wasEnough ? Math.min(this.#restMs * 2, SLOWEST_MS) : QUICKEST_MS
    this.#lookAfter(Math.max(this.#restMs, Math.min((clock.now() - startedAt) * REST_PER_LOOK, SLOWEST_MS)))
  }
}
