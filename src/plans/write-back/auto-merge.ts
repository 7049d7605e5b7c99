import { compact, difference, uniq } from 'es-toolkit/array'
import { ifRefused, Refusal, Verbatim } from '../../base/errors.js'
import { lifetime } from '../../base/lifetime.js'
import { joinNames } from '../../base/text.js'
import type { BranchRules } from '../../forge/branch-rules.js'
import { GitHubError } from '../../forge/client.js'
import type { MergeState, Merging, RequiredCheck } from '../../forge/merging.js'
import type { MergeMethod } from '../../model/inputs.js'
import { short } from '../../model/revisions.js'
import type { Waiter } from './delivery.js'
import { draftOn, type Draft } from './draft.js'
import { isOfAStep } from './message.js'
import { poll } from './poll.js'
import type { Forge } from './sender.js'

interface Order {
  draft: Draft
  /** The head that the step wrote. */
  written: string
  /** The head before that, which GitHub may show for a moment longer. */
  before?: string
  method: MergeMethod
  rules: BranchRules
}

/** UNSTABLE means that only checks which are not required have yet to pass. */
const MERGEABLE = ['CLEAN', 'UNSTABLE', 'HAS_HOOKS']
/** GitHub also refuses a write for a state that has changed since the last look. */
const MOST_REFUSALS = 3

/**
 * Brings one pull request to its merge. GitHub's own auto-merge stays on through later pushes and outlives a lost
 * runner, so a step that waits does the merge itself. Only a merge queue and `wait: none` need GitHub's.
 */
export class AutoMerge {
  readonly #waiters = new Set<Waiter>()
  readonly #life: AbortController
  readonly #url: string
  #merged?: Promise<string>
  #head: string
  /** The state in which the step turned GitHub's auto-merge on. */
  #handedOver?: MergeState
  #isTakenOver = false
  #refusals = 0

  constructor(
    private readonly forge: Forge,
    private readonly merging: Merging,
    private readonly order: Order,
    private readonly warn: (message: string) => void,
  ) {
    this.#life = lifetime(forge.signal)
    this.#url = merging.pull.url
    this.#head = order.written
  }

  /** The merge's commit. The pull request is merged only while some target still waits for it. */
  awaitedBy(waiter: Waiter): Promise<string> {
    this.#waiters.add(waiter)
    const leave = (): void => {
      this.#waiters.delete(waiter)
      if (this.#waiters.size === 0) this.#life.abort(waiter.signal.reason)
    }
    if (waiter.signal.aborted) leave()
    waiter.signal.addEventListener('abort', leave)
    const { signal } = this.#life
    return (this.#merged ??= this.#until(signal, () =>
      this.#advance(Boolean(this.order.rules.queue), signal),
    ))
  }

