import { expect } from '@jest/globals'
import { application, deployment, job } from '../../lab/fixtures.js'
import {
  ANALYSIS,
  analysisTemplate,
  blueGreen,
  rolloutScenario,
  holdController,
  pathOf,
  referring,
  releaseController,
  statusOf,
  template,
  HALF,
  PAUSE,
  rollout,
  steps,
  webMetric,
} from './support/canaries.js'
import { ENGINES } from './support/engines.js'
import { AT_ONCE, expectLogged, expectResult, rowOf, SOON, until } from './support/scenario.js'

rolloutScenario(
  Object.keys(ENGINES),
  'green once it is stable, red with the metric, and green again after a revert',
  async (scene, { deploy, analysis }) => {
    const strategy = steps(HALF, ANALYSIS, { pause: { duration: 3 } })
    const at = (tag, inputs) => deploy([webMetric(analysis), rollout(`lab/ready:${tag}`, strategy)], inputs)
    expectResult(await at('v1'), 'succeeded')
    const passed = await at('v2', { 'expect-images': 'lab/ready:v2' })
    expectResult(passed, 'succeeded')
    const { stableRS, currentPodHash } = await statusOf(scene)
    expect(stableRS).toBe(currentPodHash)
    expectLogged(passed, /step 3 of 3 \(pause\), weight 50%; analyses: success-rate passed \(99, 99\)/)
    expect(rowOf(passed, 'web').message).toBe('fully promoted; analyses: success-rate passed (99, 99)')

    analysis.value = 42
    expectResult(
      await at('v3', AT_ONCE),
      'failed',
      /aborted: metric "success-rate" failed: it read 42, it passes if result >= 95/,
    )
    expectResult(await at('v2'), 'succeeded')
  },
)

rolloutScenario(
  ['Argo CD', 'argocd-server'],
  "a failed analysis shows its Job's log",
  async (_, { deploy }) => {
    const { spec } = job('smoke', 'lab/fail:v1', { env: { LOG: 'GET /cart gave 500' } })
    const metric = analysisTemplate({ name: 'smoke', provider: { job: { spec } } })
    const at = (tag) => deploy([metric, rollout(`lab/ready:${tag}`, steps(HALF, ANALYSIS))], AT_ONCE)
    expectResult(await at('v1'), 'succeeded')
    const step = await at('v2')
    expectResult(step, 'failed', /metric "smoke" failed: its Job is \S+/)
    expect(step.summary).toContain('GET /cart gave 500')
  },
)

rolloutScenario('Argo CD', 'crashing pods are red, and are rolled back', async (scene, { deploy }) => {
  const at = (image, inputs) => deploy([rollout(image, steps(HALF, PAUSE))], inputs)
  expectResult(await at('lab/ready:v1'), 'succeeded')
  const step = await at('lab/crash:v2', { 'rollback-on-failure': true, ...SOON })
  expectResult(step, 'failed', /container "api" exits with code 1.*olled back/)
  expect(step.summary).toContain('FATAL: DATABASE_URL is not set')
  expect((await statusOf(scene)).phase).toBe('Healthy')
})

rolloutScenario(
  ['manifests', 'Flux', 'Argo CD', 'HelmRelease'],
  "blue-green's edits of its Services are no changes by others",
  async (scene, { deploy }) => {
    expectResult(await deploy(blueGreen('v1')), 'succeeded')
    expectResult(await deploy(blueGreen('v2')), 'succeeded')
    const { selector } = (await scene.get('service', 'web')).spec
    expect(selector['rollouts-pod-template-hash']).toBe((await statusOf(scene)).currentPodHash)
  },
)

