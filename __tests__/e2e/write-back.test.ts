import { expect } from '@jest/globals'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { application, deployment, hook } from '../../lab/fixtures.js'
import { GitHost } from '../../lab/git-host.js'
import { publishChart } from './support/charts.js'
import { CHART, configRepository, overlay, OVERLAYS, TOKEN } from './support/config-repository.js'
import {
  AT_ONCE,
  expectResult,
  FULL,
  lab,
  recorded,
  scenario,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { AUTO } from './support/shorthands.js'

const full = { when: FULL }
const FILE = 'app/kustomization.yaml'
const CRASH = { images: 'lab/ready=lab/crash:v2', 'rollback-on-failure': 'true', ...SOON }
const prefixed = (name, tag) => ({ [`${name}/kustomization.yaml`]: `namePrefix: ${name}-\n${overlay(tag)}` })

async function deployed(scene, spec = AUTO, files = OVERLAYS) {
  const config = await configRepository(scene, files)
  await config.deployApp(spec)
  return config
}

recorded(
  'a read-only token deploys by commit under auto-sync, and a failure is reverted',
  async (scene) => {
    const config = await deployed(scene)
    const reader = scene.viaServer('reader')

    const step = await config.run({ ...reader, images: 'lab/ready:1.10' })
    expectResult(step, 'succeeded', /^Commit \w{7} set lab\/ready:1.10\. .* is healthy/)
    const commit = await config.tip()
    expect(step.outputs).toMatchObject({ commit, revision: commit, changed: 'true' })
    expect(await config.read(FILE)).toBe(overlay('1.10'))
    expect(await config.filesOf(commit)).toEqual([FILE])
    expect(await config.message()).toMatch(
      /lab\/ready:v1 -> lab\/ready:1.10\n\nRun: http\S+\/actions\/runs\/\d+/,
    )
    expect(await scene.imageOf()).toBe('lab/ready:1.10')
    expect(step.summary).toContain(`/commit/${commit}`)

    const failed = await config.run({ ...reader, ...CRASH })
    expectResult(
      failed,
      'failed',
      /CrashLoopBackOff.* Commit \w{7} went back to lab\/ready:1.10\. .* is healthy/,
    )
    expect(failed.outputs).toMatchObject({ 'rolled-back': 'true', revision: await config.tip() })
    expect(await config.read(FILE)).toBe(overlay('1.10'))
    expect(await scene.imageOf()).toBe('lab/ready:1.10')
  },
  { alsoLive: true },
)

recorded(
  'a dry run shows the diff, and the same image again commits nothing but is proved',
  async (scene) => {
    const config = await deployed(scene, {})
    const before = await config.tip()
    const dry = await config.run({ images: 'lab/ready:v2', 'dry-run': 'true' })
    expectResult(dry, 'succeeded', /a commit would set lab\/ready:v2/)
    for (const view of [dry.log, dry.summary]) expect(view).toMatch(/-\s+newTag: 'v1'.*\n\+\s+newTag: 'v2'/)
    expect([dry.outputs.changed, dry.outputs.commit, await config.tip()]).toEqual(['true', '', before])

    // Git has it, and nobody has synced that.
    const tip = await config.commit({ [FILE]: overlay('v2') })
    const same = await config.run({ images: 'lab/ready:v2' })
    expectResult(same, 'succeeded', /Git needed no change/)
    expect([same.outputs.commit, await config.tip(), await scene.imageOf()]).toEqual([
      '',
      tip,
      'lab/ready:v2',
    ])
  },
)

recorded(
  'what keeps a commit from landing or from counting is named, and nothing is pushed',
  async (scene) => {
    const config = await deployed(scene, {})
    const { github } = config
    const before = await config.tip()
    const run = (inputs = {}) =>
      config.run({ images: 'lab/ready:v2', 'rollback-on-failure': 'true', ...inputs })
    const source = (patch) => scene.patch('app', scene.name, { spec: { source: patch } })

    expectResult(
      await run({ images: 'lab/redy:v2' }),
      'failed',
      /names lab\/redy, which matches no image.*lab\/ready\.$/,
    )
    expectResult(
      await run({ 'write-to': 'app/nowhere.yaml:tag' }),
      'failed',
      /app\/nowhere.yaml, which is no file/,
    )
    expectResult(
      await run({ 'write-to': 'base/web.yaml:spec.template.spec.containers[0].image' }),
      'failed',
      /it renders lab\/ready:v1 and not lab\/ready:v2, so nothing was pushed/,
    )
    expectResult(
      await run({ 'source-token': 'a-token-that-has-expired' }),
      'failed',
      /"source-token" must be valid/,
    )
    const doctor = { operation: 'doctor', 'github-token': '' }
    expectResult(await run(doctor), 'succeeded')
    github.permissions = ['contents: read']
    expectResult(await run(doctor), 'failed', /could not push/)
    expectResult(await run(), 'failed', /could not push.*"contents: write"/)
    github.permissions = ['contents: write']
    Object.assign(github.rules, { pullRequest: true, isClassic: true })
    expectResult(await run(), 'blocked', /GH006.*"write-back: pull-request"/)
    github.rules.pullRequest = false

    await scene.repo.git('tag', 'v1.0')
    for (const targetRevision of ['v1.0', before]) {
      await source({ targetRevision })
      expectResult(await run(), 'failed', /is pinned to "(v1.0|\w{7})"/)
    }
    await source({ targetRevision: 'HEAD', kustomize: { images: ['lab/ready:v2'] } })
    expectResult(
      await run(),
      'failed',
      /kustomize.images has the override "lab\/ready:v2", which would outrank/,
    )
    expect(await config.tip()).toBe(before)
  },
)

scenario(
  'ten services that push at once all land',
  async (scene) => {
    const names = Array.from({ length: 10 }, (_, index) => `web${index}`)
    const all = (tag) => names.map((name) => deployment(name, `shop/${name}:${tag}`, { replicas: 0 }))
    const config = await deployed(scene, AUTO, { 'app/all.yaml': all('v1') })
    const steps = await Promise.all(
      names.map((name) => config.run({ images: `shop/${name}:v2`, timeout: '280s' })),
    )
    for (const step of steps) expectResult(step, 'succeeded')
    expect(new Set(steps.map(({ outputs }) => outputs.commit)).size).toBe(10)
    expect(await scene.repo.git('rev-list', '--count', 'main')).toBe('11')
    for (const name of names) expect(await scene.imageOf(name)).toBe(`shop/${name}:v2`)
  },
  full,
)

recorded(
  'a push that loses a race edits again, and one whose answer is lost is not made twice',
  async (scene) => {
    const config = await deployed(scene)
    const { git } = config.github
    git.beforePush = async () => {
      git.beforePush = () => void ((git.losesAnswer = true), (git.beforePush = undefined))
      await config.commit({ [FILE]: `# A new first line.\r\n${overlay('v1')}` })
    }
    expectResult(await config.run({ images: 'lab/ready:v2' }), 'succeeded', /^Commit \w{7} set/)
    expect(await config.read(FILE)).toBe(`# A new first line.\r\n${overlay('v2')}`)
    expect(await scene.repo.git('rev-list', '--count', 'main')).toBe('3')
  },
)

recorded('targets share one commit, and only the one that fails is reverted', async (scene) => {
  const config = await configRepository(scene, {
    ...OVERLAYS,
    'a/web.yaml': deployment('a', 'lab/ready:v1'),
    'b/web.yaml': deployment('b', 'shop/other:v1'),
  })
  const [a, b] = ['a', 'b'].map((path) => `${scene.name}-${path}`)
  await Promise.all([
    config.deployApp({ source: { path: 'a' } }, a),
    config.deployApp({ source: { path: 'b' } }, b),
  ])
  const step = await config.run({ ...CRASH, targets: `${a},${b}`, images: `${CRASH.images},shop/other:v2` })
  expectResult(step, 'failed', /^1 of 2 targets.*went back to lab\/ready:v1/)
  expect(await config.filesOf(step.outputs.commit)).toEqual(['a/web.yaml', 'b/web.yaml'])
  expect([await scene.imageOf('a'), await scene.imageOf('b')]).toEqual(['lab/ready:v1', 'shop/other:v2'])

  const revision = step.outputs.commit
  expectResult(await scene.sync({ targets: a, operation: 'status', revision }), 'failed', /was reverted by/)
  expectResult(await scene.sync({ targets: b }), 'succeeded')
  expectResult(await scene.sync({ targets: b, operation: 'status', revision }), 'succeeded')
})

recorded(
  'a failed verify or soak is reverted, unless the value has changed since',
  async (scene) => {
    const config = await deployed(scene)
    const inputs = { images: 'lab/ready:v2', 'rollback-on-failure': 'true' }
    expectResult(
      await config.run({ ...inputs, verify: 'exit 3' }),
      'failed',
      /code 3.*went back to lab\/ready:v1/,
    )
    const soaked = await config.run({ ...inputs, images: 'lab/ready=lab/flap:v2', soak: '8s', ...SOON })
    expectResult(soaked, 'failed', /went back to lab\/ready:v1/)
    expect(await config.read(FILE)).toBe(overlay('v1'))

    const step = config.start({
      ...inputs,
      verify: 'touch begun; until [ -e over ]; do sleep 0.2; done; exit 1',
    })
    await until('verify to begin', () => existsSync(join(scene.workspace, 'begun')))
    const theirs = await config.commit({ [FILE]: overlay('v3') })
    scene.write({ over: '' })
    const result = await step.result
    expectResult(result, 'failed', /newTag has been changed since \w{7}, to v3, so it was left alone/)
    expect([result.outputs['rolled-back'], await config.tip()]).toEqual(['false', theirs])
  },
  { inPart: true },
)

recorded('a revert does not wait behind the sync that the broken image holds up', async (scene) => {
  const files = {
    'app/all.yaml': [deployment('web', 'lab/ready:v1'), hook('PostSync', 'smoke', 'shop/smoke:v1')],
  }
  const config = await deployed(scene, AUTO, files)
  expectResult(await config.run(CRASH), 'failed', /went back to lab\/ready:v1\. .* is healthy/)
  expect(await scene.imageOf()).toBe('lab/ready:v1')
})

recorded('a later commit that sets another image is not this deploy', async (scene) => {
  const config = await deployed(scene)
  const step = config.start({ images: 'lab/ready=lab/unready:v2', ...AT_ONCE })
  await until('the image to be applied', async () => (await scene.imageOf()) === 'lab/unready:v2')
  await config.commit({ [FILE]: overlay('v3') })
  await scene.sync()
  expectResult(await step.result, 'failed', /lab\/ready:v3/)
})

recorded('rollback undoes one commit after another, under auto-sync', async (scene) => {
  const config = await deployed(scene, AUTO, { ...OVERLAYS, [FILE]: 'resources:\n- ../base\n' })
  const rollback = () => config.run({ operation: 'rollback', ...scene.viaServer('reader') })
  for (const tag of ['v2', 'v3'])
    expectResult(
      await config.run({ images: `lab/ready:${tag}`, 'commit-message': 'chore: ship' }),
      'succeeded',
    )
  expect(await config.message()).toMatch(/^chore: ship\n\n.*v2 -> .*v3/)

  for (const tag of ['v2', 'v0']) {
    const step = await rollback()
    expectResult(step, 'succeeded', `went back to lab/ready:${tag}`)
    expect([step.outputs['rolled-back'], await scene.imageOf()]).toEqual(['true', `lab/ready:${tag}`])
  }
  expect(await config.read(FILE)).toBe('resources:\n- ../base\n')
  expectResult(await rollback(), 'failed', /there is none to undo/)
})

recorded('Helm gets the image in its last values file, from another source too', async (scene) => {
  const config = await configRepository(scene, {
    'values/common.yaml': 'image:\n  tag: v1\n',
    'values/sizes.yaml': 'replicas: 1\n',
    'values/prod.yaml': 'image:\n  tag: "v1" # pinned\n',
  })
  const template = { 'web.yaml': CHART['chart/templates/web.yaml'] }
  const charts = await publishChart(scene, '1.0.0', { repository: 'lab/ready', tag: 'v0' }, template)
  const valueFiles = ['common', 'sizes', 'prod'].map((name) => `$values/values/${name}.yaml`)
  const sources = (helm) => [
    { repoURL: charts, targetRevision: '1.0.0', chart: 'web', helm: { valueFiles, ...helm } },
    { repoURL: config.url, targetRevision: 'main', ref: 'values' },
  ]
  await config.deployApp({ sources: sources({}) })
  const step = await config.run({ images: 'lab/ready:1.10', ...scene.viaServer('deployer') })
  expectResult(step, 'succeeded')
  expect(await config.filesOf('main')).toEqual(['values/prod.yaml'])
  expect(await config.read('values/prod.yaml')).toBe('image:\n  tag: "1.10" # pinned\n')
  expect(await scene.imageOf()).toBe('lab/ready:1.10')

  await scene.patch('app', scene.name, {
    spec: { sources: sources({ parameters: [{ name: 'image.tag', value: 'v9' }] }) },
  })
  expectResult(
    await config.run({ images: 'lab/ready:v3' }),
    'failed',
    /Helm parameter "image.tag" .*would outrank/,
  )
})

recorded('several places are listed, and write-to chooses among them', async (scene) => {
  const config = await deployed(
    scene,
    { source: { path: 'chart' } },
    {
      ...CHART,
      'chart/values.yaml': 'web: { image: lab/ready:v1 }\nworker: { image: lab/ready:v1 }\n',
      'chart/templates/web.yaml': ['web', 'worker'].map((name) =>
        deployment(name, `{{ .Values.${name}.image }}`),
      ),
    },
  )
  const images = 'lab/ready:v2'
  expectResult(
    await config.run({ images }),
    'failed',
    /"write-to": chart\/values.yaml:web.image, chart\/values.yaml:worker.image/,
  )
  const step = await config.run({ images, 'write-to': 'chart/values.yaml:worker.image' })
  expectResult(step, 'succeeded')
  expect(warningsOf(step)).toContain('also keeps lab/ready:v1')
  expect([await scene.imageOf('web'), await scene.imageOf('worker')]).toEqual(['lab/ready:v1', images])
})

recorded(
  'what only Argo CD renders takes write-to, and is green only if the image then runs',
  async (scene) => {
    const web = JSON.stringify(deployment('web', 'IMAGE')).replace(
      '"IMAGE"',
      "std.parseYaml(importstr 'image.txt').image",
    )
    const config = await deployed(
      scene,
      {},
      { 'app/web.jsonnet': web, 'app/image.txt': 'image: lab/ready:v1\nidle: shop/idle:v1\n' },
    )
    expectResult(await config.run({ images: 'lab/ready:v2' }), 'failed', /is Jsonnet.*"write-to"/)
    const step = await config.run({ images: 'lab/ready:v2', 'write-to': 'app/image.txt:image' })
    expectResult(step, 'succeeded')
    expect(warningsOf(step)).toContain('was not rendered before the push')
    const idle = await config.run({ images: 'shop/idle:v2', 'write-to': 'app/image.txt:idle' })
    expectResult(idle, 'unknown', /nothing shows that it runs shop\/idle:v2/)
  },
)

recorded('an ApplicationSet gets one commit for its Applications', async (scene) => {
  const config = await configRepository(scene, {
    ...OVERLAYS,
    ...prefixed('a', 'v1'),
    ...prefixed('b', 'v1'),
  })
  const { spec } = application('', config.url, scene.name, AUTO)
  await scene.apply({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: scene.name, namespace: 'argocd' },
    spec: {
      generators: [{ list: { elements: [{ path: 'a' }, { path: 'b' }] } }],
      template: {
        metadata: { name: `${scene.name}-{{path}}` },
        spec: { ...spec, source: { ...spec.source, path: '{{path}}' } },
      },
    },
  })
  const targets = `appset/${scene.name}`
  const images = () => Promise.all(['a-web', 'b-web'].map((name) => scene.imageOf(name)))
  expectResult(await scene.sync({ targets }), 'succeeded')
  expectResult(await config.run({ targets, images: 'lab/ready:v2' }), 'succeeded')
  expect(await config.filesOf('main')).toEqual(['a/kustomization.yaml', 'b/kustomization.yaml'])
  expect(await images()).toEqual(['lab/ready:v2', 'lab/ready:v2'])
  expectResult(await config.run({ targets, ...CRASH }), 'failed', /went back to lab\/ready:v2/)
  expect(await images()).toEqual(['lab/ready:v2', 'lab/ready:v2'])
})