  /** For `wait: none`. Gives a sentence about where that leaves the pull request. */
  leaveOn(signal: AbortSignal): Promise<string> {
    return this.#until(signal, async () => {
      const commit = await this.#advance(true, signal)
      if (commit) return `It is merged, as ${short(commit)}.`
      return this.#handedOver && 'Auto-merge stays on, so it will deploy with no step watching.'
    })
  }

  #until(signal: AbortSignal, look: () => Promise<string | undefined>): Promise<string> {
    const { autoMerges, clock } = this.forge
    const watch = (): Promise<string> =>
      poll(clock, signal, look).catch((error: unknown) => {
        throw error instanceof GitHubError
          ? new Refusal(`${this.#url} was not merged, since ${error.message}.`, 'blocked')
          : error
      })
    return autoMerges.during(this.merging.pull, watch, () => !this.#isTakenOver)
  }

  /** One look, and at most one write. Gives the merge's commit once there is one. */
  async #advance(handsOver: boolean, signal: AbortSignal): Promise<string | undefined> {
    const { merging } = this
    const { method, rules } = this.order
    const state = await merging.read()
    if (state.mergeCommit) return state.mergeCommit
    if (state.isClosed) throw new Refusal(`${this.#url} was closed without being merged.`)
    if (state.head !== this.#head && state.head === this.order.before) return undefined
    await this.#refuseOtherHead(state)
    await this.#refuseLostCause(state)
    if (state.status === 'UNKNOWN' || state.isQueued) return undefined

    signal.throwIfAborted()
    if (!rules.queue && MERGEABLE.includes(state.status)) {
      await this.#refuseIfHeld(signal)
      await this.#write(merging.merge(state, method))
    } else if (!rules.queue && state.status === 'BEHIND') await this.#write(merging.updateBranch(state))
    else if (handsOver && !this.#handedOver) {
      await this.#refuseIfHeld(signal)
      if (state.hasAutoMerge || (await this.#write(merging.enableAutoMerge(state, method))))
        this.#handedOver = state
    }
    return undefined
  }

  /** A freeze may have begun, or a window closed, while it waited. The merge would then deploy later, unwatched. */
  async #refuseIfHeld(signal: AbortSignal): Promise<void> {
    await this.order.draft.refuseIfHeld?.().catch((error: unknown) => {
      throw error instanceof Refusal
        ? new Verbatim(`${this.#url} was not merged. ${error.message}`, error.result)
        : error
    })
    signal.throwIfAborted()
  }

  async #write(writing: Promise<void>): Promise<boolean> {
    try {
      await writing
      return true
    } catch (error) {
      if (!(error instanceof GitHubError) || error.isPassing || ++this.#refusals === MOST_REFUSALS)
        throw error
      return false
    }
  }

  /** A head that only brings the base branch in is still the step's own change. */
  async #refuseOtherHead({ head, messages }: MergeState): Promise<void> {
    if (head === this.#head) return
    if (await holdsOnly(this.merging, this.order.draft, head, 'as it is')) return void (this.#head = head)
    this.#isTakenOver = isOfAStep(messages.at(-1) ?? '')
    const who = this.#isTakenOver ? 'A later run has added' : 'Somebody has pushed'
    throw new Refusal(
      `${who} ${short(head)} to ${this.#url}, and the step merges only what it wrote.`,
      'blocked',
    )
  }

  async #refuseLostCause(state: MergeState): Promise<void> {
    const { draft, rules } = this.order
    if (state.status === 'DIRTY')
      throw new Refusal(
        `${this.#url} conflicts with ${draft.branch.name}. Run the step again, which opens another.`,
        'blocked',
      )
    const { removal } = state
    const hasLeftQueue = this.#handedOver && removal && removal.id !== this.#handedOver.removal?.id
    // A merge takes it out of the queue too, a moment before it shows as merged.
    if (hasLeftQueue && !state.isQueued && !/^merged?$/i.test(removal.reason ?? '')) {
      if (removal.beforeCommit) await this.#checksAt(removal.beforeCommit.oid, ' in the merge queue')
      throw new Refusal(
        `${this.#url} was taken out of the merge queue (${removal.reason ?? 'no reason given'}).`,
      )
    }
    const checks =
      state.status === 'BLOCKED' && !state.isQueued ? await this.#checksAt(state.head, '') : undefined
    const passed = (checks ?? []).flatMap(({ name, is }) => (is === 'passed' ? name : []))
    const open = checks
      ? difference(uniq([...rules.ofMerge.checks, ...checks.map(({ name }) => name)]), passed)
      : []
    const needs = compact([
      state.isQueued && 'its turn in the merge queue',
      state.awaitsReview && 'a review',
      ...open.map((name) => `the check "${name}"`),
    ])
    const awaiting = [
      `${this.#url} to be merged${needs.length > 0 ? `, which takes ${joinNames(needs)}` : ''}`,
    ]
    for (const waiter of this.#waiters) waiter.publish({ awaiting })
  }

  /** Refuses one that has failed. Undefined if the token may not read them. */
  async #checksAt(commit: string, where: string): Promise<RequiredCheck[] | undefined> {
    const checks = await this.merging.requiredChecks(commit).catch((error: unknown) => {
      if (!(error instanceof GitHubError) || error.isPassing) throw error
      this.warn(`A required check that fails will show only as a timeout, since ${error.message}.`)
    })
    const failed = (checks ?? []).flatMap(({ name, is }) => (is === 'failed' ? `"${name}"` : []))
    if (failed.length > 0)
      throw new Refusal(
        `${this.#url} was not merged: the required check ${joinNames(failed)} failed${where}.`,
      )
    return checks ?? undefined
  }
}

/** Whether a pull request's head differs from its base by the draft's edits, and by nothing else. */
export async function holdsOnly(
  merging: Merging,
  draft: Draft,
  head: string,
  when: 'as it is' | 'once it is added',
): Promise<boolean> {
  const { branch } = draft
  const edited = async (commit: string): Promise<string> =>
    (await draftOn(branch, commit, draft))?.commit ?? commit
  const compare = async (): Promise<boolean> => {
    const wanted = await edited(await merging.mergeBase(branch.name, head))
    const found = when === 'as it is' ? head : await edited(head)
    return (await branch.repository.treeOf(wanted)) === (await branch.repository.treeOf(found))
  }
  // The edit may not fit another's version of the file.
  return compare().catch(ifRefused(false))
}
