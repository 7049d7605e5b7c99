import { describe, expect } from '@jest/globals'
import { createServer } from 'node:http'
import {
  application,
  configMap,
  deployment,
  fluxObject,
  gitRepository,
  hook,
  kustomization,
} from '../../lab/fixtures.js'
import { listen, LOOPBACK } from '../../lab/loopback.js'
import { publishChart } from './support/charts.js'
import { expectForetold, propose, stageSubmodule } from './support/proposals.js'
import { secret } from './support/releases.js'
import { expectResult, lab, recorded, rowOf, until, withFlux } from './support/scenario.js'

const BASE = (image) => ({
  'kustomization.yaml': { resources: ['web.yaml'] },
  'web.yaml': deployment('web', image),
})

/** An overlay of a base in a submodule, and a proposal that moves the submodule on. */
async function proposeSubmodule(scene, url, deploy) {
  await scene.repo.commit({ 'app/kustomization.yaml': { resources: ['../base'] } })
  await stageSubmodule(scene, 'first', BASE('lab/ready:v1'), url)
  await scene.repo.commit({})
  await deploy()
  await scene.repo.git('checkout', '--quiet', '-B', 'proposal')
  await stageSubmodule(scene, 'second', BASE('lab/ready:v2'), url)
  const revision = await scene.repo.commit({})
  await scene.repo.git('checkout', '--quiet', 'main')
  return revision
}

describe('Argo CD', () => {
  recorded('a submodule that moves on shows in its Application, and comes true', async (scene) => {
    const revision = await proposeSubmodule(scene, `../${scene.name}.git`, async () => {
      await scene.createApp()
      expectResult(await scene.sync(), 'succeeded')
    })
    const diff = () => scene.sync({ operation: 'diff', revision })
    await expectForetold(scene, { 'Deployment/web': 'configured' }, [diff], () => scene.sync())
  })

  recorded('a range of tags goes to a new tag, and comes true', async (scene) => {
    await scene.push(configMap('a', { v: '1' }))
    await scene.repo.git('tag', '1.0.0')
    await scene.createApp({ source: { repoURL: scene.repo.url, path: 'app', targetRevision: '1.*' } })
    expectResult(await scene.sync(), 'succeeded')
    await scene.repo.git('tag', '2.0.0', await propose(scene, { 'app/all.yaml': configMap('b') }))
    await scene.repo.git('tag', '1.1.0', await propose(scene, { 'app/all.yaml': configMap('a', { v: '2' }) }))
    const diffs = [{}, scene.viaServer('reader')].map(
      (way) => () => scene.sync({ operation: 'diff', ...way }),
    )
    await expectForetold(scene, { 'ConfigMap/a': 'configured' }, diffs, () => scene.sync())
  })

  recorded('a field that the runner does not model is unknown, and named', async (scene) => {
    await scene.push(configMap('a', { v: '1' }))
    const directory = { jsonnet: { extVars: [{ name: 'a', value: 'b' }] } }
    await scene.createApp({
      source: { repoURL: scene.repo.url, path: 'app', targetRevision: 'main', directory },
    })
    expectResult(await scene.sync(), 'succeeded')
    const revision = await propose(scene, { 'app/all.yaml': configMap('a', { v: '2' }) })
    const diff = (way) => scene.sync({ operation: 'diff', revision, ...way })
    expectResult(
      await diff({}),
      'unknown',
      /uses "source\.directory\.jsonnet", which the diff does not model/,
    )
    expectResult(await diff(scene.viaServer('reader')), 'succeeded', /1 object would change/)
  })

  recorded(
    'an override file is held to the modelled fields, and its null removes no setting',
    async (scene) => {
      await scene.repo.commit({
        'app/kustomization.yaml': { resources: ['a.yaml'] },
        'app/a.yaml': configMap('a', { v: '1' }),
      })
      const kustomize = { commonLabels: { team: 'shop' }, images: ['lab/ready:1'] }
      await scene.createApp({
        source: { repoURL: scene.repo.url, path: 'app', targetRevision: 'main', kustomize },
      })
      expectResult(await scene.sync(), 'succeeded')
      const diffOf = async (kustomize) => {
        const revision = await propose(scene, { 'app/.argocd-source.yaml': { kustomize } })
        return scene.sync({ operation: 'diff', revision })
      }
      expectResult(await diffOf({ version: 'v4' }), 'unknown', /argocd-source.* uses "kustomize\.version"/)
      const diff = () => diffOf({ commonLabels: { team: null }, images: null })
      await expectForetold(scene, {}, [diff], () => scene.sync())
    },
  )

  recorded('during a first sync, what the server cannot read keeps the diff from green', async (scene) => {
    await scene.push(configMap('a', { v: '1' }), hook('PreSync', 'migrate', 'lab/unready'))
    await scene.createApp({ syncPolicy: { automated: {} } })
    await until('the hook to run', () => scene.get('job', 'migrate'))
    const revision = await propose(scene, { 'README.md': 'Hello' })
    const step = await scene.sync({ operation: 'diff', revision, ...scene.viaServer('reader') })
    expectResult(step, 'unknown', /ConfigMap \S+a could not be compared/)
  })

  recorded(
    'a generator that only Argo CD can run is expanded by its server, and is unknown without it',
    async (scene) => {
      const answer = JSON.stringify({ output: { parameters: [{ team: 'shop' }] } })
      const plugin = createServer((_, response) => response.end(answer))
      plugin.on('connection', (socket) => socket.unref())
      const baseUrl = `http://${LOOPBACK}:${await listen(plugin)}`
      const settings = configMap(scene.name, { baseUrl, token: '$server.secretkey' })
      settings.metadata.namespace = 'argocd'
      const folder = (name) => ({ [`apps/${name}/all.yaml`]: configMap(name) })
      await scene.repo.commit({ ...folder('a'), ...folder('b') })
      const { spec } = application('', scene.repo.url, scene.name, {
        source: { repoURL: scene.repo.url, path: '{{path}}', targetRevision: 'main' },
        syncPolicy: { automated: {} },
      })
      const generators = [
        { plugin: { configMapRef: { name: scene.name } } },
        { git: { repoURL: scene.repo.url, revision: 'main', directories: [{ path: 'apps/*' }] } },
      ]
      const template = { metadata: { name: `${scene.name}-{{team}}-{{path.basename}}` }, spec }
      await scene.apply(settings, {
        ...application(scene.name, '', ''),
        kind: 'ApplicationSet',
        spec: { generators: [{ matrix: { generators } }], template },
      })
      const deploy = () => scene.run({ targets: `appset/${scene.name}` })
      expectResult(await deploy(), 'succeeded')

      const revision = await propose(scene, { 'apps/b/all.yaml': null, ...folder('c') })
      const diff = (way) =>
        scene.run({ operation: 'diff', 'from-repository': scene.repo.url, revision, ...way })
      expectResult(await diff({}), 'unknown', /only Argo CD can tell how \(it has the generator plugin\)/)
      const expected = { 'ConfigMap/b': 'pruned', 'ConfigMap/c': 'created' }
      await expectForetold(scene, expected, [() => diff(scene.viaServer())], deploy)
    },
    { when: lab.argocd.isNewest },
  )
})

