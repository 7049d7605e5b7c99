import type { Move } from '../model/proposal.js'
import type { GitHub } from './client.js'
import { currentPullRequest, findPullRequest } from './pull-request.js'

/** What merging the run's pull request does to its base branch. Undefined for a run that is about none. */
export async function pendingMerge(github: GitHub): Promise<Move | undefined> {
  const { pullRequest, pullRequestNumber, pullRequestHead, repository, eventName, sha } = github.context
  // Not that which a pushed commit came from, since it is merged already.
  const number = pullRequestHead ? await findPullRequest(github) : pullRequestNumber
  if (!number || !repository) return undefined
  const { base } = pullRequest?.number === number ? pullRequest : await currentPullRequest(github, number)
  if (!base) return undefined
  const isDefault = base.ref === base.repo?.default_branch
  // For any other event, GITHUB_SHA is a commit of the base.
  const isOwnEvent = eventName === 'pull_request' && pullRequest?.number === number
  return {
    url: repository,
    from: isDefault ? [base.ref, 'HEAD'] : [base.ref],
    to: isOwnEvent && sha ? sha : `refs/pull/${number}/merge`,
  }
}
