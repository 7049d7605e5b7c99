import { GitHubError, type GitHub } from './client.js'
import { createOnce } from './create-once.js'

export interface Proposal {
  number: number
  url: string
  head: string
  /** Its author has turned auto-merge on, as a step with `wait: none` leaves it. */
  mergesItself: boolean
  isClosed: boolean
  mergeCommit?: string
}

interface Text {
  title: string
  body: string
}

interface Pull {
  number: number
  html_url: string
  state: string
  user: { login: string } | null
  auto_merge: { enabled_by: { login: string } | null } | null
  merged_at: string | null
  merge_commit_sha: string | null
  head: { ref: string; repo?: { full_name?: string } | null }
}

/** The pull requests that a step opens against one branch. */
export class Proposals {
  constructor(
    private readonly github: GitHub,
    private readonly repository: string,
    private readonly base: string,
  ) {}

  /** Anybody can give a fork's branch such a name, so only the repository's own count. */
  async findOpen(prefix: string): Promise<Proposal[]> {
    const all = await this.#ask((octokit, repo) =>
      octokit.paginate(octokit.rest.pulls.list, { ...repo, base: this.base, state: 'open', per_page: 100 }),
    )
    const own = all.filter(
      ({ head }: Pull) =>
        head.ref.startsWith(prefix) && head.repo?.full_name?.toLowerCase() === this.repository,
    )
    return own.map(proposalOf)
  }

  async open(head: string, text: Text): Promise<Proposal> {
    const creating = this.#ask((octokit, repo) =>
      createOnce(
        async (once) =>
          proposalOf(
            (await octokit.rest.pulls.create({ ...repo, ...text, head, base: this.base, ...once })).data,
          ),
        async () => (await this.findOpen(head))[0],
      ),
    )
    return creating.catch(async (error: GitHubError) => {
      // Another run may have opened it this moment.
      const other = error.status === 422 && (await this.findOpen(head))[0]
      if (!other) throw error
      return other
    })
  }

  async update(proposal: Proposal, text: Text): Promise<Proposal> {
    await this.#ask((octokit, repo) =>
      octokit.rest.pulls.update({ ...repo, ...text, pull_number: proposal.number }),
    )
    return proposal
  }

  async get(pull_number: number): Promise<Proposal> {
    return proposalOf(
      (await this.#ask((octokit, repo) => octokit.rest.pulls.get({ ...repo, pull_number }))).data,
    )
  }

  readonly #ask = <T>(calls: Parameters<typeof this.github.ask<T>>[1]): Promise<T> =>
    this.github.ask('pull-requests: write', calls, this.repository).catch((error: GitHubError) => {
      throw new GitHubError(
        `For a pull request in ${this.repository}, ${error.message}.`,
        error.status,
        error.retryAfterMs,
      )
    })
}

function proposalOf(pull: Pull): Proposal {
  const { number, html_url, state, merged_at, merge_commit_sha, head, user, auto_merge } = pull
  // While it is open, that commit is only GitHub's trial of the merge.
  const mergeCommit = (merged_at && merge_commit_sha) ?? undefined
  const mergesItself = auto_merge !== null && auto_merge.enabled_by?.login === user?.login
  return { number, url: html_url, head: head.ref, mergesItself, isClosed: state === 'closed', mergeCommit }
}
