import { expect } from '@jest/globals'
import { join } from 'node:path'
import { configMap, deployment, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { SHARD } from '../../lab/flux.js'
import { Repository } from '../../lab/repository.js'
import { chartFiles, publishChart, tool } from './support/charts.js'
import {
  AT_ONCE,
  expectCrashDiagnosis,
  expectResult,
  lab,
  recorded,
  rowOf,
  SOON,
  until,
  warningsOf,
  withFlux,
} from './support/scenario.js'

const on = (scene, targets, inputs = {}) => scene.run({ targets, namespace: scene.name, ...inputs })
const web = (image) => deployment('web', image)
const has = (extra) => Boolean(lab.flux?.extras.includes(extra))
const times = (text, part) => text.split(part).length - 1
const inShard = (shard, object) => ({
  ...object,
  metadata: { ...object.metadata, labels: { [SHARD]: shard } },
})
const CHART = {
  spec: { chart: 'web', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
}
const ROLLS_BACK = { timeout: '20s', remediation: { remediateLastFailure: true } }

async function releaseOf(scene, spec = {}) {
  const url = await publishChart(scene, '1.0.0', 'lab/ready:v1')
  return [
    fluxObject('HelmRepository', 'charts', scene.name, { url }),
    fluxObject('HelmRelease', 'web', scene.name, { chart: CHART, ...spec }),
  ]
}

async function deployFromGit(scene, objects, spec = {}) {
  await scene.push(...objects)
  await scene.apply(
    gitRepository('repo', scene.name, scene.repo.url),
    kustomization('apps', scene.name, spec),
  )
  expectResult(await on(scene, 'ks/apps'), 'succeeded')
}

/** Gives the registry's URL for the chart. Helm tags it with its version, and `tag` is a further name. */
async function pushChart(scene, version, image, tag = undefined) {
  const repository = `${lab.flux.registry}/${scene.name}`
  scene.write(chartFiles(version, version, image))
  await tool('helm', ['package', version], scene.workspace)
  await tool('helm', [
    'push',
    join(scene.workspace, `web-${version}.tgz`),
    `oci://${repository}`,
    '--plain-http',
  ])
  if (tag) await tool('crane', ['tag', `${repository}/web:${version}`, tag])
  return `oci://${repository}`
}

const ociRelease = (scene, url, tag, spec = {}) => [
  fluxObject('OCIRepository', 'chart', scene.name, { url: `${url}/web`, insecure: true, ref: { tag } }),
  fluxObject('HelmRelease', 'web', scene.name, {
    chartRef: { kind: 'OCIRepository', name: 'chart' },
    ...spec,
  }),
]

withFlux('Releases', () => {
  recorded("a child's failure is told once, with Flux's rollback and advice that works", async (scene) => {
    await deployFromGit(scene, await releaseOf(scene, { upgrade: ROLLS_BACK }))
    await publishChart(scene, '1.1.0', 'lab/unready:v2')
    const step = await on(scene, 'ks/apps', AT_ONCE)
    expectResult(step, 'failed', /Flux has stopped trying/)
    expect([step.log, step.summary].map((text) => times(text, 'stopped trying'))).toEqual([2, 1])
    expectResult(step, 'failed', /upgrade of web@1.1.0 failed, and Flux rolled back to web@1.0.0: /)
    const [, advised] = /sync "(\S+)" with "reset: true"/.exec(step.report.message)
    expectResult(await scene.run({ targets: advised, reset: true, wait: 'none' }), 'succeeded')
  })

  recorded('under CancelHealthCheckOnNewRevision, an upgrade that waits is not cancelled', async (scene) => {
    const [charts, release] = await releaseOf(scene)
    await scene.apply(charts, inShard('cancelling', release))
    expectResult(await on(scene, 'hr/web'), 'succeeded')
    await publishChart(scene, '1.1.0', 'lab/slow:v2')
    expectResult(await on(scene, 'hr/web', AT_ONCE), 'succeeded', /healthy at chart 1.1.0/)
    const { history } = (await scene.get('hr', 'web')).status
    expect(history.map(({ status }) => status)).toEqual(['deployed', 'superseded'])
  })

  recorded('an OCI chart that Flux has rolled back to is live once it is wanted again', async (scene) => {
    const url = await pushChart(scene, '1.0.0', 'lab/ready:v1')
    await pushChart(scene, '1.1.0', 'lab/unready:v2')
    for (const [tag, result] of [
      ['1.0.0', 'succeeded'],
      ['1.1.0', 'failed'],
      ['1.0.0', 'succeeded'],
    ]) {
      await scene.apply(...ociRelease(scene, url, tag, { upgrade: ROLLS_BACK }))
      expectResult(await on(scene, 'hr/web', AT_ONCE), result)
    }
    expect((await scene.get('hr', 'web')).status.history[0].ociDigest).toBeUndefined()
  })

  recorded('an OCI chart is live under a tag that is no version', async (scene) => {
    await scene.apply(
      ...ociRelease(scene, await pushChart(scene, '1.0.0', 'lab/ready:v1', 'stable'), 'stable'),
    )
    expectResult(await on(scene, 'hr/web'), 'succeeded')
  })

  recorded("a tag that lacks the chart's v is that chart", async (scene) => {
    const url = await pushChart(scene, 'v1.19.1', 'lab/ready:v1', '1.19.1')
    const chart = { spec: { ...CHART.spec, version: '1.19.1' } }
    await scene.apply(
      fluxObject('HelmRepository', 'charts', scene.name, { url, type: 'oci', insecure: true }),
      fluxObject('HelmRelease', 'web', scene.name, { chart }),
    )
    expectResult(await on(scene, 'hr/web'), 'succeeded', /healthy at chart v1.19.1/)
    expectResult(await on(scene, 'hr/web', { revision: 'v1.19.1', ...SOON }), 'succeeded')
  })

  recorded(
    "a parent's health check that fails on a release whose fix is queued is made again",
    async (scene) => {
      const release = await releaseOf(scene, {
        valuesFrom: [{ kind: 'ConfigMap', name: 'values' }],
        upgrade: { timeout: '20s' },
      })
      const values = (image) => configMap('values', { 'values.yaml': `image: ${image}` })
      await deployFromGit(scene, [values('lab/ready:v1'), ...release], { wait: true, timeout: '60s' })
      await scene.push(values('lab/unready:v2'), ...release)
      expectResult(await on(scene, 'ks/apps', AT_ONCE), 'failed', /Flux has stopped trying/)
      await scene.push(values('lab/slow:v3'), ...release)
      expectResult(await on(scene, 'ks/apps', AT_ONCE), 'succeeded')
      expect(await scene.imageOf()).toBe('lab/slow:v3')
    },
  )
})

withFlux('Kustomizations', () => {
  recorded('a commit that sends the objects elsewhere is not judged by those here', async (scene) => {
    const value = await scene.userWith([[scene.name, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]]])
    await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'far' }, stringData: { value } })
    await scene.repo.commit({ 'shop/web.yaml': web('lab/ready:v1') })
    const shop = (spec = {}) => kustomization('shop', scene.name, { path: './shop', ...spec })
    await deployFromGit(scene, [shop()])
    await scene.push(shop({ kubeConfig: { secretRef: { name: 'far' } } }))
    expectResult(await on(scene, 'ks/shop'), 'unknown', /That takes spec\.wait/)
  })

  recorded('a repository that another includes is fetched', async (scene) => {
    const base = new Repository(lab, `${scene.name}-base`)
    await base.commit({ 'web.yaml': web('lab/ready:v1') })
    await scene.push(configMap('settings'))
    const include = [{ repository: { name: 'base' }, toPath: 'app/base' }]
    await scene.apply(
      gitRepository('base', scene.name, base.url),
      gitRepository('repo', scene.name, scene.repo.url, { include }),
      kustomization('apps', scene.name),
    )
    expectResult(await on(scene, 'ks/apps'), 'succeeded')
    await base.commit({ 'web.yaml': web('lab/ready:v2') })
    expectResult(await on(scene, 'ks/apps', { operation: 'wait' }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
    await base.commit({ 'web.yaml': web('lab/crash:v3') })
    expectCrashDiagnosis(await on(scene, 'ks/apps', SOON))
  })

  recorded(
    'a suspension says who and when, and resume warns of a revision that has failed',
    async (scene) => {
      await deployFromGit(scene, [web('lab/ready:v1')])
      const run = (operation, inputs = {}) => on(scene, 'ks/apps', { operation, ...SOON, ...inputs })
      await scene.push(web('lab/crash:v2'))
      expectCrashDiagnosis(await run('sync'))
      const suspend = () =>
        scene.run(
          { targets: `ks/${scene.name}/apps`, operation: 'suspend' },
          { env: { GITHUB_ACTOR: 'on-call' } },
        )
      await suspend()
      const blocked = await run('sync')
      expectResult(blocked, 'blocked')
      expect(blocked.report.targets[0].suspension).toEqual({
        by: 'on-call',
        at: expect.stringMatching(/^20/),
      })
      expect(warningsOf(await run('resume'))).toMatch(
        /"resume" deploys \S+ again.*Deployment \S+ was failing/,
      )

      await suspend()
      await scene.push(web('lab/ready:v3'))
      const mended = await run('resume')
      expectResult(mended, 'succeeded')
      expect([mended.report.warnings, mended.report.targets[0].suspension]).toEqual([[], undefined])
      await tool('flux', ['suspend', 'kustomization', 'apps', '--namespace', scene.name])
      expect((await run('status')).report.targets[0].suspension.by).toBe('flux')
    },
  )
})

