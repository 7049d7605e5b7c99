import { messageOf, Refusal } from '../../base/errors.js'
import type { GitHub } from '../../forge/client.js'
import type { GitHubContext } from '../../forge/context.js'
import { currentPullRequest, findPullRequest } from '../../forge/pull-request.js'

/** The context with the whole pull request that a preview is for, which only its own events carry. */
export async function withPullRequest(github: GitHub): Promise<GitHubContext> {
  const { context } = github
  if (context.pullRequest) return context
  const refuse = (error: unknown): never => {
    throw new Refusal(`The pull request could not be read, so nothing was changed: ${messageOf(error)}.`)
  }
  const followsRun = context.eventName === 'workflow_run'
  const number =
    context.pullRequestNumber ?? (followsRun ? await findPullRequest(github).catch(refuse) : undefined)
  if (!number)
    throw new Refusal(
      'Operation "preview" needs a pull request, and this event has none. Set "pull-request". To clean up on a schedule, use "sweep".',
    )
  const current = await currentPullRequest(github, number).catch(refuse)
  // The run that is followed built one commit, and the pull request may have moved on since.
  const isOfThisHead = followsRun && (context.pullRequestHead ?? !context.pullRequestNumber)
  const sha = (isOfThisHead && context.headSha) || current.head.sha
  return {
    ...context,
    activity: undefined,
    headSha: sha,
    pullRequestNumber: number,
    pullRequest: { ...current, head: { ...current.head, sha } },
  }
}
