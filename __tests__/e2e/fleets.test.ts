import { expect } from '@jest/globals'
import { startApiProxy } from '../../lab/api-proxy.js'
import { application, configMap, deployment, hook } from '../../lab/fixtures.js'
import {
  AT_ONCE,
  expectCrashDiagnosis,
  expectResult,
  lab,
  rowOf,
  scenario,
  recorded,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { AUTO } from './support/shorthands.js'

const hasSets = { when: lab.argocd.isNewest }
const childApp = (scene, path, spec = AUTO) =>
  application(`${scene.name}-${path}`, scene.repo.url, scene.name, {
    source: { repoURL: scene.repo.url, path, targetRevision: 'main' },
    ...spec,
  })

const APPLICATIONS = { apiGroups: ['argoproj.io'], resources: ['applications'] }
const reader = (scene, ...more) =>
  scene.userWith([['argocd', [{ ...APPLICATIONS, verbs: ['get', 'list', 'watch'] }, ...more]]])

function applicationSet(scene, spec = {}) {
  const { metadata, spec: template } = childApp(scene, '{{path.basename}}')
  const generators = [{ git: { repoURL: scene.repo.url, revision: 'main', directories: [{ path: '*' }] } }]
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: scene.name, namespace: 'argocd' },
    spec: { generators, template: { metadata: { name: metadata.name }, spec: template }, ...spec },
  }
}

recorded(
  '[main] an app of apps reports its tree at one revision, and fails with a broken grandchild',
  async (scene) => {
    await scene.repo.commit({
      'child/app.yaml': childApp(scene, 'leaf'),
      'leaf/web.yaml': deployment('web', 'lab/ready:v1'),
    })
    await scene.deployApp([childApp(scene, 'child')])
    const revision = await scene.repo.commit({ 'leaf/web.yaml': deployment('web', 'lab/ready:v2') })
    const step = await scene.sync()
    expect(step.report.targets).toMatchObject([
      { revision, children: [{ revision, children: [{ revision, result: 'succeeded' }] }] },
    ])
    expect(await scene.imageOf()).toBe('lab/ready:v2')

    await scene.repo.commit({ 'leaf/web.yaml': deployment('web', 'lab/crash:v3') })
    expectResult(
      await scene.sync(SOON),
      'failed',
      new RegExp(`exits with code 1.*in Application argocd/${scene.name}-leaf`),
    )
    expectResult(await scene.sync({ recursive: false }), 'succeeded')
    const ignoring = await scene.sync({ 'ignore-resources': `Application/${scene.name}-child` })
    expect([ignoring.outputs.result, rowOf(ignoring, `${scene.name}-child`).message]).toEqual([
      'succeeded',
      expect.stringContaining('ignored'),
    ])
  },
  { inPart: true },
)

recorded('[main] a parent that manages itself finishes', async (scene) => {
  await scene.deployApp([application(scene.name, scene.repo.url, scene.name), configMap('a')])
  expect((await scene.sync()).report.targets).toMatchObject([{ result: 'succeeded', children: [] }])
})

recorded('two apps that manage each other finish', async (scene) => {
  await scene.repo.commit({ 'one/app.yaml': childApp(scene, 'two'), 'two/app.yaml': childApp(scene, 'one') })
  await scene.apply(childApp(scene, 'one'), childApp(scene, 'two'))
  expectResult(await scene.run({ targets: `${scene.name}-one ${scene.name}-two` }), 'succeeded')
})

recorded('a suspended child gets a row, and its parent succeeds', async (scene) => {
  await scene.repo.commit({ 'child/web.yaml': deployment('web', 'lab/ready:v1') })
  await scene.deployApp([childApp(scene, 'child')])
  await scene.patch('app', `${scene.name}-child`, {
    metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } },
  })
  await scene.repo.commit({ 'child/web.yaml': deployment('web', 'lab/crash:v2') })
  const step = await scene.sync()
  expectResult(step, 'succeeded')
  expect(rowOf(step, `${scene.name}-child`)).toMatchObject({
    health: 'suspended',
    message: expect.stringContaining('suspended'),
  })
})

