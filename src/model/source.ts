import type { KubeObject } from './objects.js'
import type { Proposal } from './proposal.js'

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization']

/** A Git repository, at a branch, tag, full ref, commit or `HEAD`. */
export interface GitRevision {
  url: string
  revision: string
}

export type Values = Record<string, unknown>

/** One source of an Application, as its spec has it. */
export interface ArgoSource {
  repoURL: string
  path?: string
  chart?: string
  name?: string
  ref?: string
  targetRevision?: string
  kustomize?: ArgoKustomize
  helm?: ArgoHelm
  directory?: { recurse?: boolean; include?: string; exclude?: string }
  plugin?: { name?: string }
}

export interface ArgoKustomize {
  images?: string[]
  namePrefix?: string
  nameSuffix?: string
  namespace?: string
  replicas?: { name: string; count: number | string }[]
  commonLabels?: Record<string, string>
  forceCommonLabels?: boolean
  labelWithoutSelector?: boolean
  labelIncludeTemplates?: boolean
  commonAnnotations?: Record<string, string>
  forceCommonAnnotations?: boolean
  commonAnnotationsEnvsubst?: boolean
  patches?: object[]
  components?: string[]
  ignoreMissingComponents?: boolean
  /** For `helmCharts`, in place of the cluster's. */
  kubeVersion?: string
  apiVersions?: string[]
}

export interface ArgoHelm {
  releaseName?: string
  namespace?: string
  /** Later ones win. `$name/path` is a file of the source whose `ref` is that name. */
  valueFiles?: string[]
  ignoreMissingValueFiles?: boolean
  /** Outranks the files. */
  values?: string
  /** Takes the place of `values`. */
  valuesObject?: Values
  /** Outrank all values. */
  parameters?: { name: string; value?: string; forceString?: boolean }[]
  fileParameters?: { name: string; path: string }[]
  skipCrds?: boolean
  skipTests?: boolean
  skipSchemaValidation?: boolean
  kubeVersion?: string
  apiVersions?: string[]
}

export interface ApplicationSource {
  kind: 'Application'
  name: string
  project: string
  /** The destination's. */
  namespace: string
  parts: ArgoSource[]
  /** The sources as its spec has them, since a render may pin `parts` to commits. */
  declared?: Pick<ArgoSource, 'repoURL' | 'path' | 'chart' | 'targetRevision'>[]
  /** Argo CD's `kustomize.buildOptions`, where its settings can be read. */
  buildOptions?: string
  /** In a diff, what moves along with it. */
  proposal?: Proposal
}

/** One step by which an ArtifactGenerator fills an artifact: from `@alias/pattern` to `@artifact/path`. */
export interface Copy {
  from: string
  to: string
  exclude?: string[]
  strategy?: string
}

/** What a Flux source holds. With `copies`, what an ArtifactGenerator makes of that. */
export type Artifact = { copies?: Copy[] } & (
  | ({ from: 'git'; ignore?: string; sparseCheckout?: string[]; withSubmodules?: boolean } & GitRevision)
  /** `revision` is a tag or a digest. */
  | { from: 'oci'; url: string; revision: string; insecure?: boolean }
)

export interface KustomizationSource {
  kind: 'Kustomization'
  artifact: Artifact
  path: string
  /** With what `substituteFrom` gives merged into `substitute`. */
  object: KubeObject<{
    patches?: object[]
    components?: string[]
    postBuild?: { substitute?: Record<string, string> }
  }>
  /** In a diff, what moves along with it. */
  proposal?: Proposal
}

export interface RemoteChart {
  from: 'repository'
  /** Of a Helm repository, or with `oci://` of a registry. */
  url: string
  /** Empty if `url` names the chart itself. */
  name: string
  /** A version, a range or a digest. */
  version: string
  insecure?: boolean
}

export interface HelmReleaseSource {
  kind: 'HelmRelease'
  chart: RemoteChart | (Artifact & { path: string })
  releaseName: string
  namespace: string
  /** These take the place of the chart's own values.yaml. */
  valuesFiles: string[]
  ignoreMissingValuesFiles?: boolean
  /** `valuesFrom`, as YAML texts. Later ones win. */
  valuesFrom: string[]
  /** Outranks `valuesFrom`. */
  values?: Values
  /** Those of `valuesFrom` with a `targetPath` that nothing else outranks. */
  parameters: { name: string; value: string }[]
  postRenderers: { patches?: object[]; images?: object[] }[]
  commonMetadata?: { labels?: Record<string, string>; annotations?: Record<string, string> }
  isUpgrade: boolean
  /** What a diff knows of the release beyond `helm template`. Unset, its number is 1 and `lookup` finds nothing. */
  release?: {
    number: number
    /** What Flux puts after the `+` of the chart's version. */
    build?: string
    /** Objects whose template calls `lookup` are given a doubt. */
    doubtsLookups?: boolean
  }
  includesCrds: boolean
  skipSchemaValidation?: boolean
}

/** All that decides which objects a target deploys. Plain data: equal sources render alike. */
export type Source = ApplicationSource | KustomizationSource | HelmReleaseSource

/** Undefined for a chart repository or a registry. */
export function gitRevisionOf({ chart, repoURL, targetRevision }: ArgoSource): GitRevision | undefined {
  return chart || repoURL.startsWith('oci://')
    ? undefined
    : { url: repoURL, revision: targetRevision || 'HEAD' }
}

export function gitRevisionsOf(source: Source): GitRevision[] {
  if (source.kind === 'Application') return source.parts.flatMap((part) => gitRevisionOf(part) ?? [])
  const files = source.kind === 'Kustomization' ? source.artifact : source.chart
  return files.from === 'git' ? [{ url: files.url, revision: files.revision }] : []
}

/** The source with its repositories at other revisions. Where `choose` gives none, one stays as it is. */
export function atRevisions<S extends Source>(
  source: S,
  choose: (git: GitRevision) => string | undefined,
): S {
  const moved = <T extends Artifact | RemoteChart>(files: T): T =>
    files.from === 'git' ? { ...files, revision: choose(files) ?? files.revision } : files
  if (source.kind === 'Kustomization') return { ...source, artifact: moved(source.artifact) }
  if (source.kind === 'HelmRelease') return { ...source, chart: moved(source.chart) }
  const parts = source.parts.map((part) => {
    const git = gitRevisionOf(part)
    return { ...part, targetRevision: (git && choose(git)) ?? part.targetRevision }
  })
  return { ...source, parts }
}

/** What a chart may ask about the cluster. */
export interface Capabilities {
  kubeVersion: string
  /** Each `group/version`, and each `group/version/Kind`. */
  apiVersions: string[]
}
