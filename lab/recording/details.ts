import type { Report, ResourceReport, TargetReport } from '../../src/model/report.js'

/** What a user reads in a report, as lines of text. */
export function detailsOf(report: Report): string[] {
  return [
    report.message,
    ...report.warnings.map((warning) => `warning: ${warning}`).sort(),
    ...report.targets.flatMap((target) => targetLines(target, report.message)),
  ]
}

function targetLines(target: TargetReport, headline: string): string[] {
  const { result, proved, revision, previousRevision, changed, releaseVersion, rollback } = target
  const facts = listed([
    result,
    `proved ${proved}`,
    changed && 'changed',
    revision && `at ${revision}`,
    previousRevision && `from ${previousRevision}`,
    releaseVersion && `version ${releaseVersion}`,
  ])
  const inner = [
    ...(target.message === headline ? [] : [target.message]),
    ...target.awaiting.map((it) => `awaiting: ${it}`),
    ...(target.commits ?? []).flatMap(({ repository, branch, commit, diff }) => [
      listed([`commit: ${repository}`, branch, commit]),
      ...indented(diff.split('\n')),
    ]),
    ...(target.conditions ?? []).map(({ type }) => `condition: ${type}`),
    ...(target.history ?? []).map(({ id, revision, by, rollbackTo, failedAt }) =>
      listed([
        `history: ${id}`,
        revision,
        by,
        rollbackTo !== undefined && `back to ${rollbackTo}`,
        failedAt && 'failed',
      ]),
    ),
    ...sorted(target.resources).flatMap(rowLines),
    ...sorted(target.children).flatMap((child) => targetLines(child, headline)),
    ...(rollback ? ['rollback:', ...indented(targetLines(rollback, headline))] : []),
  ]
  return [`${nameOf(target)}: ${facts}`, ...indented(inner)]
}

function rowLines(row: ResourceReport): string[] {
  const { action, health, hook, wave, images = [], message, diagnosis = [], diff } = row
  const { imageChanges = [], losesData, unchecked } = row
  const causes = diagnosis.flatMap(({ cause, pods, events, log }) => [
    `cause: ${cause}, pods: ${pods.length}`,
    ...events.map((event) => `event: ${event}`),
    ...(log ? [`log: ${log}`] : []),
  ])
  return [
    `${nameOf(row)}: ${listed([action, health, hook, wave && `wave ${wave}`, ...images, message])}`,
    ...indented([
      ...causes,
      ...imageChanges.map(({ from = 'none', to }) => `image: ${from} -> ${to}`),
      ...(losesData ? [`loses: ${losesData}`] : []),
      ...(unchecked ? [`unchecked: ${unchecked}`] : []),
      ...(diff?.split('\n') ?? []),
    ]),
  ]
}

interface Named {
  kind: string
  namespace: string
  name: string
}

function nameOf({ kind, namespace, name }: Named): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`
}

function sorted<T extends Named>(items: T[]): T[] {
  return items.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b), 'en'))
}

function listed(facts: (string | number | false | undefined)[]): string {
  return facts.filter(Boolean).join(', ')
}

function indented(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`)
}
