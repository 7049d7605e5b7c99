import { expect, test } from '@jest/globals'
import { Soak } from '../../src/health/diagnosis/soak.js'

const at = (seconds) => new Date(1e12 + seconds * 1000).toISOString()
const PROBED = { readinessProbe: {} }
const LIVE = { livenessProbe: { periodSeconds: 10 } }

const up = (since = 0, more = {}) => ({ ready: true, state: { running: { startedAt: at(since) } }, ...more })
const starting = up(0, { ready: false })
const exited = { state: { terminated: { exitCode: 1 } } }
const restarted = up(5, { restartCount: 1, lastState: exited.state })
const livenessFailed = (seconds, count = 1) => ({
  events: [
    {
      count,
      message: 'Liveness probe failed: refused',
      lastTimestamp: at(seconds),
      involvedObject: { fieldPath: 'spec.containers{api}' },
    },
  ],
})
const killed = (seconds) => ({
  events: [
    {
      ...livenessFailed(seconds).events[0],
      reason: 'Killing',
      message: 'Container api failed liveness probe',
    },
  ],
})

/** Each look is the time, the container's status, and what else there is to see. */
function soaked(length, spec, looks, restartPolicy = undefined) {
  const soak = new Soak(length === 'auto' ? length : length * 1000)
  return looks.map(([seconds, status, { readySince = 0, events = [], ...more } = {}]) => {
    const conditions = [
      { type: 'Ready', status: status.ready ? 'True' : 'False', lastTransitionTime: at(readySince) },
    ]
    const pod = {
      metadata: { uid: 'one' },
      spec: { restartPolicy, containers: [{ name: 'api', ...spec }] },
      status: { conditions, containerStatuses: [{ name: 'api', ...status }], ...more },
    }
    const cause = soak.causeOf(pod, events, Date.parse(at(seconds)))
    if (!cause) return 'none'
    return cause.severity === 'soaking'
      ? `until ${(cause.changesAt - 1e12) / 1000}`
      : `${cause.severity} ${cause.cause}`
  })
}

// prettier-ignore
test.each([
  ['an unprobed container is watched for 10 s from its start', 'auto', {}, [[3, up()], [10, up()]], ['until 10', 'none']],
  ['a probed one costs nothing', 'auto', PROBED, [[0, up()]], ['none']],
  ['a long-running one costs nothing', 60, {}, [[600, up()]], ['none']],
  ['zero is off', 0, {}, [[0, up()], [1, exited]], ['none', 'none']],
  ['an exit is certain', 'auto', {}, [[0, up()], [4, exited]], ['until 10', 'certain crash']],
  ['so is a restart that is seen late', 'auto', {}, [[0, up()], [60, restarted]], ['until 10', 'certain crash']],
  ['a crash after the soak is not its business', 'auto', {}, [[10, up()], [11, exited]], ['none', 'none']],
  ['nor is one before it is ready', 'auto', {}, [[0, starting], [4, exited], [6, restarted]], ['none', 'none', 'until 16']],
  ['nor is a crash loop that was found under way, until its next run', 'auto', {}, [[6, restarted], [7, exited], [8, restarted]], ['none', 'none', 'until 18']],
  ['a set length counts from readiness', 30, PROBED, [[21, up(), { readySince: 20 }]], ['until 50']],
  ['a loss of readiness stays a failure', 30, PROBED, [[0, up()], [5, starting], [6, up()]], ['until 30', 'certain probe', 'certain probe']],
  ['so does one between two looks', 30, PROBED, [[0, up()], [9, up(), { readySince: 8 }]], ['until 30', 'certain probe']],
  ['an eviction fails it', 30, PROBED, [[0, up()], [9, exited, { phase: 'Failed', reason: 'Evicted' }]], ['until 30', 'certain evicted']],
  ['the first try of a liveness probe is heard out', 'auto', LIVE, [[10, up()], [13, up()]], ['until 13', 'none']],
  ['so is one that starts as the soak ends', 'auto', { livenessProbe: { initialDelaySeconds: 10 } }, [[10, up()], [20, up(), livenessFailed(20)]], ['until 23', 'until 33']],
  ['but not one that starts minutes later', 'auto', { livenessProbe: { initialDelaySeconds: 120 } }, [[10, up()]], ['none']],
  ['the kubelet gets time to act on its last', 'auto', LIVE, [[10, up(), livenessFailed(9, 3)], [29, up(), livenessFailed(9, 3)]], ['until 29', 'none']],
  ['a kill is certain while the container is still Ready', 'auto', LIVE, [[5, up()], [9, up(), killed(9)]], ['until 13', 'certain liveness-probe']],
  ['the kill of an earlier run is not', 60, LIVE, [[20, up(20), killed(9)]], ['until 80']],
  ['a failing liveness probe prolongs it', 'auto', LIVE, [[10, up(), livenessFailed(9)], [22, up(), livenessFailed(9)]], ['until 22', 'none']],
  ['a failure that comes during it counts from its arrival, whatever the clocks say', 'auto', LIVE, [[5, up()], [12, up(), livenessFailed(9)]], ['until 13', 'until 25']],
  ['one that is first read after it holds up green again', 'auto', LIVE, [[13, up()], [14, up(), livenessFailed(9)], [27, up(), livenessFailed(9)]], ['none', 'until 27', 'none']],
  ['so does a kill, which may heal', 'auto', LIVE, [[13, up()], [14, up(), killed(12)], [20, up(19, { restartCount: 1 }), killed(12)]], ['none', 'may-heal liveness-probe', 'none']],
  ['a start that is reported late counts from the report', 'auto', {}, [[0, {}], [12, up()]], ['none', 'until 22']],
  ["a node's fast clock does not", 'auto', {}, [[0, up(3600)], [10, up(3600)]], ['until 10', 'none']],
])('%s', (_, length, spec, looks, expected) => {
  expect(soaked(length, spec, looks)).toEqual(expected)
})

test('a container that is meant to end is not soaked', () => {
  expect(soaked(30, {}, [[0, up()]], 'Never')).toEqual(['none'])
})
