import type { Right } from '../../../clients/argocd/answers.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import type { Call } from '../../../clients/argocd/client.js'
import { hasStatus } from '../../../clients/http/api-error.js'
import type { RolloutAction } from '../../../health/canary/steering.js'
import { ROLLOUT } from '../../../model/kinds.js'
import type { Ref } from '../../../model/objects.js'

/** What a line of Argo CD's policy calls the action. */
export function policyActionFor(action: RolloutAction): string {
  return `action/${ROLLOUT.group}/${ROLLOUT.kind}/${action}`
}

/**
 * Whether the token has this right to an action. The server checks the right ahead of the object,
 * so the action is asked of a Rollout whose name no object can have.
 */
export async function mayAct(
  applications: Applications,
  [, action, object]: Right,
  signal: AbortSignal,
): Promise<boolean> {
  const [name = '', ...above] = object.split('/').reverse()
  const app = { name, namespace: above.length > 1 ? (above[0] ?? '') : await applications.home() }
  const nothing = { ...ROLLOUT, version: 'v1alpha1', namespace: 'default', name: '(none)' }
  const call = await actionCall(applications, app, nothing, action.split('/').at(-1) as RolloutAction)
  return applications.client.call(call, signal).then(
    () => true,
    (error: unknown) => {
      if (hasStatus(error, 403)) return false
      if (hasStatus(error, 400) && /not found as part of/.test(error.message)) return true
      throw error
    },
  )
}

/** The request that runs one of Argo CD's resource actions on an Application's Rollout. */
export async function actionCall(
  applications: Applications,
  app: Pick<Ref, 'namespace' | 'name'>,
  { group, version, kind, namespace, name: resourceName }: Ref,
  action: RolloutAction,
): Promise<Call> {
  const resource = { group, version, kind, namespace, resourceName }
  const [major = 0, minor = 0] = (await applications.version()).match(/\d+/g)?.map(Number) ?? []
  if (major > 3 || (major === 3 && minor >= 1)) {
    const call = { method: 'POST', path: '/resource/actions/v2', body: { ...resource, action } } as const
    return applications.about(app, policyActionFor(action), call)
  }
  // Before 3.1, the body is the action's name alone.
  const call = await applications.about(app, policyActionFor(action), {
    path: '/resource/actions',
    query: resource,
  })
  return { ...call, method: 'POST', word: action }
}
