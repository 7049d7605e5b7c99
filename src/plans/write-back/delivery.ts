import { sleep } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import type { Task } from '../../target/task.js'
import type { Git } from '../../clients/git/git.js'
import { BranchRule, push } from '../../clients/git/push.js'
import type { Draft } from './draft.js'
import type { Author, CommitPlan } from './plan.js'
import { Tips } from '../../edit/tips.js'

export interface Sent extends Draft {
  /** Then the commit is not on the branch before that is merged. */
  pullRequest?: { url: string; merged: () => Promise<string> }
}

/** Undefined if another push came first. */
export type Send = (draft: Draft) => Promise<Sent | undefined>

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 4_000

export const pushDraft: Send = async (draft) => {
  const { repository, name } = draft.branch
  const hasLanded = await push(repository, draft.commit, name).catch((error: unknown) => {
    if (!(error instanceof BranchRule)) throw error
    const wayOut = 'Use "write-back: pull-request", or a "source-token" that may bypass the rule.'
    throw new Refusal(`${error.message} ${wayOut}`, error.result)
  })
  return hasLanded ? draft : undefined
}

/**
 * Sends what the author drafts, and has it drafted anew on the new tips for as long as other pushes win.
 * `onSent` hears of each at once, since another branch may yet refuse.
 */
export async function deliver(
  { clock, signal, log }: Pick<Task, 'clock' | 'signal' | 'log'>,
  git: Git,
  author: Author,
  send: Send,
  onSent: (sent: Sent) => void,
): Promise<CommitPlan> {
  const done = new Set<Draft['branch']>()
  for (let lost = 0; ; lost++) {
    const plan = await author(new Tips(git))
    for (const draft of plan.drafts.filter(({ branch }) => !done.has(branch))) {
      signal.throwIfAborted()
      const sent = await send(draft)
      if (!sent) break
      done.add(draft.branch)
      onSent(sent)
    }
    if (plan.drafts.every(({ branch }) => done.has(branch))) return plan
    log('another push came first, so the edit is made again')
    // At random, so that the losers do not meet again.
    await sleep(clock, Math.random() * Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** lost), signal)
  }
}
