import { describe, expect, test } from '@jest/globals'
import { deployment } from '../../lab/fixtures.js'
import { changesIn } from '../../src/plans/write-back/message.js'
import { configOnHost, RUNS_URL } from '../support/deploys.js'
import { gitWith } from '../support/git.js'

// Plain folders, which take no renderer. The e2e tests have the charts and overlays.

const ROLLBACK = { operation: 'rollback' }
const web = (tag) => deployment('web', `shop:${tag}`)

async function setUp(files = {}) {
  const config = await configOnHost()
  const start = await config.commit({ 'a/web.yaml': web('v1'), 'b/web.yaml': web('v1'), ...files })
  const [a, b] = ['a', 'b'].map((path) => config.app(path, { path }))
  const tags = () =>
    Promise.all(['a', 'b'].map(async (it) => /shop:(\w+)/.exec(await config.read(`${it}/web.yaml`))[1]))
  return { ...config, start, a, b, tags }
}

describe('a rollback', () => {
  test('leaves alone the commit of a namesake in another cluster', async () => {
    const { run, app, tags } = await setUp()
    const [staging, prod] = ['a', 'b'].map((path) => [app('shop', { path })])
    await run(prod, { images: 'shop:v2' })
    await run(staging, { images: 'shop:v3' })
    await run(prod, ROLLBACK)
    expect(await tags()).toEqual(['v3', 'v1'])
    expect((await run(prod, ROLLBACK)).refusal).toMatch(/there is none to undo/)
  })

  test('leaves alone a value that a person has changed since', async () => {
    const { run, commit, a, tags } = await setUp()
    await run([a], { images: 'shop:v2' })
    await commit({ 'a/web.yaml': web('v9') })
    expect((await run([a], ROLLBACK)).refusal).toMatch(
      /^blocked.*has been changed since \w{7}, to shop:v9, so it was left alone/,
    )
    expect(await tags()).toEqual(['v9', 'v1'])
  })

  async function withTwoDeploys() {
    const config = await setUp()
    await config.run([config.a, config.b], { images: 'shop:v2' })
    await config.run([config.a], { images: 'shop:v3' })
    return config
  }

  test('takes each target back by its own last deploy, and holds it to its own image', async () => {
    const { run, a, b, tags } = await withTwoDeploys()
    expect((await run([a, b], ROLLBACK)).wanted).toEqual({ a: ['shop:v2'], b: ['shop:v1'] })
    expect(await tags()).toEqual(['v2', 'v1'])
    await run([a], ROLLBACK)
    expect(await tags()).toEqual(['v1', 'v1'])
  })

  test.each(['an image', 'a commit'])('to %s moves only what is ahead of it, and only once', async (goal) => {
    const { run, a, b, tags, tip, message, start } = await withTwoDeploys()
    const inputs = { ...ROLLBACK, 'rollback-to': goal === 'an image' ? 'shop:v2' : (await tip()).slice(0, 7) }
    await run([a, b], inputs)
    expect([await tags(), await message()]).toEqual([
      ['v2', 'v2'],
      expect.stringMatching(/^Revert a to shop:v2\n/),
    ])
    const reverted = await tip()
    expect([(await run([a, b], inputs)).refusal, await tip()]).toEqual([undefined, reverted])
    expect((await run([a], { ...ROLLBACK, 'rollback-to': start })).refusal).toMatch(
      /no commit that "write-back" made/,
    )
    await run([a, b], ROLLBACK)
    expect(await tags()).toEqual(['v1', 'v1'])
  })

  test('does not take a reader with it that has come since, unless write-to consents', async () => {
    const { run, app, a, tags, message } = await setUp()
    await run([a], { images: 'shop:v2' })
    const seen = [app('late', { path: 'a' })]
    expect((await run([a], ROLLBACK, { seen })).refusal).toMatch(/^blocked.*argocd\/late: shop:v2 -> shop:v1/)
    expect(await tags()).toEqual(['v2', 'v1'])
    const place = 'a/web.yaml:spec.template.spec.containers[name=api].image'
    const { warnings } = await run([a], { ...ROLLBACK, 'write-to': place }, { seen })
    for (const text of [warnings, await message()]) expect(text).toContain('argocd/late: shop:v2 -> shop:v1')
  })
})