scenario(
  'another Git host gets the token only as source-host',
  async (scene) => {
    const config = await configRepository(scene, OVERLAYS)
    const host = await new GitHost(lab.files.folder, (token) =>
      token === TOKEN ? 'write' : undefined,
    ).start()
    await config.deployApp({ ...AUTO, source: { repoURL: `${host.url}/${scene.repo.fullName}.git` } })
    const images = 'lab/ready:v2'
    expectResult(await config.run({ images }), 'failed', /No token is sent to that host. Set "source-host"/)
    expect([...host.tokensSeen]).toEqual([])
    const inputs = { images, 'source-host': host.url }
    expectResult(
      await config.run({ ...inputs, 'write-back': 'pull-request' }),
      'failed',
      /is not on this GitHub/,
    )
    const step = await config.run(inputs)
    expectResult(step, 'succeeded')
    expect(step.summary + JSON.stringify(step.report)).not.toContain(TOKEN)
  },
  full,
)

scenario(
  'one pull request is opened and updated, and its merge is proved',
  async (scene) => {
    const config = await deployed(scene)
    const { github } = config
    github.rules.pullRequest = true
    const inputs = { 'write-back': 'pull-request' }
    const before = await config.tip()

    github.lostReplies.add('POST pulls')
    const opened = await config.run({ ...inputs, images: 'lab/ready:v2', wait: 'none' })
    expectResult(opened, 'succeeded', /pull\/\d+ proposes lab\/ready:v2/)
    const [pull] = github.pulls.values()
    expect(opened.outputs).toMatchObject({ 'pull-request': pull.html_url, commit: '' })
    expect(await config.tip()).toBe(before)

    await config.commit({ 'README.md': 'Something else.\n' })
    const step = config.start({ ...inputs, images: 'lab/ready:v3' })
    await until('the update', () => pull.title.includes('lab/ready:v3'))
    const commit = await config.merge(pull, '--no-ff')
    const merged = await step.result
    expectResult(merged, 'succeeded')
    expect([github.pulls.size, merged.outputs.commit, await scene.imageOf()]).toEqual([
      1,
      commit,
      'lab/ready:v3',
    ])

    // v2 was never on the branch.
    const rollback = config.start({ ...inputs, operation: 'rollback' })
    await config.merge(await until('the revert', () => [...github.pulls.values()][1]), '--squash')
    expectResult(await rollback.result, 'succeeded', /went back to lab\/ready:v1/)
    expect(await config.read(FILE)).toBe(overlay('v1'))
  },
  full,
)

