import { tolerate } from '../http/api-error.js'
import type { Api } from '../http/api.js'
import type { Cluster } from './cluster.js'

/** As in a Role. */
export interface Rule {
  apiGroups: string[]
  resources: string[]
  verbs: string[]
  resourceNames?: string[]
}

/** What RBAC lets the user do in a namespace. Another authorizer, such as a cloud's, may allow more. */
export async function rulesIn(cluster: Cluster, namespace: string): Promise<Rule[]> {
  const path = 'authorization.k8s.io/v1/selfsubjectrulesreviews'
  return (
    (await review<{ resourceRules?: Rule[] }>(cluster.connection.api, path, { namespace }, cluster.signal))
      .resourceRules ?? []
  )
}

/** One verb on one resource, such as `pods/log`. With no namespace, in the whole cluster. */
export interface Access {
  group: string
  resource: string
  namespace: string
  verb: string
  name?: string
}

/** By every authorizer that the cluster has. */
export async function isAllowed(api: Api, access: Access, signal: AbortSignal): Promise<boolean> {
  const [resource, subresource] = access.resource.split('/')
  const spec = { resourceAttributes: { ...access, resource, subresource } }
  return (
    await review<{ allowed: boolean }>(api, 'authorization.k8s.io/v1/selfsubjectaccessreviews', spec, signal)
  ).allowed
}

/** Undefined before Kubernetes 1.28. */
export async function whoAmI(api: Api, signal: AbortSignal): Promise<string | undefined> {
  const path = 'authentication.k8s.io/v1/selfsubjectreviews'
  const status = await review<{ userInfo?: { username?: string } }>(api, path, undefined, signal).catch(
    tolerate(404),
  )
  return status?.userInfo?.username
}

/** Reviews are questions: they are posted, and never stored. */
async function review<Status>(
  api: Api,
  path: string,
  spec: object | undefined,
  signal: AbortSignal,
): Promise<Status> {
  const request = { method: 'POST', path: `/apis/${path}`, body: JSON.stringify({ spec }) } as const
  return (await api.json<{ status: Status }>(request, signal)).status
}
