import { HELM_RELEASE, isKind, KUSTOMIZATION, RESOURCE_SET } from '../kinds.js'
import type { Kind, KubeObject, Ref } from '../objects.js'

/** Keys with the value that makes each count. */
type Marks = Record<string, string>

const KUSTOMIZE = KUSTOMIZATION.group

export const NOT_RECONCILED = { [`${KUSTOMIZE}/reconcile`]: 'disabled' }
export const IGNORED = { [`${KUSTOMIZE}/ssa`]: 'Ignore' }
/** Flux applies no object that has one of these. */
export const PAUSES = { ...NOT_RECONCILED, ...IGNORED }
/** Flux creates such an object, and then leaves it alone. */
export const ONCE = { [`${KUSTOMIZE}/ssa`]: 'IfNotPresent' }
/** Flux replaces such an object when it cannot be patched. */
export const FORCED = { [`${KUSTOMIZE}/force`]: 'enabled' }
/** Flux applies such an object with its ciphertext. */
export const NOT_DECRYPTED = { [`${KUSTOMIZE}/decrypt`]: 'disabled' }
export const NOT_SUBSTITUTED = { [`${KUSTOMIZE}/substitute`]: 'disabled' }
export const NO_DRIFT_DETECTION = { [`${HELM_RELEASE.group}/driftDetection`]: 'disabled' }

/** What keeps an object from being removed by a Kustomization or ResourceSet. */
export function keepMarksOf({ group }: Kind): Marks {
  return { [`${group}/prune`]: 'disabled', [`${group}/reconcile`]: 'disabled' }
}

/** The first of these that the object has. Flux takes a mark as a label or an annotation, with its value in any case. */
export function markOn({ metadata }: KubeObject, wanted: Marks): string | undefined {
  for (const [key, value] of Object.entries(wanted)) {
    const found = [metadata.annotations?.[key], metadata.labels?.[key]].find(
      (own) => own?.toLowerCase() === value.toLowerCase(),
    )
    if (found) return `${key}: ${found}`
  }
  return undefined
}

/** The labels for name and namespace that a Flux object of this kind puts on all that it applies. */
export function ownerLabelsOf(kind: Kind): [name: string, namespace: string] {
  const group = isKind(kind, RESOURCE_SET) ? `resourceset.${kind.group}` : kind.group
  return [`${group}/name`, `${group}/namespace`]
}

/** The Flux object of this kind whose labels are on the object. */
export function fluxApplierOf({ metadata: { labels = {} } }: KubeObject, kind: Kind): Ref | undefined {
  const [name, namespace] = ownerLabelsOf(kind).map((key) => labels[key])
  return name && namespace ? { group: kind.group, kind: kind.kind, namespace, name } : undefined
}