scenario(
  'a pull request that stays open is blocked, one that is closed fails, and one that breaks is reverted',
  async (scene) => {
    const config = await deployed(scene)
    const pulls = () => [...config.github.pulls.values()]
    const inputs = { 'write-back': 'pull-request', ...CRASH }
    const open = await config.run({ ...inputs, timeout: '25s' })
    expectResult(open, 'blocked', /pull\/\d+ to be merged/)
    expect(open.outputs['pull-request']).toBe(pulls()[0].html_url)

    const step = config.start({ ...inputs, images: 'lab/ready:v2' })
    await until('the update', () => pulls()[0].title.includes('lab/ready:v2'))
    pulls()[0].state = 'closed'
    expectResult(await step.result, 'failed', /was closed without being merged\.$/)

    const breaking = config.start(inputs)
    for (const index of [1, 2])
      await config.merge(await until('a pull request', () => pulls()[index]), '--squash')
    expectResult(await breaking.result, 'failed', /CrashLoopBackOff.*went back to lab\/ready:v1/)
    expect(await config.read(FILE)).toBe(overlay('v1'))
  },
  full,
)

recorded('images-from promotes what both use, and only what is healthy and at rest', async (scene) => {
  const staging = (image) => ({
    'staging/all.yaml': [deployment('staging', image), deployment('mock', 'shop/mock:v1')],
  })
  const config = await deployed(scene, AUTO, { ...OVERLAYS, ...staging('lab/ready:v2') })
  const from = `${scene.name}-staging`
  await config.deployApp({ source: { path: 'staging' } }, from)
  // What counts is what is live, not what Git has.
  await config.commit(staging('lab/ready:v3'))
  expectResult(
    await config.run({ 'images-from': from, ...scene.viaServer('reader') }),
    'succeeded',
    `set lab/ready:v2, promoted from Application argocd/${from}.`,
  )
  expect(await scene.imageOf()).toBe('lab/ready:v2')

  const refused = async (image, sync, result) => {
    const tip = await config.commit(staging(image))
    await scene.sync({ targets: from, ...sync })
    expectResult(
      await config.run({ 'images-from': from }),
      result,
      /promotes only what is healthy and at rest/,
    )
    expect(await config.tip()).toBe(tip)
  }
  await refused('lab/unready:v4', { wait: 'applied' }, 'blocked')
  await refused('lab/crash:v5', SOON, 'failed')
})

