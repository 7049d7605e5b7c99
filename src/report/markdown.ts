import { uniqBy } from 'es-toolkit/array'
import { code, fenced, inline, link } from '../base/escape.js'
import { count, duration, joinNames } from '../base/text.js'
import { describe } from '../model/objects.js'
import {
  everyTarget,
  startedOf,
  type Report,
  type ResourceReport,
  type Result,
  type TargetReport,
} from '../model/report.js'
import { byCause, foldedWarnings, Said, sharedDiagnoses } from './causes.js'
import {
  changeItem,
  commitBlock,
  commitLinks,
  commitsOf,
  DRIFT_HEADER,
  driftCells,
  netChangesOf,
  pageOf,
} from './changes.js'
import { isAtFault } from './diff-digest.js'
import { renderDiff } from './diff-markdown.js'
import { isRolledBack, liveNow, whatRunsWhere } from './live-now.js'
import type { View } from './markdown-parts.js'
import { everyRow, noteOn, overviewOf, redFirst } from './overview.js'
import { outputsOf } from './outputs.js'
import * as parts from './markdown-parts.js'
import { standingNotes } from './standing.js'
import { wavesTable } from './waves.js'

type Section =
  | 'causes'
  | 'running'
  | 'unchecked'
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
/** Of the red targets whose resources stand open. */
const MOST_UNFOLDED = 3
/** With a message each, more failures would not all fit in a comment. */
const MOST_EXPLAINED = 30

export function titleOf({ operation, result, dryRun, preview, targets }: Report): string {
  if (operation === 'status' && result === 'succeeded') return 'What runs where'
  if (preview?.state === 'removed' && result === 'succeeded') return 'Preview removed'
  if (operation === 'doctor') return `Set-up check ${OUTCOMES[result]}`
  const name = dryRun && operation !== 'diff' ? `dry run of ${operation}` : preview ? 'preview' : operation
  const red = startedOf(targets).filter((target) => target.result !== 'succeeded' || target.rollback?.changed)
  const undone = red.some(isRolledBack)
    ? `, and was ${red.every(isRolledBack) ? '' : 'partly '}rolled back`
    : ''
  return `${name.charAt(0).toUpperCase()}${name.slice(1)} ${OUTCOMES[result]}${undone}`
}

/** The summary, comment and check: verdict first, then causes, then resources. Fits by dropping the dullest. */
export function renderMarkdown(whole: Report, view: View): string {
  if (whole.operation === 'diff') return renderDiff(whole, view, titleOf(whole))
  // The table of waves has all that there is to say of a target that was not started.
  const report = { ...whole, targets: startedOf(whole.targets) }
  const waves = wavesTable(whole, view)
  const pieces = piecesOf(report, view)
  const ranked = pieces.toSorted((a, b) => a.dullness - b.dullness)
  const render = (most: number): string => {
    const kept = new Set(ranked.slice(0, most))
    return layOut(
      report,
      view,
      pieces.filter((piece) => kept.has(piece)),
      pieces.length - kept.size,
      waves,
    )
  }
  const fits = (text: string): boolean => Buffer.byteLength(text) <= view.mostBytes
  const uncut = render(pieces.length)
  if (fits(uncut)) return uncut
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
  const said = new Said()
  said.isNew(report.message)
  // Every failure is named before any is explained at length.
  for (const line of overview) {
    const isRed = line.target.result !== 'succeeded'
    add('targets', isRed ? -1 : 5, parts.targetRow(line, isRed))
  }
  const causes = byCause(
    uniqBy(
      overview.map(({ target }) => target),
      (it) => `${describe(it)} ${it.message}`,
    ).filter(isAtFault),
  )
  for (const [index, alike] of causes.entries()) {
    const names = joinNames(
      alike.map((target) => code(describe(target))),
      10,
    )
    if (said.isNew(alike[0].message))
      add(
        'causes',
        index < MOST_EXPLAINED ? -1 : 3,
        `${parts.RESULT_ICONS[alike[0].result]} ${names}: ${inline(noteOn(alike[0]), 600)}`,
      )
  }
  if (report.operation === 'status') add('running', 2, whatRunsWhere(report.targets))
  for (const it of report.unchecked ?? [])
    add('unchecked', 9, `- ➖ Not checked: ${inline(it.charAt(0).toLowerCase() + it.slice(1))}`)
  for (const finding of report.checkup?.findings ?? [])
    add('findings', finding.is === 'failed' ? 0 : 2, parts.findingRow(finding))
  for (const remedy of report.checkup?.remedies ?? []) add('remedies', 1, parts.remedyBlock(remedy))
  for (const note of standingNotes(report, code)) add('standing', 4, `> - ${note}`)
  for (const warning of foldedWarnings(report)) add('warnings', 3, `> - ${inline(warning, 600)}`)
  for (const check of report.checks ?? []) add('checks', 3, parts.checkItem(check))

  if (report.verify?.output && report.verify.result !== 'succeeded' && view.details)
    add('diagnosis', 0, `Last lines of \`verify\`:\n\n${fenced(report.verify.output)}`)
  for (const change of netChangesOf(report)) add('changes', 4, changeItem(change, view.serverUrl))
  for (const it of commitsOf(everyTarget(report.targets)))
    add('commits', 4, commitBlock(it, view.details, view.serverUrl))
  for (const cells of all.flatMap(({ drift = [] }) => drift).flatMap((it) => driftCells(it, view.details)))
    add('drift', 3, parts.cells(cells.map((text) => text && code(text))))

  for (const [index, shared] of sharedDiagnoses(redFirst(report.targets)).entries())
    add(
      'diagnosis',
      index < FIRST_DIAGNOSES ? 0 : 4,
      parts.diagnosisBlock(shared, view.details, said.isNew(shared.diagnosis.summary)),
    )

  // A child that is a target too stands once, unless it fared otherwise as a child.
  const rollbacks = new Set(everyTarget(all.flatMap(({ rollback }) => rollback ?? [])))
  const ownFirst = [...all.filter((it) => report.targets.includes(it)), ...all]
  const shown = new Set(uniqBy(ownFirst, (it) => `${describe(it)} ${it.result} ${rollbacks.has(it)}`))
  for (const target of all.filter((it) => shown.has(it))) {
    for (const { type, message } of target.conditions ?? [])
      if (said.isNew(message))
        add('warnings', 3, `> - ${code(describe(target))} ${inline(`${type}: ${message}`, 600)}`)
    const isUnfinished = target.result === 'timed-out' || target.result === 'cancelled'
    for (const awaited of isUnfinished ? target.awaiting : []) add('awaiting', 3, `- ${inline(awaited)}`)
    for (const check of target.checks ?? []) add('checks', 9, parts.checkItem(check), target)
    if (target.history?.length)
      add(
        'history',
        7,
        parts.historyTable(
          target.history,
          target.sources?.length === 1
            ? pageOf(target.sources[0]?.repository ?? '', view.serverUrl)
            : undefined,
        ),
        target,
      )
    for (const row of target.resources.toSorted((a, b) => urgencyOf(a) - urgencyOf(b))) {
      const urgency = urgencyOf(row)
      add(
        urgency === 4 ? 'quiet rows' : 'rows',
        [2, 4, 5, 6, 9][urgency] ?? 9,
        parts.resourceRow(row, (urgency === 0 || Boolean(row.diagnosis)) && said.has(row.message ?? '')),
        target,
      )
    }
  }
  return pieces
}