describe('when another push wins', () => {
  const EARLIER = `Deploy\n\nRun: ${RUNS_URL}/49`
  test.each([
    ['a hotfix', 'Hotfix', 'v9'],
    ['a later run', `Deploy\n\nRun: ${RUNS_URL}/51`, 'v9'],
    ["another repository's run", EARLIER.replace('shop', 'other'), 'v9'],
    ["another workflow's earlier run", `${EARLIER}\nWorkflow: Hotfix`, 'v9'],
    ['an earlier run of this workflow', `${EARLIER}\nWorkflow: Deploy`, 'v2'],
    ['an earlier run that names no workflow', EARLIER, 'v2'],
  ])('%s to the same value', async (_, message, tag) => {
    const { run, host, commit, a, tags } = await setUp()
    let winner
    host.beforePush = async () => {
      host.beforePush = undefined
      winner = await commit({ 'a/web.yaml': web('v9') }, message)
      await commit({ 'b/web.yaml': web('v7') })
    }
    const { refusal } = await run([a], { images: 'shop:v2' }, { origin: { workflow: 'Deploy' } })
    expect(await tags()).toEqual([tag, 'v7'])
    expect(refusal).toEqual(
      tag === 'v2' ? undefined : expect.stringMatching(`^blocked: .*${winner.slice(0, 7)} set shop:v9`),
    )
  })
})

test('a refusal on one branch does not hide the commit that another has taken', async () => {
  const { run, host, repo, commit, app, a, tip } = await setUp()
  await repo.git('branch', 'stable')
  let pushes = 0
  host.beforePush = async () => {
    if (++pushes !== 2) return
    await repo.git('checkout', '--quiet', '--force', 'stable')
    await commit({ 'b/web.yaml': web('v9') })
  }
  const { refusal } = await run([a, app('b', { path: 'b', targetRevision: 'stable' })], { images: 'shop:v2' })
  expect(refusal).toMatch(RegExp(`^blocked: ${(await tip()).slice(0, 7)} for main was pushed.*set shop:v9`))
})

describe('when the answer to a push is lost and the host goes down', () => {
  async function deployDuring(outageMs) {
    const config = await setUp()
    const { host } = config
    let now = 0
    const clock = {
      now: () => now,
      after(ms, call) {
        host.isDown = (now += ms) < outageMs
        setImmediate(call)
        return () => {}
      },
    }
    Object.assign(host, { losesAnswer: true, onLostAnswer: () => (host.isDown = true) })
    const outcome = await config.run([config.a], { images: 'shop:v2' }, { clock })
    expect(await config.repo.git('rev-list', '--count', 'main')).toBe('2')
    return { ...outcome, tip: await config.tip() }
  }

  test('the step finds its commit afterwards', async () => {
    expect(await deployDuring(12_000)).toMatchObject({ wanted: { a: ['shop:v2'] }, inDoubt: undefined })
  })

  test('or says that it may have landed', async () => {
    const { refusal, inDoubt, tip } = await deployDuring(Infinity)
    expect(refusal).toMatch(
      `unknown: The push of ${tip.slice(0, 7)} to main got no answer, and may have landed`,
    )
    expect(inDoubt.commit).toBe(tip)
  })
})

describe('another reader of the folder', () => {
  const set = (generator, spec) => ({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: 'all' },
    spec: { generators: [generator], template: { metadata: { name: '{{name}}' }, spec } },
  })
  test.each(
    [
      [
        'a declared Application',
        ({ app }) => app('prod', { path: './a/' }),
        /argocd\/prod \(declared in apps\/0.yaml\): shop:v1 -> shop:v2/,
      ],
      [
        'one that follows HEAD',
        ({ app }) => app('prod', { path: 'a', targetRevision: undefined }),
        /argocd\/prod/,
      ],
      [
        'one that reads from further up',
        ({ app }) => app('all', { path: '.', directory: { recurse: true, include: 'a/*' } }),
        /argocd\/all/,
      ],
      ["the target's namesake", ({ a }) => [a, a], /argocd\/a \(declared/],
      [
        'a member of a set',
        ({ a }) => set({ list: { elements: [{ name: 'a' }, { name: 'eu' }] } }, a.spec),
        /asked, so nothing was pushed. Application argocd\/eu /,
      ],
      [
        'a set with a member for each cluster',
        ({ a }) => set({ clusters: {} }, a.spec),
        /argocd\/in-cluster .*shop:v1 -> shop:v2/,
      ],
      [
        'a set that only Argo CD can expand',
        ({ a }) => set({ scmProvider: {} }, a.spec),
        /ApplicationSet argocd\/all .* cannot be rendered here/,
      ],
      ['a plugin', ({ app }) => app('prod', { path: 'a', plugin: {} }), /argocd\/prod .* needs a plugin/],
      ["the target's own manifest", ({ a }) => ({ ...a, metadata: { name: 'a' } })],
      ['one on another branch', ({ app }) => app('prod', { path: 'a', targetRevision: 'stable' })],
      [
        'one of another repository',
        ({ app }) => app('prod', { path: 'a', repoURL: 'https://127.0.0.1/acme/other' }),
      ],
      [
        'a set with a folder for each member',
        ({ app }) => set({ clusters: {} }, app('', { path: 'x/{{name}}' }).spec),
      ],
      [
        'half a manifest',
        ({ a }) => [
          { ...a, spec: { destination: {}, sources: 1 } },
          { ...a, spec: {} },
        ],
      ],
    ].map(([title, declare, refusal]) => ({ title, declare, refusal })),
  )('$title', async ({ declare, refusal }) => {
    const config = await setUp()
    await config.commit(
      Object.fromEntries([declare(config)].flat().map((it, index) => [`apps/${index}.yaml`, it])),
    )
    const outcome = await config.run([config.a], { images: 'shop:v2' })
    expect(outcome.refusal).toEqual(refusal && expect.stringMatching(refusal))
    expect(await config.tags()).toEqual([refusal ? 'v1' : 'v2', 'v1'])
  })
})

