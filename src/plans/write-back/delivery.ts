import { sleep } from '../../base/clock.js'
import { Refusal, Verbatim } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { short } from '../../model/revisions.js'
import type { Task } from '../../target/task.js'
import type { Git } from '../../clients/git/git.js'
import { PushInDoubt } from '../../clients/git/push.js'
import type { Draft } from './draft.js'
import type { Planner, CommitPlan } from './plan.js'
import { Tips } from '../../edit/tips.js'

/** A target that waits for a merge, and is told what that still takes. */
export type Waiter = Pick<Task, 'signal' | 'publish'>

/** `commit` is GitHub's signed copy, where that is what the branch got. */
export interface Sent extends Draft {
  /** Then the commit is not on the branch before that is merged. `note` says what a step that does not wait leaves. */
  pullRequest?: { url: string; note?: string; merged: (waiter: Waiter) => Promise<string> }
}

/**
 * The one step that changes the remote. Undefined if another push came first. It throws a PushInDoubt if it cannot
 * tell whether the commit has landed, and sends nothing once `signal` has aborted.
 */
export type Send = (draft: Draft, signal: AbortSignal) => Promise<Sent | undefined>

/** What Git has of a step's commits. */
export interface Delivered {
  /** Grows as branches take their commits. */
  sent: Sent[]
  /** It is on its way, or got no answer, so the branch may have it. */
  inDoubt?: Draft
}

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 4_000

/**
 * Sends what the planner drafts, and has it drafted anew on the new tips for as long as other pushes win.
 * `onChange` hears of each push at once, since the step may end before it does, and another branch may yet refuse.
 */
export async function deliver(
  { clock, signal, log }: Pick<Task, 'clock' | 'signal' | 'log'>,
  git: Git,
  planner: Planner,
  send: Send,
  onChange: (delivered: Delivered) => void,
): Promise<CommitPlan> {
  const sent: Sent[] = []
  const isDone = ({ branch }: Draft): boolean => sent.some((it) => it.branch === branch)
  for (let lost = 0; ; lost++) {
    const plan = await planner(new Tips(git)).catch((error: unknown) => {
      if (!(error instanceof Refusal) || sent.length === 0) throw error
      const pushed = joinNames(sent.map(({ commit, branch }) => `${short(commit)} for ${branch.name}`))
      throw new Verbatim(`${pushed} was pushed. As for the other branches: ${error.message}`, error.result)
    })
    for (const draft of plan.drafts.filter((it) => !isDone(it))) {
      signal.throwIfAborted()
      onChange({ sent, inDoubt: draft })
      const taken = await send(draft, signal).catch((error: unknown) => {
        if (!(error instanceof PushInDoubt)) onChange({ sent })
        throw error
      })
      if (taken) sent.push(taken)
      onChange({ sent })
      if (!taken) break
    }
    if (plan.drafts.every(isDone)) return plan

    log('another push came first, so the edit is made again')
    // At random, so that the losers do not meet again.
    await sleep(clock, Math.random() * Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** lost), signal)
  }
}
