import type { Clock } from '../../base/clock.js'
import { ApiError } from '../http/api-error.js'
import { connect, type Cluster } from './cluster.js'

const NOWHERE = '(no kubeconfig)'

/**
 * For a place that has only Argo CD's server. To all that would read Kubernetes, it is a cluster that grants nothing.
 * `name` tells it from that of another server.
 */
export function absentCluster(clock: Clock, signal: AbortSignal, name = ''): Cluster {
  const transport = (): Promise<never> =>
    Promise.reject(new ApiError(403, { message: 'This needs "kubeconfig".' }))
  const server = NOWHERE + name
  return connect({ server, namespace: 'default', transport, clock, signal, keepCurrent: false })
}

export function isAbsent(cluster: Cluster): boolean {
  return cluster.id.startsWith(NOWHERE)
}
