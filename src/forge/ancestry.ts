import { messageOf } from '../base/errors.js'
import { isWorkflowRepository, repositoryOf, type Ancestry, type Relation } from '../model/revisions.js'
import { revertOf } from '../model/reverts.js'
import { abortable } from '../base/clock.js'
import { GitHubError, type GitHub } from './client.js'
import { nameOnGitHub } from './context.js'

const PERMISSION = 'contents: read'

type AskGit = (url: string, wanted: string, observed: string) => Promise<Relation>

/** Asks once for each pair of commits: GitHub's compare API where it can tell, and `askGit` otherwise. */
export function ancestryFrom(github: GitHub, askGit: AskGit): Ancestry {
  const answers = new Map<string, Promise<Relation>>()
  const relate: AskGit = async (url, wanted, observed) => {
    const repository = repositoryOn(github, url)
    if (!repository) return askGit(url, wanted, observed)
    const byApi = await compare(github, repository, wanted, observed)
    if (byApi.is === 'not-contained' || byApi.is === 'reverted') return byApi
    // Only Git sees a revert whose message does not say so.
    const place = byApi.is === 'unknown' ? url : `${github.context.serverUrl}/${repository}.git`
    const byGit = await askGit(place, wanted, observed)
    if (byGit.is !== 'unknown') return byGit
    return byApi.is === 'unknown' ? { is: 'unknown', why: `${byApi.why}; ${byGit.why}` } : byApi
  }
  return (url, wanted, observed, signal) => {
    const key = `${repositoryOf(url)} ${wanted} ${observed}`
    const answer = answers.get(key) ?? relate(url, wanted, observed)
    answers.set(key, answer)
    return abortable(answer, signal)
  }
}

function repositoryOn({ context }: GitHub, url: string): string | undefined {
  // A mirror of the workflow's repository has the same commits.
  return nameOnGitHub(url, context) ?? (isWorkflowRepository(url, context) ? context.repository : undefined)
}

async function compare(
  github: GitHub,
  repository: string,
  wanted: string,
  observed: string,
): Promise<Relation> {
  const { context } = github
  try {
    const basehead = `${wanted}...${observed}`
    const { data } = await github.ask(
      PERMISSION,
      (octokit, repo) => octokit.rest.repos.compareCommitsWithBasehead({ ...repo, basehead }),
      repository,
    )
    if (data.status !== 'ahead' && data.status !== 'identical') return { is: 'not-contained' }
    if (data.commits.length < data.total_commits)
      return {
        is: 'unknown',
        why: `GitHub lists too few of the ${data.total_commits} later commits to rule out a revert`,
      }
    const later = data.commits.toReversed().map(({ sha, parents, commit: { message } }) => ({
      commit: sha,
      parents: parents.map((parent) => parent.sha),
      message,
    }))
    const revert = revertOf(wanted, later)
    return revert ? { is: 'reverted', by: revert.commit, message: revert.message } : { is: 'contained' }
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
