import type { GoalPart } from '../model/goal.js'

/** A refresh or a direct read that may settle a check. Checks that want the same one share it. */
export interface Ask {
  name: string
  send: () => Promise<unknown>
  /** How long it must have been wanted. */
  afterMs?: number
  /** Sends it again while it is wanted, each pause this many times the last. Absent: once. */
  backoff?: number
}

interface Open {
  /** The sentence of a red verdict. */
  why: string
  /** What follows "waiting for", if not `why`. */
  awaited?: string
  ask?: Ask
  /** `why` names its own subject, and so needs no target before it. */
  isVerbatim?: boolean
  /** The stages after it are looked at meanwhile, since they may show its cause. */
  holdsOnlyGreen?: boolean
  /** Nothing is slow or broken, so the deadline gives `blocked`. */
  awaitsPerson?: boolean
}

export type Failing = Open & {
  is: 'failing'
  result: 'failed' | 'blocked' | 'unknown'
  /** How long it must last to count: 0 when it is certain. Absent: `grace`. */
  patienceMs?: number
  /** Sent once it has lasted. It counts only if it is still there after the answer. */
  confirm?: Ask
}

/** One thing that must hold before green. */
export type Check = {
  /** The statement, which also identifies the check from one round to the next. */
  what: string
  /** The resource that `why` is about, if not the target. */
  about?: string
  /** The parts of the goal that it bears on. A part holds when there are such checks, and all are proved. */
  proves?: readonly GoalPart[]
  /** What it proves is a Rollout's planned pause, which stands for health only under `wait: paused`. */
  isPause?: boolean
  /** The report shows it in another place: with a child, or with the step as a whole. */
  isUnlisted?: boolean
  /** Said if the wait ends with this check proved. */
  warning?: string
} & (
  | { is: 'proved' }
  /** `isRetrying`: between two failures, so it has not healed. */
  | (Open & { is: 'pending'; isRetrying?: boolean })
  | Failing
  | { is: 'unprovable'; why: string; remedy: string }
)

/** Pure: no clock, no requests, no publishing. */
export type Gate<Seen> = (seen: Seen) => Check[]

type Options<Is> = Partial<Omit<Extract<Check, { is: Is }>, 'is' | 'what'>>

export function proved(what: string, options?: Options<'proved'>): Check {
  return { is: 'proved', what, ...options }
}

export function pending(what: string, awaited: string, options?: Options<'pending'>): Check {
  return { is: 'pending', what, awaited, why: `it is waiting for ${awaited}.`, ...options }
}

/** Red once it has lasted. */
export function failing(what: string, why: string, options?: Options<'failing'>): Check {
  return { is: 'failing', what, why, result: 'failed', ...options }
}

/** Red at once. */
export function refuted(what: string, why: string, options?: Options<'failing'>): Check {
  return failing(what, why, { patienceMs: 0, ...options })
}

export function unprovable(what: string, why: string, remedy: string): Check {
  return { is: 'unprovable', what, why, remedy }
}

export function isOpen(check: Check): check is Extract<Check, { is: 'pending' | 'failing' }> {
  return check.is === 'pending' || check.is === 'failing'
}

export function holds(part: GoalPart, checks: readonly Check[]): boolean {
  const telling = checks.filter(({ proves }) => proves?.includes(part))
  return telling.length > 0 && telling.every(({ is }) => is === 'proved')
}
