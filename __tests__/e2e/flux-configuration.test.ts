import { expect } from '@jest/globals'
import { configMap, deployment, fluxObject, gitRepository, job, kustomization } from '../../lab/fixtures.js'
import { publishChart } from './support/charts.js'
import {
  AT_ONCE,
  expectCrashDiagnosis,
  expectResult,
  rowOf,
  scenario,
  SOON,
  until,
  withFlux,
} from './support/scenario.js'

const on = (scene, targets, inputs = {}) => ({ targets, namespace: scene.name, ...inputs })
const values = (image) => configMap('values', { 'values.yaml': `image: ${image}` })
const FROM_CONFIG_MAP = { valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] }
const helmHook = (image) => job('migrate', image, { annotations: { 'helm.sh/hook': 'pre-upgrade' } })

async function releaseOf(scene, spec = {}, templates = {}) {
  const url = await publishChart(scene, '1.0.0', 'lab/ready:v1', templates)
  const chart = {
    spec: { chart: 'web', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
  }
  return [
    fluxObject('HelmRepository', 'charts', scene.name, { url }),
    fluxObject('HelmRelease', 'web', scene.name, { chart, ...spec }),
  ]
}

async function deployFromGit(scene, objects, spec = {}) {
  await scene.push(...objects)
  await scene.apply(
    gitRepository('repo', scene.name, scene.repo.url),
    kustomization('apps', scene.name, spec),
  )
  expectResult(await scene.run(on(scene, 'ks/apps')), 'succeeded')
}

withFlux('Specs and values that Git supplies', () => {
  scenario(
    'a release is judged on the spec that was just pushed, and fails if that cannot be applied',
    async (scene) => {
      const [charts, release] = await releaseOf(scene)
      await deployFromGit(scene, [charts, release])
      await scene.push(charts, { ...release, spec: { ...release.spec, values: { image: 'lab/crash:v2' } } })
      expectCrashDiagnosis(await scene.record('flux-broken-spec', on(scene, 'hr/web', SOON)))
      await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [absent.yaml]' })
      expectResult(
        await scene.run(on(scene, 'hr/web', AT_ONCE)),
        'failed',
        /configured by Kustomization.*absent\.yaml/s,
      )
    },
  )

  scenario('a release beside its Kustomization gets the values of this commit', async (scene) => {
    await scene.apply(...(await releaseOf(scene, FROM_CONFIG_MAP)))
    await deployFromGit(scene, [values('lab/ready:v1')])
    await scene.push(values('lab/ready:v2'))
    expectResult(await scene.run(on(scene, 'hr/web, ks/apps')), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
  })

  scenario('a fix to the values is not blamed for the attempt that it queues behind', async (scene) => {
    const release = await releaseOf(scene, { ...FROM_CONFIG_MAP, upgrade: { timeout: '30s' } })
    await deployFromGit(scene, [...release, values('lab/ready:v1')])
    await scene.push(...release, values('lab/crash:v2'))
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
    await scene.push(...release, values('lab/ready:v3'))
    const step = await scene.run(on(scene, 'ks/apps', { grace: '8s' }))
    expectResult(step, 'succeeded')
    expect([step.log, await scene.imageOf()]).toEqual([
      expect.stringContaining('queued behind'),
      'lab/ready:v3',
    ])
  })

  scenario("the values of a release's Secret stay out of Flux's message", async (scene) => {
    const stringData = { 'values.yaml': 'db: {password: hunter2-swordfish}' }
    await scene.apply(
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'values' }, stringData },
      ...(await releaseOf(
        scene,
        { valuesFrom: [{ kind: 'Secret', name: 'values' }] },
        { 'bad.yaml': '{{ fail (print "weak: " .Values.db.password) }}' },
      )),
    )
    const step = await scene.run(on(scene, 'hr/web'))
    expectResult(step, 'failed', /weak: \*\*\*/)
    expect(step.log + step.summary).not.toContain('hunter2')
  })
})

withFlux('Jobs, hooks and dependencies', () => {
  scenario('a Helm hook that fails or cannot start is named, with its cause', async (scene) => {
    await scene.apply(...(await releaseOf(scene)))
    expectResult(await scene.run(on(scene, 'hr/web')), 'succeeded')
    await publishChart(scene, '1.1.0', 'lab/ready:v2', { 'hook.yaml': helmHook('lab/fail:v1') })
    const failed = await scene.run(on(scene, 'hr/web', AT_ONCE))
    expectResult(failed, 'failed', /Job \S+\/migrate: container "api" exits with code 1/)
    expect([rowOf(failed, 'migrate'), failed.summary]).toMatchObject([
      { hook: 'pre-upgrade', action: 'failed' },
      expect.stringContaining('FATAL'),
    ])
    await publishChart(scene, '1.2.0', 'lab/ready:v2', { 'hook.yaml': helmHook('lab/ready:v1') })
    expectResult(await scene.run(on(scene, 'hr/web', SOON)), 'succeeded')
    await publishChart(scene, '1.3.0', 'lab/ready:v2', { 'hook.yaml': helmHook('lab/unpullable:v1') })
    expectResult(await scene.run(on(scene, 'hr/web', SOON)), 'failed', /migrate.*cannot pull image/)
  })

  scenario('a Job that is gone, and that Helm did not wait for, leaves health unproved', async (scene) => {
    const fleeting = job('once', 'lab/fail:v1', { spec: { ttlSecondsAfterFinished: 0 } })
    await scene.apply(
      ...(await releaseOf(scene, { install: { disableWait: true } }, { 'job.yaml': fleeting })),
    )
    await until('the release', async () => (await scene.get('hr', 'web')).status?.inventory)
    await scene.gone('job', 'once')
    expectResult(await scene.run(on(scene, 'hr/web')), 'unknown', /once is gone, and Flux did not wait/)
  })

  scenario("a crash in a dependency ends the step ahead of Flux's health check", async (scene) => {
    await scene.repo.commit({ 'base/web.yaml': deployment('web', 'lab/ready:v1') })
    await scene.apply(kustomization('base', scene.name, { path: './base', wait: true }))
    await deployFromGit(scene, [configMap('a')], { dependsOn: [{ name: 'base' }] })
    await scene.repo.commit({ 'base/web.yaml': deployment('web', 'lab/crash:v2') })
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
  })
})
