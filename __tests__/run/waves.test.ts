import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { once } from 'node:events'
import { Refusal } from '../../src/base/errors.js'
import { lifetime } from '../../src/base/lifetime.js'
import { connect } from '../../src/clients/kube/cluster.js'
import { parseInputs } from '../../src/inputs/check.js'
import { requestOf } from '../../src/inputs/intent.js'
import { APPLICATION } from '../../src/model/kinds.js'
import { onRedOf } from '../../src/model/waves.js'
import { batchesOf } from '../../src/plans/waves/arrange.js'
import { dispatch } from '../../src/run/dispatch.js'
import { Sites } from '../../src/run/sites.js'
import { edgeTo, placementIn } from '../../src/target/walk.js'
import { failing, pending, proved } from '../../src/verdict/check.js'
import { VirtualClock } from '../support/virtual-clock.js'

const S = 1_000
const GRACE = 5 * S
const HEALTHY = [proved('it is healthy', { proves: ['applied', 'healthy'] })]
const refTo = (name) => ({ ...APPLICATION, namespace: 'argocd', name })
const provable = (look) => ({ stages: [look], say: () => 'It is healthy.', reread: async () => {} })

/**
 * Runs targets that follow a script, in ms from their start: healthy from `readyAt`, and failing from `failsAt` to
 * `healsAt`. `isSilent`: only a direct read shows the failure. `inChild`: it is a child that follows the script.
 */
async function run(scripts, waves, inputs = {}, cancelsAt = undefined) {
  const clock = new VirtualClock(0)
  const cancel = lifetime()
  if (cancelsAt) clock.after(cancelsAt, () => cancel.abort())
  const given = {
    targets: 'any',
    timeout: '1h',
    grace: `${GRACE}ms`,
    waves: JSON.stringify(waves),
    ...inputs,
  }
  const request = requestOf(parseInputs((name) => given[name]))
  const [startedAt, undone] = [{}, []]
  const follow = ({ readyAt = S, failsAt = Infinity, healsAt = Infinity, isSilent, isMerelyPending }) => ({
    async start({ wakeup }) {
      const since = clock.now()
      let readAt = since
      const look = () => {
        const isPast = (ms) => ms < Infinity && wakeup.reached(since + ms)
        const hasFailed = isPast(failsAt) && (!isSilent || readAt >= since + failsAt)
        if (hasFailed && !isPast(healsAt))
          return [(isMerelyPending ? pending : failing)('it is healthy', 'it crashes.')]
        return isPast(readyAt) ? HEALTHY : [pending('it is healthy', 'its pods')]
      }
      return { ...provable(look), reread: async () => void (readAt = clock.now()) }
    },
  })
  const workOf = (name, script) => ({
    start(task) {
      startedAt[name] = clock.now()
      if (script.isBlocked) return Promise.reject(new Refusal('it is suspended.', 'blocked'))
      if (!script.inChild) return follow(script).start(task)
      void task.followChild(edgeTo('child', placementIn(task.cluster), refTo(`${name}-child`)), {
        work: follow(script),
      })
      return follow({ readyAt: 0 }).start(task)
    },
    undo: () => ({
      async start(task) {
        if (script.isStuck) throw new Refusal('it cannot go back.')
        undone.push({ name, at: clock.now() })
        return follow({}).start(task)
      },
    }),
  })
  const find = async () =>
    batchesOf(request.selection.waves, Object.keys(scripts).map(refTo), () => false).flatMap(
      ({ wave, refs }) =>
        refs.map((ref) => ({ ref, wave, goal: request.goal, work: workOf(ref.name, scripts[ref.name]) })),
    )
  const cluster = connect({ server: 'unused', namespace: 'default', clock, signal: lifetime().signal })
  const services = { sites: new Sites([{ cluster }]), clock, cancelled: cancel.signal, origin: {}, log() {} }
  // It hangs, until the step ends it.
  const verify = (_, signal) =>
    once(signal, 'abort').then(() => ({ result: signal.reason.result, message: '"verify" was ended.' }))
  const plan = { find, verify: inputs.verify && verify, onRed: onRedOf(request.intent.rollbackOnFailure) }
  const { report } = await clock.through(dispatch(request, services, plan))
  return { report, results: report.targets.map(({ result }) => result).join(' '), startedAt, undone }
}

const BAKED = [{ size: 1, bake: '60s' }]
const ALL = { 'rollback-on-failure': 'all' }

test('a wave starts when the one before has baked, and the last one bakes too', async () => {
  const { report, startedAt } = await run({ a: {}, b: {} }, BAKED)
  expect([report.result, startedAt, report.durationMs]).toEqual(['succeeded', { a: 0, b: 61 * S }, 122 * S])
})

test('a lapse within grace starts the bake again', async () => {
  const { startedAt } = await run({ a: { failsAt: 30 * S, healsAt: 32 * S }, b: {} }, BAKED)
  expect(startedAt.b).toBe(92 * S)
})

test.each([{}, { inChild: true }])(
  'an earlier wave that fails during a bake ends the step then: %j',
  async (how) => {
    const { report, results } = await run({ a: { failsAt: 90 * S, ...how }, b: {}, c: {} }, BAKED)
    expect([results, report.result, report.durationMs]).toEqual([
      'failed succeeded cancelled',
      'failed',
      90 * S + GRACE,
    ])
  },
)

test('a failure that no watch has shown is read before the next wave', async () => {
  const { results } = await run({ a: { failsAt: 30 * S, isSilent: true }, b: {} }, BAKED)
  expect(results).toBe('failed cancelled')
})

