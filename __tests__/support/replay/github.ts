import { LoopbackGitHub } from '../../../lab/github.js'
import { standInFor } from '../../../lab/recording/format.js'

/** A `fetch` that the lab's GitHub answers, as it stood when the step began. */
export function githubFor({ env = {}, github: state }, gitHost) {
  const github = new LoopbackGitHub(gitHost.folder, env.GITHUB_REPOSITORY)
  github.url = env.GITHUB_SERVER_URL
  github.permissions = state?.permissions
  for (const name of state?.readable ?? []) github.readers.set(name, standInFor('source-token'))
  for (const pull of state?.pulls ?? []) github.pulls.set(pull.number, structuredClone(pull))

  return async (url, { method, headers: sent, body = '' }) => {
    for (const name of [github.repository, ...github.readers.keys()]) gitHost.serve(`${name}.git`)
    const headers = { 'content-type': 'application/json' }
    const [status, answer] = github.answer({ method, url, headers: sent }, body, headers)
    return new Response(JSON.stringify(answer), { status, headers })
  }
}
