import type { HealthStatus } from '../model/report.js'

export interface Health {
  status: HealthStatus
  message?: string
  /** A failure that waiting cannot heal. */
  certain?: boolean
  /** A suspension that may end without a person, so it gets `grace`. */
  mayResume?: boolean
  /** It is a Rollout at a planned pause, and the goal takes that for healthy. */
  isPaused?: boolean
}

export const healthy = (message?: string): Health => ({ status: 'healthy', message })
export const progressing = (message: string): Health => ({ status: 'progressing', message })
export const suspended = (message: string): Health => ({ status: 'suspended', message })
export const degraded = (message: string): Health => ({ status: 'degraded', message })
export const failed = (message: string): Health => ({ status: 'degraded', message, certain: true })

export const NOT_YET_SEEN = progressing('its controller has not seen this version yet')

/** "Reason: message", from whichever of them is there. */
export function explained(
  about: { reason?: string; message?: string } | undefined,
  otherwise: string,
): string {
  return [about?.reason, about?.message].filter(Boolean).join(': ') || otherwise
}
