import { once } from 'es-toolkit/function'
import type * as GraphQL from 'graphql'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import { breaches } from './breaches.js'
import type { Fields, User } from './call.js'
import type { GitData } from './git-data.js'
import { Merger, QUEUE_COMMIT } from './merger.js'
import type { MergeOrder, Pull } from './pulls.js'
import type { Rules } from './rules.js'

/** What one token finds. */
export interface View {
  user: User
  rules: Rules
  pulls: Map<number, Pull>
  /** Undefined if the token cannot see it. */
  dataOf(repository: string): GitData | undefined
  may(permission: string, level: 'read' | 'write'): boolean
}

interface PullInput extends MergeOrder {
  id?: string
  pullRequestId?: string
  expectedHeadOid?: string
}

interface CommitInput {
  branch: { repositoryNameWithOwner: string; branchName: string }
  expectedHeadOid: string
  message: { headline: string; body?: string }
  fileChanges: { additions: { path: string; contents: string }[]; deletions: { path: string }[] }
}

/** An error of GitHub's own, as opposed to one of the schema's. */
class Refused extends Error {
  constructor(
    message: string,
    readonly type = 'UNPROCESSABLE',
  ) {
    super(message)
  }
}

/** Loaded on demand, since most tests never ask. */
const published = once(() => {
  const require = createRequire(import.meta.url)
  const graphql = require('graphql') as typeof GraphQL
  const file = fileURLToPath(
    new URL('../../node_modules/@octokit/graphql-schema/schema.json', import.meta.url),
  )
  const schema = graphql.buildClientSchema(
    JSON.parse(readFileSync(file, 'utf8')) as GraphQL.IntrospectionQuery,
    { assumeValid: true },
  )
  return { graphql, schema }
})

/** Runs a request against GitHub's published schema, which checks the query, its variables and each value of the reply. */
export function answerGraphQL({ query, variables }: Fields, view: View): object {
  const { graphql, schema } = published()
  const rootValue = { ...queries(view), ...mutations(view) }
  const { data, errors } = graphql.graphqlSync({
    schema,
    rootValue,
    source: String(query),
    variableValues: variables as Fields,
  })
  const told = errors?.map(({ message, originalError: cause }) => {
    if (cause instanceof Refused) return { message, type: cause.type }
    breaches.push(`GraphQL: ${message}`)
    return { message }
  })
  return { data, errors: told }
}

function need(view: View, permission: string, level: 'read' | 'write'): void {
  if (!view.may(permission, level)) throw new Refused('Resource not accessible by integration', 'FORBIDDEN')
}

function dataOf(view: View, repository: string): GitData {
  const data = view.dataOf(repository)
  if (!data)
    throw new Refused(`Could not resolve to a Repository with the name '${repository}'.`, 'NOT_FOUND')
  return data
}

function mergerOf(view: View, number: number): Merger {
  need(view, 'pull-requests', 'read')
  const pull = view.pulls.get(number)
  if (!pull)
    throw new Refused(`Could not resolve to a PullRequest with the number of ${number}.`, 'NOT_FOUND')
  return new Merger(pull, dataOf(view, pull.head.repo?.full_name ?? ''), view.rules)
}

function queries(view: View): object {
  const { rules } = view

  return {
    viewer: { login: view.user.login },
    repository({ owner, name }: { owner: string; name: string }) {
      dataOf(view, `${owner}/${name}`)
      return {
        autoMergeAllowed: rules.allowsAutoMerge,
        squashMergeAllowed: rules.methods.includes('SQUASH'),
        mergeCommitAllowed: rules.methods.includes('MERGE'),
        rebaseMergeAllowed: rules.methods.includes('REBASE'),
        squashMergeCommitMessage: rules.squashMessage,
        mergeQueue: ({ branch }: Fields) =>
          branch === 'main' && rules.queue ? { configuration: { mergeMethod: rules.queue } } : null,
        ref: ({ qualifiedName }: { qualifiedName: string }) => ({
          refUpdateRule: rules.refUpdateRule(qualifiedName.replace('refs/heads/', '')),
        }),
        pullRequest: ({ number }: { number: number }) => pullNode(mergerOf(view, number), rules),
        object: ({ oid }: { oid: string }) => ({
          __typename: 'Commit',
          statusCheckRollup: () => checksAt(view, oid),
        }),
      }
    },
  }
}

/** Beside each required check, it has an earlier run of it that failed, and one that is not required. */
function checksAt(view: View, oid: string): object | null {
  need(view, 'checks', 'read')
  const isQueue = oid === QUEUE_COMMIT
  const pull = [...view.pulls.values()].findLast((it) => (isQueue ? it.removals : it.head.sha === oid))
  if (!pull) return null
  const conclusion = mergerOf(view, pull.number).conclusion(isQueue ? 'queue' : 'pull')
  const nodes = [
    {
      __typename: 'StatusContext',
      context: 'coverage',
      isRequired: false,
      state: 'FAILURE',
      createdAt: '2026-01-01T00:00:00Z',
    },
    ...view.rules.checks.flatMap((name) => [
      {
        __typename: 'CheckRun',
        name,
        isRequired: true,
        conclusion: 'FAILURE',
        startedAt: '2026-01-01T00:00:00Z',
      },
      { __typename: 'CheckRun', name, isRequired: true, conclusion, startedAt: '2026-01-01T00:01:00Z' },
    ]),
  ]
  return { contexts: { nodes, pageInfo: { hasNextPage: false } } }
}

