import { policyLine, subjectOf, type User } from '../../../argocd/answers.js'
import type { Applications } from '../../../argocd/applications.js'
import { Refusal } from '../../../base/errors.js'
import { didYouMean } from '../../../base/text.js'
import { APPLICATION, isKind } from '../../../model/kinds.js'
import { describe, type Ref } from '../../../model/objects.js'

/** The server does not say whether an Application is absent or hidden, but it lists those that the token may see. */
export async function missingFrom(
  applications: Applications,
  ref: Ref,
  signal: AbortSignal,
): Promise<Refusal> {
  const fields = 'items.metadata.name,items.metadata.namespace'
  const [visible, user] = await Promise.all([
    isKind(ref, APPLICATION) ? applications.list({ fields }, signal) : applications.sets.list({}, signal),
    applications.client.call<User>({ path: '/session/userinfo' }, signal),
  ])
  const namesake = visible.find(({ metadata }) => metadata.name === ref.name)?.metadata
  const siblings = visible.flatMap(({ metadata }) =>
    metadata.namespace === ref.namespace ? metadata.name : [],
  )
  const hint = namesake ? ` There is one in namespace ${namesake.namespace}.` : didYouMean(ref.name, siblings)
  if (!isKind(ref, APPLICATION)) return new Refusal(`${describe(ref)} does not exist.${hint}`)

  const line = policyLine(subjectOf(user), await applications.rightTo('get', ref, 'PROJECT'))
  // A server that admits anonymous users takes a bad token for none.
  const remedy = user.loggedIn
    ? `To see it takes this line in Argo CD's policy: ${line}.`
    : 'Argo CD did not accept "argocd-token".'
  return new Refusal(`${describe(ref)} does not exist, or the token may not see it.${hint} ${remedy}`)
}
