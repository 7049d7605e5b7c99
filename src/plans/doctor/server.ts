import { groupBy } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { isAction, type Right } from '../../clients/argocd/answers.js'
import type { Applications } from '../../clients/argocd/applications.js'
import { mayAct } from '../../drivers/argo/server/actions.js'
import type { Finding } from '../../model/checkup.js'
import type { Grantor } from './checkup.js'
import { judgeVersion } from './versions.js'

/** Throws unless the server answers and takes the token. */
export async function examineServer({ client }: Applications, signal: AbortSignal): Promise<Finding> {
  const [user, { Version }] = await Promise.all([
    userOf(client, signal),
    client.api.json<{ Version: string }>({ method: 'GET', path: '/api/version' }, signal),
  ])
  return judgeVersion('Argo CD', Version, ` at ${client.api.server}, as ${user}`)
}

async function userOf(client: Applications['client'], signal: AbortSignal): Promise<string> {
  const { loggedIn, username = 'ROLE' } = await client.call<{ loggedIn?: boolean; username?: string }>(
    { path: '/session/userinfo' },
    signal,
  )
  if (!loggedIn)
    throw new Refusal(
      'Argo CD did not accept the token. It may have expired or been revoked, or belong to another server.',
    )
  return username
}

/** Argo CD's own RBAC, as its server answers for the token. */
export class Policy implements Grantor<Right> {
  constructor(
    private readonly server: Applications,
    private readonly signal: AbortSignal,
  ) {}

  readonly #ask = memoize(async (right: string) => {
    const { value } = await this.server.client.call<{ value?: string }>(
      { path: `/account/can-i/${encodeURI(right)}` },
      this.signal,
    )
    return value === 'yes'
  })

  allows(right: Right): Promise<boolean> {
    return isAction(right) ? mayAct(this.server, right, this.signal) : this.#ask(right.join('/'))
  }

  describe(lacking: Right[]): string[] {
    return Object.entries(groupBy(lacking, ([resource, action]) => `${resource}, ${action}`)).map(
      ([right, all]) =>
        `"${right}" on ${joinNames(
          all.map(([, , object]) => object),
          3,
        )}`,
    )
  }

  async remedy(lacking: Right[]): ReturnType<Grantor<Right>['remedy']> {
    const user = await userOf(this.server.client, this.signal)
    const [, project, role] = /^proj:([^:]+):(.+)$/.exec(user) ?? []
    return {
      action: `add this to ${role ? `the policies of the role ${role} in the project ${project}` : 'policy.csv in argocd-rbac-cm'}`,
      language: 'csv',
      text: lacking
        .map((right) => ['p', user, ...right, 'allow'].join(', '))
        .sort()
        .join('\n'),
    }
  }
}
