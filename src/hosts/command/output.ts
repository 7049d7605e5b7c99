import type { Colors } from 'picocolors/types.js'
import { stringify } from 'yaml'
import { logText } from '../../base/escape.js'
import { nameAndPlace } from '../../model/objects.js'
import { everyTarget, startedOf, type Report, type TargetReport } from '../../model/report.js'
import { redFirst } from '../../report/overview.js'
import { titleOf } from '../../report/markdown.js'
import {
  changeLines,
  checkupLines,
  detailsOf,
  driftTable,
  overviewTable,
  resourceTable,
  standingLines,
  wavesLines,
} from '../../report/terminal.js'
import type { Format } from './flags.js'
import { inFlags } from './wording.js'

const FOR_PROGRAMS = {
  json: (report: Report) => JSON.stringify(report, undefined, 2),
  yaml: (report: Report) => stringify(report, { lineWidth: 0, aliasDuplicateObjects: false }).trimEnd(),
  name: (report: Report) => report.targets.map(asTarget).join('\n'),
}

/** Standard output gets what was asked for. Warnings, and why nothing could be done, go to standard error. */
export function outputOf(
  report: Report,
  format: Format | undefined,
  colours: Record<'stdout' | 'stderr', Colors>,
): { stdout: string; stderr: string } {
  const isGreen = report.result === 'succeeded'
  const title = report.operation === 'step' ? 'Error:' : `${titleOf(report)}.`
  const verdict = ({ green, red, bold }: Colors): string =>
    `${bold((isGreen ? green : red)(title))} ${logText(inFlags(report.message))}`
  const warnings = report.warnings.map((it) => `${colours.stderr.yellow('Warning:')} ${logText(inFlags(it))}`)
  if (format === 'json' || format === 'yaml') return { stdout: FOR_PROGRAMS[format](report), stderr: '' }
  if (format === 'name' || (report.targets.length === 0 && !report.checkup && !isGreen)) {
    const stderr = [...warnings, ...(isGreen ? [] : [verdict(colours.stderr)])].join('\n')
    return { stdout: FOR_PROGRAMS.name(report), stderr }
  }

  const paint = colours.stdout
  const all = everyTarget(startedOf(report.targets))
  const failures = all.length > 1 ? redFirst(all).filter(({ result }) => result !== 'succeeded') : []
  const blocks = [
    checkupLines(report, paint, inFlags),
    wavesLines(report),
    overviewTable(report, paint),
    resourceTable(report, paint, { inFull: all.length === 1 || format === 'wide', reword: inFlags }),
    driftTable(report),
    changeLines(report),
    standingLines(report),
    detailsOf(report, paint),
    // The verdict repeats the first one.
    failures.length > 1 ? [...new Set(failures.map(({ message }) => logText(inFlags(message))))] : [],
    [verdict(paint)],
  ]
  const stdout = blocks.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n')
  return { stdout, stderr: warnings.join('\n') }
}

/** As the command takes it back. */
function asTarget(target: TargetReport): string {
  return [target.kind.toLowerCase(), target.namespace, nameAndPlace(target)].filter(Boolean).join('/')
}
