import { Refusal } from '../../base/errors.js'
import { sentence } from '../../health/survey.js'
import { conditionOf, isTrue, type KubeObject } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { isCommit, short } from '../../model/revisions.js'
import { followChildren } from '../children.js'
import { awaiting, type Task } from '../task.js'
import { readChain, readDependencies } from './chain.js'
import { Contents } from './contents.js'
import { isAcknowledged } from './handshake.js'
import { awaitedDependencies } from './hold.js'
import type { Link } from './link.js'
import { newestRelease, type FluxObject } from './objects.js'
import { awaitsWorkloads, hasTaken } from './phase.js'
import { byFlux, gapInProof } from './proof.js'
import { Requests } from './requests.js'
import { expectationsOf, liveRevision } from './revisions.js'
import { trackRollout } from './rollout.js'
import { readSettings, settingRefsOf } from './settings.js'
import { isWorkingOnOlder, missedSetting } from './stale-settings.js'
import { Suppliers, type Lag } from './suppliers.js'
import { Upstream } from './upstream.js'

/** `sync`, `wait` and `resume` of a Kustomization or HelmRelease. `prepare` is the first write, if it is not a request. */
export async function reconcile(
  task: Task,
  target: Link,
  prepare?: () => Promise<unknown>,
): Promise<Verdict> {
  const contents = new Contents(task, target)
  // One fetch starts every consumer of a source, so it waits until all of them have noted what they hold.
  const notes = await task.once('flux notes', () =>
    Promise.resolve({ pending: [] as Promise<unknown>[], isClosed: false }),
  )
  const noting = contents.noteBefore()
  const isLate = notes.isClosed || task.isChild
  notes.pending.push(noting.catch(() => {}))
  const beforeFetch = (): Promise<unknown> => Promise.all(notes.pending).then(() => (notes.isClosed = true))

  const lookAround = async (): Promise<Surroundings> => {
    const [chain, dependencies, settings] = await Promise.all([
      readChain(task, target.object),
      readDependencies(task, target),
      readSettings(task, target.object),
      noting,
    ])
    for (const dependency of dependencies) dependency.requireActive(task.isChild)
    const upstream = new Upstream(task, target, chain, () => task.request.withSource, beforeFetch)
    return { upstream, dependencies, settings }
  }
  const supply = async (supplied: readonly KubeObject[]): Promise<Suppliers> => {
    const suppliers = await Suppliers.of(task, target, supplied)
    await suppliers.catchUp(beforeFetch)
    return suppliers
  }
  let around = await lookAround().catch(async (error: unknown) => {
    // The commit may mend the very reference that is broken.
    const isMissingLink = error instanceof Refusal && error.result === 'failed' && !prepare
    if (!isMissingLink || (await supply([])).isEmpty) throw error
    return lookAround()
  })
  task.publish({ previousRevision: liveRevision(contents.first, around.upstream.source) })
  await prepare?.()
  const suppliers = await supply([...around.upstream.objects, ...around.settings])
  if (!suppliers.isEmpty) around = await lookAround()
  const reconciliation = new Reconciliation(task, target, around, suppliers, contents, isLate)
  return task.wakeup.until(() => reconciliation.check())
}

interface Surroundings {
  upstream: Upstream
  dependencies: readonly Link[]
  settings: readonly KubeObject[]
}

class Reconciliation {
  readonly #upstream: Upstream
  readonly #first: FluxObject
  readonly #requests: Requests
  #owesRequest: boolean
  #isSupplied: boolean
  #readAt?: string
  /** A pass with older settings was seen, so its failure is not this run's. */
  #wasQueued = false

  constructor(
    private readonly task: Task,
    private readonly target: Link,
    private readonly around: Surroundings,
    private readonly suppliers: Suppliers,
    private readonly contents: Contents,
    private readonly isLate: boolean,
  ) {
    this.#upstream = around.upstream
    this.#first = contents.first
    this.#requests = new Requests(task, target, contents.first)
    this.#isSupplied = suppliers.isEmpty
    this.#owesRequest = task.request.operation !== 'wait' || task.isChild || this.#hasSettings
  }

  async check(): Promise<Verdict | undefined> {
    const { task, target } = this
    const upstream = this.#upstream
    target.requireActive()
    const awaitedUpstream = await upstream.check()
    if (awaitedUpstream) return awaiting(task, awaitedUpstream)
    const lag = await this.#checkSuppliers()
    if (lag && !lag.holdsOnlyGreen) return awaiting(task, lag.awaited)
    if (this.#owesRequest) await this.#requests.send()
    this.#owesRequest = false
    if (task.request.wait === 'none')
      return succeeded(`${target.label} was asked to reconcile, and "wait" is none.`)

    if (this.#isQueued()) {
      this.contents.track([])
      return awaiting(task, 'Flux (queued behind an attempt with earlier values)')
    }
    const phase = target.phase(upstream.revision)
    if (this.#requests.lostTheirOrders(phase))
      return this.#requests.send().then(() => awaiting(task, 'Flux to take the request'))
    if (phase.is === 'ready') return this.#whileReady(lag)
    if (phase.is === 'failed') return this.#explainFailure(phase.why)
    this.#readAt = undefined
    if (phase.is === 'held') return this.#whileHeld(phase.why)
    return this.#whileWorking(phase.why)
  }

  /** Flux does not notice a change to these, so even a plain wait asks for a pass. */
  get #hasSettings(): boolean {
    return settingRefsOf(this.target.object).length > 0
  }

  /** Once more, since the wanted revision may have come late. What they do after that is a later commit's. */
  async #checkSuppliers(): Promise<Lag | undefined> {
    if (this.#isSupplied) return undefined
    const lag = await this.suppliers.check()
    if (lag) return lag
    this.#isSupplied = true
    await this.target.feed.reread()
    this.around.settings = await readSettings(this.task, this.target.object)
    this.#owesRequest ||= this.#hasSettings
    return undefined
  }

  async #whileReady(lag: Lag | undefined): Promise<Verdict | undefined> {
    const { task, target } = this
    const missed = !target.handshake && (await missedSetting(task, target, this.around.settings))
    if (missed) return awaiting(task, `Flux to read the changed ${missed}`)
    const verdict = await this.#judgeHealth()
    return lag && verdict?.result === 'succeeded' ? awaiting(task, lag.awaited) : verdict
  }

