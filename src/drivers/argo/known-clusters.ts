import type { ServerClient } from '../../clients/argocd/client.js'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { ARGO_SECRET_TYPE } from '../../model/marks/argo.js'
import type { KubeObject } from '../../model/objects.js'
import { Unrenderable } from '../../render/errors.js'

type Marks = Pick<KubeObject['metadata'], 'labels' | 'annotations'>

/** A cluster that Argo CD can deploy to. `metadata` is that of its Secret, which its own cluster need not have. */
export interface KnownCluster {
  name: string
  server: string
  project: string
  metadata?: Marks
}

export const IN_CLUSTER: KnownCluster = {
  name: 'in-cluster',
  server: 'https://kubernetes.default.svc',
  project: '',
}

export async function clustersInSecrets(cluster: Cluster, namespace: string): Promise<KnownCluster[]> {
  const scope = { group: '', kind: 'Secret', namespace, labelSelector: `${ARGO_SECRET_TYPE}=cluster` }
  const secrets = await cluster
    .list<KubeObject & { data?: Record<string, string> }>(scope)
    .catch(tolerate(403))
  if (!secrets)
    throw new Unrenderable(`its clusters are Secrets in ${namespace}, which the kubeconfig may not list`)
  return secrets.map(({ data = {}, metadata: { labels, annotations } }) => {
    const text = (key: string): string => Buffer.from(data[key] ?? '', 'base64').toString()
    return {
      name: text('name'),
      server: text('server'),
      project: text('project'),
      metadata: { labels, annotations },
    }
  })
}

export async function clustersOnServer(client: ServerClient, signal: AbortSignal): Promise<KnownCluster[]> {
  const { items } = await client.call<{ items: (Partial<KnownCluster> & Marks)[] | null }>(
    { path: '/clusters' },
    signal,
  )
  if (!items?.length) throw new Unrenderable('the token sees no cluster, which takes "clusters, get"')
  return items.map(({ name = '', server = '', project = '', labels, annotations }) => {
    const hasSecret = server !== IN_CLUSTER.server || name !== IN_CLUSTER.name || labels || annotations
    // The server leaves this label out.
    const metadata = { labels: { ...labels, [ARGO_SECRET_TYPE]: 'cluster' }, annotations }
    return { name, server, project, ...(hasSecret && { metadata }) }
  })
}
