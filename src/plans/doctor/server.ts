import { groupBy } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import type { Right } from '../../clients/argocd/answers.js'
import type { Applications } from '../../clients/argocd/applications.js'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { isAutomated, refTo, resourcesOf, type Application } from '../../drivers/argo/application.js'
import { argoOf } from '../../drivers/argo/watched-app.js'
import type { Task } from '../../target/task.js'
import type { Finding } from '../../model/checkup.js'
import { APPLICATION, familyOf, isKind } from '../../model/kinds.js'
import { describe, keyOf, refOf, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import { hasOverrides } from '../../model/request.js'
import { examineApplication } from './application.js'
import type { Checkup, Grantor } from './checkup.js'
import { ARGO, CHILDREN, LOGS, SERVER, type Use } from './uses.js'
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
class Policy implements Grantor<Right> {
  constructor(
    private readonly client: Applications['client'],
    private readonly signal: AbortSignal,
  ) {}

  readonly #ask = memoize(async (right: string) => {
    const { value } = await this.client.call<{ value?: string }>(
      { path: `/account/can-i/${encodeURI(right)}` },
      this.signal,
    )
    return value === 'yes'
  })

  allows(right: Right): Promise<boolean> {
    return this.#ask(right.join('/'))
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
    const user = await userOf(this.client, this.signal)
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

const policies = new WeakMap<Applications, Policy>()

/** Throws if a target does not exist, or is hidden from the token. */
export async function examineThroughServer(
  checkup: Checkup,
  task: Task,
  ref: Ref,
  isChild: boolean,
  seen: Set<string>,
): Promise<void> {
  const { argoServer, request } = task
  const key = `${keyOf(ref)} ${isChild}`
  if (!argoServer || seen.has(key)) return
  seen.add(key)
  const argo = argoOf(task)
  const object = await argo.get<Application>(ref)
  if (!object && isChild)
    return checkup.note(describe(ref), 'limited', `a child. ${(await argo.missing(ref)).message}`)
  if (!object) throw await argo.missing(ref)
  const each = async (refs: Ref[], areChildren: boolean): Promise<void> =>
    void (await Promise.all(refs.map((it) => examineThroughServer(checkup, task, it, areChildren, seen))))
  if (!isKind(ref, APPLICATION)) {
    const all = await argo.list({ ...APPLICATION, namespace: ref.namespace })
    const own = all.filter(({ metadata }) =>
      metadata.ownerReferences?.some(({ uid }) => uid === object.metadata.uid),
    )
    if (own.length === 0) checkup.note(describe(ref), 'limited', 'the token sees no Application of it')
    return each(own.map(refOf), isChild)
  }

  examineApplication(checkup, object, isChild)
  const policy = policies.get(argoServer) ?? new Policy(argoServer.client, task.signal)
  policies.set(argoServer, policy)
  const [, , name] = await argoServer.rightTo('get', ref, object.spec.project || 'default')
  const need = (use: Use, action: string, resource = 'applications'): void =>
    checkup.need(policy, [use], [resource, action, name])
  need(isChild ? CHILDREN : SERVER.read, 'get')
  if (request.logs) need(LOGS, 'get', 'logs')
  if (!isChild) {
    need(isAutomated(object) ? SERVER.beyondAutoSync : SERVER.sync, 'sync')
    need(SERVER.update, 'update')
    if (hasOverrides(request) && !request.writeBack) need(SERVER.override, 'update')
    need(ARGO.delete, 'delete')
  }
  const children = resourcesOf(object)
    .map(refTo)
    .filter((it) => familyOf(it) === 'argo' && !matchesAny(request.ignoreResources, it))
  if (request.recursive) await each(children, true)
}
