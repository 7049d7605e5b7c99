import { uniqBy } from 'es-toolkit/array'
import { explained } from '../../health/health.js'
import type { Judgement } from '../../health/resource-reader.js'
import type { Finding, Survey } from '../../health/survey.js'
import { tolerate } from '../../clients/http/api-error.js'
import { groupKind, keyOf, type Condition, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import type { HealthStatus } from '../../model/report.js'
import { isOpen } from '../../verdict/check.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import { refTo, resourcesOf, type Application } from './application.js'
import type { WatchedApp } from './watched-app.js'

/** What an Application's health comes from. */
export interface Culprits {
  found: (Judgement & { since?: string })[]
  /** Argo CD judges these, by a rule or an object that this run cannot see. */
  unseen: Ref[]
}

export const NO_CULPRITS: Culprits = { found: [], unseen: [] }

type Fault = { message: string; since?: string } | undefined
type CronJob = KubeObject<
  { suspend?: boolean },
  { active?: unknown[]; lastScheduleTime?: string; lastSuccessfulTime?: string }
>

/** When Argo CD calls those of Kubernetes' own kinds Degraded that no rule of ours judges. */
const FAULTS: Record<string, (object: never) => Fault> = {
  'batch/CronJob': ({ spec, status = {} }: CronJob) => {
    const { active = [], lastScheduleTime: since = '', lastSuccessfulTime = since } = status
    const hasFailed = !spec?.suspend && active.length === 0 && lastSuccessfulTime < since
    return hasFailed ? { message: `its last run, at ${since}, did not succeed`, since } : undefined
  },
  'policy/PodDisruptionBudget': ({ status }: KubeObject<unknown, { conditions?: Condition[] }>) => {
    const unmet = status?.conditions?.find((it) => it.status === 'False' && it.reason !== 'InsufficientPods')
    return unmet && { message: explained(unmet, unmet.type), since: unmet.lastTransitionTime }
  },
}

/** Traces a bad health that the survey does not explain, once for each comparison. */
export function tracer(
  app: WatchedApp,
): (now: Application, resources: readonly Ref[], survey: Survey) => Promise<Culprits> {
  let last: { of: Application; culprits: Promise<Culprits> } | undefined
  return async (now, resources, survey) => {
    const isBad = ['Degraded', 'Suspended', 'Unknown'].includes(now.status?.health?.status ?? '')
    if (!isBad || resourcesHealthy({ survey }).some(isOpen)) return NO_CULPRITS
    if (last?.of !== now)
      last = {
        of: now,
        culprits: culpritsAmong(
          app,
          now,
          resources.filter((ref) => !survey.of(ref)?.canary),
        ),
      }
    return last.culprits
  }
}

export function asFinding({ ref, status = 'Unknown', message }: Judgement): Finding {
  return { ref, is: 'failing', health: status.toLowerCase() as HealthStatus, message }
}

async function culpritsAmong(
  app: WatchedApp,
  now: Application,
  resources: readonly Ref[],
): Promise<Culprits> {
  const { reader, task } = app
  const status = now.status?.health?.status
  const counted = resources.filter((ref) => !matchesAny(task.goal.ignoreResources, ref))
  const keys = new Set(counted.map(keyOf))
  const inline = resourcesOf(now).flatMap((it) => (it.health ? { ref: refTo(it), ...it.health } : []))
  const judgements = inline.length > 0 ? inline : await reader?.judgements?.().catch(tolerate(403))
  const named = judgements?.filter((it) => it.status === status && keys.has(keyOf(it.ref)))

  const looks = await Promise.all(
    (named?.map(({ ref }) => ref) ?? counted)
      .filter((ref) => status === 'Degraded' && groupKind(ref) in FAULTS)
      .map(async (ref) => {
        const object = await reader?.get(ref).catch(tolerate(403))
        return { ref, object, fault: object && FAULTS[groupKind(ref)]?.(object as never) }
      }),
  )
  const faulty = looks.flatMap(({ ref, fault }) => (fault ? { ref, status, ...fault } : []))
  const found = uniqBy([...faulty, ...(named ?? [])], ({ ref }) => keyOf(ref))
  if (found.length > 0 || named) return { found, unseen: [] }
  const { hasHealthCheck } = await app.argo.settings(now)
  return {
    found,
    unseen: [...looks.flatMap((it) => (it.object ? [] : it.ref)), ...counted.filter(hasHealthCheck)],
  }
}