rolloutScenario(
  ['manifests', 'Flux'],
  'blue-green that awaits a person is blocked',
  async (scene, { deploy }) => {
    // Flux would put the active Service's selector back, which the controller takes for leave to promote at once.
    const annotations = { 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' }
    const kept = (it) => (it.kind === 'Service' ? { ...it, metadata: { ...it.metadata, annotations } } : it)
    const at = (tag) => deploy(blueGreen(tag, { autoPromotionEnabled: false }).map(kept), AT_ONCE)
    expectResult(await at('v1'), 'succeeded')
    const { stableRS } = await statusOf(scene)
    expectResult(
      await at('v2'),
      'blocked',
      /until someone promotes it; the active Service still has the stable/,
    )
    expect((await scene.get('service', 'web')).spec.selector['rollouts-pod-template-hash']).toBe(stableRS)
  },
)

rolloutScenario(
  ['manifests', 'argocd-server'],
  'a workloadRef is awaited until the controller has seen the Deployment, and has its images',
  async (scene, { deploy, start }) => {
    expectResult(await deploy([template('v1'), referring], { 'expect-images': 'lab/ready:v1' }), 'succeeded')
    const before = await statusOf(scene)
    await holdController(scene)
    const step = await start([template('v2'), referring], { 'expect-images': 'lab/ready:v2' })
    await step.logged('waiting for Rollout')
    await releaseController(scene)
    expectResult(await step.result, 'succeeded')
    expect((await statusOf(scene)).stableRS).not.toBe(before.stableRS)
  },
)

rolloutScenario(
  ['Argo CD', 'argocd-server'],
  'a Rollout of another target is found from its Deployment',
  async (scene, { inputsFor }) => {
    const other = `${scene.name}-rollout`
    await scene.repo.commit({ 'rollout/all.yaml': [referring] })
    const source = { repoURL: scene.repo.url, path: 'rollout', targetRevision: 'main' }
    await scene.apply(application(other, scene.repo.url, scene.name, { source }))
    const inputs = await inputsFor([template('v1')])
    expectResult(await scene.run(inputs), 'succeeded')
    expectResult(await scene.run({ ...inputs, targets: other }), 'succeeded')
    const before = await statusOf(scene)

    await scene.push(template('v2'))
    const both = { ...inputs, targets: `${scene.name} ${other}`, 'expect-images': 'lab/ready:v2' }
    expectResult(await scene.run(both), 'succeeded')
    expect((await statusOf(scene)).stableRS).not.toBe(before.stableRS)
    await scene.push(deployment('web', 'lab/crash:v3', { replicas: 0 }))
    expectResult(await scene.run({ ...inputs, ...SOON }), 'failed', /Deployment \S+: container "api" exits/)
  },
)

rolloutScenario(
  'manifests',
  'a pause is blocked, but not once it has been promoted',
  async (scene, { deploy }) => {
    const at = (tag) => deploy([rollout(`lab/ready:${tag}`, steps(HALF, PAUSE))], AT_ONCE)
    expectResult(await at('v1'), 'succeeded')
    expectResult(await at('v2'), 'blocked', /until someone promotes it; step 2 of 2 \(pause\), weight 50%/)

    await holdController(scene)
    await scene.patchStatus(pathOf(scene), { pauseConditions: null })
    const step = scene.start({ operation: 'wait', targets: 'rollout/web', namespace: scene.name, ...AT_ONCE })
    await step.logged('waiting for Rollout')
    await until('the phase to be stale', async () => (await statusOf(scene)).phase === 'Paused')
    await releaseController(scene)
    expectResult(await step.result, 'succeeded')
  },
)

rolloutScenario(
  ['manifests', 'argocd-server'],
  "the soak watches the Rollout's pods",
  async (_, { deploy }) => {
    const at = (image, env, inputs) => deploy([rollout(image, steps(HALF), {}, { env })], inputs)
    const sound = await at('lab/ready:v1', {}, { soak: '8s' })
    expectResult(sound, 'succeeded')
    expectLogged(sound, /its pods must stay healthy for 8s/)
    const step = await at('lab/lapses:v2', { SECONDS: '25' }, { soak: '1m', ...AT_ONCE })
    expectResult(step, 'failed', /Rollout \S+: .*stops being ready, during its "soak" of 1m/)
  },
)
