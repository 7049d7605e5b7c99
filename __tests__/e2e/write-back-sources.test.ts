import { expect } from '@jest/globals'
import { deployment, gitRepository, kustomization } from '../../lab/fixtures.js'
import { FLUX_SOURCES } from '../../src/model/kinds.js'
import { publishChart } from './support/charts.js'
import { configRepository, overlay, OVERLAYS } from './support/config-repository.js'
import { stageSubmodule } from './support/proposals.js'
import { expectResult, lab, recorded, until, withFlux } from './support/scenario.js'

const FILE = 'app/kustomization.yaml'
const V2 = { images: 'lab/ready:v2' }
const BASE = {
  'kustomization.yaml': { resources: ['web.yaml'] },
  'web.yaml': deployment('web', 'lab/ready:v0'),
}

async function withSubmodule(scene) {
  const config = await configRepository(scene, { [FILE]: overlay('v1') })
  await stageSubmodule(scene, 'module', BASE, config.url)
  await scene.repo.commit({})
  return config
}

async function expectDeployed(scene, config, inputs, text) {
  expectResult(await config.run({ ...V2, ...inputs }), 'succeeded', /set lab\/ready:v2/)
  expect([await config.filesOf('main'), await config.read(FILE)]).toEqual([[FILE], text])
  expect(await scene.imageOf()).toBe('lab/ready:v2')
}

recorded('the image of one of the helmCharts is set in its values', async (scene) => {
  const repo = await publishChart(scene, '1.0.0', 'lab/ready:v0')
  const inflating = (tag) =>
    `helmCharts:\n  - name: web\n    version: 1.0.0\n    repo: ${repo}\n    valuesInline:\n      image: lab/ready:${tag}\n`
  const config = await configRepository(scene, { [FILE]: inflating('v1') })
  await config.deployApp()
  await expectDeployed(scene, config, {}, inflating('v2'))
})

recorded('an Application whose base is a submodule gets the image in its overlay', async (scene) => {
  const config = await withSubmodule(scene)
  await config.deployApp()
  await expectDeployed(scene, config, {}, overlay('v2'))

  await scene.patch('app', scene.name, { spec: { source: { path: 'base' } } })
  expectResult(await scene.sync(), 'succeeded')
  expectResult(
    await config.run(V2),
    'failed',
    /is in a submodule, which no commit to this repository changes/,
  )
})

withFlux('Flux', () => {
  const apps = ({ name }) => ({ targets: 'ks/apps', namespace: name })

  recorded('a Kustomization whose base is a submodule gets the image in its overlay', async (scene) => {
    const config = await withSubmodule(scene)
    const source = gitRepository('repo', scene.name, config.url, { recurseSubmodules: true })
    await scene.apply(source, kustomization('apps', scene.name))
    expectResult(await scene.run(apps(scene)), 'succeeded')
    await expectDeployed(scene, config, apps(scene), overlay('v2'))
  })

  recorded(
    'a generated artifact gets the image in the file that it is copied from',
    async (scene) => {
      const config = await configRepository(scene, OVERLAYS)
      const copy = [
        { from: '@repo/base/**', to: '@artifact/base/' },
        { from: '@repo/app/**', to: '@artifact/production/' },
      ]
      await scene.apply(
        gitRepository('repo', scene.name, config.url),
        {
          apiVersion: 'source.extensions.fluxcd.io/v1beta1',
          kind: 'ArtifactGenerator',
          metadata: { name: 'split' },
          spec: {
            sources: [{ alias: 'repo', kind: 'GitRepository', name: 'repo' }],
            artifacts: [{ name: 'apps', originRevision: '@repo', copy }],
          },
        },
        kustomization('apps', scene.name, {
          sourceRef: { kind: 'ExternalArtifact', name: 'apps' },
          path: './production',
        }),
      )
      await until('the artifact', () =>
        scene.cluster.get({
          group: FLUX_SOURCES,
          kind: 'ExternalArtifact',
          namespace: scene.name,
          name: 'apps',
        }),
      )
      expectResult(await scene.run(apps(scene)), 'succeeded')
      await expectDeployed(scene, config, apps(scene), overlay('v2'))
    },
    { when: lab.flux?.extras.includes('source-watcher') },
  )
})
