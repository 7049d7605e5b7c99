import { describe, expect, jest, test } from '@jest/globals'
import { chmodSync } from 'node:fs'
import { join } from 'node:path'
import { deployment } from '../../lab/fixtures.js'
import { JOB_TOKEN, LoopbackGitHub } from '../../lab/github.js'
import { GitData } from '../../lab/github/git-data.js'
import { Refusal } from '../../src/base/errors.js'
import { AutoMerges } from '../../src/forge/auto-merges.js'
import { GitHub } from '../../src/forge/client.js'
import { readContext } from '../../src/forge/context.js'
import { configOnHost } from '../support/deploys.js'
import { served } from '../support/git.js'

// The client would leave up to three seconds between writes.
jest.unstable_mockModule('@octokit/plugin-throttling', () => ({ throttling: () => ({}) }))

const clock = {
  now: () => Date.now(),
  after(ms, call) {
    const timer = setTimeout(call, ms / 1_000)
    return () => clearTimeout(timer)
  },
}

const web = (tag) => `\ufeff# Für alle\r\n${JSON.stringify(deployment('web', `shop:${tag}`))}\r\n`
const FILE = 'app/web.yaml'
const SIGNED = { 'sign-commits': 'true' }
const PROPOSED = { 'write-back': 'pull-request' }
const MERGED = { ...PROPOSED, 'auto-merge': 'squash' }
const CHECKED = { pullRequest: true, checks: ['test'] }
const RUNNING = { ...CHECKED, conclude: () => undefined }
const ROLLBACK = { operation: 'rollback', images: '' }
const ENDED = new Refusal('The step ended.')

/** `who` has the token: `app`, `user` or `job`. */
async function protectedBy(rules, who = 'app') {
  const github = await new LoopbackGitHub(served, 'acme/other').start()
  const config = await configOnHost(undefined, github)
  const first = await config.commit({ [FILE]: web('v1'), 'app/mail.yaml': deployment('mail', 'mail:v1') })
  const token = who === 'job' ? JOB_TOKEN : 'token'
  if (who === 'job') github.repository = config.repo.fullName
  if (who === 'user') github.reader = { login: 'dana', type: 'User' }
  github.readers.set(config.repo.fullName, token)
  github.permissions = ['contents: write', 'pull-requests: write', 'checks: read']
  Object.assign(github.rules, rules)
  const app = config.app('app', { path: 'app' })
  const git = (...args) => config.repo.git(...args)

  /** `until` is asked before each call to GitHub. Once it holds, the step stops waiting. */
  async function deploy(inputs, until = () => false) {
    const sourceGitHub = new GitHub(readContext(github.env('push', first)), token)
    const autoMerges = new AutoMerges(sourceGitHub, () => {})
    const life = new AbortController()
    let awaiting
    const waiter = {
      signal: life.signal,
      publish(progress) {
        ;[awaiting] = progress.awaiting
        if (until(awaiting)) life.abort(ENDED)
      },
    }
    const waits = inputs['auto-merge'] && inputs.wait !== 'none'
    const forge = { sourceGitHub, autoMerges, waiter: waits && waiter }
    const outcome = await config.run([app], { images: 'shop:v2', ...inputs }, { forge, token, clock })
    return { ...outcome, awaiting, atTheEnd: await autoMerges.ended() }
  }
  return {
    ...config,
    github,
    app,
    first,
    deploy,
    pull: () => [...github.pulls.values()].at(-1),
    count: async () => Number(await git('rev-list', '--count', 'main')),
    isSigned: async () => (await git('cat-file', 'commit', 'main')).includes('gpgsig'),
    holds: async (text) =>
      expect((await git('cat-file', '-s', `main:${FILE}`)) + (await config.read(FILE))).toBe(
        Buffer.byteLength(text) + text.trim(),
      ),

    /** Runs ahead of the next such call. */
    once(name, act) {
      github.before = (call) => (call.startsWith(name) ? ((github.before = undefined), act()) : undefined)
    },
    /** As somebody else's push. */
    write(branch, path, text) {
      const data = new GitData(config.repo.folder)
      const tip = data.tipOf(branch)
      const tree = data.writeTree(tip, [{ path, mode: '100644', bytes: Buffer.from(text) }])
      data.setBranch(branch, data.writeCommit(tree, [tip], 'Theirs', 'dana', true))
    },
  }
}

