import { abortable } from '../base/clock.js'
import { Refusal, Verbatim } from '../base/errors.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import { Wakeup } from '../base/wakeup.js'
import type { ChildOptions, Engine, Task } from '../target/task.js'
import { isAbsent } from '../clients/kube/absent.js'
import type { Finding, Survey } from '../health/survey.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { familyOf } from '../model/kinds.js'
import { describe, keyOf, type Ref } from '../model/objects.js'
import {
  worstOf,
  type Progress,
  type TargetReport,
  type Verdict,
  type Verification,
} from '../model/report.js'
import type { Request } from '../model/request.js'
import type { Expectation } from '../model/revisions.js'
import type { Failing } from '../verdict/check.js'
import { Ledger } from '../verdict/ledger.js'
import { aside } from '../verdict/prove.js'
import { childRequest, placed, withChildRows } from './children.js'
import { explain, withRollback } from './ending.js'
import { Leftovers } from './leftovers.js'
import { SharedWorks, type Run } from './run.js'

interface Assignment {
  ref: Ref
  request: Request
  cluster: Cluster
  engine: Engine
  inFleet: boolean
  isChild?: boolean
  expectations?: Expectation[]
  /** The step's own targets, any of which may turn out to be another's child. */
  targets: readonly TargetRun[]
  ancestors?: readonly TargetRun[]
  /** A rollback has its own, since what the deploy has fetched and refreshed is older than a revert. */
  shared?: SharedWorks
}

const NOT_AWAITED = 'not awaited further, as the step had failed.'
const NO_ACCESS =
  'it lives in a cluster that "kubeconfig" has no context for. Add one, or set "recursive: false".'

/** One engine at work on one target: its latest report, its children, and what it leaves behind. */
export class TargetRun {
  readonly done: Promise<Verdict>
  readonly #life: AbortController
  readonly #startedAt: number
  readonly #children = new Map<string, TargetRun>()
  readonly #leftovers: Leftovers
  readonly #hindsight = new Set<string>()
  readonly #ledger = new Ledger()
  #progress: Progress = { changed: false, resources: [], awaiting: [] }
  #end?: Verdict & { at: number }
  #rollBack?: Engine
  readonly #afterwards: Parameters<Task['onVerdict']>[0][] = []
  #rollback?: TargetRun
  #twin?: TargetRun
  #isVerified = false
  #deployed?: Survey

