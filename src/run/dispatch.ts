import { noop } from 'es-toolkit/function'
import { abortable } from '../base/clock.js'
import { messageOf, Refusal } from '../base/errors.js'
import { lifetime } from '../base/lifetime.js'
import { count, joinNames } from '../base/text.js'
import { compileRules } from '../health/rules/user-rules.js'
import type { Goal } from '../model/goal.js'
import { RELEASE } from '../model/kinds.js'
import { describe, type Ref } from '../model/objects.js'
import {
  worstOf,
  type CheckReport,
  type Report,
  type Result,
  type TargetReport,
  type Verdict,
  type Verification,
} from '../model/report.js'
import type { Request } from '../model/request.js'
import type { Task, Work } from '../target/task.js'
import { tryToEstablish } from '../verdict/prove.js'
import { placed } from './child-rows.js'
import { idleRules, refuseMisspeltRules } from './idle-rules.js'
import { expectImages, JointGoal, type JointOutcome } from './joint-goal.js'
import { Interruption, Run, type Services } from './run.js'
import { TargetRun } from './target-run.js'

/** What a step does, and to which targets. */
export interface Plan {
  /** The task lasts as long as the step. */
  find(task: Task): Promise<{ ref: Ref; work: Work; goal: Goal }[]>
  /** `find` is asked again once its targets are live, since what configures them may have added more by then. */
  mayGrow?: boolean
  /** Whether the work of a target that fails or times out is taken back. */
  undoesFailed?: boolean
  /** Runs the goal's `verify`, when every target has proved its own part. */
  verify?: (report: Report, signal: AbortSignal) => Promise<Verification>
}

/** Runs every target under one deadline. `onChange` can ask for the latest reports at any time. */
export async function dispatch(
  request: Request,
  services: Services,
  plan: Plan,
  onChange: (latest: () => TargetReport[]) => void = noop,
): Promise<{ report: Report; targets: readonly TargetRun[] }> {
  const dispatcher = new Dispatcher(request, services, plan, onChange)
  return { report: await dispatcher.execute(), targets: dispatcher.targets }
}

class Dispatcher {
  readonly targets: TargetRun[] = []
  readonly #run: Run
  readonly #startedAt: number
  readonly #deadline: ReturnType<Run['deadline']>
  readonly #joint?: JointGoal

  constructor(
    private readonly request: Request,
    private readonly services: Services,
    private readonly plan: Plan,
    onChange: (latest: () => TargetReport[]) => void,
  ) {
    const { goal, settings } = request
    this.#startedAt = services.clock.now()
    this.#run = new Run(services)
    this.#run.onChange(() => onChange(this.#latest))
    this.#deadline = this.#run.deadline(settings.timeout, true)
    this.#joint =
      goal.images.length > 0 || goal.verify || goal.healthRules.length > 0 ? new JointGoal() : undefined
  }

