import { expect } from '@jest/globals'
import { configMap, deployment, job } from '../../lab/fixtures.js'
import { expectResult, scenario, SOON, until, warningsOf } from './support/scenario.js'
import { sha, statesOf } from './support/shorthands.js'

const ALL = { comment: true, check: true, 'commit-status': true, 'github-environment': 'staging' }

function start(scene, env, objects, inputs = {}) {
  scene.write({ 'all.yaml': objects })
  return scene.start(
    { operation: 'apply', manifests: 'all.yaml', release: 'shop', namespace: scene.name, ...inputs },
    { env },
  )
}

scenario(
  "three pushes keep one current comment among 150 others, and leave a pasted marker's alone",
  async (scene) => {
    const github = await scene.github()
    const user = { login: 'someone', type: 'User' }
    for (let index = 0; index < 150; index++) github.addComment(7, `remark ${index}`, user)
    const firstEvent = github.pullRequestEvent('opened', 7, sha('1'))
    await start(scene, firstEvent, [configMap('one')], { comment: true }).result
    const own = github.comments.at(-1)
    const pasted = own.body
    Object.assign(github.comments[0], { body: pasted })
    for (const name of ['two', 'three'])
      await start(scene, github.pullRequestEvent('synchronize', 7, sha('2')), [configMap(name)], {
        comment: true,
        prune: true,
      }).result
    await start(scene, firstEvent, [configMap('late')], { comment: true }).result

    expect([github.comments.length, github.comments[0].body]).toEqual([151, pasted])
    expect(own.body).toMatch(/three.*created/)
    expect(own.body).toContain(`[Run](${github.url}/${github.repository}/actions/runs/`)
    await start(scene, github.pullRequestEvent('synchronize', 7, sha('3')), [configMap('four')], {
      comment: 'another step',
    }).result
    expect(github.comments).toHaveLength(152)
  },
)

scenario(
  "the check, status and deployment go from pending to the verdict, on the pull request's head",
  async (scene) => {
    const github = await scene.github()
    const running = start(
      scene,
      github.pullRequestEvent('opened', 7, sha('1')),
      [job('migrate', 'lab/unready:v1')],
      { ...ALL, 'environment-url': 'https://staging.example.com' },
    )
    await until('all to be pending', () => github.deployments[0]?.statuses.length)
    expect([github.checks[0].status, github.statuses[0].state, statesOf(github)]).toEqual([
      'in_progress',
      'pending',
      ['in_progress'],
    ])
    await scene.finishPodOf('migrate')
    const step = await running.result
    expect(step.report).toMatchObject({ result: 'succeeded', warnings: [] })
    const name = `gitops-sync apply shop in ${scene.name} (lab)`
    expect(github.checks).toMatchObject([
      { name, head_sha: sha('1'), conclusion: 'success', output: { title: 'Apply succeeded' } },
    ])
    expect(github.statuses.at(-1)).toMatchObject({ context: name, sha: sha('1'), state: 'success' })
    expect(github.deployments).toMatchObject([
      {
        ref: sha('1'),
        environment: 'staging',
        statuses: [{}, { state: 'success', environment_url: 'https://staging.example.com' }],
      },
    ])
    const before = github.requests.length
    await running.post()
    expect(github.requests).toHaveLength(before)
  },
)

scenario(
  'a failure is red everywhere, and its log reaches GitHub only with comment-details',
  async (scene) => {
    const github = await scene.github()
    const published = () => github.comments[0].body + github.checks.at(-1).output.summary
    const crashing = [deployment('web', 'lab/crash:v1')]
    await start(scene, github.pullRequestEvent('opened', 7, sha('1')), crashing, { ...ALL, ...SOON }).result
    expect([github.checks[0].conclusion, github.statuses.at(-1).state, statesOf(github)]).toEqual([
      'failure',
      'failure',
      ['failure'],
    ])
    expect(published()).toContain('exits with code 1')
    expect(published()).not.toContain('FATAL')
    await start(scene, github.pullRequestEvent('synchronize', 7, sha('2')), crashing, {
      comment: true,
      check: true,
      'comment-details': true,
      ...SOON,
    }).result
    expect(published().match(/FATAL/g)).toHaveLength(2)
  },
)

scenario('on a push, the comment goes to the pull request that the commit came from', async (scene) => {
  const github = await scene.github()
  github.pulls.set(9, { number: 9, merge_commit_sha: sha('9'), head: { sha: sha('8') } })
  await start(scene, github.env('push', sha('9')), [configMap('a')], { comment: true }).result
  expect(github.comments).toMatchObject([{ issue: 9 }])
})

