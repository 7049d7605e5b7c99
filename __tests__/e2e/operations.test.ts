import { expect } from '@jest/globals'
import { configMap, deployment, hook } from '../../lab/fixtures.js'
import { chartFiles, publishChart } from './support/charts.js'
import {
  actionsOf,
  AT_ONCE,
  expectCrashDiagnosis,
  expectResult,
  lab,
  NO_GIT,
  recorded,
  rowOf,
  scenario,
  slow,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { AUTO, broken, good } from './support/shorthands.js'

const endlessHook = hook('PreSync', 'migrate', 'lab/unready:v1')
const kustomized = (...objects) => ({
  'app/all.yaml': objects,
  'app/kustomization.yaml': 'resources: [all.yaml]',
})
const phaseOf = async (scene) => (await scene.get('app')).status.operationState?.phase
const hasConfirmations = { when: lab.argocd.version !== '2.12.3' }

recorded(
  '[main] wait does not succeed for a broken commit that the controller has not seen yet',
  async (scene) => {
    await scene.deployApp([good()], AUTO)
    expect((await scene.sync({ operation: 'wait', ...AT_ONCE })).outputs).toMatchObject({
      result: 'succeeded',
      changed: 'false',
    })
    await scene.push(broken())
    expectCrashDiagnosis(await scene.sync({ operation: 'wait', ...SOON }))
  },
)

recorded('wait starts no sync, and with read-only permissions needs a revision', async (scene) => {
  const first = await scene.deployApp([good()])
  const kubeconfig = await scene.userWith([
    ['argocd', [{ apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get', 'watch'] }]],
  ])
  expectResult(await scene.sync({ operation: 'wait', kubeconfig }), 'failed', /Set "revision"/)
  expectResult(await scene.sync({ operation: 'wait', kubeconfig, revision: first }), 'succeeded')
  const revision = await scene.push(good('v2'))
  const waits = [
    scene.start({ targets: scene.name, operation: 'wait', kubeconfig, revision }),
    scene.start({ targets: scene.name, operation: 'wait' }),
  ]
  await Promise.all(waits.map((wait) => wait.logged('waiting for someone to sync it')))
  expect(await scene.imageOf()).toBe('lab/ready:v1')
  await scene.sync()
  for (const wait of waits)
    expect((await wait.result).outputs).toMatchObject({ result: 'succeeded', revision })
})

recorded('a read-only wait takes the exact chart version that the Application follows', async (scene) => {
  const repoURL = await publishChart(scene, '1.0.0', 'lab/ready:v1')
  await scene.createApp({ source: { repoURL, chart: 'web', targetRevision: '1.0.0' } })
  expectResult(await scene.sync(), 'succeeded')
  const kubeconfig = await scene.userWith([
    ['argocd', [{ apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get', 'watch'] }]],
  ])
  const step = await scene.sync({ operation: 'wait', kubeconfig, revision: '1.0.0' })
  expect(step.outputs).toMatchObject({ result: 'succeeded', revision: '1.0.0' })
})

recorded('[main] wait after a failed hook at that revision fails', async (scene) => {
  await scene.push(good(), hook('PostSync', 'smoke', 'lab/fail:v1'))
  await scene.createApp()
  expectResult(await scene.sync(), 'failed')
  for (const operation of ['wait', 'status'])
    expectResult(await scene.sync({ operation }), 'failed', /PostSync hook Job \S+\/smoke/)
  await scene.repo.commit({ 'README.md': 'text' })
  for (const operation of ['wait', 'status'])
    expectResult(await scene.sync({ operation }), 'failed', /PostSync hook/)
})

recorded('wait and status know a tag that a sync has deployed', async (scene) => {
  const revision = await scene.deployApp([good()])
  await scene.repo.git('tag', 'v1.0.0')
  await scene.push(good('v2'))
  for (const operation of ['sync', 'wait', 'status']) {
    const step = await scene.sync({ operation, revision: 'v1.0.0' })
    expect(step.outputs).toMatchObject({ result: 'succeeded', revision })
    expect(warningsOf(step).includes('may have moved since')).toBe(operation !== 'sync')
  }
  expectResult(await scene.sync({ operation: 'status', revision: 'v2.0.0' }), 'unknown', /pass the commit/)
})

recorded(
  '[main] a later commit that overtakes this one succeeds and says so, or with exact fails at once',
  async (scene) => {
    await scene.deployApp([good()], AUTO)
    const revision = await scene.push(good('v2'))
    const later = await scene.push(good('v3'))
    const env = (await scene.github()).env('push', revision)
    const step = await scene.sync({ revision }, { env })
    expectResult(step, 'succeeded')
    expect([step.outputs.revision, warningsOf(step)]).toEqual([
      later,
      expect.stringContaining(`contains ${revision.slice(0, 7)}`),
    ])
    expectResult(
      await scene.sync({ revision, 'revision-match': 'exact', ...AT_ONCE }, { env }),
      'failed',
      /has overtaken/,
    )
  },
  { inPart: true },
)

scenario(
  "[main] in another repository than the workflow's, source-token proves that a later commit contains this one",
  async (scene) => {
    const revision = await scene.deployApp([good()], AUTO)
    await scene.push(good('v2'))
    const elsewhere = await scene.github('acme/application')
    elsewhere.readers.set(scene.repo.fullName, 'config-token')
    const options = { env: { ...elsewhere.env('push', 'c'.repeat(40)), ...NO_GIT } }
    expectResult(await scene.sync({ revision }, options), 'unknown', /"source-token" must be able to read/)
    expectResult(await scene.sync({ revision, 'source-token': 'config-token' }, options), 'succeeded')
  },
)

recorded(
  '[main] an old job that is run again moves nothing back, unless revision-match is exact',
  async (scene) => {
    const revision = await scene.deployApp([good()])
    const later = await scene.push(good('v2'))
    await scene.sync()
    const env = (await scene.github()).env('push', revision)
    const step = await scene.sync({ revision }, { env })
    expect(step.outputs).toMatchObject({ result: 'succeeded', revision: later, changed: 'false' })
    expect(warningsOf(step)).toContain('"revision-match: exact" would')
    expectResult(await scene.sync({ revision }, { env: NO_GIT }), 'unknown', /could move \w+ back/)
    expect(await scene.imageOf()).toBe('lab/ready:v2')
    expect((await scene.sync({ revision, 'revision-match': 'exact' }, { env })).outputs).toMatchObject({
      result: 'succeeded',
      revision,
    })
    expect(await scene.imageOf()).toBe('lab/ready:v1')
    expectResult(await scene.sync({ operation: 'wait', revision }), 'succeeded')
  },
)

recorded("the workflow's commit fails at once for an app that reads another repository", async (scene) => {
  await scene.deployApp([good()], AUTO)
  const revision = 'c'.repeat(40)
  const env = (await scene.github('acme/application')).env('push', revision)
  expectResult(await scene.sync({ revision, ...AT_ONCE }, { env }), 'failed', /reads another repository/)
})

slow("a checkout that has moved past the workflow's commit gets a warning", async (scene) => {
  const revision = await scene.deployApp([good()])
  await scene.repo.commit({ 'README.md': 'text' })
  const env = { ...(await scene.github()).env('push', revision), GITHUB_WORKSPACE: scene.repo.folder }
  expect(warningsOf(await scene.sync({ revision }, { env }))).toContain('the checkout has moved on')
})

recorded(
  '[main] rollback goes to history id 0, to the previous deployment or to a revision, and status shows it',
  async (scene) => {
    const first = await scene.deployApp([good()])
    const second = await scene.push(good('v2'))
    await scene.sync()
    const step = await scene.sync({ operation: 'rollback', 'rollback-to': 'id:0' })
    expect(step.outputs).toMatchObject({
      result: 'succeeded',
      revision: first,
      'rolled-back': 'true',
      changed: 'true',
    })
    expect(await scene.imageOf()).toBe('lab/ready:v1')

    const before = (await scene.get('app')).status.reconciledAt
    const status = await scene.sync({ operation: 'status' })
    expect(status.outputs).toMatchObject({ result: 'succeeded', revision: first, changed: 'false' })
    expect(status.report.targets[0].history).toMatchObject([
      { id: 0, revision: first },
      { id: 1, revision: second },
      // The server's rollback takes no mark.
      scene.isViaServer ? { id: 2, revision: first } : { id: 2, rollbackTo: 0 },
    ])
    expect([status.summary, (await scene.get('app')).status.reconciledAt]).toEqual([
      expect.stringContaining(scene.isViaServer ? first.slice(0, 7) : 'rollback to 0'),
      before,
    ])

    expect((await scene.sync({ operation: 'rollback' })).outputs.revision).toBe(first)
    expect((await scene.sync({ operation: 'rollback', 'rollback-to': 'id:1' })).outputs.revision).toBe(second)
    expect(
      (await scene.sync({ operation: 'rollback', 'rollback-to': first.slice(0, 8) })).outputs.revision,
    ).toBe(first)
    expectResult(
      await scene.sync({ operation: 'rollback', 'rollback-to': 'id:77' }),
      'failed',
      /It holds id:0/,
    )
  },
)

recorded(
  'rollback fails when its target is broken, and is refused under auto-sync or without a source',
  async (scene) => {
    await scene.push(broken())
    await scene.createApp()
    await scene.sync(SOON)
    await scene.push(good())
    await scene.sync()
    expectCrashDiagnosis(await scene.sync({ operation: 'rollback', ...SOON }))
    const { history } = (await scene.get('app')).status
    await scene.patch('app', scene.name, {
      status: { history: history.map((entry) => ({ ...entry, source: undefined })) },
    })
    expectResult(
      await scene.sync({ operation: 'rollback', 'rollback-to': 'id:1' }),
      'failed',
      /records no source/,
    )
    await scene.createApp(AUTO)
    expectResult(await scene.sync({ operation: 'rollback' }), 'failed', /auto-sync would undo/)
    expectResult(await scene.sync({ 'rollback-on-failure': true }), 'failed', /cannot work under auto-sync/)
  },
)

recorded(
  '[main] rollback-on-failure returns to what was live, overrides included, and stays red',
  async (scene) => {
    const revision = await scene.repo.commit(kustomized(good()))
    await scene.createApp()
    expectResult(await scene.sync({ images: 'lab/ready:pinned' }), 'succeeded')
    await scene.repo.commit(kustomized(good(), configMap('more')))
    const step = await scene.sync({ images: 'lab/ready=lab/crash:v2', 'rollback-on-failure': true, ...SOON })
    expectCrashDiagnosis(step)
    expect(step.outputs).toMatchObject({ 'rolled-back': 'true', revision })
    expect(step.report.targets[0].rollback).toMatchObject({ result: 'succeeded', proved: 'healthy' })
    expect([await scene.imageOf(), (await scene.get('app')).spec.source.kustomize.images]).toEqual([
      'lab/ready:pinned',
      ['lab/ready:pinned'],
    ])
  },
  { inPart: true },
)

recorded("rollback-on-failure after a timeout ends this run's operation first", async (scene) => {
  const revision = await scene.deployApp([good()])
  await scene.push(good('v2'), endlessHook)
  const step = await scene.sync({ 'rollback-on-failure': true, timeout: '20s' })
  expectResult(step, 'timed-out', /was rolled back/)
  expect(step.outputs).toMatchObject({ 'rolled-back': 'true', revision })
})

recorded(
  "rollback-on-failure leaves the app alone once another operation has followed this run's",
  async (scene) => {
    await scene.deployApp([good()])
    await scene.push(hook('PostSync', 'smoke', 'lab/ready:v1'), good('v2'))
    await scene.sync()
    await scene.push(deployment('web', 'lab/unready:v3'))
    const running = scene.start({ targets: scene.name, 'rollback-on-failure': true, timeout: '25s' })
    await running.logged('progressing')
    expectResult(await scene.sync({ wait: 'applied' }), 'succeeded')
    expectResult(await running.result, 'timed-out', /another operation has followed/)
    expect(await scene.imageOf()).toBe('lab/unready:v3')
  },
)

recorded(
  "rollback-on-failure leaves alone a hand-made operation, which inherits this run's mark",
  async (scene) => {
    await scene.deployApp([good()])
    const revision = await scene.push(deployment('web', 'lab/unready:v2'))
    const running = scene.start({ targets: scene.name, 'rollback-on-failure': true, timeout: '25s' })
    await until('its operation to end', async () => (await scene.get('app')).status.history.length === 2)
    await until('it to be at rest', async () => !(await scene.get('app')).operation)
    await scene.patch('app', scene.name, {
      operation: { initiatedBy: { username: 'ops' }, sync: { revision } },
    })
    expectResult(await running.result, 'timed-out', /another operation has followed/)
    expect(await scene.imageOf()).toBe('lab/unready:v2')
  },
)

recorded('[main] suspend twice and resume leaves the automated block as it was', async (scene) => {
  const automated = { prune: true, selfHeal: true, allowEmpty: true }
  await scene.deployApp([configMap('a')], { syncPolicy: { automated } })
  const run = async (operation) => (await scene.sync({ operation })).outputs.changed
  const block = async () => (await scene.get('app')).spec.syncPolicy?.automated
  expect([await run('resume'), await run('suspend'), await run('suspend'), await block()]).toEqual([
    'false',
    'true',
    'false',
    undefined,
  ])
  expect([await run('resume'), await block()]).toEqual(['true', automated])

  await run('suspend')
  await scene.patch('app', scene.name, { spec: { syncPolicy: { automated: { selfHeal: true } } } })
  expect([await run('resume'), await block()]).toEqual(['false', { selfHeal: true }])
})

recorded(
  'automated.enabled false counts as off',
  async (scene) => {
    await scene.deployApp([good()], { syncPolicy: { automated: { enabled: false, prune: true } } })
    for (const operation of ['suspend', 'resume'])
      expect((await scene.sync({ operation })).outputs).toMatchObject({
        result: 'succeeded',
        changed: 'false',
      })
    expect((await scene.get('app')).spec.syncPolicy.automated).toEqual({ enabled: false, prune: true })
  },
  hasConfirmations,
)

recorded(
  '[main] terminate ends a slow hook, leaves an idle app unchanged, and closes an orphaned Running state',
  async (scene) => {
    await scene.push(good(), endlessHook)
    await scene.createApp()
    await scene.sync({ wait: 'none' })
    await until('the hook', () => scene.get('job', 'migrate'))
    expect((await scene.sync({ operation: 'terminate' })).outputs).toMatchObject({
      result: 'succeeded',
      changed: 'true',
    })
    await scene.gone('job', 'migrate')
    expect((await scene.sync({ operation: 'terminate' })).outputs).toMatchObject({
      result: 'succeeded',
      changed: 'false',
    })

    await scene.patch('app', scene.name, {
      status: { operationState: { phase: 'Running', finishedAt: null } },
    })
    const [result, phase] = scene.isViaServer ? ['failed', 'Running'] : ['succeeded', 'Failed']
    expectResult(await scene.sync({ operation: 'terminate' }), result, /no operation behind it/)
    expect(await phaseOf(scene)).toBe(phase)
  },
)

recorded('on-conflict terminate ends the running operation and syncs', async (scene) => {
  await scene.push(good(), endlessHook)
  await scene.createApp()
  await scene.sync({ wait: 'none' })
  const revision = await scene.push(good('v2'))
  expect((await scene.sync({ 'on-conflict': 'terminate' })).outputs).toMatchObject({
    result: 'succeeded',
    revision,
  })
})

recorded(
  '[main] SIGINT with on-cancel terminate gives cancelled, a summary, and an ended operation',
  async (scene) => {
    await scene.push(good(), endlessHook)
    await scene.createApp()
    const running = scene.start({ targets: scene.name, 'on-cancel': 'terminate' })
    await running.logged('PreSync hook')
    running.process.kill('SIGINT')
    const step = await running.result
    expectResult(step, 'cancelled', /while waiting for/)
    expect(step.summary).toContain('Sync was cancelled')
    await until('the operation to end', async () => (await phaseOf(scene)) === 'Failed')
  },
  { alsoLive: true },
)

scenario("the post step ends a killed run's operation, and without on-cancel leaves it", async (scene) => {
  await scene.push(good(), endlessHook)
  await scene.createApp()
  for (const [choice, phase] of [
    ['terminate', 'Failed'],
    ['leave', 'Running'],
  ]) {
    const running = scene.start({ targets: scene.name, 'on-cancel': choice })
    await running.logged('PreSync hook')
    running.process.kill('SIGKILL')
    await running.result
    expect([(await running.post()).code, await phaseOf(scene)]).toEqual([0, phase])
  }
})

recorded('[main] delete waits until the app is gone, naming what holds it up', async (scene) => {
  await scene.deployApp([good(), configMap('held')])
  await scene.patch('ConfigMap', 'held', { metadata: { finalizers: ['example.com/hold'] } })
  const running = scene.start({ targets: scene.name, operation: 'delete' })
  await running.logged(`ConfigMap ${scene.name}/held to be deleted (held by the finalizers example.com/hold`)
  await scene.patch('ConfigMap', 'held', { metadata: { finalizers: null } })
  const step = await running.result
  expectResult(step, 'succeeded')
  // The server shows nothing of an Application that is gone.
  const action = scene.isViaServer ? 'unknown' : 'pruned'
  expect([actionsOf(step), await scene.get('app')]).toEqual([
    { 'ConfigMap/held': action, 'Deployment/web': action },
    undefined,
  ])
  expect((await scene.sync({ operation: 'delete' })).outputs).toMatchObject({
    result: 'succeeded',
    changed: 'false',
  })
})

for (const [cascade, image] of [
  ['orphan', 'lab/ready:v1'],
  ['background', undefined],
]) {
  recorded(`delete with cascade ${cascade}`, async (scene) => {
    await scene.deployApp([good()])
    await scene.patch('app', scene.name, {
      metadata: { finalizers: ['resources-finalizer.argocd.argoproj.io'] },
    })
    expectResult(await scene.sync({ operation: 'delete', cascade }), 'succeeded')
    expect([await scene.get('app'), await scene.imageOf()]).toEqual([undefined, image])
  })
}

for (const option of ['Prune', 'Delete']) {
  recorded(
    `${option}=confirm is blocked, with the resources`,
    async (scene) => {
      await scene.deployApp([
        good(),
        configMap('precious', {}, { 'argocd.argoproj.io/sync-options': `${option}=confirm` }),
      ])
      if (option === 'Prune') await scene.push(good())
      const step = await scene.sync({
        ...(option === 'Prune' ? { prune: true } : { operation: 'delete' }),
        ...AT_ONCE,
      })
      expectResult(step, 'blocked', new RegExp(`${option}=confirm.*precious`))
    },
    hasConfirmations,
  )
}

for (const [kind, spec] of [
  ['a manual', undefined],
  ['an auto-sync', AUTO],
]) {
  recorded(`[main] images on ${kind} app persist, and the verdict is about them`, async (scene) => {
    await scene.repo.commit(kustomized(good()))
    await scene.createApp(spec)
    await scene.sync()
    expectResult(await scene.sync({ images: 'lab/redy:v2' }), 'failed', /matches no image/)
    expectResult(
      await scene.sync({ images: 'lab/ready:v2', 'dry-run': true }),
      'failed',
      /cannot go with "dry-run"/,
    )
    expect(rowOf(await scene.sync({ images: 'lab/ready:v2' }), 'web')).toMatchObject({
      action: 'configured',
      images: ['lab/ready:v2'],
    })
    expect([(await scene.sync()).outputs.changed, await scene.imageOf()]).toEqual(['false', 'lab/ready:v2'])
    expectCrashDiagnosis(await scene.sync({ images: 'lab/ready=lab/crash:v3', ...SOON }))
  })
}

recorded('a rollback says that overrides stay in the spec', async (scene) => {
  await scene.repo.commit(kustomized(good()))
  await scene.createApp()
  await scene.sync()
  await scene.sync({ images: 'lab/ready:v2' })
  const step = await scene.sync({ operation: 'rollback' })
  expectResult(step, 'succeeded')
  expect([await scene.imageOf(), warningsOf(step)]).toEqual([
    'lab/ready:v1',
    expect.stringContaining('which the next sync deploys'),
  ])
})

recorded('wait behind the tip names what differs, since that could be drift', async (scene) => {
  const revision = await scene.deployApp([good(), configMap('a')])
  await scene.push(good(), configMap('a', { later: 'yes' }))
  expect(warningsOf(await scene.sync({ operation: 'wait', revision }))).toMatch(
    /differs from its tip in ConfigMap \S+\/a/,
  )
  await scene.cluster.delete(scene.ref('ConfigMap', 'a'), {})
  expectResult(await scene.sync({ operation: 'wait', revision }), 'failed', /\/a: it has been deleted/)
})

recorded('parameters set Helm values', async (scene) => {
  await scene.repo.commit(chartFiles('app', '1.0.0', 'lab/ready:v1'))
  await scene.createApp()
  expectResult(await scene.sync({ parameters: 'image=lab/ready:v2' }), 'succeeded')
  expect(await scene.imageOf()).toBe('lab/ready:v2')
  expectResult(await scene.sync({ images: 'lab/ready:v3' }), 'failed', /needs a Kustomize source/)
  await scene.repo.commit({ 'app/templates/bad.yaml': '{{ fail "no good" }}' })
  const step = await scene.sync({ parameters: 'password=hunter2 swordfish' })
  expectResult(step, 'failed', /no good/)
  expect(step.log + JSON.stringify(step.report)).not.toMatch(/hunter2|swordfish/)
})

recorded(
  'a dry run with resources validates just those, without retries, and says when it cannot',
  async (scene) => {
    const unknownKind = {
      apiVersion: 'example.com/v1',
      kind: 'Gadget',
      metadata: {
        name: 'g',
        annotations: { 'argocd.argoproj.io/sync-options': 'SkipDryRunOnMissingResource=true' },
      },
    }
    await scene.push(good(), configMap('a'), unknownKind)
    await scene.createApp({ syncPolicy: { retry: { limit: 5 } } })
    const step = await scene.sync({ 'dry-run': true, resources: 'Deployment/web' })
    expectResult(step, 'succeeded')
    expect([actionsOf(step), await scene.imageOf()]).toEqual([{ 'Deployment/web': 'created' }, undefined])
    expect((await scene.get('app')).status.operationState.operation.retry?.limit).toBeUndefined()
    expectResult(
      await scene.sync({ 'dry-run': true, resources: 'Gadget/g' }),
      'unknown',
      /inconclusive for Gadget/,
    )
  },
)

recorded('conditions appear in the report', async (scene) => {
  await scene.push(configMap('twice'), configMap('twice'))
  await scene.createApp()
  const step = await scene.sync({ operation: 'refresh', 'hard-refresh': true })
  expect(step.report.targets[0].conditions).toMatchObject([{ type: 'RepeatedResourceWarning' }])
  expect(step.summary).toContain('RepeatedResourceWarning')
})

recorded('[main] status fails for a resource that has drifted from the live revision', async (scene) => {
  await scene.deployApp([good()])
  await scene.patch('deployment', 'web', { spec: good('by-hand').spec })
  await scene.untilOutOfSync()
  expectResult(await scene.sync({ operation: 'status' }), 'failed', /Deployment \S+\/web has drifted from/)
})

recorded(
  'status behind the tip still judges the live workloads after a dry run or a selective sync',
  async (scene) => {
    const status = () => scene.sync({ operation: 'status' })
    await scene.push(broken(), configMap('a'))
    await scene.createApp()
    await scene.sync(SOON)
    await scene.push(good('v3'), configMap('a', { v: '2' }), deployment('new', 'lab/ready:v1'))
    await scene.sync({ 'dry-run': true })
    expectCrashDiagnosis(await status())
    expectResult(await scene.sync({ resources: 'Deployment/web' }), 'succeeded')
    expectResult(await status(), 'unknown', /a selective sync has applied part of/)
  },
)

recorded(
  'status behind the tip does not miss what only the tip has, and a rollback names what it leaves',
  async (scene) => {
    await scene.deployApp([good()])
    await scene.push(good(), deployment('new', 'lab/ready:v1'))
    await scene.untilOutOfSync()
    expectResult(await scene.sync({ operation: 'status' }), 'succeeded')
    await scene.sync()
    expect(warningsOf(await scene.sync({ operation: 'rollback' }))).toContain(
      `not pruned: Deployment ${scene.name}/new`,
    )
  },
)