describe.each([
  ['app', 'PATCH git/refs/heads/main'],
  ['user', 'createCommitOnBranch'],
])('sign-commits, with the token of: %s', (who, landing) => {
  test('a deploy and its rollback are signed, and keep each byte', async () => {
    const it = await protectedBy({ signatures: 'all' }, who)
    expect(await it.deploy(SIGNED)).toMatchObject({ landed: await it.tip() })
    await it.holds(web('v2'))
    expect([await it.isSigned(), await it.changedSince(it.first)]).toEqual([true, [FILE]])
    await it.deploy({ ...SIGNED, ...ROLLBACK })
    expect([await it.isSigned(), await it.count(), await it.changedSince(it.first)]).toEqual([true, 3, []])
  })

  test('a lost race is edited anew, and a lost reply makes no second commit', async () => {
    const it = await protectedBy({}, who)
    it.once(landing, () => {
      it.write('main', FILE, `${web('v1')}# Theirs\n`)
      it.once(landing, () => void it.github.lostReplies.add(landing))
    })
    expect(await it.deploy(SIGNED)).toMatchObject({ landed: await it.tip() })
    await it.holds(`${web('v2')}# Theirs\n`)
    expect([await it.count(), it.github.lostReplies.size]).toEqual([3, 0])
  })

  test.each([
    [502, 'Bad Gateway'],
    [403, 'You have exceeded a secondary rate limit.'],
  ])('a %i that had no effect is tried again', async (status, message) => {
    const it = await protectedBy({}, who)
    it.once(landing, () => [status, { message }])
    expect([(await it.deploy(SIGNED)).refusal, await it.count()]).toEqual([undefined, 2])
  })

  test('a rule or a permission that refuses it is named', async () => {
    const it = await protectedBy({ pullRequest: true }, who)
    expect((await it.deploy(SIGNED)).refusal).toMatch(
      /^blocked: .*through a pull request.* Use "write-back: pull-request"/,
    )
    it.github.permissions = ['contents: read']
    expect(await it.deploy(SIGNED)).toMatchObject({
      refusal: expect.stringMatching(/^failed: .*"contents: write"/),
      inDoubt: undefined,
    })
  })

  test('a pull request is signed from its first commit', async () => {
    const it = await protectedBy({ ...CHECKED, signatures: 'all' }, who)
    expect(await it.deploy({ ...SIGNED, ...MERGED })).toMatchObject({ landed: await it.tip() })
    await it.holds(web('v2'))
  })
})

test("an executable file stays so, which a user's token cannot do", async () => {
  const it = await protectedBy({}, 'user')
  chmodSync(join(it.repo.folder, FILE), 0o755)
  await it.repo.commit({})
  expect((await it.deploy(SIGNED)).refusal).toMatch(/file mode of app\/web.yaml.*GitHub App/)
  it.github.reader.type = 'Bot'
  await it.deploy(SIGNED)
  expect([await it.count(), await it.repo.git('ls-tree', 'main', FILE)]).toEqual([
    3,
    expect.stringMatching(/^100755/),
  ])
})

test.each([
  ['app', 1, /^blocked: GitHub did not sign the commit \(unsigned\), so nothing was pushed/],
  ['user', 2, /^unknown: \w{7} is on main, but GitHub did not sign it/],
])('a commit that GitHub does not sign is red, with the token of: %s', async (who, commits, refusal) => {
  const it = await protectedBy({ signs: false }, who)
  expect([(await it.deploy(SIGNED)).refusal, await it.count()]).toEqual([
    expect.stringMatching(refusal),
    commits,
  ])
})

test('on another host, sign-commits is refused, in a dry run too', async () => {
  const config = await configOnHost()
  await config.commit({ [FILE]: web('v1') })
  const forge = { sourceGitHub: new GitHub(readContext({}), 'token') }
  const { refusal } = await config.run(
    [config.app('app', { path: 'app' })],
    { images: 'shop:v2', 'dry-run': 'true', ...SIGNED },
    { forge },
  )
  expect(refusal).toMatch(/is not on this GitHub.*without "sign-commits"/)
})

