import { tolerate } from '../../../clients/http/api-error.js'
import type { Cluster, Connection } from '../../../clients/kube/cluster.js'
import type { KubeObject } from '../../../model/objects.js'
import { destinationIn } from '../../../diff/dry-run.js'
import { ignoredFrom, type ArgoSettings, type Insight } from './insight.js'

const IGNORE = /^resource\.customizations\.ignoreDifferences\.(?:(?<group>.*)_)?(?<kind>[^_]+)$/

/** All the Applications of a step ask the same. */
const known = new WeakMap<Connection, Map<string, Promise<ArgoSettings>>>()

export function kubernetesInsight(cluster: Cluster): Insight {
  return {
    get: (ref) => cluster.get(ref),
    list: (scope) => cluster.list(scope),
    destinationOf: (_, destination) => destinationIn(destination),
    settings({ metadata, status }) {
      const { connection } = cluster
      const namespace = status?.controllerNamespace ?? metadata.namespace ?? ''
      const all = known.get(connection) ?? new Map<string, Promise<ArgoSettings>>()
      const settings = all.get(namespace) ?? readSettings(cluster.within(connection.signal), namespace)
      known.set(connection, all.set(namespace, settings))
      return settings
    },
  }
}

async function readSettings(cluster: Cluster, namespace: string): Promise<ArgoSettings> {
  const ref = { group: '', kind: 'ConfigMap', namespace, name: 'argocd-cm' }
  const { data = {} } =
    (await cluster.get<KubeObject & { data?: Record<string, string> }>(ref).catch(tolerate(403))) ?? {}
  const ignoredEverywhere = Object.entries(data).flatMap(([key, text]) => {
    const { group = '', kind } = IGNORE.exec(key)?.groups ?? {}
    return kind ? ignoredFrom(kind === 'all' ? { group: '*', kind: '*' } : { group, kind }, text) : []
  })
  return { buildOptions: data['kustomize.buildOptions'], ignoredEverywhere }
}
