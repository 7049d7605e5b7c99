import { annotationOf, listIn, type KubeObject } from '../objects.js'

/** What Helm puts on each object of a release. What a chart has in crds/ gets neither. */
export const HELM_RELEASE_KEYS = ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace'] as const
export const RESOURCE_POLICY = 'helm.sh/resource-policy'

/** The events at which Helm runs the object. None for an ordinary one, or under Helm 2's `crd-install`. */
export function helmHooksOf(object: KubeObject): string[] {
  return listIn(object, 'helm.sh/hook').filter((hook) => hook !== 'crd-install')
}

/** The mark by which Helm keeps the object, if it has that. Helm takes its value in any case. */
export function helmKeepMark(object: KubeObject): string | undefined {
  const isKept = annotationOf(object, RESOURCE_POLICY)?.trim().toLowerCase() === 'keep'
  return isKept ? `${RESOURCE_POLICY}: keep` : undefined
}
