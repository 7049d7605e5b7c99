import { stripVTControlCharacters } from 'node:util'
import picocolors from 'picocolors'
import type { Colors } from 'picocolors/types.js'
import { logText, oneLine } from '../base/escape.js'
import { clip, joinNames } from '../base/text.js'
import { describe } from '../model/objects.js'
import { everyTarget, startedOf, type Report, type ResourceReport } from '../model/report.js'
import { short } from '../model/revisions.js'
import { sharedDiagnoses } from './causes.js'
import { commitsOf, DRIFT_HEADER, driftCells, netChangesOf } from './changes.js'
import { briefImage, everyRow, overviewOf, noteOn } from './overview.js'
import { urgencyOf } from './markdown.js'
import { standingNotes } from './standing.js'
import { WAVE_HEADER, waveLines } from './waves.js'

const MOST_ROWS = 200
const MOST_DETAILS = 50
const PLAIN = picocolors.createColors(false)

const COLOUR_OF: Record<string, 'green' | 'yellow' | 'red'> = {
  ...Object.fromEntries(['succeeded', 'healthy', 'synced', 'ok'].map((word) => [word, 'green'])),
  ...Object.fromEntries(
    ['progressing', 'suspended', 'unknown', 'out-of-sync', 'limited'].map((word) => [word, 'yellow']),
  ),
  ...Object.fromEntries(
    ['failed', 'blocked', 'timed-out', 'cancelled', 'degraded', 'missing', 'drifted'].map((word) => [
      word,
      'red',
    ]),
  ),
}

/** Diagnoses, diffs and histories, each as a text of several lines that is safe to print. */
export function detailsOf(report: Report, paint = PLAIN): string[] {
  const rows = everyRow(report.targets)
  const diagnoses = sharedDiagnoses(report.targets).map(({ rows, diagnosis }) => {
    const { summary, pods, events, log, logWithheld } = diagnosis
    const heading = `${joinNames(rows.map(describe))}: ${summary}`
    return logText(
      [heading, pods.length > 0 && `pods: ${joinNames(pods)}`, ...events, log, logWithheld]
        .filter(Boolean)
        .join('\n'),
    )
  })
  const diffs = rows.flatMap((row) =>
    row.diff ? `${paint.bold(logText(`${describe(row)} ${row.action}`))}\n${paintDiff(row.diff, paint)}` : [],
  )
  const commits = commitsOf(everyTarget(report.targets)).map(
    ({ branch, repository, diff }) =>
      `${paint.bold(logText(`${branch} of ${repository}`))}\n${paintDiff(diff, paint)}`,
  )
  // Those of a whole fleet would bury the rest.
  const history = (report.targets.length > 1 ? [] : report.targets).flatMap(({ history = [], ...target }) => {
    const lines = history.map(
      (it) =>
        `id:${it.id} ${it.revision} ${it.deployedAt} ${it.by ?? ''}${it.rollbackTo === undefined ? '' : ` (rollback to id:${it.rollbackTo})`}${it.failedAt ? ` (failed at ${it.failedAt})` : ''}`,
    )
    return lines.length > 0 ? logText([`${describe(target)} history`, ...lines].join('\n')) : []
  })
  const all = [...diagnoses, ...commits, ...diffs, ...history]
  return all.length > MOST_DETAILS
    ? [...all.slice(0, MOST_DETAILS), `The JSON report has ${all.length - MOST_DETAILS} more.`]
    : all
}

function paintDiff(diff: string, paint: Colors): string {
  const byMark: Record<string, (text: string) => string> = {
    '+': paint.green,
    '-': paint.red,
    '@': paint.cyan,
  }
  return diff
    .split('\n')
    .map((line) => (byMark[line.charAt(0)] ?? String)(logText(line)))
    .join('\n')
}

/** A line for each of several targets. */
export function overviewTable(report: Report, paint = PLAIN): string[] {
  const overview = overviewOf(startedOf(report.targets))
  if (overview.length < 2) return []
  const rows = overview.map(({ target, depth, isRollback, health, images, marks }) => [
    `${'  '.repeat(Math.min(depth, 8))}${isRollback ? 'rollback of ' : ''}${cell(describe(target))}`,
    word(target.result, paint),
    word(target.sync, paint),
    word(health, paint),
    cell(target.revision && short(target.revision)),
    cell(joinNames(images.map(briefImage), 2)),
    cell(
      [
        ...marks,
        ...(target.result === 'succeeded' && target.proved === 'nothing' ? [noteOn(target)] : []),
      ].join(', '),
    ),
  ])
  return columns(['TARGET', 'RESULT', 'SYNC', 'HEALTH', 'REVISION', 'IMAGE', 'NOTE'], rows)
}