test('the deadline within a bake is a timeout of that wave, and the earlier one stands', async () => {
  const { report, results } = await run({ a: {}, b: { readyAt: 100 * S }, c: {} }, BAKED, { timeout: '200s' })
  expect([results, report.result]).toEqual(['succeeded timed-out cancelled', 'timed-out'])
  expect(report.message).toMatch(/while waiting for its bake of 1m to end\. Wave 3 was not started\.$/)
})

test('time in which a target is not healthy is no part of its bake', async () => {
  const a = { failsAt: 10 * S, healsAt: 59 * S, isMerelyPending: true }
  expect((await run({ a, b: {} }, BAKED)).startedAt.b).toBe((61 + 49) * S)
})

test.each([
  ['timed-out', 'timed-out cancelled', { a: {}, b: {} }, undefined],
  ['cancelled', 'cancelled cancelled', { a: {}, b: {} }, 100 * S],
  ['timed-out', 'timed-out', { a: {} }, undefined],
])('a step that is %s during verify is not green: %s', async (result, expected, scripts, cancelsAt) => {
  const { report, results } = await run(scripts, BAKED, { verify: 'true', timeout: '200s' }, cancelsAt)
  expect([report.result, results]).toEqual([result, expected])
})

test('a tolerated timeout leaves the live targets green', async () => {
  const scripts = { a: {}, b: {}, c: {}, d: { readyAt: 300 * S } }
  const { results, undone } = await run(scripts, [{ size: 2, tolerate: 1 }], { ...ALL, timeout: '200s' })
  expect([results, undone.map(({ name }) => name)]).toEqual([
    'succeeded succeeded succeeded timed-out',
    ['d'],
  ])
})

test('a cancel takes nothing back', async () => {
  const { report, undone } = await run({ a: {}, b: {} }, BAKED, ALL, 90 * S)
  expect([report.result, undone]).toEqual(['cancelled', []])
})

test('the batches of an entry share its budget', async () => {
  const scripts = { a: { failsAt: 0 }, b: {}, c: { failsAt: 0 }, d: {} }
  expect((await run(scripts, [{ size: 1, tolerate: 1 }])).results).toBe('failed succeeded failed cancelled')
})

test('a blocked target after a tolerated failure takes no more back', async () => {
  const scripts = { a: {}, b: { failsAt: 0 }, c: { isBlocked: true }, d: {} }
  const { results, undone } = await run(scripts, [{ size: 1, tolerate: 1 }], ALL)
  expect([results, undone.map(({ name }) => name)]).toEqual(['succeeded failed blocked cancelled', ['b']])
})

test('the undo of all goes on past one that cannot go back', async () => {
  const { report, undone } = await run({ a: {}, b: { isStuck: true }, c: { failsAt: 0 } }, [{ size: 1 }], ALL)
  expect(undone.map(({ name }) => name)).toEqual(['c', 'a'])
  expect(report.message).toMatch(/Rolled back: 2 targets\. Not rolled back: b\.$/)
})

const ms = (most) => fc.integer({ min: 0, max: most * S })
const script = fc
  .record({
    readyAt: ms(40),
    failure: fc.option(fc.record({ failsAt: ms(150), lasts: fc.oneof(ms(10), fc.constant(Infinity)) }), {
      freq: 2,
    }),
    isSound: fc.boolean(),
    inChild: fc.boolean(),
  })
  .map(({ failure, isSound, ...rest }) =>
    failure && !isSound
      ? { ...rest, failsAt: failure.failsAt, healsAt: failure.failsAt + failure.lasts }
      : rest,
  )
const trial = fc.record({
  scripts: fc.array(script, { minLength: 2, maxLength: 7 }),
  size: fc.constantFrom(1, 2, '34%'),
  bake: fc.constantFrom(0, 20),
  tolerate: fc.constantFrom(0, 0, 1),
  timeout: fc.constantFrom('150s', '1h'),
})

test('under any script, no wave starts before those ahead are healthy and baked, and undos go last wave first', async () => {
  const property = fc.asyncProperty(trial, async ({ scripts: list, size, bake, tolerate, timeout }) => {
    const scripts = Object.fromEntries(list.map((it, index) => [`t${index}`, it]))
    const { report, startedAt, undone } = await run(scripts, [{ size, bake, tolerate }], { ...ALL, timeout })
    const waveOf = (name) => report.targets.find((it) => it.name === name).wave
    const started = Object.keys(startedAt)

    for (const name of started) {
      const unfit = started.filter((earlier) => {
        const { readyAt, failsAt = Infinity, healsAt } = scripts[earlier]
        const age = startedAt[name] - startedAt[earlier]
        return (
          waveOf(earlier) < waveOf(name) &&
          (age < readyAt + bake * S ||
            (age > failsAt && age < healsAt) ||
            undone.some((it) => it.name === earlier && it.at <= startedAt[name]))
        )
      })
      expect(unfit.length).toBeLessThanOrEqual(tolerate)
    }
    const red = report.targets.filter((it) => !it.isUnstarted && it.result !== 'succeeded')
    expect(report.result === 'succeeded').toBe(red.length === 0 && started.length === list.length)
    if (report.result === 'succeeded' || (red.length <= tolerate && started.length === list.length))
      return expect(undone.map(({ name }) => name).sort()).toEqual(red.map(({ name }) => name))
    expect(undone.map(({ name }) => name).sort()).toEqual(started)
    const order = undone.slice(tolerate).map(({ name }) => waveOf(name))
    expect(order).toEqual(order.toSorted((a, b) => b - a))
  })
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) })
})
