import { uniqBy } from 'es-toolkit/array'
import { abortable } from '../base/clock.js'
import { messageOf, Refusal } from '../base/errors.js'
import { lifetime } from '../base/lifetime.js'
import { duration, joinNames } from '../base/text.js'
import { compileRules } from '../health/rules/user-rules.js'
import { RELEASE } from '../model/kinds.js'
import { describe } from '../model/objects.js'
import {
  startedOf,
  worstOf,
  type CheckReport,
  type Report,
  type Result,
  type TargetReport,
  type Verdict,
  type Verification,
} from '../model/report.js'
import type { Request } from '../model/request.js'
import type { OnRed } from '../model/waves.js'
import type { Task } from '../target/task.js'
import { tryToEstablish } from '../verdict/prove.js'
import { Failures } from './failures.js'
import { aftermath, headline } from './headline.js'
import { idleRules, refuseMisspeltRules } from './idle-rules.js'
import { expectImages, JointGoal, type JointOutcome } from './joint-goal.js'
import { Interruption, Run, SharedWorks, type Services } from './run.js'
import { TargetRun } from './target-run.js'
import { WaveRun, type Planned } from './wave-run.js'

/** What a step does, to which targets, and in which order. A plain sync is a plan of one wave. */
export interface Plan {
  /** In the order of their waves. The task lasts as long as the step. */
  find(task: Task): Promise<Planned[]>
  /** `find` is asked again once all its targets are live, since what configures them may have added more. Those join the last wave. */
  mayGrow?: boolean
  onRed?: OnRed
  /** Runs the goal's `verify`, when every target of a wave has proved its own part. The report has only those. */
  verify?: (report: Report, signal: AbortSignal) => Promise<Verification>
}

export interface Observer {
  /** It can ask for the latest reports at any time. */
  onChange?: (latest: () => TargetReport[]) => void
  /** Under `waves`, when one starts or begins to bake. */
  onWave?: (soFar: () => Report) => void
}

/** Runs the plan's waves in turn, under one deadline. */
export async function dispatch(
  request: Request,
  services: Services,
  plan: Plan,
  observer: Observer = {},
): Promise<{ report: Report; targets: readonly TargetRun[] }> {
  const dispatcher = new Dispatcher(request, services, plan, observer)
  return { report: await dispatcher.execute(), targets: dispatcher.targets }
}

class Dispatcher {
  /** Those that have been started. */
  readonly targets: TargetRun[] = []
  readonly #run: Run
  readonly #startedAt: number
  readonly #deadline: ReturnType<Run['deadline']>
  readonly #joint = new JointGoal()
  readonly #waves: WaveRun[] = []
  readonly #failures: Failures
  #checks?: CheckReport[]

