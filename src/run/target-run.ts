import { compact } from 'es-toolkit/array'
import { once } from 'es-toolkit/function'
import { pick } from 'es-toolkit/object'
import { abortable } from '../base/clock.js'
import { Refusal, Verbatim } from '../base/errors.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { Survey } from '../health/survey.js'
import { goalOfUndo, ownPartOf, type Goal } from '../model/goal.js'
import { describe, type Address, type Ref } from '../model/objects.js'
import { isFailure, type Progress, type TargetReport, type Verdict } from '../model/report.js'
import type { Expectation } from '../model/revisions.js'
import type { Task, UndoTerms, Work } from '../target/task.js'
import { addressIn } from '../target/walk.js'
import { withDeclaredImages, type ImageFinding } from '../verdict/images.js'
import { Ledger } from '../verdict/ledger.js'
import { aside, prove, unproved, type Provable, type Stage } from '../verdict/prove.js'
import { placed } from './child-rows.js'
import { Children } from './children.js'
import { explain, withRollback } from './ending.js'
import { hold } from './hold.js'
import type { JointGoal, JointOutcome } from './joint-goal.js'
import { Leftovers } from './leftovers.js'
import { SharedWorks, type Run, type TaskTerms } from './run.js'
import { WaveWatch } from './wave-watch.js'

export interface Assignment extends TaskTerms {
  ref: Ref
  cluster: Cluster
  work: Work
  /** Hears that it is red. Says whether a failure is taken back: at once and on which terms, or in its wave's turn. */
  onRed: () => UndoTerms | 'later' | undefined
  bake: number
  joint: JointGoal | undefined
  /** The step's own targets, any of which may turn out to be another's child. */
  targets: readonly TargetRun[]
  ancestors: readonly Address[]
}

const NOT_AWAITED = 'not awaited further, as the step had failed.'

/** One target from the start of its work to its verdict, with its latest report and what it leaves behind. */
export class TargetRun {
  /** Its verdict on its own part of the goal. Unless the goal has a joint part, that is the whole. */
  readonly ready: Promise<Verdict>
  readonly done: Promise<Verdict>
  /** It is ready, or known to be red. What follows a red verdict may still be under way. */
  readonly settled: Promise<unknown>
  readonly address: Address
  readonly label: string
  readonly children: Children
  /** Known before it is `done`. */
  red?: Verdict
  /** Those that it has proved. */
  commits: readonly Expectation[] = []
  exemption: Provable['exemption']
  readonly #life: AbortController
  readonly #task: Task
  readonly #watch?: WaveWatch
  readonly #decided: Promise<Verdict>
  readonly #startedAt: number
  readonly #leftovers: Leftovers
  readonly #warningsIfRed = new Set<string>()
  readonly #ledger = new Ledger()
  readonly #afterwards: Parameters<Task['onVerdict']>[0][] = []
  readonly #verdicts: { ready?: Verdict; done?: Verdict; at?: number } = {}
  #progress: Progress = { changed: false, resources: [], awaiting: [] }
  #deployed?: { survey?: Survey; declared?: readonly string[] }
  #undo?: TargetRun
  #undoing: ReturnType<Assignment['onRed']>
  #announce!: (verdict: Verdict) => void