  #isQueued(): boolean {
    const { object, handshake } = this.target
    const isBehind = isWorkingOnOlder(object, this.around.settings)
    this.#wasQueued ||= isBehind
    const isItsFailure =
      conditionOf(object, 'Ready')?.status === 'False' && handshake && !isAcknowledged(handshake, object)
    return isBehind || (this.#wasQueued && Boolean(isItsFailure))
  }

  /** Flux looks at dependencies only every 30 s, so it is asked again as soon as they are ready. */
  async #whileHeld(why: string): Promise<undefined> {
    const { task } = this
    const awaited = awaitedDependencies(task, {
      held: this.target,
      dependencies: this.around.dependencies,
      revision: this.#upstream.revision,
      since: this.#requests.lastSentAt,
    }).map(({ dependency, phase }) => {
      // Its pods tell why sooner than its own timeout does.
      if (phase.is === 'working' && awaitsWorkloads(dependency.object))
        void followChildren(task, [dependency.ref], {})
      return `its dependency ${dependency.label} (${phase.why})`
    })
    if (awaited.length === 0) await this.#requests.nudge()
    return awaiting(task, ...(awaited.length > 0 ? awaited : [`Flux (${why})`]))
  }

  /** Flux's own health check names no cause, and ends only at its timeout. */
  async #whileWorking(why: string): Promise<Verdict | undefined> {
    const { task, contents } = this
    const isApplied = await trackRollout(contents, this.#upstream.revision)
    // At a revision that was already live, the pass that changes the children may be this run's own, yet to come.
    if (isApplied && !hasTaken(this.#first, this.#upstream.revision))
      contents.followChildren(expectationsOf(this.#upstream.source))
    const survey = await contents.monitor.survey(byFlux(contents, false))
    // Helm may retry a failed Job, and reports the outcome itself.
    const failure = survey.that('failed').find(({ certain }) => isApplied || !certain)
    if (failure) await contents.noteChanges()
    contents.publish(survey, isApplied, this.#mayHaveMissed)
    if (failure)
      return { result: 'failed', proved: isApplied ? 'applied' : 'nothing', message: sentence(failure) }
    if (isApplied && survey.failure) return survey.failure
    return awaiting(task, ...survey.awaiting, `Flux (${why})`)
  }

  async #explainFailure(why: string): Promise<Verdict> {
    const { contents, target } = this
    const { object } = target
    const reason = conditionOf(object, 'Ready')?.reason
    const hasRolledOut =
      reason === 'HealthCheckFailed' ||
      (newestRelease(object)?.status === 'failed' && !isTrue(object, 'Remediated'))
    if (object.kind === 'HelmRelease') {
      const startedAt =
        hasRolledOut || reason === 'TestFailed' ? newestRelease(object)?.lastDeployed : undefined
      await Promise.all([hasRolledOut && contents.workloads.watch(), contents.hooks.note(startedAt)])
    }
    contents.track([...contents.hooks.all, ...(hasRolledOut ? [...contents.refs, ...contents.touched] : [])])
    const [survey] = await Promise.all([
      contents.monitor.diagnose(byFlux(contents, false)),
      contents.noteChanges(),
    ])
    contents.publish(survey, hasRolledOut, this.#mayHaveMissed)
    const culprit = [...survey.that('failed'), ...survey.that('awaited')].find(({ diagnosis }) => diagnosis)
    return {
      result: 'failed',
      proved: 'nothing',
      message: `${culprit ? `${sentence(culprit)}. ` : ''}${target.label}: ${why}`,
    }
  }

  async #judgeHealth(): Promise<Verdict | undefined> {
    const { task, target, contents } = this
    const upstream = this.#upstream
    const { object } = target
    const state = JSON.stringify([
      object.status?.lastAppliedRevision,
      newestRelease(object)?.version,
      object.metadata.generation,
    ])
    const revision = liveRevision(object, upstream.source, isCommit(upstream.wanted ?? ''))
    if (this.#readAt !== state) {
      this.#readAt = state
      task.publish({ revision })
      await contents.noteAfter()
      contents.followChildren(expectationsOf(upstream.source))
    }
    const survey = await contents.monitor.survey(byFlux(contents, true))
    contents.publish(survey, true, this.#mayHaveMissed)
    if (contents.blockage) return contents.blockage
    if (task.request.wait === 'applied')
      return succeeded(`${target.label} is applied at ${short(revision)}.`, 'applied')
    if (survey.failure) return survey.failure
    if (survey.awaiting.length > 0) return awaiting(task, ...survey.awaiting)
    const gap = gapInProof(task, contents, survey)
    if (gap) return { result: 'unknown', proved: 'applied', message: `${target.label}: ${gap}` }
    return succeeded(`${target.label} is healthy at ${short(revision)}.`, 'healthy')
  }

  /** A child is first read after its parent's fetch has already started it. */
  get #mayHaveMissed(): boolean {
    return (
      this.isLate && (hasTaken(this.#first, this.#upstream.revision) || isTrue(this.#first, 'Reconciling'))
    )
  }
}
