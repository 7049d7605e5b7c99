import { expect, test } from '@jest/globals'
import { jobPodCause } from '../../src/health/diagnosis/job-cause.js'
import { podCause } from '../../src/health/diagnosis/pod-cause.js'

const time = (seconds) => 1e12 + seconds * 1000
const at = (seconds) => new Date(time(seconds)).toISOString()
const podOf = (spec, status, restartPolicy = undefined) => ({
  metadata: {},
  spec: { restartPolicy, containers: [{ name: 'api', ...spec }] },
  status: { containerStatuses: [{ name: 'api', state: { running: { startedAt: at(0) } }, ...status }] },
})

test.each([
  [40, { cause: 'starting', changesAt: time(42) }],
  [42, { cause: 'deadline', log: 'current' }],
])('at %i s of a deadline of 45, the pod of a Job gives %j', (seconds, expected) => {
  const job = { metadata: {}, spec: { activeDeadlineSeconds: 45 }, status: { startTime: at(0) } }
  expect(jobPodCause(job, podOf({}, {}, 'Never'), [], time(seconds))).toMatchObject(expected)
})

test.each([
  [1, 'settling'],
  [2, 'may-heal'],
])('a slow start within its startup probe, after %i crashes, is %s', (restartCount, severity) => {
  const status = { started: false, restartCount, lastState: { terminated: { exitCode: 1 } } }
  const pod = podOf({ startupProbe: { failureThreshold: 40 } }, status)
  expect(podCause(pod, [], time(60))).toMatchObject({ cause: 'crash', severity })
})
