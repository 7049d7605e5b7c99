import { oneLine } from '../base/escape.js'
import { clip, joinNames } from '../base/text.js'
import { describe } from '../model/objects.js'
import { everyTarget, type Report, type ResourceReport } from '../model/report.js'
import { urgencyOf } from './markdown.js'

const MOST_ROWS = 200
const MOST_DETAILS = 50

/** Diagnoses and diffs, each as a text of several lines. */
export function detailsOf(report: Report): string[] {
  const rows = everyTarget(report.targets).flatMap((target) => target.resources)
  const diagnoses = rows.flatMap((row) =>
    (row.diagnosis ?? []).map(({ summary, pods, events, log }) =>
      [`${describe(row)}: ${summary}`, pods.length > 0 && `pods: ${joinNames(pods)}`, ...events, log]
        .filter(Boolean)
        .join('\n'),
    ),
  )
  const diffs = rows.flatMap((row) => (row.diff ? `${describe(row)} ${row.action}\n${row.diff}` : []))
  const history = everyTarget(report.targets).flatMap(({ history = [], ...target }) => {
    const lines = history.map(
      (it) =>
        `id:${it.id} ${it.revision} ${it.deployedAt} ${it.by ?? ''}${it.rollbackTo === undefined ? '' : ` (rollback to id:${it.rollbackTo})`}`,
    )
    return lines.length > 0 ? [`${describe(target)} history`, ...lines].join('\n') : []
  })
  const all = [...diagnoses, ...diffs, ...history]
  return all.length > MOST_DETAILS
    ? [...all.slice(0, MOST_DETAILS), `The JSON report has ${all.length - MOST_DETAILS} more.`]
    : all
}

/** The resources as aligned columns, failures first. */
export function resourceTable(report: Report): string[] {
  const rows = everyTarget(report.targets)
    .flatMap((target) => target.resources)
    .toSorted((a, b) => urgencyOf(a) - urgencyOf(b))
  if (rows.length === 0) return []
  const cellsOf = (row: ResourceReport): string[] =>
    [
      describe(row) + (row.hook ? ` (${row.hook} hook)` : ''),
      row.action,
      row.health ?? '',
      clip(row.message ?? '', 200),
    ].map(oneLine)
  const cells = [['RESOURCE', 'ACTION', 'HEALTH', 'MESSAGE'], ...rows.slice(0, MOST_ROWS).map(cellsOf)]
  const widths = [0, 1, 2].map((column) => Math.max(...cells.map((line) => line[column]?.length ?? 0)))
  const lines = cells.map((line) =>
    line
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  )
  return rows.length > MOST_ROWS
    ? [...lines, `and ${rows.length - MOST_ROWS} more, which --json lists`]
    : lines
}
