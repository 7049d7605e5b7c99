import { JOB_USER, type User } from './call.js'
import type { GitData, StoredCommit } from './git-data.js'
import type { MergeOrder, Pull } from './pulls.js'
import type { Conclusion, Rules } from './rules.js'

/** What the merge queue checks. */
export const QUEUE_COMMIT = 'd'.repeat(40)

/** What GitHub makes of one pull request under the branch's rules, in the real repository. */
export class Merger {
  readonly base: string
  readonly head: string

  constructor(
    readonly pull: Pull,
    private readonly data: GitData,
    private readonly rules: Rules,
  ) {
    this.base = data.tipOf(pull.base?.ref ?? '') ?? ''
    this.head = pull.head.sha = data.tipOf(pull.head.ref ?? '') ?? pull.head.sha
  }

  commits(): StoredCommit[] {
    return this.data.log(`${this.base}..${this.head}`)
  }

  /** The job's own token starts no workflow. */
  conclusion(where: 'pull' | 'queue'): Conclusion {
    const starter = where === 'pull' ? this.pull.user : this.pull.queuedBy
    return starter?.login === JOB_USER.login ? undefined : this.rules.conclude(where)
  }

  awaitsReview(): boolean {
    return (this.pull.approvals ?? 0) < this.rules.reviews
  }

  status(): string {
    const { data, rules, pull } = this
    if (pull.state !== 'open') return 'UNKNOWN'
    if (!data.mergedTree(this.base, this.head)) return 'DIRTY'
    if (rules.isStrict && !data.contains(this.head, this.base)) return 'BEHIND'
    const isUnsigned = rules.needsSignature('main') && !this.commits().every(({ sha }) => data.isSigned(sha))
    const isUnchecked = rules.checks.length > 0 && this.conclusion('pull') !== 'SUCCESS'
    return isUnsigned || isUnchecked || this.awaitsReview() ? 'BLOCKED' : 'CLEAN'
  }

  merge({ mergeMethod, commitBody }: MergeOrder): void {
    const { data, rules, pull, base, head } = this
    const tree = data.mergedTree(base, head) ?? ''
    const own = this.commits().filter(({ parents }) => parents.length === 1)
    const listed = own.map(({ message }) => `* ${message}`).join('\n\n')
    const write = (parents: string[], message: string, isSigned = rules.signs, at = tree): string =>
      data.writeCommit(at, parents, message, pull.user?.login ?? '', isSigned)
    const body = commitBody ?? (rules.squashMessage === 'BLANK' ? '' : listed)
    const commit =
      mergeMethod === 'MERGE'
        ? write([base, head], `Merge pull request #${pull.number}`)
        : mergeMethod === 'SQUASH'
          ? write([base], `${String(pull.title)} (#${pull.number})\n\n${body}`)
          : own.reduce(
              (tip, { sha, message }) => write([tip], message, false, data.mergedTree(base, sha)),
              base,
            )
    data.setBranch(pull.base?.ref ?? '', commit)
    Object.assign(pull, { state: 'closed', merged_at: new Date().toISOString(), merge_commit_sha: commit })
  }

  updateBranch({ login }: User): void {
    const { data, base, head } = this
    const commit = data.writeCommit(
      data.mergedTree(base, head) ?? '',
      [head, base],
      "Merge branch 'main'",
      login,
      this.rules.signs,
    )
    data.setBranch(this.pull.head.ref ?? '', commit)
  }

  leaveQueue(reason: string): void {
    const { pull } = this
    const removals = (pull.removals ??= [])
    removals.push({ id: `removal-${removals.length}`, reason, beforeCommit: { oid: QUEUE_COMMIT } })
    pull.queuedBy = undefined
  }

  /** One move of auto-merge or the queue. As on GitHub, auto-merge takes whatever head it finds. */
  advance(): void {
    const { pull, rules } = this
    if (pull.queuedBy) {
      const conclusion = this.conclusion('queue')
      if (conclusion) this.leaveQueue(conclusion === 'SUCCESS' ? 'merged' : 'failed_checks')
      if (conclusion === 'SUCCESS') this.merge({ mergeMethod: rules.queue ?? 'MERGE' })
    } else if (pull.auto_merge && pull.order && this.status() === 'CLEAN') {
      if (rules.queue) pull.queuedBy = pull.auto_merge.enabled_by
      else this.merge(pull.order)
      pull.auto_merge = null
    }
  }
}
