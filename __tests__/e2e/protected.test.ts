import { expect } from '@jest/globals'
import { openProject } from '../../lab/argocd.js'
import { configRepository, overlay, OVERLAYS } from './support/config-repository.js'
import { fleetOf, NEW, OLD, outcomesOf, TO_NEW } from './support/fleet.js'
import { expectResult, scenario, slow, SOON, until, warningsOf } from './support/scenario.js'
import { AUTO } from './support/shorthands.js'

const FILE = 'app/kustomization.yaml'
const SIGNED = { 'sign-commits': 'true' }
const MERGED = { 'write-back': 'pull-request', 'auto-merge': 'squash' }
const CHECKED = { pullRequest: true, checks: ['test'] }
const RULES = [
  ['signatures', { signatures: 'all' }, SIGNED],
  ['pull requests with a check', CHECKED, MERGED],
  ['both', { signatures: 'all', ...CHECKED }, { ...SIGNED, ...MERGED }],
]

/** Each pull request's check is still running when it is first looked at. */
function protect({ github }, rules) {
  const looks = new Map()
  const conclude = () => {
    const count = (looks.get(github.pulls.size) ?? 0) + 1
    looks.set(github.pulls.size, count)
    return count > 2 ? 'SUCCESS' : undefined
  }
  Object.assign(github.rules, { conclude }, rules)
}

async function deployedUnder(scene, rules) {
  const config = await configRepository(scene, OVERLAYS)
  await config.deployApp(AUTO)
  protect(config, rules)
  return config
}

for (const [name, rules, inputs] of RULES)
  slow(`under a rule for ${name}, a deploy is proved and a crash is reverted`, async (scene) => {
    const config = await deployedUnder(scene, rules)
    expectResult(await config.run({ images: 'lab/ready:v2' }), 'blocked', /GH013/)
    const step = await config.run({ ...inputs, images: 'lab/ready:v2' })
    expectResult(step, 'succeeded', /^Commit \w{7} set lab\/ready:v2\. .* is healthy/)
    const commit = await config.tip()
    expect([step.outputs, warningsOf(step)]).toMatchObject([{ commit, revision: commit }, ''])

    const crash = await config.run({
      ...inputs,
      ...SOON,
      images: 'lab/ready=lab/crash:v3',
      'rollback-on-failure': 'true',
    })
    expectResult(crash, 'failed', /CrashLoopBackOff.* went back to lab\/ready:v2\. .* is healthy/)
    expect([await config.read(FILE), await scene.imageOf()]).toEqual([overlay('v2'), 'lab/ready:v2'])

    expectResult(
      await config.run({ ...inputs, operation: 'rollback' }),
      'succeeded',
      /went back to lab\/ready:v1/,
    )
  })

for (const [name, rules, inputs] of RULES) {
  const inWaves = {
    'write-back': 'commit',
    ...inputs,
    ...SOON,
    images: TO_NEW,
    waves: '- size: 1',
    timeout: '5m',
  }
  const signatures = async ({ repo }, since) => {
    const commits = (await repo.git('rev-list', `${since}..main`)).split('\n')
    return Promise.all(
      commits.map(async (it) => (await repo.git('cat-file', 'commit', it)).includes('gpgsig')),
    )
  }
  const merges = ({ github }) => [...github.pulls.values()].map((it) => it.merge_commit_sha)

  slow(`under a rule for ${name}, three waves land in order`, async (scene) => {
    const fleet = await fleetOf(scene, 'auto', { a: {}, b: {}, c: {} })
    const before = await fleet.config.tip()
    protect(fleet.config, rules)

    const step = await fleet.run(inWaves)

    expectResult(step, 'succeeded', 'All 3 targets are healthy.')
    expect([await fleet.commitsSince(before), await fleet.images(), warningsOf(step)]).toEqual([
      [['a'], ['b'], ['c']],
      fleet.each(NEW),
      '',
    ])
    const commits = (await scene.repo.git('rev-list', '--reverse', `${before}..main`)).split('\n')
    expect(step.outputs.commit.split('\n')).toEqual(commits)
    expect(merges(fleet.config)).toEqual(rules.pullRequest ? commits : [])
    if (rules.signatures) expect(await signatures(scene, before)).toEqual([true, true, true])
  })

  slow(`under a rule for ${name}, a crash in the third wave takes all three back`, async (scene) => {
    const fleet = await fleetOf(scene, 'auto', { a: {}, b: {}, c: { lasts: 0 } })
    const [before, tree] = [await fleet.config.tip(), await fleet.tree()]
    protect(fleet.config, rules)

    const step = await fleet.run({ ...inWaves, 'rollback-on-failure': 'all' })

    expectResult(step, 'failed', /Wave 3: .*Rolled back: 3 targets\./)
    expect((await fleet.commitsSince(before)).flat()).toEqual(['a', 'b', 'c', 'c', 'b', 'a'])
    expect([await fleet.tree(), await fleet.images()]).toEqual([tree, fleet.each(OLD)])
    expect(merges(fleet.config)).toHaveLength(rules.pullRequest ? 6 : 0)
    if (rules.signatures) expect(await signatures(scene, before)).toEqual(Array(6).fill(true))
  })
}

