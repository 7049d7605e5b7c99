import { sleep } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import type { Ref } from '../../model/objects.js'
import type { Move, PendingMerge, Proposal } from '../../model/proposal.js'
import { isSameRepository } from '../../model/revisions.js'
import type { Task, Reach } from '../../target/task.js'

/** What `revision` asks for, or else the merge of the pull request that the run is about. */
export async function proposalFor(task: Task, asked: readonly Move[], isFound: boolean): Promise<Proposal> {
  const merge = await task.pendingMerge()
  if (task.goal.revisions.length === 0)
    return merge
      ? [{ url: merge.url, from: merge.from, to: await task.shared(MergeCommit).of(task, merge) }]
      : []
  // A commit of the pull request does not reach what follows another branch.
  const isOwn = (move: Move): boolean => isFound && isSameRepository(move.url, merge?.url ?? '')
  return Promise.all(
    asked.map(async (move) => ({
      ...move,
      from: merge && isOwn(move) ? merge.from : await namesOf(task, move),
    })),
  )
}

const PAUSES_MS = [1_000, 2_000, 4_000, 8_000, 15_000]

/** One wait for GitHub's merge commit, for all the targets of a step. */
class MergeCommit {
  #commit?: Promise<string>

  constructor(private readonly taskFor: (target: Ref) => Task) {}

  of({ target }: Reach, merge: PendingMerge): Promise<string> {
    return (this.#commit ??= this.#await(this.taskFor(target), merge))
  }

  async #await({ clock, signal }: Task, merge: PendingMerge): Promise<string> {
    for (const pause of [0, ...PAUSES_MS]) {
      if (pause > 0) await sleep(clock, pause, signal)
      const commit = await merge.commit()
      if (commit) return commit
    }
    throw new Refusal(
      "GitHub has no merge commit of the pull request's head. The head may conflict with the base, or a later push has replaced it.",
      'unknown',
    )
  }
}

/** A child may say `HEAD` where its parent names the branch. */
async function namesOf({ renderer }: Reach, { url, from }: Move): Promise<string[]> {
  const head = await Promise.resolve()
    .then(() => renderer.tools.git.repository(url).resolve('HEAD'))
    .catch(() => undefined)
  const names = head?.branch ? ['HEAD', head.branch] : []
  return from.some((name) => names.includes(name.replace(/^refs\/heads\//, ''))) ? names : from
}
