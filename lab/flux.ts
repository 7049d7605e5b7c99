import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import type { Cluster } from '../src/clients/kube/cluster.js'
import type { KubeObject } from '../src/model/objects.js'
import { installCrds } from './crds.js'
import type { LabContext } from './lab.js'
import { freeAddress } from './loopback.js'
import { installS3Server } from './tools.js'

/** What Flux can fetch from besides the file server. */
export interface Flux {
  /** The address of an OCI registry. */
  registry: string
  /** Serves each folder in `folder` as a bucket. */
  s3: { address: string; folder: string }
  /** Whether `FLUX_BIN` also holds the two image controllers. */
  scansImages: boolean
  /** Which of the other optional controllers it holds. */
  extras: string[]
}

const IMAGE_CONTROLLERS = ['image-reflector-controller', 'image-automation-controller'] as const

/** Gives an object to a second controller, which has other flags or is of another version. */
export const SHARD = 'sharding.fluxcd.io/key'

export async function startFlux(
  { folder, bin, processes }: LabContext,
  cluster: Cluster,
  kubeconfig: string,
  controllers: string,
): Promise<Flux> {
  const extra = `--components-extra=${IMAGE_CONTROLLERS.join()},source-watcher`
  const exported = execFileSync(join(bin, 'flux'), ['install', '--export', extra], {
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
  })
  const operatorCrds = join(controllers, 'flux-operator.yaml')
  const published = existsSync(operatorCrds)
    ? `${exported}\n---\n${readFileSync(operatorCrds, 'utf8')}`
    : exported
  const objects = parseAllDocuments(published).map((document) => document.toJS() as KubeObject | null)
  await installCrds(
    cluster,
    objects.filter((it): it is KubeObject => it?.kind === 'CustomResourceDefinition'),
  )
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'flux-system' } })

  const start = async (name: string, args: string[], program = name): Promise<void> => {
    const health = await freeAddress()
    const common = ['--metrics-addr=0', `--health-addr=${health}`, '--log-level=error', '--concurrent=20']
    mkdirSync(join(folder, name))
    const env = {
      KUBECONFIG: kubeconfig,
      RUNTIME_NAMESPACE: 'flux-system',
      TMPDIR: join(folder, name),
      GODEBUG: program === 'flux-operator' ? 'fips140=on' : '',
    }
    processes.start(name, join(controllers, program), [...common, ...args], env)
    await processes.answers(name, `http://${health}/readyz`)
  }
  const [storage, registry] = [await freeAddress(), await freeAddress()]
  mkdirSync(join(folder, 'artifacts'))
  processes.start('registry', join(bin, 'crane'), ['registry', 'serve', `--address=${registry}`])
  const s3 = { address: await freeAddress(), folder: join(folder, 'buckets') }
  mkdirSync(s3.folder)
  processes.start('s3', installS3Server(), [
    'serve',
    's3',
    s3.folder,
    `--addr=${s3.address}`,
    '--dir-cache-time=0s',
  ])
  const [reflector, automation] = IMAGE_CONTROLLERS
  const scansImages = IMAGE_CONTROLLERS.every((name) => existsSync(join(controllers, name)))
  const consumer = (shard: string | undefined, ...gates: string[]): string[] => [
    '--requeue-dependency=2s',
    `--watch-label-selector=${shard ? `${SHARD}=${shard}` : `!${SHARD}`}`,
    `--feature-gates=${['ExternalArtifact', ...gates].map((gate) => `${gate}=true`).join()}`,
  ]
  const generated = await freeAddress()
  mkdirSync(join(folder, 'generated'))
  const extras = Object.entries({
    'source-watcher': [
      `--storage-path=${join(folder, 'generated')}`,
      `--storage-addr=${generated}`,
      `--storage-adv-addr=${generated}`,
    ],
    'flux-operator': ['--web-server-port=0', '--enable-leader-election=false'],
    'newer-kustomize-controller': consumer('newer'),
  }).filter(([name]) => existsSync(join(controllers, name)))
  await Promise.all([
    ...extras.map(([name, args]) => start(name, args)),
    processes.answers('s3', `http://${s3.address}/`),
    scansImages && start(reflector, [`--storage-path=${join(folder, reflector)}`]),
    scansImages && start(automation, []),
    processes.answers('registry', `http://${registry}/v2/`),
    start('source-controller', [
      `--storage-path=${join(folder, 'artifacts')}`,
      `--storage-addr=${storage}`,
      `--storage-adv-addr=${storage}`,
    ]),
    start('kustomize-controller', consumer(undefined)),
    start('helm-controller', consumer(undefined)),
    start('cancelling', consumer('cancelling', 'CancelHealthCheckOnNewRevision'), 'helm-controller'),
  ])
  return { registry, s3, scansImages, extras: extras.map(([name]) => name) }
}
