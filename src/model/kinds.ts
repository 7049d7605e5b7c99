import { groupKind, type Kind } from './objects.js'

/** Which engine a target belongs to. */
export type Family = 'argo' | 'flux' | 'workload' | 'release'

export const APPLICATION = { group: 'argoproj.io', kind: 'Application' }
export const APPLICATION_SET = { group: 'argoproj.io', kind: 'ApplicationSet' }
export const KUSTOMIZATION = { group: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization' }
export const HELM_RELEASE = { group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease' }
export const CANARY = { group: 'flagger.app', kind: 'Canary' }
export const ROLLOUT = { group: 'argoproj.io', kind: 'Rollout' }
export const ANALYSIS_RUN = { group: 'argoproj.io', version: 'v1alpha1', kind: 'AnalysisRun' }
export const NAMESPACE = { group: '', kind: 'Namespace' }
export const CLAIM = { group: '', kind: 'PersistentVolumeClaim' }
export const VOLUME = { group: '', kind: 'PersistentVolume' }
export const DEFINITION = { group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition' }
export const RESOURCE_SET = { group: 'fluxcd.controlplane.io', kind: 'ResourceSet' }
export const ARTIFACT_GENERATOR = { group: 'source.extensions.fluxcd.io', kind: 'ArtifactGenerator' }
/** A release of plain manifests. No cluster serves this kind. */
export const RELEASE = { group: 'gitops-sync', kind: 'Release' }
export const FLUX_SOURCES = 'source.toolkit.fluxcd.io'

const SHORT_NAMES: Record<string, Record<string, string[]>> = {
  'argoproj.io': {
    Application: ['app', 'apps'],
    ApplicationSet: ['appset', 'appsets'],
    Rollout: ['ro'],
    Workflow: ['wf'],
  },
  [KUSTOMIZATION.group]: { Kustomization: ['ks'] },
  [HELM_RELEASE.group]: { HelmRelease: ['hr'] },
  [RESOURCE_SET.group]: { ResourceSet: ['rset'] },
  [FLUX_SOURCES]: {
    GitRepository: ['gitrepo'],
    OCIRepository: ['ocirepo'],
    HelmRepository: ['helmrepo'],
    HelmChart: ['hc'],
    Bucket: [],
    ExternalArtifact: [],
  },
  'image.toolkit.fluxcd.io': {
    ImageRepository: ['imgrepo'],
    ImagePolicy: ['imgpol'],
    ImageUpdateAutomation: ['iua'],
  },
  'notification.toolkit.fluxcd.io': { Alert: [], Provider: [], Receiver: [] },
  'flagger.app': { Canary: [] },
  apps: { Deployment: ['deploy'], StatefulSet: ['sts'], DaemonSet: ['ds'], ReplicaSet: ['rs'] },
  batch: { Job: [] },
  '': { Pod: ['po'], Service: ['svc'], PersistentVolumeClaim: ['pvc'] },
  'networking.k8s.io': { Ingress: ['ing'] },
  autoscaling: { HorizontalPodAutoscaler: ['hpa'] },
  'apiextensions.k8s.io': { CustomResourceDefinition: ['crd', 'crds'] },
  'apiregistration.k8s.io': { APIService: [] },
}

const SPELLINGS = new Map(
  Object.entries(SHORT_NAMES).flatMap(([group, kinds]) =>
    Object.entries(kinds).flatMap(([kind, short]) => {
      const singular = kind.toLowerCase()
      const plural = `${singular.replace(/y$/, 'ie').replace(/s$/, 'se')}s`
      return [singular, plural, ...short].map((spelling): [string, Kind] => [spelling, { group, kind }])
    }),
  ),
)

export const KIND_NAMES = [...SPELLINGS.keys()]

/** Any other kind is spelt with its group, as `certificates.cert-manager.io`, and discovery settles it. */
export function findKind(spelling: string): Kind | undefined {
  const [name = '', ...rest] = spelling.toLowerCase().split('.')
  const group = rest.join('.')
  const known = SPELLINGS.get(name)
  if (!group) return known
  return known?.group === group ? known : { group, kind: name }
}

export function isKind(object: Kind, kind: Kind): boolean {
  return groupKind(object) === groupKind(kind)
}

export function familyOf(kind: Kind): Family {
  if (isKind(kind, APPLICATION) || isKind(kind, APPLICATION_SET)) return 'argo'
  if (isKind(kind, RELEASE)) return 'release'
  return kind.group.endsWith('.toolkit.fluxcd.io') || isKind(kind, RESOURCE_SET) ? 'flux' : 'workload'
}

/** Whether it deploys things of its own, and so is followed as a child. */
export function deploysOthers(kind: Kind): boolean {
  return [APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE, RESOURCE_SET].some((it) =>
    isKind(kind, it),
  )
}

/** Whether deleting it can make a controller delete more. The operator's FluxInstance does, though it is no target. */
export function cascades(kind: Kind): boolean {
  return deploysOthers(kind) || kind.group === RESOURCE_SET.group
}
