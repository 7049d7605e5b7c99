import { expect, test } from '@jest/globals'
import { ApiError } from '../../src/clients/http/api-error.js'
import { faultsOf } from '../../src/health/canary/analysis.js'
import { rolloutProgress } from '../../src/health/canary/rollout.js'
import { actInCluster, steer } from '../../src/health/canary/steering.js'
import { classify } from '../../src/health/condition.js'
import { isObserved } from '../../src/health/rules/rollout.js'
import { stableServes } from '../../src/plans/rollouts/abort.js'
import { whyNotToPromote } from '../../src/plans/rollouts/promote.js'

const STEPS = [{ setWeight: 20 }, { pause: {} }, { pause: { duration: '1h' } }, { analysis: {} }]
const rollout = (status, spec = {}) => ({
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Rollout',
  metadata: { namespace: 'shop', name: 'web', generation: 2, resourceVersion: '7' },
  spec: { replicas: 2, strategy: { canary: { steps: STEPS } }, ...spec },
  status: {
    observedGeneration: '2',
    phase: 'Progressing',
    currentPodHash: 'new',
    stableRS: 'old',
    ...status,
  },
})
const pausedAt = (currentStepIndex, reason = 'CanaryPauseStep') => ({
  phase: 'Paused',
  currentStepIndex,
  pauseConditions: [{ reason }],
})
const ABORTED = { abort: true, phase: 'Degraded', message: 'RolloutAborted: Rollout aborted update' }

test.each([
  ['promoted', { phase: 'Healthy', stableRS: 'new' }, /^healthy: fully promoted/],
  [
    'Healthy, of the version before',
    { phase: 'Healthy', stableRS: 'new', observedGeneration: '1' },
    /^progressing/,
  ],
  ['Healthy, but not stable', { phase: 'Healthy' }, /^progressing/],
  ['aborted, of the version before', { ...ABORTED, observedGeneration: '1' }, /^progressing/],
  ['retried, with the phase from before', { ...ABORTED, abort: false }, /^progressing: it is starting again/],
  ['promoted, with the phase from before', { phase: 'Paused', currentStepIndex: 1 }, /^progressing/],
  ['promoted in full, with the pause from before', { ...pausedAt(1), promoteFull: true }, /^progressing/],
  ['aborted, with the pause from before', { ...pausedAt(1), abort: true }, /^progressing/],
  ['at a planned pause', pausedAt(1), /^suspended: .*step 2 of 4 \(pause\), weight 20%/],
  ['at an inconclusive experiment', pausedAt(3, 'InconclusiveExperiment'), /^suspended: .*inconclusive/],
])('a Rollout that is %s', (_, status, expected) => {
  const health = rolloutProgress({ rollout: rollout(status), runs: [] })
  expect(`${health.status}: ${health.message}`).toMatch(expected)
})

test("a workloadRef is judged by the Deployment's generation, and not by the controller's copy of it", () => {
  const seen = rollout({ phase: 'Healthy', stableRS: 'new', workloadObservedGeneration: '4' })
  seen.metadata.annotations = { 'rollout.argoproj.io/workload-generation': '4' }
  const at = (generation) =>
    rolloutProgress({ rollout: seen, workload: { metadata: { generation } }, runs: [] }).status
  expect([at(4), at(5)]).toEqual(['healthy', 'progressing'])
})

test('a generation that is observed ahead of its hash is not yet judged', () => {
  const revision = (number) => ({ annotations: { 'rollout.argoproj.io/revision': number } })
  const judge = (status, currentSet) => {
    const seen = rollout(status)
    Object.assign(seen.metadata, revision('2'))
    return rolloutProgress({ rollout: seen, currentSet, runs: [] }).status
  }
  const stable = { phase: 'Healthy', stableRS: 'new' }
  expect(judge(stable, { metadata: revision('2') })).toBe('healthy')
  expect([stable, pausedAt(1), ABORTED].map((it) => judge(it, { metadata: revision('1') }))).toEqual(
    Array(3).fill('progressing'),
  )
  const conditions = [{ type: 'Progressing', reason: 'NewReplicaSetCreated' }]
  expect(judge({ ...stable, conditions }, undefined)).toBe('progressing')
})

