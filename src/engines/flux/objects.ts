import type { KubeObject } from '../../model/objects.js'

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
}

interface HelmAction {
  disableWait?: boolean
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
  imageRepositoryRef?: Reference
  dependsOn?: Reference[]
  valuesFrom?: Reference[]
  postBuild?: { substituteFrom?: Reference[] }
  kubeConfig?: object
  targetNamespace?: string
  prune?: boolean
  wait?: boolean
  healthCheckExprs?: { apiVersion: string; kind?: string }[]
  healthChecks?: Reference[]
  install?: HelmAction
  upgrade?: HelmAction
}

export interface HelmSnapshot {
  version: number
  status?: string
  chartName?: string
  chartVersion?: string
  lastDeployed?: string
  ociDigest?: string
}

interface KustomizationPass {
  lastReconciled?: string
  lastReconciledDuration?: string
}

export interface FluxStatus {
  observedGeneration?: number
  lastHandledReconcileAt?: string
  artifact?: { revision: string; metadata?: Record<string, string> }
  observedSourceArtifactRevision?: string
  lastAppliedRevision?: string
  lastAppliedOriginRevision?: string
  lastAttemptedRevision?: string
  lastAttemptedRevisionDigest?: string
  lastAttemptedConfigDigest?: string
  inventory?: { entries?: { id: string; v: string }[] | null }
  history?: (HelmSnapshot & KustomizationPass)[]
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
  return kind === 'Kustomization' || kind === 'HelmRelease'
}

/** Whether a generated HelmChart has caught up with its release's template. */
export function followsTemplate({ spec }: FluxObject, release: FluxObject): boolean {
  const template = chartTemplateOf(release)
  if (!template) return true
  return (
    spec.chart === template.chart &&
    (spec.version || '*') === (template.version || '*') &&
    spec.sourceRef?.name === template.sourceRef?.name
  )
}

/** Changes whenever Flux has deployed anew. */
export function progressOf(object: FluxObject): string {
  const { lastAppliedRevision, observedGeneration } = object.status ?? {}
  return JSON.stringify([lastAppliedRevision, observedGeneration, newestRelease(object)?.version])
}
