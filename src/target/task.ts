import type { Applications } from '../clients/argocd/applications.js'
import type { Watcher } from '../health/resource-reader.js'
import type { Survey } from '../health/survey.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { KubeObject, Ref } from '../model/objects.js'
import type { Move } from '../model/proposal.js'
import type { TargetReport, Verdict } from '../model/report.js'
import type { Expectation, Origin } from '../model/revisions.js'
import type { Renderer } from '../render/renderer.js'
import type { Check } from '../verdict/check.js'
import type { Wait } from '../verdict/prove.js'
import type { AncestrySource } from '../verdict/revision.js'

/** Something that keeps running in the cluster if the step ends first. Plain data, so a post step can end it. */
export type Leftover =
  { type: 'operation'; ref: Ref; id: string } | { type: 'hook'; ref: Ref; uid: string; owner: Ref }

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
  /** In place of the one for its kind. */
  engine?: Engine
}

/** Something that the targets of one step share. The tasks that it is given last as long as the step. */
export type SharedWork<T> = new (taskFor: (target: Ref) => Task) => T

/** All that an engine is given. What lies below the engines takes only a part: `Wait`, `Watcher` or `Historian`. */
export interface Task extends Wait, Watcher, Omit<AncestrySource, 'request'> {
  readonly cluster: Cluster
  /** Where this cluster's Applications are reached, if not through Kubernetes. */
  readonly argoServer?: Applications
  readonly origin: Origin
  readonly renderer: Renderer
  /** Whether other targets are likely to watch the same kind and namespace. */
  readonly inFleet: boolean
  /** Children are refreshed and awaited, but never synced. */
  readonly isChild: boolean
  readonly expectations: readonly Expectation[]
  /** Each engine's edges from an object to what applies it. */
  readonly supplierKinds: readonly SupplierKind[]
  /** The step's one instance for this cluster. */
  shared<T>(work: SharedWork<T>): T
  clusterFor(destination: { server?: string; name?: string }): Cluster | undefined
  /** What merging the run's pull request would do. Undefined if the run is about none. */
  pendingMerge(): Promise<Move | undefined>
  newId(): string
  readonly log: (line: string) => void
  /** The target then ends only after the child, and fails with it. Asking again starts nothing. Undefined for a cycle. */
  followChild(ref: Ref, options?: ChildOptions): Promise<Verdict> | undefined
  /** Returns a function to call once the leftover has ended by itself. */
  noteLeftover(leftover: Leftover): () => void
  /** Shows the run what was read after the revision was applied. Undefined while it is not applied. */
  noteDeployed(survey: Survey | undefined): void
  /** Runs with a deadline of its own if the target fails or times out. */
  onFailure(rollBack: Engine | undefined): void
  /** All that is known so far, of its children too. */
  report(): TargetReport
  /** Runs with a short deadline of its own after each verdict but a cancel, and ahead of any rollback. */
  onVerdict(work: (verdict: Verdict, task: Task) => Promise<void>): void
}

export type Engine = (task: Task) => Promise<Verdict>

/** Publishes what the task now waits for. Gives undefined, so that a check can return it to keep waiting. */
export function awaiting(task: Task, ...things: string[]): undefined {
  task.publish({ awaiting: things })
  return undefined
}

/** A controller's object that applies part of what configures a target. */
export interface Supplier {
  /** What configures it in turn. */
  configuration: KubeObject[]
  /** Changes when it has applied something new, which those that it configures must then take up. */
  state: string
  /** Whether it has applied what Git declares, given the state of those before it. */
  isCurrent(upstream: string): Promise<Check[]>
  /** For what need not wait until those before it are up to date. */
  fetch?(): Promise<void>
}

export interface SupplierKind {
  /** What the object's marks name as its applier. */
  applierOf(object: KubeObject): Ref | undefined
  /** Undefined if it turns out to supply nothing, or cannot be awaited. `supplied` grows as the walk finds more. */
  open(
    task: Task,
    ref: Ref,
    supplied: readonly KubeObject[],
    commits?: readonly Expectation[],
  ): Promise<Supplier | undefined>
}
