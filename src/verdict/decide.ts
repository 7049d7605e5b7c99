import { compact, partition, uniqBy } from 'es-toolkit/array'
import { RESULTS } from '../model/report.js'
import { isOpen, type Ask, type Check, type Failing } from './check.js'

export interface Policy {
  /** False for `status`, which judges at once and asks for nothing. */
  waits: boolean
  graceMs: number
}

/** All that a verdict remembers from one round to the next. */
export interface Memory {
  /** By check. `since` is absent once the failure has healed. */
  failures: ReadonlyMap<string, { since?: number; why: string }>
  /** By name, for as long as a check wants it. */
  asks: ReadonlyMap<string, { since: number; sent: number; state: 'unsent' | 'sent' | 'answered' }>
}

export const NO_MEMORY: Memory = { failures: new Map(), asks: new Map() }

export type Decision = { memory: Memory } & (
  | { is: 'proved' }
  | { is: 'red'; result: Failing['result']; check: Check; why: string }
  | { is: 'wait'; asks: Ask[]; wakeAt: number }
)

/** Pure: owns grace, patience, the timing of asks and the order of results. */
export function decide(checks: readonly Check[], before: Memory, now: number, policy: Policy): Decision {
  const failures = new Map(checks.flatMap((check) => failureAfter(check, before, now)))
  const dueAt = ({ what, patienceMs = policy.graceMs }: Check & Failing): number =>
    policy.waits ? (failures.get(what)?.since ?? now) + patienceMs : now
  const open = checks.filter(isOpen)
  const [due, early] = partition(
    open.filter((check) => check.is === 'failing'),
    (check) => dueAt(check) <= now,
  )
  const wanted = compact([...open.map(({ ask }) => ask), ...due.map(({ confirm }) => confirm)])
  const { asks, sending, alarms } = schedule(policy.waits ? wanted : [], before, now)
  const memory = { failures, asks }

  const counted = due.filter(
    ({ confirm }) => !confirm || !policy.waits || asks.get(confirm.name)?.state === 'answered',
  )
  const [worst] = RESULTS.flatMap((result) => counted.filter((check) => check.result === result))
  if (worst) return { is: 'red', memory, result: worst.result, check: worst, why: worst.why }
  if (open.length > 0 && policy.waits) {
    const wakeAt = [...alarms, ...early.map(dueAt)].reduce((a, b) => Math.min(a, b), Infinity)
    return { is: 'wait', memory, asks: sending, wakeAt }
  }
  const check = open[0] ?? checks.find((it) => it.is === 'unprovable')
  if (!check) return { is: 'proved', memory }
  const why = check.is === 'unprovable' ? `${check.why} ${check.remedy}` : check.why
  return { is: 'red', memory, result: 'unknown', check, why }
}

/** An answer counts only for the request that got it, not for a later one of the same name. */
export function answered(memory: Memory, name: string, request: object | undefined): Memory {
  const known = memory.asks.get(name)
  if (!known || known !== request) return memory
  return { ...memory, asks: new Map(memory.asks).set(name, { ...known, state: 'answered' }) }
}

function failureAfter(
  check: Check,
  memory: Memory,
  now: number,
): [string, { since?: number; why: string }][] {
  const known = memory.failures.get(check.what)
  if (check.is === 'failing') return [[check.what, { since: known?.since ?? now, why: check.why }]]
  if (!known) return []
  return [[check.what, check.is === 'pending' && check.isRetrying ? known : { why: known.why }]]
}

function schedule(
  wanted: Ask[],
  memory: Memory,
  now: number,
): { asks: Memory['asks']; sending: Ask[]; alarms: number[] } {
  const [sending, alarms]: [Ask[], number[]] = [[], []]
  const entries = uniqBy(wanted, ({ name }) => name).map((ask) => {
    let known = memory.asks.get(ask.name) ?? { since: now, sent: 0, state: 'unsent' }
    if (known.state === 'answered' && ask.backoff) known = { ...known, since: now, state: 'unsent' }
    if (known.state !== 'unsent') return [ask.name, known] as const
    const at = known.since + (ask.afterMs ?? 0) * (ask.backoff ?? 1) ** known.sent
    if (at > now) alarms.push(at)
    else sending.push(ask)
    return [ask.name, at > now ? known : { ...known, sent: known.sent + 1, state: 'sent' as const }] as const
  })
  return { asks: new Map(entries), sending, alarms }
}
