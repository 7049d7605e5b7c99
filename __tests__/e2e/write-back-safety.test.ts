import { expect } from '@jest/globals'
import { stringify } from 'yaml'
import { openProject } from '../../lab/argocd.js'
import { installCrds, schemalessCrd } from '../../lab/crds.js'
import { application, deployment, workload } from '../../lab/fixtures.js'
import { CHART, configRepository, overlay, OVERLAYS } from './support/config-repository.js'
import { expectResult, recorded, slow, SOON, until, warningsOf } from './support/scenario.js'
import { AUTO } from './support/shorthands.js'

const FILE = 'app/kustomization.yaml'
const DEPLOY = { images: 'lab/ready:v2' }
const CRASH = { images: 'lab/ready=lab/crash:v2', 'rollback-on-failure': 'true', ...SOON }

/** An Application for each of these sources, named after its key. */
async function deployed(scene, files, sources, spec = {}) {
  const config = await configRepository(scene, files)
  const names = Object.keys(sources).map((it) => `${scene.name}-${it}`)
  await Promise.all(
    Object.values(sources).map((source, index) => config.deployApp({ ...spec, source }, names[index])),
  )
  return { config, names }
}

recorded('a deploy to dev does not reach production through the values that both read', async (scene) => {
  const helm = (releaseName) => ({
    path: 'chart',
    helm: { releaseName, valueFiles: ['all.yaml', `${releaseName}.yaml`], ignoreMissingValueFiles: true },
  })
  const files = {
    ...CHART,
    'chart/templates/web.yaml': stringify(
      deployment('{{ .Release.Name }}', '{{ .Values.image.repository }}:{{ .Values.image.tag }}'),
      { lineWidth: 0 },
    ),
    'chart/all.yaml': 'image:\n  tag: v1\n',
  }
  const {
    config,
    names: [dev, prod],
  } = await deployed(scene, files, { dev: helm('dev'), prod: helm('prod') }, AUTO)
  const tags = async () => {
    expectResult(await scene.sync({ targets: prod }), 'succeeded')
    return Promise.all(['dev', 'prod'].map(async (it) => (await scene.imageOf(it)).split(':')[1]))
  }
  const run = (inputs) => config.run({ ...scene.viaServer('reader'), targets: dev, ...inputs })
  expectResult(await run(DEPLOY), 'succeeded')
  expect([await config.filesOf('main'), await tags()]).toEqual([['chart/dev.yaml'], ['v2', 'v1']])
  expectResult(await run({ operation: 'rollback' }), 'succeeded', /went back to lab\/ready:v1/)
  expect(await scene.repo.git('diff', '--name-only', 'main~2', 'main')).toBe('')

  await scene.patch('app', dev, { spec: { source: { helm: { valueFiles: ['all.yaml'] } } } })
  const tip = await config.tip()
  expectResult(await run(DEPLOY), 'failed', `${prod}: lab/ready:v1 -> lab/ready:v2`)
  const dry = await run({ ...DEPLOY, 'write-to': 'chart/all.yaml:image.tag', 'dry-run': 'true' })
  expectResult(dry, 'succeeded')
  expect([warningsOf(dry), await config.tip()]).toEqual([
    expect.stringContaining(`${prod}: lab/ready:v1 -> lab/ready:v2`),
    tip,
  ])
})

