import { expect } from '@jest/globals'
import { startApiProxy } from '../../lab/api-proxy.js'
import { schemalessCrd } from '../../lab/crds.js'
import {
  application,
  configMap,
  deployment,
  hook,
  inNamespace,
  job,
  namespace,
  service,
  wave,
  workload,
} from '../../lab/fixtures.js'
import { chartFiles, tool } from './support/charts.js'
import { apply, option, release, start } from './support/releases.js'
import {
  actionsOf,
  AT_ONCE,
  exampleRole,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  lab,
  rowOf,
  scenario,
  recorded,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { good } from './support/shorthands.js'

const recordOf = async (scene) => (await scene.get('ConfigMap', 'gitops-sync-shop'))?.data
const configMapsIn = async (scene) =>
  (await scene.cluster.list(scene.ref('ConfigMap', '')))
    .map((it) => it.metadata.name)
    .filter((name) => name !== 'kube-root-ca.crt')

recorded(
  'a CRD, its instance and their Namespace succeed in the worst order, and again unchanged',
  async (scene) => {
    const [group, home] = [`${scene.name}.example.com`, `${scene.name}-new`]
    const late = (object) => ({ ...object, metadata: { ...object.metadata, annotations: wave(5) } })
    const objects = [
      { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'w' } },
      good(),
      late(schemalessCrd(group, 'Widget', 'v1')),
      late(namespace(home)),
    ]
    const first = await apply(scene, objects, { namespace: home })
    expectResult(first, 'succeeded')
    expect([
      new Set(Object.values(actionsOf(first))),
      rowOf(first, 'w').namespace,
      warningsOf(first),
    ]).toEqual([new Set(['created']), home, ''])
    const again = await apply(scene, objects, { namespace: home })
    expect([again.outputs.changed, again.report.targets[0].releaseVersion]).toEqual(['false', 2])

    const deleted = await scene.run(
      release(scene, { operation: 'delete', namespace: home, 'prune-kinds': 'Namespace' }),
    )
    expect(actionsOf(deleted)).toMatchObject({
      'Widget/w': 'pruned',
      [`CustomResourceDefinition/widgets.${group}`]: 'skipped',
      [`Namespace/${home}`]: 'pruned',
    })
  },
  { inPart: true },
)

recorded('one invalid object among fifty fails, and nothing is written', async (scene) => {
  const objects = [
    ...Array.from({ length: 49 }, (_, index) => configMap(`c${index}`)),
    deployment('web', 'lab/ready:v1', { spec: { replica: 2 } }),
  ]
  const step = await apply(scene, objects, AT_ONCE)
  expectResult(step, 'failed', /Deployment \S+\/web \(\w+\.yaml:\d+\) failed the dry run.*replica/)
  expect([await configMapsIn(scene), step.outputs.changed]).toEqual([[], 'false'])
})

recorded(
  'a crash loop fails after grace with its diagnosis, and status reports the release',
  async (scene) => {
    await apply(scene, [good()])
    expectResult(
      await scene.run(release(scene, { operation: 'status' })),
      'succeeded',
      /version 1\) is healthy/,
    )
    expectCrashDiagnosis(await apply(scene, [deployment('web', 'lab/crash:v2')], SOON))
    expectCrashDiagnosis(await scene.run(release(scene, { operation: 'status' })))
    expect(await recordOf(scene)).toMatchObject({ format: '1', version: '2', phase: 'failed' })
    expect(JSON.stringify(await recordOf(scene))).not.toContain('lab/crash')
  },
)

