import { upperFirst } from 'es-toolkit/string'
import { abortable } from '../base/clock.js'
import { messageOf } from '../base/errors.js'
import { oneLine } from '../base/escape.js'
import { clip } from '../base/text.js'
import { isFork, type GitHubContext } from './context.js'
import type { Octokit } from './octokit.js'

export interface Repo {
  owner: string
  repo: string
}

/** Says what could not be done, and which permission would allow it. */
export class GitHubError extends Error {
  constructor(
    message: string,
    readonly status?: number,
    /** There for a rate limit: how long GitHub asks for no further request. */
    readonly retryAfterMs?: number,
  ) {
    super(message)
  }

  /** The same request may succeed later. */
  get isPassing(): boolean {
    return Boolean(this.retryAfterMs) || (this.status ?? 500) >= 500
  }
}

type Headers = Record<string, string | undefined>

/** What Octokit throws. GraphQL answers 200, and puts its faults in `errors`. */
interface Fault {
  status?: number
  response?: { headers?: Headers }
  headers?: Headers
  errors?: { type?: string; message: string }[]
}

const STATUS_OF_TYPE: Record<string, number> = {
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  RATE_LIMITED: 429,
  SERVICE_UNAVAILABLE: 503,
}

const PATIENCE_MS = 45_000
/** GitHub's documentation asks for a minute where its answer names no time. */
const UNNAMED_PAUSE_MS = 60_000

function pauseAskedIn(headers: Headers): number {
  const resetAt = headers['x-ratelimit-remaining'] === '0' ? Number(headers['x-ratelimit-reset']) * 1000 : NaN
  return Number(headers['retry-after']) * 1000 || Math.max(resetAt - Date.now(), 1_000) || UNNAMED_PAUSE_MS
}

export class GitHub {
  #octokit?: Promise<Octokit>

  constructor(
    readonly context: GitHubContext,
    private readonly token: string | undefined,
  ) {}

  /** `permission` is what the calls need, as a workflow grants it. */
  async ask<T>(
    permission: string,
    calls: (octokit: Octokit, repo: Repo) => Promise<T>,
    repository = this.context.repository,
  ): Promise<T> {
    const { token, context } = this
    const [owner, repo] = repository?.split('/') ?? []
    if (!token) throw new GitHubError('no "github-token" is set')
    if (!owner || !repo) throw new GitHubError('GITHUB_REPOSITORY is not set')
    // Most runs never talk to GitHub, and need not load its client.
    this.#octokit ??= import('./octokit.js').then(({ createOctokit }) => createOctokit(token, context.apiUrl))
    try {
      return await abortable(calls(await this.#octokit, { owner, repo }), AbortSignal.timeout(PATIENCE_MS))
    } catch (error) {
      const { errors: [first] = [], response, headers = response?.headers ?? {} } = error as Fault
      const status = first ? (STATUS_OF_TYPE[first.type ?? ''] ?? 422) : (error as Fault).status
      const message = clip(oneLine((first?.message ?? messageOf(error)).replace(/ - https:\S+$/, '')), 300)
      if (status === 429 || /rate limit|abuse detection/i.test(message))
        throw new GitHubError("GitHub's rate limit is used up", status, pauseAskedIn(headers))
      throw new GitHubError(this.#explain(status, message, permission), status)
    }
  }

  /** A GraphQL query about a repository. It gets the variables `owner` and `repo` too. */
  query<T>(permission: string, repository: string, text: string, variables: object): Promise<T> {
    return this.ask(
      permission,
      (octokit, repo) => octokit.graphql<T>(text, { ...repo, ...variables }),
      repository,
    )
  }

  /** A GraphQL mutation, sent once: only the caller knows whether it is still wanted after a fault. */
  async mutate(permission: string, repository: string, name: string, input: object): Promise<void> {
    const text = `mutation($input: ${upperFirst(name)}Input!) { ${name}(input: $input) { clientMutationId } }`
    await this.ask(
      permission,
      (octokit) => octokit.graphql(text, { input, request: { retries: 0 } }),
      repository,
    )
  }

  #explain(status: number | undefined, message: string, permission: string): string {
    // Any other 403 gives its own reason, such as an IP allow list, single sign-on or an archived repository.
    if (status !== 404 && !(status === 403 && /not accessible by/i.test(message)))
      return `GitHub ${status ? `answered ${status}` : 'did not answer'} (${message})`
    const fork = isFork(this.context) ? ', which a pull request from a fork never gets' : ''
    return `the token needs the permission "${permission}"${fork} (${status})`
  }
}