function layOut(
  report: Report,
  view: View,
  pieces: readonly Piece[],
  dropped: number,
  waves: string,
): string {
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
  const isFleet =
    everyTarget(report.targets).filter(({ result }) => result !== 'succeeded').length > MOST_UNFOLDED

  const sections = [...byTarget.keys()]
    .filter((target) => target !== undefined)
    .map((target) => {
      const quiet = texts('quiet rows', target)
      const body = [
        parts.table(parts.RESOURCE_HEADER, texts('rows', target)),
        parts.folded(`${quiet.length} unchanged`, parts.table(parts.RESOURCE_HEADER, quiet)),
        ...texts('history', target),
        parts.folded(
          'What was proved',
          [...texts('checks', target), ...(isSingle ? texts('unchecked') : [])].join('\n'),
        ),
      ]
      const text = body.filter(Boolean).join('\n\n')
      if (isSingle) return text
      const role = rollbacks.has(target) ? 'Rollback of ' : ''
      if (target.result === 'succeeded') return parts.folded(role + inline(describe(target)), text)
      return isFleet
        ? parts.folded(
            `${parts.RESULT_ICONS[target.result]} ${role}<code>${inline(describe(target))}</code>`,
            text,
          )
        : `### ${role}${code(describe(target))}\n\n${text}`
    })
  const blocks = [
    `## ${parts.RESULT_ICONS[report.result]} ${inline(titleOf(report), 60)}`,
    inline(report.message, 1500),
    liveNow(report),
    factsOf(report, view),
    waves,
    ...texts('running'),
    under('### Why\n\n', [...texts('causes'), ...texts('diagnosis')].join('\n\n')),
    parts.table(parts.TARGET_HEADER, texts('targets')),
    parts.table(parts.FINDING_HEADER, texts('findings')),
    ...texts('remedies'),
    under('### Still awaited\n\n', texts('awaiting').join('\n')),
    under('> [!WARNING]\n', texts('warnings').join('\n')),
    under('### Expected images\n\n', texts('checks').join('\n')),
    under('> [!NOTE]\n', texts('standing').join('\n')),
    under('### In Git\n\n', texts('commits').join('\n\n')),
    under('### Drift\n\n', parts.table(DRIFT_HEADER, texts('drift'))),
    under('### What changed\n\n', texts('changes').join('\n')),
    ...sections,
    !isSingle && parts.folded('What was not checked', texts('unchecked').join('\n')),
    dropped > 0 &&
      `_${count(dropped, 'row')} or details were left out to fit. The JSON in the output \`report-file\` has all of them._`,
  ]
  return `${blocks.filter(Boolean).join('\n\n')}\n`
}

function factsOf(report: Report, view: View): string {
  const [only, another] = report.targets
  const { url } = outputsOf(report)
  const resources = everyRow(report.targets)
  const tally = [...new Set(resources.map(({ action }) => action))]
    .filter((action) => action !== 'unknown')
    .map((action) => `${resources.filter((row) => row.action === action).length} ${action}`)
  const revision = only && !another && !report.waves && !isRolledBack(only) && parts.revisionChange(only)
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
