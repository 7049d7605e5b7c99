import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { destinationIn } from '../../../diff/dry-run.js'
import type { ManifestSet } from '../../../diff/manifest-set.js'
import type { Listed } from '../../../diff/sides.js'
import { conditionOf, keyOf, refOf, type KubeObject } from '../../../model/objects.js'
import { isVersion, revisionUnder, type Move } from '../../../model/proposal.js'
import { isFullCommit } from '../../../model/revisions.js'
import type {
  Artifact,
  GitRevision,
  HelmReleaseSource,
  KustomizationSource,
  RemoteChart,
} from '../../../model/source.js'
import { Unrenderable } from '../../../render/errors.js'
import {
  ifRenderable,
  NOTHING,
  samplesOf,
  trusted,
  type DiffQuery,
  type ProposedChange,
} from '../../../target/change.js'
import type { Task } from '../../../target/task.js'
import { refuseForeignCommit } from '../../../verdict/revision.js'
import { inventoryOf, placementOf } from '../inventory.js'
import { newestRelease, type FluxObject } from '../objects.js'
import { filesOf, fluxSourceOf, sourceObjectOf, type Lookup } from '../source.js'
import { fluxRules } from './rules.js'

type FluxSource = KustomizationSource | HelmReleaseSource
type Files = Artifact | RemoteChart

/** The deployed source and the proposed one, each at one revision. */
interface Sides {
  before?: FluxSource
  after?: FluxSource
  warnings: string[]
}

export async function fluxChange(query: DiffQuery): Promise<ProposedChange> {
  const { task, render } = query
  const [live, proposed] = [query.live, query.proposed] as (FluxObject | undefined)[]
  const target = (proposed ?? live) as FluxObject
  const isRelease = target.kind === 'HelmRelease'
  const rules = fluxRules(target, !proposed)
  const placement = placementOf(task, target)
  const { cluster } = placement
  const isSure = live !== undefined && isSettled(live)
  const inventory = live && inventoryOf(live)
  const listed = new Map(
    (inventory ?? []).map((ref): [string, Listed] => [
      keyOf(ref),
      { ref, state: isSure ? 'synced' : 'unsure' },
    ]),
  )
  const common = {
    rules,
    listed,
    isSuspended: proposed?.spec.suspend,
    placement,
    destination: destinationIn(cluster),
  }
  const untouched = { ...common, isTouched: false, before: NOTHING, after: NOTHING }
  if (await isBeyondProposal(query)) return untouched

  const { before, after, warnings } = await sidesOf(query)
  const revisions = { previousRevision: before && revisionOf(before), revision: after && revisionOf(after) }
  if (isDeepStrictEqual(before, after)) return { ...untouched, ...revisions, warnings }

  const rendering = before ? render(before, cluster) : Promise.resolve(NOTHING)
  if (isRelease) listAsHelmDoes(listed, await ifRenderable(rendering), inventory !== undefined, isSure)
  const deployed = await (isSure ? trusted(rendering, listed, rules) : ifRenderable(rendering))
  const samples = isRelease ? () => samplesOf(query, before, after, cluster) : undefined
  // Its source may have moved on since the chart was packaged, so what is live counts.
  if (before?.kind === 'HelmRelease' && before.chart.from === 'git')
    for (const entry of listed.values()) entry.state = 'unsure'
  return {
    ...common,
    ...revisions,
    isTouched: true,
    warnings,
    samples,
    before: deployed,
    after: after ? await render(after, cluster) : NOTHING,
  }
}

/** What stands for these files in a proposal. */
export function addressOf(files: Files): GitRevision {
  return files.from === 'repository' ? { url: `${files.url}/${files.name}`, revision: files.version } : files
}

/** A source that only Flux can fetch is no obstacle while nothing about it changes. */
async function isBeyondProposal({
  live,
  proposed,
  proposal,
  readLive,
  readProposed,
}: DiffQuery): Promise<boolean> {
  if (!live || !proposed || proposal.length === 0 || !isDeepStrictEqual(live.spec, proposed.spec))
    return false
  const [now, then] = await Promise.all([
    sourceObjectOf(live, readLive),
    sourceObjectOf(proposed, readProposed),
  ])
  return ['Bucket', 'ExternalArtifact'].includes(now.source.kind) && isDeepStrictEqual(now, then)
}

