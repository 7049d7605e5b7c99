import { beforeAll, describe, expect, test } from '@jest/globals'
import { GitHost } from '../../lab/git-host.js'
import { JOB_TOKEN, LoopbackGitHub } from '../../lab/github.js'
import { Secrets } from '../../src/base/secrets.js'
import { ancestryFrom } from '../../src/forge/ancestry.js'
import { readContext } from '../../src/forge/context.js'
import { openSources } from '../../src/hosts/host.js'
import { repositoryAt, served, surroundings } from '../support/git.js'

const TOKEN = 'token-for-the-other-host'
const other = await new GitHost(served, (token) => (token === TOKEN ? 'read' : undefined)).start()
const github = await new LoopbackGitHub(served, 'acme/config').start()
const repo = repositoryAt(github, 'config')
const mirror = repositoryAt(other, 'elsewhere')
const c = {}

function relation(url, wanted, observed, inputs = {}, env = {}) {
  const context = readContext(github.env('push', 'e'.repeat(40)))
  const host = { env: { ...surroundings.env, ...env }, secrets: new Secrets() }
  const sources = openSources(host, { githubToken: JOB_TOKEN, ...inputs }, context, surroundings.signal)
  return ancestryFrom(sources.github, sources.git.relation)(url, wanted, observed, surroundings.signal)
}

beforeAll(async () => {
  const after = async (...args) => (await repo.git(...args), repo.git('rev-parse', 'HEAD'))
  c.root = await repo.commit({ a: '1', b: '1' })
  c.change = await repo.commit({ a: '2' })
  c.later = await repo.commit({ b: '2' })
  c.revert = await after('revert', '--no-edit', c.change)
  c.again = await after('revert', '--no-edit', c.revert)
  c.third = await repo.commit({ a: '3' })
  c.byHand = await repo.commit({ a: '2' })
  await repo.git('checkout', '-b', 'side')
  c.side = await repo.commit({ s: '1' })
  await repo.git('checkout', 'main')
  c.merge = await after('merge', '--no-ff', '--no-edit', 'side')
  c.unmerge = await after('revert', '--no-edit', '-m1', c.merge)
  await mirror.git('clone', '--quiet', repo.folder, '.')
})

const NO_GIT = { GIT_EXEC_PATH: '/nowhere' }

describe.each([
  ['on GitHub', repo, {}],
  ['on GitHub, from its API alone', repo, NO_GIT],
  ['on another host', mirror, {}],
])('%s', (_, { url }, env) => {
  test.each(
    [
      ['change', 'later', 'contained'],
      ['later', 'change', 'not-contained'],
      ['change', 'revert', 'reverted', 'revert'],
      ['later', 'revert', 'contained'],
      ['change', 'again', 'contained'],
      ['change', 'third', 'contained'],
      ['side', 'merge', 'contained'],
      ['side', 'unmerge', 'reverted', 'unmerge'],
      ...(env === NO_GIT ? [] : [['third', 'merge', 'reverted', 'byHand']]),
    ].map(([wanted, observed, is, by]) => ({ wanted, observed, is, by })),
  )('$wanted at $observed is $is', async ({ wanted, observed, is, by }) => {
    const answer = await relation(url, c[wanted], c[observed], {}, env)
    expect([answer.is, answer.by]).toEqual([is, c[by]])
  })

  test('an abbreviated commit is found, and one that is nowhere is not contained', async () => {
    expect(await relation(url, c.change.slice(0, 7), c.later, {}, env)).toEqual({ is: 'contained' })
    expect(await relation(url, 'f'.repeat(40), c.later, {}, env)).toEqual({ is: 'not-contained' })
  })
})

test('a commit far behind the tip is found', async () => {
  const long = repositoryAt(other)
  const first = await long.commit({ a: '1' })
  await long.git('-c', 'alias.many=!for i in $(seq 110); do git commit -qm x --allow-empty; done', 'many')
  expect(await relation(long.url, first, await long.git('rev-parse', 'HEAD'))).toEqual({ is: 'contained' })
})

test('a private host is sent the token only if it is "source-host"', async () => {
  other.isPrivate = true
  const without = await relation(mirror.url, c.change, c.later, { sourceToken: TOKEN })
  expect(without).toEqual({ is: 'unknown', why: expect.stringContaining('Set "source-host"') })
  expect([...other.tokensSeen]).toEqual([])

  const inputs = { sourceToken: TOKEN, sourceHost: other.url }
  for (const url of [mirror.url, 'git@127.0.0.1:acme/elsewhere.git'])
    expect(await relation(url, c.change, c.later, inputs)).toEqual({ is: 'contained' })
  expect(await relation(repo.url, c.change, c.later, inputs)).toEqual({ is: 'contained' })
  expect([[...other.tokensSeen], [...github.git.tokensSeen]]).toEqual([[TOKEN], [JOB_TOKEN]])
})

test('a folder on the runner is not taken for a remote repository', async () => {
  for (const url of [mirror.folder, `file://${mirror.folder}`])
    expect(await relation(url, c.change, c.later)).toEqual({
      is: 'unknown',
      why: expect.stringContaining('is not the HTTPS or SSH address'),
    })
})
