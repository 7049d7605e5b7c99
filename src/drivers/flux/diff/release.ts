import { isDeepStrictEqual } from 'node:util'
import { omit } from 'es-toolkit/object'
import { tolerate } from '../../../clients/http/api-error.js'
import { mergeMaps } from '../../../model/helm-values.js'
import { FLUX_SOURCES } from '../../../model/kinds.js'
import type { KubeObject } from '../../../model/objects.js'
import type { HelmReleaseSource, Values } from '../../../model/source.js'
import { BrokenSource } from '../../../render/errors.js'
import { openChart } from '../../../render/flux/helm-release.js'
import type { RenderTools } from '../../../render/tools.js'
import { documentsIn, isFile } from '../../../render/tree.js'
import type { DiffQuery } from '../../../target/change.js'
import { newestRelease, type FluxObject } from '../objects.js'
import { optionsOfAction, sourceObjectOf, type Lookup, type Origin } from '../source.js'
import { revisionOf, withRevision } from './files.js'

/** What helm-controller would do about a proposal: nothing if the two sides are equal. */
export interface NextRelease {
  before?: HelmReleaseSource
  after?: HelmReleaseSource
  /** Why it uninstalls the release, and installs another. */
  whyReinstalled?: string
  /** The chart was packaged from some earlier commit than the one that both sides are at. */
  isOldPackage?: boolean
  warnings?: string[]
}

export async function nextRelease(query: DiffQuery, sides: NextRelease): Promise<NextRelease> {
  const [live, proposed] = [query.live, query.proposed] as (FluxObject | undefined)[]
  const deployed = live && newestRelease(live)
  const isRepackaged = sides.before?.chart.from === 'git' || sides.before?.valuesFiles.length
  const build = isRepackaged ? deployed?.chartVersion?.split('+')[1] : undefined
  const before = sides.before && { ...sides.before, release: { number: deployed?.version ?? 1, build } }
  if (!sides.after || !proposed) return { before }

  const { tools } = query.task.renderer
  const packaged = await asPackaged(query, before, sides.after)
  const { after, warnings, isOldPackage } = packaged
  const storage = proposed.spec.storageNamespace ?? proposed.metadata.namespace
  const isStoredAlike = storage === (live?.status?.storageNamespace ?? storage)
  const isPackagedAlike = after.valuesFiles.length === 0 || packaged.build === build
  if (before && isStoredAlike && isPackagedAlike && isDeepStrictEqual(essenceOf(before), essenceOf(after)))
    return { before, after: before, warnings }

  const differences = {
    'its storage namespace changes': !isStoredAlike,
    'its release name changes': after.releaseName !== (deployed?.name ?? before?.releaseName),
    'its target namespace changes': after.namespace !== (deployed?.namespace ?? before?.namespace),
    "its chart's name changes":
      deployed?.chartName && (await chartFileOf(tools, after)).name !== deployed.chartName,
  }
  const [whyReinstalled] = Object.entries(differences).find(([, differs]) => deployed && differs) ?? []
  const last = whyReinstalled ? 0 : (deployed?.version ?? 0)
  const release = { number: last + 1, build: packaged.build, doubtsLookups: true }
  const next = { ...after, release, isUpgrade: last > 0, ...optionsOfAction(proposed, last > 0) }
  return { before, after: next, whyReinstalled, warnings, isOldPackage }
}

