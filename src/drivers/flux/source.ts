import { createHash } from 'node:crypto'
import { uniq } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import type { ArtifactGenerator } from '../../model/generated-artifacts.js'
import { winningParameters, type ValuesEntry } from '../../model/helm-values.js'
import { ARTIFACT_GENERATOR, FLUX_SOURCES } from '../../model/kinds.js'
import { describe, type KubeObject, type Ref } from '../../model/objects.js'
import type {
  Artifact,
  Copy,
  HelmReleaseSource,
  KustomizationSource,
  RemoteChart,
  Values,
} from '../../model/source.js'
import { BrokenSource, Unrenderable } from '../../render/errors.js'
import { documentsIn } from '../../render/tree.js'
import type { FluxObject, Reference } from './objects.js'

/** Gives an object that a target refers to: as it is live, or as a commit would leave it. */
export type Lookup = (ref: Ref) => Promise<KubeObject | undefined>

interface SettingsReference extends Reference {
  optional?: boolean
  valuesKey?: string
  targetPath?: string
}

interface ChartSpec {
  chart?: string
  version?: string
  sourceRef?: Reference
  reconcileStrategy?: string
  valuesFiles?: string[]
  ignoreMissingValuesFiles?: boolean
}

interface KustomizationSpec {
  path?: string
  sourceRef?: Reference
  patches?: object[]
  postBuild?: { substitute?: Record<string, string>; substituteFrom?: SettingsReference[] }
}

interface ReleaseSpec extends Pick<HelmReleaseSource, 'commonMetadata'> {
  chart?: { spec?: ChartSpec }
  chartRef?: Reference
  releaseName?: string
  targetNamespace?: string
  values?: Values
  valuesFrom?: SettingsReference[]
  postRenderers?: { kustomize?: HelmReleaseSource['postRenderers'][number] }[]
  install?: { crds?: string; skipCRDs?: boolean; disableSchemaValidation?: boolean }
  upgrade?: { crds?: string; disableSchemaValidation?: boolean }
}

export type SourceObject = KubeObject<
  ChartSpec & {
    url?: string
    ref?: { branch?: string; tag?: string; semver?: string; name?: string; commit?: string; digest?: string }
    ignore?: string
    insecure?: boolean
    include?: unknown[]
    recurseSubmodules?: boolean
    sparseCheckout?: string[]
  },
  { artifact?: { revision: string } }
>

type Settings = KubeObject & {
  data?: Record<string, string>
  stringData?: Record<string, string>
  sops?: unknown
}

const MOST_RELEASE_NAME = 53

export async function sourceOfKustomization(
  object: KubeObject,
  lookup: Lookup,
): Promise<KustomizationSource> {
  const { path = '', sourceRef, postBuild, ...rest } = object.spec as KustomizationSpec
  const [origin, ...settings] = await Promise.all([
    sourceObjectOf(object, lookup),
    ...(postBuild?.substituteFrom ?? []).map((reference) => readSettings(object, reference, lookup)),
  ])
  const substitute = Object.fromEntries(
    [...settings, postBuild?.substitute].flatMap((it) => Object.entries(it ?? {})),
  )
  const spec = {
    ...rest,
    sourceRef,
    postBuild: postBuild && { ...postBuild, substitute, substituteFrom: undefined },
  }
  const { apiVersion, kind, metadata } = object
  return {
    kind: 'Kustomization',
    artifact: artifactOf(origin),
    path,
    object: { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace }, spec },
  }
}

