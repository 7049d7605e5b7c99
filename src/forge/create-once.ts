import { setTimeout } from 'node:timers/promises'

const PAUSES_MS = [1_000, 4_000]

/**
 * GitHub may answer 5xx to a POST that took effect, so `create` is repeated only when `find` does not find its work.
 * `create` passes its argument on to the request, which turns off the client's own retries.
 */
export async function createOnce<T>(
  create: (once: { request: { retries: 0 } }) => Promise<T>,
  find: () => Promise<T | undefined>,
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await create({ request: { retries: 0 } })
    } catch (error) {
      const pause = PAUSES_MS[attempt]
      if (!pause || ((error as { status?: number }).status ?? 0) < 500) throw error
      await setTimeout(pause)
      const made = await find()
      if (made !== undefined) return made
    }
  }
}
