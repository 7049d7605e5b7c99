import { Refusal } from '../../../base/errors.js'
import type { Task, Work } from '../../../target/task.js'
import { exempt, type Outcome } from '../../../verdict/prove.js'
import { sameSources, sourcesIn, type Application, type Pinned } from '../application.js'
import { watchOverrides } from '../hidden-changes.js'
import { keyOfState, runIdOf, stateOfRun } from '../operation-memory.js'
import type { OperationIntent } from '../orders.js'
import type { Started } from '../waits/operation.js'
import { WatchedApp, watchObject } from '../watched-app.js'
import { refuseUnderAutoSync, returnTo } from './rollback.js'

/** Remembers what a sync changed and how to take it back. */
export class Undo {
  #started?: Started
  #sources?: { before: Pinned; after: Pinned }

  #app?: WatchedApp

  constructor(private readonly intent: OperationIntent) {}

  watch(app: WatchedApp): void {
    this.#app = app
  }

  readonly coverOverrides = (before: Pinned, after: Pinned): void => {
    this.#sources = { before: this.#sources?.before ?? before, after }
  }

  readonly coverOperation = (started: Started): void => {
    this.#started = started
  }

  work(): Work | undefined {
    return (this.#started ?? this.#sources) && { start: (task) => this.#run(task) }
  }

  async #run(task: Task): Promise<Outcome> {
    const feed = await watchObject(task)
    await feed.reread()
    // The rollback covers all resources, whichever the sync selected.
    const app = new WatchedApp({ ...task, goal: { ...task.goal, resources: [] } }, feed)
    await watchOverrides(app)
    const started = this.#started
    const isLatest = (current: Application): boolean => this.#isLatest(current)
    const overtaken = new Refusal("another operation has followed this run's, so it was left alone.")
    if (started && !isLatest(app.now)) throw overtaken
    if (started) await app.terminate(started.id).then(started.ended)
    await this.#restoreSources(app)
    if (!started) return exempt(`${app.label}: nothing was synced, and its overrides are as before.`)

    const entry = started.before.status?.history?.at(-1)
    if (!entry) throw new Refusal('nothing had been deployed before.')
    refuseUnderAutoSync(app.now)
    const outcome = await returnTo(app, this.intent, entry, isLatest)
    if (!outcome) throw overtaken
    return outcome
  }

  #isLatest({ operation, status }: Application): boolean {
    const id = this.#started?.id ?? ''
    const [state, own] = [status?.operationState, this.#app && stateOfRun(this.#app.memory, id)]
    if (operation || !state || !own) return runIdOf(operation ?? state?.operation) === id
    return keyOfState(state) === keyOfState(own)
  }

  async #restoreSources({ feed }: WatchedApp): Promise<void> {
    const { before, after } = this.#sources ?? {}
    if (!before) return
    const [source] = sourcesIn(before)
    // A merge patch keeps what it does not name.
    const kustomize = source?.kustomize ? { images: null, ...source.kustomize } : null
    const helm = source?.helm ? { parameters: null, ...source.helm } : null
    const spec = before.sources?.length ? { sources: before.sources } : { source: { kustomize, helm } }
    await feed.update((current) =>
      sameSources(sourcesIn(current?.spec), sourcesIn(after)) ? { spec } : undefined,
    )
  }
}
