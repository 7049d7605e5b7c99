import { expect } from '@jest/globals'
import { send } from '../../lab/admin.js'
import { installCrds, schemalessCrd } from '../../lab/crds.js'
import {
  configMap,
  deployment,
  fluxObject,
  gitRepository,
  job,
  kustomization,
  workload,
} from '../../lab/fixtures.js'
import { publishChart } from './support/charts.js'
import {
  AT_ONCE,
  exampleRole,
  expectResult,
  FULL,
  lab,
  recorded,
  rowOf,
  scenario,
  SOON,
  warningsOf,
  withFlux,
} from './support/scenario.js'

const once = async (scene, setUp) => (scene.isSetUp ||= (await setUp(), true))

/** Each gives the inputs of a step that deploys the objects. */
const ENGINES = {
  manifests(scene, objects) {
    scene.write({ 'all.yaml': objects })
    return { operation: 'apply', manifests: 'all.yaml', release: 'shop', namespace: scene.name }
  },
  async 'Argo CD'(scene, objects) {
    await scene.push(...objects)
    await once(scene, () => scene.createApp())
    return { targets: scene.name }
  },
  async 'argocd-server'(scene, objects) {
    return { ...(await ENGINES['Argo CD'](scene, objects)), ...scene.viaServer() }
  },
  async Flux(scene, objects, spec = {}) {
    await scene.push(...objects)
    const source = gitRepository('repo', scene.name, scene.repo.url)
    await once(scene, () => scene.apply(source, kustomization('apps', scene.name, spec)))
    return { targets: 'ks/apps', namespace: scene.name }
  },
}

function inEachEngine(title, body, names = Object.keys(ENGINES)) {
  for (const name of names) {
    const define = name === 'argocd-server' ? scenario : recorded
    const when = { 'argocd-server': FULL, Flux: Boolean(lab.flux) }[name]
    const start = (scene) => async (objects, inputs) =>
      scene.start({ ...(await ENGINES[name](scene, objects)), ...inputs })
    const run = (scene) => async (objects, inputs) => (await start(scene)(objects, inputs)).result
    define(`${name}: ${title}`, (scene) => body(scene, run(scene), start(scene)), { when })
  }
}

const unprobed = (image, env = {}) =>
  deployment('web', image, { env, container: { readinessProbe: undefined } })

inEachEngine('an unprobed container that dies is red at once, with its log', async (_, run) => {
  // Flux applies its first commit unasked, which could be long before the step.
  expectResult(await run([configMap('a')]), 'succeeded')
  const step = await run([unprobed('lab/dies:v1', { SECONDS: '8' })], AT_ONCE)
  expectResult(
    step,
    'failed',
    /exits with code 1.*during the "soak" of a container without a readiness probe/,
  )
  expect(step.summary).toContain('FATAL: DATABASE_URL is not set')
})

inEachEngine('a pod that stops being ready fails its soak, and one that stays passes', async (_, run) => {
  const lapsing = deployment('web', 'lab/lapses:v1', { env: { SECONDS: '15' } })
  expectResult(
    await run([lapsing], { soak: '1m', ...AT_ONCE }),
    'failed',
    /stops being ready, during its "soak" of 1m/,
  )
  expectResult(await run([deployment('web', 'lab/ready:v2')], { soak: '5s' }), 'succeeded')
})

inEachEngine(
  'a failed soak is rolled back',
  async (scene, run) => {
    expectResult(await run([deployment('web', 'lab/ready:v1')]), 'succeeded')
    const step = await run([unprobed('lab/dies:v2', { SECONDS: '8' })], { 'rollback-on-failure': true })
    expectResult(step, 'failed', /"soak".*olled back/)
    expect(await scene.imageOf()).toBe('lab/ready:v1')
  },
  ['Argo CD'],
)

const scaleToZero = (scene) =>
  send(scene.cluster, 'PATCH', `/apis/apps/v1/namespaces/${scene.name}/deployments/web/scale`, {
    spec: { replicas: 0 },
  })

inEachEngine('a crashing workload that is scaled to zero has not recovered', async (scene, _, start) => {
  const running = await start([deployment('web', 'lab/crash:v1', { spec: { replicas: undefined } })], AT_ONCE)
  await running.logged('exits with code 1')
  await scaleToZero(scene)
  const step = await running.result
  expectResult(step, 'failed', /scaled to zero while it was failing: .*exits with code 1/)
  expect(warningsOf(step)).not.toContain('recovered')
})

