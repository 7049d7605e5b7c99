import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../../base/errors.js'
import { didYouMean } from '../../../base/text.js'
import { policyLine, subjectOf, type User } from '../../../clients/argocd/answers.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import { ifNew } from '../../../clients/kube/missing.js'
import { APPLICATION, isKind } from '../../../model/kinds.js'
import { describe, type KubeObject, type Ref } from '../../../model/objects.js'

/** The server does not say whether an Application is absent or hidden, but it lists those that the token may see. */
export async function missingFrom(
  applications: Applications,
  ref: Ref,
  signal: AbortSignal,
  mustBeSure: boolean,
): Promise<Refusal> {
  const { client } = applications
  const fields = 'items.metadata.name,items.metadata.namespace,items.spec'
  const [visible, user] = await Promise.all([
    isKind(ref, APPLICATION) ? applications.list({ fields }, signal) : applications.sets.list({}, signal),
    client.call<User>({ path: '/session/userinfo' }, signal),
  ])
  const namesake = visible.find(({ metadata }) => metadata.name === ref.name)?.metadata
  const siblings = visible.flatMap(({ metadata }) =>
    metadata.namespace === ref.namespace ? metadata.name : [],
  )
  const hint = namesake
    ? ` There is one in namespace ${namesake.namespace}.`
    : didYouMean(ref.name, siblings) + (mustBeSure ? '' : ifNew(ref))
  const absence = new Refusal(`${describe(ref)} does not exist.${hint}`)
  const maySeeIn = async (project: string): Promise<boolean> =>
    applications.allows(await applications.rightTo('get', ref, project), signal)
  if (!isKind(ref, APPLICATION) || (await maySeeIn('*'))) return absence

  const line = policyLine(subjectOf(user), await applications.rightTo('get', ref, 'PROJECT'))
  // A server that admits anonymous users takes a bad token for none.
  const remedy = user.loggedIn
    ? `To see it takes this line in Argo CD's policy: ${line}.`
    : 'Argo CD did not accept "argocd-token".'
  const doubt = new Refusal(`${describe(ref)} does not exist, or the token may not see it.${hint} ${remedy}`)
  if (!mustBeSure) return doubt
  // To a deletion absence is success, which a token that is blind to this name must not be told.
  if ((await Promise.all(projectsOf(user, visible).map(maySeeIn))).includes(true)) return doubt
  throw doubt
}

function projectsOf({ username = '' }: User, visible: KubeObject[]): string[] {
  const own = /^proj:([^:]+):/.exec(username)?.[1] ?? 'default'
  return uniq([own, ...visible.map(({ spec }) => (spec as { project?: string } | undefined)?.project ?? own)])
}
