import { expect, test } from '@jest/globals'
import { countBy } from 'es-toolkit/array'
import fc from 'fast-check'
import { readRecording, recordingNames } from '../../lab/recording/files.js'
import { objectionsTo } from '../support/replay/oracle.js'
import { CALM, replay } from '../support/replay/replay.js'

const { RUNS = 300, SEED = 1, ONLY = '' } = process.env
const DEPLOYS = [undefined, 'sync', 'wait', 'apply', 'rollback', 'resume']

const recordings = new Map(
  recordingNames()
    .filter((name) => name.includes(ONLY))
    .map((name) => [name, readRecording(name)]),
)
/** A step that only looks, or that something else interrupts, rightly gives another result at another moment. */
const steps = [...recordings].flatMap(([name, recording]) =>
  recording.steps.flatMap(({ setting: { inputs }, result }, step) =>
    DEPLOYS.includes(inputs.operation) && result !== 'cancelled' && !inputs['dry-run']
      ? [{ name, step }]
      : [],
  ),
)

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

async function judge({ name, step }, weather) {
  const recording = recordings.get(name)
  const { report, player, log } = await replay(recording, step, weather)
  const isGreen = report.result === 'succeeded'
  return { report, objections: isGreen ? objectionsTo(report, recording, step, player, log) : [] }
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

test(
  'no delay, repeat or loss of events, and no wrong clock, gives a green that the cluster does not bear out',
  async () => {
    const results = []
    const holds = async (step, cache) => {
      const { report, objections } = await judge(step, weatherOf(cache))
      results.push(report.result)
      expect(objections).toEqual([])
    }
    await fc.assert(fc.asyncProperty(fc.noShrink(fc.constantFrom(...steps)), forecasts, holds), {
      seed: Number(SEED),
      numRuns: Number(RUNS),
      unbiased: true,
    })
    const tally = countBy(results, (result) => result)
    if (process.env.RUNS) process.stderr.write(`${steps.length} steps, ${JSON.stringify(tally)}\n`)
    // A client that is never green would pass too.
    if (!ONLY) expect(tally.succeeded).toBeGreaterThan(results.length / 2)
  },
  RUNS * 1_000,
)
