import { noop } from 'es-toolkit/function'
import { once } from 'node:events'
import type { Applications } from '../clients/argocd/applications.js'
import { sleep, type Clock } from '../base/clock.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import type { Secrets } from '../base/secrets.js'
import type { Engine, Leftover, SharedWork, SupplierKind, Task } from '../target/task.js'
import type { UserRules } from '../health/rules/user-rules.js'
import type { Connection } from '../clients/kube/cluster.js'
import type { Git } from '../clients/git/git.js'
import type { Clusters } from '../clients/kube/clusters.js'
import type { Kind, Ref } from '../model/objects.js'
import type { Request } from '../model/request.js'
import type { Ancestry, Origin } from '../model/revisions.js'
import type { Renderer } from '../render/renderer.js'

/** What the host, an action or a command, gives to a run. */
export interface Services {
  clusters: Pick<Clusters, 'home' | 'forDestination'>
  /** The Argo CD that runs in the home cluster. */
  argoServer?: Applications
  clock: Clock
  /** Aborts when the job is cancelled. */
  cancelled: AbortSignal
  origin: Origin
  /** The request of a step that sets no input. */
  defaults: Request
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

export interface Engines {
  for(kind: Kind): Engine
  supplierKinds: readonly SupplierKind[]
  endLeftover(task: Task, leftover: Leftover): Promise<void>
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

const AFTERWARDS_MS = 10_000
const PAST_DEADLINE_MS = 2_500

/** What the targets of one step share. */
export class Run {
  readonly warnings = new Set<string>()
  readonly clock: Clock
  userRules: UserRules = () => undefined
  readonly shared = new SharedWorks()
  readonly #listeners: (() => void)[] = []
  readonly #leftovers = new Set<Leftover>()

  constructor(
    readonly services: Services,
    readonly engines: Engines,
  ) {
    this.clock = services.clock
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener)
  }

  changed(): void {
    for (const listener of this.#listeners) listener()
  }

  warn(message: string): void {
    this.warnings.add(message)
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
