import { countBy, groupBy, uniq } from 'es-toolkit/array'
import { code, fenced, inline, link } from '../base/escape.js'
import { count, joinNames } from '../base/text.js'
import { imageName } from '../model/images.js'
import { describe } from '../model/objects.js'
import {
  isChange,
  type ImageChange,
  type Report,
  type ResourceReport,
  type TargetReport,
} from '../model/report.js'
import { short } from '../model/revisions.js'
import { byCause, foldedWarnings } from './causes.js'
import {
  digestOf,
  isAtFault,
  isNews,
  type ChangeGroup,
  type Digest,
  type SharedChange,
} from './diff-digest.js'
import { folded, RESULT_ICONS, table, type View } from './markdown-parts.js'

/** How much is shown. Each stage gives up a little more. */
interface Stage {
  /** Of each diff. */
  lines: number
  /** Of each fold. */
  changes: number
  folds: number
  /** Of the table, and of each list. */
  rows: number
  left?: string
}

const ALL = Infinity
/** Of the objects whose changed values stand in a target's line. */
const MOST_TOLD = 3
/** The lines of a larger table would push the diffs off the screen. */
const UNFOLDED_LINES = 12
const STAGES: Stage[] = [
  { lines: ALL, changes: ALL, folds: ALL, rows: ALL },
  { lines: 60, changes: ALL, folds: ALL, rows: ALL, left: 'Long diffs were cut short' },
  { lines: 12, changes: 30, folds: ALL, rows: ALL, left: 'Diffs were cut short' },
  { lines: 0, changes: 30, folds: ALL, rows: ALL, left: 'The diffs were left out' },
  { lines: 0, changes: 0, folds: 0, rows: ALL, left: 'The diffs and the lists of objects were left out' },
  ...[200, 50, 10, 1].map((rows) => ({
    lines: 0,
    changes: 0,
    folds: 0,
    rows,
    left: 'The diffs and some targets were left out',
  })),
]
const WORDS: Partial<Record<ResourceReport['action'], string>> = {
  failed: 'refused',
  created: 'created',
  configured: 'configured',
  replaced: 'replaced',
  pruned: 'pruned',
  skipped: 'not pruned',
  unchanged: 'not applied',
  unknown: 'not compared',
}

/** The view of a diff: a line for each target that changes, then what needs care, then the diffs, folded. */
export function renderDiff(report: Report, view: View, title: string): string {
  const digest = digestOf(report)
  let text = ''
  for (const stage of STAGES) {
    text = layOut(report, digest, view, title, stage)
    if (Buffer.byteLength(text) <= view.mostBytes) break
  }
  return text
}

function layOut(report: Report, digest: Digest, view: View, title: string, stage: Stage): string {
  const { targets, groups, unchanged } = digest
  const name = namerOf([...targets, ...unchanged])
  const list = (heading: string, lines: string[]): string =>
    lines.length > 0 ? [heading, ...firstOf(lines, stage.rows).map((line) => `> - ${line}`)].join('\n') : ''
  const rowsOf = <T>(pick: (row: ResourceReport, target: TargetReport) => T | undefined | ''): T[] =>
    targets.flatMap((target) => target.resources.flatMap((row) => pick(row, target) || []))

  const faults = byCause(targets.filter(isAtFault)).map(([{ message, result }, ...others]) => {
    const also =
      others.length > 0
        ? ` The same in ${joinNames(
            others.map((it) => code(name(it))),
            30,
          )}.`
        : ''
    return `${RESULT_ICONS[result]} ${inline(message, 1500)}${also}`
  })
  const losses = rowsOf(
    (row, target) =>
      row.losesData &&
      `${code(describe(row))} of ${code(name(target))} ${row.action === 'unknown' ? 'may be' : 'is'} deleted, with ${inline(row.losesData)}.`,
  )
  const unchecked = Object.entries(
    countBy(
      rowsOf((row) => row.unchecked),
      String,
    ),
  ).map(([why, amount]) => `${count(amount, 'object')} not checked by a dry run: ${inline(why)}.`)

  const rest = view.runUrl
    ? `The ${link("run's summary", view.runUrl)} has more.`
    : 'The JSON in the output `report-file` has it all.'
  const hasImages = rowsOf((row) => row.imageChanges).length > 0
  const columns = hasImages ? 3 : 2
  const header = ['Target', 'Changes', 'Images'].slice(0, columns)
  const lines = targets
    .slice(0, stage.rows)
    .map((target) => `| ${cellsOf(target, name, view).slice(0, columns).join(' | ')} |`)
  const shown = lines.length > UNFOLDED_LINES + 3 ? UNFOLDED_LINES : lines.length
  const blocks = [
    `## ${RESULT_ICONS[report.result]} ${headingOf(report, digest) ?? inline(title, 60)}`,
    report.targets.length === 0 && inline(report.message, 1500),
    ...firstOf(faults, stage.rows),
    table(header, lines.slice(0, shown)),
    folded(count(lines.length - shown, 'more target'), table(header, lines.slice(shown))),
    targets.length > lines.length && `… and ${count(targets.length - lines.length, 'more target')}.`,
    list('> [!CAUTION]\n> **This loses data.**', losses),
    list(
      '> [!WARNING]',
      foldedWarnings(report).map((warning) => inline(warning, 600)),
    ),
    ...groups.slice(0, stage.folds).map((group) => foldOf(group, name, view, stage)),
    stage.left && `_${stage.left} to fit._ ${rest}`,
    ...firstOf(unchecked, stage.rows),
    folded(
      'What was not checked',
      firstOf(
        (report.unchecked ?? []).map((it) => `- ${inline(it)}`),
        stage.rows,
      ).join('\n'),
    ),
    footerOf(report, digest, view),
  ]
  return `${blocks.filter(Boolean).join('\n\n')}\n`
}

