import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { describe, refOf } from '../../model/objects.js'
import type { TargetReport } from '../../model/report.js'
import { isCommit, isFullCommit, short, type Expectation } from '../../model/revisions.js'
import { expectationFor } from '../../verdict/revision.js'
import type { Wait } from '../../verdict/prove.js'
import type { Task } from '../../target/task.js'
import { chartTemplateOf, newestRelease, plainVersion, type FluxObject } from './objects.js'

/** A wanted revision beside what a source holds of the same sort. */
export interface Comparison {
  wanted: string
  observed: string
  repository: string
}

const ORIGIN_REVISION = 'org.opencontainers.image.revision'
const ORIGIN_SOURCE = 'org.opencontainers.image.source'

const REPACKAGING =
  'a chart in Git is packaged anew only when its version changes. Set "reconcileStrategy: Revision" on the chart.'

export function commitIn(revision: string | undefined): string | undefined {
  return /(?:^|[:/@])([0-9a-f]{40})$/.exec(revision ?? '')?.[1]
}

function commitOf(source: FluxObject | undefined): string | undefined {
  const { revision, metadata } = source?.status?.artifact ?? {}
  return commitIn(source?.kind === 'GitRepository' ? revision : metadata?.[ORIGIN_REVISION])
}

function repositoryOf(source: FluxObject): string {
  return (
    (source.kind === 'GitRepository'
      ? source.spec.url
      : source.status?.artifact?.metadata?.[ORIGIN_SOURCE]) ?? ''
  )
}

/** Flux follows `master` when a GitRepository names nothing. Undefined for a tag, a range or a commit. */
function branchOf({ kind, spec }: FluxObject): string | undefined {
  if (kind !== 'GitRepository') return undefined
  if (!spec.ref) return 'master'
  return Object.keys(spec.ref).every((key) => key === 'branch' || key === 'name')
    ? (spec.ref.name ?? spec.ref.branch)
    : undefined
}

export function expectationsOf(source: FluxObject | undefined): Expectation[] {
  const [commit, branch] = [commitOf(source), source && branchOf(source)]
  return source && commit && branch ? [{ repository: repositoryOf(source), branch, commit }] : []
}

export function wantedRevision({ goal }: Pick<Task, 'goal'>): string | undefined {
  if (goal.revisions.some(({ source }) => source))
    throw new Refusal('a Flux object has one source, so "revision" takes no source=revision lines.')
  return goal.revisions[0]?.revision
}

/** `chain` runs from the furthest source to the target itself. Refuses what no amount of waiting could prove. */
export function refuseUnprovable(wanted: string | undefined, chain: readonly FluxObject[]): void {
  const [source] = chain
  if (!wanted || !source) return
  const refuse = (why: string): never => {
    throw new Refusal(`"revision" cannot be proven: ${why}`)
  }
  if (source.kind === 'ResourceSet') refuse('a ResourceSet has no source. Target what applies it.')
  if (chain.some(({ apiVersion }) => !/^(source|kustomize|helm)\./.test(apiVersion)))
    refuse('this kind deploys none.')
  if (chain.some(({ kind }) => kind === 'ExternalArtifact') && chain.at(-1)?.kind === 'HelmRelease')
    refuse('a HelmRelease does not record which ExternalArtifact it took.')
  if (!isFullCommit(wanted)) return
  if (source.kind === 'HelmRepository')
    refuse('a chart from a HelmRepository records no commit. Pass the chart version.')
  if (source.kind === 'Bucket')
    refuse('a Bucket records no commit. Pass its digest, or use a GitRepository or OCIRepository.')
  const chart = chain
    .map((link) => (link.kind === 'HelmChart' ? link.spec : chartTemplateOf(link)))
    .findLast(Boolean)
  if (chart && chart.reconcileStrategy !== 'Revision') {
    refuse(`${REPACKAGING} Or pass its version.`)
  }
}

