import { expect } from '@jest/globals'
import { application, configMap, deployment, service, workload } from '../../lab/fixtures.js'
import { canary, flaggerScenario, PATIENT, unscaled } from './support/canaries.js'
import { ENGINES } from './support/engines.js'
import { secret } from './support/releases.js'
import {
  AT_ONCE,
  exampleRole,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  rowOf,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'

const phaseOf = async (scene) => (await scene.get('canary', 'web')).status?.phase
const served = (scene) => scene.imageOf('web-primary')
const LOW = /Canary web has failed: success-rate 42\.00 < 95/

flaggerScenario(
  Object.keys(ENGINES),
  'green once the primary runs it, red with the metric, and green again after a revert',
  async (scene, { deploy, analysis }) => {
    const at = (tag) => [unscaled(`lab/ready:${tag}`), canary(analysis)]
    expectResult(await deploy(at('v1')), 'succeeded')
    expect(await phaseOf(scene)).toBe('Initialized')

    const passed = await deploy(at('v2'), { 'expect-images': 'lab/ready:v2' })
    expectResult(passed, 'succeeded')
    expect([await served(scene), await phaseOf(scene)]).toEqual(['lab/ready:v2', 'Succeeded'])
    expectLogged(passed, /Canary web is analysing: iteration 1 of 1, 0 of 1 failed check/)
    expect(passed.summary).toContain('web-primary')

    analysis.value = 42
    expectResult(await deploy(at('v3'), AT_ONCE), 'failed', LOW)
    expectResult(await deploy(at('v2'), { 'expect-images': 'lab/ready:v2' }), 'succeeded')
    expect([await served(scene), await phaseOf(scene)]).toEqual(['lab/ready:v2', 'Failed'])
  },
)

flaggerScenario(
  'manifests',
  'a failure counts against its own revision, and not against the next',
  async (scene, { deploy, analysis }) => {
    const at = (tag, inputs) => deploy([unscaled(`lab/ready:${tag}`), canary(analysis)], inputs)
    const status = () => scene.run({ operation: 'status', release: 'shop', namespace: scene.name })
    expectResult(await at('v1'), 'succeeded')
    analysis.value = 42
    expectResult(await at('v2'), 'failed', LOW)
    expectResult(await status(), 'failed', LOW)
    expectResult(await at('v2'), 'failed', /42\.00 < 95\. Flagger tries again only when/)
    analysis.value = 99
    expectResult(await at('v3', { wait: 'applied' }), 'succeeded')
    expectResult(await status(), 'unknown')
    expectResult(await at('v3'), 'succeeded')
    expect(await served(scene)).toBe('lab/ready:v3')
  },
)

flaggerScenario(
  ['Argo CD', 'argocd-server'],
  'crashing pods are red with their log, and rollback-on-failure proves the revision before',
  async (scene, { deploy, analysis }) => {
    const at = (image, inputs) => deploy([unscaled(image), canary(analysis)], inputs)
    expectResult(await at('lab/ready:v1'), 'succeeded')
    const step = await at('lab/crash:v2', { 'rollback-on-failure': true, ...SOON })
    expectResult(step, 'failed', /container "api" exits with code 1.*olled back/)
    expect(step.summary).toContain('FATAL: DATABASE_URL is not set')
    expect(step.report.targets[0].rollback).toMatchObject({ result: 'succeeded', proved: 'healthy' })
    expect([await scene.imageOf(), await served(scene)]).toEqual(['lab/ready:v1', 'lab/ready:v1'])
  },
)

flaggerScenario(
  ['manifests', 'Flux', 'HelmRelease'],
  'crashing pods are red with their log, while the primary serves on',
  async (scene, { deploy, analysis }) => {
    const at = (image, inputs) => deploy([unscaled(image), canary(analysis)], inputs)
    expectResult(await at('lab/ready:v1'), 'succeeded')
    expectCrashDiagnosis(await at('lab/crash:v2', SOON))
    expect(await served(scene)).toBe('lab/ready:v1')
  },
)

flaggerScenario(['Flux', 'argocd-server'], 'a failing webhook is named', async (_, { deploy, analysis }) => {
  const at = (tag) =>
    deploy([unscaled(`lab/ready:${tag}`), canary(analysis, { hooks: { smoke: 'pre-rollout' } })])
  expectResult(await at('v1'), 'succeeded')
  analysis.shut.add('/smoke')
  expectResult(await at('v2'), 'failed', /has failed: pre-rollout check smoke failed not today/)
})

const GATES_IN = {
  'confirm-rollout': ['manifests', 'Argo CD', 'Flux'],
  'confirm-promotion': ['manifests', 'argocd-server', 'HelmRelease'],
}

for (const [type, engines] of Object.entries(GATES_IN))
  flaggerScenario(
    engines,
    `a shut ${type} gate is blocked until it opens`,
    async (scene, { deploy, analysis }) => {
      const at = (tag) =>
        deploy([unscaled(`lab/ready:${tag}`), canary(analysis, { hooks: { lead: type } })], SOON)
      expectResult(await at('v1'), 'succeeded')
      analysis.shut.add('/lead')
      expectResult(await at('v2'), 'blocked', new RegExp(`waits for its ${type} webhook "lead" to approve`))
      analysis.shut.clear()
      expectResult(await at('v2'), 'succeeded')
      expect(await served(scene)).toBe('lab/ready:v2')
    },
  )

flaggerScenario(
  'manifests',
  'weights are shown, and a gate between them is blocked',
  async (scene, { deploy, analysis }) => {
    const backend = { service: { name: 'web', port: { number: 80 } } }
    const named = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', name: 'web' }
    const rules = [{ http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }]
    await scene.apply({
      apiVersion: named.apiVersion,
      kind: 'Ingress',
      metadata: { name: 'web' },
      spec: { rules },
    })
    const weighted = canary(analysis, {
      hooks: { lead: 'confirm-traffic-increase' },
      analysis: { iterations: undefined, stepWeights: [30] },
      spec: { provider: 'nginx', ingressRef: named },
    })
    const at = (tag) => deploy([unscaled(`lab/ready:${tag}`), weighted], SOON)
    expectResult(await at('v1'), 'succeeded')
    analysis.shut.add('/lead')
    const held = await at('v2')
    expectResult(held, 'blocked', /waits for its confirm-traffic-increase webhook "lead"/)
    expect(held.summary).toContain('weight 0%, 0 of 1 failed check')
    analysis.shut.clear()
    const step = await at('v2')
    expectResult(step, 'succeeded')
    expectLogged(step, /is analysing: weight 30%/)
  },
)

const configured = (analysis, colour, password) => [
  configMap('settings', { colour }),
  secret('login', { password }),
  unscaled('lab/ready:v1', {
    container: { envFrom: [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'login' } }] },
  }),
  canary(analysis),
]