scenario('objects are stored as kubectl would store them', async (scene) => {
  const text = `\ufeff---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-web}
spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {at: 22:22, on-date: 2024-01-01, commit: 12e4567}}
spec:
  replicas: 0
  selector: {matchLabels: &labels {app: web}}
  template:
    metadata: {labels: {<<: *labels, tier: front}}
    spec:
      automountServiceAccountToken: no
      terminationGracePeriodSeconds: 9007199254740993
      volumes: [{name: conf, configMap: {name: conf, defaultMode: 0644}}]
      containers: [{name: api, image: lab/ready:v1, readinessProbe: {tcpSocket: {port: 80}}}]
---
`.replaceAll('\n', '\r\n')
  scene.write({ 'all.yaml': text })
  await scene.apply(namespace(`${scene.name}-kubectl`))
  await tool(
    'kubectl',
    ['apply', '--server-side', '-f', 'all.yaml', '-n', `${scene.name}-kubectl`],
    scene.workspace,
  )
  expectResult(await scene.run(release(scene, { manifests: 'all.yaml' })), 'succeeded')
  const stored = async (inside) =>
    (
      await tool('kubectl', [
        'get',
        'netpol,deploy',
        '-n',
        inside,
        '-o',
        'jsonpath={..spec}{..annotations.at}{..annotations.on-date}{..annotations.commit}',
      ])
    ).stdout
  const ours = await stored(scene.name)
  expect(ours).toBe(await stored(`${scene.name}-kubectl`))
  expect(ours).toMatch(/"from".*9007199254740993.*"defaultMode":420/s)
})

recorded('a broken wave stops the next, runs SyncFail hooks and prunes nothing', async (scene) => {
  await apply(scene, [configMap('old')])
  const step = await apply(
    scene,
    [
      deployment('web', 'lab/crash:v1'),
      configMap('later', {}, wave(1)),
      hook('SyncFail', 'notify', 'lab/ready:v1'),
    ],
    { prune: true, ...SOON },
  )
  expectCrashDiagnosis(step)
  expect(actionsOf(step)).toMatchObject({ 'ConfigMap/later': 'skipped', 'Job/notify': 'created' })
  expect(await configMapsIn(scene)).toEqual(['gitops-sync-shop', 'old'])
  expect(rowOf(await apply(scene, [good()], { prune: true }), 'old').action).toBe('pruned')
})

recorded(
  'the last object in a namespace is pruned, and one that moves to another API version is not',
  async (scene) => {
    const scaler = (version, spec) => ({
      apiVersion: `autoscaling/${version}`,
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'web' },
      spec: {
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
        maxReplicas: 2,
        ...spec,
      },
    })
    await scene.apply(namespace(`${scene.name}-far`))
    await apply(scene, [scaler('v1'), inNamespace(`${scene.name}-far`, configMap('far'))], {
      wait: 'applied',
    })
    const { uid } = (await scene.get('hpa', 'web')).metadata
    const kept = await apply(scene, [scaler('v2')], { wait: 'applied' })
    expect([rowOf(kept, 'far').action, warningsOf(kept)]).toEqual([
      'skipped',
      expect.stringContaining('not pruned'),
    ])
    expect(rowOf(await apply(scene, [scaler('v2')], { prune: true, wait: 'applied' }), 'far').action).toBe(
      'pruned',
    )
    expect([
      await scene.get('ConfigMap', 'far', `${scene.name}-far`),
      (await scene.get('hpa', 'web')).metadata.uid,
    ]).toEqual([undefined, uid])
  },
)

recorded(
  'prune refuses an empty set, and spares what is protected, replaced or outside resources',
  async (scene) => {
    const claim = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    }
    const protectedOnes = [
      configMap('no-prune', {}, option('Prune=false')),
      configMap('helm-keep', {}, { 'helm.sh/resource-policy': 'keep' }),
      claim,
    ]
    await apply(scene, [configMap('stays'), configMap('goes'), configMap('remade'), ...protectedOnes], {
      wait: 'applied',
    })
    expectResult(await apply(scene, [], { prune: true }), 'failed', /hold no resources/)
    const { labels } = (await scene.get('ConfigMap', 'remade')).metadata
    await scene.cluster.delete(scene.ref('ConfigMap', 'remade'), { propagation: 'Background' })
    await scene.apply({ ...configMap('remade'), metadata: { name: 'remade', labels } })

    expect(
      rowOf(await apply(scene, [configMap('stays')], { prune: true, resources: 'ConfigMap/stays' }), 'goes')
        .message,
    ).toContain('outside "resources"')
    expect(actionsOf(await apply(scene, [configMap('stays')], { prune: true }))).toEqual({
      'ConfigMap/stays': 'unchanged',
      'ConfigMap/goes': 'pruned',
      'ConfigMap/no-prune': 'skipped',
      'ConfigMap/helm-keep': 'skipped',
      'PersistentVolumeClaim/data': 'skipped',
    })
    expect(
      rowOf(await apply(scene, [configMap('stays')], { prune: true, 'prune-kinds': 'pvc' }), 'data').action,
    ).toBe('pruned')
    expect(await configMapsIn(scene)).toEqual([
      'gitops-sync-shop',
      'helm-keep',
      'no-prune',
      'remade',
      'stays',
    ])
  },
  { inPart: true },
)