function pullNode(merger: Merger, rules: Rules): object {
  const { pull } = merger
  return {
    id: `PR_${pull.number}`,
    state: pull.merged_at ? 'MERGED' : String(pull.state).toUpperCase(),
    headRefOid: merger.head,
    mergeStateStatus: () => merger.status(),
    reviewDecision: rules.reviews === 0 ? null : merger.awaitsReview() ? 'REVIEW_REQUIRED' : 'APPROVED',
    isInMergeQueue: Boolean(pull.queuedBy),
    mergeCommit: pull.merged_at ? { oid: pull.merge_commit_sha } : null,
    autoMergeRequest: pull.auto_merge,
    commits: () => ({
      nodes: merger
        .commits()
        .map(({ message, parents }) => ({ commit: { message, parents: { totalCount: parents.length } } })),
    }),
    timelineItems: {
      nodes: (pull.removals ?? [])
        .slice(-1)
        .map((it) => ({ __typename: 'RemovedFromMergeQueueEvent', ...it })),
    },
  }
}

function mutations(view: View): object {
  const { rules, user } = view
  const onPull =
    (act: (merger: Merger, input: PullInput) => void) =>
    ({ input }: { input: PullInput }): object => {
      need(view, 'contents', 'write')
      const merger = mergerOf(view, Number((input.pullRequestId ?? input.id)?.replace('PR_', '')))
      if (merger.pull.state !== 'open') throw new Refused('Pull request is closed')
      if ((input.expectedHeadOid ?? merger.head) !== merger.head)
        throw new Refused('Head branch was modified. Review and try the merge again.')
      if (input.mergeMethod && !rules.queue && !rules.methods.includes(input.mergeMethod))
        throw new Refused(
          `Merge method ${input.mergeMethod.toLowerCase()} merging is not allowed on this repository`,
        )
      act(merger, input)
      return {}
    }
  return {
    createCommitOnBranch: ({ input }: { input: CommitInput }) => commitOnBranch(view, input),
    mergePullRequest: onPull((merger, input) => {
      if (rules.queue) throw new Refused('Changes must be made through the merge queue')
      if (merger.status() !== 'CLEAN' && !rules.mayBypass)
        throw new Refused('Repository rule violations found')
      merger.merge(input)
    }),
    enablePullRequestAutoMerge: onPull((merger, order) => {
      if (!rules.allowsAutoMerge)
        throw new Refused('Pull request Auto merge is not allowed for this repository')
      if (!rules.queue && merger.status() === 'CLEAN')
        throw new Refused('Pull request Pull request is in clean status')
      Object.assign(merger.pull, { order, auto_merge: { enabled_by: user } })
    }),
    disablePullRequestAutoMerge: onPull(({ pull }) => {
      if (!pull.auto_merge) throw new Refused("Can't disable auto-merge for this pull request.")
      pull.auto_merge = null
    }),
    dequeuePullRequest: onPull((merger) => {
      if (!merger.pull.queuedBy) throw new Refused('Pull request is not in the queue')
      merger.leaveQueue('manual')
    }),
    updatePullRequestBranch: onPull((merger) => merger.updateBranch(user)),
  }
}

function commitOnBranch(view: View, { branch, expectedHeadOid, message, fileChanges }: CommitInput): object {
  need(view, 'contents', 'write')
  const data = dataOf(view, branch.repositoryNameWithOwner)
  const tip = data.tipOf(branch.branchName)
  if (!tip) throw new Refused('Branch not found', 'NOT_FOUND')
  if (tip !== expectedHeadOid)
    throw new Refused(
      `Expected branch to point to "${expectedHeadOid}" but it did not. Pull and try again.`,
      'STALE_DATA',
    )
  const refusal = view.rules.refusalOfWrite(branch.branchName, view.rules.signs)
  if (refusal) throw new Refused(refusal, 'FORBIDDEN')
  // It takes no file mode, so the worst is assumed.
  const mode = '100644'
  const tree = data.writeTree(tip, [
    ...fileChanges.additions.map(({ path, contents }) => ({
      path,
      mode,
      bytes: Buffer.from(contents, 'base64'),
    })),
    ...fileChanges.deletions.map(({ path }) => ({ path, mode })),
  ])
  const text = `${message.headline}\n\n${message.body ?? ''}`
  data.setBranch(
    branch.branchName,
    data.writeCommit(tree ?? '', [tip], text, view.user.login, view.rules.signs),
  )
  return {}
}