export async function sourceOfHelmRelease(object: KubeObject, lookup: Lookup): Promise<HelmReleaseSource> {
  const spec = object.spec as ReleaseSpec
  const { template } = await sourceObjectOf(object, lookup)
  const version = Math.max(0, ...((object as FluxObject).status?.history ?? []).map((it) => it.version))
  const references = await Promise.all(
    (spec.valuesFrom ?? []).map(async (reference) => {
      const { valuesKey = 'values.yaml', targetPath, optional, kind, name } = reference
      const text = (await readSettings(object, reference, lookup))?.[valuesKey]
      if (text === undefined && !optional)
        throw new BrokenSource(`${kind} ${name} has no key "${valuesKey}".`)
      return text === undefined ? [] : { text, targetPath }
    }),
  )
  return {
    kind: 'HelmRelease',
    chart: await filesOf(object, lookup),
    valuesFiles: template?.valuesFiles ?? [],
    ignoreMissingValuesFiles: template?.ignoreMissingValuesFiles,
    releaseName: releaseNameOf(object),
    namespace: spec.targetNamespace ?? object.metadata.namespace ?? '',
    valuesFrom: references.flat().flatMap(({ text, targetPath }) => (targetPath ? [] : text)),
    values: spec.values,
    parameters: references.flat().some(({ targetPath }) => targetPath)
      ? winningParameters(references.flat().map(entryOf), spec.values)
      : [],
    postRenderers: (spec.postRenderers ?? []).flatMap(({ kustomize }) => kustomize ?? []),
    commonMetadata: spec.commonMetadata,
    isUpgrade: version > 1,
    ...optionsOfAction(object, version > 0),
  }
}

export function optionsOfAction(
  release: KubeObject,
  isUpgrade: boolean,
): Pick<HelmReleaseSource, 'includesCrds' | 'skipSchemaValidation'> {
  const { install, upgrade } = release.spec as ReleaseSpec
  return {
    includesCrds: isUpgrade
      ? (upgrade?.crds ?? 'Skip') !== 'Skip'
      : install?.crds !== 'Skip' && !install?.skipCRDs,
    skipSchemaValidation: (isUpgrade ? upgrade : install)?.disableSchemaValidation,
  }
}

function entryOf({ text, targetPath }: { text: string; targetPath?: string }): ValuesEntry {
  if (targetPath) return { name: targetPath, value: text }
  return { values: (documentsIn(text, 'an entry of "valuesFrom"')[0] ?? {}) as Values }
}

/** Where a Kustomization's files or a release's chart come from. */
export interface Origin {
  source: SourceObject
  /** What is asked of the chart. */
  template?: ChartSpec
  /** What an ArtifactGenerator makes of the source's files. */
  copies?: Copy[]
}

export async function sourceObjectOf(object: KubeObject, lookup: Lookup): Promise<Origin> {
  const { sourceRef, chart, chartRef } = object.spec as KustomizationSpec & ReleaseSpec
  const first = await readSource(object, sourceRef ?? chartRef ?? chart?.spec?.sourceRef, lookup)
  if (first.kind === 'ExternalArtifact') {
    const { sources: [source, another] = [], copies } = (await inputsOfArtifact(first, lookup)) ?? {}
    return source && !another ? { source, copies } : { source: first }
  }
  if (first.kind !== 'HelmChart') return { source: first, template: chartRef ? undefined : chart?.spec }
  return { source: await readSource(first, first.spec?.sourceRef, lookup), template: first.spec }
}

/** The sources that an ExternalArtifact is copied from. Undefined unless an ArtifactGenerator makes it. */
export async function inputsOfArtifact(
  { metadata, spec }: SourceObject,
  lookup: Lookup,
): Promise<{ sources: SourceObject[]; copies: Copy[] } | undefined> {
  const { kind, name = '', namespace = metadata.namespace ?? '' } = spec?.sourceRef ?? {}
  if (kind !== ARTIFACT_GENERATOR.kind) return undefined
  const ref = { ...ARTIFACT_GENERATOR, namespace, name }
  const generator = (await lookup(ref).catch(tolerate(403))) as ArtifactGenerator | undefined
  if (!generator) throw new Unrenderable(`its source is made by ${describe(ref)}, which cannot be read.`)
  const copies = generator.spec?.artifacts?.find((it) => it.name === metadata.name)?.copy
  if (!copies) throw new BrokenSource(`${describe(ref)} makes no artifact ${metadata.name}.`)
  const aliases = uniq(copies.map(({ from }) => from.slice(1).split('/')[0]))
  const references = aliases.map((alias) => generator.spec?.sources?.find((it) => it.alias === alias))
  return { sources: await Promise.all(references.map((it) => readSource(generator, it, lookup))), copies }
}

