import { compact } from 'es-toolkit/array'

export type Conclusion = 'SUCCESS' | 'FAILURE' | undefined

/** The rules of `main`, and the repository's settings for merging. */
export class Rules {
  /** `all` holds for every branch. */
  signatures?: 'main' | 'all'
  pullRequest = false
  reviews = 0
  checks: string[] = []
  /** A pull request must have the tip of `main`. */
  isStrict = false
  /** Its method. */
  queue?: 'SQUASH' | 'MERGE'
  /** Classic protection, in place of a ruleset. */
  isClassic = false
  mayBypass = false
  allowsAutoMerge = true
  methods = ['SQUASH', 'MERGE', 'REBASE']
  squashMessage: 'BLANK' | 'COMMIT_MESSAGES' = 'BLANK'
  /** An Enterprise Server signs nothing until it is given a key. */
  signs = true

  /** How each required check ends. Undefined while it runs. */
  conclude: (where: 'pull' | 'queue') => Conclusion = () => 'SUCCESS'

  needsSignature(branch: string): boolean {
    return this.signatures === 'all' || this.signatures === branch
  }

  /** What a direct write to the branch would break, in GitHub's words. */
  violations(branch: string, isSigned: boolean): string[] {
    if (this.mayBypass) return []
    const isMain = branch === 'main'
    return compact([
      !isSigned && this.needsSignature(branch) && 'Commits must have verified signatures.',
      isMain && this.pullRequest && 'Changes must be made through a pull request.',
      isMain && this.queue && 'Changes must be made through the merge queue',
      ...this.checks.map((name) => isMain && `Required status check "${name}" is expected.`),
    ])
  }

  /** What Git's client is told of a push, which is never signed. Empty if it is taken. */
  refusalOfPush(branch: string): string {
    const lines = this.violations(branch, false).map((it) => `- ${it}`)
    const title = this.isClassic
      ? 'GH006: Protected branch update failed'
      : 'GH013: Repository rule violations found'
    return lines.length > 0 ? [`error: ${title} for refs/heads/${branch}.`, ...lines].join('\n\n') : ''
  }

  refusalOfWrite(branch: string, isSigned: boolean): string | undefined {
    const lines = this.violations(branch, isSigned)
    const title = this.isClassic ? 'Protected branch update failed' : 'Repository rule violations found'
    return lines.length > 0 ? [title, ...lines].join('\n\n') : undefined
  }

  /** As the REST API lists them. */
  ruleset(branch: string): object[] {
    const isMain = branch === 'main'
    const rules = compact([
      this.needsSignature(branch) && { type: 'required_signatures' },
      isMain &&
        this.pullRequest && {
          type: 'pull_request',
          parameters: {
            required_approving_review_count: this.reviews,
            dismiss_stale_reviews_on_push: false,
            require_code_owner_review: false,
            require_last_push_approval: false,
            required_review_thread_resolution: false,
          },
        },
      isMain &&
        this.checks.length > 0 && {
          type: 'required_status_checks',
          parameters: {
            required_status_checks: this.checks.map((context) => ({ context })),
            strict_required_status_checks_policy: this.isStrict,
          },
        },
      isMain && this.queue && { type: 'merge_queue' },
    ])
    return this.isClassic ? [] : rules.map((it) => ({ ...it, ruleset_id: 1 }))
  }

  /** As GraphQL shows classic protection. */
  refUpdateRule(branch: string): object | null {
    if (!this.isClassic || branch !== 'main') return null
    return {
      requiresSignatures: this.needsSignature(branch),
      requiresLinearHistory: false,
      requiredApprovingReviewCount: this.reviews,
      requiredStatusCheckContexts: this.checks,
      viewerCanPush: true,
    }
  }
}
