import { getOctokit } from '@actions/github'
import { retry } from '@octokit/plugin-retry'
import { throttling } from '@octokit/plugin-throttling'

export type Octokit = ReturnType<typeof getOctokit>

/** A longer wait for a rate limit would hold up the job for the sake of a report. */
const LONGEST_WAIT_SECONDS = 15

export function createOctokit(token: string, baseUrl: string): Octokit {
  const waitIfBrief = (seconds: number, _options: unknown, _octokit: unknown, retries: number): boolean =>
    seconds <= LONGEST_WAIT_SECONDS && retries < 2
  const quiet = (): void => {}
  const options = {
    baseUrl,
    retry: { retries: 2 },
    throttle: { onRateLimit: waitIfBrief, onSecondaryRateLimit: waitIfBrief },
    log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
  }
  const octokit = getOctokit(token, options, retry, throttling)
  // The plugins count retries in an object that all requests share, so each would back off from where the last ended.
  octokit.hook.before('request', (call) => void (call.request = { ...call.request }))
  return octokit
}