flaggerScenario(
  ['Flux', 'argocd-server'],
  'a change of a ConfigMap or a Secret alone is awaited too',
  async (scene, { deploy, analysis }) => {
    expectResult(await deploy(configured(analysis, 'red', 'first-password')), 'succeeded')
    expectResult(await deploy(configured(analysis, 'blue', 'first-password')), 'succeeded')
    expect((await scene.get('ConfigMap', 'settings-primary')).data).toEqual({ colour: 'blue' })
    analysis.value = 42
    expectResult(await deploy(configured(analysis, 'blue', 'second-password')), 'failed', LOW)
  },
)

flaggerScenario(
  ['Argo CD', 'Flux', 'manifests'],
  "Flagger's changes to the replicas and the Service are no changes by others",
  async (scene, { deploy, analysis }) => {
    const at = (tag) =>
      deploy([deployment('web', `lab/ready:${tag}`), service('web'), canary(analysis)], SOON)
    expectResult(await at('v1'), 'succeeded')
    expectResult(await at('v2'), 'succeeded')
    expect(await served(scene)).toBe('lab/ready:v2')
    expect((await scene.get('service', 'web')).spec.selector).toEqual({ app: 'web-primary' })
  },
)

flaggerScenario('manifests', 'a DaemonSet is judged by its primary', async (scene, { deploy, analysis }) => {
  const at = (tag) =>
    deploy([workload('DaemonSet', 'web', `lab/ready:${tag}`), canary(analysis, { kind: 'DaemonSet' })])
  expectResult(await at('v1'), 'succeeded')
  expectResult(await at('v2'), 'succeeded')
  expect((await scene.get('daemonset', 'web-primary')).spec.template.spec.containers[0].image).toBe(
    'lab/ready:v2',
  )
})

flaggerScenario(
  ['manifests', 'argocd-server'],
  "the soak watches the primary's pods",
  async (scene, { start, deploy, analysis }) => {
    const at = (image, env) => [unscaled(image, { env }), canary(analysis, { spec: { skipAnalysis: true } })]
    expectResult(await deploy(at('lab/ready:v1')), 'succeeded')
    const step = await (
      await start(at('lab/lapses:v2', { SECONDS: '35' }), { soak: '1m', ...AT_ONCE })
    ).result
    expectResult(step, 'failed', /stops being ready, during its "soak" of 1m/)
    expect(rowOf(step, 'web', 'Deployment').diagnosis[0].pods).toEqual([
      expect.stringMatching(/^web-primary-/),
    ])
    expect(await served(scene)).toBe('lab/lapses:v2')
  },
)

