import { APPLICATION, isKind, KUSTOMIZATION, RESOURCE_SET } from '../kinds.js'
import { annotationOf, type Kind, type KubeObject, type Ref } from '../objects.js'

export const ARGO_INSTANCE = 'app.kubernetes.io/instance'

export function labelGroupOf(kind: Kind): string {
  return isKind(kind, RESOURCE_SET) ? `resourceset.${kind.group}` : kind.group
}

/** The Flux object of this kind whose labels are on the object. */
export function fluxApplierOf({ metadata: { labels = {} } }: KubeObject, kind: Kind): Ref | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) => labels[`${labelGroupOf(kind)}/${key}`])
  return name && namespace ? { ...kind, namespace, name } : undefined
}

/** Flux marks all that a Kustomization or ResourceSet applies. */
export function fluxSupplierOf(object: KubeObject): Ref | undefined {
  return fluxApplierOf(object, KUSTOMIZATION) ?? fluxApplierOf(object, RESOURCE_SET)
}

/** The Application whose tracking id is on the object, as Argo CD spells it: `[namespace_]name`. */
export function trackedInstanceOf(object: KubeObject): string | undefined {
  return annotationOf(object, 'argocd.argoproj.io/tracking-id')?.split(':')[0]
}

export function applicationNamed(instance: string, controllerNamespace: string): Ref {
  const [name = '', namespace = controllerNamespace] = instance.split('_').reverse()
  return { ...APPLICATION, namespace, name }
}

/** Flux spells it `<namespace>_<name>_<group>_<Kind>`, with each colon of an RBAC name as two underscores. */
export function parseInventoryId(id: string): Ref {
  const [namespace = '', ...rest] = id.split('_')
  const [group = '', kind = ''] = rest.splice(-2)
  return { group, kind, namespace, name: rest.join('_').replaceAll('__', ':') }
}