const OWNERS = {
  'another release': [/the release \S+\/other/, (scene) => apply(scene, [good()], { release: 'other' })],
  'Argo CD': [/the Argo CD Application s\w+/, (scene) => scene.deployApp([good()])],
  Flux: [
    /the Flux Kustomization apps/,
    (scene) =>
      scene.apply({
        ...good(),
        metadata: { name: 'web', labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } },
      }),
  ],
  Helm: [
    /the Helm release theirs/,
    (scene) => (
      scene.write(chartFiles('chart', '1.0.0', 'lab/ready:v1')),
      tool('helm', ['install', 'theirs', './chart', '-n', scene.name], scene.workspace)
    ),
  ],
}
for (const [owner, [message, own]] of Object.entries(OWNERS)) {
  recorded(`an object of ${owner} is refused by name, unless take-ownership`, async (scene) => {
    await own(scene)
    expectResult(await apply(scene, [good('v2')]), 'failed', message)
    expect(await scene.imageOf()).toBe('lab/ready:v1')
    expectResult(await apply(scene, [good('v2')], { 'take-ownership': true }), 'succeeded')
    expectResult(await apply(scene, [good('v3')]), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v3')
  })
}

recorded(
  "an unowned object is adopted; the manifest's fields win and can be removed, and others stay",
  async (scene) => {
    scene.write({
      'theirs.yaml': configMap('c', { changed: 'theirs', dropped: 'same', untouched: 'theirs' }),
    })
    await tool('kubectl', ['create', '-f', 'theirs.yaml', '-n', scene.name], scene.workspace)
    expect(warningsOf(await apply(scene, [configMap('c', { changed: 'ours', dropped: 'same' })]))).toContain(
      'adopts 1 existing object',
    )
    await apply(scene, [configMap('c', { changed: 'ours' })])
    expect((await scene.get('ConfigMap', 'c')).data).toEqual({ changed: 'ours', untouched: 'theirs' })
  },
)

scenario('a run killed mid-apply leaves nothing behind for the next, smaller one', async (scene) => {
  const running = start(scene, [
    configMap('a'),
    configMap('b'),
    deployment('web', 'lab/unready:v1'),
    configMap('c', {}, wave(1)),
  ])
  await until('the first wave', () => scene.imageOf())
  running.process.kill('SIGKILL')
  await running.result
  expectResult(await scene.run(release(scene, { operation: 'status' })), 'unknown')
  expectResult(await apply(scene, [configMap('a')], { prune: true }), 'succeeded')
  expect([await configMapsIn(scene), await scene.imageOf()]).toEqual([['a', 'gitops-sync-shop'], undefined])
  expect(JSON.parse((await recordOf(scene)).objects)).toMatchObject([
    { name: 'a', action: 'unchanged', uid: expect.any(String) },
  ])
})

scenario(
  'of two concurrent runs the older stops, whether it is mid-apply or has yet to write',
  async (scene) => {
    const waiting = start(scene, [
      deployment('web', 'lab/unready:v1'),
      configMap('c', { by: 'older' }, wave(1)),
    ])
    await until('the first wave', () => scene.imageOf())
    let letGo
    const held = new Promise((resolve) => (letGo = resolve))
    const proxy = await startApiProxy(lab, { onRequest: ({ path }) => path.includes('dryRun') && held })
    const planning = start(scene, [configMap('c', { by: 'older' })], { kubeconfig: proxy.kubeconfig })
    await until('the dry run', () => proxy.exchanges.some(({ path }) => path.includes('dryRun')))

    expectResult(await apply(scene, [good('v2'), configMap('c', { by: 'newer' })]), 'succeeded')
    letGo()
    for (const older of [waiting, planning])
      expectResult(await older.result, 'failed', /a newer run has taken over/)
    proxy.close()
    expect([(await scene.get('ConfigMap', 'c')).data.by, (await recordOf(scene)).phase]).toEqual([
      'newer',
      'deployed',
    ])
  },
)

const selecting = (kind, app) => ({ ...workload(kind, app, 'lab/ready:v1'), metadata: { name: 'it' } })
const volume = (name, path, policy) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name },
  spec: {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    storageClassName: name,
    hostPath: { path },
    persistentVolumeReclaimPolicy: policy,
  },
})
const IMMUTABLE = {
  Job: () => [job('it', 'lab/ready:v1'), job('it', 'lab/ready:v2')],
  Deployment: () => [selecting('Deployment', 'a'), selecting('Deployment', 'b')],
  DaemonSet: () => [selecting('DaemonSet', 'a'), selecting('DaemonSet', 'b')],
  Service: () => [service('it'), service('it', { clusterIP: 'None' })],
  PersistentVolume: (name) => [volume(name, '/a', 'Retain'), volume(name, '/b', 'Retain')],
}
for (const [kind, versions] of Object.entries(IMMUTABLE)) {
  recorded(
    `a changed immutable field of a ${kind} fails suggesting force, which replaces it`,
    async (scene) => {
      const [before, after] = versions(scene.name)
      await apply(scene, [before])
      expectResult(await apply(scene, [after]), 'failed', /cannot be changed\. Set "force: true"/)
      const step = await apply(scene, [after], { force: true })
      expectResult(step, 'succeeded')
      expect(Object.values(actionsOf(step))).toEqual(['replaced'])
    },
  )
}

