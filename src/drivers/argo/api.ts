import type { Refusal } from '../../base/errors.js'
import type { ResourceReader } from '../../health/resource-reader.js'
import type { Feed, WritableSource } from '../../clients/kube/feed.js'
import type { Kind, KubeObject, Ref, Scope } from '../../model/objects.js'
import type { Request } from '../../model/request.js'
import { pending, type Ask } from '../../verdict/check.js'
import { aside, establish } from '../../verdict/prove.js'
import type { Task } from '../../target/task.js'
import type { Application, Operation } from './application.js'
import { reconciled } from './gates/reconciled.js'
import { isRefreshing } from './marks.js'

export interface RefreshOptions {
  hard?: boolean
  hydrate?: 'normal' | 'hard'
}

/** `historyId` is there for a rollback. */
export type Order = Operation & { historyId?: number }

/**
 * The port to Argo CD, for one target. Writes are intents, and leave what they bring about in the feed.
 * A refusal for lack of a right is an `ApiError` with status 403.
 */
export interface ArgoApi extends WritableSource {
  /** What it takes to refresh an ApplicationSet. */
  readonly setPermission: string
  serves(kind: Kind): Promise<boolean>
  /** At least their metadata. */
  list(scope: Scope): Promise<KubeObject[]>
  /** Says that it does not exist, with any near match. */
  missing(ref: Ref): Promise<Refusal>
  /** Undefined if its destination is out of reach. */
  resourcesOf(app: Application): ResourceReader | undefined
  /** Ends after a comparison that began after this call. */
  refresh(feed: Feed<Application>, options: RefreshOptions): Promise<void>
  /** Gets the controller to notice a request that it may have missed. */
  remind(ref: Ref): Promise<unknown>
  /** `build` is shown the newest version, and may decline. Gives whether the operation is known to have been taken. */
  start(feed: Feed<Application>, build: (current: Application) => Order | undefined): Promise<boolean>
  /** One try at ending the operation that is there, if it `isTheOne`. `mayRemove` one that the controller has not picked up. */
  terminate(
    feed: Feed<Application>,
    isTheOne: (app: Application) => boolean,
    mayRemove: boolean,
  ): Promise<unknown>
  /** Whether its project's sync windows let a manual sync through. Undefined if that cannot be seen. */
  allowsManualSync(app: Application): Promise<boolean | undefined>
  /** The kinds that its settings have a health check for. It does not publish those that are built in. */
  healthChecks(app: Application): Promise<(kind: Kind) => boolean>
  delete(feed: Feed<Application>, cascade: Request['cascade']): Promise<void>
}

/** How long the controller may be silent before it has probably missed something. A fleet keeps it busy for longer. */
export function patienceOf({ inFleet }: { inFleet: boolean }): number {
  return inFleet ? 15_000 : 3_000
}

/** The pauses double, since the controller may just be busy. */
export function reminderOf(task: Pick<Task, 'inFleet'>, argo: ArgoApi, ref: Ref): Ask {
  return { name: 'remind', send: () => argo.remind(ref), afterMs: patienceOf(task), backoff: 2 }
}

/** Waits until no request to refresh is open. */
export function untilRefreshed(task: Task, argo: ArgoApi, feed: Feed<Application>): Promise<void> {
  const ask = reminderOf(task, argo, feed.ref)
  return establish(aside(task), [
    () => reconciled({ app: feed.current }),
    () => (isRefreshing(feed.current) ? [pending('it is refreshed', 'Argo CD', { ask })] : []),
  ])
}
