import { compact, uniq } from 'es-toolkit/array'
import { code, inline, link } from '../base/escape.js'
import { count, duration, joinNames } from '../base/text.js'
import { nameAndPlace } from '../model/objects.js'
import { everyTarget, type Report, type TargetReport, type WaveReport } from '../model/report.js'
import { short } from '../model/revisions.js'
import { pageOf } from './changes.js'
import { cells, RESULT_ICONS, table, type View } from './markdown-parts.js'

const MOST_NAMED = 8
/** A comment has to hold the causes too. */
const MOST_ROWS = 50

export const WAVE_HEADER = ['Wave', 'Targets', 'Commit', 'Bake', 'Time', 'Result']

/** One wave's line, in plain words. */
export interface WaveLine {
  wave: WaveReport
  names: string[]
  /** Those of `write-back`, or else those that it deployed. */
  commits: string[]
  bake: string
  time: string
  outcome: string
}

export function waveLines({ waves = [], targets, dryRun }: Report): WaveLine[] {
  return waves.map((wave) => {
    const own = targets.filter((it) => it.wave === wave.number)
    const deployed = uniq(compact(own.map(({ revision }) => revision)))
    return {
      wave,
      names: own.map(nameAndPlace),
      commits: wave.commits.length > 0 ? wave.commits : deployed,
      bake: wave.bakeMs > 0 ? duration(wave.bakeMs) : '',
      time: wave.state === 'not started' ? '' : duration(wave.durationMs),
      outcome: outcomeOf(wave, own, dryRun),
    }
  })
}

function outcomeOf(
  { state, result }: WaveReport,
  targets: readonly TargetReport[],
  isDryRun: boolean,
): string {
  if (!result) return state
  if (isDryRun && result === 'succeeded') return 'planned'
  const red = targets.filter((it) => it.result !== 'succeeded').length
  const undos = compact(everyTarget(targets).map(({ rollback }) => rollback))
  const stuck = undos.filter((it) => it.result !== 'succeeded').length
  const back = undos.filter((it) => it.result === 'succeeded' && it.proved !== 'nothing').length
  return compact([
    red > 0 && targets.length > 1 ? `${result} in ${red} of ${targets.length}` : result,
    back > 0 && (back >= targets.length ? 'rolled back' : `${back} rolled back`),
    stuck > 0 && `${stuck} not rolled back`,
  ]).join(', ')
}

export function wavesTable(report: Report, { serverUrl }: Pick<View, 'serverUrl'>): string {
  const homes = new Map(
    report.targets.flatMap(({ commits = [] }) =>
      commits.map((it) => [it.commit, pageOf(it.repository, serverUrl)]),
    ),
  )
  const shown = (commit: string): string => {
    const home = homes.get(commit)
    return home ? link(code(short(commit)), `${home}/commit/${commit}`) : code(short(commit))
  }
  const lines = waveLines(report)
  // Of very many, those around the last one that was started.
  const reached = lines.findLastIndex(({ wave }) => wave.state !== 'not started')
  const from = Math.max(0, Math.min(reached + 5, lines.length) - MOST_ROWS)
  const rows = lines.slice(from, from + MOST_ROWS).map(({ wave, names, commits, bake, time, outcome }) => {
    const icon = wave.result ? RESULT_ICONS[wave.result] : wave.state === 'not started' ? '➖' : '⏳'
    const targets = joinNames(names.map(code), MOST_NAMED)
    return cells([
      `${wave.number}`,
      targets,
      joinNames(commits.map(shown), 2),
      bake,
      time,
      `${icon}&nbsp;${outcome}`,
    ])
  })
  const rest = lines.length - rows.length
  return table(WAVE_HEADER, rows) + (rest > 0 ? `\n\n_${count(rest, 'other wave')} left out._` : '')
}

/** For the comment and the check, while the step is at work. */
export function renderSoFar(
  report: Report,
  view: Omit<View, 'mostBytes'>,
): { title: string; summary: string } {
  const { waves = [] } = report
  const now = waves.findLast(({ state }) => state !== 'not started')
  const title = `Wave ${now?.number ?? 1} of ${waves.length} is ${now?.state ?? 'not started'}`
  const blocks = [`## ⏳ ${inline(title)}`, wavesTable(report, view), view.runUrl && link('Run', view.runUrl)]
  return { title, summary: `${compact(blocks).join('\n\n')}\n` }
}
