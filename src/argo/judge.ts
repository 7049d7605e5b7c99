import { healthy, NOT_YET_SEEN, progressing, type Health } from '../health/health.js'
import type { Judge } from '../health/monitor.js'
import { hasRule, isCustom } from '../health/rules.js'
import { runsPods } from '../health/troubles.js'
import { deploysOthers } from '../inputs/kinds.js'
import { tolerate } from '../kube/api-error.js'
import { keyOf, type KubeObject, type Ref } from '../kube/objects.js'
import type { HealthStatus } from '../report/report.js'
import { refTo, resourcesOf, type Application } from './application.js'
import type { WatchedApp } from './watched-app.js'

export type HasCheck = (ref: Ref) => boolean

/** Argo CD may know better about a custom kind, so its conditions alone fail nothing until Argo CD has spoken. */
export const duringOperation: Judge = (ref, own) =>
  !hasRule(ref) && own?.status === 'degraded' ? progressing(own.message ?? 'degraded') : own

/** Which kinds Argo CD is known to judge. It has more checks built in, but does not publish which. */
export async function knownChecks(app: WatchedApp, refs: readonly Ref[]): Promise<HasCheck> {
  if (!refs.some((ref) => isCustom(ref) && !hasRule(ref) && !deploysOthers(ref))) return hasRule
  const namespace = app.existing.status?.controllerNamespace ?? app.task.target.namespace
  const ref = { group: '', kind: 'ConfigMap', namespace, name: 'argocd-cm' }
  const settings = await app.task.cluster
    .get<KubeObject & { data?: Record<string, string> }>(ref)
    .catch(tolerate(403))
  const data = settings?.data ?? {}
  return ({ group, kind, ...rest }) =>
    hasRule({ group, kind, ...rest }) ||
    `resource.customizations.health.${group}_${kind}` in data ||
    new RegExp(`${group}/${kind}"?:\\s+health\\.lua`).test(data['resource.customizations'] ?? '')
}

/** For an Application whose health is known to be about the applied objects. */
export function byArgoCd(app: Application, hasCheck: HasCheck): Judge {
  const inline = new Map(resourcesOf(app).map((resource) => [keyOf(refTo(resource)), resource.health]))
  return (ref, own): Health | undefined => {
    // The live object is never older than Argo CD's view of it, and its pods tell more.
    if (runsPods(ref) || own?.status === 'missing' || own === NOT_YET_SEEN) return own
    const judged = inline.get(keyOf(ref))
    if (judged?.status && isCustom(ref))
      return { status: judged.status.toLowerCase() as HealthStatus, message: judged.message }
    const isVouchedFor =
      judged?.status === 'Healthy' || (app.status?.health?.status === 'Healthy' && hasCheck(ref))
    return isVouchedFor && own?.status !== 'healthy' ? healthy('healthy according to Argo CD') : own
  }
}
