import { execFileSync, spawnSync } from 'node:child_process'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { createServer, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { GitHost } from './git-host.js'
import { listen, LOOPBACK } from './loopback.js'

type Fields = Record<string, unknown>
type Stored = Fields & { id: number }
type Answer = [status: number, body: unknown]

interface Call {
  body: Fields
  url: URL
  parts: string[]
  repository: string
}

export const JOB_TOKEN = 'job-token-for-the-lab'
const BOT = { login: 'github-actions[bot]', type: 'Bot' }

const invalid = (message: string): Answer => [422, { message }]
const textOf = (value: unknown): string => (typeof value === 'string' ? value : '')

/** A GitHub Enterprise Server on loopback, with the limits, defaults, permissions and paging of the real API. */
export class LoopbackGitHub {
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
  /** Each of these is carried out once with a 502 for an answer, as `POST deployments`. */
  readonly lostReplies = new Set<string>()
  /** What the repository was called before. */
  readonly formerNames = new Set<string>()
  /** Repositories that only these tokens can see. */
  readonly readers = new Map<string, string>()
  readonly pulls = new Map<
    number,
    Fields & { head: { sha: string; ref?: string; label?: string }; base?: { ref: string } }
  >()
  readonly comments: Stored[] = []
  readonly checks: Stored[] = []
  readonly statuses: Stored[] = []
  readonly deployments: (Stored & { statuses: Stored[] })[] = []
  readonly requests: string[] = []
  readonly git: GitHost
  url = ''
  #lastId = 0

  /** `folder` holds the Git repositories that it compares commits in. */
  constructor(
    private readonly folder: string,
    public repository: string,
  ) {
    this.git = new GitHost(folder, (token, name) => {
      if (!this.#accepts(token, name)) return undefined
      return (['write', 'read'] as const).find((level) => this.permissions.includes(`contents: ${level}`))
    })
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
      GITHUB_RUN_ID: String(++this.#lastId),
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
      updated_at: new Date(this.#lastId * 1000).toISOString(),
      head: { sha, ref: 'main', repo: { full_name: this.repository }, ...head },
    }
    this.pulls.set(number, pull)
    return this.env('pull_request', 'e'.repeat(40), { action, number, pull_request: pull })
  }

  addComment(issue: number, body: string, user: object): Stored {
    return this.#store(this.comments, { issue, body, user })
  }

  #store(list: Stored[], fields: Fields): Stored {
    const stored = { ...fields, id: ++this.#lastId }
    list.push(stored)
    return stored
  }

  #accepts(token: string | undefined, repository: string): boolean {
    return token === (repository === this.repository ? JOB_TOKEN : this.readers.get(repository))
  }

  /** Adds the answer's own to `headers`. */
  answer(
    request: Pick<IncomingMessage, 'method' | 'url' | 'headers'>,
    body: string,
    headers: Record<string, string>,
  ): Answer {
    const url = new URL(request.url ?? '', this.url)
    this.requests.push(`${request.method} ${url.pathname}`)
    const { failure } = this
    if (failure && failure.times !== 0) {
      if (failure.times) failure.times--
      Object.assign(headers, failure.headers)
      return [failure.status, { message: failure.message }]
    }
    const denied: Answer = [403, { message: 'Resource not accessible by integration' }]
    if (url.pathname === '/api/graphql') return [200, { data: { viewer: { login: BOT.login } } }]
    if (url.pathname === '/api/v3/user') return denied

    const [, repository = '', rest = ''] =
      /^\/api\/v3\/repos\/([^/]+\/[^/]+)\/?(.*)$/.exec(decodeURIComponent(url.pathname)) ?? []
    if (this.formerNames.has(repository)) {
      headers.location = url.href.replace(repository, this.repository)
      return [301, { message: 'Moved Permanently' }]
    }
    const token = request.headers.authorization?.split(' ')[1]
    if (!this.#accepts(token, repository)) return [404, { message: 'Not Found' }]
    if (!rest) return [200, { full_name: repository }]
    for (const [pattern, permission, handle] of this.#routes) {
      const [matched, ...parts] = pattern.exec(`${request.method} ${rest}`) ?? []
      if (!matched) continue
      const levels = request.method === 'GET' ? ['read', 'write'] : ['write']
      if (!levels.some((level) => this.permissions.includes(`${permission}: ${level}`))) return denied
      if (request.method === 'POST' && body === '{}') return invalid('A required field is missing.')
      const [status, answer] = handle({ body: JSON.parse(body || '{}') as Fields, url, parts, repository })
      if (this.lostReplies.delete(matched)) return [502, { message: 'Bad Gateway' }]
      return [status, Array.isArray(answer) ? paged(answer, url, headers) : answer]
    }
    return [404, { message: 'Not Found' }]
  }

  readonly #routes: [RegExp, string, (call: Call) => Answer][] = [
    [/^GET compare\/(\w+)\.\.\.(\w+)$/, 'contents', (call) => this.#compare(call)],
    [
      /^GET commits\/(\w+)$/,
      'contents',
      ({ repository, parts: [sha = ''] }) =>
        this.#git(repository, 'cat-file', '-e', `${sha}^{commit}`)
          ? [200, { sha }]
          : invalid('No commit found'),
    ],
    [
      /^GET commits\/(\w+)\/pulls$/,
      'pull-requests',
      ({ parts: [sha] }) => [
        200,
        [...this.pulls.values()].filter((it) => [it.head.sha, it.merge_commit_sha].includes(sha)),
      ],
    ],
    [
      /^GET pulls$/,
      'pull-requests',
      ({ url }) => [
        200,
        [...this.pulls.values()].filter((it) =>
          passes(url, { head: it.head.label, ...(it.base && { base: it.base.ref, state: it.state }) }),
        ),
      ],
    ],
    [/^POST pulls$/, 'pull-requests', (call) => this.#openPull(call)],
    [
      /^PATCH pulls\/(\d+)$/,
      'pull-requests',
      ({ body, parts: [number] }) => [200, Object.assign(this.pulls.get(Number(number)) ?? {}, body)],
    ],
    [
      /^GET commits\/(\w+)\/check-runs$/,
      'checks',
      ({ parts: [sha] }) => [200, { check_runs: this.checks.filter((it) => it.head_sha === sha) }],
    ],
    [
      /^GET pulls\/(\d+)$/,
      'pull-requests',
      ({ parts: [number] }) =>
        this.pulls.has(Number(number))
          ? [200, this.pulls.get(Number(number))]
          : [404, { message: 'Not Found' }],
    ],
    [
      /^GET issues\/(\d+)\/comments$/,
      'pull-requests',
      ({ parts: [issue] }) => [200, this.comments.filter((it) => it.issue === Number(issue))],
    ],
    [
      /^POST issues\/(\d+)\/comments$/,
      'pull-requests',
      ({ body, parts: [issue] }) =>
        tooLong(body.body, 65_536) ?? [201, this.addComment(Number(issue), textOf(body.body), BOT)],
    ],
    // As on GitHub, a token with write access can edit anyone's comment.
    [
      /^PATCH issues\/comments\/(\d+)$/,
      'pull-requests',
      ({ body, parts: [id] }) => tooLong(body.body, 65_536) ?? update(this.comments, id, body),
    ],
    [
      /^POST check-runs$/,
      'checks',
      ({ body }) => [201, this.#store(this.checks, { status: 'queued', ...body })],
    ],
    [
      /^PATCH check-runs\/(\d+)$/,
      'checks',
      ({ body, parts: [id] }) =>
        Buffer.byteLength(textOf((body.output as Fields).summary)) > 65_535
          ? invalid('summary is too long')
          : update(this.checks, id, body),
    ],
    [
      /^POST statuses\/(\w+)$/,
      'statuses',
      ({ body, parts: [sha] }) =>
        badStatus(body) ?? tooLong(body.context, 255) ?? [201, this.#store(this.statuses, { ...body, sha })],
    ],
    [/^POST deployments$/, 'deployments', ({ body }) => this.#deploy(body)],
    [
      /^GET deployments$/,
      'deployments',
      ({ url }) => [
        200,
        this.deployments
          .filter((it) => passes(url, { environment: it.environment, task: it.task }))
          .toReversed(),
      ],
    ],
    [
      /^GET deployments\/(\d+)\/statuses$/,
      'deployments',
      ({ parts: [id] }) => [200, this.#statusesOf(id).toReversed()],
    ],
    [
      /^POST deployments\/(\d+)\/statuses$/,
      'deployments',
      ({ body, parts: [id] }) => badStatus(body) ?? [201, this.#store(this.#statusesOf(id), body)],
    ],
  ]

  #openPull({ body, repository }: Call): Answer {
    const [ref, base] = [textOf(body.head), textOf(body.base)]
    if (!this.#git(repository, 'show-ref', '--verify', `refs/heads/${ref}`)) return invalid('head is invalid')
    if ([...this.pulls.values()].some((it) => it.head.ref === ref && it.state === 'open'))
      return invalid('A pull request already exists')
    const number = ++this.#lastId
    const pull = {
      ...body,
      number,
      state: 'open',
      html_url: `${this.url}/${repository}/pull/${number}`,
      merged_at: null,
      // GitHub's trial of the merge, which is on no branch.
      merge_commit_sha: 'e'.repeat(40),
      head: { sha: '', ref, repo: { full_name: repository } },
      base: { ref: base },
    }
    this.pulls.set(number, pull)
    return [201, pull]
  }

  #statusesOf(id: string | undefined): Stored[] {
    return this.deployments.find((it) => it.id === Number(id))?.statuses ?? []
  }

  #deploy(body: Fields): Answer {
    if (body.auto_merge !== false) return [202, { message: 'Auto-merged main into the ref on deployment.' }]
    // The job that asks is itself a check that has not passed yet.
    if (!Array.isArray(body.required_contexts))
      return [409, { message: 'Conflict: Commit status checks failed.' }]
    return [
      201,
      this.#store(this.deployments, {
        environment: 'production',
        transient_environment: false,
        ...body,
        statuses: [] as Stored[],
      }),
    ]
  }

  #compare({ repository, parts: [base = '', head = ''] }: Call): Answer {
    if (![base, head].every((sha) => this.#git(repository, 'cat-file', '-e', `${sha}^{commit}`)))
      return [404, { message: 'Not Found' }]
    const counts = execFileSync('git', ['rev-list', '--left-right', '--count', `${base}...${head}`], {
      cwd: this.#folderOf(repository),
      encoding: 'utf8',
    })
    const [behind, ahead] = counts.split(/\s/).map(Number)
    const status = behind ? (ahead ? 'diverged' : 'behind') : ahead ? 'ahead' : 'identical'
    const log = execFileSync(
      'git',
      ['log', '-z', '-250', '--reverse', '--format=%H %P%n%B', `${base}..${head}`],
      {
        cwd: this.#folderOf(repository),
        encoding: 'utf8',
      },
    )
    const commits = log
      .split('\0')
      .filter(Boolean)
      .map((entry) => {
        const [ids = '', ...lines] = entry.split('\n')
        const [sha, ...parents] = ids.trim().split(' ')
        return { sha, parents: parents.map((sha) => ({ sha })), commit: { message: lines.join('\n') } }
      })
    return [200, { status, total_commits: ahead, commits }]
  }

  #git(repository: string, ...args: string[]): boolean {
    return spawnSync('git', args, { cwd: this.#folderOf(repository) }).status === 0
  }

  #folderOf(repository: string): string {
    return join(this.folder, `${repository}.git`)
  }
}

/** Whether these fields have the values that the query asks for, if it does. */
function passes({ searchParams }: URL, fields: Fields): boolean {
  return Object.entries(fields).every(([name, value]) => (searchParams.get(name) ?? value) === value)
}

function tooLong(value: unknown, most: number): Answer | undefined {
  return textOf(value).length > most ? invalid(`is too long (maximum is ${most} characters)`) : undefined
}

function badStatus({ description }: Fields): Answer | undefined {
  return /[\u{10000}-\u{10ffff}]/u.test(textOf(description))
    ? invalid("description doesn't accept 4-byte Unicode")
    : tooLong(description, 140)
}

function update(list: Stored[], id: string | undefined, fields: Fields): Answer {
  const found = list.find((it) => it.id === Number(id))
  return found ? [200, Object.assign(found, fields)] : [404, { message: 'Not Found' }]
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
