import { expect } from '@jest/globals'
import { parse } from 'yaml'
import { application, deployment } from '../../lab/fixtures.js'
import { JOB_TOKEN } from '../../lab/github.js'
import { SNIPPETS, stepsIn } from '../support/manual.js'
import { configRepository, TOKEN } from './support/config-repository.js'
import { fleetOf, NEW, OLD } from './support/fleet.js'
import { expectResult, slow, SOON, until } from './support/scenario.js'
import { AUTO, broken, good } from './support/shorthands.js'

// Each scenario takes its steps and objects from the guide itself.

function guide(name) {
  const snippets = SNIPPETS.filter(([file]) => file === `docs/guides/${name}.md`).map(([, text]) =>
    parse(text),
  )
  return { steps: stepsIn(snippets).map((it) => it.with), object: snippets.find((it) => it.kind) }
}

/** Runs a guide's step with the token of a lab's account, and the scene's names. */
const follower =
  (scene, github) =>
  (step, account, own, env = github.env('push', 'a'.repeat(40))) =>
    scene.run(
      { ...step, ...scene.viaServer(account), 'source-token': step['source-token'] && TOKEN, ...own },
      { env },
    )

/** A set with an Application for each folder under services/. */
async function services(scene, more = {}) {
  const config = await configRepository(scene, { 'services/web/all.yaml': good() })
  const { spec } = application('', config.url, scene.name, AUTO)
  await scene.apply({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: scene.name, namespace: 'argocd' },
    spec: {
      ...more,
      generators: [{ git: { repoURL: config.url, revision: 'main', directories: [{ path: 'services/*' }] } }],
      template: {
        metadata: { name: `${scene.name}-{{path.basename}}`, labels: { env: scene.name } },
        spec: { ...spec, source: { ...spec.source, path: '{{path}}' } },
      },
    },
  })
  expectResult(await scene.sync({ targets: `appset/${scene.name}` }), 'succeeded')
  return { config, follow: follower(scene, config.github), web: { targets: `${scene.name}-web` } }
}

slow(
  "the emergency button rolls back a set's Application with a token, while its deploy still waits",
  async (scene) => {
    const { config, follow, web } = await services(scene)
    const [button] = guide('rollback').steps
    const deploy = config.start({ ...web, images: 'lab/ready=lab/unready:v2', grace: '1h' })
    await until('the image to be applied', async () => (await scene.imageOf()) === 'lab/unready:v2')
    expectResult(
      await follow(button, 'deployer', { ...web, 'rollback-to': 'previous' }),
      'succeeded',
      /went back to lab\/ready:v1/,
    )
    expectResult(await deploy.result, 'failed', /reverted/)

    await config.commit({ 'services/web/all.yaml': good('by-hand') })
    expectResult(await scene.sync(web), 'succeeded')
    expectResult(await follow(button, 'deployer', { ...web, 'rollback-to': 'lab/ready:v1' }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v1')
  },
)

slow("a set's Application goes back in its history with a token", async (scene) => {
  const { config, follow, web } = await services(scene, guide('freeze').object.spec)
  await config.commit({ 'services/web/all.yaml': broken() })
  expectResult(await scene.sync({ ...web, ...scene.viaServer(), ...SOON }), 'failed')
  for (const step of guide('rollback').steps.slice(1))
    expectResult(await follow(step, 'admin', web), 'succeeded')
  expectResult(await scene.sync({ targets: `appset/${scene.name}`, operation: 'refresh' }), 'succeeded')
  expect([await scene.imageOf(), (await scene.get('app', web.targets)).spec.syncPolicy?.automated]).toEqual([
    'lab/ready:v1',
    undefined,
  ])
})

slow("a freeze holds a set's Applications until it is lifted", async (scene) => {
  const {
    steps: [freeze],
    object,
  } = guide('freeze')
  const { config, follow, web } = await services(scene, object.spec)
  const all = { selector: `env=${scene.name}` }
  const deploy = () => config.run({ ...web, images: 'lab/ready:v2' })
  expectResult(await follow(freeze, 'admin', all), 'succeeded')
  const tip = await config.commit({ 'services/web/all.yaml': good('by-hand') })
  expectResult(await deploy(), 'blocked', freeze.reason)
  expect([await config.tip(), await scene.imageOf()]).toEqual([tip, 'lab/ready:v1'])
  expectResult(await scene.sync(web), 'succeeded')
  expectResult(await follow(freeze, 'admin', { ...all, operation: 'resume', reason: '' }), 'succeeded')
  expectResult(await deploy(), 'succeeded')
})

slow("a monorepo's step finds its Applications, and syncs only the one that changed", async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: {} })
  const { github } = fleet.config
  const revision = await fleet.commit(NEW, ['b'])
  github.repository = scene.repo.fullName
  const [step] = guide('monorepo').steps
  expectResult(
    await follower(scene, github)(step, 'deployer', { revision }, github.env('push', revision)),
    'succeeded',
    /1 was skipped as unchanged/,
  )
  expect(await fleet.images()).toEqual({ a: OLD, b: NEW })
})

