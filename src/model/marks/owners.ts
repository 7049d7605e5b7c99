import { compact } from 'es-toolkit/array'
import { APPLICATION, CLAIM, HELM_RELEASE, isKind, KUSTOMIZATION, RESOURCE_SET } from '../kinds.js'
import { annotationOf, keyOf, refOf, type KubeObject, type Ref } from '../objects.js'
import { applicationOf, applicationSetOf, ARGO_INSTANCE, instanceOf, TRACKING_ID } from './argo.js'
import { fluxApplierOf, ownerLabelsOf } from './flux.js'
import { HELM_RELEASE_KEYS } from './helm.js'

export const PART_OF = 'applyset.kubernetes.io/part-of'
export const RELEASE_NAME = 'gitops-sync/release'

export interface Marks {
  owner: string
  field: 'labels' | 'annotations'
  /** The first holds the owner's name. */
  keys: readonly string[]
}

export const FOREIGN_MARKS: Marks[] = [
  { owner: 'the Argo CD Application', field: 'annotations', keys: [TRACKING_ID] },
  { owner: 'the Argo CD Application', field: 'labels', keys: ['argocd.argoproj.io/instance'] },
  {
    owner: 'the Flux Kustomization',
    field: 'labels',
    keys: ownerLabelsOf(KUSTOMIZATION),
  },
  {
    owner: 'the Flux HelmRelease',
    field: 'labels',
    keys: ownerLabelsOf(HELM_RELEASE),
  },
  {
    owner: 'the Helm release',
    field: 'annotations',
    keys: HELM_RELEASE_KEYS,
  },
]

/** The labels and annotations by which a controller says which of its objects applies another. */
export const OWNER_KEYS = [
  TRACKING_ID,
  ARGO_INSTANCE,
  ...[KUSTOMIZATION, HELM_RELEASE].flatMap(ownerLabelsOf),
]

/** What applies or generates the object, by its marks: at most one object of Argo CD's, and one of Flux's. */
export function appliersOf(object: KubeObject): Ref[] {
  return compact([
    applicationSetOf(object) ?? applicationOf(object),
    fluxApplierOf(object, KUSTOMIZATION) ?? fluxApplierOf(object, RESOURCE_SET),
  ])
}

/** Whichever release or tool has its mark on the object. */
export function markedOwnerOf(object: KubeObject): string | undefined {
  if (object.metadata.labels?.[PART_OF]) return `the release ${annotationOf(object, RELEASE_NAME)}`
  for (const { owner, field, keys } of FOREIGN_MARKS) {
    const name = object.metadata[field]?.[keys[0] ?? '']
    if (name) return `${owner} ${name.split(':')[0]}`
  }
  return undefined
}

/** Whether the object's marks name this Application, Kustomization or HelmRelease. */
function isDeployedBy(deployer: Ref, object: KubeObject): boolean {
  if (isKind(deployer, APPLICATION)) {
    const instance = instanceOf(object)
    return instance === deployer.name || instance === `${deployer.namespace}_${deployer.name}`
  }
  const isFlux = isKind(deployer, KUSTOMIZATION) || isKind(deployer, HELM_RELEASE)
  const applier = isFlux ? fluxApplierOf(object, deployer) : undefined
  return applier !== undefined && keyOf(applier) === keyOf(deployer)
}

/** Whether a controller made the object on behalf of one of these. */
export function isMadeBy(makers: readonly Ref[], object: KubeObject): boolean {
  const ref = refOf(object)
  const isClaimOf = ({ kind, namespace, name }: Ref): boolean =>
    kind === 'StatefulSet' &&
    namespace === ref.namespace &&
    ref.name.replace(/-\d+$/, '').endsWith(`-${name}`)
  const mayBeClaim = isKind(ref, CLAIM) && !object.metadata.labels?.[PART_OF]
  return makers.some((maker) => isDeployedBy(maker, object) || (mayBeClaim && isClaimOf(maker)))
}
