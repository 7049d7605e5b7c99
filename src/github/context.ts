import { readFileSync } from 'node:fs'
import type { Origin } from '../model/revisions.js'

export interface PullRequest {
  number: number
  state?: string
  updated_at?: string
  head: { sha: string; ref: string; repo?: { full_name?: string } | null }
}

export interface GitHubContext extends Origin {
  apiUrl: string
  serverUrl: string
  runId?: number
  eventName?: string
  /** The event's activity, such as `closed`. */
  activity?: string
  pullRequest?: PullRequest
  /** On a pull request, GITHUB_SHA is a merge commit that no required check looks at. */
  headSha?: string
}

export function readContext(env: NodeJS.ProcessEnv): GitHubContext {
  const event = (env.GITHUB_EVENT_PATH ? JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, 'utf8')) : {}) as {
    action?: string
    pull_request?: PullRequest
  }
  const serverUrl = env.GITHUB_SERVER_URL ?? 'https://github.com'
  const { GITHUB_REPOSITORY: repository, GITHUB_RUN_ID: runId, GITHUB_SHA: sha } = env
  return {
    actor: env.GITHUB_TRIGGERING_ACTOR ?? env.GITHUB_ACTOR ?? env.USER ?? 'gitops-sync',
    repository,
    sha,
    serverUrl,
    apiUrl: env.GITHUB_API_URL ?? 'https://api.github.com',
    runId: runId ? Number(runId) : undefined,
    runUrl: repository && runId ? `${serverUrl}/${repository}/actions/runs/${runId}` : undefined,
    eventName: env.GITHUB_EVENT_NAME,
    activity: event.action,
    pullRequest: event.pull_request,
    headSha: event.pull_request?.head.sha ?? sha,
  }
}

export function isFork({ pullRequest, repository }: GitHubContext): boolean {
  const source = pullRequest?.head.repo?.full_name
  return source !== undefined && source.toLowerCase() !== repository?.toLowerCase()
}
