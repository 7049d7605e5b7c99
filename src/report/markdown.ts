import { code, fenced, inline, link } from '../base/escape.js'
import { count, duration } from '../base/text.js'
import { describe } from '../model/objects.js'
import {
  everyTarget,
  type Report,
  type ResourceReport,
  type Result,
  type TargetReport,
} from '../model/report.js'
import {
  changeItem,
  changesOf,
  commitBlock,
  commitLinks,
  commitsOf,
  DRIFT_HEADER,
  driftCells,
} from './changes.js'
import { renderDiff } from './diff-markdown.js'
import type { View } from './markdown-parts.js'
import { everyRow, overviewOf, redFirst } from './overview.js'
import { outputsOf } from './outputs.js'
import { Said } from './said.js'
import * as parts from './markdown-parts.js'
import { standingNotes } from './standing.js'

type Section =
  | 'findings'
  | 'remedies'
  | 'changes'
  | 'commits'
  | 'drift'
  | 'targets'
  | 'diagnosis'
  | 'warnings'
  | 'standing'
  | 'awaiting'
  | 'rows'
  | 'quiet rows'
  | 'history'
  | 'checks'

/** Something that can be left out. The higher its dullness, the sooner it is. */
interface Piece {
  section: Section
  target?: TargetReport
  dullness: number
  text: string
}

const OUTCOMES: Record<Result, string> = {
  succeeded: 'succeeded',
  failed: 'failed',
  blocked: 'is blocked',
  'timed-out': 'timed out',
  unknown: 'could not be proved',
  cancelled: 'was cancelled',
}
/** Beyond these, another diagnosis tells less than the rows of the other failures. */
const FIRST_DIAGNOSES = 5
/** With a message each, more failures would not all fit in a comment. */
const MOST_EXPLAINED = 30

export function titleOf({ operation, result, dryRun, preview }: Report): string {
  if (preview?.state === 'removed' && result === 'succeeded') return 'Preview removed'
  if (operation === 'doctor') return `Set-up check ${OUTCOMES[result]}`
  const name = dryRun && operation !== 'diff' ? `dry run of ${operation}` : operation
  return `${name.charAt(0).toUpperCase()}${name.slice(1)} ${OUTCOMES[result]}`
}

/** The summary, comment and check: verdict first, then causes, then resources. Fits by dropping the dullest. */
export function renderMarkdown(report: Report, view: View): string {
  if (report.operation === 'diff') return renderDiff(report, view, titleOf(report))
  const pieces = piecesOf(report, view)
  const ranked = pieces.toSorted((a, b) => a.dullness - b.dullness)
  const render = (most: number): string => {
    const kept = new Set(ranked.slice(0, most))
    return layOut(
      report,
      view,
      pieces.filter((piece) => kept.has(piece)),
      pieces.length - kept.size,
    )
  }
  const fits = (text: string): boolean => Buffer.byteLength(text) <= view.mostBytes
  const whole = render(pieces.length)
  if (fits(whole)) return whole
  let [low, high] = [0, pieces.length]
  while (high - low > 1) {
    const middle = (low + high) >> 1
    if (fits(render(middle))) low = middle
    else high = middle
  }
  return render(low)
}

/** Lower is more urgent. */
export function urgencyOf({ action, health, hook }: ResourceReport): number {
  if (action === 'failed' || health === 'degraded' || health === 'missing') return 0
  if (health === 'progressing' || health === 'suspended') return 1
  if (action === 'skipped') return 2
  return action === 'unchanged' && !hook ? 4 : 3
}