recorded(
  '[main] a manually synced child that is out of sync blocks, unless it is a target too',
  async (scene) => {
    await scene.repo.commit({ 'child/web.yaml': deployment('web', 'lab/ready:v1') })
    await scene.push(childApp(scene, 'child', {}))
    await scene.createApp()
    expectResult(
      await scene.sync({ prune: true, force: true, ...AT_ONCE }),
      'blocked',
      `${scene.name}-child: it is synced manually`,
    )
    expect(await scene.imageOf()).toBeUndefined()
    expectResult(await scene.run({ targets: `${scene.name}, ${scene.name}-child` }), 'succeeded')
  },
)

const withImage = (scene, image, spec = AUTO) =>
  childApp(scene, 'child', {
    ...spec,
    source: {
      repoURL: scene.repo.url,
      path: 'child',
      targetRevision: 'main',
      kustomize: { images: [`app=${image}`] },
    },
  })
const KUSTOMIZED = {
  'child/web.yaml': deployment('web', 'app'),
  'child/kustomization.yaml': 'resources: [web.yaml]',
}

recorded('[main] a child is judged on the spec that its parent has yet to give it', async (scene) => {
  await scene.repo.commit(KUSTOMIZED)
  await scene.deployApp([withImage(scene, 'lab/ready:v1')], AUTO)
  const targets = `${scene.name}-child`
  const revision = await scene.push(withImage(scene, 'lab/ready:v2'))
  expect((await scene.run({ targets, revision })).outputs).toMatchObject({
    result: 'succeeded',
    changed: 'true',
  })
  expect(await scene.imageOf()).toBe('lab/ready:v2')
  await scene.push(withImage(scene, 'lab/crash:v3'))
  expectCrashDiagnosis(await scene.run({ targets, operation: 'wait', ...SOON }))
  await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [absent.yaml]' })
  expectResult(await scene.run({ targets, ...AT_ONCE }), 'failed', /is configured by .*could not/s)
})