recorded('force never replaces a claim, or a volume that is not retained', async (scene) => {
  const claim = (mode) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'data' },
    spec: { accessModes: [mode], resources: { requests: { storage: '1Gi' } } },
  })
  await apply(scene, [claim('ReadWriteOnce'), volume(scene.name, '/tmp/a', 'Delete')], { wait: 'applied' })
  const step = await apply(scene, [claim('ReadWriteMany'), volume(scene.name, '/tmp/b', 'Delete')], {
    force: true,
  })
  expect([rowOf(step, 'data').message, rowOf(step, scene.name).message]).toEqual([
    expect.stringContaining('never replaced'),
    expect.stringContaining('only a retained'),
  ])
})

recorded('neither force nor prune deletes a StatefulSet that would take its claims along', async (scene) => {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
  const database = (podManagementPolicy) =>
    workload('StatefulSet', 'db', 'lab/ready:v1', {
      spec: {
        podManagementPolicy,
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }],
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
      },
    })
  const run = (objects, inputs = {}) =>
    apply(scene, [...objects, configMap('a')], { wait: 'applied', ...inputs })
  await run([database('OrderedReady')])
  const { uid } = (await scene.get('statefulset', 'db')).metadata
  expectResult(await run([database('Parallel')], { force: true }), 'failed', /its claims would go with it/)
  expect(rowOf(await run([], { prune: true }), 'db').message).toMatch(/claims would go.*"prune-kinds"/)
  expect((await scene.get('statefulset', 'db')).metadata.uid).toBe(uid)
  expect(rowOf(await run([], { prune: true, 'prune-kinds': 'PersistentVolumeClaim' }), 'db').action).toBe(
    'pruned',
  )
})