scenario(
  'a run whose pull request a later run has taken over does not revert that one',
  async (scene) => {
    const config = await deployed(scene)
    const inputs = { 'write-back': 'pull-request' }
    const first = config.start({ ...inputs, images: 'lab/ready:v2', 'rollback-on-failure': 'true' })
    const pull = await until('the pull request', () => [...config.github.pulls.values()][0])
    expectResult(await config.run({ ...inputs, images: 'lab/ready:v3', wait: 'none' }), 'succeeded')
    await config.merge(pull, '--squash')
    expectResult(
      await first.result,
      'failed',
      /runs lab\/ready:v3 and not lab\/ready:v2.*to v3, so it was left alone/,
    )
    expect([config.github.pulls.size, await config.read(FILE)]).toEqual([1, overlay('v3')])
  },
  full,
)

scenario(
  'a rate limit while a pull request is awaited is waited out',
  async (scene) => {
    const config = await deployed(scene)
    const { github } = config
    const step = config.start({ 'write-back': 'pull-request', images: 'lab/ready:v2' })
    await step.logged('to be merged')
    const message = 'You have exceeded a secondary rate limit.'
    github.failure = { status: 403, message, headers: { 'retry-after': '20' }, times: 1 }
    await until('the limit to be met', () => github.failure.times === 0)
    await config.merge([...github.pulls.values()][0], '--squash')
    expectResult(await step.result, 'succeeded')
  },
  full,
)
