import { expect, test } from '@jest/globals'
import { sleep } from '../../src/base/clock.js'
import { lifetime } from '../../src/base/lifetime.js'
import { connect } from '../../src/clients/kube/cluster.js'
import { parseInputs } from '../../src/inputs/check.js'
import { requestOf } from '../../src/inputs/intent.js'
import { APPLICATION } from '../../src/model/kinds.js'
import { dispatch } from '../../src/run/dispatch.js'
import { Sites } from '../../src/run/sites.js'
import { VirtualClock } from '../support/virtual-clock.js'

const HOUR_MS = 3_600_000

test.each([
  ['long before the deadline', 5_000, 'failed', 15_000],
  ['just before the deadline', 59_000, 'failed', 62_500],
  ['that is the timeout', HOUR_MS, 'timed-out', 62_500],
])('work that hangs after a verdict %s is given up in time', async (_, failsAfterMs, result, durationMs) => {
  const clock = new VirtualClock(0)
  const { signal } = lifetime()
  const home = connect({ server: 'unused', namespace: 'default', clock, signal })
  const services = { sites: new Sites([{ cluster: home }]), clock, cancelled: signal, log() {} }
  const start = async (task) => {
    task.onVerdict((_, after) => sleep(clock, HOUR_MS, after.signal).catch(() => {}))
    await sleep(clock, failsAfterMs, task.signal)
    return { result: 'failed', proved: 'applied', message: 'It crashes.' }
  }
  const request = requestOf(parseInputs((name) => ({ targets: 'shop', timeout: '60s' })[name]))
  const ref = { ...APPLICATION, namespace: 'argocd', name: 'shop' }
  const plan = { find: async () => [{ ref, goal: request.goal, work: { start } }] }

  const { report } = await clock.through(dispatch(request, services, plan))

  expect(report).toMatchObject({ result, durationMs })
})
