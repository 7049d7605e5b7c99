import { pickBy } from 'es-toolkit/object'
import { isString } from 'es-toolkit/predicate'
import { annotationOf, jsonIn } from '../../model/objects.js'
import type { Suspension } from '../../model/report.js'
import { isAutomated, type Application } from './application.js'

export const REFRESH = 'argocd.argoproj.io/refresh'
export const HYDRATE = 'argocd.argoproj.io/hydrate'
/**
 * Holds the `automated` block as JSON, with who, when and why under `suspended`: an ApplicationSet preserves only what it
 * names. For an Application that had no auto-sync to turn off, it has `wasManual` in the block's place.
 */
export const SAVED = 'gitops-sync/suspended-automation'

export function isSuspended(app: Application): boolean {
  return annotationOf(app, SAVED) !== undefined && !isAutomated(app)
}

export function suspensionOf(app: Application): Suspension | undefined {
  if (!isSuspended(app)) return undefined
  const { by, at, reason } =
    (jsonIn(app, SAVED) as { suspended?: Record<string, unknown> } | undefined)?.suspended ?? {}
  return pickBy({ by, at, reason }, isString) as Suspension
}

export function skipsReconcile(app: Application): boolean {
  return /^(true|1|t)$/i.test(annotationOf(app, 'argocd.argoproj.io/skip-reconcile') ?? '')
}

/** Argo CD then keeps its last render for a commit that changes nothing under these paths, whatever the source reads. */
export function reusesRenders(app: Application): boolean {
  return Boolean(annotationOf(app, 'argocd.argoproj.io/manifest-generate-paths'))
}

export function isRefreshing(app: Application | undefined): boolean {
  return annotationOf(app, REFRESH) !== undefined
}

/** When a refresh ends and its own annotations were the only ones, Argo CD also removes any that came meanwhile. */
export function wouldLoseAnnotation(app: Application): boolean {
  const names = Object.keys(app.metadata.annotations ?? {})
  return isRefreshing(app) && names.every((name) => name === REFRESH || name === HYDRATE)
}
