import { sortBy, uniqBy } from 'es-toolkit/array'
import type { MergeMethod } from '../model/inputs.js'
import type { GitHub } from './client.js'

/** Names a pull request, also for the post step. */
export interface PullAddress {
  repository: string
  number: number
  url: string
}

export interface MergeState {
  id: string
  head: string
  isClosed: boolean
  mergeCommit?: string
  /** GitHub's MergeStateStatus. */
  status: string
  awaitsReview: boolean
  hasAutoMerge: boolean
  isQueued: boolean
  /** Of its commits, oldest first, without merges. */
  messages: string[]
  /** The last time that it left the merge queue. */
  removal?: { id: string; reason: string | null; beforeCommit: { oid: string } | null }
}

export interface RequiredCheck {
  name: string
  is: 'passed' | 'failed' | 'pending'
}

interface PullNode {
  id: string
  state: string
  headRefOid: string
  mergeStateStatus: string
  reviewDecision: string | null
  isInMergeQueue: boolean
  mergeCommit: { oid: string } | null
  autoMergeRequest: object | null
  commits: { nodes: { commit: { message: string; parents: { totalCount: number } } }[] }
  timelineItems: { nodes: NonNullable<MergeState['removal']>[] }
}

interface Contexts {
  pageInfo: { hasNextPage: boolean; endCursor: string | null }
  nodes: {
    name: string
    isRequired: boolean
    startedAt?: string | null
    createdAt?: string
    conclusion?: string | null
    state?: string
  }[]
}

const STATE = `query($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) {
    pullRequest(number: $number) {
      id state headRefOid mergeStateStatus reviewDecision isInMergeQueue
      mergeCommit { oid }
      autoMergeRequest { enabledAt }
      commits(last: 100) { nodes { commit { message parents { totalCount } } } }
      timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
        nodes { ... on RemovedFromMergeQueueEvent { id reason beforeCommit { oid } } }
      }
    }
  }
}`

const CHECKS = `query($owner: String!, $repo: String!, $number: Int!, $commit: GitObjectID!, $after: String) {
  repository(owner: $owner, name: $repo) {
    object(oid: $commit) {
      ... on Commit {
        statusCheckRollup {
          contexts(first: 100, after: $after) {
            pageInfo { hasNextPage endCursor }
            nodes {
              ... on RequirableByPullRequest { isRequired(pullRequestNumber: $number) }
              ... on CheckRun { name conclusion startedAt }
              ... on StatusContext { name: context state createdAt }
            }
          }
        }
      }
    }
  }
}`

const PASSED = ['SUCCESS', 'NEUTRAL', 'SKIPPED']
/** Not CANCELLED, which is what a run becomes when a newer one of its concurrency group starts. */
const FAILED = ['FAILURE', 'ERROR', 'TIMED_OUT', 'STARTUP_FAILURE']

/** The merging of one pull request. Each write names the head that it is meant for. */
export class Merging {
  constructor(
    private readonly github: GitHub,
    readonly pull: PullAddress,
  ) {}

  async read(): Promise<MergeState> {
    const { pullRequest: node } = await this.#query<{ pullRequest: PullNode }>('pull-requests: write', STATE)
    return {
      id: node.id,
      head: node.headRefOid,
      isClosed: node.state === 'CLOSED',
      mergeCommit: node.mergeCommit?.oid,
      status: node.mergeStateStatus,
      awaitsReview: node.reviewDecision !== null && node.reviewDecision !== 'APPROVED',
      hasAutoMerge: node.autoMergeRequest !== null,
      isQueued: node.isInMergeQueue,
      messages: node.commits.nodes.flatMap(({ commit }) =>
        commit.parents.totalCount > 1 ? [] : commit.message,
      ),
      removal: node.timelineItems.nodes[0],
    }
  }

  /** The latest run of each that has begun. */
  async requiredChecks(commit: string): Promise<RequiredCheck[]> {
    const all: Contexts['nodes'] = []
    for (let after: string | null | undefined = null; after !== undefined;) {
      const answer: { object: { statusCheckRollup: { contexts: Contexts } | null } | null } =
        await this.#query('checks: read" and "statuses: read', CHECKS, { commit, after })
      const contexts = answer.object?.statusCheckRollup?.contexts
      all.push(...(contexts?.nodes ?? []))
      after = contexts?.pageInfo.hasNextPage ? contexts.pageInfo.endCursor : undefined
    }
    // A run that has not started is the newest.
    const newestFirst = sortBy(
      all.filter((it) => it.isRequired),
      [({ startedAt, createdAt: at = startedAt }) => (at ? -Date.parse(at) : -Infinity)],
    )
    return uniqBy(newestFirst, ({ name }) => name).map(({ name, conclusion, state = conclusion ?? '' }) => ({
      name,
      is: PASSED.includes(state) ? 'passed' : FAILED.includes(state) ? 'failed' : 'pending',
    }))
  }

  /** The commit of the base branch that `head` was last brought up to. */
  async mergeBase(base: string, head: string): Promise<string> {
    const { data } = await this.github.ask(
      'contents: read',
      ({ rest }, repo) =>
        rest.repos.compareCommitsWithBasehead({ ...repo, basehead: `${base}...${head}`, per_page: 1 }),
      this.pull.repository,
    )
    return data.merge_base_commit.sha
  }

  merge(state: MergeState, method: MergeMethod): Promise<void> {
    return this.#mutate('mergePullRequest', orderFor(state, method))
  }

  /** Where the branch has a merge queue, this is also the way into it. */
  enableAutoMerge(state: MergeState, method: MergeMethod): Promise<void> {
    return this.#mutate('enablePullRequestAutoMerge', orderFor(state, method))
  }

  updateBranch({ id, head }: MergeState): Promise<void> {
    return this.#mutate('updatePullRequestBranch', { pullRequestId: id, expectedHeadOid: head })
  }

  /** Leaves it open, with nothing under way that would merge it. Gives its last state. */
  async hold(known?: MergeState): Promise<MergeState> {
    let state = known ?? (await this.read())
    // It may move from auto-merge to the queue, and from there to the branch, between a look and a write.
    for (let tries = 1; !state.mergeCommit && (state.hasAutoMerge || state.isQueued); tries++) {
      if (tries > 3) throw new Error('GitHub still shows it as on')
      const writing = state.isQueued
        ? this.#mutate('dequeuePullRequest', { id: state.id })
        : this.#mutate('disablePullRequestAutoMerge', { pullRequestId: state.id })
      await writing.catch((error: unknown) => {
        if (tries === 3) throw error
      })
      state = await this.read()
    }
    return state
  }

  async #query<T>(permission: string, text: string, variables: object = {}): Promise<T> {
    const { repository, number } = this.pull
    return (
      await this.github.query<{ repository: T }>(permission, repository, text, { number, ...variables })
    ).repository
  }

  #mutate(name: string, input: object): Promise<void> {
    return this.github.mutate('contents: write', this.pull.repository, name, input)
  }
}

/** A repository's default message for a squash may be blank, and a rollback needs the commits' trailers. */
function orderFor({ id, head, messages }: MergeState, method: MergeMethod): object {
  const [only] = messages.length === 1 ? messages : []
  const commitBody = only?.replace(/^.*\s*/, '') ?? messages.map((it) => it.trim()).join('\n\n')
  return {
    pullRequestId: id,
    expectedHeadOid: head,
    mergeMethod: method.toUpperCase(),
    ...(method === 'squash' && { commitBody }),
  }
}