test.each([
  [{ signatures: 'main' }, {}, /GH013.*verified signatures.* Use "sign-commits: true", or/],
  [
    { signatures: 'main', ...CHECKED },
    {},
    /Use "sign-commits: true" and "write-back: pull-request" \(which "auto-merge"/,
  ],
  [{ signatures: 'all' }, PROPOSED, /GH013.*gitops-sync\/.* Use "sign-commits: true"/],
  [{ signatures: 'main' }, MERGED, /main takes only signed commits. Set "sign-commits: true"/],
  [{ signatures: 'main', isClassic: true }, MERGED, /main takes only signed commits/],
  [{ methods: ['REBASE'] }, MERGED, /Set "auto-merge" to "rebase"/],
  [{ queue: 'MERGE', who: 'job' }, MERGED, /merge queue.*job's own token/],
  [{ queue: 'SQUASH' }, MERGED, /squashes with a blank message/],
  [{ ...CHECKED, allowsAutoMerge: false }, { ...MERGED, wait: 'none' }, /needs "Allow auto-merge"/],
])('under %j, %j is blocked with nothing written, and told the way out', async (rules, inputs, message) => {
  const it = await protectedBy(rules, rules.who)
  const { refusal } = await it.deploy(inputs)
  expect([refusal.split(':')[0], refusal]).toEqual(['blocked', expect.stringMatching(message)])
  expect(await it.repo.git('branch', '--format=%(objectname)')).toBe(it.first)
})

describe('auto-merge', () => {
  test.each([
    ['squash', { ...CHECKED, allowsAutoMerge: false }],
    ['merge', CHECKED],
    ['rebase', {}],
    ['squash', { ...CHECKED, queue: 'SQUASH', squashMessage: 'COMMIT_MESSAGES' }],
  ])('by %s under %j gives a deploy that a rollback finds', async (method, rules) => {
    const it = await protectedBy(rules)
    const inputs = { ...PROPOSED, 'auto-merge': method }
    it.github.lostReplies.add('mergePullRequest').add('enablePullRequestAutoMerge')
    expect(await it.deploy(inputs)).toMatchObject({ landed: await it.tip(), atTheEnd: [] })
    await it.holds(web('v2'))
    expect(await it.deploy({ ...inputs, ...ROLLBACK })).toMatchObject({ landed: await it.tip() })
    await it.holds(web('v1'))
  })

  test('it waits for checks and reviews, also with a token that may bypass them', async () => {
    const it = await protectedBy({ ...RUNNING, reviews: 1, mayBypass: true })
    const seen = []
    await it.deploy(MERGED, (awaiting) => {
      seen.push(awaiting.replace(/.* to be merged/, ''))
      if (seen.length === 1) it.github.rules.conclude = () => 'SUCCESS'
      else it.pull().approvals = 1
    })
    expect(seen).toEqual([', which takes a review, the check "test"', ', which takes a review', ''])
    await it.holds(web('v2'))
  })

  test.each([
    ['pull', {}, 'failed.'],
    ['queue', { queue: 'MERGE' }, 'failed in the merge queue.'],
  ])('a required check that fails (%s) is named', async (place, rules, ending) => {
    const it = await protectedBy({
      ...CHECKED,
      ...rules,
      conclude: (where) => (where === place ? 'FAILURE' : 'SUCCESS'),
    })
    expect((await it.deploy(MERGED)).refusal).toBe(
      `failed: ${it.pull().html_url} was not merged: the required check "test" ${ending}`,
    )
    expect(await it.tip()).toBe(it.first)
  })

  test('a token that cannot read checks, or start them, is told so', async () => {
    const it = await protectedBy(CHECKED, 'job')
    it.github.permissions.pop()
    const { warnings } = await it.deploy(MERGED, () => true)
    expect(warnings).toMatch(
      /main requires test, and GitHub starts no workflow.*\n.*"checks: read" and "statuses: read"/,
    )
  })

  test.each([
    ['without a queue', RUNNING, () => true],
    ['ahead of the queue', { ...RUNNING, queue: 'MERGE' }, (pull) => pull.auto_merge],
    [
      'in the queue',
      { ...CHECKED, queue: 'MERGE', conclude: (where) => (where === 'pull' ? 'SUCCESS' : undefined) },
      (pull) => pull.queuedBy,
    ],
  ])(
    'nothing merges after the step has ended %s, and the next run takes it up',
    async (_, rules, isThere) => {
      const it = await protectedBy(rules)
      expect(await it.deploy(MERGED, () => isThere(it.pull()))).toMatchObject({
        refusal: 'failed: The step ended.',
        atTheEnd: [],
      })
      it.github.rules.conclude = () => 'SUCCESS'
      for (let moves = 0; moves < 2; moves++) it.github.advance()
      expect(await it.tip()).toBe(it.first)
      expect([(await it.deploy(MERGED)).landed, it.github.pulls.size]).toEqual([await it.tip(), 1])
    },
  )

  test.each([
    ['merged', {}],
    ['queued', { queue: 'MERGE' }],
  ])('it is not %s once its target has been suspended', async (_, rules) => {
    const it = await protectedBy({ ...CHECKED, ...rules })
    const annotations = { 'gitops-sync/suspended-automation': '{"suspended":{"reason":"A sale"}}' }
    it.once('POST pulls', () => void Object.assign(it.app.metadata, { annotations }))
    expect((await it.deploy(MERGED)).refusal).toMatch(/^blocked: .* was not merged\. .*A sale/)
    for (let moves = 0; moves < 2; moves++) it.github.advance()
    expect(await it.tip()).toBe(it.first)
  })

  test('a step that cannot turn it off says so', async () => {
    const it = await protectedBy({ ...RUNNING, queue: 'MERGE' })
    it.github.before = (call) => (call.startsWith('disable') ? [500, { message: 'Oops' }] : undefined)
    const { atTheEnd } = await it.deploy(MERGED, () => it.pull().auto_merge)
    expect(atTheEnd).toEqual([expect.stringMatching(/may still be on for .*pull\/\d+.*Oops/)])
  })

  test('with wait: none it stays on, for that commit only', async () => {
    const it = await protectedBy(RUNNING)
    const inputs = { ...MERGED, wait: 'none' }
    expect((await it.deploy(inputs)).landed).toMatch(/stays on/)
    await it.deploy({ ...PROPOSED, images: 'shop:v3' })
    expect(it.pull().auto_merge).toBeNull()
    await it.deploy({ ...inputs, images: 'shop:v4' })
    it.github.rules.conclude = () => 'SUCCESS'
    it.github.advance()
    expect(await it.message()).toMatch(/Gitops-Sync-Change: .*"to":\["shop:v4"\]/)
    expect((await it.deploy({ ...inputs, images: 'shop:v5' })).landed).toBe(
      `It is merged, as ${(await it.tip()).slice(0, 7)}.`,
    )
  })

  test("another's commit on its branch is not merged", async () => {
    const it = await protectedBy({})
    it.once('mergePullRequest', () => it.write(it.pull().head.ref, 'app/more.yaml', '# More\n'))
    expect((await it.deploy(MERGED)).refusal).toMatch(/^blocked: Somebody has pushed \w{7} to /)
    expect(await it.tip()).toBe(it.first)
  })

  test("an earlier run's change that was never merged is not taken along", async () => {
    const it = await protectedBy({})
    await it.deploy({ ...PROPOSED, images: 'mail:v2' })
    await it.deploy(MERGED)
    expect([await it.changedSince(it.first), it.github.pulls.size]).toEqual([[FILE], 2])
  })

  test('a branch that has fallen behind is updated, and one that conflicts is given up', async () => {
    const it = await protectedBy({ ...CHECKED, isStrict: true })
    it.once('POST pulls', () => it.write('main', 'README.md', 'More\n'))
    expect(await it.deploy(MERGED)).toMatchObject({ landed: await it.tip() })
    it.once('POST pulls', () => it.write('main', FILE, web('v9')))
    const inputs = { ...MERGED, images: 'shop:v3' }
    expect((await it.deploy(inputs)).refusal).toMatch(/^blocked: .* conflicts with main/)
    await it.deploy(inputs)
    await it.holds(web('v3'))
  })
})
