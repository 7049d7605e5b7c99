import { createHash } from 'node:crypto'
import type { GitHub } from './client.js'
import { createOnce } from './create-once.js'
import { identityOf } from './identity.js'

const PERMISSION = 'pull-requests: write'
/** GitHub's limit is 65,536 characters. The marker takes some, and bytes are never fewer. */
export const MOST_COMMENT_BYTES = 65_000

/** Names a step's comment without putting the user's text in a marker or a label. */
export function commentKey(name: string): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 16)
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
    const { issues } = octokit.rest
    const thread = { ...repo, issue_number: pullRequest }
    const findOwn = async (): Promise<{ id: number; body?: string } | undefined> => {
      const comments = await octokit.paginate(issues.listComments, { ...thread, per_page: 100 })
      const marked = comments.filter((comment) => comment.body?.startsWith(marker))
      const author = marked.length > 0 ? await identityOf(octokit) : undefined
      return marked.find(
        ({ user }) =>
          user?.login.replace(/\[bot\]$/, '') === author?.login && (user?.type === 'Bot') === author?.isBot,
      )
    }
    const own = await findOwn()
    // A slow run of an earlier push must not write over a later one's report.
    const isOutdated = Number(/^\S+ \S+ \S+ run (\d+)/.exec(own?.body ?? '')?.[1]) > runId && runId > 0
    if (own && !isOutdated) await issues.updateComment({ ...repo, comment_id: own.id, body })
    if (!own && mayCreate)
      await createOnce<unknown>((once) => issues.createComment({ ...thread, body, ...once }), findOwn)
  })
}
