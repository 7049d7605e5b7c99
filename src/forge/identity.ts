import type { GitHub } from './client.js'
import type { Octokit } from './octokit.js'

export type TokenKind = 'job' | 'app' | 'user'

const JOB_LOGIN = 'github-actions'

/** A user's token answers /user. The job's token and an App's answer only through GraphQL. */
export async function identityOf(octokit: Octokit): Promise<{ login: string; isBot: boolean }> {
  const user = await octokit.rest.users.getAuthenticated().catch((error: { status?: number }) => {
    if (error.status !== 403) throw error as Error
  })
  if (user) return { login: user.data.login, isBot: false }
  const asking = octokit.graphql<{ viewer: { login: string } }>('query { viewer { login } }')
  const login = await asking.then(
    ({ viewer }) => viewer.login,
    (error: { status?: number }) => {
      if ((error.status ?? 0) >= 500) throw error as Error
      return JOB_LOGIN
    },
  )
  return { login: login.replace(/\[bot\]$/, ''), isBot: true }
}

const kinds = new WeakMap<GitHub, TokenKind>()

export async function tokenKindOf(github: GitHub, repository: string): Promise<TokenKind> {
  const known = kinds.get(github)
  if (known) return known
  const { login, isBot } = await github.ask('contents: read', identityOf, repository)
  const kind = !isBot ? 'user' : login === JOB_LOGIN ? 'job' : 'app'
  kinds.set(github, kind)
  return kind
}
