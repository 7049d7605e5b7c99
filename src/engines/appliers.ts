import { APPLICATION, HELM_RELEASE, KUSTOMIZATION } from '../model/kinds.js'
import { annotationOf, describe, refOf, type Kind, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Task } from './task.js'

/** The Flux object of this kind whose labels are on the object. */
export function fluxApplierOf({ metadata: { labels = {} } }: KubeObject, kind: Kind): Ref | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) => labels[`${kind.group}/${key}`])
  return name && namespace ? { ...kind, namespace, name } : undefined
}

/** The Application whose tracking id is on the object, as Argo CD spells it: `[namespace_]name`. */
export function trackedInstanceOf(object: KubeObject): string | undefined {
  return annotationOf(object, 'argocd.argoproj.io/tracking-id')?.split(':')[0]
}

export function applicationNamed(instance: string, controllerNamespace: string): Ref {
  const [name = '', namespace = controllerNamespace] = instance.split('_').reverse()
  return { ...APPLICATION, namespace, name }
}

export function warnIfFluxApplies(task: Task, object: KubeObject): void {
  warnUnawaited(task, object, fluxApplierOf(object, KUSTOMIZATION) ?? fluxApplierOf(object, HELM_RELEASE))
}

export function warnIfArgoApplies(task: Task, object: KubeObject): void {
  const instance = trackedInstanceOf(object)
  if (instance) warnUnawaited(task, object, applicationNamed(instance, 'argocd'))
}

/** An engine waits only for appliers of its own family. A child's applier has been awaited as its parent. */
function warnUnawaited(task: Task, object: KubeObject, applier: Ref | undefined): void {
  if (!applier || task.isChild || matchesAny(task.request.ignoreResources, applier)) return
  task.warn(
    `${describe(refOf(object))} was taken as it is, but ${describe(applier)} may have yet to apply a change to it. Target that instead, or add it to "ignore-resources".`,
  )
}
