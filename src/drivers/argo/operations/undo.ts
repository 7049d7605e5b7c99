import { Refusal } from '../../../base/errors.js'
import { hasOverrides } from '../../../model/goal.js'
import type { Task, UndoTerms, Work } from '../../../target/task.js'
import { exempt, type Outcome } from '../../../verdict/prove.js'
import {
  isMultiSource,
  sameSources,
  sourcesIn,
  sourcesOf,
  type Application,
  type Deployment,
  type Pinned,
} from '../application.js'
import { isSameDeployment } from '../comparison.js'
import { watchOverrides } from '../hidden-changes.js'
import { keyOfState, runIdOf, runUrlOf, stateOfRun } from '../operation-memory.js'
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

  work(terms: UndoTerms): Work | undefined {
    return (this.#started ?? this.#sources) && { start: (task) => this.#run(task, terms) }
  }

  async #run(task: Task, terms: UndoTerms): Promise<Outcome> {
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
    const { history = [], operationState: earlier } = started?.before.status ?? {}
    const synced = app.now.status?.operationState?.syncResult
    const isResumed = started !== undefined && terms.resumes(runUrlOf(earlier?.operation))
    const entry = history.findLast((it) => !isResumed || !isSameDeployment(it, synced))
    if (isResumed && entry) this.#coverEarlierOverrides(app.now, entry)
    await this.#restoreSources(app)
    if (!started) return exempt(`${app.label}: nothing was synced, and its overrides are as before.`)
    if (terms.withWave && entry && isSameDeployment(entry, synced))
      return exempt(`${app.label} had this revision before the step began, and keeps it.`)

    if (!entry) throw new Refusal('nothing had been deployed before.')
    refuseUnderAutoSync(app.now)
    const outcome = await returnTo(app, this.intent, entry, isLatest)
    if (!outcome) throw overtaken
    return outcome
  }

  /** The run that this one resumes has written them, so only the history has what they were. */
  #coverEarlierOverrides(app: Application, entry: Deployment): void {
    const [now, then] = [sourcesOf(app), sourcesIn(entry)]
    if (this.#sources || !this.#app || !hasOverrides(this.#app.task.goal.overrides)) return
    if (now.length !== then.length) return
    const sources = now.map(({ kustomize, helm, ...source }, index) => ({
      ...source,
      kustomize: withList(kustomize, 'images', then[index]?.kustomize?.images),
      helm: withList(helm, 'parameters', then[index]?.helm?.parameters),
    }))
    this.coverOverrides(isMultiSource(app) ? { sources } : { source: sources[0] }, app.spec)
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

/** Undefined if nothing is left of the options. */
function withList<T extends object>(
  options: T | undefined,
  key: keyof T & string,
  list: unknown,
): T | undefined {
  const entries = Object.entries({ ...options, [key]: list }).filter(([, value]) => value !== undefined)
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined
}
