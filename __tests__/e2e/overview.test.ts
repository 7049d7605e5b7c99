import { expect } from '@jest/globals'
import { configMap, deployment, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { publishChart } from './support/charts.js'
import { expectResult, FULL, lab, scenario, until } from './support/scenario.js'
import { good } from './support/shorthands.js'

for (const [way, inputsOf, when] of [
  ['Kubernetes', () => ({}), true],
  ["Argo CD's server", (scene) => scene.viaServer('deployer'), FULL],
])
  scenario(
    `through ${way}, an Application's summary has its images, links and drift`,
    async (scene) => {
      const [github, before] = await Promise.all([
        scene.github(),
        scene.deployApp([good('v1'), configMap('a')]),
      ])
      await until('Argo CD to list its image', async () => (await scene.get('app')).status.summary.images)
      const after = await scene.push(good('v2'), configMap('a'))
      const { summary } = await scene.sync(inputsOf(scene), { env: github.env('push', after) })
      expect(summary).toContain('- Image `lab/ready`: `v1` → `v2`')
      expect(summary).toContain(`[compare](${github.url}/${github.repository}/compare/${before}...${after})`)
      expect(summary).toContain(`[Argo CD](${lab.argocd.server}/applications/argocd/${scene.name})`)

      await scene.patch('deployment', 'web', { spec: { replicas: 2 } })
      await scene.cluster.delete(scene.ref('ConfigMap', 'a'), { propagation: 'Background' })
      await until('both to have drifted', async () => {
        await scene.sync({ operation: 'refresh' })
        return (await scene.get('app')).status.resources.every(({ status }) => status === 'OutOfSync')
      })
      const step = await scene.sync({ ...inputsOf(scene), operation: 'status' })
      expect(step.report.targets[0]).toMatchObject({
        sync: 'drifted',
        drift: [
          { name: 'a', isGone: true },
          { name: 'web', fields: [{ path: 'spec.replicas', inGit: '1', live: '2' }] },
        ],
      })
    },
    { when },
  )

scenario(
  "a multi-source Application's summary has its chart's versions",
  async (scene) => {
    const repoURL = await publishChart(scene, '1.0.0', 'lab/ready:v1')
    await publishChart(scene, '1.1.0', 'lab/ready:v2')
    await scene.push(configMap('a'))
    const at = (targetRevision) => ({
      source: undefined,
      sources: [
        { repoURL: scene.repo.url, path: 'app', targetRevision: 'main' },
        { repoURL, chart: 'web', targetRevision },
      ],
    })
    await scene.createApp(at('1.0.0'))
    expectResult(await scene.sync(), 'succeeded')
    await scene.createApp(at('1.1.0'))
    expect((await scene.sync()).summary).toContain('- Chart `web`: `1.0.0` → `1.1.0`')
  },
  { when: FULL },
)

scenario(
  "a HelmRelease's summary has its chart's versions and images",
  async (scene) => {
    const url = await publishChart(scene, '1.0.0', 'lab/ready:v1')
    const chart = {
      spec: { chart: 'web', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
    }
    await scene.apply(
      fluxObject('HelmRepository', 'charts', scene.name, { url }),
      fluxObject('HelmRelease', 'web', scene.name, { chart }),
    )
    const inputs = { targets: `hr/${scene.name}/web` }
    expectResult(await scene.run(inputs), 'succeeded')
    await publishChart(scene, '1.1.0', 'lab/ready:v2')
    expect((await scene.run(inputs)).summary).toContain(
      '- Image `lab/ready`: `v1` → `v2`\n- Chart `web`: `1.0.0` → `1.1.0`',
    )
  },
  { when: Boolean(lab.flux) },
)

scenario(
  'Flux and manifests tell their images, and a bare status lists both',
  async (scene) => {
    await scene.push(good('v1'))
    await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
    const flux = { targets: 'ks/apps', namespace: scene.name }
    scene.write({ 'api.yaml': deployment('api', 'lab/ready:v1') })
    const apply = { operation: 'apply', manifests: 'api.yaml', release: 'api', namespace: scene.name }
    for (const step of await Promise.all([scene.run(flux), scene.run(apply)])) expectResult(step, 'succeeded')
    const commit = (await scene.push(good('v2'))).slice(0, 7)
    for (const step of await Promise.all([scene.run(flux), scene.run({ ...apply, images: 'lab/ready:v2' })]))
      expect(step.summary).toContain('- Image `lab/ready`: `v1` → `v2`')

    await scene.run({ ...flux, operation: 'suspend' })
    const { code, stdout } = await scene.command(['status', '-n', scene.name])
    expect([code, ...stdout.split('\n', 3).map((line) => line.split(/ {2,}/))]).toEqual([
      0,
      ['TARGET', 'RESULT', 'SYNC', 'HEALTH', 'REVISION', 'IMAGE', 'NOTE'],
      [`Kustomization ${scene.name}/apps`, 'succeeded', 'synced', 'healthy', commit, 'ready:v2', 'suspended'],
      [`Release ${scene.name}/api`, 'succeeded', 'healthy', 'ready:v2'],
    ])
  },
  { when: Boolean(lab.flux) },
)
