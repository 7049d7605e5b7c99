import { parseArgs } from 'node:util'
import { runTrials } from './fault-trials.js'
import { startLab } from './lab.js'

const MOST_OVERRUN_MS = 5_000

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, runs: { type: 'string', default: '300' } },
})
const lab = await startLab()
try {
  const trials = await runTrials(lab, {
    seed: Number(values.seed),
    runs: Number(values.runs),
    restarts: true,
  })
  const tally = (names: string[]): Record<string, number> =>
    Object.fromEntries(
      [...new Set(names)].sort().map((name) => [name, names.filter((it) => it === name).length]),
    )
  console.table(
    tally(
      trials.map(
        ({ engine, isBroken, result }) => `${engine}; ${isBroken ? 'broken' : 'good'} commit: ${result}`,
      ),
    ),
  )
  console.table(tally(trials.flatMap(({ faults }) => faults)))
  const problems = trials.filter(({ problem, overrunMs }) => problem ?? overrunMs > MOST_OVERRUN_MS)
  const overrun = Math.max(...trials.map(({ overrunMs }) => overrunMs))
  for (const { engine, faults, problem = 'it ended late' } of problems)
    console.log(`${engine} (${faults.join(', ')}): ${problem}`)
  console.log(
    `${trials.length} runs, ${problems.length} problems. The latest ended ${Math.round(overrun)} ms after its deadline, start-up included.`,
  )
  if (problems.length > 0) process.exitCode = 1
} finally {
  await lab.stop()
}
process.exit()
