import { code, fenced, inline, link } from '../base/escape.js'
import { count, joinNames } from '../base/text.js'
import type { Finding, Remedy } from '../model/checkup.js'
import { describe } from '../model/objects.js'
import type {
  CheckReport,
  HealthStatus,
  HistoryEntry,
  ResourceReport,
  Result,
  TargetReport,
} from '../model/report.js'
import { isFullCommit, short } from '../model/revisions.js'
import type { SharedDiagnosis } from './causes.js'
import { briefImage, noteOn, type OverviewLine } from './overview.js'

export interface View {
  mostBytes: number
  /** Logs and diffs. */
  details: boolean
  runUrl?: string
  /** Of the GitHub whose commits may be linked to, besides github.com. */
  serverUrl?: string
}

export const RESULT_ICONS: Record<Result, string> = {
  succeeded: '✅',
  failed: '❌',
  blocked: '⛔',
  'timed-out': '⏱️',
  unknown: '❓',
  cancelled: '🚫',
}

const HEALTH_ICONS: Record<HealthStatus, string> = {
  healthy: '🟢',
  progressing: '🟡',
  degraded: '🔴',
  missing: '🔴',
  suspended: '⏸️',
  unknown: '⚪',
}

export function table(header: string[], rows: string[]): string {
  return rows.length === 0 ? '' : [cells(header), cells(header.map(() => '---')), ...rows].join('\n')
}

export function cells(texts: string[]): string {
  return `| ${texts.join(' | ')} |`
}

export function folded(summary: string, body: string): string {
  return body && `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`
}

export function revisionChange({ previousRevision, revision }: TargetReport): string {
  if (revision && previousRevision && revision !== previousRevision)
    return `${code(short(previousRevision))} → ${code(short(revision))}`
  if (revision) return code(short(revision))
  return previousRevision ? `was ${code(short(previousRevision))}` : ''
}

export const TARGET_HEADER = ['Target', 'Result', 'Sync', 'Health', 'Revision', 'Image', 'Note']

export function targetRow(
  { target, depth, isRollback, health, images, marks }: OverviewLine,
  brief = false,
): string {
  const indent = depth > 0 ? `${'&emsp;'.repeat(Math.min(depth, 8) - 1)}↳ ` : ''
  const name =
    indent +
    (isRollback ? 'rollback of ' : '') +
    code(describe(target)) +
    (target.page ? ` ${link('↗', target.page)}` : '')
  const result = `${RESULT_ICONS[target.result]}&nbsp;${target.result}`
  const isAllSaid = brief || (target.result === 'succeeded' && target.proved === 'healthy')
  return cells([
    name,
    result,
    inline(target.sync ?? ''),
    healthCell(health),
    revisionChange(target),
    joinNames(images.map(briefImage).map(code), 2),
    [...marks.map((mark) => `**${mark}**`), isAllSaid ? '' : inline(noteOn(target))]
      .filter(Boolean)
      .join('<br>'),
  ])
}

function healthCell(health: HealthStatus | undefined): string {
  const icon = health && HEALTH_ICONS[health]
  return icon ? `${icon}&nbsp;${health}` : ''
}

export const RESOURCE_HEADER = ['Resource', 'Action', 'Health', 'Images', 'Message']

/** `isExplained`: its message stands further up. */
export function resourceRow(row: ResourceReport, isExplained = false): string {
  const notes = [row.hook && `${inline(row.hook, 20)} hook`, row.wave && `wave ${Number(row.wave)}`]
    .filter(Boolean)
    .join(', ')
  const images = (row.images ?? []).slice(0, 4).map(code).join('<br>')
  return cells([
    code(describe(row)) + (notes && `<br>${notes}`),
    row.action === 'unknown' ? '' : row.action,
    healthCell(row.health),
    images,
    isExplained ? 'see above' : inline(row.message ?? ''),
  ])
}

export function diagnosisBlock(
  { rows, diagnosis }: SharedDiagnosis,
  withLog: boolean,
  withSummary: boolean,
): string {
  const { summary, pods, events, log, logWithheld, container } = diagnosis
  const lines = [
    `**${joinNames(
      rows.map((row) => code(describe(row))),
      10,
    )}**${withSummary ? `: ${inline(summary, 1000)}` : ''}`,
    pods.length > 0 && `${count(pods.length, 'pod')}: ${joinNames(pods.map(code), 3)}`,
    events.map((event) => `- ${inline(event)}`).join('\n'),
    withLog && log && `Last lines of ${code(container ?? '')}:\n\n${fenced(log)}`,
    logWithheld && inline(logWithheld, 800),
  ]
  return lines.filter(Boolean).join('\n\n')
}

/** `home` is the page of the repository that its commits are in. */
export function historyTable(history: readonly HistoryEntry[], home: string | undefined): string {
  const rows = history
    .toReversed()
    .map(({ id, revision, deployedAt = '', by = '', images = [], rollbackTo, failedAt }) =>
      cells([
        inline(String(id)),
        [
          home && isFullCommit(revision)
            ? link(code(short(revision)), `${home}/commit/${revision}`)
            : code(short(revision)),
          ...images.map(code),
        ].join('<br>'),
        inline(deployedAt),
        inline(by),
        [
          rollbackTo !== undefined && `rollback to ${inline(String(rollbackTo))}`,
          failedAt && `❌ failed at ${inline(failedAt)}`,
        ]
          .filter(Boolean)
          .join('<br>'),
      ]),
    )
  return table(['History id', 'Revision', 'Deployed', 'By', 'Note'], rows.slice(0, 20))
}

export const FINDING_HEADER = ['Check', 'Result', 'Detail']

const FINDING_ICONS: Record<Finding['is'], string> = { ok: '✅', limited: '⚠️', failed: '❌', skipped: '➖' }

export function findingRow({ what, is, detail }: Finding): string {
  return cells([inline(what), `${FINDING_ICONS[is]}&nbsp;${is}`, inline(detail, 1000)])
}

export function remedyBlock({ purpose, action, text, language }: Remedy): string {
  return `${inline(`${purpose}, ${action}:`)}\n\n${fenced(text, language)}`
}

const CHECK_ICONS: Record<CheckReport['is'], string> = {
  proved: '✅',
  pending: '⏳',
  failing: '❌',
  unprovable: '❓',
}

/** The verdict has said why a check fails. */
export function checkItem({ what, is, why }: CheckReport): string {
  return `- ${CHECK_ICONS[is]} ${inline(what)}${why && is !== 'failing' ? `: ${inline(why)}` : ''}`
}
