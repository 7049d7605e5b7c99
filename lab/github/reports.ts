import { invalid, JOB_USER, passes, textOf, type Answer, type Fields, type Route } from './call.js'

type Stored = Fields & { id: number }

/** Comments, checks, statuses and deployments. */
export class Reports {
  readonly comments: Stored[] = []
  readonly checks: Stored[] = []
  readonly statuses: Stored[] = []
  readonly deployments: (Stored & { statuses: Stored[] })[] = []
  protected lastId = 0

  addComment(issue: number, body: string, user: object): Stored {
    return this.#store(this.comments, { issue, body, user })
  }

  protected readonly reportRoutes: Route[] = [
    [
      /^GET commits\/(\w+)\/check-runs$/,
      'checks',
      ({ parts: [sha] }) => [200, { check_runs: this.checks.filter((it) => it.head_sha === sha) }],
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
        tooLong(body.body, 65_536) ?? [201, this.addComment(Number(issue), textOf(body.body), JOB_USER)],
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

  #store(list: Stored[], fields: Fields): Stored {
    const stored = { ...fields, id: ++this.lastId }
    list.push(stored)
    return stored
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