withFlux(
  'Objects that stay in the inventory',
  () => {
    recorded('what Flux skips is not awaited', async (scene) => {
      const marked = (name, image, ssa) =>
        deployment(name, image, { annotations: { 'kustomize.toolkit.fluxcd.io/ssa': ssa } })
      const once = marked('once', 'lab/ready:v1', 'IfNotPresent')
      await scene.push(web('lab/ready:v1'), once)
      await scene.apply(
        gitRepository('repo', scene.name, scene.repo.url),
        inShard('newer', kustomization('apps', scene.name)),
      )
      expectResult(await on(scene, 'ks/apps'), 'succeeded')
      await scene.patch('deployment', 'once', { spec: deployment('once', 'lab/crash:v1').spec })
      await scene.push(web('lab/ready:v2'), once, marked('never', 'lab/ready:v1', 'Ignore'))
      const step = await on(scene, 'ks/apps', SOON)
      expectResult(step, 'succeeded')
      expect(['web', 'once', 'never'].map((name) => rowOf(step, name).action)).toEqual([
        'configured',
        'skipped',
        'skipped',
      ])
    })
  },
  has('newer-kustomize-controller'),
)

withFlux(
  'ArtifactGenerator',
  () => {
    recorded("a generator's source is fetched, and proves a commit", async (scene) => {
      await scene.push(web('lab/ready:v1'))
      const spec = {
        sources: [{ alias: 'git', kind: 'GitRepository', name: 'repo' }],
        artifacts: [{ name: 'shop', copy: [{ from: '@git/app/**', to: '@artifact/app/' }] }],
      }
      await scene.apply(
        gitRepository('repo', scene.name, scene.repo.url),
        {
          apiVersion: 'source.extensions.fluxcd.io/v1beta1',
          kind: 'ArtifactGenerator',
          metadata: { name: 'parts' },
          spec,
        },
        kustomization('apps', scene.name, { sourceRef: { kind: 'ExternalArtifact', name: 'shop' } }),
      )
      await until('the first artifact', () => scene.get('externalartifact', 'shop'))
      expectResult(await on(scene, 'ks/apps'), 'succeeded')
      await scene.push(web('lab/crash:v2'))
      expectCrashDiagnosis(await on(scene, 'ks/apps', SOON))
      const revision = await scene.push(web('lab/ready:v3'))
      expectResult(await on(scene, 'ks/apps', { revision }), 'succeeded')
      expect(await scene.imageOf()).toBe('lab/ready:v3')
    })
  },
  has('source-watcher'),
)