/** By default Flux packages a chart from Git again only when its version, or what is asked of it, changes. */
async function asPackaged(
  query: DiffQuery,
  before: HelmReleaseSource | undefined,
  after: HelmReleaseSource,
): Promise<NextRelease & { after: HelmReleaseSource; build?: string }> {
  const { task, live, proposed, readLive, readProposed } = query
  const { tools } = task.renderer
  const { chart } = after
  if (!proposed) return { after }
  const template = await chartAskedBy(proposed, readProposed)
  const old = live && before && (await chartAskedBy(live, readLive))
  const isAskedAlike = Boolean(before) && isDeepStrictEqual(old, template)
  // With values files, Flux adds the generation of the HelmChart to the chart's version.
  const generation =
    after.valuesFiles.length > 0 ? [(await generationOfChart(query, before)) + Number(!isAskedAlike)] : []
  if (chart.from !== 'git') return { after, build: generation.join() || undefined }
  const isByRevision = template?.reconcileStrategy === 'Revision'
  const build = [...(isByRevision ? [chart.revision.slice(0, 12)] : []), ...generation].join('.') || undefined
  if (isByRevision || !isAskedAlike || before?.chart.from !== 'git' || before.chart.url !== chart.url)
    return { after, build }

  const at = revisionOf(before)
  const changed = await tools.git.repository(chart.url).changedPaths(at, chart.revision)
  const folders = chart.copies?.map(({ from }) => from.replace(/^@[^/]*|[^/]*[*?[].*/g, '')) ?? [chart.path]
  const isEdited = [...folders, ...after.valuesFiles]
    .map((it) => it.replace(/^(\.?\/)+|^\.$|\/+$/g, ''))
    .some((it) => changed.some((path) => `${path}/`.startsWith(it && `${it}/`)))
  if (chart.copies) return { after: isEdited ? after : withRevision(after, at), build: before.release?.build }

  const [version] = newestRelease(live as FluxObject)?.chartVersion?.split('+') ?? []
  const { name, version: own = '' } = await chartFileOf(tools, after)
  if (String(own).split('+')[0] !== version || name !== newestRelease(live as FluxObject)?.chartName)
    return { after, build }
  const warning = `its chart changes but keeps the version ${version}, so Flux will not deploy that. Raise the version, or set reconcileStrategy: Revision.`
  return { after: withRevision(after, at), build, isOldPackage: true, warnings: isEdited ? [warning] : [] }
}

/** The spec of a release's HelmChart. Any change to it has Flux package the chart again. */
async function chartAskedBy(release: KubeObject, lookup: Lookup): Promise<Origin['template']> {
  const { template } = await sourceObjectOf(release, lookup)
  const { interval } = release.spec as { interval?: string }
  return template && Object.assign({ interval }, template)
}

/** Where the HelmChart cannot be read, the deployed version tells the generation that it was packaged at. */
async function generationOfChart(
  { live, readLive }: DiffQuery,
  before: HelmReleaseSource | undefined,
): Promise<number> {
  if (!live) return 0
  const { metadata, spec, status } = live as FluxObject
  const [namespace = metadata.namespace ?? '', name = ''] = status?.helmChart?.split('/') ?? [
    spec.chartRef?.namespace,
    spec.chartRef?.name,
  ]
  const ref = { group: FLUX_SOURCES, kind: 'HelmChart', namespace, name }
  const chart = name ? await readLive(ref).catch(tolerate(403)) : undefined
  return (
    chart?.metadata.generation ?? Number(/(?:^|\.)(\d{1,9})$/.exec(before?.release?.build ?? '')?.[1] ?? 1)
  )
}

/** Flux upgrades only when one of these changes. */
function essenceOf(source: HelmReleaseSource): object {
  const all = source.valuesFrom.map(
    (text) => (documentsIn(text, 'an entry of "valuesFrom"')[0] ?? {}) as Values,
  )
  return {
    ...omit(source, ['release', 'isUpgrade', 'includesCrds', 'skipSchemaValidation', 'valuesFrom']),
    values: [...all, source.values ?? {}].reduce(mergeMaps),
  }
}

async function chartFileOf(
  tools: RenderTools,
  source: HelmReleaseSource,
): Promise<{ name?: string; version?: string }> {
  const { tree, path } = await openChart(tools, source)
  const file = tree.locate('Chart.yaml', tree.folder(path))
  if (!isFile(file)) throw new BrokenSource(`${path} has no Chart.yaml.`)
  return tree.documents(file)[0] ?? {}
}