function piecesOf(report: Report, view: View): Piece[] {
  const pieces: Piece[] = []
  const add = (section: Section, dullness: number, text: string, target?: TargetReport): void =>
    void pieces.push({ section, dullness, text, target })
  const all = redFirst(everyTarget(report.targets))
  const overview = all.length > 1 ? overviewOf(report.targets) : []
  const said = new Said(report.message)
  for (const [index, line] of overview.entries()) {
    // Every failure is named before any is explained at length.
    const { result, message } = line.target
    const row = parts.targetRow(
      line,
      result !== 'succeeded' && (index >= MOST_EXPLAINED || !said.isNew(message)),
    )
    add('targets', line.target.result === 'succeeded' ? 5 : -1, row)
  }
  for (const finding of report.checkup?.findings ?? [])
    add('findings', finding.is === 'failed' ? 0 : 2, parts.findingRow(finding))
  for (const remedy of report.checkup?.remedies ?? []) add('remedies', 1, parts.remedyBlock(remedy))
  for (const note of standingNotes(report, code)) add('standing', 4, `> - ${note}`)
  for (const warning of report.warnings) add('warnings', 3, `> - ${inline(warning, 600)}`)
  for (const check of report.checks ?? []) add('checks', 3, parts.checkItem(check))

  if (report.verify?.output && report.verify.result !== 'succeeded' && view.details)
    add('diagnosis', 0, `Last lines of \`verify\`:\n\n${fenced(report.verify.output)}`)
  const changes = report.dryRun
    ? []
    : all.flatMap(changesOf).map((change) => changeItem(change, view.serverUrl))
  for (const item of new Set(changes)) add('changes', 4, item)
  for (const it of commitsOf(everyTarget(report.targets)))
    add('commits', 4, commitBlock(it, view.details, view.serverUrl))
  for (const cells of all.flatMap(({ drift = [] }) => drift).flatMap((it) => driftCells(it, view.details)))
    add('drift', 3, parts.cells(cells.map((text) => text && code(text))))

  const explained = new Set(everyRow(report.targets))
  let diagnoses = 0
  for (const target of all) {
    for (const { type, message } of target.conditions ?? [])
      add('warnings', 3, `> - ${code(describe(target))} ${inline(`${type}: ${message}`, 600)}`)
    const isUnfinished = target.result === 'timed-out' || target.result === 'cancelled'
    for (const awaited of isUnfinished ? target.awaiting : []) add('awaiting', 3, `- ${inline(awaited)}`)
    for (const check of target.checks ?? []) add('checks', 9, parts.checkItem(check), target)
    if (target.history?.length) add('history', 7, parts.historyTable(target.history), target)
    for (const row of target.resources.toSorted((a, b) => urgencyOf(a) - urgencyOf(b))) {
      const urgency = urgencyOf(row)
      add(
        urgency === 4 ? 'quiet rows' : 'rows',
        [2, 4, 5, 6, 9][urgency] ?? 9,
        parts.resourceRow(row),
        target,
      )
      for (const diagnosis of explained.has(row) ? (row.diagnosis ?? []) : [])
        add(
          'diagnosis',
          diagnoses++ < FIRST_DIAGNOSES ? 0 : 4,
          parts.diagnosisBlock(row, diagnosis, view.details),
        )
    }
  }
  return pieces
}

function layOut(report: Report, view: View, pieces: readonly Piece[], dropped: number): string {
  const byTarget = new Map<TargetReport | undefined, Piece[]>([[undefined, []]])
  for (const piece of pieces) {
    const group = byTarget.get(piece.target) ?? []
    byTarget.set(piece.target, group)
    group.push(piece)
  }
  const texts = (section: Section, target?: TargetReport): string[] =>
    (byTarget.get(target) ?? []).flatMap((piece) => (piece.section === section ? piece.text : []))
  const under = (heading: string, body: string): string => body && `${heading}${body}`
  const isSingle = everyTarget(report.targets).length === 1
  const rollbacks = new Set(everyTarget(report.targets).map(({ rollback }) => rollback))

  const sections = [...byTarget.keys()]
    .filter((target) => target !== undefined)
    .map((target) => {
      const quiet = texts('quiet rows', target)
      const body = [
        parts.table(parts.RESOURCE_HEADER, texts('rows', target)),
        parts.folded(`${quiet.length} unchanged`, parts.table(parts.RESOURCE_HEADER, quiet)),
        ...texts('history', target),
        parts.folded('What was proved', texts('checks', target).join('\n')),
      ]
      const text = body.filter(Boolean).join('\n\n')
      if (isSingle) return text
      const role = rollbacks.has(target) ? 'Rollback of ' : ''
      return target.result === 'succeeded'
        ? parts.folded(role + inline(describe(target)), text)
        : `### ${role}${code(describe(target))}\n\n${text}`
    })
  const blocks = [
    `## ${parts.RESULT_ICONS[report.result]} ${inline(titleOf(report), 60)}`,
    inline(report.message, 1500),
    factsOf(report, view),
    parts.table(parts.TARGET_HEADER, texts('targets')),
    parts.table(parts.FINDING_HEADER, texts('findings')),
    ...texts('remedies'),
    under('### Why\n\n', texts('diagnosis').join('\n\n')),
    under('### Still awaited\n\n', texts('awaiting').join('\n')),
    under('> [!WARNING]\n', texts('warnings').join('\n')),
    under('### Expected images\n\n', texts('checks').join('\n')),
    under('> [!NOTE]\n', texts('standing').join('\n')),
    under('### In Git\n\n', texts('commits').join('\n\n')),
    under('### Drift\n\n', parts.table(DRIFT_HEADER, texts('drift'))),
    under('### What changed\n\n', texts('changes').join('\n')),
    ...sections,
    dropped > 0 &&
      `_${count(dropped, 'row')} or details were left out to fit. The JSON in the output \`report-file\` has all of them._`,
  ]
  return `${blocks.filter(Boolean).join('\n\n')}\n`
}

function factsOf(report: Report, view: View): string {
  const [only, another] = report.targets
  const { url } = outputsOf(report)
  const resources = everyRow(report.targets)
  const tally = [...new Set(resources.map(({ action }) => action))].map(
    (action) => `${resources.filter((row) => row.action === action).length} ${action}`,
  )
  const revision = only && !another && parts.revisionChange(only)
  const facts = [
    only && !another && code(describe(only)),
    revision && `Revision ${revision}`,
    duration(report.durationMs),
    tally.join(', '),
    url && link(inline(url), url),
    ...(only && !another
      ? [...commitLinks(only.sources ?? [], view.serverUrl), only.page && link('Argo CD', only.page)]
      : []),
    view.runUrl && link('Run', view.runUrl),
  ]
  return facts.filter(Boolean).join(' · ')
}