withFlux(
  'ResourceSet',
  () => {
    const setOf = (resources) => ({
      apiVersion: 'fluxcd.controlplane.io/v1',
      kind: 'ResourceSet',
      metadata: { name: 'shop' },
      spec: { resources },
    })

    recorded(
      'a stalled release under a ResourceSet fails the parent, and the set configures it',
      async (scene) => {
        const [charts, release] = await releaseOf(scene, { upgrade: { timeout: '20s' } })
        const running = (image) =>
          setOf([charts, { ...release, spec: { ...release.spec, values: { image } } }])
        await deployFromGit(scene, [running('lab/ready:v1')])
        await scene.push(running('lab/unready:v2'))
        expectResult(await on(scene, 'ks/apps', AT_ONCE), 'failed', /HelmRelease .* Flux has stopped trying/)
        expectResult(await on(scene, 'resourceset/shop', { operation: 'status' }), 'failed', /stopped trying/)
        await scene.push(running('lab/ready:v3'))
        expectResult(await on(scene, 'hr/web', AT_ONCE), 'succeeded')
        expect(await scene.imageOf()).toBe('lab/ready:v3')
      },
    )

    recorded('a ResourceSet is suspended by its annotation, and takes no revision', async (scene) => {
      await scene.apply(setOf([{ ...web('lab/ready:v1'), metadata: { name: 'web', namespace: scene.name } }]))
      const run = (operation, inputs = {}) => on(scene, 'rset/shop', { operation, ...inputs })
      expectResult(await run('wait'), 'succeeded', /is healthy\./)
      expectResult(await run('sync', { revision: 'main' }), 'failed', /has no source/)
      expectResult(await run('suspend'), 'succeeded')
      expectResult(await run('sync'), 'blocked')
      expectResult(await run('resume'), 'succeeded')
      expectResult(await run('delete', { cascade: 'orphan' }), 'succeeded')
      expect(await scene.imageOf()).toBe('lab/ready:v1')
    })
  },
  has('flux-operator'),
)
