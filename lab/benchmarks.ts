import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { assess } from '../src/health/rules/assess.js'
import type { KubeObject } from '../src/model/objects.js'
import { startApiProxy } from './api-proxy.js'
import { application, configMap, deployment, gitRepository, hook, kustomization } from './fixtures.js'
import type { LabInfo } from './lab.js'
import { compare, median, seconds, timeAction, timeCommands, type Sample } from './measure.js'
import { ROOT } from './runner.js'
import { Scene } from './scene.js'

type Benchmark = (lab: LabInfo) => AsyncGenerator<string>

let version = 0
const nextRelease = (name = 'web'): KubeObject => deployment(name, `lab/ready:v${++version}`)
const names = (amount: number): string[] => Array.from({ length: amount }, (_, index) => `n${index}`)

const show = ({ ms, mebibytes = NaN }: Sample): string =>
  `${seconds(ms)}, ${Math.round(mebibytes)} MiB (one run)`

function argocd(lab: LabInfo, ...args: string[]): string[][] {
  return ['sync', 'wait'].map((verb) => [
    lab.argocd.binary,
    'app',
    verb,
    ...args,
    `--server=${new URL(lab.argocd.server).host}`,
    `--server-crt=${join(lab.folder, 'lab.crt')}`,
    `--auth-token=${lab.argocd.tokens.deployer}`,
  ])
}

async function fleet(
  lab: LabInfo,
  size: number,
): Promise<{ scene: Scene; selector: string; commit: () => Promise<string> }> {
  const scene = await new Scene(lab).open()
  const commit = (): Promise<string> =>
    scene.repo.commit(Object.fromEntries(names(size).map((name) => [`${name}/web.yaml`, nextRelease(name)])))
  await commit()
  for (const path of names(size)) {
    const app = application(`${scene.name}-${path}`, scene.repo.url, scene.name, {
      source: { repoURL: scene.repo.url, path, targetRevision: 'main' },
    })
    await scene.apply({ ...app, metadata: { ...app.metadata, labels: { fleet: scene.name } } })
  }
  return { scene, selector: `fleet=${scene.name}`, commit }
}

/** Each run creates its objects in a namespace of its own. */
function withObjects(
  lab: LabInfo,
  amount: number,
  kubeconfig?: string,
): { action: () => Promise<Sample>; peer: () => Promise<Sample> } {
  const files = new Scene(lab)
  files.write({
    'all.yaml': names(amount).map((name) => configMap(name, { setting: 'value' })),
    config: kubeconfig ?? '',
  })
  const [manifests, config] = [
    join(files.workspace, 'all.yaml'),
    kubeconfig ? join(files.workspace, 'config') : lab.kubeconfig,
  ]
  const fresh = async (): Promise<string> => (await new Scene(lab).open()).name
  return {
    action: async () =>
      timeAction(files, {
        operation: 'apply',
        manifests,
        release: 'bench',
        namespace: await fresh(),
        kubeconfig: config,
      }),
    peer: async () =>
      timeCommands(lab, [
        join(lab.bin, 'kubectl'),
        'apply',
        '--server-side',
        '-f',
        manifests,
        '-n',
        await fresh(),
        `--kubeconfig=${config}`,
      ]),
  }
}

/** From when the cluster first shows the failure to the end of the step. */
async function timeToRed(
  lab: LabInfo,
  objects: KubeObject[],
  kind: string,
  hasFailed: (object: KubeObject) => boolean,
): Promise<number> {
  const scene = await new Scene(lab).open()
  await scene.push(...objects)
  await scene.createApp()
  let failedAt: number | undefined
  const onEvent = (object: KubeObject): void =>
    void (failedAt ??= hasFailed(object) ? performance.now() : undefined)
  const { group, kind: name } = scene.ref(kind, '')
  const collection = await scene.cluster.collection({ group, kind: name, namespace: scene.name })
  collection.subscribe({ onEvent, onFailure: console.error }, scene.cluster.signal)
  await timeAction(scene, { targets: scene.name, grace: '3s' }, 'failed')
  return performance.now() - (failedAt ?? NaN)
}

