import { sleep, type Clock } from '../../base/clock.js'
import { GitHubError } from '../../forge/client.js'

const FIRST_PAUSE_MS = 1_000
/** A job's token has 1,000 requests an hour. */
const LONGEST_PAUSE_MS = 15_000

/** Asks GitHub until `look` gives something. A review may take longer than an outage or a rate limit does. */
export async function poll<T>(
  clock: Clock,
  signal: AbortSignal,
  look: () => Promise<T | undefined>,
): Promise<T> {
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(LONGEST_PAUSE_MS, pause * 1.25)) {
    await sleep(clock, pause, signal)
    try {
      const found = await look()
      if (found !== undefined) return found
    } catch (error) {
      if (!(error instanceof GitHubError && error.isPassing)) throw error
      await sleep(clock, error.retryAfterMs ?? 0, signal)
    }
  }
}