recorded('a closed sync window or a freeze gets no commit', async (scene) => {
  const project = (...windows) => scene.apply(openProject(scene.name, { syncWindows: windows }))
  const deny = { kind: 'deny', schedule: '* * * * *', duration: '24h', applications: [scene.name] }
  const config = await configRepository(scene, OVERLAYS)
  await project()
  await config.deployApp({ ...AUTO, project: scene.name })
  const tip = await config.tip()
  const isBlocked = async (why, inputs = {}) => {
    const step = await config.run({ ...DEPLOY, ...inputs })
    expectResult(step, 'blocked', why)
    expect([step.outputs.changed, await config.tip()]).toEqual(['false', tip])
  }

  await project(deny)
  await isBlocked(/sync window.*nothing was pushed/)
  await isBlocked(/sync window.*nothing was pushed/, scene.viaServer('deployer'))
  await project({ ...deny, manualSync: true })
  await isBlocked(/sync window.*nothing was pushed/, scene.viaServer('reader'))

  expectResult(await scene.sync({ operation: 'suspend' }), 'succeeded')
  await isBlocked(/is suspended by/)
  expectResult(await scene.sync({ operation: 'suspend', reason: 'Black Friday' }), 'succeeded')
  await isBlocked(/is suspended by .*\(Black Friday\)/, scene.viaServer('deployer'))
  expectResult(await scene.sync({ operation: 'resume' }), 'succeeded', /auto-sync is back/)

  await scene.patch('app', scene.name, { spec: { syncPolicy: null } })
  expectResult(await scene.sync({ operation: 'suspend', reason: 'An audit' }), 'succeeded')
  await isBlocked(/\(An audit\)/)
  expectResult(await scene.sync({ operation: 'resume' }), 'succeeded', /synced by hand as before/)
  expect((await scene.get('app')).spec.syncPolicy).toBeUndefined()
  expectResult(await config.run(DEPLOY), 'succeeded')
})

recorded('a rollback proves each target against its own image, and can name its goal', async (scene) => {
  const files = Object.fromEntries(['a', 'b'].map((it) => [`${it}/web.yaml`, deployment(it, 'lab/ready:v1')]))
  const { config, names } = await deployed(scene, files, { a: { path: 'a' }, b: { path: 'b' } })
  const run = async (targets, inputs, tags) => {
    const step = await config.run({ targets: targets.join(), ...inputs })
    expectResult(step, 'succeeded')
    expect([await scene.imageOf('a'), await scene.imageOf('b')]).toEqual(tags.map((it) => `lab/ready:${it}`))
    return step.outputs.commit
  }
  const ahead = () => run([names[0]], { images: 'lab/ready:v3' }, ['v3', 'v2'])
  await run(names, DEPLOY, ['v2', 'v2'])
  await run(names, { operation: 'rollback', 'rollback-to': await ahead() }, ['v2', 'v2'])
  await ahead()
  await run(names, { operation: 'rollback' }, ['v2', 'v1'])
  await run(names, { operation: 'rollback', 'rollback-to': 'lab/ready:v0' }, ['v0', 'v0'])
})

recorded('a value that two targets share is reverted once both have failed', async (scene) => {
  const prefixed = (it) => ({ path: 'app', kustomize: { namePrefix: `${it}-` } })
  const { config, names } = await deployed(scene, OVERLAYS, { a: prefixed('a'), b: prefixed('b') })
  const step = await config.run({ ...CRASH, targets: names.join() })
  expectResult(step, 'failed')
  expect(step.report.targets.map(({ rollback }) => rollback.result)).toEqual(['succeeded', 'succeeded'])
  expect([await config.read(FILE), await scene.repo.git('rev-list', '--count', 'main')]).toEqual([
    overlay('v1'),
    '3',
  ])
})

recorded('a hotfix that wins the push is not written over', async (scene) => {
  const { config, names } = await deployed(scene, OVERLAYS, { web: {} })
  const { git } = config.github
  git.beforePush = async () => {
    git.beforePush = undefined
    await config.commit({ [FILE]: overlay('hotfix') })
  }
  const step = await config.run({ ...DEPLOY, targets: names[0] })
  expectResult(step, 'blocked', /set lab\/ready:hotfix while this step was at work/)
  expect([step.outputs.changed, await config.read(FILE)]).toEqual(['false', overlay('hotfix')])
})

