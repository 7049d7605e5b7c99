import type { Move, Proposal } from '../../model/proposal.js'
import { isSameRepository } from '../../model/revisions.js'
import type { Task, Reach } from '../../target/task.js'

/** What `revision` asks for, or else the merge of the pull request that the run is about. */
export async function proposalFor(task: Task, asked: readonly Move[], isFound: boolean): Promise<Proposal> {
  const merge = await task.pendingMerge()
  if (task.goal.revisions.length === 0) return merge ? [merge] : []
  // A commit of the pull request does not reach what follows another branch.
  const isOwn = (move: Move): boolean => isFound && isSameRepository(move.url, merge?.url ?? '')
  return Promise.all(
    asked.map(async (move) => ({
      ...move,
      from: merge && isOwn(move) ? merge.from : await namesOf(task, move),
    })),
  )
}

/** A child may say `HEAD` where its parent names the branch. */
async function namesOf({ renderer }: Reach, { url, from }: Move): Promise<string[]> {
  const head = await Promise.resolve()
    .then(() => renderer.tools.git.repository(url).resolve('HEAD'))
    .catch(() => undefined)
  const names = head?.branch ? ['HEAD', head.branch] : []
  return from.some((name) => names.includes(name.replace(/^refs\/heads\//, ''))) ? names : from
}