  async execute(): Promise<Report> {
    try {
      const { healthRules } = this.request.goal
      this.#run.userRules = await compileRules(healthRules)
      await refuseMisspeltRules(healthRules, this.services.clusters.home.within(this.#deadline.signal))
      const { outcome, checks } = await this.#tryJointGoal(this.#bringAllLive())
      this.#joint?.settle(outcome)
      if (outcome.is === 'refuted') for (const target of this.targets) target.stopWaiting(outcome)
      await Promise.all(this.targets.map((target) => target.done))
      const red = outcome.is === 'refuted' ? outcome.red : undefined
      const verify = outcome.is === 'tried' ? outcome.verification : undefined
      return { ...this.#conclusion(red), checks, ...(verify && { verify }) }
    } catch (error) {
      this.#joint?.settle({ is: 'moot' })
      if (error instanceof Interruption)
        return this.#report(
          error.result,
          `The step ended (${error.result}) while it was still finding its targets.`,
        )
      return this.#report(error instanceof Refusal ? error.result : 'failed', messageOf(error))
    } finally {
      this.#deadline.release()
    }
  }

  /** Ends when each target is red, or has proved its own part of the goal. */
  async #bringAllLive(): Promise<void> {
    const { targets, plan, services } = this
    const { signal } = this.#deadline
    const find = (): ReturnType<Plan['find']> =>
      abortable(plan.find(this.#stepTask(lifetime(services.clusters.home.connection.signal).signal)), signal)
    let found = await find()
    do {
      const names = found.map(({ ref }) => describe(ref))
      services.log(`${targets.length === 0 ? 'Targets' : 'More targets'}: ${joinNames(names, 20) || 'none'}`)
      const common = {
        cluster: services.clusters.home,
        settings: this.request.settings,
        inFleet: targets.length + found.length > 1,
        isChild: false,
        shared: this.#run.shared,
        undoes: Boolean(plan.undoesFailed),
        joint: this.#joint,
        targets,
        ancestors: [],
      }
      targets.push(...found.map((it) => new TargetRun(this.#run, { ...common, ...it }, signal)))
      await Promise.all(targets.map((target) => target.ready))
      const known = new Set(targets.map(({ label }) => label))
      found = plan.mayGrow && !targets.some(({ isRed }) => isRed) ? await find() : []
      found = found.filter(({ ref }) => !known.has(describe(ref)))
    } while (found.length > 0)
  }

  async #tryJointGoal(allReady: Promise<void>): Promise<{ outcome: JointOutcome; checks?: CheckReport[] }> {
    const { targets, plan } = this
    const { goal, settings } = this.request
    // `status` looks only once, and an undo must not depend on who was still at work.
    if (goal.images.length === 0 || settings.role === 'inspect' || plan.undoesFailed) await allReady
    // The deadline ends the targets, and so this wait too.
    const wait = this.#stepTask(lifetime().signal)
    const outcome = await expectImages(wait, this.#run, targets, { allReady, mayGrow: Boolean(plan.mayGrow) })
    const checks = goal.images.length > 0 ? wait.ledger.report : undefined
    if (outcome.is === 'refuted') return { outcome, checks }
    await allReady
    if (outcome.is === 'moot' || targets.length === 0) return { outcome, checks }
    const rules = goal.level === 'healthy' && !this.request.isDryRun ? goal.healthRules : []
    const red = await tryToEstablish(this.#stepTask(lifetime().signal), [
      () => idleRules(rules, this.#run.met),
    ])
    if (red) return { outcome: { is: 'refuted', red, blames: () => true }, checks }
    if (!plan.verify) return { outcome, checks }
    const verification = await plan.verify({ ...this.#conclusion(), checks }, this.#deadline.signal)
    return { outcome: { ...outcome, verification }, checks }
  }

  #stepTask(signal: AbortSignal): Task {
    const { goal, settings } = this.request
    const terms = { goal, settings, inFleet: false, isChild: false, shared: this.#run.shared }
    const task = this.#run.task(
      { ...RELEASE, namespace: '', name: '' },
      this.services.clusters.home,
      terms,
      signal,
    )
    return { ...task, log: this.services.log }
  }

  readonly #latest = (): TargetReport[] => this.targets.map((target) => target.report())

  #conclusion(red?: Verdict): Report {
    const targets = this.#latest()
    const result = worstOf([...targets, ...(red ? [red] : [])].map((it) => it.result))
    return this.#report(result, red && targets.length !== 1 ? red.message : headline(targets, result))
  }

  #report(result: Result, message: string): Report {
    return {
      ...emptyReport(this.request.operation, result, message),
      dryRun: this.request.isDryRun,
      durationMs: this.services.clock.now() - this.#startedAt,
      warnings: [...this.#run.warnings],
      ...(this.#run.unchecked.size > 0 && { unchecked: [...this.#run.unchecked] }),
      targets: this.#latest(),
    }
  }
}

export function emptyReport(operation: string, result: Result, message: string): Report {
  return { version: 1, operation, result, message, dryRun: false, durationMs: 0, warnings: [], targets: [] }
}

/** More would push the cause out of a status or an annotation. The table of targets has all. */
const MOST_NAMED = 30

function headline(targets: TargetReport[], result: Result): string {
  const worst = targets.find((target) => target.result === result)
  if (!worst) return 'There was nothing to do.'
  if (targets.length === 1) return worst.message
  if (targets.every((it) => it.result === 'succeeded' && it.proved === 'healthy'))
    return `All ${count(targets.length, 'target')} are healthy.`
  if (result === 'succeeded') return `All ${count(targets.length, 'target')} succeeded.`
  const red = targets.filter((target) => target.result !== 'succeeded')
  const isAmbiguous = new Set(targets.map(({ name }) => name)).size < targets.length
  const names = red.map((target) => (isAmbiguous ? describe(target) : target.name))
  const which = red.length > 1 ? ` (${joinNames(names, MOST_NAMED)})` : ''
  return `${red.length} of ${targets.length} targets did not succeed${which}. ${placed(describe(worst), worst.message)}`
}