recorded('an image in a custom kind is written where write-to says, and proved', async (scene) => {
  const group = `${scene.name}.example.com`
  await installCrds(scene.cluster, [schemalessCrd(group, 'Engine', 'v1')])
  const engine = {
    apiVersion: `${group}/v1`,
    kind: 'Engine',
    metadata: { name: 'db' },
    spec: { imageName: 'acme/db:1' },
  }
  const { config, names } = await deployed(scene, { 'app/db.yaml': engine }, { db: {} })
  expectResult(
    await config.run({ targets: names[0], images: 'acme/db:2', 'write-to': 'app/db.yaml:spec.imageName' }),
    'succeeded',
  )
  expect((await scene.get(`engines.${group}`, 'db')).spec.imageName).toBe('acme/db:2')
})

recorded(
  'a promotion moves no database unasked and no image that has not run, and names what it leaves',
  async (scene) => {
    const objects = (env, [web, worker, db], replicas) => [
      deployment(`${env}-web`, `shop/web:${web}`),
      deployment(`${env}-worker`, `shop/worker:${worker}`, { replicas }),
      workload('StatefulSet', `${env}-db`, `postgres:${db}`),
    ]
    const files = {
      'staging/all.yaml': objects('staging', ['1.9', '2', '17'], 0),
      'app/all.yaml': objects('prod', ['1.10', '1', '15'], 1),
    }
    const config = await configRepository(scene, files)
    const { spec } = application('', config.url, scene.name, AUTO)
    await scene.apply({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'ApplicationSet',
      metadata: { name: scene.name, namespace: 'argocd' },
      spec: {
        generators: [{ list: { elements: [{ path: 'staging' }] } }],
        template: {
          metadata: { name: `${scene.name}-{{path}}` },
          spec: { ...spec, source: { ...spec.source, path: '{{path}}' } },
        },
      },
    })
    const from = `appset/${scene.name}`
    await config.deployApp()
    expectResult(await scene.sync({ targets: from }), 'succeeded')
    const promote = (inputs) => config.run({ 'images-from': from, ...inputs })
    const images = async () => (await config.read('app/all.yaml')).match(/(?<=image: ).*/g)

    expectResult(await promote(), 'blocked', /StatefulSet \S+prod-db keeps data.*postgres:15 to postgres:17/)
    expectResult(await promote({ images: 'shop/worker' }), 'blocked', /staging-worker has no pods/)
    const step = await promote({ 'ignore-resources': 'StatefulSet/prod-db' })
    expectResult(step, 'succeeded')
    expect(await images()).toEqual(['shop/web:1.9', 'shop/worker:1', 'postgres:15'])
    expect(warningsOf(step)).toMatch(
      /from shop\/web:1.10 to shop\/web:1.9.*postgres:17, as "ignore-resources".*shop\/worker:2, as .* has no pods/s,
    )
    expectResult(await promote({ images: 'postgres' }), 'succeeded')
    expect(await images()).toEqual(['shop/web:1.9', 'shop/worker:1', 'postgres:17'])
  },
)

/** The host takes the next push, drops its answer and goes down. */
function withOutage({ github: { git } }) {
  Object.assign(git, { losesAnswer: true, onLostAnswer: () => (git.isDown = true) })
  return { begun: () => until('the outage', () => git.isDown), end: () => (git.isDown = false) }
}

slow('a push that landed before an outage is found, and reverted when it crashes', async (scene) => {
  const { config, names } = await deployed(scene, OVERLAYS, { web: {} })
  const outage = withOutage(config)
  const step = config.start({ ...CRASH, targets: names[0] })
  await outage.begun()
  setTimeout(outage.end, 12_000)
  const result = await step.result
  expectResult(result, 'failed', /CrashLoopBackOff.*went back to lab\/ready:v1/)
  expect([result.outputs.changed, await config.read(FILE)]).toEqual(['true', overlay('v1')])
})

slow('a step that is cancelled before its push is answered says that it may have landed', async (scene) => {
  const { config, names } = await deployed(scene, OVERLAYS, { web: {} })
  const outage = withOutage(config)
  const step = config.start({ ...DEPLOY, targets: names[0] })
  await outage.begun()
  step.process.kill('SIGINT')
  const result = await step.result
  expectResult(result, 'cancelled', `the push of ${(await config.tip()).slice(0, 7)}, which may have landed`)
  expect(result.outputs.changed).toBe('true')
})
