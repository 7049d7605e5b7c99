import { expect, test } from '@jest/globals'
import { countBy, xor } from 'es-toolkit/array'
import fc from 'fast-check'
import { detailsOf } from '../../lab/recording/details.js'
import { readRecording, recordingNames } from '../../lab/recording/files.js'
import { objectionsTo } from '../support/replay/oracle.js'
import { CALM, replay } from '../support/replay/replay.js'

const { RUNS = 400, SEED = 1, ONLY = '' } = process.env
const DEPLOYS = [undefined, 'sync', 'wait', 'apply', 'rollback', 'resume', 'promote', 'abort']

const recordings = new Map(
  recordingNames()
    .filter((name) => name.includes(ONLY))
    .map((name) => [name, readRecording(name)]),
)
const steps = [...recordings].flatMap(([name, recording]) =>
  recording.steps.map((recorded, step) => ({ name, step, path: pathOf(name, recorded) })),
)

/** Each path has its own share of the runs, which its share of the steps would make too small. */
const SHARES = { kubernetes: 0.5, 'argocd-server': 0.15, canaries: 0.15, 'write-back': 0.12, diff: 0.08 }

function pathOf(name, { setting: { inputs, argocd }, result }) {
  if (inputs.operation === 'diff' && !inputs.manifests) return 'diff'
  // A step that only looks, or that something else interrupts, rightly gives another result at another moment.
  if (!DEPLOYS.includes(inputs.operation) || result === 'cancelled' || inputs['dry-run']) return undefined
  if (/^(flagger|rollouts|promote)\//.test(name)) return 'canaries'
  return inputs['write-back'] ? 'write-back' : argocd ? 'argocd-server' : 'kubernetes'
}

/** A short cycle, so that a counterexample shrinks to something that can be read. */
const cycleOf = (...values) =>
  fc.array(fc.constantFrom(...values), { minLength: 1, maxLength: 23, size: 'max' })
const LAGS = [0, 0, 20, 300, 2_000, 8_000]
const forecasts = fc.record({
  lagOfKind: fc.func(fc.constantFrom(...LAGS)),
  jitter: cycleOf(0, 0, 0, 5, 100, 1_000),
  latency: cycleOf(1, 1, 1, 1, 10, 50, 500),
  fates: cycleOf('', '', '', '', '', '', '', 'repeated', 'cut', 'expired'),
  pauses: cycleOf(0, 0, 0, 0, 0, 0, 10, 100, 1_500),
  skew: fc.constantFrom(0, 0, 2_000, -2_000, -3_600_000),
})

function weatherOf({ lagOfKind, jitter, latency, fates, pauses, skew }) {
  const inTurn =
    (values, turn = 0) =>
    () =>
      values[turn++ % values.length]
  const nextJitter = inTurn(jitter)
  return {
    lagOf: (resource) => lagOfKind(resource) + nextJitter(),
    latency: inTurn(latency),
    fateOfEvent: inTurn(['', ...fates]),
    pause: inTurn(pauses),
    skew,
  }
}

async function judge({ name, step, path }, weather) {
  const recording = recordings.get(name)
  const { report, player, log } = await replay(recording, step, weather)
  // Whatever the result, no weather may bring about a promotion, an abort or a retry that the live run did not make.
  const steering = player.unrecorded.filter((it) =>
    /^\w+ \S+(rollouts\/\S+\/status|resource\/actions)/.test(it),
  )
  if (report.result !== 'succeeded' || steering.length > 0) return { report, objections: steering }
  // The live scenario has held the recorded diff to what the merge then did.
  if (path === 'diff') return { report, objections: xor(detailsOf(report), recording.steps[step].details) }
  return { report, objections: objectionsTo(report, recording, step, player, log) }
}

test('the oracle objects to a green that comes before the rollout', async () => {
  const recording = readRecording('flux/a-good-commit-succeeds-at-that-commit-with-a-row-for-each-resource')
  const { report, player } = await replay(recording, 1, CALM)
  const objections = (released) => objectionsTo(report, recording, 1, { released })
  expect(objections(player.released)).toEqual([])
  const isFinished = ({ kind, status }) =>
    kind === 'Deployment' && status.observedGeneration === 2 && status.replicas === 1
  expect(objections(player.released.filter((it) => !isFinished(it)))).toEqual([
    expect.stringMatching(/web was not yet healthy at generation 2/),
  ])
})

test('a Rollout that shows a new generation at the pause of the version before is not green there', async () => {
  const recording = readRecording('promote/argocd-server-an-approval-promotes-and-aborts-no-later-version')
  const { report, player } = await replay(recording, 2, { ...CALM, pause: () => 1_500 })
  const pauses = player.released.filter(
    ({ kind, metadata, spec, status }) =>
      kind === 'Rollout' &&
      spec.template.spec.containers[0].image === 'lab/ready:v3' &&
      status.observedGeneration === String(metadata.generation) &&
      status.phase === 'Paused',
  )
  // The controller does not always show that state, so a new recording may have to be made more than once.
  expect(new Set(pauses.map(({ status }) => status.currentPodHash)).size).toBe(2)
  expect([report.result, objectionsTo(report, recording, 2, player)]).toEqual(['succeeded', []])
})

test('the oracle objects to a green that comes before a Rollout is stable', async () => {
  const recording = readRecording(
    'rollouts/manifests-green-once-it-is-stable-red-with-the-metric-and-green-again-after-a-revert',
  )
  const passed = await replay(recording, 1, CALM)
  const objections = (released) => objectionsTo(passed.report, recording, 1, { released })
  expect(objections(passed.player.released)).toEqual([])
  const { stableRS } = passed.player.released.findLast(({ kind }) => kind === 'Rollout').status
  expect(objections(passed.player.released.filter(({ status }) => status?.stableRS !== stableRS))).toContain(
    'Rollout/web was not yet promoted',
  )
})

test("the oracle objects to a green that comes before Flagger's primary has the revision", async () => {
  const recording = readRecording(
    'flagger/flux-green-once-the-primary-runs-it-red-with-the-metric-and-green-again-after-a-revert',
  )
  const { report, player } = await replay(recording, 1, CALM)
  const objections = (released) => objectionsTo(report, recording, 1, { released })
  expect(objections(player.released)).toEqual([])
  const isPromoted = ({ metadata }) => metadata?.name === 'web-primary' && metadata.generation > 1
  expect(objections(player.released.filter((it) => !isPromoted(it)))).toContain(
    'Canary/web was not yet promoted',
  )
})

test('a crash that is first seen after its workload was scaled to zero is still a failure', async () => {
  const recording = readRecording('health/flux-a-crashing-workload-that-is-scaled-to-zero-has-not-recovered')
  const weather = weatherOf({
    lagOfKind: () => 0,
    jitter: [0],
    latency: [500],
    fates: ['', 'expired', '', '', '', '', '', ''],
    pauses: [0, 0, 0, 0, 1_500, 100],
    skew: 0,
  })
  const { report } = await replay(recording, 0, weather)
  expect([report.result, report.message]).toEqual(['failed', expect.stringMatching(/scaled to zero while/)])
})

test('the oracle objects to a deploy by commit whose image does not run, or whose commit is not in Git', async () => {
  const recording = readRecording('write-back/rollback-undoes-one-commit-after-another-under-auto-sync')
  const { report, player } = await replay(recording, 1, CALM)
  const objections = (released) => objectionsTo(report, recording, 1, { released })
  expect(objections(player.released)).toEqual([])
  expect(objections(player.released.filter(({ refs }) => !refs))).toEqual([
    expect.stringMatching(/^\w{40} was never the tip of a branch/),
  ])
  recording.steps[1].setting.inputs.images = 'lab/ready:v0'
  expect(objections(player.released)).toEqual(['no workload had rolled out lab/ready:v0'])
})

test.each(Object.keys(SHARES).filter((path) => steps.some((it) => it.path === path)))(
  '%s: no delay, repeat or loss of events, and no wrong clock, gives a green that the cluster does not bear out',
  async (path) => {
    const own = steps.filter((it) => it.path === path)
    const results = []
    const holds = async (step, cache) => {
      const { report, objections } = await judge(step, weatherOf(cache))
      results.push(report.result)
      expect(objections).toEqual([])
    }
    await fc.assert(fc.asyncProperty(fc.noShrink(fc.constantFrom(...own)), forecasts, holds), {
      seed: Number(SEED),
      numRuns: Math.ceil(RUNS * SHARES[path]),
      unbiased: true,
    })
    const tally = countBy(results, (result) => result)
    if (process.env.RUNS) process.stderr.write(`${path}: ${own.length} steps, ${JSON.stringify(tally)}\n`)
    // A client that is never green would pass too.
    if (!ONLY) expect(tally.succeeded).toBeGreaterThan(results.length / 4)
  },
  RUNS * 1_000,
)
