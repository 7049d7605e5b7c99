import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { constants, tmpdir } from 'node:os'
import { join } from 'node:path'
import { lifetime } from '../src/base/lifetime.js'
import { connectAs } from './admin.js'
import { startArgoCd, type ArgoCd } from './argocd.js'
import { startCanaries, type CanaryController } from './canaries.js'
import { startControl } from './control.js'
import { startFileServer } from './file-server.js'
import { startFlux, type Flux } from './flux.js'
import { startKubernetes, type Kubernetes } from './kubernetes.js'
import { SimulatedNode } from './node.js'
import { Processes } from './processes.js'
import { startRealNode } from './real-node/machine.js'
import { installTools } from './tools.js'

export interface LabContext {
  folder: string
  bin: string
  processes: Processes
}

/** Plain data, so that another process can use the lab. */
export interface LabInfo extends Kubernetes {
  folder: string
  bin: string
  files: { url: string; folder: string }
  argocd: ArgoCd
  flux?: Flux
  /** Which of Flagger and Argo Rollouts run. */
  canaries: CanaryController[]
  /** Whether containers really run. */
  hasRealNode: boolean
  /** For `restart`. */
  control: string
}

export async function startLab(): Promise<LabInfo & { stop(): Promise<void> }> {
  const bin = installTools()
  const folder = mkdtempSync(join(tmpdir(), 'lab-'))
  const processes = new Processes(folder)
  const context = { folder, bin, processes }
  const running = lifetime()
  const stop = async (): Promise<void> => {
    running.abort()
    await processes.stopAll()
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  }
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => void stop().finally(() => process.exit(128 + constants.signals[signal])))
  }

  try {
    console.error('Starting Kubernetes')
    const kubernetes = await startKubernetes(context)
    const { kubeconfig, authority } = kubernetes
    const cluster = connectAs(kubeconfig, running.signal)
    const hasRealNode = Boolean(process.env.REAL_NODE)
    if (hasRealNode) await startRealNode(context, cluster, kubernetes)
    else await new SimulatedNode(cluster).start(authority)

    const { FLUX_BIN } = process.env
    console.error(FLUX_BIN ? 'Starting Flux and Argo CD' : 'Starting Argo CD (not Flux: FLUX_BIN is not set)')
    const flux = FLUX_BIN ? await startFlux(context, cluster, kubeconfig, FLUX_BIN) : undefined
    const canaries = FLUX_BIN ? await startCanaries(context, cluster, kubeconfig, FLUX_BIN) : []
    const argocd = await startArgoCd(context, cluster, kubernetes)

    const served = join(folder, 'served')
    mkdirSync(served)
    const files = { folder: served, url: await startFileServer(served) }
    const control = await startControl(processes, kubeconfig)
    return { ...kubernetes, folder, bin, files, argocd, flux, canaries, hasRealNode, control, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
