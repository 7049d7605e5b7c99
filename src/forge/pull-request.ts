import { GitHubError, type GitHub } from './client.js'
import type { PullRequest } from './context.js'

const PERMISSION = 'pull-requests: read'

export async function currentPullRequest(github: GitHub, pull_number: number): Promise<PullRequest> {
  return (await github.ask(PERMISSION, (octokit, repo) => octokit.rest.pulls.get({ ...repo, pull_number })))
    .data
}

/** Undefined if GitHub has none of this number, as after removing spam. */
export function pullRequestIfAny(github: GitHub, number: number): Promise<PullRequest | undefined> {
  return currentPullRequest(github, number).catch(async (error: GitHubError) => {
    if (error.status !== 404) throw error
    // A token that cannot see the repository gets 404 too, but also for this.
    await github.ask(PERMISSION, (octokit, repo) => octokit.rest.pulls.list({ ...repo, per_page: 1 }))
    return undefined
  })
}

/** The commit that reports are about. A comment's event names only its pull request, whose head has to be asked for. */
export async function headCommit(github: GitHub): Promise<string> {
  const { headSha, pullRequestNumber } = github.context
  if (headSha) return headSha
  if (!pullRequestNumber) throw new GitHubError('GITHUB_SHA is not set')
  return (await currentPullRequest(github, pullRequestNumber)).head.sha
}

/** The event's pull request, or else the one that its commit came from. */
export async function findPullRequest(github: GitHub): Promise<number | undefined> {
  const { pullRequestNumber, pullRequestHead: head, headSha: sha } = github.context
  if (pullRequestNumber || !sha) return pullRequestNumber
  const { data } = await github.ask<{ data: (PullRequest & { merge_commit_sha: string | null })[] }>(
    PERMISSION,
    (octokit, repo) =>
      head
        ? octokit.rest.pulls.list({ ...repo, head, state: 'all' })
        : octokit.rest.repos.listPullRequestsAssociatedWithCommit({ ...repo, commit_sha: sha }),
  )
  return (data.find((it) => it.merge_commit_sha === sha) ?? data.find((it) => it.head.sha === sha) ?? data[0])
    ?.number
}
