import { memoize } from 'es-toolkit/function'
import type { GitHub, GitHubError } from './client.js'

/** Tells whether `owner/name` is what this repository was called before a rename or transfer, which GitHub redirects. */
export function formerNamesOf(github: GitHub): (name: string) => Promise<boolean> {
  return memoize((name: string) =>
    github
      .ask('contents: read', (octokit, repo) => octokit.rest.repos.get({ ...repo }), name)
      .then(
        ({ data }) => data.full_name.toLowerCase() === github.context.repository?.toLowerCase(),
        (error: GitHubError) => {
          if (error.status === 403 || error.status === 404) return false
          throw error
        },
      ),
  )
}
