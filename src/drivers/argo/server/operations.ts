import type { Applications } from '../../../clients/argocd/applications.js'
import type { Call } from '../../../clients/argocd/client.js'
import { Refusal } from '../../../base/errors.js'
import { hasStatus, tolerate } from '../../../clients/http/api-error.js'
import type { Feed } from '../../../clients/kube/feed.js'
import type { Ref } from '../../../model/objects.js'
import { isFullCommit, short } from '../../../model/revisions.js'
import type { Task } from '../../../target/task.js'
import type { Order } from '../api.js'
import { isAutomated, isMultiSource, revisionsIn, tipOf, type Application } from '../application.js'
import { sameRevisions } from '../comparison.js'
import { ASKED, hasEnded, isParked, runIdOf } from '../operation-memory.js'
import { outcomeOfRequest, rollbackMarker } from './recognise.js'
import { sourcePins } from './source-pins.js'
import type { SyncWindow } from '../windows.js'

/** What the server says when the Application is no longer as it was read. */
const OVERTAKEN = /another operation is already in progress|application is deleting/

/** Starts and ends operations. None of these calls is safe to repeat, or can name the version that it is meant for. */
export class Operations {
  constructor(
    private readonly task: Task,
    private readonly applications: Applications,
  ) {}

  async start(feed: Feed<Application>, build: (current: Application) => Order | undefined): Promise<boolean> {
    await this.applications.catchUp(feed)
    const before = feed.current
    const order = before && build(before)
    if (!order) return false
    try {
      await (order.historyId === undefined
        ? this.#sync(feed, before, order)
        : this.#rollBack(feed, before, order))
      return true
    } catch (error) {
      if (hasStatus(error, 403) && /blocked by sync window/.test(error.message))
        throw new Refusal('a sync window of its project does not allow a sync now.', 'blocked')
      if (!hasStatus(error, 404) && !(hasStatus(error, 400) && OVERTAKEN.test(error.message))) throw error
      await feed.reread()
      return false
    }
  }

  async terminate(feed: Feed<Application>, isTheOne: (app: Application) => boolean): Promise<false> {
    const { applications, task } = this
    const app = feed.current
    const state = app?.status?.operationState
    if (!app || !isTheOne(app) || !state || hasEnded(state)) return false
    if (!app.operation) {
      throw new Refusal(
        "it shows a Running state with no operation behind it, which Argo CD's server cannot close. The next sync replaces it.",
      )
    }
    if (state.phase === 'Terminating') {
      if (isParked(state) && !(await this.windowsOf(feed.ref)).canSync)
        throw new Refusal(
          'a sync window of its project holds the operation, which will end when the window opens.',
          'blocked',
        )
      return false
    }
    const isOver = async (): Promise<object | undefined> => {
      await feed.reread()
      const { current } = feed
      return current && isTheOne(current) && current.status?.operationState?.phase === 'Running'
        ? undefined
        : {}
    }
    // This ends an operation, and deletes no object.
    const call = await applications.about(feed.ref, 'sync', { method: 'DELETE', path: '/operation' })
    if (!(await isOver()))
      await applications.client.callOnce(call, task.signal, isOver).catch(tolerate(400, 404))
    await feed.reread()
    return false
  }

  async windowsOf(app: Ref): Promise<{
    canSync: boolean
    assignedWindows?: SyncWindow[] | null
    activeWindows?: SyncWindow[] | null
  }> {
    const call = await this.applications.about(app, 'get', { path: '/syncwindows' })
    return this.applications.client.call(call, this.task.signal)
  }

  async #sync(feed: Feed<Application>, before: Application, order: Order): Promise<void> {
    const { prune, dryRun, syncStrategy: strategy, syncOptions: items, resources } = order.sync ?? {}
    const revisions = revisionsIn(order.sync)
    const asked = revisions.every(isFullCommit) ? [] : [{ name: ASKED, value: revisions.join('\n') }]
    const body = {
      prune,
      dryRun,
      strategy,
      resources,
      syncOptions: { items },
      infos: [...(order.info ?? []), ...asked],
      retryStrategy: order.retry ?? {},
    }
    const send = (pin: object = {}): Promise<Application> =>
      this.#send(feed, before, order, { path: '/sync', body: { ...body, ...pin } })

    const sendPinned = async (): Promise<Application> =>
      send(
        isMultiSource(before)
          ? sourcePins(await this.applications.version(), before, revisions)
          : { revision: revisions[0] },
      )
    const unlessAtTip = (error: unknown): Promise<Application> => {
      const needsOverride = hasStatus(error, 403) && error.message.includes(', override, ')
      if (!needsOverride || !sameRevisions(revisions, tipOf(before))) throw error
      return send()
    }

    // The server refuses even the tip's own commit under auto-sync, and may want the right "override" for it.
    const { operation, status } = await (isAutomated(before) && !dryRun
      ? send()
      : sendPinned().catch(unlessAtTip))
    const taken = revisionsIn((operation ?? status?.operationState?.operation)?.sync)
    const hasMoved = revisions.some(
      (it, index) => isFullCommit(it) && !sameRevisions([it], taken.slice(index, index + 1)),
    )
    if (this.task.goal.revisions.length > 0 && hasMoved) {
      const moved = `its branch moved just as the sync began, so Argo CD deploys ${short(taken.join(', '))}`
      throw new Refusal(`${moved} in place of ${short(revisions.join(', '))}.`, 'unknown')
    }
  }

  async #rollBack(feed: Feed<Application>, before: Application, order: Order): Promise<void> {
    if (order.hasOwnOptions)
      this.task.warn('Argo CD\'s server rolls back without "force" and "sync-options".')
    this.applications.amend(feed.ref, rollbackMarker(before, order))
    const { prune, dryRun } = order.sync ?? {}
    await this.#send(feed, before, order, { path: '/rollback', body: { id: order.historyId, prune, dryRun } })
  }

  async #send(
    feed: Feed<Application>,
    before: Application,
    order: Order,
    goal: Partial<Call>,
  ): Promise<Application> {
    const { applications, task } = this
    let landed: Application | undefined
    feed.observe((app) => {
      if (outcomeOfRequest(runIdOf(order), before, app) === 'landed') landed ??= app
    })
    const afterSilence = async (): Promise<Application | undefined> => {
      await feed.reread()
      if (landed || !feed.current || outcomeOfRequest(runIdOf(order), before, feed.current) === 'unsent')
        return landed
      throw new Refusal(
        "the server's reply was lost, and another operation has hidden whether this run's was started.",
        'unknown',
      )
    }
    const call = await applications.about(feed.ref, 'sync', { ...goal, method: 'POST' })
    const answer = applications.accept(await applications.client.callOnce(call, task.signal, afterSilence))
    feed.accept(answer)
    return answer
  }
}
