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
  return (await review<{ resourceRules?: Rule[] }>(cluster, path, { namespace })).resourceRules ?? []
}

/** Reviews are questions: they are posted, and never stored. */
async function review<Status>(cluster: Cluster, path: string, spec?: object): Promise<Status> {
  const request = { method: 'POST', path: `/apis/${path}`, body: JSON.stringify({ spec }) } as const
  return (await cluster.connection.api.json<{ status: Status }>(request, cluster.signal)).status
}