slow('a new service is proved with its set, checked, and deployed by commit', async (scene) => {
  const { config, follow } = await services(scene)
  const [merge, check] = guide('new-service').steps
  await config.commit({ 'services/mail/all.yaml': deployment('mail', 'acme/mail:v1') })
  const merged = await follow(merge, 'admin', { targets: `appset/${scene.name}` })
  expectResult(merged, 'succeeded')
  expect([merged.report.targets[0].children.length, await scene.imageOf('mail')]).toEqual([2, 'acme/mail:v1'])
  const own = { targets: `${scene.name}-mail`, images: 'acme/mail:v2' }
  expectResult(await follow(check, 'deployer', own), 'succeeded')
  expectResult(await follow(check, 'deployer', { ...own, operation: undefined }), 'succeeded')
  expect(await scene.imageOf('mail')).toBe('acme/mail:v2')
})

slow("a read-only token reports the preview that a set's pull-request generator makes", async (scene) => {
  const {
    steps: [step],
    object: set,
  } = guide('previews-with-a-token')
  const { name, repo } = scene
  await repo.commit({ 'deploy/all.yaml': good('main') })
  const github = await scene.github()
  const [generator] = set.spec.generators
  generator.pullRequest.requeueAfterSeconds = 5
  Object.assign(generator.pullRequest.github, {
    repo: name,
    api: github.url,
    tokenRef: { secretName: name, key: 'token' },
  })
  const { metadata, spec } = set.spec.template
  metadata.name = spec.destination.namespace = `${name}-pr-{{.number}}`
  spec.project = 'default'
  spec.source.repoURL = repo.url
  const own = { name, namespace: 'argocd' }
  await scene.apply(
    { apiVersion: 'v1', kind: 'Secret', metadata: own, stringData: { token: JOB_TOKEN } },
    { ...set, metadata: own },
  )

  await repo.git('switch', '--quiet', '--create', 'change')
  const targets = `${name}-pr-7`
  const push = async (web) => {
    const revision = await repo.commit({ 'deploy/all.yaml': web })
    const env = github.pullRequestEvent('synchronize', 7, revision, { ref: 'change' })
    Object.assign(github.pulls.get(7), { labels: [{ name: 'preview' }], user: { login: 'dana' } })
    return follower(scene, github)(step, 'reader', { targets, revision, ...SOON }, env)
  }
  const first = await push(good())
  expectResult(first, 'succeeded')
  expect([first.outputs.namespace, await scene.imageOf('web', targets)]).toEqual([targets, 'lab/ready:v1'])
  expect(github.comments).toMatchObject([{ body: expect.stringMatching(/^#+ .*Preview succeeded/m) }])
  expectResult(await push(broken()), 'failed', /CrashLoopBackOff/)
  expect(github.comments).toMatchObject([{ body: expect.stringMatching(/^#+ .*Preview failed/m) }])

  github.pulls.delete(7)
  await scene.gone('deployment', 'web', targets)
  expect(await scene.get('Namespace', targets, '')).toBeDefined()
})