recorded('a failed Job that is applied again says that it did not run', async (scene) => {
  const run = () => apply(scene, [job('migrate', 'lab/fail:v1')], AT_ONCE)
  expect((await run()).report.message).not.toContain('did not run again')
  expectResult(await run(), 'failed', /exits with code 1.*did not run again/)
})

recorded('a hook Job that deletes itself on finishing gives its real outcome', async (scene) => {
  const fleeting = (image) => hook('PreSync', 'migrate', image, { spec: { ttlSecondsAfterFinished: 0 } })
  expectResult(await apply(scene, [good(), fleeting('lab/ready:v1')], AT_ONCE), 'succeeded')
  const step = await apply(scene, [good('v2'), fleeting('lab/fail:v1')], AT_ONCE)
  expectResult(step, 'failed', /PreSync hook Job \S+\/migrate: container "api" exits with code 1/)
  expect([step.summary, await scene.imageOf()]).toEqual([expect.stringContaining('FATAL'), 'lab/ready:v1'])
  for (const inputs of [{ 'skip-hooks': true }, { resources: 'Deployment/*' }])
    expectResult(await apply(scene, [good('v2'), fleeting('lab/fail:v1')], inputs), 'succeeded')
})

recorded('Pod and Workflow hooks give their outcomes', async (scene) => {
  const annotations = { 'argocd.argoproj.io/hook': 'PreSync' }
  const pod = (image) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'check', annotations },
    spec: { restartPolicy: 'Never', containers: [{ name: 'api', image }] },
  })
  expectResult(await apply(scene, [configMap('a'), pod('lab/ready:v1')]), 'succeeded')
  expectResult(
    await apply(scene, [configMap('a'), pod('lab/fail:v1')], AT_ONCE),
    'failed',
    /PreSync hook Pod/,
  )

  const running = start(scene, [
    schemalessCrd('argoproj.io', 'Workflow', 'v1alpha1'),
    { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', metadata: { name: 'flow', annotations } },
  ])
  await running.logged('the Workflow is Pending')
  scene.cluster.connection.discovery.forget('argoproj.io')
  await scene.patch('workflow', 'flow', { status: { phase: 'Failed', message: 'step two failed' } })
  expectResult(await running.result, 'failed', /PreSync hook Workflow \S+: step two failed/)
})

recorded(
  'cancelling with on-cancel terminate deletes the running hook',
  async (scene) => {
    const running = start(scene, [good(), hook('PreSync', 'migrate', 'lab/unready:v1')], {
      'on-cancel': 'terminate',
    })
    await running.logged('PreSync hook')
    running.process.kill('SIGINT')
    expectResult(await running.result, 'cancelled')
    expect([await scene.get('job', 'migrate'), await scene.imageOf()]).toEqual([undefined, undefined])
  },
  { alsoLive: true },
)

recorded(
  'diff shows what would change, hides Secret values, writes nothing and detects drift',
  async (scene) => {
    const secret = (password) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'db' },
      stringData: { password, user: 'same-user' },
    })
    const objects = [good(), secret('old-password'), configMap('old', { k: 'v' })]
    await apply(scene, objects)
    expect((await apply(scene, objects, { operation: 'diff' })).outputs).toMatchObject({
      result: 'succeeded',
      changed: 'false',
    })
    const step = await apply(scene, [good('v2'), secret('new-password'), configMap('new')], {
      operation: 'diff',
      prune: true,
    })
    expect(actionsOf(step)).toEqual({
      'Deployment/web': 'configured',
      'Secret/db': 'configured',
      'ConfigMap/new': 'created',
      'ConfigMap/old': 'pruned',
    })
    expect(rowOf(step, 'web').diff).toMatch(/^-.*lab\/ready:v1\n\+.*lab\/ready:v2$/m)
    expect(rowOf(step, 'db').diff).toMatch(
      /^- {2}password: \(hidden, old\)\n\+ {2}password: \(hidden, new\)\n {3}user: \(hidden\)$/m,
    )
    expect(step.log + step.summary + JSON.stringify(step.report)).not.toMatch(
      /-password|b2xkLXBhc3N3|bmV3LXBhc3N3/,
    )
    expect([step.outputs.changed, await scene.imageOf(), (await recordOf(scene)).version]).toEqual([
      'true',
      'lab/ready:v1',
      '1',
    ])
    await scene.patch('ConfigMap', 'old', { data: { k: 'drifted' } })
    expect((await apply(scene, objects, { operation: 'diff' })).outputs.changed).toBe('true')
  },
  { alsoLive: true },
)

