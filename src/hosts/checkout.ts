import { withoutInputs } from '../base/environment.js'
import { runProgram } from '../base/program.js'
import type { Inputs } from '../model/inputs.js'
import { sameRevision, short } from '../model/revisions.js'

/** Many workflows commit a new image tag, and then ask for the commit that they started from. */
export async function staleRevisionWarning(
  inputs: Inputs,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { GITHUB_SHA: sha = '', GITHUB_WORKSPACE: cwd } = env
  if (
    !cwd ||
    !/^[0-9a-f]+$/.test(sha) ||
    !inputs.revision.some(({ revision }) => sameRevision(revision, sha))
  )
    return undefined
  const later = ['rev-list', '--ancestry-path', '--max-count=1', `${sha}..HEAD`]
  // Without a checkout there is nothing to compare with.
  const exit = await runProgram('git', later, { cwd, env: withoutInputs(env), signal }).catch(() => undefined)
  const head = exit?.ok && exit.stdout.toString().trim()
  if (!head) return undefined
  return `"revision" is the commit that started this workflow, but the checkout has moved on to ${short(head)}. To deploy that, pass it instead.`
}
