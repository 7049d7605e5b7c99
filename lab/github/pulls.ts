import {
  invalid,
  NOT_FOUND,
  passes,
  textOf,
  type Answer,
  type Call,
  type Fields,
  type Route,
  type User,
} from './call.js'

export interface MergeOrder {
  mergeMethod: string
  commitBody?: string
}

/** The REST API's fields, and then what only GraphQL shows. Tests set only those that they need. */
export interface Pull extends Fields {
  number: number
  user?: User
  head: { sha: string; ref?: string; label?: string; repo?: { full_name: string } }
  base?: { ref: string }
  auto_merge?: { enabled_by: User } | null
  /** Of auto-merge. */
  order?: MergeOrder
  approvals?: number
  queuedBy?: User
  removals?: { id: string; reason: string; beforeCommit: { oid: string } | null }[]
}

export function pullRoutes(
  pulls: Map<number, Pull>,
  open: (fields: Pick<Pull, 'head'>, repository: string) => Pull,
): Route[] {
  const one = ({ parts: [number], body }: Call): Answer => {
    const pull = pulls.get(Number(number))
    return pull ? [200, Object.assign(pull, body)] : NOT_FOUND
  }
  const create = ({ body, repository, data, user }: Call): Answer => {
    const ref = textOf(body.head)
    const sha = data.tipOf(ref)
    if (!sha) return invalid('head is invalid')
    if ([...pulls.values()].some((it) => it.head.ref === ref && it.state === 'open'))
      return invalid('A pull request already exists')
    const fields = {
      ...body,
      user,
      state: 'open',
      merged_at: null,
      // GitHub's trial of the merge, which is on no branch.
      merge_commit_sha: 'e'.repeat(40),
      head: { sha, ref, repo: { full_name: repository } },
      base: { ref: textOf(body.base) },
    }
    return [201, open(fields, repository)]
  }
  return [
    [
      /^GET commits\/(\w+)\/pulls$/,
      'pull-requests',
      ({ parts: [sha] }) => [
        200,
        [...pulls.values()].filter((it) => [it.head.sha, it.merge_commit_sha].includes(sha)),
      ],
    ],
    [
      /^GET pulls$/,
      'pull-requests',
      ({ url }) => [
        200,
        [...pulls.values()].filter((it) =>
          passes(url, { head: it.head.label, ...(it.base && { base: it.base.ref, state: it.state }) }),
        ),
      ],
    ],
    [/^POST pulls$/, 'pull-requests', create],
    [/^(?:GET|PATCH) pulls\/(\d+)$/, 'pull-requests', one],
  ]
}
