import { createHash } from 'node:crypto'
import type { GitHub } from './client.js'
import type { Octokit } from './octokit.js'

const PERMISSION = 'pull-requests: write'
/** GitHub's limit is 65,536 characters. The marker takes some, and bytes are never fewer. */
export const MOST_COMMENT_BYTES = 65_000

/** Names a step's comment without putting the user's text in a marker or a label. */
export function commentKey(name: string): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 16)
}

/** The event's pull request, or on a push the one that the commit came from. */
export async function findPullRequest(github: GitHub): Promise<number | undefined> {
  const { pullRequest, sha } = github.context
  if (pullRequest || !sha) return pullRequest?.number
  const { data } = await github.ask(PERMISSION, (octokit, repo) =>
    octokit.rest.repos.listPullRequestsAssociatedWithCommit({ ...repo, commit_sha: sha }),
  )
  return (data.find((it) => it.merge_commit_sha === sha) ?? data.find((it) => it.head.sha === sha) ?? data[0])
    ?.number
}

export function writeComment(
  github: GitHub,
  pullRequest: number,
  key: string,
  markdown: string,
  mayCreate = true,
): Promise<void> {
  const marker = `<!-- gitops-sync ${key} `
  const runId = github.context.runId ?? 0
  const body = `${marker}run ${runId} -->\n${markdown}`
  return github.ask(PERMISSION, async (octokit, repo) => {
    const comments = await octokit.paginate(octokit.rest.issues.listComments, {
      ...repo,
      issue_number: pullRequest,
      per_page: 100,
    })
    const marked = comments.filter((comment) => comment.body?.startsWith(marker))
    const author = marked.length > 0 ? await identityOf(octokit) : undefined
    const own = marked.find(
      ({ user }) =>
        user?.login.replace(/\[bot\]$/, '') === author?.login && (user?.type === 'Bot') === author?.isBot,
    )
    // A slow run of an earlier push must not write over a later one's report.
    const isOutdated = Number(/^\S+ \S+ \S+ run (\d+)/.exec(own?.body ?? '')?.[1]) > runId && runId > 0
    if (own && !isOutdated) await octokit.rest.issues.updateComment({ ...repo, comment_id: own.id, body })
    if (!own && mayCreate)
      await octokit.rest.issues.createComment({ ...repo, issue_number: pullRequest, body })
  })
}

/** A user's token answers /user. The job's token and an App's answer only through GraphQL. */
async function identityOf(octokit: Octokit): Promise<{ login: string; isBot: boolean }> {
  const user = await octokit.rest.users.getAuthenticated().catch((error: { status?: number }) => {
    if (error.status !== 403) throw error as Error
  })
  if (user) return { login: user.data.login, isBot: false }
  const asking = octokit.graphql<{ viewer: { login: string } }>('query { viewer { login } }')
  const login = await asking.then(
    ({ viewer }) => viewer.login,
    () => 'github-actions',
  )
  return { login: login.replace(/\[bot\]$/, ''), isBot: true }
}
