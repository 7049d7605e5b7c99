import type { Clock } from '../base/clock.js'
import { Verbatim } from '../base/errors.js'
import type { Wakeup } from '../base/wakeup.js'
import { describe, type Ref } from '../model/objects.js'
import type { Progress, Verdict } from '../model/report.js'
import type { Request } from '../model/request.js'
import { isOpen, proved, type Check, type Failing, type Gate } from './check.js'
import { answered, decide, NO_MEMORY } from './decide.js'
import { Ledger } from './ledger.js'

/** What the loop needs of a target's run. */
export interface Wait {
  readonly target: Ref
  readonly request: Request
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

/** The only source of a green wait. `say` words it, given what was proved. */
export async function prove(
  wait: Wait,
  stages: readonly Stage[],
  say: (proved: 'healthy' | 'applied') => string,
): Promise<Verdict> {
  const red = await tryToEstablish(wait, stages)
  if (red) return red
  if (!wait.ledger.isApplied) throw new Error('no check showed that the revision is applied.')
  const state = wait.request.wait === 'healthy' ? 'healthy' : 'applied'
  return { result: 'succeeded', proved: state, message: say(state) }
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
  const { ledger, wakeup, clock, request } = wait
  const policy = { waits: request.operation !== 'status', graceMs: request.grace }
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
  const message = why.includes(about) && !check.about ? why : `${about}: ${why}`
  return { result, message, proved: ledger.isApplied ? 'applied' : 'nothing' }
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
  return checks.filter(isOpen).map(({ awaited, why }) => awaited ?? why)
}

/** The same target, for a wait beside its main one. */
export function aside<T extends Wait>(wait: T): T {
  return { ...wait, ledger: new Ledger(), publish: () => {} }
}
