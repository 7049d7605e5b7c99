import type { Clock } from '../../base/clock.js'
import { ApiError } from '../http/api-error.js'
import { connect, type Cluster } from './cluster.js'
import { isLocalDestination, type Clusters } from './clusters.js'

const NOWHERE = '(no kubeconfig)'

/** For a step that has only Argo CD's server. To all that would read Kubernetes, it is a cluster that grants nothing. */
export function absentClusters(clock: Clock, signal: AbortSignal): Pick<Clusters, 'home' | 'forDestination'> {
  const transport = (): Promise<never> =>
    Promise.reject(new ApiError(403, { message: 'This needs "kubeconfig".' }))
  return {
    home: connect({ server: NOWHERE, namespace: 'default', transport, clock, signal, keepCurrent: false }),
    forDestination: (destination, local) => (isLocalDestination(destination) ? local : undefined),
  }
}

export function isAbsent(cluster: Cluster): boolean {
  return cluster.connection.api.server === NOWHERE
}
