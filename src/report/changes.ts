import { groupBy, uniq, uniqBy } from 'es-toolkit/array'
import { code, fenced, link } from '../base/escape.js'
import { joinNames } from '../base/text.js'
import { imageName } from '../model/images.js'
import { describe } from '../model/objects.js'
import {
  everyTarget,
  isChange,
  type CommitReport,
  type Drift,
  type Report,
  type ResourceReport,
  type SourceReport,
  type TargetReport,
} from '../model/report.js'
import { isFullCommit, short } from '../model/revisions.js'

export interface Change {
  what: 'Image' | 'Chart' | 'Revision of'
  name: string
  from?: string
  to: string
  /** The targets, unless the step has only one. */
  where?: string[]
}

/** The net change of the step: what a rollback has taken back is none. Targets with the same change share it. */
export function netChangesOf({ targets, dryRun }: Report): Change[] {
  const all = dryRun ? [] : everyTarget(targets)
  const byTarget = Object.values(groupBy(all, describe))
  const undoings = new Set(everyTarget(all.flatMap(({ rollback }) => rollback ?? [])))
  const net = byTarget.flatMap((runs) => {
    const [first] = runs as [TargetReport]
    const undoing = runs.findLast((it) => undoings.has(it) && it.changed)
    const changes = undoing ? changesOf(sinceStartOf(first, undoing)) : runs.flatMap(changesOf)
    return changes.map((change) => ({ change, target: first.name }))
  })
  return Object.values(groupBy(net, ({ change }) => JSON.stringify(change))).map((alike) => ({
    ...(alike[0]?.change as Change),
    where: byTarget.length > 1 ? uniq(alike.map(({ target }) => target)) : undefined,
  }))
}

function sinceStartOf({ previousImages, sources = [] }: TargetReport, last: TargetReport): TargetReport {
  const moved = last.sources?.map((it, index) => ({
    ...it,
    previousRevision: sources[index]?.previousRevision,
  }))
  return { ...last, previousImages, sources: moved }
}

/** What a person would say has changed: images, charts and commits. */
export function changesOf({ resources, previousImages = [], sources = [] }: TargetReport): Change[] {
  const revisions = sources.flatMap(
    ({ repository, chart, previousRevision: from, revision: to }): Change[] =>
      from && to && from !== to
        ? [{ what: chart ? 'Chart' : 'Revision of', name: chart ?? repository, from, to }]
        : [],
  )
  return [...imageChanges(resources, previousImages), ...revisions]
}

function imageChanges(resources: readonly ResourceReport[], previous: readonly string[]): Change[] {
  const rows = resources.filter((row) => !row.hook)
  const lasting = rows.filter((row) => row.action !== 'pruned')
  const running = new Set(lasting.flatMap(({ images = [] }) => images))
  const gone = previous.filter((image) => !running.has(image))
  const tagOf = (image: string): string => image.slice(imageName(image).length + 1) || 'latest'
  const changes = uniq(lasting.filter(isChange).flatMap(({ images = [] }) => images)).flatMap(
    (image): Change[] => {
      const name = imageName(image)
      const replaced = gone.filter((old) => imageName(old) === name)
      // While a rollout is under way, the new image is among the previous ones.
      if (previous.includes(image) && replaced.length === 0) return []
      return [{ what: 'Image', name, from: replaced.map(tagOf).join(', ') || undefined, to: tagOf(image) }]
    },
  )
  // One name came and one went, in objects that stayed, so the one took the other's place.
  const came = changes.filter(({ from }) => !from)
  const went = gone.filter((old) => !changes.some(({ name }) => name === imageName(old)))
  const haveStayed = rows.every(({ action }) => action !== 'created' && action !== 'pruned')
  const isRenamed = haveStayed && came.length === 1 && went.length === 1
  return changes.map((change) => (isRenamed && !change.from ? { ...change, from: went[0] } : change))
}

export function changeItem({ what, name, from, to, where }: Change, serverUrl?: string): string {
  const home =
    what === 'Revision of' && [from, to].every((it) => isFullCommit(it ?? '')) && pageOf(name, serverUrl)
  const shown = (version: string): string =>
    home ? link(code(short(version)), `${home}/commit/${version}`) : code(short(version))
  const comparison = home ? ` (${link('compare', `${home}/compare/${from}...${to}`)})` : ''
  return `- ${what} ${code(name)}: ${from ? `${shown(from)} →` : 'now'} ${shown(to)}${comparison}${where ? `, in ${joinNames(where.map(code), 8)}` : ''}`
}

/** For the commits that are live and did not change, and so have no item. */
export function commitLinks(sources: readonly SourceReport[], serverUrl?: string): string[] {
  return uniq(
    sources.flatMap(({ repository, revision = '', previousRevision = revision }) => {
      const home = isFullCommit(revision) && previousRevision === revision && pageOf(repository, serverUrl)
      return home ? link('Commit', `${home}/commit/${revision}`) : []
    }),
  )
}

/** Targets on one branch share a commit. */
export function commitsOf(targets: readonly TargetReport[]): CommitReport[] {
  return uniqBy(
    targets.flatMap(({ commits = [] }) => commits),
    (it) => JSON.stringify(it),
  )
}

export function commitBlock(
  { repository, branch, commit, pullRequest, diff }: CommitReport,
  withDiff: boolean,
  serverUrl?: string,
): string {
  const home = pageOf(repository, serverUrl)
  const facts = [
    commit && (home ? link(code(short(commit)), `${home}/commit/${commit}`) : code(short(commit))),
    pullRequest && link('Pull request', pullRequest),
    `${code(branch)} of ${code(repository)}`,
  ]
  return [facts.filter(Boolean).join(' · '), ...(withDiff ? [fenced(diff, 'diff')] : [])].join('\n\n')
}

/** A repository's address comes from the cluster, so only one on a GitHub that we know becomes a link. */
export function pageOf(repository: string, serverUrl = 'https://github.com'): string | undefined {
  const [, host, path] = /^([^/]+)\/([\w-]+\/[\w.-]+)$/.exec(repository) ?? []
  const server = [serverUrl, 'https://github.com'].find((url) => new URL(url).hostname === host)
  return server && `${server}/${path}`
}

export const DRIFT_HEADER = ['Resource', 'Field', 'In Git', 'Live']

/** As cells under DRIFT_HEADER. Values count as details, since a diff's do. */
export function driftCells(drift: Drift, withValues: boolean): string[][] {
  if (drift.fields.length === 0) return [[describe(drift), '', '', drift.isGone ? '(gone)' : '(differs)']]
  return drift.fields.map(({ path, inGit, live = '(gone)' }) => [
    describe(drift),
    path,
    ...(withValues ? [inGit, live] : ['', '(differs)']),
  ])
}
