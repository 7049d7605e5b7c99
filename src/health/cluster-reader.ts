import { abortable } from '../base/clock.js'
import { tolerate } from '../clients/http/api-error.js'
import type { Cluster, Connection } from '../clients/kube/cluster.js'
import { groupKind, type KubeObject, type Scope } from '../model/objects.js'
import { actInCluster } from './canary/steering.js'
import { NamespaceWatch } from './diagnosis/namespace-watch.js'
import type { ResourceReader } from './resource-reader.js'

/** Reads through the Kubernetes API. `home` is the step's own cluster. */
export function clusterReader(cluster: Cluster, home = cluster): ResourceReader {
  return {
    isRemote: cluster.connection !== home.connection,
    get: (ref) => cluster.get(ref),
    list: (scope) => cluster.list(scope, { withManagers: true }),
    search: (scope) => search(cluster, scope),
    act: (rollout, action) => actInCluster(cluster, rollout, action),
    watch: (...args) => cluster.watch(...args),
    log: (...args) => cluster.log(...args),
    needs: (denied, namespace) => `"list" and "watch" on ${denied.join(', ')} in ${namespace}`,
    logPermission: '"get" on pods/log',
    hasStatus: async (kind) => (await cluster.find(kind))?.hasStatus,
    related: (namespace, wakeup) => new NamespaceWatch(cluster, namespace, wakeup),
  }
}

/** Discovery asks anew about a kind that is not served, and every target of a fleet searches for the same kinds. */
const served = new WeakMap<Connection, Map<string, Promise<unknown>>>()

async function search<T extends KubeObject>(cluster: Cluster, scope: Scope): Promise<T[] | undefined> {
  const { connection, signal } = cluster
  const kinds = served.get(connection) ?? new Map<string, Promise<unknown>>()
  const finding = kinds.get(groupKind(scope)) ?? connection.discovery.find(scope)
  served.set(connection, kinds.set(groupKind(scope), finding))
  return (await abortable(finding, signal)) ? cluster.list<T>(scope).catch(tolerate(403)) : []
}
