import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { lifetime } from '../src/base/lifetime.js'
import type { Cluster } from '../src/clients/kube/cluster.js'
import { connectAs } from './admin.js'
import { startArgoCd, type ArgoCd } from './argocd.js'
import { startFlux } from './flux.js'
import { startKubernetes, type Kubernetes } from './kubernetes.js'
import type { LabInfo } from './lab.js'
import { SimulatedNode } from './node.js'
import { Processes } from './processes.js'

export interface SecondCluster extends Kubernetes {
  cluster: Cluster
  argocd?: ArgoCd
  stop(): Promise<void>
}

/**
 * Another etcd, API server and node, which last as long as the calling process at most. `withControllers` adds an
 * Argo CD of its own, and Flux if the lab has it.
 */
export async function startSecondCluster(lab: LabInfo, withControllers = false): Promise<SecondCluster> {
  const folder = mkdtempSync(join(lab.folder, 'cluster-'))
  const processes = new Processes(folder)
  const running = lifetime()
  const context = { folder, bin: lab.bin, processes }
  const kubernetes = await startKubernetes(context)
  const cluster = connectAs(kubernetes.kubeconfig, running.signal)
  await new SimulatedNode(cluster).start(kubernetes.authority)
  const { FLUX_BIN } = process.env
  if (withControllers && lab.flux && FLUX_BIN)
    await startFlux(context, cluster, kubernetes.kubeconfig, FLUX_BIN)
  const argocd = withControllers ? await startArgoCd(context, cluster, kubernetes) : undefined
  const stop = (): Promise<void> => {
    running.abort()
    return processes.stopAll()
  }
  return { ...kubernetes, cluster, argocd, stop }
}
