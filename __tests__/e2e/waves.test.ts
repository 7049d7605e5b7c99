import { expect } from '@jest/globals'
import { fleetOf, NEW, OLD, outcomesOf, TO_NEW } from './support/fleet.js'
import { expectResult, FULL, recorded, scenario, until, withFlux } from './support/scenario.js'

const BY_COMMIT = { 'write-back': 'commit', images: TO_NEW }
const ALL = { 'rollback-on-failure': 'all', grace: '1s' }
const ONE_BY_ONE = { waves: '- size: 1' }
const waves = (...entries) => ({ waves: JSON.stringify(entries) })

for (const engine of ['auto', 'flux']) {
  const within = engine === 'flux' ? withFlux : (_, scenarios) => scenarios()
  within('with Flux', () => {
    recorded(`${engine}: each wave gets its own commit, in order`, async (scene) => {
      const fleet = await fleetOf(scene, engine, {
        a: {},
        b: {},
        c: { labels: { ring: 'canary' } },
        staging: {},
      })
      const inputs = {
        ...BY_COMMIT,
        ...waves(
          { targets: fleet.target('staging') },
          { selector: 'ring=canary', bake: '2s' },
          { size: '100%' },
        ),
      }
      const before = await fleet.config.tip()

      const plan = await fleet.run({ ...inputs, 'dry-run': 'true' })
      expectResult(plan, 'succeeded')
      expect(plan.log).toMatch(/\n2 +\w+-c .*2s .*planned/)
      expect(await fleet.config.tip()).toBe(before)

      const step = await fleet.run(inputs)
      expectResult(step, 'succeeded', 'All 4 targets are healthy.')
      expect(outcomesOf(step)).toEqual({
        staging: '1 succeeded',
        c: '2 succeeded',
        a: '3 succeeded',
        b: '3 succeeded',
      })
      expect(await fleet.commitsSince(before)).toEqual([['staging'], ['c'], ['a', 'b']])
      expect(await fleet.images()).toEqual(fleet.each(NEW))
      expect(step.report.waves.flatMap(({ commits }) => commits)).toEqual(step.outputs.commit.split('\n'))
      expect(step.summary).toMatch(/\| 2 \| `\w+-c` \| \[`\w{7}`\]\(.*\| 2s \| .* \| ✅&nbsp;succeeded \|/)
    })

    recorded(`${engine}: a crash in the third wave takes all back, the last first`, async (scene) => {
      const fleet = await fleetOf(scene, engine, { a: {}, b: {}, c: { lasts: 0 }, d: {} })
      const [before, tree] = [await fleet.config.tip(), await fleet.tree()]

      const step = await fleet.run({ ...BY_COMMIT, ...ALL, ...ONE_BY_ONE })

      expectResult(step, 'failed', /Wave 3: .*Wave 4 was not started\. Rolled back: 3 targets\./)
      expect(outcomesOf(step)).toEqual({
        a: '1 succeeded',
        b: '2 succeeded',
        c: '3 failed',
        d: '4 cancelled',
      })
      expect(step.report.targets.at(-1)).toMatchObject({ changed: false })
      expect((await fleet.commitsSince(before)).flat()).toEqual(['a', 'b', 'c', 'c', 'b', 'a'])
      expect([await fleet.tree(), await fleet.images()]).toEqual([tree, fleet.each(OLD)])
      expect(step.outputs['rolled-back']).toBe('true')
    })
  })
}

for (const way of ['kubeconfig', 'server']) {
  recorded(`${way}: manual syncs go in waves, and back`, async (scene) => {
    scene.isViaServer = way === 'server'
    const fleet = await fleetOf(scene, 'manual', { a: {}, b: { lasts: 0 }, c: {} })
    await fleet.commit(NEW)

    const step = await fleet.run({ ...ALL, ...ONE_BY_ONE })

    expectResult(
      step,
      'failed',
      /Wave 2: .*exits with code 1.*Wave 3 was not started\. Rolled back: 2 targets/,
    )
    expect(outcomesOf(step)).toEqual({ a: '1 succeeded', b: '2 failed', c: '3 cancelled' })
    expect(await fleet.images()).toEqual(fleet.each(OLD))
  })
}

recorded('an earlier wave that turns red while a later one bakes stops the rest', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: {}, c: {} })
  const running = fleet.start({
    images: TO_NEW,
    grace: '1s',
    timeout: '10m',
    ...waves({ targets: fleet.target('a') }, { targets: fleet.target('b'), bake: '9m' }, { size: 1 }),
  })
  await running.logged('Wave 2 must stay healthy')
  const broken = { spec: { template: { spec: { containers: [{ name: 'api', image: 'lab/crash:v3' }] } } } }
  await scene.patch('deployment', 'a', broken)

  const step = await running.result
  expectResult(step, 'failed', /Wave 1: .*Wave 3 was not started/)
  expect(outcomesOf(step)).toEqual({ a: '1 failed', b: '2 succeeded', c: '3 cancelled' })
  expect((await fleet.images()).c).toBe(OLD)
})

