import { countBy, partition } from 'es-toolkit/array'
import { sumBy } from 'es-toolkit/math'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { globSync } from 'tinyglobby'
import { assess } from '../src/health/rules/assess.js'
import type { KubeObject } from '../src/model/objects.js'
import { startApiProxy, type Exchange } from './api-proxy.js'
import { workCausedBy } from './argocd-work.js'
import { argocd, argocdApp, fleet, names, nextRelease } from './benchmark-fleet.js'
import { configMap, deployment, gitRepository, hook, kustomization } from './fixtures.js'
import type { LabInfo } from './lab.js'
import { largeInputs } from './large-inputs.js'
import {
  compare,
  median,
  seconds,
  show,
  timeAction,
  timeCommands,
  type Action,
  type Sample,
} from './measure.js'
import { actionNode, ROOT } from './runner.js'
import { Scene } from './scene.js'
import { places, waves } from './wave-benchmarks.js'
import { deployByCommit, writeBack } from './write-back-benchmarks.js'

/** `rival` holds another dist/, which then takes the peer's place. */
type Benchmark = (lab: LabInfo, rival?: string) => AsyncGenerator<string>

/** Each run creates its objects in a namespace of its own. */
function withObjects(
  lab: LabInfo,
  amount: number,
  kubeconfig?: string,
): { action: Action; peer: () => Promise<Sample> } {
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
    action: async (root) =>
      timeAction(
        files,
        {
          operation: 'apply',
          manifests,
          release: 'bench',
          namespace: await fresh(),
          kubeconfig: config,
        },
        root,
      ),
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
  await timeAction(scene, { targets: scene.name, grace: '3s' }, undefined, 'failed')
  return performance.now() - (failedAt ?? NaN)
}

async function medianOf(runs: number, measure: () => Promise<number>): Promise<number> {
  const values: number[] = []
  while (values.length < runs) values.push(await measure())
  return median(values)
}

function byEndpoint(exchanges: readonly Exchange[], size: number): string {
  const endpointOf = ({ method, path }: Exchange): string => {
    const { pathname, searchParams } = new URL(path, 'https://argocd')
    const detail = searchParams.get('kind') ?? (searchParams.has('refresh') ? 'refresh' : '')
    return `${method} ${pathname.replace('/api/v1', '').replace(/(?<=applications\/)[^/]+/, '*')} ${detail}`.trim()
  }
  return Object.entries(countBy(exchanges, endpointOf))
    .map(([endpoint, total]) => `${(total / size).toFixed(1)} ${endpoint}`)
    .join(', ')
}

/** This checkout's bundle, and the rival if there is one. */
function bundles(rival?: string): { label: string; root?: string }[] {
  return [{ label: '' }, ...(rival ? [{ label: ', the other bundle', root: rival }] : [])]
}