  constructor(
    private readonly run: Run,
    readonly assignment: Assignment,
    private readonly deadline: AbortSignal,
  ) {
    this.#life = lifetime(deadline)
    this.#leftovers = new Leftovers(run, this.label)
    this.#startedAt = run.clock.now()
    // Not before every target is known, since one may turn out to be another's child.
    this.done = Promise.resolve().then(() => this.#execute())
  }

  get label(): string {
    return describe(this.assignment.ref)
  }

  get isRed(): boolean {
    return this.#end !== undefined && this.#end.result !== 'succeeded'
  }

  /** Its resources and its children's. Undefined until all have applied their revisions. */
  get findings(): Finding[] | undefined {
    const own = this.#deployed?.all ?? (this.#end && [])
    const all = [own, ...[...this.#children.values()].map((child) => child.findings)]
    return all.every((it) => it !== undefined) ? all.flat() : undefined
  }

  /** For a check over all targets that is red. Those that are not to blame are no longer awaited. */
  async overrule(
    red: Verdict & Pick<Failing, 'result'>,
    isBlamed: (it: TargetRun) => boolean,
  ): Promise<void> {
    const blamed = isBlamed(this)
    const children = [...this.#children.values()].filter((child) => !this.assignment.targets.includes(child))
    const overruling = children.map((child) => child.overrule(red, isBlamed))
    this.#life.abort(blamed ? new Verbatim(red.message, red.result) : new Refusal(NOT_AWAITED, 'unknown'))
    await Promise.all([this.done, ...overruling])
    if (blamed && !this.isRed) await this.#finish({ ...red, proved: 'applied' })
  }

  report(): TargetReport {
    const { kind, namespace, name } = this.assignment.ref
    const { at, ...verdict } = this.#end ?? {
      result: 'unknown',
      message: '',
      proved: 'nothing',
      at: this.run.clock.now(),
    }
    const children = [...this.#children.values()].map((child) => child.report())
    // A row of a diff is about the child's own object, and not about its verdict.
    const isDiff = this.assignment.request.operation === 'diff'
    return {
      kind,
      namespace,
      name,
      ...verdict,
      ...this.#progress,
      resources: withChildRows(this.#progress.resources, isDiff ? [] : children),
      durationMs: at - this.#startedAt,
      checks: this.#ledger.report,
      children,
      rollback: this.#rollback?.report(),
    }
  }

  async #execute(): Promise<Verdict> {
    const { signal } = this.#life
    let verdict: Verdict
    try {
      verdict = await abortable(this.assignment.engine(this.#task(signal)), signal)
      this.#progress = { ...this.#progress, awaiting: [] }
      if (verdict.result === 'succeeded') verdict = await this.#withChildren(verdict)
    } catch (error) {
      verdict = this.#worstBeside(this.#explain(signal.aborted ? signal.reason : error))
    }
    this.#life.abort(FINISHED)
    if (verdict.result === 'failed' || verdict.result === 'timed-out')
      for (const message of this.#hindsight) this.run.warn(message)
    return this.#finish(verdict)
  }

  /** A green target is no better than the smoke test that follows it. A set's members share its request, and its fate. */
  async answerFor(verification: Verification): Promise<void> {
    const own = this.#end
    if (!own || this.#isVerified || !this.assignment.request.verify) return
    this.#isVerified = true
    await Promise.all([...this.#children.values()].map((child) => child.answerFor(verification)))
    const { result, message } = verification
    const said =
      result === 'succeeded' ? `${own.message} ${message}` : `${this.label} is healthy, but ${message}`
    await this.#finish({ result, proved: own.proved, message: said })
  }

  async #finish(verdict: Verdict): Promise<Verdict> {
    if (verdict.result !== 'cancelled')
      await this.run.afterwards(this.deadline, (signal) =>
        Promise.all(this.#afterwards.map((work) => work(verdict, aside(this.#task(signal))))),
      )
    if (verdict.result !== 'succeeded') await this.#recover(verdict)
    const message = withRollback(verdict.message, this.#rollback?.report())
    this.#end = { ...verdict, message, at: this.run.clock.now() }
    this.run.changed()
    return this.#end
  }

  async #withChildren(own: Verdict): Promise<Verdict> {
    const verdicts = await abortable(
      Promise.all([...this.#children.values()].map(verdictFromAbove)),
      this.#life.signal,
    )
    const result = worstOf(verdicts.map((verdict) => verdict.result))
    const worst = verdicts.find((verdict) => verdict.result === result)
    return worst && result !== 'succeeded' ? worst : own
  }

  /** A member of a set that has failed outranks the deadline that a slower one ran into. */
  #worstBeside(own: Verdict): Verdict {
    const red = [...this.#children.values()].find((child) => child.#end?.result === 'failed')
    return own.result === 'timed-out' && red
      ? { ...own, result: 'failed', message: placed(red.label, red.#end?.message ?? '') }
      : own
  }

  #explain(error: unknown): Verdict {
    const { request, cluster } = this.assignment
    return explain(error, {
      label: this.label,
      ledger: this.#ledger,
      timeout: request.timeout,
      awaited: this.#awaited(new Set()),
      setback: cluster.connection.api.setback ?? this.run.services.argoServer?.client.api.setback,
    })
  }

  #awaited(seen: Set<TargetRun>): string[] {
    if (seen.has(this)) return []
    seen.add(this)
    const ofChildren = [...this.#children.values()].flatMap((child) =>
      child.#awaited(seen).map((it) => `${child.label}: ${it}`),
    )
    return [...this.#progress.awaiting, ...ofChildren]
  }

  async #recover({ result }: Verdict): Promise<void> {
    const { run, assignment } = this
    if (this.#rollBack && (result === 'failed' || result === 'timed-out')) {
      const { signal, release } = run.deadline(assignment.request.timeout, true)
      this.#rollback = new TargetRun(
        run,
        { ...assignment, engine: this.#rollBack, shared: new SharedWorks() },
        signal,
      )
      await this.#rollback.done.finally(release)
    } else if (assignment.request.onCancel === 'terminate') {
      await this.#leftovers.terminate((signal) => this.#task(signal))
    } else if (result !== 'blocked') {
      this.#leftovers.warn()
    }
  }

  #task(signal: AbortSignal): Task {
    const { run, assignment } = this
    const { ref, request, cluster, inFleet, isChild = false, expectations = [] } = assignment
    const { origin, secrets, ancestry, newId } = run.services
    return {
      target: ref,
      request,
      inFleet,
      isChild,
      expectations,
      origin,
      secrets,
      ancestry,
      newId,
      renderer: run.services.renderer,
      pendingMerge: run.services.pendingMerge,
      signal,
      clock: run.clock,
      userRules: run.userRules,
      cluster: cluster.within(signal),
      argoServer:
        cluster.connection === run.services.clusters.home.connection ? run.services.argoServer : undefined,
      wakeup: new Wakeup(run.clock, signal),
      ledger: this.#ledger,
      supplierKinds: run.engines.supplierKinds,
      shared: (work) =>
        (assignment.shared ?? run.shared).get(cluster.connection, work, (target) =>
          aside({ ...this.#task(lifetime(cluster.connection.signal).signal), target }),
        ),
      clusterFor: (destination) => run.services.clusters.forDestination(destination, cluster)?.within(signal),
      log: (line) => run.services.log(`${this.label}: ${line}`),
      warn: (message) => run.warn(message),
      warnIfRed: (message) => this.#hindsight.add(message),
      publish: (progress) => {
        if (signal.aborted) return
        this.#progress = { ...this.#progress, ...progress }
        run.changed()
      },
      followChild: (child, options = {}) => this.#follow(child, options),
      noteLeftover: (leftover) => this.#leftovers.note(leftover),
      noteDeployed: (survey) => {
        if (signal.aborted) return
        this.#deployed = survey
        run.changed()
      },
      report: () => this.report(),
      onFailure: (rollBack) => (this.#rollBack = rollBack),
      onVerdict: (work) => void this.#afterwards.push(work),
    }
  }

  #follow(ref: Ref, options: ChildOptions): Promise<Verdict> | undefined {
    const known = this.#children.get(keyOf(ref))
    if (known || this.#life.signal.aborted) return known && verdictFromAbove(known)
    const child = this.#childFor(ref, options)
    if (!child) return undefined
    this.#children.set(keyOf(ref), child)
    const failFast = ({ result, message }: Verdict): void => {
      if (result === 'failed' || result === 'blocked') this.#life.abort(new Verbatim(message, result))
    }
    if (options.role !== 'awaited' && options.role !== 'member') void verdictFromAbove(child).then(failFast)
    return verdictFromAbove(child)
  }

  #childFor(
    ref: Ref,
    {
      expectations,
      cluster = this.assignment.cluster,
      role,
      engine: own = this.run.engines.for(ref),
    }: ChildOptions,
  ): TargetRun | undefined {
    const { run, assignment } = this
    if (!cluster || (isAbsent(cluster) && familyOf(ref) !== 'argo')) {
      const engine = (): Promise<never> => Promise.reject(new Refusal(NO_ACCESS, 'unknown'))
      return new TargetRun(run, { ...assignment, ref, engine }, this.#life.signal)
    }
    const { targets } = assignment
    const ancestors = [this, ...(assignment.ancestors ?? [])]
    if (ancestors.some((ancestor) => ancestor.#is(ref, cluster))) return undefined
    // A child that is also a target is judged after its own sync, and anew: this parent may have changed it since.
    const twin = targets.find((other) => other.#is(ref, cluster))
    if (twin && twin.#waitsFor(this)) return undefined
    if (twin && role === 'member') return twin
    const engine: Engine = twin ? (task) => twin.done.then(() => own(task)) : own

    const request =
      role === 'member' ? assignment.request : childRequest(assignment.request, run.services.defaults)
    const isChild = role === 'member' ? assignment.isChild : role !== 'staged member'
    const child = new TargetRun(
      run,
      {
        ref,
        request,
        cluster,
        engine,
        inFleet: true,
        isChild,
        expectations,
        targets,
        ancestors,
        shared: assignment.shared,
      },
      this.#life.signal,
    )
    child.#twin = twin
    return child
  }

  #is(ref: Ref, cluster: Cluster): boolean {
    return (
      keyOf(this.assignment.ref) === keyOf(ref) && this.assignment.cluster.connection === cluster.connection
    )
  }

  #waitsFor(other: TargetRun): boolean {
    const awaited = [...this.#children.values(), ...(this.#twin ? [this.#twin] : [])]
    return this === other || awaited.some((it) => it.#waitsFor(other))
  }
}

async function verdictFromAbove(child: TargetRun): Promise<Verdict> {
  const { result, message, proved } = await child.done
  return { result, proved, message: placed(child.label, message) }
}
