import { once } from 'node:events'
import { noop } from 'es-toolkit/function'
import { pick } from 'es-toolkit/object'
import { sleep, type Clock } from '../base/clock.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import type { Secrets } from '../base/secrets.js'
import { Wakeup } from '../base/wakeup.js'
import type { Git } from '../clients/git/git.js'
import type { Cluster, Connection } from '../clients/kube/cluster.js'
import type { UserRules } from '../health/rules/user-rules.js'
import { describe, groupKind, identityOf, type Ref } from '../model/objects.js'
import type { Ancestry, Origin } from '../model/revisions.js'
import type { Renderer } from '../render/renderer.js'
import type { Leftover, Lineage, SharedWork, Task } from '../target/task.js'
import { Ledger } from '../verdict/ledger.js'
import { DRIVERS } from './drivers.js'
import { Met } from './idle-rules.js'
import type { Sites } from './sites.js'

/** What the host, an action or a command, gives to a run. */
export interface Services {
  sites: Sites

  clock: Clock
  /** Aborts when the job is cancelled. */
  cancelled: AbortSignal
  origin: Origin

  secrets: Secrets
  git: Git
  renderer: Renderer
  ancestry: Ancestry
  pendingMerge: Task['pendingMerge']
  newId: () => string
  log: (line: string) => void
  /** Keeps them where a post step finds them. */
  saveLeftovers: (leftovers: Leftover[]) => void
}

/** One instance of each shared work for each cluster. */
export class SharedWorks {
  readonly #instances = new Map<Connection, Map<unknown, unknown>>()

  get<T>(connection: Connection, work: SharedWork<T>, taskFor: (target: Ref) => Task): T {
    const instances = this.#instances.get(connection) ?? new Map<unknown, unknown>()
    this.#instances.set(connection, instances.set(work, instances.get(work) ?? new work(taskFor)))
    return instances.get(work) as T
  }
}

/** What a task inherits from the target that it is made for. */
export interface TaskTerms extends Omit<Lineage, 'followChild'> {
  /** An undo has its own, since what the deploy has fetched and refreshed is older than a revert. */
  shared: SharedWorks
}

const AFTERWARDS_MS = 10_000
const PAST_DEADLINE_MS = 2_500

/** What the targets of one step share. */
export class Run {
  readonly warnings = new Set<string>()
  readonly unchecked = new Set<string>()
  readonly clock: Clock
  userRules: UserRules = () => undefined
  readonly met = new Met()
  readonly shared = new SharedWorks()
  readonly #listeners = new Set<() => void>()
  readonly #leftovers = new Set<Leftover>()

  constructor(readonly services: Services) {
    this.clock = services.clock
  }

  /** Gives what ends the listening. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  changed(): void {
    for (const listener of this.#listeners) listener()
  }

  warn(message: string): void {
    this.warnings.add(message)
  }

  /** A task that reports to nobody. A target's run adds its report and its children. */
  task(ref: Ref, cluster: Cluster, terms: TaskTerms, signal: AbortSignal): Task {
    const { services, clock } = this
    const { sites } = services
    const site = sites.of(cluster)
    const target = site?.place ? { ...ref, place: site.place } : ref
    const unowned = (): never => {
      throw new Error(`${describe(target)} is no target of this step.`)
    }
    return {
      ...pick(services, ['origin', 'secrets', 'ancestry', 'newId', 'renderer', 'pendingMerge']),
      ...terms,
      target,
      signal,
      clock,
      drivers: DRIVERS,
      userRules: (kind) => {
        this.met.kinds.set(groupKind(kind), kind)
        return this.userRules(kind)
      },
      cluster: cluster.within(signal),
      argoServer: site?.argoServer,
      places: sites.chosen.map(({ place }) => place),
      wakeup: new Wakeup(clock, signal),
      ledger: new Ledger(),
      clusterFor: (destination) => {
        const there = sites.forDestination(destination, cluster)
        this.met.clusters.add(there)
        return there?.within(signal)
      },
      beside: (other, there = sites.at(other.place)?.cluster ?? cluster) =>
        this.task(identityOf(other), there, terms, signal),
      shared: (work) =>
        terms.shared.get(cluster.connection, work, (other) =>
          this.task(other, cluster, terms, lifetime(cluster.connection.signal).signal),
        ),
      log: (line) => services.log(`${describe(target)}: ${line}`),
      warn: (message) => this.warn(message),
      noteUnchecked: (message) => void this.unchecked.add(message),
      warnIfRed: noop,
      publish: noop,
      noteDeployed: noop,
      followChild: unowned,
      noteLeftover: unowned,
      report: unowned,
      onVerdict: unowned,
    }
  }

  /** Cleanup after a cancel needs a deadline that the cancel has not already ended. */
  deadline(ms: number, endsOnCancel: boolean): { signal: AbortSignal; release: () => void } {
    const life = lifetime()
    const { cancelled } = this.services
    const cancel = (): void => life.abort(new Interruption('cancelled'))
    if (endsOnCancel && cancelled.aborted) cancel()
    if (endsOnCancel) cancelled.addEventListener('abort', cancel)
    return {
      signal: life.signal,
      release: this.clock.after(ms, () => life.abort(new Interruption('timed-out'))),
    }
  }

  /** For what follows a verdict. A timeout is a verdict too, so it may outlast the `deadline`, but only just. */
  async afterwards(deadline: AbortSignal, work: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    const { signal, release } = this.deadline(AFTERWARDS_MS, true)
    const life = lifetime(signal)
    const passed = deadline.aborted ? Promise.resolve() : once(deadline, 'abort', { signal: life.signal })
    void passed
      .then(() => sleep(this.clock, PAST_DEADLINE_MS, life.signal))
      .then(() => life.abort(new Interruption('timed-out')), noop)
    await work(life.signal).finally(release)
    life.abort(FINISHED)
  }

  noteLeftover(leftover: Leftover): void {
    this.#leftovers.add(leftover)
    this.services.saveLeftovers([...this.#leftovers])
  }

  forgetLeftover(leftover: Leftover): void {
    if (this.#leftovers.delete(leftover)) this.services.saveLeftovers([...this.#leftovers])
  }
}

/** Why a deadline or a cancelled job ended a run. */
export class Interruption extends Error {
  constructor(readonly result: 'timed-out' | 'cancelled') {
    super(result)
  }
}