export const BENCHMARKS: Record<string, Benchmark> = {
  async *footprint(lab, rival) {
    for (const { label, root = ROOT } of bundles(rival)) {
      const files = globSync('dist/**', { cwd: root, absolute: true }).map((file) => statSync(file))
      yield `dist/${label}: ${(sumBy(files, ({ size }) => size) / 1e6).toFixed(2)} MB for all entry points`
    }
    const scene = new Scene(lab)
    const node = (...args: string[]): Promise<Sample> => timeCommands(lab, [actionNode(lab.bin), ...args])
    const bare = (): Promise<Sample> => node('-e', '0')
    const step: Action = (root) => timeAction(scene, { 'if-no-targets': 'succeed' }, root)
    yield await compare('A step with no targets', 21, step, bare, rival)
    const help: Action = (root = ROOT) => node(join(root, 'dist/cli.js'), '--help')
    yield await compare("The command's help", 21, help, bare, rival)
  },

  async *application(lab, rival) {
    const scene = await new Scene(lab).open()
    await scene.push(nextRelease())
    await scene.createApp()
    const commit = (): Promise<string> => scene.push(nextRelease())
    const action: Action = (root) => commit().then(() => timeAction(scene, { targets: scene.name }, root))
    const peer = (): Promise<Sample> => commit().then(() => timeCommands(lab, ...argocd(lab, scene.name)))
    yield await compare('One Application', 31, action, peer, rival)
  },

  /** A token that may only get and sync, as the peer has. */
  async *server(lab, rival) {
    for (const [title, size, rounds] of [
      ['One Application', 1, 31],
      ['50 Applications', 50, 5],
    ] as const) {
      const { scene, selector, commit } = await fleet(lab, size)
      const name = `${scene.name}-n0`
      const [inputs, args] = size > 1 ? [{ selector }, ['-l', selector]] : [{ targets: name }, [name]]
      const action: Action = (root) =>
        commit().then(() => timeAction(scene, { ...scene.viaServer('deployer'), ...inputs }, root))
      const peer = (): Promise<Sample> => commit().then(() => timeCommands(lab, ...argocd(lab, ...args)))
      yield await compare(`${title} through the server`, rounds, action, peer, rival)
      const proxy = await startApiProxy({ ...lab, server: lab.argocd.server })
      await commit()
      await timeAction(scene, { ...scene.viaServer('deployer'), ...inputs, 'argocd-server': proxy.server })
      proxy.close()
      yield `  ${(proxy.exchanges.length / size).toFixed(1)} requests for each: ${byEndpoint(proxy.exchanges, size)}`
    }
  },

  async *flux(lab, rival) {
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
    const action: Action = (root) =>
      scene.push(nextRelease()).then(() => timeAction(scene, { targets: `ks/${scene.name}/apps` }, root))
    yield await compare(
      'Kustomization with its source',
      7,
      action,
      () => scene.push(nextRelease()).then(() => timeCommands(lab, flux)),
      rival,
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

  async *objects(lab, rival) {
    const near = withObjects(lab, 1_000)
    yield await compare('1,000 objects', 11, near.action, near.peer, rival)
    const proxy = await startApiProxy(lab, { delayMs: 30 })
    const far = withObjects(lab, 1_000, proxy.kubeconfig)
    yield await compare('1,000 objects, 30 ms round trip', 3, far.action, far.peer, rival)
    proxy.close()
  },

  async *fleet(lab, rival) {
    const { scene, selector, commit } = await fleet(lab, 50)
    const action: Action = (root) => commit().then(() => timeAction(scene, { selector }, root))
    const peer = (): Promise<Sample> => commit().then(() => timeCommands(lab, ...argocd(lab, '-l', selector)))
    yield await compare('50 Applications', 5, action, peer, rival)
  },

  async *diff(lab, rival) {
    const size = 50
    const { scene, selector } = await fleet(lab, size)
    await timeAction(scene, { selector })
    await scene.repo.git('checkout', '--quiet', '-b', 'proposal')
    // A new commit for each run, so that neither side finds the other's renders in Argo CD's cache.
    const propose = (): Promise<string> => scene.repo.commit({ 'n0/web.yaml': nextRelease('n0') })
    const peer = async (): Promise<Sample> => {
      // The command also reads the project, which only the admin may.
      const flags = [`--revision=${await propose()}`, '--exit-code=false']
      return timeCommands(
        lab,
        ...names(size).map((name) => argocdApp(lab, 'admin', 'diff', `${scene.name}-${name}`, ...flags)),
      )
    }
    const ways = { 'through argocd-server': scene.viaServer('reader'), 'with a kubeconfig': {} }
    for (const [way, access] of Object.entries(ways)) {
      const inputs = { ...access, operation: 'diff', 'from-repository': scene.repo.url }
      const action: Action = async (root) => timeAction(scene, { ...inputs, revision: await propose() }, root)
      yield await compare(`Diff of ${size} Applications with one changed, ${way}`, 3, action, peer, rival)
    }
  },

  async *work(lab, rival) {
    const size = 20
    const { scene, selector, commit } = await fleet(lab, size)
    await timeAction(scene, { selector })
    const each = (total: number): string => (total / size).toFixed(1)
    const workOf = async (deploy: () => Promise<Sample>): Promise<string> => {
      await commit()
      const { refreshes, passes, lookups } = await workCausedBy(scene, deploy)
      return `${each(refreshes)} refreshes, ${each(passes)} passes of the controller, ${each(lookups)} look-ups in Git`
    }
    for (const { label, root } of bundles(rival)) {
      const proxy = await startApiProxy(lab)
      const work = await workOf(() => timeAction(scene, { selector, kubeconfig: proxy.kubeconfig }, root))
      proxy.close()
      const [reads, writes] = partition(proxy.exchanges, ({ method }) => method === 'GET')
      yield `For each of ${size} Applications${label}: ${work}, ${each(writes.length)} writes, ${each(reads.length)} reads`
    }
    yield `For each of ${size} Applications, argocd: ${await workOf(() => timeCommands(lab, ...argocd(lab, '-l', selector)))}`
  },

  async *manyObjects(lab, rival) {
    for (const amount of [1_000, 10_000])
      for (const { label, root } of bundles(rival))
        yield `Apply of ${amount} objects${label}: ${show(await withObjects(lab, amount).action(root))}`
  },

  largeInputs,
  commit: deployByCommit,
  writeBack,
  waves,
  places,

  async *manyApplications(lab, rival) {
    for (const size of [50, 500])
      for (const { label, root } of bundles(rival)) {
        const { scene, selector } = await fleet(lab, size)
        const run = async (operation: string): Promise<string> =>
          show(await timeAction(scene, { selector, operation }, root))
        yield `First sync of ${size} Applications${label}: ${await run('sync')}`
        yield `Status of ${size} Applications${label}: ${await run('status')}`
      }
  },
}
