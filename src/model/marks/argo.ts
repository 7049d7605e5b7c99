import { APPLICATION, APPLICATION_SET, familyOf } from '../kinds.js'
import { annotationOf, kindOf, listIn, type KubeObject, type Ref } from '../objects.js'
import { RESOURCE_POLICY } from './helm.js'

export const TRACKING_ID = 'argocd.argoproj.io/tracking-id'
/** Argo CD 2 tracks by this label, which every chart sets too. */
export const ARGO_INSTANCE = 'app.kubernetes.io/instance'
/** With it, deleting an Application deletes its resources. It may end in `/background`. */
export const ARGO_FINALIZER = 'resources-finalizer.argocd.argoproj.io'

export const ARGO_SECRET_TYPE = 'argocd.argoproj.io/secret-type'

/** The first of these options that the object has. Argo CD takes them in this very case. */
export function syncOptionOf(object: KubeObject, ...options: string[]): string | undefined {
  return listIn(object, 'argocd.argoproj.io/sync-options').find((it) => options.includes(it))
}

export function hasSyncOption(object: KubeObject, option: string): boolean {
  return syncOptionOf(object, option) !== undefined
}

/** The mark by which Argo CD leaves the object when its Application is deleted. Unlike Helm, it minds the case. */
export function argoKeepMark(object: KubeObject): string | undefined {
  const isKeptForHelm = listIn(object, RESOURCE_POLICY).includes('keep')
  return isKeptForHelm ? `${RESOURCE_POLICY}: keep` : syncOptionOf(object, 'Delete=false')
}

export function applicationSetOf({ metadata }: KubeObject): Ref | undefined {
  const owner = metadata.ownerReferences?.find(({ kind }) => kind === APPLICATION_SET.kind)
  return owner && { ...APPLICATION_SET, namespace: metadata.namespace ?? '', name: owner.name }
}

/** The Application whose mark is on the object, as Argo CD spells it: `[namespace_]name`. */
export function instanceOf(object: KubeObject): string | undefined {
  return annotationOf(object, TRACKING_ID)?.split(':')[0] ?? object.metadata.labels?.[ARGO_INSTANCE]
}

/**
 * The Application that the object's marks name. The label alone counts only on Argo CD's own kinds, and even
 * there a chart may have set it, so check that the Application lists the object.
 */
export function applicationOf(object: KubeObject): Ref | undefined {
  const isArgos = familyOf(kindOf(object)) === 'argo'
  const instance = isArgos || annotationOf(object, TRACKING_ID) ? instanceOf(object) : undefined
  if (!instance) return undefined
  const { controllerNamespace = object.metadata.namespace ?? '' } = (object.status ?? {}) as {
    controllerNamespace?: string
  }
  const [name = '', namespace = isArgos ? controllerNamespace : 'argocd'] = instance.split('_').reverse()
  return { ...APPLICATION, namespace, name }
}
