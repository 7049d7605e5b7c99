import { expect } from '@jest/globals'
import { configMap, deployment, hook, job } from '../../lab/fixtures.js'
import { chartFiles } from './support/charts.js'
import {
  AT_ONCE,
  expectResult,
  NO_GIT,
  recorded,
  rowOf,
  slow,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { AUTO, broken, good } from './support/shorthands.js'

const operationOf = async (scene) => (await scene.get('app')).status.operationState

/** Its values file lies outside the folder that its annotation names. */
async function withValuesOutside(scene, spec) {
  const values = (tag) => scene.repo.commit({ 'values.yaml': { image: `lab/ready:${tag}` } })
  await scene.repo.commit(chartFiles('app', '1.0.0', 'lab/ready:v0'))
  await values('v1')
  // Argo CD keeps a render only for a repository that is declared as Git.
  const metadata = {
    name: scene.name,
    namespace: 'argocd',
    labels: { 'argocd.argoproj.io/secret-type': 'repository' },
  }
  await scene.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata,
    stringData: { type: 'git', url: scene.repo.url },
  })
  const source = {
    repoURL: scene.repo.url,
    path: 'app',
    targetRevision: 'main',
    helm: { valueFiles: ['../values.yaml'] },
  }
  await scene.createApp({ source, ...spec })
  await scene.patch('app', scene.name, {
    metadata: { annotations: { 'argocd.argoproj.io/manifest-generate-paths': '.' } },
  })
  expectResult(await scene.sync(), 'succeeded')
  return { values }
}

for (const [kind, spec] of [
  ['a manual', {}],
  ['an auto-sync', AUTO],
]) {
  recorded(
    `under manifest-generate-paths, ${kind} app gets a values file from outside them`,
    async (scene) => {
      const { values } = await withValuesOutside(scene, spec)
      await values('v2')
      expectResult(await scene.sync(), 'succeeded')
      expect(await scene.imageOf()).toBe('lab/ready:v2')
      await scene.repo.commit({ 'README.md': 'Nothing that it reads.' })
      expectResult(await scene.sync(), 'succeeded')
    },
  )
}

recorded(
  'under manifest-generate-paths, neither status nor a rollback is green on a borrowed render',
  async (scene) => {
    const { values } = await withValuesOutside(scene, {})
    const revision = await values('v2')
    await scene.patch('app', scene.name, {
      metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } },
    })
    await until('Argo CD to call it synced', async () => {
      const { sync } = (await scene.get('app')).status
      return sync.revision === revision && sync.status === 'Synced'
    })
    const BORROWED = /serves the render of \w+ for \w+, though Deployment \S*web differs/
    expectResult(await scene.sync({ operation: 'status' }), 'failed', BORROWED)
    expectResult(await scene.sync(), 'succeeded')
    expectResult(await scene.sync({ operation: 'rollback' }), 'failed', BORROWED)
    expect(await scene.imageOf()).toBe('lab/ready:v2')
  },
  // Argo CD's cache of renders goes by the cluster's kinds, which other scenarios add to.
  { alone: true },
)

recorded('a commit that changes only a hook is not green until the hook has run', async (scene) => {
  const migrate = (tag) => hook('PreSync', 'migrate', `lab/ready:${tag}`)
  await scene.deployApp([configMap('a')], AUTO)
  await scene.push(configMap('a'), migrate('v1'))
  expectResult(
    await scene.sync({ operation: 'wait' }),
    'blocked',
    /the hook Job \S*migrate has changed.*has not run/,
  )
  expectResult(await scene.sync({ operation: 'status' }), 'blocked', /has not run/)
  expect(rowOf(await scene.sync(), 'migrate').hook).toBe('PreSync')

  const { startedAt } = await operationOf(scene)
  await scene.repo.commit({ 'README.md': 'Nothing that it reads.' })
  expectResult(await scene.sync(), 'succeeded', /no changes/)
  expect((await operationOf(scene)).startedAt).toBe(startedAt)

  await scene.push(configMap('a'), hook('PreSync', 'migrate', 'lab/fail:v2'))
  expectResult(await scene.sync({ 'retry-limit': 0 }), 'failed', /PreSync hook Job/)
})

slow('where nothing can render an app that has hooks, sync runs them and wait is unknown', async (scene) => {
  const migrate = (tag) => hook('PreSync', 'migrate', `lab/ready:${tag}`)
  await scene.deployApp([configMap('a'), migrate('v1')], AUTO)
  await scene.push(configMap('a'), migrate('v2'))
  expectResult(
    await scene.sync({ operation: 'wait' }, { env: NO_GIT }),
    'unknown',
    /whether a hook has changed/,
  )
  expectResult(await scene.sync({}, { env: NO_GIT }), 'succeeded')
  expect((await scene.get('job', 'migrate')).spec.template.spec.containers[0].image).toBe('lab/ready:v2')
})

recorded('after a dry run, auto-sync still deploys that revision', async (scene) => {
  await scene.deployApp([good('v1')], AUTO)
  await scene.push(good('v2'))
  const step = await scene.sync({ 'dry-run': true })
  expectResult(step, 'succeeded')
  expect([step.outputs.changed, warningsOf(step), await scene.imageOf()]).toEqual([
    'true',
    '',
    'lab/ready:v1',
  ])
  expectResult(await scene.sync({ operation: 'wait', ...SOON }), 'succeeded')
  expect(await scene.imageOf()).toBe('lab/ready:v2')
})

