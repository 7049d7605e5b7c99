import { annotationOf, kindOf, type KubeObject } from '../../model/objects.js'

export interface Reference {
  kind?: string
  name: string
  namespace?: string
}

export interface ChartSpec {
  chart?: string
  version?: string
  sourceRef?: Reference
  reconcileStrategy?: string
  valuesFiles?: string[]
}

interface HelmAction {
  disableWait?: boolean
  disableHooks?: boolean
  disableWaitForJobs?: boolean
  remediation?: { retries?: number }
}

/** The fields that matter here, of all Flux kinds together. */
export interface FluxSpec extends Omit<ChartSpec, 'chart'> {
  suspend?: boolean
  type?: string
  url?: string
  ref?: { branch?: string; name?: string }
  chart?: string | { spec?: ChartSpec }
  chartRef?: Reference
  include?: { repository: Reference }[]
  sources?: (Reference & { alias: string })[]
  artifacts?: { name: string; revision?: string; originRevision?: string }[]
  imageRepositoryRef?: Reference
  dependsOn?: Reference[]
  valuesFrom?: Reference[]
  postBuild?: { substituteFrom?: Reference[] }
  kubeConfig?: object
  targetNamespace?: string
  storageNamespace?: string
  prune?: boolean
  force?: boolean
  decryption?: object
  deletionPolicy?: string
  wait?: boolean
  healthCheckExprs?: { apiVersion: string; kind?: string }[]
  healthChecks?: Reference[]
  install?: HelmAction
  upgrade?: HelmAction
}

export interface HelmSnapshot {
  version: number
  status?: string
  /** Since Flux 2.8. */
  action?: string
  name?: string
  namespace?: string
  chartName?: string
  chartVersion?: string
  lastDeployed?: string
  ociDigest?: string
}

interface KustomizationPass {
  firstReconciled?: string
  lastReconciled?: string
  lastReconciledDuration?: string
}

interface Artifact {
  revision: string
  digest?: string
  url?: string
  metadata?: Record<string, string>
}

export interface FluxStatus {
  observedGeneration?: number
  lastHandledReconcileAt?: string
  artifact?: Artifact
  includedArtifacts?: Artifact[]
  observedSourcesDigest?: string
  observedSourceArtifactRevision?: string
  lastAppliedRevision?: string
  lastAppliedOriginRevision?: string
  lastAttemptedRevision?: string
  lastAttemptedRevisionDigest?: string
  lastAttemptedConfigDigest?: string
  inventory?: { entries?: { id: string; v: string }[] | null }
  history?: (HelmSnapshot & KustomizationPass)[]
  storageNamespace?: string
  /** `namespace/name` of the HelmChart that Flux has made of a release's template. */
  helmChart?: string
  installFailures?: number
  upgradeFailures?: number
  latestRef?: { tag?: string }
  lastPushCommit?: string
}

export interface FluxObject extends KubeObject<FluxSpec, FluxStatus> {
  spec: FluxSpec
}

export function chartTemplateOf({ spec }: FluxObject): ChartSpec | undefined {
  return typeof spec.chart === 'object' ? spec.chart.spec : undefined
}

export function newestRelease(release: FluxObject): HelmSnapshot | undefined {
  return release.kind === 'HelmRelease'
    ? release.status?.history?.toSorted((a, b) => b.version - a.version)[0]
    : undefined
}

/** These never echo a request, so waiting for one would hang. */
export function neverAcknowledges({ kind, apiVersion, spec }: FluxObject): boolean {
  if (kind === 'HelmRepository') return spec.type === 'oci'
  if (kind === 'ImagePolicy') return apiVersion.includes('beta')
  return ['Alert', 'Provider', 'ExternalArtifact'].includes(kind)
}

export function hasInventory({ kind }: { kind: string }): boolean {
  return ['Kustomization', 'HelmRelease', 'ResourceSet'].includes(kind)
}

/** What these kinds have in place of `spec.suspend`. */
export function pauseAnnotationOf(object: FluxObject): string | undefined {
  const { group, kind } = kindOf(object)
  return kind === 'ResourceSet' || kind === 'ArtifactGenerator' ? `${group}/reconcile` : undefined
}

export function isSuspended(object: FluxObject): boolean {
  const pause = pauseAnnotationOf(object)
  return pause ? annotationOf(object, pause)?.toLowerCase() === 'disabled' : Boolean(object.spec.suspend)
}

/** A registry's tag may lack the chart's `v`, and has `_` for its `+`. */
export function plainVersion(version: string): string {
  return version.replace(/^v(?=\d+\.)/, '').replace('_', '+')
}

/** Whether a generated HelmChart has caught up with its release's template. */
export function followsTemplate({ spec }: FluxObject, release: FluxObject): boolean {
  const template = chartTemplateOf(release)
  const essence = ({
    chart,
    version,
    sourceRef,
    reconcileStrategy,
    valuesFiles,
  }: ChartSpec | FluxSpec): string =>
    JSON.stringify([
      chart,
      version || '*',
      sourceRef?.kind,
      sourceRef?.name,
      reconcileStrategy ?? 'ChartVersion',
      valuesFiles ?? [],
    ])
  return !template || essence(spec) === essence(template)
}

/** Changes whenever Flux has deployed anew. */
export function progressOf(object: FluxObject): string {
  const { lastAppliedRevision, observedGeneration } = object.status ?? {}
  return JSON.stringify([lastAppliedRevision, observedGeneration, newestRelease(object)?.version])
}

/** Holds the `reason` of `suspend`. */
export const SUSPENDED_FOR = 'gitops-sync/suspended-reason'

export function reasonOf(object: FluxObject): string | undefined {
  return annotationOf(object, SUSPENDED_FOR)
}

/** When Flux first applied what it has now. A Kustomization tells that from Flux 2.7 on. */
export function firstAppliedAt(object: FluxObject): string | undefined {
  return object.kind === 'HelmRelease'
    ? newestRelease(object)?.lastDeployed
    : object.status?.history?.[0]?.firstReconciled
}