scenario(
  'delete removes the release in reverse waves, runs PostDelete hooks, and keeps Delete=false',
  async (scene) => {
    scene.write({
      'all.yaml': [
        good(),
        configMap('first', {}, wave(-1)),
        configMap('last', {}, wave(1)),
        configMap('kept', {}, option('Delete=false')),
        hook('PostDelete', 'farewell', 'lab/ready:v1'),
      ],
    })
    expect(rowOf(await scene.run(release(scene, { manifests: 'all.yaml' })), 'farewell')).toBeUndefined()
    const proxy = await startApiProxy(lab)
    const step = await scene.run(
      release(scene, { operation: 'delete', manifests: 'all.yaml', kubeconfig: proxy.kubeconfig }),
    )
    proxy.close()
    expectResult(step, 'succeeded')
    expect(
      proxy.exchanges.filter(({ method }) => method === 'DELETE').map(({ path }) => path.split('/').at(-1)),
    ).toEqual(['last', 'web', 'first', 'farewell'])
    expect([rowOf(step, 'farewell').health, await configMapsIn(scene)]).toEqual([
      'healthy',
      ['gitops-sync-shop', 'kept'],
    ])
  },
)

scenario('folders, globs, Lists, kustomizations, variables and images are all read', async (scene) => {
  scene.write({
    'plain/nested/list.json': JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: [configMap('listed', { text: '${GREETING} ${HOME}' })],
    }),
    'plain/test.yml': job('helm-test', 'lab/fail:v1', { annotations: { 'helm.sh/hook': 'test' } }),
    'globbed-1.yaml': configMap('globbed'),
    'overlay/kustomization.yaml': 'resources: [web.yaml]\nnamePrefix: my-',
    'overlay/web.yaml': good(),
  })
  const step = await scene.run(
    release(scene, {
      manifests: 'plain, globbed-*.yaml\noverlay',
      variables: 'GREETING=a: "b" #c',
      images: 'lab/ready:v7',
    }),
  )
  expect(Object.keys(actionsOf(step)).sort()).toEqual([
    'ConfigMap/globbed',
    'ConfigMap/listed',
    'Deployment/my-web',
  ])
  expect([(await scene.get('ConfigMap', 'listed')).data.text, await scene.imageOf('my-web')]).toEqual([
    'a: "b" #c ${HOME}',
    'lab/ready:v7',
  ])
})

recorded(
  'duplicates, a missing namespace and restrict-namespace are refused before any write',
  async (scene) => {
    expectResult(
      await apply(scene, [configMap('a'), inNamespace(scene.name, configMap('a'))]),
      'failed',
      /yaml:7: ConfigMap \S+\/a is also defined at \w+\.yaml:1/,
    )
    expectResult(
      await apply(scene, [configMap('a'), inNamespace('default', configMap('b'))], {
        'restrict-namespace': true,
      }),
      'failed',
      /outside the namespace/,
    )
    expect(await configMapsIn(scene)).toEqual([])
    const fresh = { namespace: `${scene.name}-new` }
    expectResult(await apply(scene, [configMap('a')], fresh), 'failed', /"create-namespace: true"/)
    expectResult(await apply(scene, [configMap('a')], { ...fresh, 'create-namespace': true }), 'succeeded')
  },
)

recorded('an applied Application gives the verdict of what it deploys', async (scene) => {
  await scene.push(deployment('web', 'lab/crash:v1'))
  const app = application(scene.name, scene.repo.url, scene.name, { syncPolicy: { automated: {} } })
  expectCrashDiagnosis(await apply(scene, [app], SOON))
  const revision = await scene.push(good('v2'))
  expect((await apply(scene, [app])).outputs).toMatchObject({ result: 'succeeded', revision })
})

