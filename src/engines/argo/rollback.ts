import { Refusal } from '../../base/errors.js'
import { succeeded, type HistoryEntry, type Verdict } from '../../model/report.js'
import { sameRevision, short } from '../../model/revisions.js'
import type { Task } from '../task.js'
import {
  isAutomated,
  revisionsIn,
  sameSources,
  sourcesIn,
  sourcesOf,
  type Application,
  type Deployment,
  type Operation,
  type Pinned,
} from './application.js'
import { sameRevisions } from './comparison.js'
import { isDryRun, runIdOf } from './operation-memory.js'
import { runOperation } from './own-sync.js'
import { syncOptionsFor, takeTurn, type Started } from './start-operation.js'
import { terminate } from './terminate.js'
import { watchApplication, WatchedApp } from './watched-app.js'

export async function rollback(app: WatchedApp): Promise<Verdict> {
  for (;;) {
    refuseUnderAutoSync(app.now)
    chooseEntry(app)
    await takeTurn(app)
    const entry = chooseEntry(app)
    const verdict = await returnTo(
      app,
      entry,
      (current) => !isAutomated(current) && chooseEntry(app).id === entry.id,
    )
    if (verdict) return verdict
  }
}

function refuseUnderAutoSync(app: Application): void {
  if (isAutomated(app))
    throw new Refusal('auto-sync would undo a rollback. Run "suspend" first, or revert the commit.')
}

function chooseEntry(app: WatchedApp): Deployment {
  const { history = [], operationState: state } = app.now.status ?? {}
  const { rollbackTo } = app.task.request
  // A sync that failed is not in the history, but it is what a rollback leaves.
  const current = state?.syncResult && !isDryRun(state) ? state.syncResult : history.at(-1)
  const entry = history.findLast((it) => {
    if ('id' in rollbackTo) return (it.id ?? 0) === rollbackTo.id
    if ('revision' in rollbackTo)
      return revisionsIn(it).some((revision) => sameRevision(revision, rollbackTo.revision))
    return !isSameDeployment(it, current)
  })
  if (entry) return entry
  const known =
    history.map((it) => `id:${it.id ?? 0} (${short(app.show(revisionsIn(it)))})`).join(', ') || 'nothing'
  throw new Refusal(
    `its history has no ${'previous' in rollbackTo ? 'earlier, different' : 'such'} deployment. It holds ${known}.`,
  )
}

function isSameDeployment(a: Pinned, b: Pinned | undefined): boolean {
  return sameRevisions(revisionsIn(a), revisionsIn(b)) && sameSources(sourcesIn(a), sourcesIn(b))
}

async function returnTo(
  app: WatchedApp,
  entry: Deployment,
  isStillRight: (current: Application) => boolean,
): Promise<Verdict | undefined> {
  const { prune, dryRun, force, syncOptions } = app.task.request
  const id = entry.id ?? 0
  if (sourcesIn(entry).length === 0)
    throw new Refusal(
      `history entry ${id} records no source, so it cannot be rolled back to. Sync its revision instead.`,
    )
  const pinned = entry.sources?.length
    ? { revisions: entry.revisions, sources: entry.sources }
    : { revision: entry.revision, source: entry.source }
  const operation = (current: Application): Operation => ({
    sync: {
      ...pinned,
      prune,
      dryRun,
      syncOptions: syncOptionsFor(current, syncOptions),
      syncStrategy: { apply: { force } },
    },
  })
  const verdict = await runOperation(app, (current) =>
    isStillRight(current) ? operation(current) : undefined,
  )
  if (verdict?.result !== 'succeeded' || verdict.proved === 'nothing') return verdict
  if (!sameSources(sourcesIn(entry), sourcesOf(app.now)) && !app.now.spec.sourceHydrator)
    app.task.warn(`${app.label}: its spec keeps its own source and overrides, which the next sync deploys.`)
  return {
    ...verdict,
    message: `${app.label} was rolled back to ${short(app.show(revisionsIn(entry)))} (history id ${id}), and is ${verdict.proved}.`,
  }
}

/** Under `rollback-on-failure`, remembers what a sync changed and how to take it back. */
export class Undo {
  #started?: Started
  #sources?: { before: Pinned; after: Pinned }

  constructor(private readonly app: WatchedApp) {}

  coverOverrides(before: Pinned, after: Pinned): void {
    this.#sources = { before: this.#sources?.before ?? before, after }
    this.#arm()
  }

  coverOperation(started: Started): void {
    this.#started = started
    this.#arm()
  }

  #arm(): void {
    if (this.app.task.request.rollbackOnFailure) this.app.task.onFailure((task) => this.#run(task))
  }

  async #run(task: Task): Promise<Verdict> {
    const feed = await watchApplication(task)
    await feed.reread()
    // The rollback covers all resources, whichever the sync selected.
    const app = new WatchedApp(
      { ...task, request: { ...task.request, operation: 'rollback', resources: [] } },
      feed,
    )
    const started = this.#started
    const isLatest = ({ operation, status }: Application): boolean =>
      runIdOf(operation ?? status?.operationState?.operation) === started?.id
    const overtaken = new Refusal("another operation has followed this run's, so it was left alone.")
    if (started && !isLatest(app.now)) throw overtaken
    if (started) await terminate(app, started.id).then(started.ended)
    await this.#restoreSources(app)
    if (!started) return succeeded(`${app.label}: nothing was synced, and its overrides are as before.`)

    const entry = started.before.status?.history?.at(-1)
    if (!entry) throw new Refusal('nothing had been deployed before.')
    refuseUnderAutoSync(app.now)
    const verdict = await returnTo(app, entry, isLatest)
    if (!verdict) throw overtaken
    return verdict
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

export function historyOf(app: WatchedApp): HistoryEntry[] {
  const history = app.existing.status?.history ?? []
  return history.map((entry, index) => {
    const isReturn = index > 0 && !isSameDeployment(entry, history[index - 1])
    const earlier = isReturn
      ? history.slice(0, index).findLast((it) => isSameDeployment(entry, it))
      : undefined
    return {
      id: entry.id ?? 0,
      revision: app.show(revisionsIn(entry)) ?? '',
      deployedAt: entry.deployedAt,
      by: entry.initiatedBy?.automated ? 'auto-sync' : entry.initiatedBy?.username,
      rollbackTo: earlier && (earlier.id ?? 0),
    }
  })
}