recorded('a push between two waves does not reach the later one', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: {} })
  const commit = await fleet.commit(NEW)
  const running = fleet.start(waves({ targets: fleet.target('a'), bake: '5s' }, { size: 1 }))
  await running.logged('Wave 1 must stay healthy')
  await fleet.commit('lab/crash:untried', ['b'])

  const step = await running.result
  expectResult(step, 'succeeded')
  expect([step.outputs.revision, await fleet.images()]).toEqual([commit, fleet.each(NEW)])
})

recorded('a tolerated failure goes back alone, and the rest go on', async (scene) => {
  const fleet = await fleetOf(scene, 'auto', { a: { lasts: 0 }, b: {}, c: {} })
  const step = await fleet.run({ ...BY_COMMIT, ...ALL, ...waves({ size: 2, tolerate: 1 }) })
  expectResult(step, 'failed', /^1 of 3 targets did not succeed/)
  expect(outcomesOf(step)).toEqual({ a: '1 failed', b: '1 succeeded', c: '2 succeeded' })
  expect(await fleet.images()).toEqual({ a: OLD, b: NEW, c: NEW })
})

recorded('an undo of all goes on past a value that has been changed since, and names it', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: {}, c: { lasts: 0 } })
  const first = { targets: [fleet.target('a'), fleet.target('b')], bake: '4s' }
  const running = fleet.start({ ...BY_COMMIT, ...ALL, ...waves(first, { size: 1 }) })
  await running.logged('Wave 1 must stay healthy')
  await fleet.commit('lab/dies:hotfix', ['a'])

  const step = await running.result
  expectResult(step, 'failed', /Rolled back: 2 targets\. Not rolled back: \w+-a\.$/)
  expect(step.errors.join('\n')).toMatch(/a\/kustomization.yaml:\S+ has been changed since/)
  expect(await fleet.images()).toEqual({ a: NEW, b: OLD, c: OLD })
})

scenario('a step that was killed resumes: no commit and no bake comes twice', async (scene) => {
  const fleet = await fleetOf(scene, 'auto', { a: {}, b: {}, c: {} })
  const { github } = fleet.config
  const env = github.pullRequestEvent('opened', 7, 'b'.repeat(40))
  github.permissions.push('checks: write')
  const inputs = {
    ...BY_COMMIT,
    ...waves({ targets: fleet.target('a'), bake: '6s' }, { size: 1 }),
    verify: 'echo "tested $DEPLOY_TARGETS"; [ "$DEPLOY_TARGETS" != "$STALL" ] || exec sleep 20',
    comment: 'true',
    check: 'true',
  }
  const before = await fleet.config.tip()
  const killed = fleet.start(inputs, { ...env, STALL: fleet.target('b') })
  await killed.logged(`tested ${fleet.target('b')}`)
  await until('the comment to tell', () =>
    github.comments.some(({ body }) => body.includes('Wave 2 of 3 is deploying')),
  )
  expect(github.checks.at(-1)).toMatchObject({
    status: 'in_progress',
    output: { title: 'Wave 2 of 3 is deploying' },
  })
  killed.process.kill('SIGKILL')

  const step = await fleet.run(inputs, env)

  expectResult(step, 'succeeded')
  expect(step.log).not.toContain('its bake of')
  expect(step.log.match(/tested .*/g)).toEqual(['a', 'b', 'c'].map((id) => `tested ${fleet.target(id)}`))
  expect(await fleet.commitsSince(before)).toEqual([['a'], ['b'], ['c']])
  expect(github.comments.map(({ body }) => body)).toEqual([expect.stringContaining('Sync succeeded')])
})

scenario(
  'a failed verify stops the waves and takes all back',
  async (scene) => {
    const fleet = await fleetOf(scene, 'manual', { a: {}, b: {}, c: {} })
    const verify = `[ "$DEPLOY_TARGETS" != ${fleet.target('b')} ]`
    const step = await fleet.run({ images: TO_NEW, ...ALL, ...ONE_BY_ONE, verify })
    expectResult(step, 'failed', /"verify" exited with code 1/)
    expect(outcomesOf(step)).toEqual({ a: '1 succeeded', b: '2 failed', c: '3 cancelled' })
    expect(await fleet.images()).toEqual(fleet.each(OLD))
    expect((await scene.get('app', fleet.target('a'))).spec.source.kustomize).toBeUndefined()
  },
  { when: FULL },
)