recorded('a dry run keeps the record of a failed sync', async (scene) => {
  await scene.deployApp([configMap('a')])
  await scene.push(configMap('a'), hook('PostSync', 'smoke', 'lab/fail:v1'))
  expectResult(await scene.sync(), 'failed', /PostSync hook/)
  expectResult(await scene.sync({ 'dry-run': true }), 'succeeded')
  expectResult(await scene.sync({ operation: 'rollback', 'dry-run': true }), 'succeeded')
  expectResult(await scene.sync({ operation: 'wait', ...AT_ONCE }), 'failed', /PostSync hook/)
})

recorded('a rollback that is run again stays, and resume warns of what it brings back', async (scene) => {
  await scene.deployApp([good('v0')], AUTO)
  for (const tag of ['v1', 'v2']) {
    await scene.push(good(tag))
    expectResult(await scene.sync(), 'succeeded')
  }
  expectResult(await scene.sync({ operation: 'suspend' }), 'succeeded')
  expectResult(await scene.sync({ operation: 'rollback' }), 'succeeded', /was rolled back/)
  const again = await scene.sync({ operation: 'rollback' })
  expectResult(again, 'succeeded', /already rolled back .* stays there/)
  expect([again.outputs.changed, await scene.imageOf()]).toEqual(['false', 'lab/ready:v1'])
  expect(warningsOf(await scene.sync({ operation: 'resume' }))).toMatch(
    /will deploy \w+ again, which was rolled back/,
  )
})

recorded('last-good is unknown for a token that cannot note failures, and changes nothing', async (scene) => {
  await scene.deployApp([good('v1')])
  await scene.push(good('v2'))
  await scene.sync()
  const step = await scene.sync({
    ...scene.viaServer('deployer'),
    operation: 'rollback',
    'rollback-to': 'last-good',
  })
  expectResult(step, 'unknown', /cannot tell which deployments failed.*applications, update/)
  expect(await scene.imageOf()).toBe('lab/ready:v2')
})

recorded(
  'through the server, the log of a pod that uses a Secret is shown only under logs: true',
  async (scene) => {
    const container = { envFrom: [{ secretRef: { name: 'db' } }] }
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'db' },
      stringData: { file: 'licence: hunter2' },
    }
    await scene.push(
      secret,
      deployment('web', 'lab/crash:v1', { env: { LOG: 'bad licence hunter2' }, container }),
    )
    await scene.createApp()
    const run = (inputs) => scene.sync({ ...SOON, ...inputs })
    const hidden = await run(scene.viaServer())
    expectResult(hidden, 'failed', /exits with code 1/)
    expect(hidden.log).toMatch(
      /Its log is not shown.*Secret db.*kubectl logs -n \S+ web-\S+ -c api.*"logs: true"/,
    )
    expect(hidden.log + hidden.summary + JSON.stringify(hidden.report)).not.toContain('bad licence')
    expect((await run({ ...scene.viaServer(), logs: true })).summary).toContain('bad licence')
    expect((await run({})).summary).toContain('bad licence ***')
    await scene.push(broken())
    expect((await run({ ...scene.viaServer(), prune: true })).summary).toContain('DATABASE_URL is not set')
  },
)

recorded(
  'a diff through the server of a source that does not build names the cause at its first request',
  async (scene) => {
    await scene.deployApp([good('v1')])
    await scene.repo.commit({ 'app/kustomization.yaml': { resources: ['all.yaml', 'absent.yaml'] } })
    const step = await scene.sync({ ...scene.viaServer(), operation: 'diff', timeout: '20s' })
    expectResult(step, 'failed', /kustomize could not build app: 'absent\.yaml'.*no such file/)
  },
)

slow(
  'through the server, a Job that deletes itself at once is green if it completes, and only then',
  async (scene) => {
    const once = (image) => job('once', image, { spec: { ttlSecondsAfterFinished: 0 } })
    await scene.push(once('lab/slow:v1'))
    await scene.createApp()
    expectResult(await scene.sync({ ...scene.viaServer(), ...SOON }), 'succeeded')
    await scene.push(once('lab/fail:v2'))
    expectResult(await scene.sync({ ...scene.viaServer(), ...SOON }), 'failed')
  },
)

recorded('a false or empty value in valuesObject is a change to sync and to await', async (scene) => {
  const idle = configMap('idle', { on: '{{ .Values.on }}' })
  await scene.repo.commit(chartFiles('chart', '1.0.0', 'lab/ready:v1', { 'idle.yaml': idle }))
  const valuesObject = { on: true, count: 0, text: '', list: [], map: {}, deep: { list: [false, {}] } }
  await scene.createApp({
    source: { repoURL: scene.repo.url, path: 'chart', targetRevision: 'main', helm: { valuesObject } },
  })
  expectResult(await scene.sync(), 'succeeded')

  await scene.patch('app', scene.name, { spec: { source: { helm: { valuesObject: { on: false } } } } })

  expectResult(await scene.sync(), 'succeeded')
  expect((await scene.get('cm', 'idle')).data).toEqual({ on: 'false' })
  expectResult(await scene.sync({ operation: 'wait' }), 'succeeded')
})
