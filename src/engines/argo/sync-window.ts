import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../http/api-error.js'
import type { KubeObject } from '../../model/objects.js'
import type { OperationState } from './application.js'
import { isParked } from './operation-memory.js'
import type { Started } from './start-operation.js'
import { withdraw } from './terminate.js'
import type { WatchedApp } from './watched-app.js'

type Project = KubeObject<{ syncWindows?: { manualSync?: boolean }[] }>

/**
 * The controller's first pass counts as automated, so a window that allows manual syncs parks the operation too.
 * The message stays until the second pass has applied its first wave.
 */
const PATIENCE_MS = { noManualSync: 0, unknown: 10_000, manualSync: 60_000 }

/** Tells an operation that a sync window holds from one that only looks so. */
export class WindowWatch {
  #giveUpAt?: number
  #isAsking = false

  constructor(
    private readonly app: WatchedApp,
    private readonly own: Started | undefined,
  ) {}

  /** Throws once the operation is certainly held, having withdrawn it if it is this run's. */
  async check(state: OperationState): Promise<void> {
    const { app, own } = this
    if (!isParked(state)) {
      this.#giveUpAt = undefined
      return
    }
    if (this.#giveUpAt === undefined && !this.#isAsking) app.task.wakeup.background(this.#ask())
    if (!app.task.wakeup.reached(this.#giveUpAt ?? app.task.clock.now() + PATIENCE_MS.manualSync)) return
    if (!own) throw new Refusal('a sync window of its project holds the running operation.', 'blocked')
    if (!(await withdraw(app, own.id))) return
    own.ended()
    throw new Refusal(
      "a sync window of its project does not allow a sync now. This run's operation was withdrawn.",
      'blocked',
    )
  }

  async #ask(): Promise<void> {
    const { app } = this
    const { cluster, clock, request, target } = app.task
    this.#isAsking = true
    const namespace = app.now.status?.controllerNamespace ?? target.namespace
    const ref = {
      group: target.group,
      kind: 'AppProject',
      namespace,
      name: app.now.spec.project ?? 'default',
    }
    // The end of a refresh is what starts the second pass.
    const [project] = await Promise.all([
      cluster.get<Project>(ref).catch(tolerate(403)),
      app.refresh({ quietly: true }).catch(tolerate(403)),
    ])
    // A global project can add windows that this one does not show.
    const windows = project?.spec?.syncWindows ?? []
    const sort =
      windows.length === 0
        ? 'unknown'
        : windows.some(({ manualSync }) => manualSync)
          ? 'manualSync'
          : 'noManualSync'
    // Well within the deadline, so that no operation is left parked.
    this.#giveUpAt = clock.now() + Math.min(PATIENCE_MS[sort], request.timeout / 3)
    this.#isAsking = false
  }
}
