import type { Clock } from '../base/clock.js'
import { Verbatim } from '../base/errors.js'
import type { Wakeup } from '../base/wakeup.js'
import { partsOfGoal, type Goal } from '../model/goal.js'
import { describe, type Ref } from '../model/objects.js'
import type { Progress, Proof, Verdict } from '../model/report.js'
import type { Settings } from '../model/request.js'
import type { Expectation } from '../model/revisions.js'
import { holds, isOpen, proved, type Check, type Failing, type Gate } from './check.js'
import { answered, decide, NO_MEMORY } from './decide.js'
import { Ledger } from './ledger.js'

/** What the loop needs of a target's run. */
export interface Wait {
  readonly target: Ref
  readonly goal: Goal
  readonly settings: Settings
  readonly clock: Clock
  readonly signal: AbortSignal
  readonly wakeup: Wakeup
  readonly ledger: Ledger
  readonly warn: (message: string) => void
  publish(progress: Partial<Progress>): void
}

/** A look at the cluster, and what that shows. A stage is looked at only once those before it are through. */
export type Stage = () => Check[] | Promise<Check[]>

export function stage<Seen>(observe: () => Seen | Promise<Seen>, gates: readonly Gate<Seen>[]): Stage {
  return async () => {
    const seen = await observe()
    return gates.flatMap((gate) => gate(seen))
  }
}

/** What an operation leaves to be proved, once it has made its writes. */
export interface Provable {
  stages: readonly Stage[]
  /** For what is about the target together with its members and children, which have been proved by then. */
  afterChildren?: Stage
  /** Words the green verdict. */
  say: (proved: Proof) => string
  /** Reads anew what the stages take from watches or from memory, for a last look after `verify`. */
  reread(): Promise<unknown>
  /** Adds to the report what is worth reading only after a red look. */
  explainRed?(): Promise<void>
  /** The commits that it has deployed, to which later waves are held. */
  commits?(): readonly Expectation[]
  /** When its controller first applied what it has now, by the cluster's clock. Undefined if nothing tells. */
  appliedAt?(): number | undefined
  /** Why it is left alone on purpose, and so is green without the goal. */
  exemption?: 'suspended' | 'unchanged' | 'nothing to prove'
}

/** A verdict is for an operation that has failed on its way, or has no goal. */
export type Outcome = Provable | Verdict

export function exempt(message: string, exemption: Provable['exemption'] = 'nothing to prove'): Provable {
  return { ...unproved(message), exemption }
}

export function unproved(message: string): Provable {
  return { stages: [], say: () => message, reread: () => Promise.resolve() }
}

/** The one way to green: in the last look, each part of the goal has a proved check. */
export async function prove(wait: Wait, stages: readonly Stage[], say: Provable['say']): Promise<Verdict> {
  const red = await tryToEstablish(wait, stages)
  if (red) return red
  const checks = wait.ledger.current
  const level = (['healthy', 'applied'] as const).find((it) => holds(it, checks)) ?? 'nothing'
  const proved = level === 'healthy' && checks.some(({ isPause }) => isPause) ? 'paused' : level
  const lacking = partsOfGoal(wait.goal).filter((part) => !holds(part, checks))
  if (lacking.length === 0) return { result: 'succeeded', proved, message: say(proved) }
  const message = `${describe(wait.target)}: no check has proved this of its goal: ${lacking.join(', ')}.`
  return { result: 'unknown', proved, message }
}

/** For a step on the way to a verdict. Throws if it is red. */
export async function establish(wait: Wait, stages: readonly Stage[]): Promise<void> {
  const red = await tryToEstablish(wait, stages)
  if (red) throw new Verbatim(red.message, red.result)
}

/** The one loop: observe, run the gates, decide, ask, publish, sleep. Gives the verdict if it is red. */
export async function tryToEstablish(
  wait: Wait,
  stages: readonly Stage[],
): Promise<(Verdict & { result: Failing['result'] }) | undefined> {
  const { ledger, wakeup, clock, settings } = wait
  const policy = { waits: settings.role !== 'inspect', graceMs: settings.grace }
  const answers: [name: string, request: object | undefined][] = []
  ledger.turnPage()
  const decision = await wakeup.until(async () => {
    // Before the look, so that an answer never vouches for what was seen ahead of it.
    for (const answer of answers.splice(0)) ledger.memory = answered(ledger.memory, ...answer)
    ledger.current = await inTurn(stages)
    const decision = decide(ledger.current, ledger.memory, clock.now(), policy)
    ledger.memory = decision.memory
    wait.publish({ awaiting: decision.is === 'wait' ? awaitedIn(ledger.current) : [] })
    if (decision.is !== 'wait') return decision
    for (const { name, send } of decision.asks) {
      const request = decision.memory.asks.get(name)
      wakeup.background(send().then(() => answers.push([name, request])))
    }
    if (decision.wakeAt < Infinity) wakeup.ringAt(decision.wakeAt)
    return undefined
  })
  ledger.memory = { ...ledger.memory, asks: NO_MEMORY.asks }

  for (const { is, what, about, warning } of ledger.current) {
    const healed = is === 'proved' && decision.is === 'proved' && about && ledger.memory.failures.get(what)
    if (healed) wait.warn(`${about} recovered within the grace period from: ${healed.why}`)
    if (is === 'proved' && warning) wait.warn(warning)
  }
  if (decision.is === 'proved') return undefined
  const { result, check, why } = decision
  const about = check.about ?? describe(wait.target)
  const message =
    (isOpen(check) && check.isVerbatim) || (why.includes(about) && !check.about) ? why : `${about}: ${why}`
  return { result, message, proved: ledger.proved }
}

export async function inTurn(stages: readonly Stage[]): Promise<Check[]> {
  let checks: Check[] = []
  for (const next of stages) {
    checks = checks.concat(await next())
    if (checks.some((check) => isOpen(check) && !check.holdsOnlyGreen)) break
  }
  return checks
}

/** Shows work that waits by itself as one check, open while it lasts. */
export async function during(wait: Wait, check: Check, work: Promise<unknown>): Promise<void> {
  wait.ledger.turnPage()
  wait.ledger.current = [check]
  wait.publish({ awaiting: awaitedIn([check]) })
  await work
    .catch((error: unknown) => {
      // A refusal ends the work, and the wait may go on without it.
      if (!wait.signal.aborted) wait.ledger.current = []
      throw error
    })
    .finally(() => wait.publish({ awaiting: [] }))
  wait.ledger.current = [proved(check.what)]
}

function awaitedIn(checks: readonly Check[]): string[] {
  return checks.filter(isOpen).flatMap(({ awaited, why, isUnlisted }) => (isUnlisted ? [] : (awaited ?? why)))
}

/** The same target, for a wait beside its main one. */
export function aside<T extends Wait>(wait: T): T {
  return { ...wait, ledger: new Ledger(), publish: () => {} }
}
