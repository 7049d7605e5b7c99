import { compact, uniq } from 'es-toolkit/array'
import type { MergeMethod } from '../model/inputs.js'
import type { GitHub, GitHubError } from './client.js'
import { tokenKindOf, type TokenKind } from './identity.js'

/** What a branch's rulesets and its classic protection demand, taken together. */
export interface Demands {
  signatures: boolean
  /** Also where only checks are demanded, since a commit that is pushed directly has none. */
  pullRequest: boolean
  /** Only certain users, teams and Apps may move the branch. */
  isRestricted: boolean
  reviews: number
  checks: string[]
}

export interface BranchRules {
  token: TokenKind
  /** Without the rulesets that the token may bypass. */
  ofPush: Demands
  ofMerge: Demands
  methods: MergeMethod[]
  allowsAutoMerge: boolean
  /** A queue merges by its own method, and with the repository's default message. */
  queue?: { dropsMessages: boolean }
}

interface Rule {
  type: string
  ruleset_id?: number
  parameters?: {
    required_approving_review_count?: number
    allowed_merge_methods?: string[]
    required_status_checks?: { context: string }[]
  }
}

interface Protection {
  requiresSignatures: boolean
  requiresLinearHistory: boolean
  requiredApprovingReviewCount: number | null
  requiredStatusCheckContexts: (string | null)[] | null
  viewerCanPush: boolean
}

interface Settings {
  autoMergeAllowed: boolean
  squashMergeAllowed: boolean
  mergeCommitAllowed: boolean
  rebaseMergeAllowed: boolean
  squashMergeCommitMessage: string
  mergeQueue: { configuration: { mergeMethod: string | null } | null } | null
  ref: { refUpdateRule: Protection | null } | null
}

const PERMISSION = 'contents: read'
const SETTINGS = `query($owner: String!, $repo: String!, $branch: String!, $ref: String!) {
  repository(owner: $owner, name: $repo) {
    autoMergeAllowed squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed squashMergeCommitMessage
    mergeQueue(branch: $branch) { configuration { mergeMethod } }
    ref(qualifiedName: $ref) {
      refUpdateRule {
        requiresSignatures requiresLinearHistory requiredApprovingReviewCount requiredStatusCheckContexts viewerCanPush
      }
    }
  }
}`
const NEED_PULL_REQUEST = ['pull_request', 'required_status_checks', 'merge_queue', 'workflows']

/** Any token that may read the repository may read these. */
export async function readBranchRules(github: GitHub, name: string, branch: string): Promise<BranchRules> {
  const [token, { repository: settings }, rulesets] = await Promise.all([
    tokenKindOf(github, name),
    github.query<{ repository: Settings }>(PERMISSION, name, SETTINGS, {
      branch,
      ref: `refs/heads/${branch}`,
    }),
    rulesetsOf(github, name, branch),
  ])
  const classic = rulesIn(settings.ref?.refUpdateRule)
  const all = [...classic, ...rulesets.all]
  const isLinear = all.some(({ type }) => type === 'required_linear_history')
  const allowed = compact([
    settings.squashMergeAllowed && 'squash',
    settings.mergeCommitAllowed && !isLinear && 'merge',
    settings.rebaseMergeAllowed && 'rebase',
  ] as const)
  const squashes = settings.mergeQueue?.configuration?.mergeMethod === 'SQUASH'
  return {
    token,
    ofPush: demandsOf([...classic, ...rulesets.binding]),
    ofMerge: demandsOf(all),
    methods: allowed.filter((it) =>
      all.every(({ parameters }) => parameters?.allowed_merge_methods?.includes(it) ?? true),
    ),
    allowsAutoMerge: settings.autoMergeAllowed,
    queue: settings.mergeQueue
      ? { dropsMessages: squashes && settings.squashMergeCommitMessage === 'BLANK' }
      : undefined,
  }
}

async function rulesetsOf(
  github: GitHub,
  name: string,
  branch: string,
): Promise<{ all: Rule[]; binding: Rule[] }> {
  const all = (await github
    .ask(
      PERMISSION,
      (octokit, repo) =>
        octokit.paginate(octokit.rest.repos.getBranchRules, { ...repo, branch, per_page: 100 }),
      name,
    )
    .catch((error: GitHubError) => {
      // A plan without rulesets answers 403, and a server without them 404.
      if (error.isPassing) throw error
      return []
    })) as Rule[]
  const bypassed: (number | undefined)[] = []
  for (const ruleset_id of uniq(compact(all.map((it) => it.ruleset_id)))) {
    const { data } = await github.ask(
      PERMISSION,
      (octokit, repo) => octokit.rest.repos.getRepoRuleset({ ...repo, ruleset_id }),
      name,
    )
    if (['always', 'exempt'].includes(data.current_user_can_bypass ?? '')) bypassed.push(ruleset_id)
  }
  return { all, binding: all.filter((it) => !bypassed.includes(it.ruleset_id)) }
}

/** Classic protection, in the terms of rulesets. */
function rulesIn(protection: Protection | null | undefined): Rule[] {
  if (!protection) return []
  const reviews = protection.requiredApprovingReviewCount ?? 0
  const checks = compact(protection.requiredStatusCheckContexts ?? []).map((context) => ({ context }))
  return compact([
    protection.requiresSignatures && { type: 'required_signatures' },
    protection.requiresLinearHistory && { type: 'required_linear_history' },
    !protection.viewerCanPush && { type: 'update' },
    reviews > 0 && { type: 'pull_request', parameters: { required_approving_review_count: reviews } },
    checks.length > 0 && { type: 'required_status_checks', parameters: { required_status_checks: checks } },
  ])
}

function demandsOf(rules: readonly Rule[]): Demands {
  const has = (...types: string[]): boolean => rules.some(({ type }) => types.includes(type))
  return {
    signatures: has('required_signatures'),
    pullRequest: has(...NEED_PULL_REQUEST),
    isRestricted: has('update'),
    reviews: Math.max(0, ...rules.map(({ parameters }) => parameters?.required_approving_review_count ?? 0)),
    checks: uniq(
      rules
        .flatMap(({ parameters }) => parameters?.required_status_checks ?? [])
        .map(({ context }) => context),
    ),
  }
}