scenario(
  'a resumed step that cannot read Git says that the earlier wave is not rolled back',
  async (scene) => {
    const fleet = await fleetOf(scene, 'manual', { a: {}, b: {} })
    const run = fleet.newRun()
    const onlyA = { selector: undefined, targets: fleet.target('a') }
    expectResult(await fleet.run({ ...BY_COMMIT, ...onlyA }, run), 'succeeded')

    const { folder } = scene.repo
    const verify = `[ "$DEPLOY_TARGETS" != ${fleet.target('b')} ] || { mv ${folder} ${folder}.gone; exit 1; }`
    const step = await fleet.run({ ...BY_COMMIT, ...ALL, ...ONE_BY_ONE, verify }, run)

    expectResult(step, 'failed')
    expect(step.report.targets.map(({ rollback }) => rollback.result)).toEqual(['failed', 'failed'])
    expect(step.log).not.toContain('Nothing had been committed')
    expect(await fleet.images()).toEqual(fleet.each(NEW))
  },
  { when: FULL },
)

recorded('an undo of all leaves what another run deployed', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: { lasts: 0 } })
  const onlyA = { selector: undefined, targets: fleet.target('a') }
  expectResult(await fleet.run({ ...BY_COMMIT, ...onlyA }), 'succeeded')

  const step = await fleet.run({ ...BY_COMMIT, ...ALL, ...ONE_BY_ONE })
  expectResult(step, 'failed')
  expect(await fleet.images()).toEqual({ a: NEW, b: OLD })

  await fleet.commit('lab/dies:v3')
  expectResult(await fleet.run(onlyA), 'succeeded')
  expectResult(await fleet.run({ ...ALL, ...ONE_BY_ONE }), 'failed')
  expect(await fleet.images()).toEqual({ a: 'lab/dies:v3', b: OLD })
})

recorded('one branch under two names is refused, unless the step names the commit', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: {} })
  await scene.patch('app', fleet.target('a'), { spec: { source: { targetRevision: 'HEAD' } } })
  const revision = await fleet.commit(NEW)
  expectResult(
    await fleet.run(ONE_BY_ONE),
    'failed',
    /cannot hold: some targets follow HEAD of \S+, and others main/,
  )
  expectResult(await fleet.run({ ...ONE_BY_ONE, revision }), 'succeeded')
})

recorded('an order that cannot hold is refused before any write', async (scene) => {
  const fleet = await fleetOf(scene, 'auto', { a: {}, b: {} })
  const onTopOfA = { resources: ['../a'], namePrefix: 'b-' }
  const before = await fleet.config.commit({ 'b/kustomization.yaml': onTopOfA })
  const refusals = [
    [ONE_BY_ONE, /cannot hold: .*-b is in wave 2, but auto-sync deploys it/],
    [
      { ...BY_COMMIT, ...ONE_BY_ONE },
      /cannot hold: wave 1 changes a\/kustomization.yaml, which a later wave reads/,
    ],
    [
      {
        ...BY_COMMIT,
        ...ONE_BY_ONE,
        'write-to': 'a/kustomization.yaml:images[0].newTag',
        images: 'lab/ready:v2',
      },
      /cannot hold/,
    ],
    [{ ...BY_COMMIT, ...waves({ targets: fleet.target('a') }) }, /has no entry for .*-b/],
    [{ ...BY_COMMIT, ...waves({ selector: 'ring=none' }, { size: 1 }) }, /Entry 1 of "waves" matches none/],
    [{ ...BY_COMMIT, ...waves({ size: 1, bake: '60s' }) }, /bakes of "waves" add up to 2m/],
  ]
  for (const [inputs, message] of refusals) expectResult(await fleet.run(inputs), 'failed', message)
  expect([await fleet.config.tip(), (await fleet.images()).a]).toEqual([before, OLD])
})

recorded('each wave writes the places of write-to that its targets read', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: {}, b: {} })
  const before = await fleet.config.tip()
  const places = ['b', 'a'].map((it) => `${it}/kustomization.yaml:images[0].newTag`).join('\n')
  const step = await fleet.run({ ...BY_COMMIT, ...ONE_BY_ONE, images: 'lab/ready:v2', 'write-to': places })
  expectResult(step, 'succeeded')
  expect(await fleet.commitsSince(before)).toEqual([['a'], ['b']])
})

withFlux('with Flux', () => {
  recorded(
    'Flux without write-back is refused a later wave, unless it is resumed in waves',
    async (scene) => {
      const fleet = await fleetOf(scene, 'flux', { a: {}, b: { lasts: 0 }, c: {} })
      expectResult(await fleet.run(ONE_BY_ONE), 'failed', /-b is in wave 2, but Flux deploys it/)
      expectResult(await fleet.run({ operation: 'suspend' }), 'succeeded')
      await fleet.commit(NEW)

      const step = await fleet.run({ operation: 'resume', grace: '1s', ...ONE_BY_ONE })

      expectResult(step, 'failed', /Wave 3 was not started/)
      expect(await fleet.images()).toEqual({ a: NEW, b: NEW, c: OLD })
    },
  )
})
