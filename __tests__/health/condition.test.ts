import { expect, test } from '@jest/globals'
import { podCause } from '../../src/health/diagnosis/pod-cause.js'
import { classify } from '../../src/health/condition.js'
import { Survey } from '../../src/health/survey.js'
import { decide, NO_MEMORY } from '../../src/verdict/decide.js'
import { resourcesHealthy } from '../../src/verdict/resources.js'

const GRACE = 60_000
const failure = { terminated: { exitCode: 1, reason: 'Error' } }
const since = (seconds) => ({ running: { startedAt: new Date(seconds * 1000).toISOString() } })
const pod = (status, container = {}, spec = {}) => ({
  metadata: { name: 'p' },
  spec: { containers: [{ name: 'api', image: 'shop:1', ...container }], ...spec },
  status: { containerStatuses: [{ name: 'api', ...status }] },
})
const probed = { readinessProbe: { initialDelaySeconds: 20, periodSeconds: 10, failureThreshold: 3 } }

const PODS = {
  ready: pod({ ready: true, state: since(0) }),
  crashing: pod({ restartCount: 3, state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: failure }),
  restartedAt50: pod({ ready: true, restartCount: 3, state: since(50), lastState: failure }),
  misnamed: pod({ state: { waiting: { reason: 'InvalidImageName' } } }),
  unscheduled: {
    ...pod({}),
    status: { conditions: [{ type: 'PodScheduled', status: 'False', message: 'Insufficient cpu' }] },
  },
  unready: pod({ started: true, state: since(0) }, probed),
  inStartupProbe: pod({ started: false, state: since(0) }, probed),
  migratingAgain: {
    ...pod({}, {}, { initContainers: [{ name: 'migrate', image: 'shop:1' }] }),
    status: {
      initContainerStatuses: [{ name: 'migrate', restartCount: 2, state: since(0), lastState: failure }],
    },
  },
  retryingJob: pod(
    { restartCount: 2, state: since(0), lastState: failure },
    {},
    { restartPolicy: 'OnFailure' },
  ),
}

/** Each step is [seconds, pod, the workload's own health]. */
function verdicts(steps) {
  const ref = { group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'web' }
  let memory = NO_MEMORY
  return steps.map(([seconds, name, status = 'progressing']) => {
    const causes = [podCause(PODS[name], [], seconds * 1000)].filter(Boolean)
    const survey = new Survey(new Map([['web', { ref, ...classify({ health: { status }, causes }) }]]))
    const checks = resourcesHealthy({ survey }).map((check) => ({ ...check, confirm: undefined }))
    const decision = decide(checks, memory, seconds * 1000, { waits: true, graceMs: GRACE })
    memory = decision.memory
    return { wait: 'awaited', red: 'failed', proved: memory.failures.size > 0 ? 'healed' : 'fine' }[
      decision.is
    ]
  })
}

test.each([
  [
    'a crash loop fails once it has lasted',
    [
      [0, 'crashing'],
      [59, 'crashing'],
      [60, 'crashing'],
    ],
    ['awaited', 'awaited', 'failed'],
  ],
  [
    'a moment of Ready neither passes nor restarts the clock',
    [
      [0, 'crashing'],
      [52, 'restartedAt50', 'healthy'],
      [60, 'crashing'],
    ],
    ['awaited', 'awaited', 'failed'],
  ],
  [
    'a restart that stays up heals',
    [
      [0, 'crashing'],
      [59, 'restartedAt50', 'healthy'],
      [61, 'restartedAt50', 'healthy'],
    ],
    ['awaited', 'awaited', 'healed'],
  ],
  [
    'a second failure gets a grace period of its own',
    [
      [0, 'crashing'],
      [10, 'ready', 'healthy'],
      [70, 'crashing'],
    ],
    ['awaited', 'healed', 'awaited'],
  ],
  ['an invalid image name fails at once', [[0, 'misnamed']], ['failed']],
  [
    'waiting for a node never fails, even past the progress deadline',
    [
      [0, 'unscheduled'],
      [900, 'unscheduled', 'degraded'],
      [999, 'unscheduled', 'degraded'],
    ],
    ['awaited', 'awaited', 'awaited'],
  ],
  [
    'a probe counts only after its own allowance',
    [
      [0, 'unready'],
      [50, 'unready'],
      [109, 'unready'],
      [110, 'unready'],
    ],
    ['awaited', 'awaited', 'awaited', 'failed'],
  ],
  [
    'a startup probe that has not given up is no failure',
    [
      [0, 'inStartupProbe'],
      [100, 'inStartupProbe'],
      [900, 'inStartupProbe'],
    ],
    ['awaited', 'awaited', 'awaited'],
  ],
  [
    "a Job's second attempt may run for long",
    [
      [0, 'retryingJob'],
      [900, 'retryingJob'],
    ],
    ['awaited', 'awaited'],
  ],
  [
    'an init container may run for long after it has crashed',
    [
      [0, 'crashing'],
      [10, 'migratingAgain'],
      [900, 'migratingAgain'],
    ],
    ['awaited', 'awaited', 'awaited'],
  ],
])('%s', (_, steps, expected) => {
  expect(verdicts(steps)).toEqual(expected)
})