function headingOf({ result }: Report, { targets }: Digest): string | undefined {
  if (result !== 'succeeded') return undefined
  const changing = targets.filter(({ resources }) => resources.some(isChange)).length
  if (changing > 0) return `This changes ${count(changing, 'target')}`
  const left = targets.flatMap(({ resources }) =>
    resources.filter((it) => it.action === 'skipped' && !it.hook),
  )
  if (left.length > 0)
    return `This removes ${count(left.length, 'object')} from Git, but not from the cluster`
  return 'No changes to the cluster'
}

function footerOf(report: Report, { targets, unchanged }: Digest, view: View): string {
  const [revision, another] = uniq(report.targets.flatMap((target) => target.revision ?? []))
  const isWithheld = targets.some(
    (target) => !showsDiffsOf(target, view) && target.resources.some((row) => row.diff),
  )
  const facts = [
    unchanged.length > 0 && `${count(unchanged.length, 'target')} unchanged`,
    revision && !another && `Compared with ${code(short(revision))}`,
    isWithheld && "The diffs are in the run's summary, and here with `comment-details`",
    view.runUrl && link('Run', view.runUrl),
  ]
  return facts.filter(Boolean).join(' · ')
}

/** A workflow's own manifests may have been filled with its secrets, which only the runner masks. */
function showsDiffsOf({ kind }: TargetReport, view: View): boolean {
  return view.details || kind !== 'Release'
}

/** A target's name, with as much as it takes to tell it from the others. */
function namerOf(targets: readonly TargetReport[]): (target: TargetReport) => string {
  const namesakes = groupBy(targets, ({ name }) => `/${name}`)
  const hasKinds = uniq(targets.map(({ kind }) => kind)).length > 1
  return (target) => {
    const isAmbiguous = namesakes[`/${target.name}`]?.some((it) => it !== target && it.kind === target.kind)
    return `${hasKinds ? `${target.kind} ` : ''}${isAmbiguous ? `${target.namespace}/` : ''}${target.name}`
  }
}

function cellsOf(target: TargetReport, name: (target: TargetReport) => string, view: View): string[] {
  const news = target.resources.filter(isNews)
  const lost = news.filter((row) => row.losesData).map(({ kind, name }) => code(`${kind} ${name}`))
  const told = showsDiffsOf(target, view) ? news.filter((row) => row.fieldChanges).slice(0, MOST_TOLD) : []
  const rest = news.filter((row) => !told.includes(row))
  const changes = [
    ...told.map((row) => `${code(`${row.kind} ${row.name}`)}: ${inline(row.fieldChanges?.join(', ') ?? '')}`),
    [isAtFault(target) && `${RESULT_ICONS[target.result]}&nbsp;${target.result}`, tallyOf(rest)]
      .filter(Boolean)
      .join(': '),
    lost.length > 0 && `⚠️ **loses data:** ${joinNames(lost, 2)}`,
  ]
  const images = uniq(news.flatMap((row) => row.imageChanges ?? []).map(imageLine))
  return [code(name(target)), changes.filter(Boolean).join('<br>'), firstOf(images, 3).join('<br>')]
}

function tallyOf(rows: readonly ResourceReport[]): string {
  const amounts = countBy(rows, ({ action }) => action)
  return Object.entries(WORDS)
    .flatMap(([action, word]) =>
      action in amounts ? `${amounts[action as keyof typeof amounts]} ${word}` : [],
    )
    .join(', ')
}

function imageLine({ from, to }: ImageChange): string {
  if (!from) return `new ${code(short(to))}`
  const repository = imageName(to)
  if (imageName(from) !== repository || to === repository) return `${code(short(from))} → ${code(short(to))}`
  return `${code(short(from.slice(repository.lastIndexOf('/') + 1)))} → ${code(short(to.slice(repository.length + 1)))}`
}

function foldOf(
  { targets, changes }: ChangeGroup,
  name: (target: TargetReport) => string,
  view: View,
  stage: Stage,
): string {
  const names = targets.map((target) => `<code>${inline(name(target))}</code>`)
  const tally = tallyOf(
    changes.flatMap(({ rows }) => rows.filter((_, index) => index % targets.length === 0)),
  )
  const lines = targets.every((target) => showsDiffsOf(target, view)) ? stage.lines : 0
  const blocks = changes.map((change) => changeBlock(change, lines))
  const everywhere =
    targets.length > 3 &&
    `The same in ${joinNames(
      targets.map((it) => code(name(it))),
      100,
    )}.`
  return folded(
    `${joinNames(names, 3)}: ${tally}${targets.length > 1 ? ' in each' : ''}`,
    [...firstOf(blocks, stage.changes), everywhere].filter(Boolean).join('\n\n'),
  )
}

function changeBlock({ rows }: SharedChange, mostLines: number): string {
  const [row] = rows
  if (!row) return ''
  const isOnePlace = rows.every(({ namespace }) => namespace === row.namespace)
  const names = uniq(rows.map((it) => code(isOnePlace ? describe(it) : `${it.kind} ${it.name}`)))
  const heading = `**${joinNames(names, 3)}** ${row.hook ? `(${inline(row.hook, 40)} hook) ` : ''}${WORDS[row.action]}${row.action === 'created' && names.length > 1 ? ', alike but for their names' : ''}`
  const lines = row.diff && mostLines > 0 ? firstOf(row.diff.split('\n'), mostLines) : []
  return [
    heading + (row.message ? `: ${inline(row.message, 600)}` : ''),
    lines.length > 0 && fenced(lines.join('\n'), 'diff'),
  ]
    .filter(Boolean)
    .join('\n\n')
}

function firstOf(lines: readonly string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `… and ${lines.length - most} more`] : [...lines]
}
