import type { Clock } from '../base/clock.js'
import type { Secrets } from '../base/secrets.js'
import type { Wakeup } from '../base/wakeup.js'
import type { Cluster } from '../kube/cluster.js'
import type { Ref } from '../model/objects.js'
import type { Progress, Verdict } from '../model/report.js'
import type { Request } from '../model/request.js'
import type { Ancestry, Expectation, Origin } from '../model/revisions.js'

/** Something that keeps running in the cluster if the step ends first. Plain data, so a post step can end it. */
export type Leftover = { type: 'operation'; ref: Ref; id: string } | { type: 'hook'; ref: Ref; uid: string }

export interface ChildOptions {
  expectations?: Expectation[]
  /** Where the child lives, if not beside its parent. Null: in a cluster out of reach. */
  cluster?: Cluster | null
  /**
   * Without a role, a child is only waited for, and its failure stops its parent at once.
   * `awaited`: the engine acts on the verdict itself.
   * `member`: an ApplicationSet's Application, which gets the parent's own operation.
   * `staged member`: one that the set itself syncs when its turn comes, and whose failure holds up the rest.
   */
  role?: 'awaited' | 'member' | 'staged member'
}

/** All that an engine is given. */
export interface Task {
  readonly target: Ref
  readonly request: Request
  readonly cluster: Cluster
  readonly clock: Clock
  readonly signal: AbortSignal
  readonly wakeup: Wakeup
  readonly origin: Origin
  readonly secrets: Secrets
  readonly ancestry: Ancestry
  /** Whether other targets are likely to watch the same kind and namespace. */
  readonly inFleet: boolean
  /** Children are refreshed and awaited, but never synced. */
  readonly isChild: boolean
  readonly expectations: readonly Expectation[]
  /** For work that several targets need and that must happen once, such as fetching a source. */
  once<T>(key: string, work: () => Promise<T>): Promise<T>
  clusterFor(destination: { server?: string; name?: string }): Cluster | undefined
  newId(): string
  readonly log: (line: string) => void
  readonly warn: (message: string) => void
  publish(progress: Partial<Progress>): void
  /** The target then ends only after the child, and fails with it. Asking again starts nothing. Undefined for a cycle. */
  followChild(ref: Ref, options?: ChildOptions): Promise<Verdict> | undefined
  /** Returns a function to call once the leftover has ended by itself. */
  noteLeftover(leftover: Leftover): () => void
  /** Runs with a deadline of its own if the target fails or times out. */
  onFailure(rollBack: Engine): void
}

export type Engine = (task: Task) => Promise<Verdict>

/** Publishes what the task now waits for. Gives undefined, so that a check can return it to keep waiting. */
export function awaiting(task: Task, ...things: string[]): undefined {
  task.publish({ awaiting: things })
  return undefined
}