withFlux('Flux', () => {
  const sync = (scene) => scene.run({ targets: `ks/${scene.name}/apps` })
  const diffOf = (scene, revision) => () =>
    scene.run({ operation: 'diff', targets: `ks/${scene.name}/apps`, revision })

  async function deploy(scene, source = {}, spec = {}) {
    await scene.apply(
      gitRepository('repo', scene.name, scene.repo.url, source),
      kustomization('apps', scene.name, spec),
    )
    expectResult(await sync(scene), 'succeeded')
  }

  recorded('a submodule that moves on shows in its Kustomization, and comes true', async (scene) => {
    const revision = await proposeSubmodule(scene, scene.repo.url, () =>
      deploy(scene, { recurseSubmodules: true }),
    )
    await expectForetold(scene, { 'Deployment/web': 'configured' }, [diffOf(scene, revision)], () =>
      sync(scene),
    )
  })

  recorded(
    'a child whose source takes another range gets that tag, though all else is ignored',
    async (scene) => {
      const child = (semver) => ({
        'clusters/prod/child.yaml': [
          gitRepository('releases', scene.name, scene.repo.url, { ref: { semver }, ignore: '!/release/' }),
          kustomization('child', scene.name, {
            sourceRef: { kind: 'GitRepository', name: 'releases' },
            path: './release',
          }),
        ],
      })
      for (const version of ['1.0.0', '2.0.0']) {
        const files = {
          '.sourceignore': '/*\n!/clusters/prod/\n',
          'release/a.yaml': configMap('a', { version }),
        }
        await scene.repo.git('tag', version, await scene.repo.commit({ ...files, ...child('1.x') }))
      }
      await deploy(scene, {}, { path: './' })
      const diff = diffOf(scene, await propose(scene, child('2.x')))
      const [step] = await expectForetold(scene, { 'ConfigMap/a': 'configured' }, [diff], () => sync(scene))
      expect(rowOf(step, 'a').diff).toContain('+  version: 2.0.0')
    },
  )

  recorded('a value from a Secret of values stays hidden in a workload, under any key', async (scene) => {
    const worker = deployment('worker', 'lab/ready:v1', { env: { LICENCE: '{{ .Values.licence }}' } })
    await publishChart(scene, '1.0.0', 'lab/ready:v1')
    const url = await publishChart(scene, '2.0.0', 'lab/ready:v1', { 'worker.yaml': worker })
    await scene.apply(secret('values', { 'values.yaml': 'licence: ABCD-1234-EFGH' }))
    const files = (version, upgrade) => ({
      'app/release.yaml': [
        fluxObject('HelmRepository', 'charts', scene.name, { url }),
        fluxObject('HelmRelease', 'web', scene.name, {
          chart: { spec: { chart: 'web', version, sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
          valuesFrom: [{ kind: 'Secret', name: 'values' }],
          upgrade,
        }),
      ],
    })
    await scene.repo.commit(files('1.0.0'))
    await deploy(scene)
    const step = await diffOf(scene, await propose(scene, files('2.0.0')))()
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'worker').diff).toMatch(/name: LICENCE\n\+ +value: \*\*\*$/m)
    expect(JSON.stringify([step.log, step.summary, step.report])).not.toContain('ABCD')

    const preserving = await propose(scene, files('2.0.0', { preserveValues: true }))
    expectResult(
      await diffOf(scene, preserving)(),
      'unknown',
      /uses "upgrade\.preserveValues", which the diff does not model/,
    )
  })
})
