import { abortable } from '../base/clock.js'
import { messageOf } from '../base/errors.js'
import { isWorkflowRepository, repositoryOf, type Ancestry, type Relation } from '../model/revisions.js'
import { GitHubError, type GitHub } from './client.js'

const PERMISSION = 'contents: read'

/** Proves ancestry with the compare API, asking once for each pair of commits. */
export function ancestryFrom(github: GitHub): Ancestry {
  const answers = new Map<string, Promise<Relation>>()
  return (url, wanted, observed, signal) => {
    const key = `${repositoryOf(url)} ${wanted} ${observed}`
    const answer = answers.get(key) ?? compare(github, url, wanted, observed)
    answers.set(key, answer)
    return abortable(answer, signal)
  }
}

async function compare(github: GitHub, url: string, wanted: string, observed: string): Promise<Relation> {
  const { context } = github
  const [host = '', ...path] = repositoryOf(url).split('/')
  const isOnGitHub = path.length === 2 && `.${host}`.endsWith(`.${new URL(context.serverUrl).hostname}`)
  // A mirror of the workflow's repository has the same commits.
  const repository = isOnGitHub
    ? path.join('/')
    : isWorkflowRepository(url, context)
      ? context.repository
      : undefined
  if (!repository)
    return { is: 'unknown', why: `${url || 'its source'} is not on GitHub, whose API proves ancestry` }

  try {
    const basehead = `${wanted}...${observed}`
    const { data } = await github.ask(
      PERMISSION,
      (octokit, repo) => octokit.rest.repos.compareCommitsWithBasehead({ ...repo, basehead, per_page: 1 }),
      repository,
    )
    return { is: data.status === 'ahead' || data.status === 'identical' ? 'contained' : 'not-contained' }
  } catch (error) {
    // GitHub answers 404 both for a commit that it lacks and for a repository that the token cannot see.
    const isAbsent =
      error instanceof GitHubError && error.status === 404 && (await hasCommit(github, repository, observed))
    const advice =
      repository === context.repository ? '' : `; "source-token" must be able to read ${repository}`
    return isAbsent ? { is: 'not-contained' } : { is: 'unknown', why: messageOf(error) + advice }
  }
}

function hasCommit(github: GitHub, repository: string, ref: string): Promise<boolean> {
  const asking = github.ask(
    PERMISSION,
    (octokit, repo) => octokit.rest.repos.getCommit({ ...repo, ref, per_page: 1 }),
    repository,
  )
  return asking.then(Boolean, () => false)
}
