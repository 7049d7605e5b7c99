import type { Cluster } from '../clients/kube/cluster.js'
import { NamespaceWatch } from './diagnosis/namespace-watch.js'
import type { ResourceReader } from './resource-reader.js'

/** Reads through the Kubernetes API. `home` is the step's own cluster. */
export function clusterReader(cluster: Cluster, home = cluster): ResourceReader {
  return {
    isRemote: cluster.connection !== home.connection,
    get: (ref) => cluster.get(ref),
    list: (scope) => cluster.list(scope, { withManagers: true }),
    watch: (...args) => cluster.watch(...args),
    log: (...args) => cluster.log(...args),
    needs: (denied, namespace) => `"list" and "watch" on ${denied.join(', ')} in ${namespace}`,
    logPermission: '"get" on pods/log',
    hasStatus: async (kind) => (await cluster.find(kind))?.hasStatus,
    related: (namespace, wakeup) => new NamespaceWatch(cluster, namespace, wakeup),
  }
}
