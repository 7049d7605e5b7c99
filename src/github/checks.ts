import { oneLine } from '../base/escape.js'
import { clip } from '../base/text.js'
import type { Result } from '../model/report.js'
import type { GitHub } from './client.js'

export const MOST_CHECK_BYTES = 65_535

/** Never `neutral` or `skipped`, which a required check lets through. */
const CONCLUSIONS = {
  succeeded: 'success',
  failed: 'failure',
  blocked: 'failure',
  unknown: 'failure',
  'timed-out': 'timed_out',
  cancelled: 'cancelled',
} as const

export function stateOf(result: Result): 'success' | 'failure' | 'error' {
  if (result === 'succeeded') return 'success'
  return result === 'cancelled' || result === 'unknown' ? 'error' : 'failure'
}

/** Statuses refuse characters of four bytes. */
export function statusText(text: string, most = 140): string {
  return clip(oneLine(text).replace(/[\u{10000}-\u{10ffff}]/gu, ''), most)
}

export async function openCheck(github: GitHub, name: string): Promise<number> {
  const { headSha = '', runUrl } = github.context
  const check = { name, head_sha: headSha, status: 'in_progress', details_url: runUrl } as const
  return (
    await github.ask('checks: write', (octokit, repo) => octokit.rest.checks.create({ ...repo, ...check }))
  ).data.id
}

export async function closeCheck(
  github: GitHub,
  id: number,
  result: Result,
  output: { title: string; summary: string },
): Promise<void> {
  const check = { check_run_id: id, status: 'completed', conclusion: CONCLUSIONS[result], output } as const
  await github.ask('checks: write', (octokit, repo) => octokit.rest.checks.update({ ...repo, ...check }))
}

export async function setStatus(
  github: GitHub,
  name: string,
  result: Result | 'pending',
  message: string,
): Promise<void> {
  const { headSha = '', runUrl } = github.context
  const state = result === 'pending' ? result : stateOf(result)
  const status = {
    sha: headSha,
    state,
    context: statusText(name, 255),
    description: statusText(message),
    target_url: runUrl,
  } as const
  await github.ask('statuses: write', (octokit, repo) =>
    octokit.rest.repos.createCommitStatus({ ...repo, ...status }),
  )
}
