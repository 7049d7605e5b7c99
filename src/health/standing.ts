import type { HealthStatus } from '../model/report.js'
import type { Cause } from './diagnosis/pod-cause.js'
import type { Health } from './health.js'

export interface Observation {
  health: Health | undefined
  /** Worst first. */
  causes: readonly Cause[]
  /** Jobs and Workflows retry by their own rules, so a failed attempt is not yet a failure. */
  retriesItself?: boolean
}

/** What a verdict about one resource needs to remember. */
export interface Memory {
  failingSince?: number
  lastFailure?: string
}

export interface Standing {
  is: 'fine' | 'awaited' | 'failed' | 'blocked'
  health?: HealthStatus
  message?: string
  /** The resource itself says that it has failed, which any controller can see too. */
  certain?: boolean
  /** The failure that it recovered from. */
  healed?: string
  /** When the standing changes if nothing else does. */
  changesAt?: number
}

/** The pure step from memory, observation and time to the next memory and a standing. */
export function advance(memory: Memory, seen: Observation, now: number, graceMs: number): [Memory, Standing] {
  const { health } = seen
  if (!health) return [{}, { is: 'fine' }]
  const [cause] = seen.causes
  const { status } = health
  const described = cause && cause.cause !== 'starting' ? cause.summary : health.message

  if (health.certain || cause?.severity === 'certain') {
    const message = health.certain && cause ? `${cause.summary}; ${health.message}` : described
    return [memory, { is: 'failed', health: 'degraded', message, certain: health.certain }]
  }
  if (status === 'healthy' && (!cause || cause.severity === 'waiting' || seen.retriesItself)) {
    const { lastFailure } = memory
    return [{ lastFailure }, { is: 'fine', health: 'healthy', message: health.message, healed: lastFailure }]
  }
  // The clock keeps running between the crashes of a loop, but only a present failure ends the step.
  if (cause?.severity === 'settling') {
    return [
      memory,
      {
        is: 'awaited',
        health: 'progressing',
        message: `restarted: ${cause.summary}`,
        changesAt: cause.changesAt,
      },
    ]
  }

  const isFailing =
    cause?.severity === 'may-heal' ||
    (cause?.cause !== 'unschedulable' && (status === 'degraded' || status === 'missing'))
  if (!isFailing) {
    const is = status === 'suspended' ? 'blocked' : 'awaited'
    return [
      { lastFailure: memory.lastFailure },
      { is, health: status, message: described, changesAt: cause?.changesAt },
    ]
  }
  const failingSince = memory.failingSince ?? now
  const changesAt = failingSince + graceMs
  const standing = { health: status === 'missing' ? status : 'degraded', message: described } as const
  return [
    { failingSince, lastFailure: described },
    now >= changesAt ? { ...standing, is: 'failed' } : { ...standing, is: 'awaited', changesAt },
  ]
}