/** What must match for the wanted revision, or a parent's commit, to be in the artifacts of `chain`. */
export function comparisonOf(
  task: Wait,
  wanted: string | undefined,
  chain: readonly FluxObject[],
): Comparison | undefined {
  const [source] = chain
  const artifact = source?.status?.artifact?.revision
  if (!source) return undefined
  const [repository, commit, branch] = [repositoryOf(source), commitOf(source), branchOf(source)]
  const chart = chain.find(({ kind }) => kind === 'HelmChart')
  // A chart in Git is at a branch or commit only as far as its version says.
  const hasCommit = !chart || chart.spec.reconcileStrategy === 'Revision'
  if (!wanted) {
    const expected = branch ? expectationFor(task.goal.commits, repository, branch) : undefined
    if (!hasCommit && source.kind === 'GitRepository') {
      if (expected?.isStrict)
        throw new Refusal(`nothing proves that it runs the head commit: ${REPACKAGING}`, 'unknown')
      task.warn(`${describe(task.target)} may run an earlier commit's chart: ${REPACKAGING}`)
    }
    return expected && { wanted: expected.commit, observed: commit ?? '', repository }
  }

  const version = chart?.status?.artifact?.revision
  if (version && [version, version.replace(/\+.*/, '')].map(plainVersion).includes(plainVersion(wanted)))
    return undefined
  const name = artifact?.includes('@') ? artifact.slice(0, artifact.lastIndexOf('@')) : undefined
  const digest = artifact?.slice(artifact.lastIndexOf('@') + 1)
  const plain = (ref: string | undefined): string | undefined => ref?.replace(/^refs\/(heads|tags)\//, '')
  const ofSource = hasCommit ? [artifact, name, digest] : []
  if (ofSource.map(plain).includes(plain(wanted))) return undefined
  if (isCommit(wanted) && commit && hasCommit) return { wanted, observed: commit, repository }
  if (isFullCommit(wanted)) {
    const advice =
      'Push it with "flux push artifact --source=<url> --revision=<branch>@sha1:<commit>", or pass its digest.'
    throw new Refusal(
      `"revision" cannot be proven: the artifact of ${describe(refOf(source))} names no commit. ${advice}`,
    )
  }
  return { wanted, observed: version ?? artifact ?? '', repository }
}

/** What the target has live now, in the form that the output takes. `source` adds a commit that older Flux does not record. */
export function liveRevision(target: FluxObject, source?: FluxObject, asCommit = false): string | undefined {
  const { lastAppliedRevision, lastAppliedOriginRevision, artifact, latestRef, lastPushCommit } =
    target.status ?? {}
  if (target.kind === 'ImagePolicy') return latestRef?.tag
  if (target.kind === 'ImageUpdateAutomation') return lastPushCommit
  if (target.kind === 'HelmRelease')
    return (asCommit ? commitOf(source) : undefined) ?? newestRelease(target)?.chartVersion
  if (target.kind !== 'Kustomization') return commitOf(target) ?? artifact?.revision.split('@').at(-1)
  const ofSource = source?.status?.artifact?.revision === lastAppliedRevision ? commitOf(source) : undefined
  return (
    commitIn(lastAppliedRevision) ??
    commitIn(lastAppliedOriginRevision) ??
    ofSource ??
    lastAppliedRevision?.split('@').at(-1)
  )
}

/** A chart's version does not tell which image was deployed, so a HelmRelease's sentence has both. */
export function deployedAt({ kind, resources }: TargetReport, revision: string | undefined): string {
  if (kind !== 'HelmRelease' || !revision) return at(revision)
  const images = uniq(
    resources.flatMap((row) => (row.hook || row.action === 'pruned' ? [] : (row.images ?? []))),
  )
  const version = isCommit(revision) ? at(revision) : ` at chart ${short(revision)}`
  return images.length > 0 ? `${version}, with ${joinNames(images, 3)}` : version
}

/** A ResourceSet has no revision to name. */
export function at(revision: string | undefined): string {
  return revision ? ` at ${short(revision)}` : ''
}
