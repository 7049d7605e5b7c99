import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { lifetime } from '../src/base/lifetime.js'
import type { Cluster } from '../src/clients/kube/cluster.js'
import { connectAs } from './admin.js'
import { startKubernetes, type Kubernetes } from './kubernetes.js'
import type { LabInfo } from './lab.js'
import { SimulatedNode } from './node.js'
import { Processes } from './processes.js'

export interface SecondCluster extends Kubernetes {
  cluster: Cluster
  stop(): Promise<void>
}

/** Another etcd, API server and node, which last as long as the calling process at most. */
export async function startSecondCluster(lab: LabInfo): Promise<SecondCluster> {
  const folder = mkdtempSync(join(lab.folder, 'cluster-'))
  const processes = new Processes(folder)
  const running = lifetime()
  const kubernetes = await startKubernetes({ folder, bin: lab.bin, processes })
  const cluster = connectAs(kubernetes.kubeconfig, running.signal)
  await new SimulatedNode(cluster).start(kubernetes.authority)
  const stop = (): Promise<void> => {
    running.abort()
    return processes.stopAll()
  }
  return { ...kubernetes, cluster, stop }
}
