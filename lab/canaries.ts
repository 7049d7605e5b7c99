import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { loadAll } from 'js-yaml'
import type { Cluster } from '../src/clients/kube/cluster.js'
import type { KubeObject } from '../src/model/objects.js'
import { installCrds } from './crds.js'
import { namespace } from './fixtures.js'
import type { LabContext } from './lab.js'
import { freeAddress, freePort, LOOPBACK } from './loopback.js'

const CONTROLLERS = ['flagger', 'rollouts-controller'] as const
export type CanaryController = (typeof CONTROLLERS)[number]

/** Starts Flagger and Argo Rollouts, as far as the folder holds them, each with its CRDs in `NAME.yaml`. Gives those that run. */
export async function startCanaries(
  { processes }: LabContext,
  cluster: Cluster,
  kubeconfig: string,
  folder: string,
): Promise<CanaryController[]> {
  const present = CONTROLLERS.filter((name) =>
    [name, `${name}.yaml`].every((it) => existsSync(join(folder, it))),
  )
  // Flagger's published CRDs indent a quoted text too little for `yaml`.
  const objects = present.flatMap(
    (name) => loadAll(readFileSync(join(folder, `${name}.yaml`), 'utf8')) as (KubeObject | null)[],
  )
  await installCrds(
    cluster,
    objects.filter((it): it is KubeObject => it?.kind === 'CustomResourceDefinition'),
  )
  if (present.includes('rollouts-controller')) await startRollouts(processes, cluster, kubeconfig, folder)
  if (present.includes('flagger')) await startFlagger(processes, kubeconfig, folder)
  return present
}

type Processes = LabContext['processes']

async function startRollouts(
  processes: Processes,
  cluster: Cluster,
  kubeconfig: string,
  folder: string,
): Promise<void> {
  await cluster.apply(namespace('argo-rollouts'))
  processes.start('rollouts-controller', join(folder, 'rollouts-controller'), [
    `--kubeconfig=${kubeconfig}`,
    '--leader-elect=false',
    '--loglevel=warn',
    // It cannot listen on these, and runs on without them.
    '--metricsPort=-1',
    '--healthzPort=-1',
  ])
}

async function startFlagger(processes: Processes, kubeconfig: string, folder: string): Promise<void> {
  const port = await freePort()
  processes.start('flagger', join(folder, 'flagger'), [
    `-kubeconfig=${kubeconfig}`,
    `-port=${port}`,
    '-mesh-provider=kubernetes',
    '-control-loop-interval=1s',
    '-log-level=info',
    // The default is a host name. Nothing answers here: each scenario's Canary names a server of its own.
    `-metrics-server=http://${await freeAddress()}`,
  ])
  await processes.answers('flagger', `http://${LOOPBACK}:${port}/healthz`)
}
