import type { Applications } from '../clients/argocd/applications.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { Watcher } from '../health/resource-reader.js'
import type { Survey } from '../health/survey.js'
import type { Goal } from '../model/goal.js'
import type { Ref } from '../model/objects.js'
import type { PendingMerge } from '../model/proposal.js'
import type { TargetReport, Verdict } from '../model/report.js'
import type { Settings } from '../model/request.js'
import type { Expectation, Origin } from '../model/revisions.js'
import type { Renderer } from '../render/renderer.js'
import type { Outcome, Wait } from '../verdict/prove.js'
import type { AncestrySource } from '../verdict/revision.js'
import type { Drivers, Edge } from './target.js'

/** Something that keeps running in the cluster if the step ends first. Plain data, so a post step can end it. */
export type Leftover =
  { type: 'operation'; ref: Ref; id: string } | { type: 'hook'; ref: Ref; uid: string; owner: Ref }

/** One operation on one target. */
export interface Work {
  start(task: Task): Promise<Outcome>
  /** How to take back what `start` has written so far. Undefined if that is nothing. */
  undo?(terms: UndoTerms): Work | undefined
}

export interface UndoTerms {
  /** Its whole wave is taken back, and not only what has failed. */
  withWave: boolean
  /** False where `resumes` never holds. */
  mayResume: boolean
  /** Whether the step carries on the change of the run at this address, and so takes back what that one deployed too. */
  resumes(runUrl: string | undefined): boolean
}

export interface ChildOptions {
  /** What it must reach, if it follows one of these branches. */
  commits?: readonly Expectation[]
  /** Unset: it is waited for, or under `status` looked at. */
  work?: Work
  /** Its failure does not stop its parent at once, since the driver acts on the verdict itself. */
  isAwaited?: boolean
  /** A member that its set syncs when its turn comes, and whose failure holds up the rest. */
  isStaged?: boolean
}

/** Something that the targets of one step share. The tasks that it is given last as long as the step. */
export type SharedWork<T> = new (taskFor: (target: Ref) => Task) => T

/** The ways to clusters, to repositories, and to other targets. */
export interface Reach {
  readonly target: Ref
  readonly signal: AbortSignal
  readonly cluster: Cluster
  /** Where this cluster's Applications are reached, if not through Kubernetes. */
  readonly argoServer?: Applications
  readonly renderer: Renderer
  readonly drivers: Drivers
  clusterFor(destination: { server?: string; name?: string }): Cluster | undefined
  /** Where the selector applies, and each target that names no place. Undefined stands for a step's only place. */
  readonly places: readonly (string | undefined)[]
  /** For another object, which has no report of its own. It lives in this cluster, unless it names a place or another is given. */
  beside(target: Ref, cluster?: Cluster): Task
  /** The step's one instance for this cluster. */
  shared<T>(work: SharedWork<T>): T
}

/** Who runs the step, and what it may tell them. */
export interface Caller {
  readonly origin: Origin
  readonly log: (line: string) => void
  readonly warn: (message: string) => void
  /** For what the step's rights keep it from checking. A well set-up step has these too, so they are no warnings. */
  readonly noteUnchecked: (message: string) => void
  /** What merging the run's pull request would do. Undefined if the run is about none. */
  pendingMerge(): Promise<PendingMerge | undefined>
  newId(): string
}

/** A target's place among the others. */
export interface Lineage {
  readonly goal: Goal
  readonly settings: Settings
  /** Whether other targets are likely to watch the same kind and namespace. */
  readonly inFleet: boolean
  /** A later wave rests on its proof, or it has to bake. */
  readonly isGate: boolean
  /** Children are refreshed and awaited, but never synced. */
  readonly isChild: boolean
  /**
   * The target is then green only if the child is. Gives the child's verdict on its own part of the goal.
   * Asking again starts nothing. Undefined for a cycle.
   */
  followChild(edge: Edge, options?: ChildOptions): Promise<Verdict> | undefined
}

/** What the run keeps about a target, for after its work. */
export interface Journal {
  /** Returns a function to call once the leftover has ended by itself. */
  noteLeftover(leftover: Leftover): () => void
  /**
   * Shows the run what was read after the revision was applied. Undefined while it is not applied.
   * `declared` are the images of the manifests, where the step itself has applied those.
   */
  noteDeployed(survey: Survey | undefined, declared?: readonly string[]): void
  /** All that is known so far, of its children too. */
  report(): TargetReport
  /** Runs with a short deadline of its own after each verdict but a cancel, and ahead of any undo. It cannot change the verdict. */
  onVerdict(work: (verdict: Verdict, task: Task) => Promise<void>): void
}

/** All that an operation is given. What it calls takes only the parts that it uses. */
export interface Task extends Wait, Watcher, Reach, Caller, Lineage, Journal, Omit<AncestrySource, 'goal'> {}

/** Shows in the report what the target now waits for. Gives undefined, which makes `Wakeup.until` wait on. */
export function awaiting(wait: Pick<Wait, 'publish'>, ...things: string[]): undefined {
  wait.publish({ awaiting: things })
  return undefined
}
