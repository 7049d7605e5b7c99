import { runsPods } from '../../health/diagnosis/troubles.js'
import { healthy, NOT_YET_SEEN, progressing, type Health } from '../../health/health.js'
import type { Judge } from '../../health/monitor.js'
import { hasBuiltInRule, isCustom } from '../../health/rules/assess.js'
import { deploysOthers } from '../../model/kinds.js'
import { keyOf, type Ref } from '../../model/objects.js'
import type { HealthStatus } from '../../model/report.js'
import type { ArgoApi } from './api.js'
import { refTo, resourcesOf, type Application } from './application.js'

export type HasCheck = (ref: Ref) => boolean

/** Argo CD may know better about a custom kind, so its conditions alone fail nothing until Argo CD has spoken. */
export const beforeArgoCd: Judge = (ref, own) =>
  !hasBuiltInRule(ref) && own?.status === 'degraded' ? progressing(own.message ?? 'degraded') : own

/** Which kinds Argo CD is known to judge. It has more checks built in, but does not publish which. */
export async function knownChecks(argo: ArgoApi, app: Application, refs: readonly Ref[]): Promise<HasCheck> {
  if (!refs.some((ref) => isCustom(ref) && !hasBuiltInRule(ref) && !deploysOthers(ref))) return hasBuiltInRule
  const { hasHealthCheck } = await argo.settings(app)
  return (ref) => hasBuiltInRule(ref) || hasHealthCheck(ref)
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
