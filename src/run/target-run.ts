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
import type { Progress, TargetReport, Verdict } from '../model/report.js'
import type { Task, Work } from '../target/task.js'
import { addressIn } from '../target/walk.js'
import { imagesKept, withDeclaredImages, type ImageFinding } from '../verdict/images.js'
import { Ledger } from '../verdict/ledger.js'
import { aside, prove, unproved, type Provable, type Stage } from '../verdict/prove.js'
import { placed } from './child-rows.js'
import { Children } from './children.js'
import { explain, withRollback } from './ending.js'
import { jointChecks, type JointGoal, type JointOutcome } from './joint-goal.js'
import { Leftovers } from './leftovers.js'
import { SharedWorks, type Run, type TaskTerms } from './run.js'

export interface Assignment extends TaskTerms {
  ref: Ref
  cluster: Cluster
  work: Work
  /** Whether the work is taken back if it fails or times out. */
  undoes: boolean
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
  readonly address: Address
  readonly label: string
  readonly children: Children
  isRed = false
  isSuspended = false
  readonly #life: AbortController
  readonly #task: Task
  readonly #startedAt: number
  readonly #leftovers: Leftovers
  readonly #warningsIfRed = new Set<string>()
  readonly #ledger = new Ledger()
  readonly #afterwards: Parameters<Task['onVerdict']>[0][] = []
  readonly #verdicts: { ready?: Verdict; done?: Verdict; at?: number } = {}
  #progress: Progress = { changed: false, resources: [], awaiting: [] }
  #deployed?: { survey?: Survey; declared?: readonly string[] }
  #undo?: TargetRun
  #announce!: (verdict: Verdict) => void

  constructor(
    private readonly run: Run,
    readonly assignment: Assignment,
    private readonly deadline: AbortSignal,
  ) {
    this.address = addressIn(assignment.cluster, assignment.ref)
    this.label = describe(assignment.ref)
    this.#life = lifetime(deadline)
    this.#task = this.#taskWithin(this.#life.signal)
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
    this.done = Promise.resolve().then(() => this.#execute())
  }

  /** Itself, and its members and children at any depth. */
  get family(): TargetRun[] {
    return [this, ...this.children.all.flatMap((child) => child.family)]
  }

  verdictWhen(moment: 'ready' | 'done'): Verdict | undefined {
    return this.#verdicts[moment]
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
    const { kind, namespace, name } = this.assignment.ref
    const { ready, done = ready, at = this.run.clock.now() } = this.#verdicts
    return {
      kind,
      namespace,
      name,
      ...(done ?? { result: 'unknown', message: '', proved: 'nothing' }),
      ...this.#progress,
      changed:
        this.#progress.changed || Boolean(this.#deployed?.survey?.all.some((it) => it.canary?.wasRetried)),
      resources: this.children.fillRows(this.#progress.resources),
      durationMs: at - this.#startedAt,
      checks: this.#ledger.report,
      children: this.children.all.map((child) => child.report()),
      rollback: this.#undo?.report(),
    }
  }

  async #execute(): Promise<Verdict> {
    const { signal } = this.#life
    const verdict = await this.#reachVerdict().catch((error: unknown) =>
      this.#explain(signal.aborted ? signal.reason : error),
    )
    this.isRed = verdict.result !== 'succeeded'
    if (this.isRed) this.assignment.joint?.settle({ is: 'moot' })
    this.#life.abort(FINISHED)
    if (verdict.result === 'failed' || verdict.result === 'timed-out')
      for (const message of this.#warningsIfRed) this.run.warn(message)
    await Promise.all([this.#cleanUp(verdict), ...this.children.own.map((child) => child.done)])
    return this.#note('done', { ...verdict, message: withRollback(verdict.message, this.#undo?.report()) })
  }

  async #reachVerdict(): Promise<Verdict> {
    const { work, goal, joint, isChild } = this.assignment
    const outcome = await abortable(work.start(this.#task), this.#life.signal)
    this.#task.publish({ awaiting: [] })
    if ('result' in outcome && outcome.result !== 'succeeded') return outcome
    const provable = 'result' in outcome ? unproved(outcome.message) : outcome
    this.isSuspended = provable.exemption === 'suspended'
    const own = await this.#look(provable, ownPartOf(goal), 'ready')
    if (!joint || own.result !== 'succeeded') return own

    this.#note('ready', own)
    // The deadline does not end this wait: a target that is live must not time out, and be undone, for a slower one.
    const all = await joint.outcome
    if (all.is === 'refuted' && all.blames(this)) return { ...all.red, proved: 'applied' }
    if (all.is !== 'tried') return own
    const { verification } = all
    if (verification && verification.result !== 'succeeded') {
      const message = `${this.label} is ${own.proved === 'paused' ? own.proved : 'healthy'}, but ${verification.message}`
      return isChild ? own : { result: verification.result, proved: own.proved, message }
    }
    if (verification) await abortable(provable.reread(), this.#life.signal)
    const passed = verification && !isChild ? ` ${verification.message}` : ''
    return this.#look(
      { ...provable, say: (level) => provable.say(level) + passed },
      goal,
      'done',
      async () => [
        ...imagesKept({ expected: goal.images, findings: (await this.findings()) ?? [] }),
        ...jointChecks(all),
      ],
    )
  }

  async #look(provable: Provable, goal: Goal, until: 'ready' | 'done', joint?: Stage): Promise<Verdict> {
    const { signal } = this.#life
    const stages = compact([...provable.stages, this.children.stage(until), provable.afterChildren, joint])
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
      setback: cluster.connection.api.setback ?? this.run.services.argoServer?.client.api.setback,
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
    const work =
      assignment.undoes && (result === 'failed' || result === 'timed-out') && assignment.work.undo?.()
    if (work) {
      const { signal, release } = run.deadline(assignment.settings.timeout, true)
      const undoing = { work, goal: goalOfUndo(assignment.goal), undoes: false, joint: undefined }
      this.#undo = new TargetRun(run, { ...assignment, ...undoing, shared: new SharedWorks() }, signal)
      await this.#undo.done.finally(release)
    } else if (assignment.settings.onCancel === 'terminate') {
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
    const terms = pick(assignment, ['goal', 'settings', 'inFleet', 'isChild', 'shared'])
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