flaggerScenario(
  ['Argo CD', 'argocd-server'],
  'a Canary of another target is found from its workload, and the workload from it',
  async (scene, { deploy, inputsFor, analysis }) => {
    const other = `${scene.name}-canary`
    await scene.repo.commit({ 'canary/all.yaml': [canary(analysis)] })
    const source = { repoURL: scene.repo.url, path: 'canary', targetRevision: 'main' }
    await scene.apply(application(other, scene.repo.url, scene.name, { source }))
    const inputs = await inputsFor([unscaled('lab/ready:v1')])
    expectResult(await scene.run(inputs), 'succeeded')
    expectResult(await scene.run({ ...inputs, targets: other }), 'succeeded')

    expectResult(await deploy([unscaled('lab/ready:v2')], { 'expect-images': 'lab/ready:v2' }), 'succeeded')
    expect(await served(scene)).toBe('lab/ready:v2')
    analysis.value = 42
    expectResult(await deploy([unscaled('lab/ready:v3')]), 'failed', LOW)
  },
)

flaggerScenario(
  ['Flux', 'argocd-server'],
  'a Canary that no target holds is found, or else missed aloud',
  async (scene, { deploy, analysis }) => {
    const first = await deploy([unscaled('lab/ready:v1')])
    expectResult(first, 'succeeded')
    await scene.apply(canary(analysis))
    await until('the primary', async () => (await phaseOf(scene)) === 'Initialized')
    analysis.value = 42
    const step = await deploy([unscaled('lab/ready:v2')])
    if (!scene.deployed['argocd-server']) return expectResult(step, 'failed', LOW)
    expect(JSON.stringify(first.report.targets[0].checks)).toContain('could not look everywhere for a Canary')
    expectResult(step, 'unknown', /under a Canary or Rollout that the step cannot see/)
  },
)

flaggerScenario(
  'manifests',
  'the summary of a step that times out shows how far the analysis has come',
  async (_, { deploy, analysis }) => {
    const long = canary(analysis, { analysis: { iterations: 20, threshold: 20 } })
    expectResult(await deploy([unscaled('lab/ready:v1'), long]), 'succeeded')
    analysis.value = 42
    const step = await deploy([unscaled('lab/ready:v2'), long], { timeout: '55s' })
    expectResult(
      step,
      'timed-out',
      /iteration 1 of 20, [1-9] of 20 failed checks \(success-rate 42\.00 < 95\)/,
    )
    expect(step.summary).toMatch(/iteration 1 of 20, [1-9] of 20 failed checks/)
  },
)

flaggerScenario(
  'manifests',
  'a step that may not look for a Canary says so',
  async (scene, { deploy, analysis }) => {
    const workloads = exampleRole('workloads.yaml', 'gitops-sync-workloads')
    const isAboutCanaries = ({ apiGroups }) => apiGroups.some((group) => /flagger|argoproj/.test(group))
    const blind = await scene.userWith([[scene.name, workloads.filter((rule) => !isAboutCanaries(rule))]])
    const allowed = await scene.userWith([[scene.name, workloads]])
    const wait = (kubeconfig) =>
      scene.run({
        operation: 'wait',
        targets: 'deployment/web',
        namespace: scene.name,
        kubeconfig,
        ...PATIENT,
      })
    const [settings, login, web, itsCanary] = configured(analysis, 'red', 'first-password')
    expectResult(await deploy([settings, login, web]), 'succeeded')
    const plain = await wait(blind)
    expectResult(plain, 'succeeded')
    expect(JSON.stringify(plain.report.targets[0].checks)).toContain('could not look everywhere for a Canary')

    await scene.apply(itsCanary)
    await until('the primary', async () => (await phaseOf(scene)) === 'Initialized')
    expectResult(
      await wait(blind),
      'unknown',
      /under a Canary or Rollout that the step cannot see.*"list" on canaries/,
    )
    const step = await wait(allowed)
    expectResult(step, 'succeeded')
    expect(warningsOf(step)).toMatch(/Secret \S+login could not be compared with Flagger's copy/)
  },
)

flaggerScenario(
  Object.keys(ENGINES),
  'the verbs are refused for a Flagger Canary',
  async (scene, { deploy, run, analysis }) => {
    const at = (tag, inputs) => deploy([unscaled(`lab/ready:${tag}`), canary(analysis)], inputs)
    const GATES = /is for Argo Rollouts, and not for Canary \S+ Flagger takes no commands.*confirm-promotion/
    expectResult(await at('v1'), 'succeeded')
    for (const operation of ['promote', 'abort']) expectResult(await run(operation), 'failed', GATES)
    // For a HelmRelease, `reset` resets its failure counts.
    const resets = scene.deployed.targets === 'hr/web' ? [] : [{ reset: true }]
    for (const inputs of [{ wait: 'paused' }, ...resets])
      expectResult(await at('v2', inputs), 'failed', GATES)
    expect(await scene.imageOf()).toBe('lab/ready:v1')
  },
)