slow("a check that fails on the second wave's pull request takes the first wave back", async (scene) => {
  const fleet = await fleetOf(scene, 'auto', { a: {}, b: {}, c: {} })
  const [before, { pulls, rules }] = [await fleet.config.tip(), fleet.config.github]
  Object.assign(rules, CHECKED, {
    signatures: 'all',
    conclude: () => (pulls.size === 2 ? 'FAILURE' : 'SUCCESS'),
  })

  const step = await fleet.run({
    ...SIGNED,
    ...MERGED,
    images: TO_NEW,
    waves: '- size: 1',
    'rollback-on-failure': 'all',
  })

  expectResult(step, 'failed', /Wave 2: .*the required check "test" failed/)
  expect(outcomesOf(step)).toEqual({ a: '1 succeeded', b: '2 failed', c: '3 cancelled' })
  expect([(await fleet.commitsSince(before)).flat(), await fleet.images()]).toEqual([
    ['a', 'a'],
    fleet.each(OLD),
  ])
})

scenario(
  'a cancel takes a signed pull request out of the merge queue, and the next run proves its merge',
  async (scene) => {
    const conclude = (where) => (where === 'pull' ? 'SUCCESS' : undefined)
    const config = await deployedUnder(scene, { ...CHECKED, signatures: 'all', queue: 'MERGE', conclude })
    const { pulls, rules } = config.github
    const inputs = { ...SIGNED, ...MERGED, images: 'lab/ready:v2' }
    const step = config.start(inputs)
    const pull = await until('the queue', () => [...pulls.values()].find((it) => it.queuedBy))
    step.process.kill('SIGINT')
    expectResult(await step.result, 'cancelled', /to be merged/)
    await step.post()
    expect([pull.state, pull.queuedBy]).toEqual(['open', undefined])

    rules.conclude = () => 'SUCCESS'
    const again = await config.run(inputs)
    expectResult(again, 'succeeded')
    expect([again.outputs.commit, pulls.size, await scene.imageOf()]).toEqual([
      await config.tip(),
      1,
      'lab/ready:v2',
    ])
  },
)

slow(
  'auto-merge is off after a timeout or a crash of the step, and stays on under wait: none',
  async (scene) => {
    const config = await deployedUnder(scene, { ...CHECKED, queue: 'MERGE', conclude: () => undefined })
    const isOn = () => [...config.github.pulls.values()].some((it) => it.auto_merge)
    const inputs = { ...MERGED, images: 'lab/ready:v2' }
    for (const end of [(step) => step.process.kill('SIGINT'), () => {}]) {
      const step = config.start({ ...inputs, timeout: '30s' })
      await until('auto-merge', isOn)
      end(step)
      expect((await step.result).report.message).toMatch(
        /(cancelled|timed out).* to be merged, which takes the check "test"/,
      )
      expect(isOn()).toBe(false)
    }

    const crashed = config.start(inputs)
    await until('auto-merge', isOn)
    crashed.process.kill('SIGKILL')
    await crashed.result
    await crashed.post()
    expect(isOn()).toBe(false)

    expectResult(await config.run({ ...inputs, wait: 'none' }), 'succeeded', /Auto-merge stays on/)
    expect(isOn()).toBe(true)
    config.github.rules.conclude = () => 'FAILURE'
    expectResult(
      await config.run({ ...inputs, 'rollback-on-failure': 'true' }),
      'failed',
      /the required check "test" failed\.$/,
    )
    expect(isOn()).toBe(false)
  },
)

slow(
  'a freeze or a window that begins while the checks run keeps the pull request from merging',
  async (scene) => {
    const config = await configRepository(scene, OVERLAYS)
    const project = (...syncWindows) => scene.apply(openProject(scene.name, { syncWindows }))
    await project()
    await config.deployApp({ ...AUTO, project: scene.name })
    const [{ rules }, tip] = [config.github, await config.tip()]
    const inputs = { ...MERGED, images: 'lab/ready:v2' }
    async function isBlockedBy(hold, why) {
      Object.assign(rules, CHECKED, { conclude: () => undefined })
      const step = config.start(inputs)
      await step.logged('the check "test"')
      await hold()
      rules.conclude = () => 'SUCCESS'
      expectResult(await step.result, 'blocked', why)
      expect(await config.tip()).toBe(tip)
    }

    await isBlockedBy(() => scene.sync({ operation: 'suspend', reason: 'A sale' }), /was not merged.*A sale/)
    expectResult(await scene.sync({ operation: 'resume' }), 'succeeded')
    const deny = { kind: 'deny', schedule: '* * * * *', duration: '24h', applications: [scene.name] }
    await isBlockedBy(() => project(deny), /was not merged.*sync window/)
    await project()
    expectResult(await config.run(inputs), 'succeeded')
  },
)

slow("doctor says which inputs and which token the branch's rules need", async (scene) => {
  const config = await deployedUnder(scene, { ...CHECKED, signatures: 'main' })
  const { github } = config
  const doctor = (inputs = {}) => config.run({ operation: 'doctor', images: 'lab/ready:v2', ...inputs })
  const all = { ...SIGNED, ...MERGED }
  for (const isClassic of [true, false]) {
    github.rules.isClassic = isClassic
    expectResult(
      await doctor(),
      'failed',
      /Set "sign-commits: true".*Set "write-back: pull-request", and "auto-merge"/,
    )
    const step = await doctor(all)
    expectResult(step, 'succeeded')
    expect(step.log).toContain('demand signed commits, a pull request, the check "test"')
  }
  github.rules.mayBypass = true
  expectResult(await doctor(), 'succeeded')

  github.repository = scene.repo.fullName
  expectResult(await doctor({ ...all, 'source-token': '' }), 'succeeded', /Limited: .*Rules of main/)
  github.rules.queue = 'MERGE'
  expectResult(await doctor({ ...all, 'source-token': '' }), 'failed', /merge queue.*token of a GitHub App/)
  expect([github.pulls.size, await scene.repo.git('rev-list', '--all', '--count')]).toEqual([0, '1'])
})