test('a metric that could not be measured is named with its error, and a dry run is not blamed', () => {
  const metricResults = [
    { name: 'trial', phase: 'Failed', dryRun: true, measurements: [{ phase: 'Failed', value: '1' }] },
    { name: 'rate', phase: 'Error', measurements: [{ phase: 'Error', message: 'connection refused' }] },
  ]
  expect(faultsOf({ status: { metricResults } })).toEqual([
    'metric "rate" could not be measured: connection refused',
  ])
})

test('a planned pause is fine only while its new pods are ready', () => {
  const health = { status: 'healthy', isPaused: true }
  const starting = { cause: 'starting', severity: 'waiting', summary: 'not ready' }
  expect(classify({ health, causes: [] })).toMatchObject({ is: 'fine', health: 'suspended', isPaused: true })
  expect(classify({ health, causes: [starting] })).toEqual({
    is: 'awaited',
    health: 'progressing',
    message: 'not ready',
  })
})

test.each([
  ['at a planned pause', pausedAt(1), true, true],
  ['at a pause of the version before', { ...pausedAt(1), observedGeneration: '1' }, false, false],
  ['at a timed pause', pausedAt(2), false, true],
  ['inconclusive', pausedAt(3, 'InconclusiveAnalysisRun'), true, true],
  ['analysing', { currentStepIndex: 3 }, false, false],
  ['just promoted', { phase: 'Paused', currentStepIndex: 1, controllerPause: true }, false, false],
  ['just aborted', { ...pausedAt(1), abort: true }, false, false],
  ['stable', { phase: 'Healthy', stableRS: 'new' }, false, false],
])('promote, without and with force, of a Rollout that is %s', (_, status, ...expected) => {
  const object = rollout(status)
  expect(
    [false, true].map(
      (force) => !whyNotToPromote({ rollout: object, isObserved: isObserved(object) }, force),
    ),
  ).toEqual(expected)
})

test('a write that meets a conflict is not made again once the Rollout has moved on', async () => {
  const versions = [rollout(pausedAt(1)), rollout(pausedAt(2))]
  const feed = { reread: async () => (feed.current = versions.shift() ?? feed.current) }
  const patches = []
  const cluster = { patch: (_, patch) => (patches.push(patch), Promise.reject(new ApiError(409, {}))) }
  const steering = { act: (object, action) => actInCluster(cluster, object, action) }
  await steer(steering, feed, 'resume', ({ status }) => status.currentStepIndex === 1)
  expect(patches).toEqual([{ metadata: { resourceVersion: '7' }, status: { pauseConditions: null } }])
})

const stable = (replicas) => ({ is: 'fine', object: { spec: { replicas } } })
const ROUTED = { strategy: { canary: { trafficRouting: {} } } }
const BLUE_GREEN = { strategy: { blueGreen: {} } }
const weight = (percent) => ({
  ...ABORTED,
  updatedReplicas: 1,
  canary: { weights: { canary: { weight: percent } } },
})

test.each([
  ['carried out', ABORTED, {}, stable(2), 'proved'],
  ['only asked for', { abort: true }, {}, stable(2), 'pending'],
  ['with new pods left', { ...ABORTED, updatedReplicas: 1 }, {}, stable(2), 'pending'],
  ['with too few stable pods', ABORTED, {}, stable(1), 'pending'],
  ['with traffic for the new pods', weight(20), ROUTED, stable(2), 'pending'],
  ['with new pods that get none', weight(0), ROUTED, stable(2), 'proved'],
  [
    'with the active Service on the new pods',
    { ...ABORTED, blueGreen: { activeSelector: 'new' } },
    BLUE_GREEN,
    stable(2),
    'pending',
  ],
  ['that came too late', { phase: 'Healthy', stableRS: 'new' }, {}, stable(2), 'failing'],
  ['that someone has taken back', {}, {}, stable(2), 'failing'],
  ['whose stable pods cannot be seen', ABORTED, {}, { is: 'unreadable' }, 'unprovable'],
])('an abort %s', (_, status, spec, set, expected) =>
  expect(stableServes(rollout(pausedAt(1)), rollout(status, spec), set).is).toBe(expected),
)