  constructor(
    private readonly request: Request,
    private readonly services: Services,
    private readonly plan: Plan,
    private readonly observer: Observer,
  ) {
    this.#startedAt = services.clock.now()
    this.#run = new Run(services)
    this.#run.onChange(() => observer.onChange?.(this.#latest))
    this.#deadline = this.#run.deadline(request.settings.timeout, true)
    this.#failures = new Failures(this.#waves, plan.onRed ?? 'stop', services, () =>
      this.#joint.settle({ is: 'moot' }),
    )
  }

  async execute(): Promise<Report> {
    try {
      const { healthRules } = this.request.goal
      this.#run.userRules = await compileRules(healthRules)
      const clusters = this.services.sites.chosen.map(({ cluster }) => cluster)
      await refuseMisspeltRules(healthRules, clusters, this.#deadline.signal)
      this.#waves.push(...WaveRun.of(await this.#find(), this.services.clock))
      const outcome = await this.#runWaves()
      this.#joint.settle(outcome)
      if (outcome.is === 'refuted') for (const target of this.targets) target.stopWaiting(outcome)
      await Promise.all(this.targets.map((target) => target.done))
      for (const wave of this.#waves) if (wave.hasStarted) wave.enter('ended')
      const red =
        outcome.is === 'tried' ? undefined : outcome.is === 'refuted' ? outcome.red : this.#interruption()
      await this.#failures.undoAllIfDue(outcome, red)
      const verify = outcome.is === 'tried' ? outcome.verification : undefined
      return { ...this.#conclusion(this.#all(), red), ...(verify && { verify }) }
    } catch (error) {
      this.#joint.settle({ is: 'moot' })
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

  #find(): Promise<Planned[]> {
    const life = lifetime(this.services.sites.home.cluster.connection.signal)
    return abortable(this.plan.find(this.#stepTask(life.signal)), this.#deadline.signal)
  }

  async #runWaves(): Promise<JointOutcome> {
    for (const wave of this.#waves) {
      const outcome = await this.#tryJointGoal(wave, this.#bringLive(wave))
      const hasPassed =
        outcome.is === 'tried' && (outcome.verification?.result ?? 'succeeded') === 'succeeded'
      if (!hasPassed || this.#isLast(wave)) return outcome
      if (this.#deadline.signal.aborted) break
      wave.enter('ended')
    }
    return { is: 'moot' }
  }

  /** Ends when each of the wave's targets is red, or has proved its own part of the goal. */
  async #bringLive(wave: WaveRun): Promise<void> {
    const { targets, plan, services } = this
    let found = wave.planned
    wave.enter('deploying')
    do {
      const names = found.map(({ ref }) => describe(ref))
      const first = wave.isNamed ? `Wave ${wave.wave.number} of ${this.#waves.length}` : 'Targets'
      services.log(`${wave.targets.length === 0 ? first : 'More targets'}: ${joinNames(names, 20) || 'none'}`)
      this.#start(wave, found)
      this.#tell(wave)
      await Promise.all(wave.targets.map((target) => target.settled))
      const known = new Set(targets.map(({ label }) => label))
      const mayGrow = plan.mayGrow && this.#isLast(wave) && !targets.some(({ red }) => red)
      found = (mayGrow ? await this.#find() : []).filter(({ ref }) => !known.has(describe(ref)))
    } while (found.length > 0)
  }

  #start(wave: WaveRun, found: readonly Planned[]): void {
    const { targets, services } = this
    const { goal, settings, isDryRun } = this.request
    const bake = isDryRun ? 0 : wave.wave.bake
    const isGate = !isDryRun && (bake > 0 || !this.#isLast(wave))
    const hasJointPart = goal.images.length > 0 || goal.verify || goal.healthRules.length > 0
    // A push between two waves must not reach the later one untried.
    const earlier = targets.filter((it) => !wave.targets.includes(it)).flatMap(({ family }) => family)
    const commits = uniqBy(
      earlier.flatMap((it) => it.commits),
      ({ repository, branch }) => `${repository} ${branch}`,
    )
    const common = {
      settings,
      inFleet: this.#waves.length > 1 || targets.length + found.length > 1,
      isChild: false,
      isGate,
      bake,
      // What an earlier wave has fetched and refreshed is older than this one's commit.
      shared: wave === this.#waves[0] ? this.#run.shared : new SharedWorks(),
      onRed: this.#failures.note,
      joint: isGate || hasJointPart ? this.#joint : undefined,
      targets,
      ancestors: [],
    }
    for (const { ref, work, goal } of found) {
      const { cluster } = services.sites.at(ref.place) ?? services.sites.home
      const own = { ref, work, cluster, goal: { ...goal, commits: [...goal.commits, ...commits] } }
      const target = new TargetRun(this.#run, { ...common, ...own }, this.#deadline.signal)
      wave.targets.push(target)
      targets.push(target)
    }
  }

  async #tryJointGoal(wave: WaveRun, allReady: Promise<void>): Promise<JointOutcome> {
    const { targets, plan } = this
    const { goal, settings, isDryRun } = this.request
    const isLastWave = this.#isLast(wave)
    const isStopped = (): boolean => this.#failures.hasStopped
    // `status` looks only once, and an undo must not depend on who was still at work.
    if (goal.images.length === 0 || settings.role === 'inspect' || this.#failures.undoes) await allReady
    // The deadline ends the targets, and so this wait too.
    const wait = this.#stepTask(lifetime().signal)
    const progress = { allReady, mayGrow: Boolean(plan.mayGrow), isLastWave, isStopped }
    const outcome = await expectImages(wait, this.#run, targets, progress)
    this.#checks = goal.images.length > 0 ? wait.ledger.report : undefined
    if (outcome.is === 'refuted') return outcome
    await allReady
    if (outcome.is === 'moot' || targets.length === 0) return outcome
    const live = targets.filter(({ red }) => !red)
    for (const { assignment } of live) this.#run.met.clusters.add(assignment.cluster)
    const areRulesDue = goal.level === 'healthy' && !isDryRun && isLastWave && live.length > 0
    const red = await tryToEstablish(this.#stepTask(lifetime().signal), [
      () => idleRules(areRulesDue ? goal.healthRules : [], this.#run.met),
    ])
    if (red) return { is: 'refuted', red, blames: () => true }

    const bakes = wave.wave.bake > 0 && !isDryRun
    if (bakes) this.#beginBake(wave)
    if (!(await this.#areSteady(false))) return { is: 'moot' }
    const verification = await this.#verify(wave)
    const tried = {
      ...outcome,
      verification,
      verified: new Set(wave.targets.flatMap(({ family }) => family)),
    }
    if (verification && (verification.result !== 'succeeded' || isLastWave)) return tried
    // A watch may have gone silent while the wave baked, or `verify` ran.
    return (bakes || verification) && !(await this.#areSteady(true)) ? { is: 'moot' } : tried
  }

  #beginBake(wave: WaveRun): void {
    wave.enter('baking')
    this.services.log(`Wave ${wave.wave.number} must stay healthy for ${duration(wave.wave.bake)}.`)
    this.#tell(wave)
  }

  /** Waits until a new look has proved each target that a later wave rests on. False if the step stops or ends first. */
  async #areSteady(reread: boolean): Promise<boolean> {
    const failures = this.#failures
    const goesOn = (): boolean => !failures.hasStopped && !this.#deadline.signal.aborted
    const all = (): TargetRun[] => this.targets.filter(({ red }) => !red).flatMap(({ family }) => family)
    for (let isFirst = true; goesOn() && (isFirst || all().some((it) => it.isFailing)); isFirst = false)
      await Promise.race([failures.stopped, Promise.all(all().map((it) => it.confirm(reread && isFirst)))])
    return goesOn()
  }

  async #verify(wave: WaveRun): Promise<Verification | undefined> {
    const green = wave.targetReports().filter((_, index) => !wave.targets[index]?.hasRed)
    return this.plan.verify?.(this.#conclusion(green), this.#deadline.signal)
  }

  /** A step that ends while all that it has started is live has no target to say so. */
  #interruption(): Verdict | undefined {
    const next = this.#waves.find((it) => !it.hasStarted)
    if (this.#failures.hasStopped || (!next && this.targets.some(({ hasRed }) => hasRed))) return undefined
    const reason: unknown = this.#deadline.signal.reason
    const result = reason instanceof Interruption ? reason.result : 'unknown'
    const before = next ? `wave ${next.wave.number}` : 'its last look'
    return { result, message: `The step ended (${result}) before ${before}.`, proved: 'nothing' }
  }

  #isLast(wave: WaveRun): boolean {
    return wave === this.#waves.at(-1)
  }

  #tell(wave: WaveRun): void {
    if (wave.isNamed) this.observer.onWave?.(() => this.#report('unknown', ''))
  }

  #stepTask(signal: AbortSignal): Task {
    const { goal, settings } = this.request
    const terms = { goal, settings, inFleet: false, isGate: false, isChild: false, shared: this.#run.shared }
    const { cluster } = this.services.sites.home
    const task = this.#run.task({ ...RELEASE, namespace: '', name: '' }, cluster, terms, signal)
    return { ...task, log: this.services.log }
  }

  readonly #all = (): TargetReport[] => this.#waves.flatMap((wave) => wave.targetReports())

  readonly #latest = (): TargetReport[] => this.targets.map((target) => target.report())

  #conclusion(targets: TargetReport[], red?: Verdict): Report {
    const result = worstOf([...startedOf(targets), ...(red ? [red] : [])].map((it) => it.result))
    const report = { ...this.#report(result, ''), targets, checks: this.#checks }
    const isSaidByTarget = targets.length === 1 && targets[0]?.result === result
    const cause = red && !isSaidByTarget ? red.message : headline(targets, result)
    return { ...report, message: [cause, ...(result === 'succeeded' ? [] : aftermath(report))].join(' ') }
  }

  #report(result: Result, message: string): Report {
    return {
      ...emptyReport(this.request.operation, result, message),
      dryRun: this.request.isDryRun,
      durationMs: this.services.clock.now() - this.#startedAt,
      warnings: [...this.#run.warnings],
      ...(this.#run.unchecked.size > 0 && { unchecked: [...this.#run.unchecked] }),
      targets: this.#all(),
      ...(this.#waves[0]?.isNamed && { waves: this.#waves.map((wave) => wave.report()) }),
    }
  }
}

export function emptyReport(operation: string, result: Result, message: string): Report {
  return { version: 1, operation, result, message, dryRun: false, durationMs: 0, warnings: [], targets: [] }
}
