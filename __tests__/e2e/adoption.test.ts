import { expect } from '@jest/globals'
import { configMap, deployment, service } from '../../lab/fixtures.js'
import { chartFiles, tool } from './support/charts.js'
import { apply, release, secret } from './support/releases.js'
import { expectResult, FULL, recorded, rowOf, scenario, slow, until } from './support/scenario.js'
import { APPLIED } from './support/shorthands.js'

const web = (options) => deployment('web', 'lab/ready:v1', options)
const containerOf = async (scene) => (await scene.get('deployment', 'web')).spec.template.spec.containers[0]

function kubectlApply(scene, object) {
  scene.write({ 'theirs.yaml': object })
  return tool('kubectl', ['apply', '-f', 'theirs.yaml', '-n', scene.name], scene.workspace)
}

scenario(
  'a field that kubectl apply set goes in the run that adopts its object, as diff foretells',
  async (scene) => {
    await kubectlApply(scene, web({ env: { KEPT: '1', DROPPED: '2' } }))
    await tool('kubectl', ['set', 'env', 'deployment/web', 'BY_HAND=3', '-n', scene.name])
    const wanted = [web({ env: { KEPT: '1' } })]
    const { diff } = rowOf(await apply(scene, wanted, { operation: 'diff' }), 'web')
    expect(diff.match(/^-.*/gm).map((line) => line.replace(/^[- ]+/, ''))).toEqual([
      'name: DROPPED',
      'value: "2"',
    ])
    expect((await containerOf(scene)).env).toHaveLength(3)
    expectResult(await apply(scene, wanted, APPLIED), 'succeeded')
    expect((await containerOf(scene)).env.map(({ name }) => name)).toEqual(['KEPT', 'BY_HAND'])
    if (FULL) expect((await apply(scene, wanted, { operation: 'diff' })).outputs.changed).toBe('false')
  },
)

slow('a probe that kubectl apply set may change its kind on adoption', async (scene) => {
  await kubectlApply(scene, web({ container: { livenessProbe: { httpGet: { port: 80 } } } }))
  expectResult(
    await apply(scene, [web({ container: { livenessProbe: { tcpSocket: { port: 80 } } } })]),
    'succeeded',
  )
  expect((await containerOf(scene)).livenessProbe.httpGet).toBeUndefined()
})

slow('a field that Helm set goes in the run that takes its object', async (scene) => {
  scene.write({
    ...chartFiles('chart', '1.0.0', 'lab/ready:v1'),
    'chart/templates/c.yaml': configMap('c', { kept: '1', dropped: '2' }),
  })
  await tool('helm', ['install', 'theirs', './chart', '-n', scene.name], scene.workspace)
  expectResult(await apply(scene, [configMap('c', { kept: '1' })], { 'take-ownership': true }), 'succeeded')
  expect((await scene.get('ConfigMap', 'c')).data).toEqual({ kept: '1' })
})

slow(
  'replicas that leave a manifest stay if an autoscaler has the workload, and only then',
  async (scene) => {
    const uncounted = (name) => deployment(name, 'lab/ready:v1', { spec: { replicas: undefined } })
    const scaler = {
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'web' },
      spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 9 },
    }
    await apply(scene, [web({ replicas: 3 }), deployment('plain', 'lab/ready:v1', { replicas: 2 })], APPLIED)
    const next = [uncounted('web'), uncounted('plain'), scaler]
    expect(rowOf(await apply(scene, next, { operation: 'diff' }), 'web', 'Deployment').action).toBe(
      'unchanged',
    )
    expectResult(await apply(scene, next, APPLIED), 'succeeded')
    const specs = await Promise.all(
      ['web', 'plain'].map(async (name) => (await scene.get('deployment', name)).spec),
    )
    expect(specs.map(({ replicas }) => replicas)).toEqual([3, 1])
  },
)