recorded(
  "a manual parent's unsynced change to a target blocks, unless it is a target or ignored",
  async (scene) => {
    await scene.repo.commit(KUSTOMIZED)
    await scene.deployApp([withImage(scene, 'lab/ready:v1')])
    const targets = `${scene.name}-child`
    await scene.push(withImage(scene, 'lab/ready:v1'), configMap('unrelated'))
    expectResult(await scene.run({ targets }), 'succeeded')
    await scene.push(withImage(scene, 'lab/ready:v2'))
    expectResult(await scene.run({ targets }), 'blocked', /its change to Application \S+-child is not synced/)
    expectResult(await scene.run({ targets, images: 'app=lab/ready:hand' }), 'blocked')
    expectResult(await scene.run({ targets, 'ignore-resources': `Application/${scene.name}` }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v1')
    expectResult(await scene.run({ targets: `${targets}, ${scene.name}`, recursive: false }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
  },
)

recorded('an override under a manual parent is a warning, and holds up no later run', async (scene) => {
  await scene.repo.commit(KUSTOMIZED)
  await scene.deployApp([withImage(scene, 'lab/ready:v1')])
  const targets = `${scene.name}-child`
  expectResult(await scene.run({ targets, images: 'app=lab/ready:hand' }), 'succeeded')
  await scene.repo.commit({ 'README.md': 'moves the tip' })
  const step = await scene.run({ targets, operation: 'wait' })
  expectResult(step, 'succeeded')
  expect(warningsOf(step)).toContain('could hide a change to it in Git')
})

recorded('a child waits for its parent to get through a commit that has been reverted', async (scene) => {
  await scene.repo.commit(KUSTOMIZED)
  await scene.deployApp([withImage(scene, 'lab/ready:v1')], AUTO)
  await scene.push(withImage(scene, 'lab/ready:v2'), hook('PreSync', 'gate', 'lab/unready:v1'))
  await scene.sync({ operation: 'refresh' })
  await until('the hook', () => scene.get('job', 'gate'))
  await scene.push(withImage(scene, 'lab/ready:v1'))
  const running = scene.start({ targets: `${scene.name}-child` })
  await running.logged('to get through an earlier commit')
  await scene.finishPodOf('gate')
  const step = await running.result
  expectResult(step, 'succeeded')
  expect([step.log, await scene.imageOf()]).toEqual([
    expect.stringContaining('an earlier commit'),
    'lab/ready:v1',
  ])
})

recorded("a parent's sync that keeps failing fails the child that it has yet to change", async (scene) => {
  await scene.repo.commit(KUSTOMIZED)
  await scene.deployApp([withImage(scene, 'lab/ready:v1')], AUTO)
  await scene.push(withImage(scene, 'lab/ready:v2'), hook('PreSync', 'migrate', 'lab/fail:v1'))
  expectResult(
    await scene.run({ targets: `${scene.name}-child`, ...SOON }),
    'failed',
    /its sync keeps failing/,
  )
})

recorded('a sync that may patch only the child waits for its parent to reach the commit', async (scene) => {
  await scene.repo.commit(KUSTOMIZED)
  await scene.deployApp([withImage(scene, 'lab/ready:v1')], AUTO)
  const targets = `${scene.name}-child`
  const kubeconfig = await reader(scene, { ...APPLICATIONS, verbs: ['patch'], resourceNames: [targets] })
  await scene.push(withImage(scene, 'lab/ready:v2'))
  const running = scene.start({ targets, kubeconfig })
  await running.logged('which configures it, to reach')
  await scene.sync({ operation: 'refresh' })
  expectResult(await running.result, 'succeeded')
  expect(await scene.imageOf()).toBe('lab/ready:v2')
})

recorded('a read-only wait for a child also waits for its parent to reach the commit', async (scene) => {
  await scene.repo.commit(KUSTOMIZED)
  await scene.deployApp([withImage(scene, 'lab/ready:v1')], AUTO)
  const targets = `${scene.name}-child`
  const revision = await scene.push(withImage(scene, 'lab/ready:v2'))
  await scene.run({ targets, operation: 'refresh' })
  const waiting = scene.start({ targets, operation: 'wait', revision, kubeconfig: await reader(scene) })
  await waiting.logged('which configures it, to reach')
  await scene.sync({ operation: 'refresh' })
  expectResult(await waiting.result, 'succeeded')
  expect(await scene.imageOf()).toBe('lab/ready:v2')
})

recorded(
  'an Application gets the values that its ApplicationSet reads from this commit',
  async (scene) => {
    await scene.repo.commit({ ...KUSTOMIZED, 'settings.yaml': { image: 'lab/ready:v1' } })
    const { metadata, spec } = withImage(scene, '{{image}}')
    const git = { repoURL: scene.repo.url, revision: 'main', files: [{ path: 'settings.yaml' }] }
    await scene.apply(
      applicationSet(scene, { generators: [{ git }], template: { metadata: { name: metadata.name }, spec } }),
    )
    expectResult(await scene.run({ targets: `appset/${scene.name}` }), 'succeeded')
    await scene.repo.commit({ 'settings.yaml': { image: 'lab/ready:v2' } })
    expectResult(await scene.run({ targets: metadata.name }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
  },
  hasSets,
)

recorded('a change that a self-healing parent would revert is refused', async (scene) => {
  await scene.repo.commit({ 'child/a.yaml': configMap('a') })
  await scene.deployApp([childApp(scene, 'child')], { syncPolicy: { automated: { selfHeal: true } } })
  expectResult(
    await scene.run({ operation: 'suspend', targets: `${scene.name}-child` }),
    'failed',
    /its parent.*would revert/,
  )
})

recorded(
  'an ApplicationSet stands for its Applications, also those that a commit adds',
  async (scene) => {
    await scene.repo.commit({ 'one/web.yaml': deployment('one', 'lab/ready:v1') })
    await scene.apply(applicationSet(scene))
    const targets = `appset/${scene.name}`
    expectResult(await scene.run({ targets }), 'succeeded', /its 1 Application succeeded/)
    const waiting = scene.start({ operation: 'wait', targets: `${scene.name}-three` })
    await waiting.logged('waiting for an ApplicationSet to create it')

    await scene.repo.commit({
      'two/web.yaml': deployment('two', 'lab/crash:v1'),
      'three/web.yaml': deployment('three', 'lab/ready:v1'),
    })
    const step = await scene.run({ targets, ...SOON })
    expectResult(step, 'failed', new RegExp(`exits with code 1.*${scene.name}-two`))
    expect(step.report.targets[0].children.map(({ result }) => result).sort()).toEqual([
      'failed',
      'succeeded',
      'succeeded',
    ])
    expectResult(await waiting.result, 'succeeded')
  },
  hasSets,
)

recorded(
  'what an ApplicationSet would revert is refused, until it is told to leave it',
  async (scene) => {
    await scene.repo.commit({ 'one/a.yaml': configMap('a'), 'one/kustomization.yaml': 'resources: [a.yaml]' })
    await scene.apply(applicationSet(scene))
    await scene.run({ targets: `appset/${scene.name}` })
    const targets = `${scene.name}-one`
    for (const inputs of [{ operation: 'suspend' }, { images: 'lab/ready:v2' }])
      expectResult(await scene.run({ targets, ...inputs }), 'failed', /ApplicationSet \S+ would revert/)
    expectResult(await scene.run({ targets, operation: 'delete' }), 'failed', /would create it again/)

    const leaving = {
      ignoreApplicationDifferences: [{ jsonPointers: ['/spec/syncPolicy'] }],
      preservedFields: { annotations: ['gitops-sync/suspended-automation'] },
    }
    await scene.apply(applicationSet(scene, leaving))
    expectResult(await scene.run({ targets, operation: 'suspend' }), 'succeeded')
    await scene.run({ targets: `appset/${scene.name}`, operation: 'refresh' })
    expect((await scene.get('app', targets)).spec.syncPolicy?.automated).toBeUndefined()
    expect((await scene.run({ targets, operation: 'resume' })).outputs.changed).toBe('true')
  },
  hasSets,
)

recorded(
  'last-good works under an ApplicationSet that preserves the notes, and is unknown under one that does not',
  async (scene) => {
    const { spec } = applicationSet(scene)
    const template = { ...spec.template, spec: { ...spec.template.spec, syncPolicy: undefined } }
    const regenerate = async (more) => {
      await scene.apply(applicationSet(scene, { template, ...more }))
      await scene.run({ targets: `appset/${scene.name}`, operation: 'refresh' })
    }
    const targets = `${scene.name}-one`
    const deploy = async (image) => {
      await scene.repo.commit({ 'one/web.yaml': deployment('web', image) })
      return (await scene.run({ targets, ...SOON })).outputs.result
    }
    await scene.repo.commit({ 'one/web.yaml': deployment('web', 'lab/ready:v0') })
    await regenerate({ preservedFields: { annotations: ['gitops-sync/failed'] } })
    expect([
      await deploy('lab/ready:v1'),
      await deploy('lab/crash:v2'),
      await deploy('lab/crash:v3'),
    ]).toEqual(['succeeded', 'failed', 'failed'])
    const lastGood = { targets, operation: 'rollback', 'rollback-to': 'last-good' }
    const step = await scene.run(lastGood)
    expect([step.outputs.result, warningsOf(step), await scene.imageOf()]).toEqual([
      'succeeded',
      '',
      'lab/ready:v1',
    ])
    expect(step.summary).toContain('- Image `lab/ready`: `lab/crash:v3` → `v1`')

    await regenerate()
    expectResult(await scene.run(lastGood), 'unknown', /preservedFields/)
  },
  hasSets,
)

recorded("retry-limit bounds the wait for a child's retries", async (scene) => {
  const retry = { limit: 5, backoff: { duration: '1h', maxDuration: '1h' } }
  await scene.repo.commit({ 'child/web.yaml': deployment('web', 'lab/ready:v1') })
  await scene.deployApp([childApp(scene, 'child', { syncPolicy: { automated: {}, retry } })])
  await scene.repo.commit({
    'child/web.yaml': [deployment('web', 'lab/ready:v2'), hook('PreSync', 'migrate', 'lab/fail:v1')],
  })
  expectResult(
    await scene.sync({ 'retry-limit': 0, ...AT_ONCE }),
    'failed',
    /PreSync hook Job \S+\/migrate: .*attempt 1 of 6 failed/,
  )
})

recorded(
  'a selector also covers the Application that this commit adds to a set',
  async (scene) => {
    await scene.repo.commit({ 'one/web.yaml': deployment('one', 'lab/ready:v1') })
    const set = applicationSet(scene)
    set.spec.template.metadata.labels = { fleet: scene.name }
    await scene.apply(set)
    expectResult(await scene.run({ targets: `appset/${scene.name}` }), 'succeeded')
    await scene.repo.commit({ 'two/web.yaml': deployment('two', 'lab/crash:v1') })
    const step = await scene.run({ selector: `fleet=${scene.name}`, ...SOON })
    expectResult(step, 'failed', /1 of 2 targets did not succeed.*two.*exits with code 1/)
  },
  hasSets,
)

recorded(
  "a set's invalid Application fails the set, and does not hold up its valid one",
  async (scene) => {
    const settings = (project, image) => ({ project, image })
    await scene.repo.commit({
      ...KUSTOMIZED,
      'settings/good.yaml': settings('default', 'lab/ready:v1'),
    })
    const { spec } = withImage(scene, '{{image}}', { ...AUTO, project: '{{project}}' })
    const git = { repoURL: scene.repo.url, revision: 'main', files: [{ path: 'settings/*.yaml' }] }
    const template = { metadata: { name: `${scene.name}-{{project}}` }, spec }
    await scene.apply(applicationSet(scene, { generators: [{ git }], template }))
    expectResult(await scene.run({ targets: `appset/${scene.name}` }), 'succeeded')
    await scene.repo.commit({
      'settings/good.yaml': settings('default', 'lab/ready:v2'),
      'settings/bad.yaml': settings('absent', 'lab/ready:v2'),
    })
    expectResult(await scene.run({ targets: `${scene.name}-default` }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
    expectResult(await scene.run({ targets: `appset/${scene.name}` }), 'failed', /project absent/)
  },
  hasSets,
)

recorded(
  "ignore-resources leaves out a set's members, and a set with none that count proves nothing",
  async (scene) => {
    await scene.repo.commit({ 'README.md': 'text' })
    await scene.apply(applicationSet(scene))
    const run = (inputs) => scene.run({ targets: `appset/${scene.name}`, ...SOON, ...inputs })
    expectResult(await run({}), 'failed', /generates no Application/)
    const empty = await run({ 'if-no-targets': 'succeed' })
    expectResult(empty, 'succeeded')
    expect(empty.report.targets[0].proved).toBe('nothing')

    await scene.repo.commit({
      'good/web.yaml': deployment('good', 'lab/ready:v1'),
      'bad/web.yaml': deployment('bad', 'lab/crash:v1'),
    })
    const step = await run({ 'ignore-resources': 'Application/*-bad' })
    expectResult(step, 'succeeded', /its 1 Application succeeded/)
    expect(rowOf(step, `${scene.name}-bad`).message).toBe('ignored by "ignore-resources"')
    expectResult(await run({ 'ignore-resources': 'Application/*' }), 'failed', /leaves out all/)
  },
  hasSets,
)

recorded('a selector that matches nothing fails, unless if-no-targets allows it', async (scene) => {
  const selector = `fleet=${scene.name}`
  expectResult(await scene.run({ selector }), 'failed', /matches no Application/)
  expectResult(await scene.run({ selector, 'if-no-targets': 'succeed' }), 'succeeded')
})

scenario(
  '[main] one broken target of ten fails the step and hides no other, over one watch for each kind',
  async (scene) => {
    const names = Array.from({ length: 10 }, (_, index) => `n${index}`)
    await scene.repo.commit(
      Object.fromEntries(
        names.map((name) => [
          `${name}/web.yaml`,
          deployment(name, name === 'n4' ? 'lab/crash:v1' : 'lab/ready:v1'),
        ]),
      ),
    )
    for (const app of names.map((name) => childApp(scene, name, {})))
      await scene.apply({ ...app, metadata: { ...app.metadata, labels: { fleet: scene.name } } })
    const proxy = await startApiProxy(scene.isViaServer ? { ...lab, server: lab.argocd.server } : lab)
    const access = scene.isViaServer
      ? { ...scene.viaServer(), 'argocd-server': proxy.server }
      : { kubeconfig: proxy.kubeconfig }
    const step = await scene.run({ ...access, selector: `fleet=${scene.name}`, ...SOON })
    proxy.close()
    expectResult(step, 'failed', /1 of 10 targets did not succeed.*n4/)
    expect(step.report.targets.filter(({ result }) => result === 'succeeded')).toHaveLength(9)
    expect(step.summary.match(/^\| `Application/gm)).toHaveLength(10)
    const watched = new Set(
      proxy.exchanges
        .filter(({ isWatch }) => isWatch)
        .map(({ path }) => path.replace(/&resourceVersion=\d+/, '')),
    )
    if (scene.isViaServer)
      return expect([...watched].filter((path) => path.includes('/applications?'))).toHaveLength(1)
    expect([...watched].map((path) => /(\w+)\?/.exec(path)[1]).sort()).toEqual([
      'applications',
      'deployments',
      'events',
      'pods',
      'replicasets',
    ])
  },
)

recorded(
  'a RollingSync set keeps its order: a broken stage leaves the next alone',
  async (scene) => {
    await scene.repo.commit({
      'one/web.yaml': deployment('one', 'lab/crash:v1'),
      'two/web.yaml': deployment('two', 'lab/ready:v1'),
    })
    const steps = ['one', 'two'].map((stage) => ({
      matchExpressions: [{ key: 'stage', operator: 'In', values: [stage] }],
    }))
    const set = applicationSet(scene, { strategy: { type: 'RollingSync', rollingSync: { steps } } })
    set.spec.template.metadata.labels = { stage: '{{path.basename}}' }
    await scene.apply(set)
    expectResult(
      await scene.run({ targets: `appset/${scene.name}`, timeout: '40s', ...SOON }),
      'failed',
      /exits with code 1/,
    )
    expect(await scene.imageOf('two')).toBeUndefined()
  },
  hasSets,
)

recorded("a read-only wait holds a child that follows HEAD to its parent's commit", async (scene) => {
  const source = { repoURL: scene.repo.url, path: 'child', targetRevision: 'HEAD' }
  await scene.repo.commit({ 'child/web.yaml': deployment('web', 'lab/ready:v1') })
  await scene.deployApp([childApp(scene, 'child', { ...AUTO, source })])
  const revision = await scene.repo.commit({ 'child/web.yaml': deployment('web', 'lab/ready:v2') })
  await scene.sync({ operation: 'refresh' })
  const kubeconfig = await reader(scene)
  const waiting = scene.start({ operation: 'wait', targets: scene.name, revision, kubeconfig })
  await waiting.logged('waiting for its source to reach')
  await scene.run({ operation: 'refresh', targets: `${scene.name}-child` })
  expect((await waiting.result).report.targets).toMatchObject([
    { result: 'succeeded', children: [{ revision }] },
  ])
})
