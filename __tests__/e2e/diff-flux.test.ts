import { expect } from '@jest/globals'
import {
  configMap,
  deployment,
  fluxObject,
  gitRepository,
  kustomization,
  service,
} from '../../lab/fixtures.js'
import { chartFiles, publishChart } from './support/charts.js'
import { expectForetold, openPullRequest, propose, rowsOf, saidBy } from './support/proposals.js'
import { secret } from './support/releases.js'
import { expectResult, recorded, rowOf, warningsOf, withFlux } from './support/scenario.js'

const NO_WAIT = { install: { disableWait: true }, upgrade: { disableWait: true } }

async function deployKustomization(scene, files, spec = {}) {
  await scene.repo.commit(files)
  await scene.apply(
    gitRepository('repo', scene.name, scene.repo.url),
    kustomization('apps', scene.name, spec),
  )
  expectResult(await sync(scene), 'succeeded')
}

const sync = (scene, targets = `ks/${scene.name}/apps`) => scene.run({ targets })
const diff = (scene, revision, targets = `ks/${scene.name}/apps`) =>
  scene.run({ operation: 'diff', targets, revision })

withFlux('the diff of Flux objects', () => {
  recorded('a Kustomization is built with its own options, and the diff comes true', async (scene) => {
    await scene.apply(configMap('variables', { TAG: 'v1', REGION: 'north' }))
    const kept = configMap('kept', {}, { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' })
    const web = (options) => deployment('web', 'lab/ready:${TAG}', options)
    const patches = [
      {
        target: { kind: 'Deployment' },
        patch: '[{"op": "add", "path": "/spec/minReadySeconds", "value": 0}]',
      },
    ]
    await deployKustomization(
      scene,
      {
        'app/web.yaml': web({ env: { DEBUG: 'yes' } }),
        'app/rest.yaml': [configMap('old'), kept, service('web', { type: 'ClusterIP' })],
        'app/notes.yaml': 'not: a manifest',
        '.sourceignore': 'notes.yaml\n',
      },
      { patches, postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'variables' }] } },
    )

    const revision = await propose(scene, {
      'app/web.yaml': web(),
      'app/rest.yaml': [configMap('new', { region: '${REGION}' }), service('web')],
    })
    const expected = { 'Deployment/web': 'configured', 'ConfigMap/old': 'pruned', 'ConfigMap/new': 'created' }
    const [step] = await expectForetold(scene, expected, [() => diff(scene, revision)], () => sync(scene))
    expect(rowOf(step, 'new').diff).toContain('+  region: north')
    expect(rowOf(step, 'kept')).toMatchObject({
      action: 'skipped',
      message: expect.stringContaining('prune: disabled'),
    })
  })

  recorded(
    'a new chart version and new values in Git show in the release’s workloads, and come true',
    async (scene) => {
      const settings = {
        'settings.yaml': configMap('settings', { mode: '{{ .Values.mode }}', size: '{{ .Values.size }}' }),
      }
      const token = { 'token.yaml': secret('token', { value: '{{ .Values.password }}' }) }
      await publishChart(scene, '1.0.0', 'lab/ready:v1', { ...settings, ...token })
      const url = await publishChart(scene, '2.0.0', 'lab/ready:v2', { ...settings, ...token })
      await scene.apply(secret('passwords', { db: 'a-live-password' }))
      const files = (version, mode) => ({
        'app/release.yaml': [
          fluxObject('HelmRepository', 'charts', scene.name, { url }),
          fluxObject('HelmRelease', 'web', scene.name, {
            chart: { spec: { chart: 'web', version, sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
            valuesFrom: [
              { kind: 'ConfigMap', name: 'values' },
              { kind: 'Secret', name: 'passwords', valuesKey: 'db', targetPath: 'password' },
            ],
            values: { size: 'large' },
            postRenderers: [{ kustomize: { images: [{ name: 'lab/ready', newName: 'lab/mirror' }] } }],
            ...NO_WAIT,
          }),
          configMap('values', { 'values.yaml': `mode: ${mode}\nsize: small` }),
        ],
      })
      await deployKustomization(scene, files('1.0.0', 'fast'))

      const github = await scene.github()
      const env = await openPullRequest(scene, github, files('2.0.0', 'safe'))
      const fromRepository = (kind) =>
        scene.run({ operation: 'diff', 'from-repository': true, kind }, { env })
      const workloads = { 'Deployment/web': 'configured', 'ConfigMap/settings': 'configured' }
      expect(saidBy(await fromRepository('helmrelease'))).toEqual(workloads)
      const [step] = await expectForetold(
        scene,
        { ...workloads, 'ConfigMap/values': 'configured' },
        [() => fromRepository('kustomization')],
        () => sync(scene),
      )
      expect(rowOf(step, 'web', 'Deployment').imageChanges).toEqual([
        { from: 'lab/mirror:v1', to: 'lab/mirror:v2' },
      ])
      expect(rowOf(step, 'settings').diff).toContain('+  mode: safe\n   size: large')
      expect(step.log + step.summary).not.toContain('a-live-password')
    },
  )

  recorded('a README changes nothing, and what Flux would fail on is red', async (scene) => {
    await deployKustomization(scene, {
      'app/web.yaml': [
        deployment('web', 'lab/ready:v1'),
        { ...configMap('fixed', { a: '1' }), immutable: true },
      ],
    })
    const proposing = async (files) => diff(scene, await propose(scene, files))
    expect((await proposing({ 'README.md': 'Hello' })).outputs).toMatchObject({
      result: 'succeeded',
      changed: 'false',
    })
    expectResult(
      await proposing({ 'app/kustomization.yaml': { resources: ['gone.yaml'] } }),
      'failed',
      /flux could not build app.*gone\.yaml/,
    )
    const wrong = [
      deployment('web', 'lab/ready:v1', { spec: { replica: 2 } }),
      { ...configMap('fixed', { a: '2' }), immutable: true },
    ]
    const step = await proposing({ 'app/web.yaml': wrong })
    expectResult(step, 'failed', /like 1 other, would be refused/)
    expect(rowOf(step, 'web').message).toMatch(/\.spec\.replica: field not declared/)
    expect(rowOf(step, 'fixed').message).toBe('data of a ConfigMap cannot be changed.')
  })

  recorded(
    'a Kustomization that manages itself, adds a child and drops another, and the diff comes true',
    async (scene) => {
      const own = [gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name)]
      const child = (name) => kustomization(name, scene.name, { path: `./${name}` })
      await deployKustomization(scene, {
        'app/all.yaml': [...own, child('one')],
        'one/a.yaml': configMap('one'),
        'two/a.yaml': configMap('two'),
      })
      const revision = await propose(scene, { 'app/all.yaml': [...own, child('two')] })
      await expectForetold(
        scene,
        { 'ConfigMap/one': 'pruned', 'ConfigMap/two': 'created' },
        [() => diff(scene, revision)],
        () => sync(scene),
      )
    },
  )

  recorded('a sibling brings an optional setting, and a broken parent prunes a child', async (scene) => {
    const child = (name, spec) => kustomization(name, scene.name, { path: `./${name}`, ...spec })
    const postBuild = {
      substitute: { A: 'a' },
      substituteFrom: [{ kind: 'ConfigMap', name: 'variables', optional: true }],
    }
    await deployKustomization(scene, {
      'app/all.yaml': [child('one'), child('two', { postBuild })],
      'one/a.yaml': configMap('one'),
      'two/a.yaml': configMap('two', { region: '${REGION:=north}' }),
    })
    let revision = await propose(scene, { 'one/b.yaml': configMap('variables', { REGION: 'south' }) })
    expect(rowOf(await diff(scene, revision, `ks/${scene.name}/two`), 'two').diff).toContain(
      '+  region: south',
    )

    await scene.apply(kustomization('apps', scene.name, { path: './next' }))
    expectResult(await sync(scene), 'failed')
    revision = await propose(scene, { 'next/all.yaml': child('two', { postBuild }) })
    await expectForetold(scene, { 'ConfigMap/one': 'pruned' }, [() => diff(scene, revision)], () =>
      sync(scene),
    )
  })

  recorded('a chart in Git changes nothing until its version does', async (scene) => {
    await scene.repo.commit(chartFiles('chart', '1.0.0', 'lab/ready:v1'))
    const chart = { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } }
    await scene.apply(
      gitRepository('repo', scene.name, scene.repo.url),
      fluxObject('HelmRelease', 'web', scene.name, { chart, ...NO_WAIT }),
    )
    const release = `hr/${scene.name}/web`
    expectResult(await sync(scene, release), 'succeeded')
    const proposing = async (version, expected) => {
      const revision = await propose(scene, chartFiles('chart', version, 'lab/ready:v2'))
      return (
        await expectForetold(scene, expected, [() => diff(scene, revision, release)], () =>
          sync(scene, release),
        )
      )[0]
    }
    expect(warningsOf(await proposing('1.0.0', {}))).toMatch(/keeps the version 1\.0\.0/)
    await proposing('1.0.1', { 'Deployment/web': 'configured' })
  })

  recorded('a render that is not the controller’s is unknown, not unchanged', async (scene) => {
    // Only in a cluster does `lookup` find anything.
    const looksUp =
      '{{ if lookup "v1" "Namespace" "" "default" }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: found}\n{{ end }}'
    await publishChart(scene, '1.0.0', 'lab/ready:v1', { 'found.yaml': looksUp })
    const url = await publishChart(scene, '1.0.1', 'lab/ready:v1')
    const chart = {
      spec: { chart: 'web', version: '1.0.0', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
    }
    await scene.apply(
      fluxObject('HelmRepository', 'charts', scene.name, { url }),
      fluxObject('HelmRelease', 'web', scene.name, { chart, ...NO_WAIT }),
    )
    expectResult(await sync(scene, `hr/${scene.name}/web`), 'succeeded')
    const step = await diff(scene, '1.0.1', `hr/${scene.name}/web`)
    expectResult(step, 'unknown', /renders differently here .*lacks ConfigMap \S+\/found/)
    expect(rowsOf(step)).toEqual([])
  })
})