inEachEngine(
  'a commit may scale a crashing workload to zero',
  async (_, run) => {
    expectResult(await run([deployment('web', 'lab/crash:v1')], SOON), 'failed')
    const step = await run([deployment('web', 'lab/crash:v1', { replicas: 0 })])
    expectResult(step, 'succeeded')
    expect([rowOf(step, 'web').message, warningsOf(step)]).toEqual([
      expect.stringContaining('scaled to zero'),
      '',
    ])
  },
  ['manifests', 'Argo CD', 'Flux'],
)

inEachEngine(
  'a partition is named, and one that covers every pod is blocked',
  async (_, run) => {
    const set = (image, partition) =>
      workload('StatefulSet', 'db', image, {
        replicas: 2,
        spec: { updateStrategy: { rollingUpdate: { partition } } },
      })
    expectResult(await run([set('lab/ready:v1', 0)]), 'succeeded')
    expectResult(await run([set('lab/ready:v2', 2)]), 'blocked', /partition of 2 covers every pod/)
    const step = await run([set('lab/ready:v2', 1)])
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'db').message).toContain('partition of 1, 1 of 2 run this version')
  },
  ['manifests', 'Argo CD'],
)

/** A claim that only a CronJob uses. */
async function nightly(scene) {
  const metadata = { name: scene.name }
  const lazy = { provisioner: 'example.com/disks', volumeBindingMode: 'WaitForFirstConsumer' }
  await scene.apply({ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata, ...lazy })
  const spec = {
    storageClassName: scene.name,
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
  }
  const pod = { volumes: [{ name: 'dumps', persistentVolumeClaim: { claimName: 'dumps' } }] }
  const jobTemplate = { spec: job('dump', 'lab/ready:v1', { pod }).spec }
  return [
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'dumps' }, spec },
    {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'dump' },
      spec: { schedule: '0 0 29 2 *', jobTemplate },
    },
  ]
}

inEachEngine('a claim that waits for its first consumer is not awaited', async (scene, run) => {
  const step = await run(await nightly(scene))
  expectResult(step, 'succeeded')
  expect(rowOf(step, 'dumps').message).toMatch(/not awaited.*WaitForFirstConsumer/)
})

inEachEngine(
  'its events say so of a claim whose class cannot be read',
  async (scene, run) => {
    const kubeconfig = await scene.userWith([
      [scene.name, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]],
    ])
    const step = await run(await nightly(scene), { kubeconfig })
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'dumps').message).toContain('not awaited')
  },
  ['manifests'],
)

inEachEngine('an ignored Ingress still gives the url', async (_, run) => {
  const spec = { rules: [{ host: 'shop.example.com' }] }
  const ingress = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: 'shop' }, spec }
  const step = await run([ingress], { 'ignore-resources': 'Ingress/*' })
  expectResult(step, 'succeeded')
  expect(step.outputs.url).toBe('http://shop.example.com')
})

inEachEngine('a custom kind is read by convention, and a rule outranks that', async (scene, run) => {
  const group = `${scene.name}.example.com`
  await installCrds(scene.cluster, [schemalessCrd(group, 'Database', 'v1', true)])
  const apiVersion = `${group}/v1`
  const status = { phase: 'Failed', message: 'the disk is full', members: 2 }
  const objects = [{ apiVersion, kind: 'Database', metadata: { name: 'db' } }]
  const silent = await run(objects)
  expectResult(silent, 'succeeded')
  expect(rowOf(silent, 'db').message).toMatch(/not judged.*"health-rules"/)
  await scene.patchStatus(`/apis/${apiVersion}/namespaces/${scene.name}/databases/db`, status)
  const rule = (more) => ({ 'health-rules': JSON.stringify([{ apiVersion, kind: 'Database', ...more }]) })
  expectResult(await run(objects, SOON), 'failed', /Database \S+: its phase is Failed: the disk is full/)
  expectResult(await run(objects, rule({ current: 'status.members == 2' })), 'succeeded')
  const strict = rule({ failed: 'status.members < 3', current: 'true' })
  expectResult(await run(objects, { ...strict, ...AT_ONCE }), 'failed', /"failed" of its health rule is true/)
})

inEachEngine(
  'a rule that does not parse is an error before any write',
  async (scene, run) => {
    const rules = '- {apiVersion: example.com/v1, kind: Database, current: "status.phase =="}'
    const step = await run([deployment('web', 'lab/ready:v1')], { 'health-rules': rules })
    expectResult(step, 'failed', /"health-rules" has an invalid "current" for Database/)
    expect(await scene.get('deployment', 'web')).toBeUndefined()
  },
  ['manifests'],
)