export function wavesLines(report: Report): string[] {
  const rows = waveLines(report).map(({ wave, names, commits, bake, time, outcome }) =>
    [`${wave.number}`, joinNames(names, 8), joinNames(commits.map(short), 2), bake, time, outcome].map(cell),
  )
  const header = WAVE_HEADER.map((title) => title.toUpperCase())
  return rows.length > 0 ? columns(header, rows.slice(0, MOST_ROWS)) : []
}

/** What `doctor` found, and what to paste. */
export function checkupLines({ checkup }: Report, paint = PLAIN, reword = (text: string) => text): string[] {
  if (!checkup) return []
  const rows = checkup.findings.map(({ what, is, detail }) => [
    cell(what),
    word(is, paint),
    logText(oneLine(reword(detail))),
  ])
  const remedies = checkup.remedies.map(({ purpose, action, text }) =>
    ['', `# ${purpose}, ${action}:`, ...text.split('\n')].map(logText).join('\n'),
  )
  return [...columns(['CHECK', 'RESULT', 'DETAIL'], rows), ...remedies]
}

export function driftTable(report: Report): string[] {
  const rows = everyTarget(report.targets)
    .flatMap(({ drift = [] }) => drift)
    .flatMap((it) => driftCells(it, true))
  const header = DRIFT_HEADER.map((title) => title.toUpperCase())
  return rows.length > 0
    ? columns(
        header,
        rows.slice(0, MOST_ROWS).map((row) => row.map(cell)),
      )
    : []
}

export function standingLines(report: Report): string[] {
  return standingNotes(report, cell).slice(0, MOST_ROWS)
}

export function changeLines(report: Report): string[] {
  return netChangesOf(report)
    .slice(0, MOST_ROWS)
    .map(({ what, name, from, to, where }) =>
      cell(
        `${what} ${name}: ${from ? `${short(from)} →` : 'now'} ${short(to)}${where ? `, in ${joinNames(where)}` : ''}`,
      ),
    )
}

/** The resources, failures first. Unless `inFull`, without those that are unchanged and well. */
export function resourceTable(
  report: Report,
  paint = PLAIN,
  { inFull, reword } = { inFull: true, reword: (message: string) => message },
): string[] {
  const rows = everyRow(report.targets)
    .filter((row) => inFull || urgencyOf(row) < 4)
    .toSorted((a, b) => urgencyOf(a) - urgencyOf(b))
  if (rows.length === 0) return []
  const cellsOf = (row: ResourceReport): string[] => [
    cell(describe(row) + (row.hook ? ` (${row.hook} hook)` : '')),
    word(row.action, paint),
    word(row.health, paint),
    cell(reword(row.message ?? '')),
  ]
  const lines = columns(['RESOURCE', 'ACTION', 'HEALTH', 'MESSAGE'], rows.slice(0, MOST_ROWS).map(cellsOf))
  return rows.length > MOST_ROWS
    ? [...lines, `and ${rows.length - MOST_ROWS} more, which -o json lists`]
    : lines
}

function cell(text = ''): string {
  return logText(clip(oneLine(text), 200))
}

function word(text: string | undefined, paint: Colors): string {
  const colour = COLOUR_OF[text ?? '']
  return colour ? paint[colour](text) : cell(text)
}

/** Aligned, and without the columns that are empty throughout. */
function columns(header: string[], rows: string[][]): string[] {
  const widthOf = (text = ''): number => stripVTControlCharacters(text).length
  const widths = header.map((title, column) =>
    rows.some((row) => row[column])
      ? rows.reduce((most, row) => Math.max(most, widthOf(row[column])), title.length)
      : 0,
  )
  return [header, ...rows].map((row) =>
    row
      .flatMap((text, column) => (widths[column] ? text + ' '.repeat(widths[column] - widthOf(text)) : []))
      .join('  ')
      .trimEnd(),
  )
}
