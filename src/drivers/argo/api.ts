import type { Refusal } from '../../base/errors.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Feed, WritableSource } from '../../clients/kube/feed.js'
import type { Consent } from '../../deletion/door.js'
import type { Destination } from '../../diff/sides.js'
import type { ResourceReader } from '../../health/resource-reader.js'
import type { Kind, KubeObject, Ref, Scope } from '../../model/objects.js'
import type { Placement } from '../../target/target.js'
import type { Reach, Task } from '../../target/task.js'
import { pending, type Ask } from '../../verdict/check.js'
import { aside, establish } from '../../verdict/prove.js'
import type { Application, Operation, OperationState } from './application.js'
import { reconciled } from './gates/reconciled.js'
import type { KnownCluster } from './known-clusters.js'
import { isRefreshing } from './marks.js'
import type { ArgoSettings } from './settings.js'
import type { SyncWindows } from './windows.js'

export interface RefreshOptions {
  hard?: boolean
  hydrate?: 'normal' | 'hard'
}

export type Order = Operation & {
  /** There for a rollback. */
  historyId?: number
  /** The step has asked for `force` or `sync-options`, which a rollback through the server cannot take. */
  hasOwnOptions?: boolean
}

/**
 * The port to Argo CD, for one target. Writes are intents, and leave what they bring about in the feed.
 * A refusal for lack of a right is an `ApiError` with status 403.
 */
export interface ArgoApi extends WritableSource {
  /** What it takes to refresh an ApplicationSet. */
  readonly setPermission: string
  serves(kind: Kind): Promise<boolean>
  /** At least their metadata, unless `isWhole`. */
  list(scope: Scope, isWhole?: boolean): Promise<KubeObject[]>
  /** Whether an empty list of ApplicationSets means that there are none. */
  seesEverySet(): Promise<boolean>
  /** Says that it does not exist, with any near match. If it `mustBeSure`, it throws where the object may only be hidden. */
  missing(ref: Ref, mustBeSure?: boolean): Promise<Refusal>
  /** Undefined if its destination is out of reach. */
  resourcesOf(app: Application): ResourceReader | undefined
  /** Ends after a comparison that began after this call. */
  refresh(feed: Feed<Application>, options: RefreshOptions): Promise<void>
  /** Gets the controller to notice a request that it may have missed. */
  remind(ref: Ref): Promise<unknown>
  /** `build` is shown the newest version, and may decline. Gives whether the operation is known to have been taken. */
  start(feed: Feed<Application>, build: (current: Application) => Order | undefined): Promise<boolean>
  /** Puts back the state that the dry run `over` has replaced. Absent where the status cannot be written. */
  restore?(feed: Feed<Application>, over: OperationState, state: OperationState | undefined): Promise<unknown>
  /** Whether these credentials may annotate it. */
  mayAnnotate(app: Application): Promise<boolean>
  /** One try at ending the operation that is there, if it `isTheOne`. `mayRemove` one that the controller has not picked up. */
  terminate(
    feed: Feed<Application>,
    isTheOne: (app: Application) => boolean,
    mayRemove: boolean,
  ): Promise<unknown>
  /** Whether its project's sync windows let a manual sync through. Undefined if that cannot be seen. */
  allowsManualSync(app: Application): Promise<boolean | undefined>
  /** Undefined if its project may not be read. */
  syncWindows(app: Application): Promise<SyncWindows | undefined>
  /** Whether these credentials may start a sync. */
  maySync(app: Application): Promise<boolean>
  settings(app: Application): Promise<ArgoSettings>
  /** For a diff. `cluster` is where it deploys to, if the kubeconfig reaches that. */
  destinationOf(live: Application | undefined, cluster: Cluster | undefined): Promise<Destination>
  /** Has the repo-server render the live Application at a revision for each source. A Secret's values are masked. */
  manifests?: (
    app: Application,
    revisions: readonly string[],
    options?: { noCache: boolean },
  ) => Promise<KubeObject[]>
  /** The clusters that a set's generator chooses from. */
  clusters(set: KubeObject): Promise<KnownCluster[]>
  /** Has Argo CD generate a set's Applications, and store nothing. */
  generate?: (set: KubeObject) => Promise<KubeObject[]>
  delete(feed: Feed<Application>, consent: Consent): Promise<void>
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

export function placementOf(
  task: Pick<Reach, 'clusterFor'>,
  { spec: { destination } }: Application,
): Placement {
  const cluster = task.clusterFor(destination)
  return { id: cluster?.id ?? destination.server ?? destination.name ?? '', cluster }
}
