import { readFileSync } from 'node:fs'
import { oneLine } from '../base/escape.js'
import { repositoryOf, type Origin } from '../model/revisions.js'

export interface PullRequest {
  number: number
  state?: string
  updated_at?: string
  base?: { ref: string; repo?: { default_branch?: string } }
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
  /** Known for more events than `pullRequest` is. */
  pullRequestNumber?: number
  /** `owner:branch`, where the event tells no more of its pull request. */
  pullRequestHead?: string
  /** What the merge queue would make the tip of the branch `base`. */
  mergeGroup?: { commit: string; base: string; defaultBranch?: string }
  /** The commit that reports are about. Absent where only the pull request is known. */
  headSha?: string
}

interface WorkflowRun {
  event: string
  head_sha: string
  head_branch: string
  head_repository?: { owner: { login: string } } | null
}

interface Event {
  action?: string
  pull_request?: PullRequest
  issue?: { number: number; pull_request?: object }
  workflow_run?: WorkflowRun
  merge_group?: { head_sha: string; base_ref: string }
  repository?: { default_branch?: string }
}

export function readContext(env: NodeJS.ProcessEnv): GitHubContext {
  const event = (
    env.GITHUB_EVENT_PATH ? JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, 'utf8')) : {}
  ) as Event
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
    workflow: env.GITHUB_WORKFLOW && oneLine(env.GITHUB_WORKFLOW),
    eventName: env.GITHUB_EVENT_NAME,
    activity: event.action,
    pullRequest: event.pull_request,
    mergeGroup: event.merge_group && {
      commit: event.merge_group.head_sha,
      base: event.merge_group.base_ref.replace(/^refs\/heads\//, ''),
      defaultBranch: event.repository?.default_branch,
    },
    ...subjectOf(event, sha),
  }
}

/** For these events GITHUB_SHA is a merge commit or the default branch's tip, which no required check looks at. */
function subjectOf(
  { pull_request: pull, issue, workflow_run: run }: Event,
  sha: string | undefined,
): Pick<GitHubContext, 'headSha' | 'pullRequestNumber' | 'pullRequestHead'> {
  if (pull) return { headSha: pull.head.sha, pullRequestNumber: pull.number }
  if (issue?.pull_request) return { pullRequestNumber: issue.number }
  // The run's own list of pull requests is empty for a fork's, and may hold those of other repositories.
  if (run?.event.startsWith('pull_request') && run.head_repository)
    return { headSha: run.head_sha, pullRequestHead: `${run.head_repository.owner.login}:${run.head_branch}` }
  return { headSha: run?.head_sha ?? sha }
}

export function isFork({ pullRequest, repository }: GitHubContext): boolean {
  const source = pullRequest?.head.repo?.full_name
  return source !== undefined && source.toLowerCase() !== repository?.toLowerCase()
}

/** `owner/name`, if the URL is that of a repository on this GitHub. */
export function nameOnGitHub(url: string, { serverUrl }: GitHubContext): string | undefined {
  const [host = '', ...path] = repositoryOf(url).split('/')
  return path.length === 2 && `.${host}`.endsWith(`.${new URL(serverUrl).hostname}`)
    ? path.join('/')
    : undefined
}

/** As `nameOnGitHub`, but only for a URL that Git reaches with this GitHub's token. */
export function nameOfRemote(url: string, context: GitHubContext): string | undefined {
  return url.startsWith(`${new URL(context.serverUrl).origin}/`) ? nameOnGitHub(url, context) : undefined
}

/** The context of a step that names a pull request, which may be another than the event's. */
export function about(context: GitHubContext, number: number | undefined): GitHubContext {
  if (!number || number === context.pullRequestNumber) return context
  return { ...context, pullRequestNumber: number, pullRequest: undefined, activity: undefined }
}
