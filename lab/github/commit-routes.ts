import { invalid, NOT_FOUND, textOf, type Answer, type Call, type Route } from './call.js'
import type { GitData } from './git-data.js'
import type { Rules } from './rules.js'

interface GivenEntry {
  path: string
  mode: string
  content?: string
}

/** Commits, trees, refs and their rules. */
export function commitRoutes(rules: Rules): Route[] {
  const moveBranch = (data: GitData, branch: string, sha: string, status: number): Answer => {
    if (!data.has(sha)) return invalid('Object does not exist')
    const isSigned = data.log(sha, '--not', '--branches').every((it) => data.isSigned(it.sha))
    const refusal = rules.refusalOfWrite(branch, isSigned)
    if (refusal) return invalid(refusal)
    data.setBranch(branch, sha)
    return [status, { ref: `refs/heads/${branch}`, object: { type: 'commit', sha } }]
  }
  return [
    [/^GET compare\/(.+)\.\.\.(\w+)$/, 'contents', compare],
    [
      /^GET commits\/(\w+|refs\/pull\/\d+\/merge)$/,
      'contents',
      ({ data, parts: [ref = ''] }) => {
        const [commit] = data.has(ref) ? data.log('-1', ref) : []
        const parents = commit?.parents.map((sha) => ({ sha }))
        return commit ? [200, { sha: commit.sha, parents }] : invalid('No commit found')
      },
    ],
    [
      /^GET git\/commits\/(\w+)$/,
      'contents',
      ({ data, parts: [sha = ''] }) => (data.has(sha) ? [200, gitCommit(data, sha)] : NOT_FOUND),
    ],
    [
      /^POST git\/trees$/,
      'contents',
      ({ data, body }) => {
        const entries = (body.tree as GivenEntry[]).map((it) => ({
          ...it,
          bytes: it.content === undefined ? undefined : Buffer.from(it.content),
        }))
        const sha = data.writeTree(body.base_tree as string | undefined, entries)
        return sha ? [201, { sha }] : invalid('base_tree is not a valid tree oid')
      },
    ],
    [
      /^POST git\/commits$/,
      'contents',
      ({ data, body, user }) => {
        const isSigned = rules.signs && user.type === 'Bot' && !body.author && !body.committer
        const sha = data.writeCommit(
          textOf(body.tree),
          body.parents as string[],
          textOf(body.message),
          user.login,
          isSigned,
        )
        return [201, gitCommit(data, sha)]
      },
    ],
    [
      /^POST git\/refs$/,
      'contents',
      ({ data, body }) => {
        const branch = textOf(body.ref).replace('refs/heads/', '')
        return data.tipOf(branch)
          ? invalid('Reference already exists')
          : moveBranch(data, branch, textOf(body.sha), 201)
      },
    ],
    [
      /^PATCH git\/refs\/heads\/(.+)$/,
      'contents',
      ({ data, body, parts: [branch = ''] }) => {
        const [tip, sha] = [data.tipOf(branch), textOf(body.sha)]
        if (!tip) return invalid('Reference does not exist')
        return body.force || data.contains(sha, tip)
          ? moveBranch(data, branch, sha, 200)
          : invalid('Update is not a fast forward')
      },
    ],
    [/^GET rules\/branches\/(.+)$/, 'metadata', ({ parts: [branch = ''] }) => [200, rules.ruleset(branch)]],
    [
      /^GET rulesets\/1$/,
      'metadata',
      () => [
        200,
        { id: 1, enforcement: 'active', current_user_can_bypass: rules.mayBypass ? 'always' : 'never' },
      ],
    ],
  ]
}

function gitCommit(data: GitData, sha: string): object {
  const verified = data.isSigned(sha)
  return {
    sha,
    tree: { sha: data.resolve(`${sha}^{tree}`) },
    verification: { verified, reason: verified ? 'valid' : 'unsigned' },
  }
}

function compare({ data, parts: [base = '', head = ''] }: Call): Answer {
  if (!data.has(base) || !data.has(head)) return NOT_FOUND
  const counts = data.git(['rev-list', '--left-right', '--count', `${base}...${head}`]) ?? ''
  const [behind, ahead] = counts.split(/\s/).map(Number)
  const status = behind ? (ahead ? 'diverged' : 'behind') : ahead ? 'ahead' : 'identical'
  const commits = data.log('-250', `${base}..${head}`).map(({ sha, parents, message }) => ({
    sha,
    parents: parents.map((sha) => ({ sha })),
    commit: { message },
  }))
  return [
    200,
    {
      status,
      total_commits: ahead,
      commits,
      merge_base_commit: { sha: data.git(['merge-base', base, head]) },
    },
  ]
}