const TROUBLES = [
  [
    'a read-only token',
    { permissions: ['contents: read', 'pull-requests: read'] },
    /checks: write[^]*statuses: write[^]*deployments: write[^]*pull-requests: write/,
  ],
  [
    'a rate limit',
    {
      failure: {
        status: 403,
        message: 'API rate limit exceeded',
        headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '9999999999' },
      },
    },
    /rate limit is used up/,
  ],
  ['an outage', { failure: { status: 502, message: 'Bad Gateway' } }, /GitHub answered 502/],
]
for (const [title, trouble, warning] of TROUBLES) {
  scenario(`${title} is a warning, and the verdict stands`, async (scene) => {
    const github = Object.assign(await scene.github(), trouble)
    const step = await start(scene, github.pullRequestEvent('opened', 7, sha('1')), [configMap('a')], ALL)
      .result
    expectResult(step, 'succeeded')
    expect(warningsOf(step)).toMatch(warning)
    expect(step.summary).toContain('[!WARNING]')
  })
}

const BLIPS = [
  ['a brief outage', { status: 502, message: 'Bad Gateway' }],
  ['a brief rate limit', { status: 403, message: 'secondary rate limit', headers: { 'retry-after': '1' } }],
]
for (const [title, failure] of BLIPS) {
  scenario(`${title} is waited out, and the report arrives`, async (scene) => {
    const github = Object.assign(await scene.github(), { failure: { ...failure, times: 2 } })
    const event = github.pullRequestEvent('opened', 7, sha('1'))
    const step = await start(scene, event, [configMap('a')], { 'commit-status': true }).result
    expect(step.report).toMatchObject({ result: 'succeeded', warnings: [] })
    expect([github.failure.times, ...github.statuses.map(({ state }) => state)]).toEqual([
      0,
      'pending',
      'success',
    ])
  })
}

scenario('a bad input or kubeconfig turns the named reports of an earlier run red', async (scene) => {
  const github = await scene.github()
  const named = { comment: 'deploy', check: 'deploy', 'commit-status': 'deploy' }
  const run = (inputs) =>
    start(scene, github.pullRequestEvent('opened', 7, sha('1')), [configMap('a')], { ...named, ...inputs })
      .result
  expectResult(await run({}), 'succeeded')
  for (const [inputs, cause] of [
    [{ kubeconfig: '' }, /is empty/],
    [{ timeout: 'soon' }, /timeout/],
    [{ context: 'absent' }, /absent/],
  ]) {
    expectResult(await run(inputs), 'failed', cause)
    expect([github.checks.at(-1), github.statuses.at(-1), ...github.comments]).toMatchObject([
      { name: 'deploy', conclusion: 'failure' },
      { context: 'deploy', state: 'failure' },
      { body: expect.stringContaining('An input or the kubeconfig is wrong') },
    ])
    expect(github.comments[0].body).not.toMatch(cause)
  }
})

for (const signal of ['SIGINT', 'SIGKILL']) {
  scenario(`after ${signal}, nothing stays pending`, async (scene) => {
    const github = await scene.github()
    const running = start(
      scene,
      github.pullRequestEvent('opened', 7, sha('1')),
      [deployment('web', 'lab/unready:v1')],
      ALL,
    )
    await until('all to be pending', () => github.deployments[0]?.statuses.length)
    running.process.kill(signal)
    await running.result
    expect((await running.post()).code).toBe(0)
    expect([github.checks[0].conclusion, github.statuses.at(-1).state, statesOf(github)]).toEqual([
      'cancelled',
      'error',
      ['error'],
    ])
  })
}

scenario('a dry run, a diff, or a wait short of healthy records no deployment', async (scene) => {
  const github = await scene.github()
  for (const inputs of [{ 'dry-run': true }, { operation: 'diff' }, { wait: 'none' }, { wait: 'applied' }]) {
    const step = await start(scene, github.env('push', sha('1')), [configMap('a')], {
      'github-environment': 'staging',
      ...inputs,
    }).result
    expectResult(step, 'succeeded')
    expect(warningsOf(step)).toContain('No GitHub Deployment is recorded')
  }
  expect(github.deployments).toEqual([])
})

scenario("a fork's pull request is told plainly that it has no secrets", async (scene) => {
  const env = (await scene.github()).pullRequestEvent('opened', 7, sha('1'), {
    repo: { full_name: 'stranger/fork' },
  })
  expectResult(
    await start(scene, env, [configMap('a')], { kubeconfig: '' }).result,
    'failed',
    /comes from a fork, and forks get no secrets/,
  )
})

scenario('the deployment is of the commit that was asked for', async (scene) => {
  const github = await scene.github()
  const revision = await scene.push(configMap('a'))
  const tip = await scene.push(configMap('b'))
  await scene.createApp()
  expectResult(
    await scene.sync(
      { revision, 'github-environment': 'staging' },
      { env: github.env('workflow_dispatch', tip) },
    ),
    'succeeded',
  )
  expect([github.deployments[0].ref, statesOf(github)]).toEqual([revision, ['success']])
})