async function sidesOf({
  task,
  proposal,
  live,
  proposed,
  readLive,
  readProposed,
}: DiffQuery): Promise<Sides> {
  const sourceOf = (object: KubeObject | undefined, lookup: Lookup): Promise<FluxSource> | undefined =>
    object && fluxSourceOf(object, lookup)

  const at = live && (await deployedRevisionOf(live as FluxObject, readLive))
  const [current, wanted] = await Promise.all([
    sourceOf(at ? live : undefined, readLive)?.catch((error: unknown) => {
      // The proposal may bring the very setting that it lacks.
      if (error instanceof Unrenderable && !isSettled(live as FluxObject)) return undefined
      throw error
    }),
    sourceOf(proposed, readProposed),
  ])
  const before = current && at ? withRevision(current, at) : undefined
  if (!wanted) return { before, warnings: [] }

  const [was, follows] = [current && addressOf(filesIn(current)), addressOf(filesIn(wanted))]
  const isSameSource = was?.url === follows.url && was.revision === follows.revision
  const named = revisionUnder(proposal, follows, isSameSource ? at : undefined)
  const isGit = filesIn(wanted).from === 'git'
  const after = withRevision(
    wanted,
    isGit ? await task.renderer.tools.commitOf({ ...follows, revision: named }) : named,
  )
  if (
    !isGit ||
    !at ||
    !proposed ||
    !isSameSource ||
    after.kind !== 'HelmRelease' ||
    after.chart.from !== 'git'
  )
    return { before, after, warnings: [] }

  // By default Flux packages a chart from Git again only when its version changes.
  const { template } = await sourceObjectOf(proposed, readProposed)
  const folder = after.chart.path.replace(/^[./]+|\/+$/g, '')
  const tree = await task.renderer.tools.artifact(after.chart)
  const [chart] = tree.documents(tree.locate('Chart.yaml', tree.folder(folder))) as { version?: string }[]
  const deployedVersion = newestRelease(live as FluxObject)?.chartVersion?.replace(/\+\d+$/, '')
  if (template?.reconcileStrategy === 'Revision' || chart?.version !== deployedVersion)
    return { before, after, warnings: [] }
  const changed = await task.renderer.tools.git.repository(follows.url).changedPaths(at, after.chart.revision)
  const warnings = changed.some((path) => path.startsWith(folder && `${folder}/`))
    ? [
        `its chart changes but keeps the version ${deployedVersion}, so Flux will not deploy that. Raise the version, or set reconcileStrategy: Revision.`,
      ]
    : []
  return { before, after: withRevision(after, at), warnings }
}

/** Undefined if it has never deployed. */
async function deployedRevisionOf(live: FluxObject, readLive: Lookup): Promise<string | undefined> {
  const release = newestRelease(live)
  const digestIn = (revision: string | undefined): string | undefined =>
    revision?.replace(/^.*@/, '').replace(/^sha1:/, '')
  if (!release) return digestIn(live.status?.lastAppliedRevision)
  const { source } = await sourceObjectOf(live, readLive)
  if (source.kind === 'GitRepository') return digestIn(source.status?.artifact?.revision)
  // Flux adds the generation to the version of a chart whose values files it has merged.
  return source.kind === 'OCIRepository' ? release.ociDigest : release.chartVersion?.replace(/\+\d+$/, '')
}

/** Whether what it lists is what its last good revision renders to. */
function isSettled(live: FluxObject): boolean {
  const { observedGeneration, lastAppliedRevision, lastAttemptedRevision } = live.status ?? {}
  const release = newestRelease(live)
  const isApplied = release
    ? release.status === 'deployed'
    : lastAppliedRevision !== undefined && lastAppliedRevision === lastAttemptedRevision
  return (
    isApplied &&
    observedGeneration === live.metadata.generation &&
    conditionOf(live, 'Ready')?.status !== 'False'
  )
}

/** The inventory also has the CRDs that Helm installs once and then leaves alone, and before Flux 2.8 there is none. */
function listAsHelmDoes(
  listed: Map<string, Listed>,
  deployed: ManifestSet,
  hasInventory: boolean,
  isSure: boolean,
): void {
  const isDefinition = ({ kind }: { kind: string }): boolean => kind === 'CustomResourceDefinition'
  for (const [key, { ref }] of listed) if (isDefinition(ref) && !deployed.has(key)) listed.delete(key)
  for (const [key, object] of deployed)
    if (!hasInventory || isDefinition(object))
      listed.set(key, { ref: refOf(object), state: isSure ? 'synced' : 'unsure' })
}

function filesIn(source: FluxSource): Files {
  return source.kind === 'Kustomization' ? source.artifact : source.chart
}

function revisionOf(source: FluxSource): string {
  return addressOf(filesIn(source)).revision
}

function withRevision(source: FluxSource, revision: string): FluxSource {
  if (source.kind === 'Kustomization') return { ...source, artifact: { ...source.artifact, revision } }
  const { chart } = source
  return {
    ...source,
    chart: chart.from === 'repository' ? { ...chart, version: revision } : { ...chart, revision },
  }
}

export async function movesOf({ goal, origin, cluster }: Task, live: KubeObject): Promise<Move[]> {
  const [asked] = goal.revisions
  if (!asked) return []
  if (asked.source) throw new Refusal('it has one source, so "revision" takes no source=.')
  const files = await filesOf(live, (ref) => cluster.get(ref))
  const fits = { git: true, oci: !isFullCommit(asked.revision), repository: isVersion(asked.revision) }
  if (!fits[files.from]) return []
  if (files.from === 'git') refuseForeignCommit(origin, asked.revision, files.url)
  const { url, revision } = addressOf(files)
  return [{ url, from: [revision], to: asked.revision }]
}