async function medianOf(runs: number, measure: () => Promise<number>): Promise<number> {
  const values: number[] = []
  while (values.length < runs) values.push(await measure())
  return median(values)
}

export const BENCHMARKS: Record<string, Benchmark> = {
  async *footprint(lab) {
    const bytes = readdirSync(join(ROOT, 'dist')).reduce(
      (sum, file) => sum + statSync(join(ROOT, 'dist', file)).size,
      0,
    )
    yield `dist/: ${(bytes / 1e6).toFixed(2)} MB for all entry points`
    const scene = new Scene(lab)
    const bare = (): Promise<Sample> => timeCommands(lab, [join(lab.bin, 'node'), '-e', '0'])
    yield await compare(
      'A step with no targets, against bare Node',
      21,
      () => timeAction(scene, { 'if-no-targets': 'succeed' }),
      bare,
    )
  },

  async *application(lab) {
    const scene = await new Scene(lab).open()
    await scene.push(nextRelease())
    await scene.createApp()
    const afterCommit = (run: () => Promise<Sample>) => () => scene.push(nextRelease()).then(run)
    const [action, peer] = [
      () => timeAction(scene, { targets: scene.name }),
      () => timeCommands(lab, ...argocd(lab, scene.name)),
    ]
    yield await compare('One Application', 11, afterCommit(action), afterCommit(peer))
  },

  async *flux(lab) {
    if (!lab.flux) {
      yield 'Kustomization: skipped, as FLUX_BIN is not set'
      return
    }
    const scene = await new Scene(lab).open()
    await scene.push(nextRelease())
    await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
    const flux = [
      join(lab.bin, 'flux'),
      'reconcile',
      'kustomization',
      'apps',
      '--with-source',
      '-n',
      scene.name,
    ]
    const action = (): Promise<Sample> =>
      scene.push(nextRelease()).then(() => timeAction(scene, { targets: `ks/${scene.name}/apps` }))
    yield await compare('Kustomization with its source', 7, action, () =>
      scene.push(nextRelease()).then(() => timeCommands(lab, flux)),
    )
  },

  async *red(lab) {
    const isCertain = (job: KubeObject): boolean => Boolean(assess(job)?.certain)
    const certain = await medianOf(5, () =>
      timeToRed(lab, [configMap('a'), hook('PreSync', 'migrate', 'lab/fail:v1')], 'job', isCertain),
    )
    yield `Red after a hook's Job has failed: ${seconds(certain)} (median of 5)`
    const lasting = await medianOf(5, () =>
      timeToRed(lab, [deployment('web', 'lab/crash:v1')], 'pod', (pod) => assess(pod)?.status === 'degraded'),
    )
    yield `Red after a crash loop has lasted its grace period: ${seconds(lasting - 3_000)} (median of 5)`
  },

  async *objects(lab) {
    const near = withObjects(lab, 1_000)
    yield await compare('1,000 objects', 5, near.action, near.peer)
    const proxy = await startApiProxy(lab, { delayMs: 30 })
    const far = withObjects(lab, 1_000, proxy.kubeconfig)
    yield await compare('1,000 objects, 30 ms round trip', 3, far.action, far.peer)
    proxy.close()
  },

  async *fleet(lab) {
    const { scene, selector, commit } = await fleet(lab, 50)
    const peer = (): Promise<Sample> => commit().then(() => timeCommands(lab, ...argocd(lab, '-l', selector)))
    yield await compare(
      '50 Applications',
      3,
      () => commit().then(() => timeAction(scene, { selector })),
      peer,
    )
  },

  async *manyObjects(lab) {
    for (const amount of [1_000, 10_000])
      yield `Apply of ${amount} objects: ${show(await withObjects(lab, amount).action())}`
  },

  async *manyApplications(lab) {
    for (const size of [50, 500]) {
      const { scene, selector } = await fleet(lab, size)
      yield `First sync of ${size} Applications: ${show(await timeAction(scene, { selector }))}`
      yield `Status of ${size} Applications: ${show(await timeAction(scene, { selector, operation: 'status' }))}`
    }
  },
}