recorded('the example roles are enough to apply, prune, diagnose and delete', async (scene) => {
  const kubeconfig = await scene.userWith([
    [
      scene.name,
      [
        ...exampleRole('manifests.yaml', 'gitops-sync-manifests'),
        ...exampleRole('workloads.yaml', 'gitops-sync-workloads'),
      ],
    ],
  ])
  const first = await apply(scene, [good(), service('web'), hook('PreSync', 'migrate', 'lab/ready:v1')], {
    kubeconfig,
  })
  expect(first.report).toMatchObject({ result: 'succeeded', warnings: [] })
  expect(rowOf(await apply(scene, [good()], { kubeconfig, prune: true }), 'web', 'Service').action).toBe(
    'pruned',
  )
  expectCrashDiagnosis(await apply(scene, [deployment('web', 'lab/crash:v2')], { kubeconfig, ...SOON }))
  expectResult(await scene.run(release(scene, { operation: 'delete', kubeconfig })), 'succeeded')
  expect([await configMapsIn(scene), await scene.get('job', 'migrate')]).toEqual([[], undefined])
})

scenario(
  'an unrelated aggregated API that is down does not matter',
  async (scene) => {
    const group = `${scene.name}.example.com`
    const spec = {
      group,
      version: 'v1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
      service: { namespace: scene.name, name: 'absent' },
    }
    await scene.apply({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1.${group}` },
      spec,
    })
    try {
      await until(
        'the API to be down',
        async () =>
          (await scene.get('apiservice', `v1.${group}`)).status?.conditions?.[0]?.status === 'False',
      )
      expectResult(
        await apply(scene, [
          good(),
          { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'r' } },
        ]),
        'succeeded',
      )
    } finally {
      await scene.cluster.delete(scene.ref('apiservice', `v1.${group}`), { propagation: 'Background' })
    }
  },
  { alone: true },
)

recorded('an object that an Application of the same set adopts is not pruned', async (scene) => {
  await apply(scene, [good()])
  await scene.push(good('v2'))
  const step = await apply(
    scene,
    [application(scene.name, scene.repo.url, scene.name, { syncPolicy: { automated: {} } })],
    { prune: true },
  )
  expectResult(step, 'succeeded')
  expect([rowOf(step, 'web').action, await scene.imageOf()]).toEqual(['skipped', 'lab/ready:v2'])
})

recorded(
  'a CRD that is an install hook is deleted neither after the hook nor before it runs again',
  async (scene) => {
    const crd = schemalessCrd(`${scene.name}.example.com`, 'Widget', 'v1')
    crd.metadata.annotations = {
      'helm.sh/hook': 'pre-install',
      'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded',
    }
    const uidAfterApply = async () => {
      const step = await apply(scene, [crd, configMap('a')])
      expectResult(step, 'succeeded')
      expect(warningsOf(step)).toContain('stays despite its delete policy')
      return (await scene.get('crd', crd.metadata.name)).metadata.uid
    }
    expect(await uidAfterApply()).toBe(await uidAfterApply())
  },
)

recorded("a key that leaves a Secret's stringData leaves the Secret", async (scene) => {
  const secret = (stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData })
  await apply(scene, [secret({ kept: 'päss', revoked: 'second' })])
  expect(rowOf(await apply(scene, [secret({ kept: 'päss' })]), 'db').action).toBe('configured')
  expect((await scene.get('Secret', 'db')).data).toEqual({ kept: Buffer.from('päss').toString('base64') })
})

recorded('a selective apply does not make a failed release healthy', async (scene) => {
  const status = () => scene.run(release(scene, { operation: 'status' }))
  await apply(scene, [good(), configMap('a')])
  const next = [good('v2'), configMap('a', { v: '2' })]
  const failing = [...next, hook('PreSync', 'migrate', 'lab/fail:v1')]
  expectResult(await apply(scene, failing), 'failed')
  expectResult(await apply(scene, failing, { resources: 'ConfigMap/a' }), 'succeeded')
  expectResult(await status(), 'failed', /no whole one has succeeded since/)
  await apply(scene, next)
  expectResult(await status(), 'succeeded')
})

scenario(
  'a quantity that does not parse fails the dry run once, and a timeout names a failing request',
  async (scene) => {
    const proxy = await startApiProxy(lab, {
      faultFor: ({ path }) => (path.includes('/configmaps/unlucky?') ? 'unavailable' : undefined),
    })
    const { kubeconfig } = proxy
    const greedy = deployment('web', 'lab/ready:v1', {
      container: { resources: { limits: { memory: '512MB' } } },
    })
    expectResult(await apply(scene, [greedy], { kubeconfig }), 'failed', /quantities must match/)
    expect(proxy.exchanges.filter(({ path }) => path.includes('dryRun'))).toHaveLength(1)
    const step = await apply(scene, [configMap('unlucky')], { kubeconfig, timeout: '15s' })
    expectResult(step, 'timed-out', /A request was failing: injected fault/)
    proxy.close()
  },
)

recorded('a Deployment changes to Recreate and back in place', async (scene) => {
  const recreating = deployment('web', 'lab/ready:v2', { spec: { strategy: { type: 'Recreate' } } })
  await apply(scene, [good()])
  const { uid } = (await scene.get('deployment', 'web')).metadata
  expect(rowOf(await apply(scene, [recreating], { operation: 'diff' }), 'web').diff).toMatch(
    /^\+ +type: Recreate$/m,
  )
  for (const [object, type] of [
    [recreating, 'Recreate'],
    [good('v3'), 'RollingUpdate'],
  ]) {
    expectResult(await apply(scene, [object]), 'succeeded')
    expect(await scene.get('deployment', 'web')).toMatchObject({
      metadata: { uid },
      spec: { strategy: { type } },
    })
  }
})

recorded('a namespace that another release lives in is not deleted', async (scene) => {
  const shared = `${scene.name}-shared`
  await apply(scene, [namespace(shared)])
  await apply(scene, [configMap('theirs')], { release: 'tenant', namespace: shared })
  const step = await scene.run(release(scene, { operation: 'delete', 'prune-kinds': 'ns' }))
  expect(rowOf(step, shared)).toMatchObject({
    action: 'skipped',
    message: 'other releases live in it: tenant',
  })
  expect((await scene.get('Namespace', shared)).metadata.deletionTimestamp).toBeUndefined()
})

scenario("a misspelt variable gets a warning, and Kustomize's error quotes no literal", async (scene) => {
  const step = await apply(scene, [configMap('a', { url: '${DB_URL}' })], { variables: 'DBURL=x' })
  expect(warningsOf(step)).toBe('"variables" gives DBURL, which no manifest uses. Did you mean "DB_URL"?')
  scene.write({ 'overlay/kustomization.yaml': { secretGenerator: [{ name: 'db', literals: ['hunter2'] }] } })
  const broken = await scene.run(release(scene, { manifests: 'overlay' }))
  expectResult(broken, 'failed', /could not build overlay.*literal source/)
  expect(broken.log + broken.summary).not.toContain('hunter2')
})

recorded('a changed custom resource whose Ready names no generation gets time to react', async (scene) => {
  const group = `${scene.name}.example.com`
  const run = (size) =>
    start(scene, [
      schemalessCrd(group, 'Widget', 'v1', true),
      { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'w' }, spec: { size } },
    ])
  const report = (type) =>
    scene.patchStatus(`/apis/${group}/v1/namespaces/${scene.name}/widgets/w`, {
      conditions: [{ type, status: 'True' }],
    })
  await run(1).result
  await report('Ready')
  const step = await run(2).result
  expectResult(step, 'succeeded')
  expectLogged(step, 'its controller has not reported yet')
})
