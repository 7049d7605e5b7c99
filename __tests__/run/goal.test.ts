import { expect, test } from '@jest/globals'
import { sleep } from '../../src/base/clock.js'
import { lifetime } from '../../src/base/lifetime.js'
import { connect } from '../../src/clients/kube/cluster.js'
import { parseInputs } from '../../src/inputs/check.js'
import { requestOf } from '../../src/inputs/intent.js'
import { APPLICATION } from '../../src/model/kinds.js'
import { succeeded } from '../../src/model/report.js'
import { dispatch } from '../../src/run/dispatch.js'
import { Sites } from '../../src/run/sites.js'
import { edgeTo, placementIn } from '../../src/target/walk.js'
import { proved, refuted } from '../../src/verdict/check.js'
import { VirtualClock } from '../support/virtual-clock.js'

const refTo = (name) => ({ ...APPLICATION, namespace: 'argocd', name })
const provable = (look) => ({ stages: [look], say: (level) => `It is ${level}.`, reread: async () => {} })
const proving = (...proves) => ({ start: async () => provable(() => [proved('all', { proves })]) })
const HEALTHY = proving('applied', 'healthy')
const PASSED = { result: 'succeeded', message: '"verify" passed.', output: '' }

async function run(inputs, works, plan = {}) {
  const clock = new VirtualClock(0)
  const { signal } = lifetime()
  const home = connect({ server: 'unused', namespace: 'default', clock, signal })
  const request = requestOf(parseInputs((name) => ({ targets: 'shop', ...inputs })[name]))
  const find = async () => works.map((work, index) => ({ ref: refTo(`t${index}`), goal: request.goal, work }))
  const services = { sites: new Sites([{ cluster: home }]), clock, cancelled: signal, log() {} }
  return (await clock.through(dispatch(request, services, { find, ...plan }))).report
}

test.each([
  [{}, HEALTHY, 'succeeded', 'healthy'],
  [{ wait: 'applied' }, proving('applied'), 'succeeded', 'applied'],
  [{ wait: 'none' }, { start: async () => succeeded('Started.') }, 'succeeded', 'nothing'],
  [{}, proving('applied'), 'unknown', 'applied'],
  [{}, { start: async () => succeeded('Done, by its own word.') }, 'unknown', 'nothing'],
  [{ revision: 'v2' }, HEALTHY, 'unknown', 'healthy'],
  [{ revision: 'v2' }, proving('applied', 'healthy', 'revision'), 'succeeded', 'healthy'],
  [{ images: 'shop:2' }, HEALTHY, 'unknown', 'healthy'],
])(
  'under %j, green takes a proved check for each part of the goal (%#)',
  async (inputs, work, result, level) => {
    expect((await run(inputs, [work])).targets).toMatchObject([{ result, proved: level }])
  },
)

test.each(['member', 'child'])('the last look at a %s comes after verify', async (role) => {
  let [isUndone, isSeen] = [false, false]
  const below = {
    start: async () => ({
      ...provable(() => [
        isSeen ? refuted('all', 'it was undone.') : proved('all', { proves: ['applied', 'healthy'] }),
      ]),
      reread: async () => (isSeen = isUndone),
    }),
  }
  const start = (task) => {
    void task.followChild(edgeTo(role, placementIn(task.cluster), refTo('below')), { work: below })
    return HEALTHY.start()
  }
  const verify = async () => ((isUndone = true), PASSED)

  const report = await run({ verify: 'true' }, [{ start }], { verify })

  expect(report).toMatchObject({ result: 'failed', message: 'Application argocd/below: it was undone.' })
})

test('a member is held to the revision of its set', async () => {
  const start = (task) => {
    void task.followChild(edgeTo('member', placementIn(task.cluster), refTo('below')), {
      work: HEALTHY,
      isStaged: true,
    })
    return proving('applied', 'healthy', 'revision').start()
  }
  const { result, message } = await run({ revision: 'v2' }, [{ start }])
  expect([result, message]).toEqual([
    'unknown',
    expect.stringMatching(/below: no check has proved .*: revision/),
  ])
})

test('a target that awaits verify is not undone because another one times out', async () => {
  const undone = []
  const undoable = (work) => ({
    ...work,
    undo: () => ({ start: (task) => (undone.push(task.target.name), HEALTHY.start()) }),
  })
  const slow = { start: (task) => sleep(task.clock, 3_600_000, task.signal) }

  const report = await run({ verify: 'true' }, [HEALTHY, slow].map(undoable), {
    onRed: 'undo-failed',
    verify: async () => PASSED,
  })

  expect(report.targets.map(({ result }) => result)).toEqual(['succeeded', 'timed-out'])
  expect([undone, report.verify]).toEqual([['t1'], undefined])
})
