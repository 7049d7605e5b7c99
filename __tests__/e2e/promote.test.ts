import { expect } from '@jest/globals'
import { startApiProxy } from '../../lab/api-proxy.js'
import { application, configMap, deployment, hook } from '../../lab/fixtures.js'
import {
  ANALYSIS,
  blueGreen,
  rolloutScenario,
  HALF,
  holdController,
  PAUSE,
  referring,
  releaseController,
  rollout,
  statusOf,
  steps,
  template,
  webMetric,
} from './support/canaries.js'
import { ENGINES } from './support/engines.js'
import {
  AT_ONCE,
  exampleRole,
  expectLogged,
  expectResult,
  FULL,
  lab,
  rowOf,
  scenario,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { findingsOf } from './support/set-up.js'
import { AUTO } from './support/shorthands.js'

const PAUSED = { wait: 'paused' }
const only = (tag) => ({ 'expect-images': `lab/ready:${tag}` })
const gated = (tag, ...more) => rollout(`lab/ready:${tag}`, steps(HALF, PAUSE, ...more))
const stepOf = async (scene) => (await statusOf(scene)).currentStepIndex

function expectProved(step, proved, changed = undefined) {
  expectResult(step, 'succeeded')
  expect(step.report.targets[0].proved).toBe(proved)
  if (changed !== undefined) expect(step.outputs.changed).toBe(String(changed))
}

/** Leaves v1 stable, and v2 at its first pause. */
async function pauseAtV2(deploy, at = (tag) => [gated(tag)]) {
  expectProved(await deploy(at('v1'), PAUSED), 'healthy')
  const step = await deploy(at('v2'), { ...PAUSED, ...only('v2') })
  expectProved(step, 'paused')
  return step
}

rolloutScenario(
  Object.keys(ENGINES),
  'one step deploys to the pause, and the next promotes',
  async (scene, { deploy, run }) => {
    const paused = await pauseAtV2(deploy)
    expect(rowOf(paused, 'web', 'Rollout')).toMatchObject({
      health: 'suspended',
      message: expect.stringContaining('step 2 of 2 (pause), weight 50%'),
    })
    const approved = { ...only('v2'), ...(scene.commit && { revision: scene.commit }) }
    expectProved(await run('promote', approved), 'healthy', true)
    const { stableRS, currentPodHash } = await statusOf(scene)
    expect(stableRS).toBe(currentPodHash)
    expectProved(await run('promote', approved), 'healthy', false)
  },
)

rolloutScenario(
  ['Argo CD', 'argocd-server', 'Flux'],
  'an approval promotes and aborts no later version',
  async (scene, { deploy, run }) => {
    await pauseAtV2(deploy)
    const approved = scene.commit
    expectProved(await deploy([gated('v3')], PAUSED), 'paused')
    const before = await statusOf(scene)
    expectResult(await run('promote', only('v2')), 'blocked', /Nothing was promoted.* has lab\/ready:v3/)
    expectResult(await run('promote', { revision: approved }), 'blocked', /Nothing was promoted/)
    expectResult(await run('abort', { revision: approved }), 'blocked', /Nothing was aborted/)
    expect(await statusOf(scene)).toEqual(before)
  },
)

rolloutScenario(
  'Argo CD',
  'a commit that nobody has synced does not hold up a promotion',
  async (scene, { deploy, run }) => {
    await pauseAtV2(deploy, (tag) => [gated(tag, { setWeight: 75 }, PAUSE)])
    const approved = scene.commit
    await scene.push(gated('v3'))
    expectProved(await run('promote', { ...only('v2'), ...PAUSED }), 'paused', true)
    expectProved(await run('promote', { revision: approved }), 'healthy', true)
  },
)

rolloutScenario(
  ['manifests', 'argocd-server'],
  'a second promotion skips no running step, and force skips all',
  async (scene, { deploy, run, analysis }) => {
    const metric = webMetric(analysis, { count: 8 })
    await pauseAtV2(deploy, (tag) => [metric, gated(tag, ANALYSIS, { pause: { duration: '1h' } }, PAUSE)])
    const again = async (expected) => {
      const step = await run('promote', { ...only('v2'), wait: 'applied' })
      expectProved(step, 'applied', false)
      expectLogged(step, expected)
    }
    expectResult(await run('promote', { wait: 'none' }), 'succeeded')
    await until('the analysis', async () => (await stepOf(scene)) === 2)
    await again(/is left alone: it is not paused/)
    expect(await stepOf(scene)).toBe(2)
    await until('the timed pause', async () => (await statusOf(scene)).pauseConditions)
    await again(/is left alone: its pause ends by itself/)
    expect(await stepOf(scene)).toBe(3)
    expectProved(await run('promote', { ...only('v2'), force: true }), 'healthy', true)
  },
)

for (const engine of ['manifests', 'argocd-server'])
  scenario(
    `${engine}: a promotion whose reply is lost does not pass the next pause`,
    async (scene) => {
      const deploy = async (objects, inputs) =>
        scene.run({ ...(await ENGINES[engine](scene, objects)), ...inputs })
      await pauseAtV2(deploy, (tag) => [gated(tag, PAUSE)])
      const isWrite = ({ method, path }) => method !== 'GET' && /rollouts|actions/.test(path)
      const isViaServer = engine === 'argocd-server'
      const proxy = await startApiProxy(isViaServer ? { ...lab, server: lab.argocd.server } : lab, {
        faultFor: (it) => (it === proxy.exchanges.find(isWrite) ? 'lost-reply' : undefined),
        // Whatever follows the lost reply meets the second pause.
        onRequest: (it) =>
          proxy.exchanges.some((earlier) => earlier !== it && isWrite(earlier)) &&
          until(
            'the second pause',
            async () => (await stepOf(scene)) >= 2 && (await statusOf(scene)).phase !== 'Progressing',
          ),
      })
      const way = isViaServer
        ? { targets: scene.name, ...scene.viaServer(), 'argocd-server': proxy.server }
        : { targets: 'rollout/web', namespace: scene.name, kubeconfig: proxy.kubeconfig }
      expectProved(
        await scene.run({ ...way, operation: 'promote', ...only('v2'), ...PAUSED }),
        'paused',
        true,
      )
      proxy.close()
      expect(await stepOf(scene)).toBe(2)
    },
    { when: lab.canaries.includes('rollouts-controller') && FULL },
  )

rolloutScenario(
  ['manifests', 'argocd-server'],
  'an inconclusive analysis is no planned pause, but can be promoted',
  async (scene, { deploy, run, analysis }) => {
    const metric = webMetric(analysis, { failureCondition: 'result < 50' })
    const at = (tag) =>
      deploy([metric, rollout(`lab/ready:${tag}`, steps(HALF, ANALYSIS, PAUSE))], { ...PAUSED, ...AT_ONCE })
    expectResult(await at('v1'), 'succeeded')
    analysis.value = 70
    expectResult(
      await at('v2'),
      'blocked',
      /metric "success-rate" is inconclusive: it read 70, it passes if result >= 95, it fails if result < 50/,
    )
    // Argo CD's action has the analysis run again.
    analysis.value = 99
    expectProved(await run('promote', { ...only('v2'), ...PAUSED }), 'paused', true)
    expect(await stepOf(scene)).toBe(2)
  },
)

rolloutScenario(
  ['manifests', 'argocd-server'],
  'a Rollout that someone has paused is blocked until it is promoted',
  async (scene, { deploy, run }) => {
    await pauseAtV2(deploy)
    await scene.patch('rollout', 'web', { spec: { paused: true } })
    await until('the controller to see it', async () => (await statusOf(scene)).message === 'manually paused')
    expectResult(await run('status', PAUSED), 'blocked', /someone has paused the Rollout/)
    expectProved(await run('promote', only('v2')), 'healthy', true)
  },
)

rolloutScenario(
  ['manifests', 'Argo CD', 'argocd-server', 'Flux'],
  'abort proves the stable version, and reset tries again',
  async (scene, { deploy, run }) => {
    await pauseAtV2(deploy)
    const aborted = await run('abort', only('v2'))
    expectResult(aborted, 'succeeded', /aborted Rollout \S+, and the stable version serves \(lab\/ready:v1\)/)
    expect(aborted.outputs.changed).toBe('true')
    expect(await statusOf(scene)).toMatchObject({ abort: true, availableReplicas: 2 })
    expect((await statusOf(scene)).updatedReplicas).toBeUndefined()
    expectProved(await run('abort'), 'nothing', false)

    expectResult(await run('promote', { ...only('v2'), ...AT_ONCE }), 'failed', /aborted.*"reset: true"/)
    expectProved(await deploy([gated('v2')], { reset: true, ...PAUSED }), 'paused', true)
  },
)

rolloutScenario(
  'manifests',
  'reset retries once, and not a version that is on its way out',
  async (scene, { deploy, analysis }) => {
    const at = (tag, inputs) =>
      deploy([webMetric(analysis), rollout(`lab/ready:${tag}`, steps(HALF, ANALYSIS))], {
        ...AT_ONCE,
        ...inputs,
      })
    const runs = async () =>
      (await scene.cluster.list({ group: 'argoproj.io', kind: 'AnalysisRun', namespace: scene.name })).length
    expectResult(await at('v1'), 'succeeded')
    analysis.value = 42
    expectResult(await at('v2', { reset: true }), 'failed', /it read 42/)
    expect(await runs()).toBe(1)
    analysis.value = 43
    expectResult(await at('v2', { reset: true }), 'failed', /it read 43/)
    expect(await runs()).toBe(2)
    analysis.value = 99
    expectResult(await at('v3', { reset: true }), 'succeeded')
    expect(await runs()).toBe(3)
  },
)

rolloutScenario(
  'manifests',
  'an abort is red if the stable version does not come back',
  async (scene, { deploy, run }) => {
    const at = (image, env) => rollout(image, steps({ setWeight: 100 }, PAUSE), {}, env)
    const needing = (name) => ({ pod: { volumes: [{ name: 'settings', configMap: { name } }] } })
    expectResult(await deploy([configMap('old'), at('lab/ready:v1', needing('old'))]), 'succeeded')
    const paused = await deploy([configMap('new'), at('lab/ready:v2', needing('new'))], {
      ...PAUSED,
      prune: true,
    })
    expectProved(paused, 'paused')
    expect(warningsOf(paused)).toMatch(/not pruned while a Rollout is paused: ConfigMap \S+old/)
    await scene.cluster.delete(scene.ref('ConfigMap', 'old'), { propagation: 'Background' })
    expectResult(await run('abort', SOON), 'failed', /ReplicaSet \S+: .*"old" not found/)
  },
)

rolloutScenario(
  ['manifests', 'argocd-server'],
  'blue-green is aborted, retried and promoted',
  async (scene, { deploy, run }) => {
    const at = (tag) => blueGreen(tag, { autoPromotionEnabled: false, abortScaleDownDelaySeconds: 25 })
    const active = async () => (await scene.get('service', 'web')).spec.selector['rollouts-pod-template-hash']
    await pauseAtV2(deploy, at)
    const { stableRS, currentPodHash } = await statusOf(scene)
    expectResult(await run('abort'), 'succeeded', /the stable version serves \(lab\/ready:v1\)/)
    expectProved(await deploy(at('v2'), { reset: true, ...PAUSED }), 'paused')
    expect(await active()).toBe(stableRS)
    expectProved(await run('promote', only('v2')), 'healthy', true)
    expect(await active()).toBe(currentPodHash)
  },
)

rolloutScenario(
  'manifests',
  'a Rollout is promoted through the Deployment that it refers to',
  async (scene, { deploy }) => {
    const waiting = { ...referring, spec: { ...referring.spec, strategy: steps(HALF, PAUSE) } }
    await pauseAtV2(deploy, (tag) => [template(tag), waiting])
    const promote = (tag) =>
      scene.run({ operation: 'promote', targets: 'deployment/web', namespace: scene.name, ...only(tag) })
    expectResult(await promote('v1'), 'blocked', /Nothing was promoted/)
    expectProved(await promote('v2'), 'healthy', true)
  },
)

rolloutScenario(
  'manifests',
  'only the Rollout that expect-images names is promoted',
  async (scene, { deploy, run }) => {
    const worker = (tag) => {
      const { metadata, spec } = deployment('worker', `lab/worker:${tag}`, { replicas: 2 })
      return { ...gated(tag), metadata, spec: { ...spec, strategy: steps(HALF, PAUSE) } }
    }
    await pauseAtV2(deploy, (tag) => [gated(tag), worker(tag)])
    expectProved(await run('promote', { ...only('v2'), ...PAUSED }), 'paused', true)
    expect([await stepOf(scene), (await scene.get('rollout', 'worker')).status.currentStepIndex]).toEqual([
      2, 1,
    ])
  },
)

rolloutScenario(
  'manifests',
  'an abort waits until the controller has seen the version',
  async (scene, { deploy }) => {
    expectResult(await deploy([gated('v1')]), 'succeeded')
    await holdController(scene)
    expectResult(await deploy([gated('v2')], { wait: 'applied' }), 'succeeded')
    const step = scene.start({ operation: 'abort', targets: 'rollout/web', namespace: scene.name })
    await step.logged('the controller to see this version')
    await releaseController(scene)
    expectResult(await step.result, 'succeeded', /aborted Rollout/)
    expect((await statusOf(scene)).abort).toBe(true)
  },
)

const smoke = hook('PostSync', 'smoke', 'lab/ready:v1')

rolloutScenario(
  ['Argo CD', 'argocd-server'],
  'a PostSync hook follows the promotion',
  async (scene, { deploy, run }) => {
    const phase = async () => (await scene.get('app')).status.operationState.phase
    await pauseAtV2(deploy, (tag) => [gated(tag), smoke])
    expect(await phase()).toBe('Running')
    expectProved(await run('promote', { revision: scene.commit }), 'healthy', true)
    expect(await phase()).toBe('Succeeded')
  },
)

rolloutScenario(
  ['Argo CD', 'manifests'],
  'a pause that holds back a later wave is blocked',
  async (_, { deploy }) => {
    const at = (tag) =>
      deploy([gated(tag), configMap('late', { tag }, { 'argocd.argoproj.io/sync-wave': '1' })], {
        ...PAUSED,
        ...AT_ONCE,
      })
    expectResult(await at('v1'), 'succeeded')
    expectResult(await at('v2'), 'blocked', /a later (sync )?wave.* waits for its promotion/)
  },
)

rolloutScenario(
  'Flux',
  "Flux's own health check, which cannot read a Rollout, is blocked",
  async (scene, { deploy }) => {
    await ENGINES.Flux(scene, [gated('v1')], { wait: true })
    expectResult(
      await deploy([gated('v1')], SOON),
      'blocked',
      /Flux's own health check does not end on Rollout/,
    )
  },
)

rolloutScenario(
  'Argo CD',
  "a child's Rollout pauses its parent, and is promoted through it",
  async (scene, { deploy, run }) => {
    const source = { repoURL: scene.repo.url, path: 'child', targetRevision: 'main' }
    const child = application(`${scene.name}-child`, scene.repo.url, scene.name, { source, ...AUTO })
    const deployChild = async ([object], inputs) => {
      await scene.repo.commit({ 'child/all.yaml': [object] })
      return deploy(
        [child, configMap('version', { image: object.spec.template.spec.containers[0].image })],
        inputs,
      )
    }
    await pauseAtV2(deployChild)
    expectProved(await run('promote', { ...only('v2'), revision: scene.commit }), 'healthy', true)
  },
)

rolloutScenario(
  'manifests',
  'doctor names the rights, and the example role has them',
  async (scene, { deploy, run }) => {
    await pauseAtV2(deploy)
    const reading = exampleRole('workloads.yaml', 'gitops-sync-workloads')
    const way = async (rules) => ({
      release: undefined,
      targets: 'rollout/web',
      kubeconfig: await scene.userWith([[scene.name, rules]]),
    })
    const reader = await way(reading)
    expect(findingsOf(await run('doctor', reader), 'limited')).toEqual({
      'Rollouts: promote, abort, reset': `needs patch on rollouts, rollouts/status in ${scene.name}`,
    })
    expectResult(await run('promote', reader), 'failed', /cannot patch resource "rollouts\/status"/)
    const step = await run(
      'promote',
      await way([...reading, ...exampleRole('rollouts.yaml', 'gitops-sync-rollouts')]),
    )
    expectProved(step, 'healthy', true)
    expect(warningsOf(step)).toMatch(/was promoted as it stood, with lab\/ready:v2/)
  },
)

rolloutScenario(
  'argocd-server',
  'doctor and a refused action name the line of policy',
  async (scene, { deploy, run }) => {
    await pauseAtV2(deploy)
    const line = new RegExp(
      `p, deployer, applications, action/argoproj.io/Rollout/resume, default/${scene.name}, allow`,
    )
    const doctor = await run('doctor', scene.viaServer('deployer'))
    expect(doctor.summary).toMatch(line)
    expectResult(await run('promote', scene.viaServer('deployer')), 'failed', line)
    expect(findingsOf(await run('doctor'), 'ok')).toHaveProperty(['Rollouts: promote, abort, reset'])
  },
)

rolloutScenario(
  'Argo CD',
  'the Rollouts of an ApplicationSet are paused, aborted, retried and promoted',
  async (scene) => {
    const { spec } = application(scene.name, scene.repo.url, scene.name)
    await scene.apply({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'ApplicationSet',
      metadata: { name: scene.name, namespace: 'argocd' },
      spec: {
        generators: [{ list: { elements: [{ ring: 'one' }] } }],
        template: { metadata: { name: `${scene.name}-{{ring}}` }, spec },
      },
    })
    const run = (inputs) => scene.run({ targets: `appset/${scene.name}`, ...inputs })
    await pauseAtV2(async (objects, inputs) => (await scene.push(...objects), run(inputs)))
    expectResult(await run({ operation: 'abort' }), 'succeeded', /aborted Rollout/)
    expectProved(await run({ reset: true, ...PAUSED }), 'paused', true)
    expectProved(await run({ operation: 'promote', ...only('v2') }), 'healthy', true)
  },
)
