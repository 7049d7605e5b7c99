import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import type { Cluster } from '../src/kube/cluster.js'
import type { KubeObject } from '../src/model/objects.js'
import { installCrds } from './crds.js'
import type { Workshop } from './lab.js'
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
}

const IMAGE_CONTROLLERS = ['image-reflector-controller', 'image-automation-controller'] as const

export async function startFlux(
  { folder, bin, processes }: Workshop,
  cluster: Cluster,
  kubeconfig: string,
  controllers: string,
): Promise<Flux> {
  const extra = `--components-extra=${IMAGE_CONTROLLERS.join()}`
  const exported = execFileSync(join(bin, 'flux'), ['install', '--export', extra], {
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
  })
  const objects = parseAllDocuments(exported).map((document) => document.toJS() as KubeObject | null)
  await installCrds(
    cluster,
    objects.filter((it): it is KubeObject => it?.kind === 'CustomResourceDefinition'),
  )
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'flux-system' } })

  const start = async (name: string, args: string[]): Promise<void> => {
    const health = await freeAddress()
    const common = ['--metrics-addr=0', `--health-addr=${health}`, '--log-level=error', '--concurrent=20']
    mkdirSync(join(folder, name))
    const env = { KUBECONFIG: kubeconfig, RUNTIME_NAMESPACE: 'flux-system', TMPDIR: join(folder, name) }
    processes.start(name, join(controllers, name), [...common, ...args], env)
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
  await Promise.all([
    processes.answers('s3', `http://${s3.address}/`),
    scansImages && start(reflector, [`--storage-path=${join(folder, reflector)}`]),
    scansImages && start(automation, []),
    processes.answers('registry', `http://${registry}/v2/`),
    start('source-controller', [
      `--storage-path=${join(folder, 'artifacts')}`,
      `--storage-addr=${storage}`,
      `--storage-adv-addr=${storage}`,
    ]),
    start('kustomize-controller', ['--requeue-dependency=2s']),
    start('helm-controller', ['--requeue-dependency=2s']),
  ])
  return { registry, s3, scansImages }
}
