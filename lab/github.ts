import { mkdtempSync, writeFileSync } from 'node:fs'
import { createServer, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { GitHost } from './git-host.js'
import { breaches } from './github/breaches.js'
import { invalid, JOB_USER, NOT_FOUND, type Answer, type Fields, type User } from './github/call.js'
import { commitRoutes } from './github/commit-routes.js'
import { GitData } from './github/git-data.js'
import { answerGraphQL } from './github/graphql.js'
import { Merger } from './github/merger.js'
import { operationOf } from './github/openapi.js'
import { pullRoutes, type Pull } from './github/pulls.js'
import { Reports } from './github/reports.js'
import { Rules } from './github/rules.js'
import { listen, LOOPBACK } from './loopback.js'

export const JOB_TOKEN = 'job-token-for-the-lab'

const DENIED: Answer = [403, { message: 'Resource not accessible by integration' }]
const BAD_GATEWAY: Answer = [502, { message: 'Bad Gateway' }]

/**
 * A GitHub Enterprise Server on loopback, with the limits, defaults, permissions and paging of the real API.
 * Each request and reply is checked against GitHub's published schemas.
 */
export class LoopbackGitHub extends Reports {
  /** `<permission>: read` is implied by write. */
  permissions = [
    'contents: read',
    'pull-requests: write',
    'checks: write',
    'statuses: write',
    'deployments: write',
  ]
  /** Answers every request, as in an outage, or only the next `times`. */
  failure?: { status: number; message: string; headers?: Record<string, string>; times?: number }
  /** Each of these is carried out once with a 502 for an answer, as `POST deployments` or `mergePullRequest`. */
  readonly lostReplies = new Set<string>()
  /** What the repository was called before. */
  readonly formerNames = new Set<string>()
  /** Repositories that only these tokens can see. */
  readonly readers = new Map<string, string>()
  /** Whose those tokens are. */
  reader: User = { login: 'deployer[bot]', type: 'Bot' }
  /** Runs before a call is carried out, which is named as in `lostReplies`. An answer takes the place of the call's. */
  before?: (call: string) => Answer | undefined
  readonly pulls = new Map<number, Pull>()
  readonly rules = new Rules()
  readonly requests: string[] = []
  readonly git: GitHost
  url = ''

  /** `folder` holds its Git repositories. */
  constructor(
    private readonly folder: string,
    public repository: string,
  ) {
    super()
    this.git = new GitHost(folder, (token, name) => {
      if (!this.#accepts(token, name)) return undefined
      return (['write', 'read'] as const).find((level) => this.permissions.includes(`contents: ${level}`))
    })
    this.git.rules = this.rules
  }

  async start(): Promise<this> {
    const server = createServer((request, response) => {
      if (request.url?.includes('.git/')) return this.git.serve(request, response)
      void text(request).then((body) => {
        const headers: Record<string, string> = { 'content-type': 'application/json', connection: 'close' }
        const [status, answer] = this.answer(request, body, headers)
        response.writeHead(status, headers).end(JSON.stringify(answer))
      })
    })
    // An idle connection must not keep a test's process alive.
    server.on('connection', (socket) => socket.unref())
    this.url = `http://${LOOPBACK}:${await listen(server)}`
    return this
  }

  /** The variables of a job that this event started. */
  env(name: string, sha: string, event: object = {}): NodeJS.ProcessEnv {
    const GITHUB_EVENT_PATH = join(mkdtempSync(join(this.folder, 'event-')), 'event.json')
    writeFileSync(GITHUB_EVENT_PATH, JSON.stringify(event))
    return {
      GITHUB_EVENT_PATH,
      GITHUB_EVENT_NAME: name,
      GITHUB_SHA: sha,
      GITHUB_REPOSITORY: this.repository,
      GITHUB_SERVER_URL: this.url,
      GITHUB_API_URL: `${this.url}/api/v3`,
      GITHUB_RUN_ID: String(++this.lastId),
      GITHUB_ACTOR: 'deploy-bot',
      'INPUT_GITHUB-TOKEN': JOB_TOKEN,
    }
  }

  /** Moves the pull request on, and gives the variables of the job that this starts. */
  pullRequestEvent(action: string, number: number, sha: string, head: object = {}): NodeJS.ProcessEnv {
    const state = action === 'closed' ? 'closed' : 'open'
    const pull = {
      number,
      state,
      updated_at: new Date(this.lastId * 1000).toISOString(),
      head: { sha, ref: 'main', repo: { full_name: this.repository }, ...head },
    }
    this.pulls.set(number, pull)
    return this.env('pull_request', 'e'.repeat(40), { action, number, pull_request: pull })
  }

  /** Lets auto-merge and the merge queue take one step, as they do before each request. */
  advance(): void {
    for (const pull of this.pulls.values())
      if (pull.state === 'open' && (pull.auto_merge ?? pull.queuedBy))
        new Merger(pull, this.#dataOf(pull.head.repo?.full_name ?? ''), this.rules).advance()
  }

  /** Adds the answer's own to `headers`. */
  answer(
    request: Pick<IncomingMessage, 'method' | 'url' | 'headers'>,
    sent: string,
    headers: Record<string, string>,
  ): Answer {
    const { method = '' } = request
    const url = new URL(request.url ?? '', this.url)
    this.requests.push(`${method} ${url.pathname}`)
    const { failure } = this
    if (failure && failure.times !== 0) {
      if (failure.times) failure.times--
      Object.assign(headers, failure.headers)
      return [failure.status, { message: failure.message }]
    }
    this.advance()
    const token = request.headers.authorization?.split(' ')[1]
    const body = JSON.parse(sent || '{}') as Fields
    if (url.pathname === '/api/graphql') return this.#graphql(token, body)

    const note = (faults: string[]): void =>
      void breaches.push(...faults.map((it) => `${method} ${url.pathname}: ${it}`))
    const operation = operationOf(method, url.pathname.replace('/api/v3', ''))
    if (!operation) return (note(['GitHub has no such call']), NOT_FOUND)
    const faults = operation.faultsInRequest(url.searchParams, body)
    // `doctor` sends an empty body on purpose, to learn whether it is allowed.
    if (sent !== '{}') note(faults)
    const [status, answer] = this.#rest({ method, url, token, body, faults }, headers)
    const reply = operation.reply(status, Array.isArray(answer) ? paged(answer, url, headers) : answer)
    note(reply.faults)
    return [status, reply.body]
  }

  #rest(
    {
      method,
      url,
      token,
      body,
      faults,
    }: { method: string; url: URL; token?: string; body: Fields; faults: string[] },
    headers: Record<string, string>,
  ): Answer {
    const user = this.#userOf(token)
    if (url.pathname === '/api/v3/user') return user.type === 'User' ? [200, user] : DENIED
    const [, repository = '', rest = ''] =
      /^\/api\/v3\/repos\/([^/]+\/[^/]+)\/?(.*)$/.exec(decodeURIComponent(url.pathname)) ?? []
    if (this.formerNames.has(repository)) {
      headers.location = url.href.replace(repository, this.repository)
      return [301, { message: 'Moved Permanently' }]
    }
    if (!this.#accepts(token, repository)) return NOT_FOUND
    if (!rest) return [200, { full_name: repository }]
    for (const [pattern, permission, handle] of this.#routes) {
      const [matched, ...parts] = pattern.exec(`${method} ${rest}`) ?? []
      if (!matched) continue
      if (!this.#may(permission, method === 'GET' ? 'read' : 'write')) return DENIED
      if (faults.length > 0) return invalid(`Invalid request. ${faults.join('. ')}`)
      return this.#carryOut(matched, () =>
        handle({ body, url, parts, repository, user, data: this.#dataOf(repository) }),
      )
    }
    return NOT_FOUND
  }

  #graphql(token: string | undefined, body: Fields): Answer {
    const view = {
      user: this.#userOf(token),
      rules: this.rules,
      pulls: this.pulls,
      dataOf: (name: string) => (this.#accepts(token, name) ? this.#dataOf(name) : undefined),
      may: (permission: string, level: string) => this.#may(permission, level),
    }
    const [, field = ''] = /\{\s*(\w+)/.exec(String(body.query)) ?? []
    return this.#carryOut(field, () => [200, answerGraphQL(body, view)])
  }

  #carryOut(call: string, handle: () => Answer): Answer {
    const answer = this.before?.(call) ?? handle()
    return this.lostReplies.delete(call) ? BAD_GATEWAY : answer
  }

  readonly #routes = [
    ...this.reportRoutes,
    ...commitRoutes(this.rules),
    ...pullRoutes(this.pulls, (fields, repository) => {
      const number = ++this.lastId
      const pull = { ...fields, number, html_url: `${this.url}/${repository}/pull/${number}` }
      this.pulls.set(number, pull)
      return pull
    }),
  ]

  #accepts(token: string | undefined, repository: string): boolean {
    return token === (repository === this.repository ? JOB_TOKEN : this.readers.get(repository))
  }

  #may(permission: string, level: string): boolean {
    return (
      permission === 'metadata' ||
      [level, 'write'].some((it) => this.permissions.includes(`${permission}: ${it}`))
    )
  }

  #userOf(token: string | undefined): User {
    return token === JOB_TOKEN ? JOB_USER : this.reader
  }

  #dataOf(repository: string): GitData {
    return new GitData(join(this.folder, `${repository}.git`))
  }
}

function paged(all: unknown[], url: URL, headers: Record<string, string>): unknown[] {
  const [page, size] = [
    Number(url.searchParams.get('page') ?? 1),
    Math.min(100, Number(url.searchParams.get('per_page') ?? 30)),
  ]
  const next = new URL(url)
  next.searchParams.set('page', String(page + 1))
  if (page * size < all.length) headers.link = `<${next.href}>; rel="next"`
  return all.slice((page - 1) * size, page * size)
}