inEachEngine(
  'a soak that cannot be watched is unknown',
  async (scene, run) => {
    const kubeconfig = await scene.userWith([
      ['argocd', exampleRole('argocd.yaml', 'gitops-sync-applications')],
    ])
    const step = await run([deployment('web', 'lab/ready:v1')], { kubeconfig, soak: '5s' })
    expectResult(step, 'unknown', /cannot be watched for the "soak".*"watch" on the workloads/)
  },
  ['Argo CD'],
)

withFlux('Flux', () => {
  recorded('a Kustomization whose own check waits for an unused claim is blocked', async (scene) => {
    const inputs = await ENGINES.Flux(scene, await nightly(scene), { wait: true, timeout: '5m' })
    expectResult(
      await scene.run({ ...inputs, ...SOON }),
      'blocked',
      /Flux waits for .*dumps.*spec.healthChecks/,
    )
  })

  const fluxOnly = (scene) =>
    scene.userWith([
      [
        scene.name,
        [
          {
            apiGroups: ['source', 'kustomize', 'helm'].map((it) => `${it}.toolkit.fluxcd.io`),
            resources: ['*'],
            verbs: ['*'],
          },
        ],
      ],
    ])

  async function release(scene, image, templates, spec) {
    const url = await publishChart(scene, '1.0.0', image, templates)
    const chart = { spec: { chart: 'web', sourceRef: { kind: 'HelmRepository', name: 'charts' } } }
    await scene.apply(
      fluxObject('HelmRepository', 'charts', scene.name, { url }),
      fluxObject('HelmRelease', 'web', scene.name, { chart, ...spec }),
    )
    return { targets: 'hr/web', namespace: scene.name }
  }

  for (const [kind, deploy] of [
    [
      'Kustomization',
      (scene, spec) => ENGINES.Flux(scene, [deployment('web', 'lab/crash:v1')], { wait: true, ...spec }),
    ],
    ['HelmRelease', (scene, spec) => release(scene, 'lab/crash:v1', {}, spec)],
  ]) {
    recorded(`a red ${kind} whose workloads cannot be read names the permission`, async (scene) => {
      const kubeconfig = await fluxOnly(scene)
      const step = await scene.run({ ...(await deploy(scene, { timeout: '5s' })), kubeconfig, ...SOON })
      expectResult(step, 'failed')
      expect(warningsOf(step)).toMatch(/"watch" on the workloads.*a failure would show its cause/)
    })
  }

  recorded('a release is soaked after Helm has called it ready', async (scene) => {
    const dying = { 'web.yaml': unprobed('lab/dies:v1', { SECONDS: '8' }) }
    const inputs = await release(scene, 'lab/ready:v1')
    expectResult(await scene.run(inputs), 'succeeded')
    await publishChart(scene, '1.1.0', 'unused', dying)
    expectResult(await scene.run({ ...inputs, ...AT_ONCE }), 'failed', /"soak"/)
  })

  recorded('a release that Helm does not wait for may hold an unused claim', async (scene) => {
    const [claim] = await nightly(scene)
    const inputs = await release(
      scene,
      'lab/ready:v1',
      { 'claim.yaml': claim },
      { install: { disableWait: true } },
    )
    const step = await scene.run(inputs)
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'dumps').message).toContain('not awaited')
  })
})

inEachEngine(
  'a health rule for a misspelt kind is red, and one that judges nothing warns',
  async (scene, run) => {
    const group = `${scene.name}.example.com`
    await installCrds(scene.cluster, [
      schemalessCrd(group, 'Widget', 'v1'),
      schemalessCrd(group, 'Sprocket', 'v1'),
    ])
    const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'w' } }
    const rule = (kind, current = 'false') => ({
      'health-rules': JSON.stringify([{ apiVersion: `${group}/v1`, kind, current }]),
    })
    for (const kind of ['Widgets', 'Wigdet']) {
      const step = await run([widget], rule(kind))
      expect([step.code, step.report.message]).toEqual([
        1,
        expect.stringMatching(/does not serve\. Did you mean Widget of/),
      ])
    }
    const idle = await run([widget], rule('Sprocket'))
    expectResult(idle, 'succeeded')
    expect(warningsOf(idle)).toMatch(/rule for .*Sprocket.*, which judged nothing/)
  },
)
