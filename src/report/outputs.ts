import { everyTarget, startedOf, type Report } from '../model/report.js'

export const OUTPUTS = {
  result:
    '`cancelled`, `failed`, `blocked`, `timed-out`, `unknown` or `succeeded`. If targets differ, the first in this order wins.',
  revision: 'The live revision, when all targets agree. A bare full SHA for Git.',
  changed: '`true` if the step changed something, or if a diff or dry run found a change.',
  'rolled-back': '`true` if a rollback succeeded.',
  'report-file': 'Path of the whole report as JSON, written on every outcome.',
  url: '`environment-url`, or that of the Ingress, HTTPRoute or LoadBalancer Service.',
  namespace: "A preview's namespace.",
  commit: 'The commits that `write-back` made, or that merged its pull requests, one on each line.',
  'pull-request': 'The URLs of the pull requests that `write-back` opened or updated, one on each line.',
}

export function outputsOf(report: Report): Omit<Record<keyof typeof OUTPUTS, string>, 'report-file'> {
  const all = everyTarget(report.targets)
  // An ApplicationSet or a release has no revision of its own.
  const deployers = startedOf(report.targets).flatMap((target) =>
    target.kind === 'ApplicationSet' || (!target.revision && target.kind === 'Release')
      ? target.children
      : target,
  )
  const revisions = new Set(
    deployers
      .filter(({ isSkipped }) => !isSkipped)
      .map((target) => (target.rollback ?? target).revision ?? ''),
  )
  const wasAskedTo =
    report.operation === 'rollback' && report.result === 'succeeded' && !report.dryRun && all.length > 0
  const written = (field: 'commit' | 'pullRequest'): string =>
    [...new Set(report.targets.flatMap(({ commits = [] }) => commits.flatMap((it) => it[field] ?? [])))].join(
      '\n',
    )
  return {
    result: report.result,
    revision: revisions.size === 1 ? [...revisions].join() : '',
    changed: String(all.some(({ changed }) => changed)),
    'rolled-back': String(
      wasAskedTo ||
        all.some(({ rollback }) => rollback?.result === 'succeeded' && rollback.proved !== 'nothing'),
    ),
    url: report.url ?? all.find(({ url }) => url)?.url ?? '',
    namespace: report.preview?.namespace ?? '',
    commit: written('commit'),
    'pull-request': written('pullRequest'),
  }
}