/** Where a Kustomization's files or a release's chart are fetched from. */
export async function filesOf(object: KubeObject, lookup: Lookup): Promise<HelmReleaseSource['chart']> {
  const origin = await sourceObjectOf(object, lookup)
  const { source, template: { chart: name = '', version = '*' } = {} } = origin
  const { url = '', insecure, ref } = source.spec ?? {}
  const remote = (at: string): RemoteChart => ({ from: 'repository', url, name, version: at, insecure })
  if (source.kind === 'HelmRepository') return remote(version)
  if (source.kind === 'OCIRepository' && object.kind === 'HelmRelease' && !origin.copies)
    return remote(ref?.digest ?? ref?.semver ?? ref?.tag?.replaceAll('_', '+') ?? '*')
  return { ...artifactOf(origin), path: name }
}

async function readSource(
  user: KubeObject,
  reference: Reference | undefined,
  lookup: Lookup,
): Promise<SourceObject> {
  const { kind = 'GitRepository', name = '', namespace = user.metadata.namespace ?? '' } = reference ?? {}
  if (!name) throw new BrokenSource(`${user.kind} ${user.metadata.name} names no source.`)
  const ref = { group: FLUX_SOURCES, kind, namespace, name }
  const source = await lookup(ref)
  if (!source) throw new Unrenderable(`its source ${describe(ref)} was not found.`)
  return source as SourceObject
}

function artifactOf({ source: { kind, metadata, spec = {}, status }, copies }: Origin): Artifact {
  const { url = '', ref = {}, ignore, insecure, include } = spec
  const refuse = (why: string): never => {
    throw new Unrenderable(`its source, ${kind} ${metadata.name}, ${why}.`)
  }
  // Only source-controller says which tag a range stands for.
  const ranged =
    ref.semver &&
    (status?.artifact?.revision.replace(/@[^@]*$/, '') ??
      refuse('has a range that Flux has not resolved yet'))
  if (kind === 'OCIRepository')
    return { from: 'oci', url, revision: ref.digest ?? ranged ?? ref.tag ?? 'latest', insecure, copies }
  if (kind !== 'GitRepository') refuse('has files that only Flux can fetch')
  if (include?.length) refuse('includes other repositories, which only Flux puts together')
  const tag = ranged ?? ref.tag
  return {
    from: 'git',
    url,
    revision: ref.commit ?? ref.name ?? (tag ? `refs/tags/${tag}` : (ref.branch ?? 'master')),
    ignore,
    sparseCheckout: spec.sparseCheckout,
    withSubmodules: spec.recurseSubmodules,
    copies,
  }
}

async function readSettings(
  user: KubeObject,
  reference: SettingsReference,
  lookup: Lookup,
): Promise<Record<string, string> | undefined> {
  const { kind = 'ConfigMap', name, optional } = reference
  const ref = { group: '', kind, namespace: user.metadata.namespace ?? '', name }
  const settings: Settings | undefined = await lookup(ref)
  if (!settings && !optional)
    throw new Unrenderable(`it takes values from ${describe(ref)}, which was not found.`)
  const encrypted = `it takes values from ${describe(ref)}, which changes and is encrypted.`
  if (settings?.sops) throw new Unrenderable(encrypted)
  if (kind !== 'Secret' || !settings) return settings && { ...settings.data }
  const decoded = Object.entries(settings.data ?? {}).map(
    ([key, value]) => [key, Buffer.from(value, 'base64').toString()] as const,
  )
  // A generator makes a Secret of a whole encrypted file, which then has no field `sops`.
  if (decoded.some(([, text]) => text.includes('ENC[AES256_GCM,'))) throw new Unrenderable(encrypted)
  return { ...Object.fromEntries(decoded), ...settings.stringData }
}

/** https://fluxcd.io/flux/components/helm/helmreleases/#release-name */
function releaseNameOf({ spec, metadata }: KubeObject): string {
  const { releaseName, targetNamespace } = spec as ReleaseSpec
  const name = releaseName ?? [targetNamespace, metadata.name].filter(Boolean).join('-')
  if (name.length <= MOST_RELEASE_NAME) return name
  return `${name.slice(0, 40)}-${createHash('sha256').update(name).digest('hex').slice(0, 12)}`
}

export function fluxSourceOf(
  object: KubeObject,
  lookup: Lookup,
): Promise<KustomizationSource | HelmReleaseSource> {
  return (object.kind === 'HelmRelease' ? sourceOfHelmRelease : sourceOfKustomization)(object, lookup)
}
