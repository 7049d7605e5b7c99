import { randomUUID } from 'node:crypto'
import { oneLine } from '../base/escape.js'
import { clip } from '../base/text.js'
import type { Result } from '../model/report.js'
import type { GitHub } from './client.js'
import { createOnce } from './create-once.js'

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

export function openCheck(github: GitHub, name: string, sha: string): Promise<number> {
  const external_id = randomUUID()
  const check = {
    name,
    external_id,
    head_sha: sha,
    status: 'in_progress',
    details_url: github.context.runUrl,
  } as const
  return github.ask('checks: write', ({ rest: { checks } }, repo) =>
    createOnce(
      async (once) => (await checks.create({ ...repo, ...check, ...once })).data.id,
      async () => {
        const { data } = await checks.listForRef({
          ...repo,
          ref: sha,
          check_name: name,
          filter: 'all',
          per_page: 100,
        })
        return data.check_runs.find((it) => it.external_id === external_id)?.id
      },
    ),
  )
}

export async function updateCheck(
  github: GitHub,
  id: number,
  output: { title: string; summary: string },
): Promise<void> {
  await github.ask('checks: write', (octokit, repo) =>
    octokit.rest.checks.update({ ...repo, check_run_id: id, output }),
  )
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

/** Safe to repeat: only the latest status of a name counts. */
export async function setStatus(
  github: GitHub,
  { name, sha }: { name: string; sha: string },
  result: Result | 'pending',
  message: string,
): Promise<void> {
  const state = result === 'pending' ? result : stateOf(result)
  const status = {
    sha,
    state,
    context: statusText(name, 255),
    description: statusText(message),
    target_url: github.context.runUrl,
  } as const
  await github.ask('statuses: write', (octokit, repo) =>
    octokit.rest.repos.createCommitStatus({ ...repo, ...status }),
  )
}