slow('an aggregated ClusterRole keeps its rules, and is unchanged', async (scene) => {
  const { name } = scene
  const role = (metadata, more) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata,
    ...more,
  })
  const objects = [
    role(
      { name },
      { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { into: name } }] }, rules: [] },
    ),
    role(
      { name: `${name}-part`, labels: { into: name } },
      { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] },
    ),
  ]
  const read = () => scene.get('clusterrole.rbac.authorization.k8s.io', name)
  await apply(scene, objects)
  await until('the rules', async () => (await read()).rules?.length)
  const before = await read()
  expect((await apply(scene, objects)).outputs.changed).toBe('false')
  expect(await read()).toEqual(before)
})

slow(
  'a Service with a fixed nodePort is replaced by force, and a renamed one says what to do',
  async (scene) => {
    await apply(scene, [service('old', { type: 'NodePort' })])
    const { ports } = (await scene.get('service', 'old')).spec
    const fixed = (name) => service(name, { type: 'NodePort', ports })
    const always = {
      ...fixed('old'),
      metadata: {
        name: 'old',
        annotations: { 'argocd.argoproj.io/sync-options': 'Force=true,Replace=true' },
      },
    }
    expect(rowOf(await apply(scene, [always]), 'old').action).toBe('replaced')
    expectResult(
      await apply(scene, [fixed('new')], { prune: true }),
      'failed',
      /Service \S+\/old has left the manifests but still holds 3\d+.*Apply once/,
    )
  },
)

slow('status leaves out an absent object that is ignored', async (scene) => {
  await apply(scene, [configMap('a'), configMap('b')])
  await scene.cluster.delete(scene.ref('ConfigMap', 'b'), { propagation: 'Background' })
  const status = (inputs) => scene.run(release(scene, { operation: 'status', ...inputs }))
  expectResult(await status(), 'failed', /ConfigMap \S+\/b does not exist/)
  expectResult(await status({ 'ignore-resources': 'ConfigMap/b' }), 'succeeded')
})

slow('after a rotation, diff shows the old password nowhere', async (scene) => {
  const objects = (password) => [
    secret('db', { password }),
    configMap('c', { dsn: `user=app pw=${password}` }),
  ]
  await apply(scene, objects('old-hunter2'))
  for (const resources of [undefined, 'ConfigMap/c']) {
    const step = await apply(scene, objects('new-hunter2'), { operation: 'diff', resources })
    expect(rowOf(step, 'c').diff).toContain('pw=***')
    expect(step.log + step.summary + JSON.stringify(step.report)).not.toContain('hunter2')
  }
})

slow("a mis-indented patch is quoted neither by apply nor through Argo CD's condition", async (scene) => {
  const patch = 'kind: Secret\nmetadata: {name: db}\nstringData:\n  password: hunter2\n   user: app\n'
  const files = {
    'app/db.yaml': secret('db'),
    'app/kustomization.yaml': { resources: ['db.yaml'], patches: [{ patch }] },
  }
  scene.write(files)
  await scene.repo.commit(files)
  await scene.createApp()
  for (const step of [await scene.run(release(scene, { manifests: 'app' })), await scene.sync()]) {
    expectResult(step, 'failed', /PatchTransformer.*unable to parse/)
    expect(step.log + step.summary + JSON.stringify(step.report)).not.toContain('hunter2')
  }
})

recorded("a hook does not take an object of its name that is not the release's", async (scene) => {
  await scene.apply(configMap('settings', { by: 'hand' }))
  const annotations = {
    'argocd.argoproj.io/hook': 'PreSync',
    'argocd.argoproj.io/hook-delete-policy': 'HookSucceeded',
  }
  const step = await apply(scene, [configMap('a'), configMap('settings', {}, annotations)])
  expectResult(step, 'failed', /settings already exists and is not of this release/)
  expect([(await scene.get('ConfigMap', 'settings')).data, await scene.get('ConfigMap', 'a')]).toEqual([
    { by: 'hand' },
    undefined,
  ])
})
