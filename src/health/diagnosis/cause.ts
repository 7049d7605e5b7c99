export interface Cause {
  cause: string
  summary: string
  /**
   * `certain` ends the step at once, `may-heal` after the grace period, `waiting` never.
   * `settling` is a failure that does not show just now, though nothing proves yet that it is over.
   * `soaking` is a healthy container that has yet to stay so for long enough.
   */
  severity: 'certain' | 'may-heal' | 'settling' | 'waiting' | 'soaking'
  /** No commit can mend it. */
  needsPerson?: boolean
  /** About a pod that is gone or never was, so it says nothing once the workload is whole. */
  isTrace?: boolean
  container?: string
  /** Which run's log shows the cause. Absent when the container never ran. */
  log?: 'current' | 'previous'
  /** When time alone can change the cause. */
  changesAt?: number
}

const SEVERITIES: Cause['severity'][] = ['certain', 'may-heal', 'settling', 'waiting', 'soaking']

export function worstFirst<T extends Cause>(causes: readonly T[]): T[] {
  return causes.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
}

export function isFailure({ severity }: Cause): boolean {
  return severity !== 'waiting' && severity !== 'soaking'
}

const PRESENT_MS = 10_000

/**
 * For a failure that leaves only a trace, such as an event, which stays when the failure has healed. It is present just
 * after each time that it happens, so only one that happens again after the grace period ends the step.
 */
export function recurring(lastAt: number, now: number): Pick<Cause, 'severity' | 'changesAt'> {
  const changesAt = lastAt + PRESENT_MS
  return now < changesAt ? { severity: 'may-heal', changesAt } : { severity: 'settling' }
}

/** Zero for a time that is not set. */
export function timeOf(stamp: string | undefined): number {
  return Date.parse(stamp ?? '') || 0
}