test('old= with a tag replaces that version alone, and again changes nothing', async () => {
  const { run, a, read, tip } = await setUp({
    'a/web.yaml': [web('web-1'), deployment('mailer', 'shop:mailer-1')],
  })
  await run([a], { images: 'shop:web-1=shop:web-2' })
  expect((await read('a/web.yaml')).match(/shop:.*/g)).toEqual(['shop:web-2', 'shop:mailer-1'])
  const deployed = await tip()
  expect([(await run([a], { images: 'shop:web-1=shop:web-2' })).refusal, await tip()]).toEqual([
    undefined,
    deployed,
  ])
  expect((await run([a], { images: 'shop:web-0=shop:web-3' })).refusal).toMatch(
    /names shop:web-0, which matches no image.*shop:web-2/,
  )
})

test('a line that an ImagePolicy keeps is refused', async () => {
  const marked = JSON.stringify(web('v1'), undefined, 1).replace(
    '"shop:v1",',
    '$& # {"$$imagepolicy": "flux-system:shop"}',
  )
  const { run, a, tags } = await setUp({ 'a/web.yaml': marked })
  expect((await run([a], { images: 'shop:v2' })).refusal).toMatch(
    /marked for the ImagePolicy flux-system\/shop/,
  )
  expect(await tags()).toEqual(['v1', 'v1'])
})

test.each([
  [{ image: 'acme/db:1' }, 'spec.image', /image: acme\/db:2/],
  [{ engine: { repository: 'acme/db', tag: '1' } }, 'spec.engine.tag', /tag: "2"/],
])('an image in a custom kind, as %j, takes write-to', async (spec, path, written) => {
  const { run, a, read } = await setUp({
    'a/db.yaml': { apiVersion: 'x.io/v1', kind: 'Database', metadata: { name: 'db' }, spec },
  })
  expect((await run([a], { images: 'acme/db:2' })).refusal).toMatch(/only outside containers.*"write-to"/)
  expect(await run([a], { images: 'acme/db:2', 'write-to': `a/db.yaml:${path}` })).toMatchObject({
    warnings: '',
  })
  expect(await read('a/db.yaml')).toMatch(written)
})

test('a tag beside a digest is refused where no render would show that', async () => {
  const { run, a, start, tip, commit } = await setUp({
    'a/x.jsonnet': '{}',
    'a/image.txt': 'tag: v1\ndigest: sha256:aa\n',
  })
  expect((await run([a], { images: 'shop:v2', 'write-to': 'a/image.txt:tag' })).refusal).toMatch(
    /a\/image.txt:digest would outrank/,
  )
  expect(await tip()).toBe(start)
  await commit({ 'a/image.txt': 'tag: v1\ndigest: ""\n' })
  expect((await run([a], { images: 'shop:v2', 'write-to': 'a/image.txt:tag' })).refusal).toBeUndefined()
})

test('no file is made in the place of a submodule', async () => {
  const { repo, host, start } = await setUp()
  await repo.git('update-index', '--add', '--cacheinfo', `160000,${start},values`)
  await repo.git('commit', '--message=Add a submodule')
  const commit = {
    parent: await repo.git('rev-parse', 'main'),
    files: new Map([['values/dev.yaml', '']]),
    message: '',
  }
  await expect(gitWith('token', host).repository(repo.url).commit(commit)).rejects.toThrow(
    /values is a submodule/,
  )
})

test('two versions of one image are refused', async () => {
  const { run, a, tags } = await setUp()
  expect((await run([a], { images: 'shop:v2 shop:v3' })).refusal).toBe(
    'failed: "images" has several versions of shop, and only one can be written.',
  )
  expect(await tags()).toEqual(['v1', 'v1'])
})

test('a squash keeps its changes, and a line that only looks like one is passed over', () => {
  const change = {
    target: 'Application argocd/shop',
    scope: 'prod',
    from: [],
    to: [],
    places: [],
    base: 'a'.repeat(40),
  }
  const lines = [change, { ...change, base: '--all' }, { ...change, places: 1 }, null].map((it) =>
    JSON.stringify(it),
  )
  const message = [...lines, '{'].map((line) => `    Gitops-Sync-Change: ${line}\r\n`).join('')
  expect(changesIn(message)).toEqual([change])
})
