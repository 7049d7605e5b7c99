import type { HealthStatus } from '../model/report.js'
import type { Cause } from './diagnosis/cause.js'
import type { Health } from './health.js'

export interface Observation {
  health: Health | undefined
  /** Worst first. */
  causes: readonly Cause[]
  /** Jobs and Workflows retry by their own rules, so a failed attempt is not yet a failure. */
  retriesItself?: boolean
}

export interface ResourceCondition {
  /** `failing` may heal and `failed` cannot. `retrying` is the pause between two crashes. */
  is: 'fine' | 'awaited' | 'retrying' | 'failing' | 'failed' | 'blocked'
  health?: HealthStatus
  message?: string
  /** The resource itself says that it has failed, which any controller can see too. */
  certain?: boolean
  /** If it goes on failing, it is blocked. */
  needsPerson?: boolean
  /** It is fine as a Rollout at a planned pause, with all its new pods ready. */
  isPaused?: boolean
}

/** What a resource's own health and its pods' troubles come to together. */
export function classify({ health, causes, retriesItself }: Observation): ResourceCondition {
  if (!health) return { is: 'fine' }
  const { status } = health
  const cause = causes.find(({ severity }) => severity !== 'soaking')
  const described = cause && cause.cause !== 'starting' ? cause.summary : health.message

  if (health.certain || cause?.severity === 'certain') {
    const message = health.certain && cause ? `${cause.summary}; ${health.message}` : described
    return { is: 'failed', health: 'degraded', message, certain: health.certain }
  }
  if (status === 'healthy' && (!cause || cause.severity === 'waiting' || retriesItself)) {
    const soak = causes.find(({ severity }) => severity === 'soaking')
    if (soak) return { is: 'awaited', health: 'progressing', message: soak.summary }
    if (!health.isPaused) return { is: 'fine', health: 'healthy', message: health.message }
    // A Rollout stays paused when its new pods stop being ready.
    return cause
      ? { is: 'awaited', health: 'progressing', message: cause.summary }
      : { is: 'fine', health: 'suspended', message: health.message, isPaused: true }
  }
  if (cause?.severity === 'settling')
    return {
      is: 'retrying',
      health: 'progressing',
      message: `${cause.container ? 'restarted: ' : ''}${cause.summary}`,
    }

  const isFailing =
    cause?.severity === 'may-heal' ||
    (cause?.cause !== 'unschedulable' && (status === 'degraded' || status === 'missing'))
  if (isFailing)
    return {
      is: 'failing',
      health: status === 'missing' ? status : 'degraded',
      message: described,
      needsPerson: cause?.needsPerson,
    }
  if (health.mayResume) return { is: 'failing', health: status, message: described, needsPerson: true }
  return { is: status === 'suspended' ? 'blocked' : 'awaited', health: status, message: described }
}
