import { groupBy } from 'es-toolkit/array'
import { joinNames } from '../base/text.js'
import { describe } from '../model/objects.js'
import type { Diagnosis, Report, ResourceReport, TargetReport } from '../model/report.js'
import { everyRow } from './overview.js'

type Some<T> = [T, ...T[]]

/** A shorter text may be part of another by chance. */
const SHORTEST_PART = 20
/** An object as `describe` names it, with a namespace. */
const LABEL = /\b[A-Z]\w+ [\w.-]+\/[\w.:-]*\w/g

/** What is left of a sentence without whom it is about, and without the counts that differ from pod to pod. */
export function gistOf(message: string): string {
  return message
    .replace(/ \(in \w+ [^\s()]+\)| \((?:\w+, )?\d+ restarts?\)| \((?:Error|CrashLoopBackOff)\)/g, '')
    .replace(/^(?:(?:\w+ hook )?[A-Z]\w+ [\w.:/-]+: )+/, '')
    .replace(LABEL, 'it')
    .replace(/(?<=could not (?:build|render) )\S+(?=: )/, '')
    .replace(/\.$/, '')
}

/** A failure travels up to each parent and across to alike targets. A view tells it once. */
export class Said {
  readonly #gists: string[] = []

  /** True only the first time that it is asked about a cause. */
  isNew(message: string): boolean {
    if (this.has(message)) return false
    this.#gists.push(gistOf(message))
    return true
  }

  has(message: string): boolean {
    const gist = gistOf(message)
    return (
      gist !== '' &&
      this.#gists.some((it) => it === gist || (gist.length >= SHORTEST_PART && it.includes(gist)))
    )
  }
}

export function byCause<T extends Pick<TargetReport, 'message' | 'result'>>(
  targets: readonly T[],
): Some<T>[] {
  return groupsOf(targets, ({ result, message }) => `${result} ${gistOf(message)}`)
}

export interface SharedDiagnosis {
  /** With the pods of all rows. */
  diagnosis: Diagnosis
  rows: Some<ResourceReport>
}

/** One crash may have another log in each workload, and is then another cause. */
export function sharedDiagnoses(targets: readonly TargetReport[]): SharedDiagnosis[] {
  const all = everyRow(targets).flatMap((row) =>
    (row.diagnosis ?? []).map((diagnosis) => ({ row, diagnosis })),
  )
  const lastWords = (log = ''): string => log.slice(log.lastIndexOf('\n') + 1).replace(/\d+/g, '0')
  return groupsOf(all, ({ diagnosis }) => `${gistOf(diagnosis.summary)} ${lastWords(diagnosis.log)}`).map(
    (group) => ({
      diagnosis: { ...group[0].diagnosis, pods: group.flatMap(({ diagnosis }) => diagnosis.pods) },
      rows: group.map(({ row }) => row) as Some<ResourceReport>,
    }),
  )
}

/** A warning that differs only in its target stands once, with the others' names. */
export function foldedWarnings({ warnings }: Pick<Report, 'warnings'>): string[] {
  const subjectOf = (warning: string): string => warning.match(LABEL)?.[0] ?? ''
  return groupsOf(warnings, (warning) => warning.replace(subjectOf(warning), '')).map(([first, ...others]) =>
    others.length > 0 ? `${first} The same for ${joinNames(others.map(subjectOf), 10)}.` : first,
  )
}

/** The message of the first, with the names of those that share its cause. */
export function causeWithTargets([first, ...others]: Some<TargetReport>): string {
  const label = describe(first)
  const message =
    first.message.includes(label) || others.length === 0 ? first.message : `${label}: ${first.message}`
  return others.length > 0
    ? `${message.replace(/\.$/, '')}. The same in ${joinNames(others.map(describe), 30)}.`
    : message
}

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string): Some<T>[] {
  // The prefix keeps a key from being a number, which would change the order, or a name such as __proto__.
  return Object.values(groupBy(items, (item) => `/${keyOf(item)}`)) as Some<T>[]
}
