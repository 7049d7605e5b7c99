import { expect } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { parse } from 'yaml'
import { deployment, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { publishChart } from './support/charts.js'
import { CHART, configRepository, overlay, OVERLAYS } from './support/config-repository.js'
import { expectResult, lab, recorded, scenario, SOON, until, withFlux } from './support/scenario.js'

const FILE = 'app/kustomization.yaml'
const CRASH = { images: 'lab/ready=lab/crash:v2', 'rollback-on-failure': 'true', ...SOON }

async function deployed(scene, files, targets = 'ks/apps', spec = {}) {
  const config = await configRepository(scene, files)
  const namespace = scene.name
  await scene.apply(gitRepository('repo', namespace, config.url), kustomization('apps', namespace, spec))
  expectResult(await scene.run({ targets: 'ks/apps', namespace }), 'succeeded')
  return {
    ...config,
    start: (inputs) => config.start({ targets, namespace, ...inputs }),
    run: (inputs) => config.run({ targets, namespace, ...inputs }),
  }
}

withFlux('Flux', () => {
  recorded('a Kustomization is deployed by commit, reverted on failure, and rolled back', async (scene) => {
    const config = await deployed(scene, OVERLAYS)
    expectResult(await config.run({ images: 'lab/ready:v2', 'dry-run': 'true' }), 'succeeded', /would set/)
    const step = await config.run({ images: 'lab/ready:v2' })
    expectResult(step, 'succeeded')
    expect(step.outputs.revision).toBe(step.outputs.commit)
    expect([await config.read(FILE), await scene.imageOf()]).toEqual([overlay('v2'), 'lab/ready:v2'])
    expectResult(await config.run({ images: 'lab/ready:v2' }), 'succeeded', /Git needed no change/)

    expectResult(await config.run(CRASH), 'failed', /CrashLoopBackOff.*went back to lab\/ready:v2/)
    expectResult(await config.run({ operation: 'rollback' }), 'succeeded', /went back to lab\/ready:v1/)
    expect([await config.read(FILE), await scene.imageOf()]).toEqual([overlay('v1'), 'lab/ready:v1'])
    const reverted = { targets: 'ks/apps', namespace: scene.name, revision: step.outputs.commit }
    expectResult(await scene.run(reverted), 'failed', /was reverted by/)
  })

  recorded('a Kustomization that is suspended, pinned or overridden gets no commit', async (scene) => {
    const config = await deployed(scene, { 'app/web.yaml': deployment('web', 'lab/ready:v1') })
    const before = await config.tip()
    const run = () => config.run({ images: 'lab/ready:v2' })
    const freeze = { operation: 'suspend', targets: 'ks/apps', namespace: scene.name, reason: 'An audit' }
    expectResult(await scene.run(freeze), 'succeeded')
    expectResult(await run(), 'blocked', /is suspended \(An audit\)/)
    await scene.patch('ks', 'apps', {
      spec: { suspend: false, images: [{ name: 'lab/ready', newTag: 'v9' }] },
    })
    expectResult(await run(), 'failed', /spec.images holds lab\/ready at v9/)
    await scene.patch('ks', 'apps', { spec: { images: null } })
    await scene.patch('gitrepo', 'repo', { spec: { ref: { commit: before } } })
    expectResult(await run(), 'failed', /is pinned to/)
    expect(await config.tip()).toBe(before)

    await scene.patch('gitrepo', 'repo', { spec: { ref: { commit: null } } })
    expectResult(await run(), 'succeeded')
    expect([await config.filesOf('main'), await scene.imageOf()]).toEqual([['app/web.yaml'], 'lab/ready:v2'])
  })

  recorded(
    "a HelmRelease's manifest is found through its Kustomization, and a failure is reverted",
    async (scene) => {
      const url = await publishChart(scene, '1.0.0', 'lab/ready:v0')
      const chart = {
        spec: { chart: 'web', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
      }
      const objects = [
        fluxObject('HelmRepository', 'charts', scene.name, { url }),
        fluxObject('HelmRelease', 'web', scene.name, {
          chart,
          timeout: '40s',
          values: { image: 'lab/ready:v1' },
        }),
      ]
      const config = await deployed(scene, { 'app/all.yaml': objects }, 'hr/web')
      const before = await config.read('app/all.yaml')
      expectResult(await config.run({ images: 'lab/ready:v2' }), 'succeeded')
      const after = before.replace('lab/ready:v1', 'lab/ready:v2')
      expect([await config.read('app/all.yaml'), await scene.imageOf()]).toEqual([after, 'lab/ready:v2'])

      const failed = await config.run(CRASH)
      expectResult(failed, 'failed', /CrashLoopBackOff.*went back to lab\/ready:v2/)
      expect([await config.read('app/all.yaml'), await scene.imageOf()]).toEqual([after, 'lab/ready:v2'])
    },
  )

  recorded(
    'a HelmRelease from a base gets a patch in its overlay, and a revert that Helm holds up says so',
    async (scene) => {
      const chart = { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } }
      const files = {
        ...CHART,
        '.sourceignore': '/*\n!/chart/\n!/envs/base/\n!/envs/dev/\n',
        'envs/base/kustomization.yaml': { resources: ['release.yaml'] },
        'envs/base/release.yaml': fluxObject('HelmRelease', 'web', scene.name, { chart }),
        'envs/dev/kustomization.yaml': 'resources:\n- ../base\n',
      }
      const config = await deployed(scene, files, 'hr/web', { path: './envs/dev' })
      expectResult(await config.run({ images: 'lab/ready:v2' }), 'succeeded')
      expect([await config.filesOf('main'), await scene.imageOf()]).toEqual([
        ['envs/dev/kustomization.yaml', 'envs/dev/web-image.yaml'],
        'lab/ready:v2',
      ])
      expect(await config.message()).toMatch(`Deploy lab/ready:v2 to ${scene.name}/web in envs/dev\n`)

      const failed = await config.run({ ...CRASH, timeout: '45s' })
      expectResult(
        failed,
        'failed',
        /Commit \w{7} reverted it in Git, but that is not proved live yet: .*waiting for .*Helm/,
      )
      expect(await scene.repo.git('diff', '--name-only', 'main~2', 'main')).toBe('')
    },
  )

  scenario('a HelmRelease takes a promotion in a generated ConfigMap, by pull request', async (scene) => {
    const release = fluxObject('HelmRelease', 'web', scene.name, {
      chart: { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } },
      valuesFrom: [{ kind: 'ConfigMap', name: 'values' }],
    })
    const generator = { name: 'values', files: ['values.yaml'], options: { disableNameSuffixHash: true } }
    const files = {
      ...CHART,
      'app/release.yaml': release,
      'app/values.yaml': 'image:\n  tag: v1\n',
      [FILE]: { resources: ['release.yaml'], configMapGenerator: [generator] },
      'staging/web.yaml': deployment('staging', 'lab/ready:1.10'),
    }
    const config = await deployed(scene, files, 'hr/web')
    await scene.apply(kustomization('staging', scene.name, { path: './staging' }))
    expectResult(await scene.run({ targets: 'ks/staging', namespace: scene.name }), 'succeeded')

    const { 'current-context': context } = parse(readFileSync(lab.kubeconfig, 'utf8'))
    const step = config.start({ 'images-from': `ks/staging@${context}`, 'write-back': 'pull-request' })
    const opened = until('the pull request', () => [...config.github.pulls.values()][0])
    await config.merge(await opened, '--squash')
    expectResult(await step.result, 'succeeded')
    expect(await config.read('app/values.yaml')).toMatch(/^image:\n {2}tag: ["']1.10["']\n$/)
    expect(await scene.imageOf()).toBe('lab/ready:1.10')
  })
})