  constructor(
    private readonly run: Run,
    readonly assignment: Assignment,
    private readonly deadline: AbortSignal,
  ) {
    this.address = addressIn(assignment.cluster, assignment.ref)
    this.#life = lifetime(deadline)
    this.#task = this.#taskWithin(this.#life.signal)
    this.label = describe(this.#task.target)
    this.#watch = assignment.isGate ? new WaveWatch(this.#task, assignment.bake) : undefined
    this.#leftovers = new Leftovers(run, this.label)
    this.#startedAt = run.clock.now()
    this.children = new Children({
      assignment,
      address: this.address,
      stop: (reason) => this.#life.abort(reason),
      spawn: (child) => new TargetRun(run, child, this.#life.signal),
      wake: this.#task.wakeup.ring,
    })
    this.ready = new Promise((resolve) => (this.#announce = resolve))
    // Not before every target is known, since one may turn out to be another's child.
    this.#decided = Promise.resolve().then(() => this.#decide())
    this.done = this.#decided.then((verdict) => this.#finish(verdict))
    this.settled = Promise.race([this.ready, this.#decided])
  }

  /** Itself, and its members and children at any depth. */
  get family(): TargetRun[] {
    return [this, ...this.children.all.flatMap((child) => child.family)]
  }

  get hasRed(): boolean {
    return this.family.some(({ red }) => red)
  }

  get isFailing(): boolean {
    return !this.red && Boolean(this.#watch?.isFailing)
  }

  /** One that has turned red while it was held is ready no more. */
  verdictWhen(moment: 'ready' | 'done'): Verdict | undefined {
    const known = this.#verdicts[moment]
    return known && (this.#verdicts.done ?? this.red ?? known)
  }

  /** For one that a later wave rests on: resolves once a new look has proved it and it has baked, or once it has a verdict. */
  async confirm(reread: boolean): Promise<void> {
    if (this.#watch) await Promise.race([this.#watch.confirm(reread), this.#decided])
  }

  /** Takes its work back and proves that, unless this has been done. The undo gets the whole timeout anew. */
  async undo(terms: UndoTerms): Promise<void> {
    const { run, assignment } = this
    const work = (!this.#undo || this.#undo.red) && assignment.work.undo?.(terms)
    if (!work) return
    const { signal, release } = run.deadline(assignment.settings.timeout, true)
    const alone = { onRed: () => undefined, joint: undefined, isGate: false, shared: new SharedWorks() }
    this.#undo = new TargetRun(
      run,
      { ...assignment, ...alone, work, goal: goalOfUndo(assignment.goal) },
      signal,
    )
    await this.#undo.done.finally(release)
  }

  /** Its own resources. Undefined until it has applied its revision. */
  async findings(): Promise<ImageFinding[] | undefined> {
    const all = this.#deployed?.survey?.all ?? (this.#verdicts.ready && [])
    return all && withDeclaredImages(all, this.assignment.goal.images, () => this.#declaredImages())
  }

  /** Ends the wait of all in its family that are still at work. Those that are ready learn of it from the joint goal. */
  stopWaiting(outcome: JointOutcome & { is: 'refuted' }): void {
    for (const child of this.children.own) child.stopWaiting(outcome)
    if (this.#verdicts.ready) return
    const { message, result } = outcome.red
    this.#life.abort(
      outcome.blames(this) ? new Verbatim(message, result) : new Refusal(NOT_AWAITED, 'unknown'),
    )
  }

  report(): TargetReport {
    const { ready, done = ready, at = this.run.clock.now() } = this.#verdicts
    const rollback = this.#undo?.report()
    return {
      ...pick(this.#task.target, ['kind', 'namespace', 'name', 'place']),
      ...(done
        ? { ...done, message: withRollback(done.message, rollback?.message ? rollback : undefined) }
        : { result: 'unknown', message: '', proved: 'nothing' }),
      ...(this.exemption === 'unchanged' && { isSkipped: true }),
      ...this.#progress,
      changed:
        this.#progress.changed || Boolean(this.#deployed?.survey?.all.some((it) => it.canary?.wasRetried)),
      resources: this.children.fillRows(this.#progress.resources),
      durationMs: at - this.#startedAt,
      checks: this.#ledger.report,
      children: this.children.all.map((child) => child.report()),
      rollback,
    }
  }

  async #decide(): Promise<Verdict> {
    const { signal } = this.#life
    const verdict = await this.#reachVerdict().catch((error: unknown) =>
      this.#explain(signal.aborted ? signal.reason : error),
    )
    if (verdict.result !== 'succeeded') {
      this.red = verdict
      this.#undoing = this.assignment.onRed()
    }
    this.#life.abort(FINISHED)
    if (isFailure(verdict.result)) for (const message of this.#warningsIfRed) this.run.warn(message)
    return verdict
  }

  async #finish(verdict: Verdict): Promise<Verdict> {
    await Promise.all([this.#cleanUp(verdict), ...this.children.own.map((child) => child.done)])
    return this.#note('done', verdict)
  }

  async #reachVerdict(): Promise<Verdict> {
    const { work, goal, joint } = this.assignment
    const outcome = await abortable(work.start(this.#task), this.#life.signal)
    this.#task.publish({ awaiting: [] })
    if ('result' in outcome && outcome.result !== 'succeeded') return outcome
    const provable = 'result' in outcome ? unproved(outcome.message) : outcome
    this.exemption = provable.exemption
    const own = await this.#prove(provable, ownPartOf(goal), this.#stagesOf(provable, 'ready'))
    if (!joint || own.result !== 'succeeded') return own

    this.commits = provable.commits?.() ?? []
    this.#note('ready', own)
    const held = await hold(this, joint, {
      provable,
      own,
      task: this.#task,
      watch: this.#watch,
      deployed: () => this.#deployed?.survey?.all ?? [],
      stagesUntil: (moment) => this.#stagesOf(provable, moment),
      prove: (...args) => this.#prove(...args),
    })
    if (held.result !== 'succeeded') return held
    // One that stands on its earlier proof may have a child that has not held.
    await Promise.all(this.children.own.map((child) => child.#decided))
    const child = this.children.all.find(({ red }) => red)
    return child?.red ? { ...child.red, message: placed(child.label, child.red.message) } : held
  }

  #stagesOf(provable: Provable, until: 'ready' | 'done'): Stage[] {
    return compact([...provable.stages, this.children.stage(until), provable.afterChildren])
  }

  async #prove(provable: Provable, goal: Goal, stages: readonly Stage[]): Promise<Verdict> {
    const { signal } = this.#life
    const wait = { ...this.#task, goal: provable.exemption ? { ...goal, level: 'none' as const } : goal }
    const verdict = await abortable(
      prove(wait, stages, (level) => provable.say(level)),
      signal,
    )
    if (verdict.result !== 'succeeded' && provable.explainRed) await abortable(provable.explainRed(), signal)
    return verdict
  }

  #note(moment: 'ready' | 'done', verdict: Verdict): Verdict {
    Object.assign(this.#verdicts, {
      ready: this.#verdicts.ready ?? verdict,
      [moment]: verdict,
      at: this.run.clock.now(),
    })
    this.#announce(verdict)
    this.run.changed()
    return verdict
  }

  #explain(error: unknown): Verdict {
    const { settings, cluster } = this.assignment
    const own = explain(error, {
      label: this.label,
      ledger: this.#ledger,
      timeout: settings.timeout,
      awaited: this.#awaited(new Set()),
      setback: cluster.connection.api.setback ?? this.#task.argoServer?.client.api.setback,
    })
    // A member of a set that has failed outranks the deadline that a slower one ran into.
    const red = this.children.all.find((child) => child.#verdicts.done?.result === 'failed')
    return own.result === 'timed-out' && red
      ? { ...own, result: 'failed', message: placed(red.label, red.#verdicts.done?.message ?? '') }
      : own
  }

  #awaited(seen: Set<TargetRun>): string[] {
    if (seen.has(this)) return []
    seen.add(this)
    const ofChildren = this.children.all.flatMap((child) =>
      child.#awaited(seen).map((it) => `${child.label}: ${it}`),
    )
    return [...this.#progress.awaiting, ...ofChildren]
  }

  async #cleanUp(verdict: Verdict): Promise<void> {
    const { run, assignment } = this
    const { result } = verdict
    if (result !== 'cancelled')
      await run.afterwards(this.deadline, (signal) =>
        Promise.all(this.#afterwards.map((work) => work(verdict, aside(this.#taskWithin(signal))))),
      )
    if (result === 'succeeded') return
    const undoing = isFailure(result) ? this.#undoing : undefined
    if (undoing === 'later') return
    if (undoing) await this.undo(undoing)
    if (this.#undo) return
    if (assignment.settings.onCancel === 'terminate') {
      await this.#leftovers.terminate((signal) => this.#taskWithin(signal))
    } else if (result !== 'blocked') {
      this.#leftovers.warn()
    }
  }

  readonly #renderedImages = once(async () => {
    const task = aside(this.#task)
    const target = await (await task.drivers.for(task.target)).read(task).catch(() => undefined)
    return target?.declaredImages()
  })

  async #declaredImages(): Promise<readonly string[] | undefined> {
    return this.#deployed?.declared ?? this.#renderedImages()
  }

  #taskWithin(signal: AbortSignal): Task {
    const { run, assignment } = this
    const terms = pick(assignment, ['goal', 'settings', 'inFleet', 'isGate', 'isChild', 'shared'])
    const whileRunning = (note: () => void): void => {
      if (signal.aborted) return
      note()
      run.changed()
    }
    return {
      ...run.task(assignment.ref, assignment.cluster, terms, signal),
      ledger: this.#ledger,
      warnIfRed: (message) => this.#warningsIfRed.add(message),
      publish: (progress) => whileRunning(() => (this.#progress = { ...this.#progress, ...progress })),
      noteDeployed: (survey, declared) => whileRunning(() => (this.#deployed = { survey, declared })),
      followChild: (edge, options = {}) =>
        this.#life.signal.aborted ? undefined : this.children.follow(edge, options),
      noteLeftover: (leftover) => this.#leftovers.note(leftover),
      report: () => this.report(),
      onVerdict: (work) => void this.#afterwards.push(work),
    }
  }
}
