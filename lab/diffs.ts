import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { countBy, groupBy } from 'es-toolkit/array'
import { everyTarget } from '../src/model/report.js'
import { describeCase, generateCases, LAYOUTS, parseCase, smallerThan, type Case } from './diffs/cases.js'
import { runTrials, wrongAnswerIn, type Trial } from './diffs/trial.js'
import { startLab, type LabInfo } from './lab.js'
import { ROOT } from './runner.js'
import { Scene } from './scene.js'

/** Each becomes a recorded scenario of `__tests__/e2e/diffs.test.ts`. */
const FOUND = join(ROOT, '__tests__/e2e/support/found-diffs.json')

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    changes: { type: 'string', default: '500' },
    batch: { type: 'string', default: '50' },
    layouts: { type: 'string', default: '' },
    case: { type: 'string', multiple: true },
    'no-shrink': { type: 'boolean', default: false },
  },
})
const own = process.env.LAB ? undefined : await startLab()
const lab = own ?? (JSON.parse(readFileSync(process.env.LAB ?? '', 'utf8')) as LabInfo)
const run = async (cases: Case[]): Promise<Trial[]> => runTrials(await new Scene(lab).open(), cases)

/** Tries all the smaller cases at once. Then it drops all that each of them could do without, or else the first. */
async function shrink(given: Case): Promise<Case> {
  const smaller = smallerThan(given)
  const [first, ...others] =
    smaller.length > 0 ? (await run(smaller)).filter(wrongAnswerIn).map((it) => it.case) : []
  if (!first) return given
  const common = (key: 'setup' | 'change'): string[] =>
    first[key].filter((name) => others.every((it) => it[key].includes(name)))
  const least = { ...first, setup: common('setup'), change: common('change') }
  const holds = least.change.length > 0 && others.length > 0 && (await run([least])).some(wrongAnswerIn)
  return shrink(holds ? least : first)
}

function verdictOn(trial: Trial): string {
  if (trial.unworkable) return 'not deployed'
  if (wrongAnswerIn(trial)) return 'wrong'
  return trial.answers.every(({ judgement }) => judgement.is === 'right') ? 'right' : 'unanswered'
}

try {
  const runs = (layout: string): boolean =>
    layout.startsWith('argo') ||
    Boolean(layout === 'flux-generated' ? lab.flux?.extras.includes('source-watcher') : lab.flux)
  const layouts = LAYOUTS.filter((it) => runs(it) && new RegExp(values.layouts).test(it))
  const given = values.case?.map(parseCase)
  const wanted = given?.length ?? Number(values.changes)
  // A case whose first state the controller refuses has no change to try, so a spare one takes its place.
  const waiting = given ?? generateCases(Number(values.seed), 2 * wanted, layouts)
  const trials: Trial[] = []
  const tried = (): number => trials.filter(({ unworkable }) => !unworkable).length
  while (tried() < wanted && waiting.length > 0) {
    for (const trial of await run(waiting.splice(0, Math.min(Number(values.batch), wanted - tried())))) {
      trials.push(trial)
      const doubts = trial.answers.flatMap(({ way, judgement }) =>
        judgement.is === 'right' ? [] : `(${way}) ${judgement.why}`,
      )
      if (verdictOn(trial) !== 'right')
        console.log(
          `${verdictOn(trial)}: ${describeCase(trial.case)}\n  ${trial.unworkable ?? doubts.join('\n  ')}`,
        )
    }
    console.error(`${tried()} changes tried in ${Math.round(performance.now() / 1000)} s`)
  }

  const tally = (some: Trial[]): object => ({
    ...countBy(some, verdictOn),
    'refused by the controller': some.filter(({ refusal }) => refusal).length,
    'with no effect': some.filter(
      ({ refusal, answers }) =>
        !refusal && answers[0] && !everyTarget([answers[0].target]).some(({ changed }) => changed),
    ).length,
  })
  const byLayout = Object.entries(groupBy(trials, (it) => it.case.layout)).map(
    ([layout, some]) => [layout, tally(some)] as const,
  )
  console.table({ ...Object.fromEntries(byLayout), all: tally(trials) })

  const wrong = trials.find(wrongAnswerIn)
  if (wrong) process.exitCode = 1
  if (wrong && !values['no-shrink']) {
    const small = await shrink(wrong.case)
    const found = JSON.parse(readFileSync(FOUND, 'utf8')) as string[]
    writeFileSync(FOUND, `${JSON.stringify([...found, describeCase(small)], undefined, 2)}\n`)
    console.log(
      `The first wrong answer shrinks to ${describeCase(small)}. Once it is mended, make its replay:`,
    )
    console.log(`npm run record -- e2e/diffs -t '${describeCase(small)}'`)
  }
} finally {
  await own?.stop()
}
process.exit()
