import { memoize } from 'es-toolkit/function'
import { messageOf } from '../../base/errors.js'
import type { GitHub, GitHubError } from '../../forge/client.js'
import type { IntentTo } from '../../model/request.js'
import type { Checkup, Grantor } from './checkup.js'

/**
 * GitHub has no call that lists a token's permissions. It checks them before it looks at a request's body,
 * so one that lacks its required fields makes nothing, and is answered with 422 only if it was allowed.
 */
const PROBES = {
  'contents: read': 'GET commits/{sha}',
  'pull-requests: read': 'GET pulls',
  'pull-requests: write': 'POST pulls',
  'checks: write': 'POST check-runs',
  'statuses: write': 'POST statuses/{sha}',
  'deployments: write': 'POST deployments',
}

type Permission = keyof typeof PROBES

/** Checks the permissions that this step's own inputs call for. */
export async function examineToken(
  checkup: Checkup,
  github: GitHub,
  intent: IntentTo<'doctor'>,
): Promise<void> {
  const wanted = (
    [
      [intent.comment, 'comment', 'pull-requests: write'],
      [intent.check, 'check', 'checks: write'],
      [intent.commitStatus, 'commit-status', 'statuses: write'],
      [intent.githubEnvironment, 'github-environment', 'deployments: write'],
      [intent.step.is === 'preview', 'preview, sweep', 'pull-requests: read'],
    ] as const
  ).filter(([isUsed]) => isUsed)
  try {
    await github.ask('contents: read', (octokit, repo) => octokit.rest.repos.get({ ...repo }))
    checkup.note('GitHub', 'ok', `the token is good for ${github.context.repository}`)
  } catch (error) {
    const isAbsent = !github.context.repository || /"github-token"/.test(messageOf(error))
    return checkup.note(
      'GitHub',
      wanted.length > 0 ? 'failed' : isAbsent ? 'skipped' : 'limited',
      messageOf(error),
    )
  }

  const grantor: Grantor<Permission> = {
    allows: memoize((permission: Permission) => probe(github, permission)),
    describe: (lacking) => lacking,
    remedy: (lacking) =>
      Promise.resolve({
        action: "add this to the job's permissions",
        language: 'yaml',
        text: lacking
          .filter((it) => it !== 'pull-requests: read' || !lacking.includes('pull-requests: write'))
          .join('\n'),
      }),
  }
  checkup.need(grantor, [{ what: 'GitHub: later commits', weight: 'advised' }], 'contents: read')
  for (const [, name, permission] of wanted)
    checkup.need(grantor, [{ what: `GitHub: ${name}`, weight: 'required' }], permission)
}

export function probe(github: GitHub, permission: Permission, repository?: string): Promise<boolean> {
  const route = PROBES[permission]
    .replace(' ', ' /repos/{owner}/{repo}/')
    .replace('{sha}', github.context.sha ?? 'HEAD')
  return github
    .ask(
      permission,
      (octokit, repo) => octokit.request(route, { ...repo, ...(route.startsWith('POST') && { data: {} }) }),
      repository,
    )
    .then(
      () => true,
      (error: GitHubError) => {
        if (error.status !== 422 && !error.message.includes(permission)) throw error
        return error.status === 422
      },
    )
}
