import { expect } from '@jest/globals'
import { openProject } from '../../lab/argocd.js'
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
} from '../../lab/fixtures.js'
import { publishChart } from './support/charts.js'
import {
  actionsOf,
  AT_ONCE,
  exampleRole,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  FULL,
  lab,
  NO_GIT,
  rowOf,
  scenario,
  recorded,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { AUTO, broken, good } from './support/shorthands.js'

const slowHook = (seconds) => hook('PreSync', 'migrate', 'lab/slow:v1', { env: { SECONDS: String(seconds) } })
const ROUNDS = FULL && lab.argocd.isNewest ? 20 : 2

for (const [kind, spec] of [
  ['a manual', undefined],
  ['an auto-sync', AUTO],
]) {
  recorded(
    `[main] a broken commit on ${kind} app that is healthy never succeeds`,
    async (scene) => {
      await scene.deployApp([good()], spec)
      for (let round = 0; round < ROUNDS; round++) {
        const revision = await scene.push(broken(round))
        const inputs = { targets: scene.name, revision, grace: '0s' }
        expectCrashDiagnosis(await scene.run(inputs))
        await scene.push(good(round))
        expectResult(await scene.sync({ grace: '20s' }), 'succeeded')
      }
    },
    { inPart: true },
  )
}

recorded(
  '[main] the first sync creates the namespace, and has a created row for each resource',
  async (scene) => {
    const revision = await scene.push(good(), service('web'), configMap('settings'))
    await scene.apply(
      application(scene.name, scene.repo.url, `${scene.name}-new`, {
        syncPolicy: { syncOptions: ['CreateNamespace=true'] },
      }),
    )
    const step = await scene.run({ targets: scene.name })
    expectResult(step, 'succeeded')
    expect(step.outputs).toMatchObject({ revision, changed: 'true', 'rolled-back': 'false' })
    expect(actionsOf(step)).toMatchObject({
      'Deployment/web': 'created',
      'Service/web': 'created',
      'ConfigMap/settings': 'created',
    })
    expect(rowOf(step, 'web', 'Deployment')).toMatchObject({ health: 'healthy', images: ['lab/ready:v1'] })
    expect(step.report.targets[0].proved).toBe('healthy')
    expect(step.summary).toMatch(/^## ✅ Sync succeeded/)
    expect(step.log).toMatch(
      scene.isViaServer
        ? /^Argo CD: https:\/\/127\.0\.0\.1:\d+\nTargets: Application argocd\//m
        : /^Cluster: https:\/\/127\.0\.0\.1:\d+ \(context lab\)\nTargets: Application argocd\//,
    )
  },
  { alsoLive: true },
)

recorded(
  'the operation is marked with the run, its actor and its URL',
  async (scene) => {
    const github = await scene.github()
    const revision = await scene.push(good())
    await scene.createApp()
    expectResult(await scene.sync({ revision }, { env: github.env('push', revision) }), 'succeeded')
    const { operation } = (await scene.get('app')).status.operationState
    expect(operation.initiatedBy.username).toBe(scene.isViaServer ? 'operator' : 'deploy-bot')
    expect(operation.info).toContainEqual({ name: 'Run', value: expect.stringContaining('/actions/runs/') })
    expect(github.requests).toEqual([])
  },
  { alsoLive: true },
)

recorded(
  '[main] a good commit on an auto-sync app succeeds at that commit, and its hook runs once',
  async (scene) => {
    const named = {
      ...hook('PreSync', '', 'lab/ready:v1'),
      metadata: { generateName: 'migrate-', annotations: { 'argocd.argoproj.io/hook': 'PreSync' } },
    }
    named.spec.template.metadata = {}
    const jobs = async () =>
      (await scene.cluster.list({ group: 'batch', kind: 'Job', namespace: scene.name })).length
    const previousRevision = await scene.deployApp([good()], AUTO)
    const revision = await scene.push(good('v2'), named)
    const step = await scene.run({ targets: scene.name, revision })
    expectResult(step, 'succeeded')
    expect(step.report.targets[0]).toMatchObject({ revision, previousRevision })
    expect(actionsOf(step)['Deployment/web']).toBe('configured')
    expect(await jobs()).toBe(1)
    expect((await scene.get('app')).status.operationState.operation.initiatedBy.automated).toBe(true)
  },
  { alsoLive: true },
)

for (const [kind, spec] of [
  ['a manual', undefined],
  ['an auto-sync', AUTO],
]) {
  recorded(`[main] a commit outside the path of ${kind} app succeeds unchanged`, async (scene) => {
    await scene.deployApp([good()], spec)
    const revision = await scene.repo.commit({ 'README.md': 'text' })
    const step = await scene.sync({ revision })
    expectResult(step, 'succeeded', spec && /no changes/)
    expect(step.outputs).toMatchObject({ revision, changed: 'false' })
  })
}

recorded('a good commit on a broken app is not blamed for the old failure', async (scene) => {
  await scene.push(broken())
  await scene.createApp()
  expectCrashDiagnosis(await scene.sync(SOON))
  await scene.push(deployment('web', 'lab/slow:v3'))
  expectResult(await scene.run({ targets: scene.name, grace: '0s' }), 'succeeded')
})

recorded('[main] a sync waits for a running operation, or with on-conflict fail refuses', async (scene) => {
  await scene.push(good(), hook('PreSync', 'migrate', 'lab/unready:v1'))
  await scene.createApp()
  expectResult(await scene.sync({ wait: 'none' }), 'succeeded', /has started/)
  const revision = await scene.push(good('v2'))
  expectResult(
    await scene.sync({ 'on-conflict': 'fail', ...AT_ONCE }),
    'failed',
    /is running, and "on-conflict" is fail/,
  )
  const waiting = scene.start({ targets: scene.name })
  await waiting.logged('waiting for an operation started by')
  expectResult(await scene.sync({ operation: 'terminate' }), 'succeeded')
  const step = await waiting.result
  expectResult(step, 'succeeded')
  expect(step.outputs.revision).toBe(revision)
})

recorded('two runs that start together each report an operation of their own', async (scene) => {
  await scene.push(good(), slowHook(1))
  await scene.createApp()
  const steps = await Promise.all(
    ['one', 'two'].map((GITHUB_ACTOR) => scene.sync({}, { env: { GITHUB_ACTOR } })),
  )
  for (const step of steps) expectResult(step, 'succeeded')
  expect(steps.map((step) => actionsOf(step)['Deployment/web']).sort()).toEqual(['created', 'unchanged'])
  expect((await scene.get('app')).status.history.map((it) => it.initiatedBy.username).sort()).toEqual(
    scene.isViaServer ? ['operator', 'operator'] : ['one', 'two'],
  )
})

recorded('[main] a sync inherits neither the selection nor the prune of the one before', async (scene) => {
  await scene.deployApp([configMap('a'), configMap('b'), configMap('old')])
  await scene.push(configMap('a', { v: '2' }), configMap('b', { v: '2' }, wave(1)))
  expect(actionsOf(await scene.sync({ resources: 'ConfigMap/a', prune: true }))).toEqual({
    'ConfigMap/a': 'configured',
  })
  expect((await scene.get('ConfigMap', 'b')).data).toBeUndefined()
  expect(actionsOf(await scene.sync())).toEqual({
    'ConfigMap/a': 'unchanged',
    'ConfigMap/b': 'configured',
    'ConfigMap/old': 'skipped',
  })
  expect(await scene.get('ConfigMap', 'old')).toBeDefined()
  expectResult(await scene.sync({ resources: 'ConfigMap/c' }), 'failed', /matches no resource/)
})

for (const phase of ['PreSync', 'PostSync']) {
  recorded(`[main] a failing ${phase} hook fails the step by name`, async (scene) => {
    await scene.deployApp([good()])
    await scene.push(good(), hook(phase, 'migrate', 'lab/fail:v1'))
    const step = await scene.run({ targets: scene.name, ...AT_ONCE })
    expectResult(step, 'failed', `${phase} hook Job ${scene.name}/migrate: container "api" exits with code 1`)
    expect(rowOf(step, 'migrate')).toMatchObject({ hook: phase, action: 'failed' })
    expectResult(await scene.sync({ 'skip-hooks': true }), 'succeeded')
  })
}

recorded("[main] a first attempt that fails is retried by the app's own policy", async (scene) => {
  await scene.push(good(), hook('PreSync', 'migrate', 'lab/fails-once:v1'))
  await scene.createApp({ syncPolicy: { retry: { limit: 2, backoff: { duration: '1s' } } } })
  const step = await scene.run({ targets: scene.name })
  expectResult(step, 'succeeded')
  expectLogged(step, 'Retrying attempt #1')
  await scene.push(good(), hook('PreSync', 'migrate', 'lab/fails-once:v2'))
  expectResult(await scene.sync({ 'retry-limit': 0 }), 'failed', /PreSync hook/)
})

recorded(
  "[main] manifests that do not render, and a revision that does not exist, fail with Argo CD's message",
  async (scene) => {
    const github = await scene.github()
    const first = await scene.deployApp([good()], {
      syncPolicy: { retry: { limit: 5, backoff: { duration: '1h' } } },
    })
    const absent = await scene.sync(
      { revision: 'ab'.repeat(20), ...AT_ONCE },
      { env: github.env('push', first) },
    )
    expectResult(absent, 'failed', /could not render its source: .*(not our ref|unable to resolve)/is)
    expectResult(
      await scene.sync({ revision: 'no-such-tag', ...AT_ONCE }),
      'failed',
      /unable to resolve 'no-such-tag'/i,
    )
    expect((await scene.get('app')).operation).toBeUndefined()
    await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [absent.yaml]' })
    expectResult(await scene.sync(AT_ONCE), 'failed', /kustomize could not build app: 'absent\.yaml/s)
  },
)

recorded(
  '[main] a resource that left Git is skipped with a warning, or with prune is pruned',
  async (scene) => {
    await scene.deployApp([good(), configMap('old')])
    await scene.push(good())
    const kept = await scene.sync()
    expectResult(kept, 'succeeded')
    expect(rowOf(kept, 'old').action).toBe('skipped')
    expect(warningsOf(kept)).toContain(`not pruned: ConfigMap ${scene.name}/old`)
    const pruned = await scene.sync({ prune: true })
    expect([rowOf(pruned, 'old').action, pruned.outputs.changed, warningsOf(pruned)]).toEqual([
      'pruned',
      'true',
      '',
    ])
    await scene.gone('ConfigMap', 'old')
  },
)

recorded('prune on an auto-sync app that does not prune by itself starts a sync', async (scene) => {
  await scene.deployApp([good(), configMap('old')], AUTO)
  await scene.push(good())
  expect(rowOf(await scene.sync({ prune: true }), 'old').action).toBe('pruned')
})

recorded('[main] of a chart and Git values, a bare commit goes only to the Git source', async (scene) => {
  const repoURL = await publishChart(scene, '1.0.0', 'lab/ready:chart')
  const pinned = await scene.repo.commit({ 'values.yaml': { image: 'lab/ready:pinned' } })
  await scene.repo.commit({ 'values.yaml': { image: 'lab/ready:tip' } })
  const sources = [
    { repoURL, chart: 'web', targetRevision: '1.0.0', helm: { valueFiles: ['$values/values.yaml'] } },
    { repoURL: scene.repo.url, targetRevision: 'main', ref: 'values' },
  ]
  await scene.createApp({ source: undefined, sources })
  const step = await scene.sync({ revision: pinned })
  expectResult(step, 'succeeded')
  expect([step.outputs.revision, await scene.imageOf()]).toEqual([pinned, 'lab/ready:pinned'])

  expectResult(await scene.sync({ revision: '1=1.0.0\nvalues=main' }), 'succeeded')
  expect(await scene.imageOf()).toBe('lab/ready:tip')
  expectResult(await scene.sync({ operation: 'rollback' }), 'succeeded')
  expect(await scene.imageOf()).toBe('lab/ready:pinned')
  expectResult(await scene.sync({ revision: '3=main' }), 'failed', /names the source "3"/)
})

recorded('[main] a deny window blocks, and nothing deploys when it opens', async (scene) => {
  const window = { kind: 'deny', schedule: '* * * * *', duration: '24h', applications: ['*'] }
  await scene.apply(openProject(scene.name, { syncWindows: [window] }))
  await scene.push(good())
  await scene.createApp({ project: scene.name })
  expectResult(await scene.sync(AT_ONCE), 'blocked', /sync window/)
  expectResult(await scene.sync({ wait: 'none' }), 'blocked', /sync window/)
  await scene.apply(openProject(scene.name))
  expectResult(await scene.sync({ operation: 'refresh' }), 'succeeded', /OutOfSync/)
  expect([(await scene.get('app')).operation, await scene.imageOf()]).toEqual([undefined, undefined])

  await scene.apply(openProject(`${scene.name}-manual`, { syncWindows: [{ ...window, manualSync: true }] }))
  await scene.createApp({ project: `${scene.name}-manual` })
  expectResult(await scene.sync(), 'succeeded')
})

recorded('an app that is being deleted fails at once, naming its finalizers', async (scene) => {
  await scene.deployApp([configMap('a')])
  await scene.patch('app', scene.name, { metadata: { finalizers: ['example.com/hold'] } })
  await scene.cluster.delete(scene.ref('app', scene.name), { propagation: 'Background' })
  expectResult(await scene.sync(AT_ONCE), 'failed', /being deleted.*example\.com\/hold/)
})

recorded('an app that is deleted mid-sync fails at once', async (scene) => {
  await scene.push(good(), slowHook(600))
  await scene.createApp()
  const running = scene.start({ targets: scene.name, ...AT_ONCE })
  await running.logged('PreSync hook')
  await scene.cluster.delete(scene.ref('app', scene.name), { propagation: 'Background' })
  expectResult(await running.result, 'failed', /deleted/)
})

recorded('an app marked skip-reconcile is blocked at once', async (scene) => {
  await scene.deployApp([configMap('a')])
  await scene.patch('app', scene.name, {
    metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } },
  })
  expectResult(await scene.sync(AT_ONCE), 'blocked', /skip-reconcile/)
})

recorded('[main] a prune that would empty the app is refused unless it sets allowEmpty', async (scene) => {
  await scene.deployApp([configMap('a')])
  const empty = await scene.repo.commit({ 'app/all.yaml': null, 'app/.keep': '' })
  expectResult(await scene.sync({ prune: true }), 'failed', /would remove all of its resources/)
  await scene.push(configMap('a'))
  expectResult(
    await scene.sync({ prune: true, revision: empty, 'revision-match': 'exact' }),
    'failed',
    /would remove all of its resources/,
  )
  expect(await scene.get('ConfigMap', 'a')).toBeDefined()

  await scene.repo.commit({ 'app/all.yaml': null })
  await scene.createApp({ syncPolicy: { automated: { allowEmpty: true } } })
  expectResult(await scene.sync({ prune: true }), 'succeeded')
  await scene.gone('ConfigMap', 'a')
})

scenario('an empty kubeconfig, context or revision is an error, and nothing is written', async (scene) => {
  await scene.push(good())
  await scene.createApp()
  for (const name of ['kubeconfig', 'context', 'revision'])
    expectResult(await scene.sync({ [name]: '' }), 'failed', `"${name}" is empty`)
  const app = await scene.get('app')
  expect([app.operation, app.status?.operationState]).toEqual([undefined, undefined])
})

recorded(
  '[main] credentials that reach only Applications give the same verdicts, with a note',
  async (scene) => {
    const kubeconfig = await scene.userWith([
      ['argocd', exampleRole('argocd.yaml', 'gitops-sync-applications')],
    ])
    await scene.push(good())
    await scene.createApp()
    for (let round = 0; round < 2; round++) {
      const step = await scene.sync({ kubeconfig })
      expectResult(step, 'succeeded')
      expect(warningsOf(step)).toMatch(/Argo CD's overall health stands.*permission to read Deployment/)
    }
    await scene.push(deployment('web', 'lab/crash:v2', { spec: { progressDeadlineSeconds: 1 } }))
    // Before 3.0, the Application holds the health of each resource.
    const cause = scene.lab.argocd.version.startsWith('2.')
      ? /exceeded its progress deadline, so Argo CD calls it Degraded/
      : /health is Degraded.*Deployment/
    expectResult(await scene.sync({ kubeconfig, ...SOON }), 'failed', cause)

    const behind = await scene.push(good('v3'))
    await scene.push(good('v4'))
    const pinned = { kubeconfig, revision: behind, 'revision-match': 'exact' }
    expectResult(await scene.sync(pinned), 'unknown', /Permission to read Deployment/)
    expectResult(await scene.sync({ ...pinned, wait: 'applied' }), 'succeeded')
  },
)

recorded('a missing app suggests near names, and a missing permission is named', async (scene) => {
  await scene.deployApp([configMap('a')])
  expectResult(await scene.run({ targets: `${scene.name}x` }), 'failed', `Did you mean "${scene.name}"`)
  const kubeconfig = await scene.userWith([
    ['argocd', [{ apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get'] }]],
  ])
  const step = await scene.sync({ kubeconfig })
  expectResult(step, 'failed', /cannot patch resource "applications".*Grant this permission/)
  expect(step.log).not.toMatch(/^\s+at /m)
})

recorded('a pin against auto-sync is refused', async (scene) => {
  await scene.deployApp([good()], AUTO)
  await scene.repo.git('tag', 'v1')
  expectResult(await scene.sync({ revision: 'v1' }), 'failed', /auto-sync holds it at "main"/)
})

recorded('an auto-sync app is synced by the step when the controller will not', async (scene) => {
  await scene.deployApp([configMap('a', { v: '1' })], AUTO)
  await scene.patch('ConfigMap', 'a', { data: { v: 'drifted' } })
  await scene.untilOutOfSync()
  expectResult(await scene.sync(), 'succeeded')
  expect((await scene.get('ConfigMap', 'a')).data.v).toBe('1')
})

recorded('without proof of ancestry, an overtaken commit is unknown', async (scene) => {
  const revision = await scene.deployApp([good()], AUTO)
  await scene.push(good('v2'))
  expectResult(
    await scene.sync({ revision, ...AT_ONCE }, { env: NO_GIT }),
    'unknown',
    /nothing proves that this contains/,
  )
})

recorded("force keeps hooks, and sync options merge with the app's by key", async (scene) => {
  await scene.push(good(), hook('PreSync', 'migrate', 'lab/ready:v1'))
  await scene.createApp({ syncPolicy: { syncOptions: ['CreateNamespace=true', 'Validate=true'] } })
  const step = await scene.sync({ force: true, 'sync-options': 'Validate=false', 'hard-refresh': true })
  expect(rowOf(step, 'migrate')).toMatchObject({ hook: 'PreSync', health: 'healthy' })
  expect((await scene.get('app')).status.operationState.operation.sync).toMatchObject({
    syncOptions: ['CreateNamespace=true', 'Validate=false'],
    syncStrategy: { hook: { force: true } },
  })
  await scene.push(good('v2'), configMap('new'))
  expect(actionsOf(await scene.sync({ 'sync-options': 'ServerSideApply=true' }))).toMatchObject({
    'Deployment/web': 'configured',
    'ConfigMap/new': 'created',
  })
})

recorded('[main] an app in another namespace syncs', async (scene) => {
  await scene.push(good())
  await scene.apply(
    namespace(`team-${scene.name}`),
    inNamespace(`team-${scene.name}`, application('shop', scene.repo.url, scene.name)),
  )
  expectResult(await scene.run({ targets: `team-${scene.name}/shop` }), 'succeeded')
})

recorded(
  'a hydrated app is synced to the hydration of the dry commit',
  async (scene) => {
    const labels = { 'argocd.argoproj.io/secret-type': 'repository-write' }
    const stringData = { url: scene.repo.url, type: 'git', username: 'lab', password: 'lab' }
    await scene.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: scene.name, namespace: 'argocd', labels },
      stringData,
    })
    await scene.push(good())
    const sourceHydrator = {
      drySource: { repoURL: scene.repo.url, path: 'app', targetRevision: 'main' },
      syncSource: { path: 'app', targetBranch: 'hydrated' },
    }
    await scene.createApp({ source: undefined, sourceHydrator })
    expectResult(await scene.sync(), 'succeeded')
    const revision = await scene.push(good('v2'))
    const step = await scene.sync({ revision })
    expectResult(step, 'succeeded')
    expect([step.outputs.revision, await scene.imageOf()]).toEqual([revision, 'lab/ready:v2'])
    await scene.push(broken('v3'))
    expectCrashDiagnosis(await scene.sync(SOON))

    await scene.createApp({
      source: undefined,
      sourceHydrator: { ...sourceHydrator, hydrateTo: { targetBranch: 'staged' } },
    })
    expectResult(
      await scene.sync({ revision: await scene.push(good('unpromoted')) }),
      'blocked',
      /has hydrateTo/,
    )
  },
  { when: lab.argocd.isNewest },
)

recorded('a resource that something else keeps out of sync fails the step after grace', async (scene) => {
  await scene.push(configMap('a', { v: '1' }), hook('PostSync', 'smoke', 'lab/unready:v1'))
  await scene.createApp()
  const running = scene.start({ targets: scene.name, ...SOON })
  await until('the hook', () => scene.get('job', 'smoke'))
  await scene.patch('ConfigMap', 'a', { data: { v: 'reverted' } })
  await scene.finishPodOf('smoke')
  // Which gate objects depends on whether the step had read the ConfigMap by then.
  expectResult(await running.result, 'failed', /ConfigMap \S+\/a( stays out of sync|: \S+ changed data\.v)/)
})

recorded(
  '[main] an object that the API refuses fails at once, though auto-sync would try five more times',
  async (scene) => {
    await scene.deployApp([job('once', 'lab/ready:v1')], AUTO)
    await scene.push(job('once', 'lab/ready:v2'))
    expectResult(await scene.sync(AT_ONCE), 'failed', /^Job \S+\/once: .{0,300}field is immutable\. "force"/s)
  },
)

recorded(
  'a Job that completes and deletes itself while the rest rolls out does not fail the sync',
  async (scene) => {
    await scene.push(
      job('once', 'lab/unready:v1', { spec: { ttlSecondsAfterFinished: 0 } }),
      deployment('web', 'lab/ready:v1', { container: { envFrom: [{ secretRef: { name: 'db' } }] } }),
    )
    await scene.createApp()
    const running = scene.start({ targets: scene.name, ...AT_ONCE })
    await running.logged('the Job has not finished')
    await scene.finishPodOf('once')
    await scene.gone('job', 'once')
    await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' } })
    const step = await running.result
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'once').health).toBe('healthy')
  },
)
