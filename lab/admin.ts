import { readFileSync } from 'node:fs'
import { systemClock } from '../src/base/clock.js'
import { lifetime } from '../src/base/lifetime.js'
import { Secrets } from '../src/base/secrets.js'
import { connect, type Cluster } from '../src/clients/kube/cluster.js'
import { Kubeconfig } from '../src/clients/kube/kubeconfig.js'
import { httpTransport } from '../src/clients/kube/transport.js'

export function connectAs(kubeconfigFile: string, signal = lifetime().signal): Cluster {
  const secrets = new Secrets()
  const context = new Kubeconfig(
    [{ text: readFileSync(kubeconfigFile, 'utf8'), path: kubeconfigFile }],
    secrets,
  ).context()
  const transport = httpTransport(context, { env: process.env, clock: systemClock, secrets })
  const { server } = context.cluster
  return connect({ server, namespace: 'default', transport, clock: systemClock, signal, keepCurrent: true })
}

/** For subresources, which the product never writes. */
export function send<T>(cluster: Cluster, method: 'POST' | 'PATCH', path: string, value: object): Promise<T> {
  const contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined
  return cluster.connection.api.json<T>(
    { method, path, body: JSON.stringify(value), contentType },
    cluster.signal,
  )
}

export function kubeconfigFor(cluster: object, user: object, namespace = 'default'): object {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'lab',
    clusters: [{ name: 'lab', cluster }],
    users: [{ name: 'lab', user }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
  }
}
