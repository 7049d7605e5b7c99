import type { PendingMerge } from '../model/proposal.js'
import type { GitHub, GitHubError } from './client.js'
import { currentPullRequest, findPullRequest } from './pull-request.js'

/** Undefined for a run that is about no pull request and no merge queue. */
export async function pendingMerge(github: GitHub): Promise<PendingMerge | undefined> {
  const { pullRequest, pullRequestNumber, pullRequestHead, mergeGroup } = github.context
  const { repository, eventName, activity, sha } = github.context
  const into = (branch: string, byDefault: string | undefined): Omit<PendingMerge, 'commit'> => ({
    url: repository ?? '',
    from: branch === byDefault ? [branch, 'HEAD'] : [branch],
  })
  if (mergeGroup)
    return {
      ...into(mergeGroup.base, mergeGroup.defaultBranch),
      commit: () => Promise.resolve(mergeGroup.commit),
    }
  // Not that which a pushed commit came from, since it is merged already.
  const number = pullRequestHead ? await findPullRequest(github) : pullRequestNumber
  if (!number || !repository) return undefined
  const { base, head } =
    pullRequest?.number === number ? pullRequest : await currentPullRequest(github, number)
  if (!base) return undefined
  // For any other event, GITHUB_SHA is a commit of the base.
  const own = eventName === 'pull_request' && pullRequest?.number === number ? sha : undefined
  const commit = async (): Promise<string | undefined> => {
    // A closed pull request's commit may be a squash, and it has no merge ref.
    if (own && activity === 'closed') return own
    const found =
      (own && (await mergeOf(github, own, head.sha))) ??
      (await mergeOf(github, `refs/pull/${number}/merge`, head.sha))
    // Reading a pull request has GitHub make its merge commit.
    if (!found) await currentPullRequest(github, number)
    return found
  }
  return { ...into(base.ref, base.repo?.default_branch), commit }
}

/**
 * The commit of `ref`, if it merges `head`. GitHub moves the merge ref some time after a push, and leaves it behind
 * for good if the push conflicts.
 */
async function mergeOf(github: GitHub, ref: string, head: string): Promise<string | undefined> {
  const found = await github
    .ask('contents: read', (octokit, repo) => octokit.rest.repos.getCommit({ ...repo, ref, per_page: 1 }))
    .catch((error: GitHubError) => {
      if (error.status !== 422) throw error
    })
  return found?.data.parents.some(({ sha }) => sha === head) ? found.data.sha : undefined
}
