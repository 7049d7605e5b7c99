import { Refusal } from '../base/errors.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { ResourceReader } from '../health/resource-reader.js'
import {
  refOf,
  type Address,
  type ClusterId,
  type Kind,
  type KubeObject,
  type Ref,
  type Scope,
} from '../model/objects.js'
import type { Move } from '../model/proposal.js'
import type { Intent } from '../model/request.js'
import type { Expectation } from '../model/revisions.js'
import type { DiffQuery, ProposedChange } from './change.js'
import type { BranchView, GitSources, Reader } from './git-sources.js'
import type { Needs } from './needs.js'
import type { Supplier } from './suppliers.js'
import type { Leftover, Reach, Task, Work } from './task.js'

/** The way from a target to another object that a step must heed. */
export interface Edge {
  /**
   * `member`: an Application of a set, which stands for it. `child`: a resource that deploys things of its own.
   * `supplier`: what applies or generates the target, or something that configures it.
   */
  role: 'member' | 'child' | 'supplier'
  address: Address
  /** Undefined if the credentials do not reach the address's cluster. */
  cluster: Cluster | undefined
}

/** The cluster that a target's resources are in. */
export interface Placement {
  id: ClusterId
  /** Undefined if the credentials do not reach it. */
  cluster: Cluster | undefined
}

/** `prune`: the object has left the source. `delete`: the target itself is deleted. */
export type Occasion = 'prune' | 'delete'

/** What a controller does with one of a target's objects. */
export type Fate =
  | { is: 'goes' }
  /** `isUnsure`: only some versions of the controller heed the reason. */
  | { is: 'stays' | 'needs confirming'; why: string; isUnsure?: boolean }

/** What is known of one Application, set, Flux object, release or workload. Every plan asks this. */
export interface Target {
  address: Address
  /** What it deploys, as its controller or record lists it. */
  resources: readonly Ref[]
  /** Reads its resources. Undefined if they are out of reach. */
  reader: ResourceReader | undefined
  edges(): Promise<Edge[]>
  /** The images of what its sources render now. Undefined if this run cannot render them. */
  declaredImages(): Promise<string[] | undefined>
  /** For `doctor`: notes the rights and programs that a step takes, and may say what was found. A child has no intent. */
  needs(needs: Needs, intent: Intent | undefined): Promise<string | void>
}

/** A target that Argo CD or Flux deploys. */
export interface ControllerTarget extends Target {
  object: KubeObject
  placement: Placement
  /** What deploys each commit with no step's asking, such as auto-sync. */
  deploysByItself: string | undefined
  /** Without `object`, the object's own marks are not looked at. */
  fateOf(ref: Ref, occasion: Occasion, object?: KubeObject): Fate
  /** The Git repositories that it reads. */
  repositories(): Promise<string[]>
  /** What the goal's revision asks of its sources. Nothing, if that is a commit and it reads no Git. */
  moves(repository: string | undefined): Promise<Move[]>
  /** What a proposal would make of its resources. Absent where only its controller can render them. */
  change?(query: DiffQuery): Promise<ProposedChange>
  /** Where a commit can set its images. Undefined for a set, whose members have them. */
  gitSources(): Promise<GitSources | undefined>
  /** The images of its pods, where its controller lists them. */
  imagesOfPods?: readonly string[]
}

/** The operations of one engine, and its model of a target. Each call is about `task.target`. */
export interface Driver<T extends Target = Target> {
  work(intent: Intent): Work
  /** Undefined if it does not exist. A release takes its manifests from the intent. */
  read(task: Task, intent?: Intent): Promise<T | undefined>
  /** Says that it does not exist, with any near match. */
  missing(task: Task): Promise<Refusal>
  /** For `doctor`: the rights on the object itself, which are known before it is read. */
  needsToReach(task: Task, needs: Needs, as: 'target' | 'child' | 'supplier'): Promise<void>
  /** Throws what the work would refuse before its first write. */
  preflight?(task: Task, intent: Intent): Promise<void>
  endLeftover?(task: Task, leftover: Leftover): Promise<void>
}

export interface ControllerDriver extends Driver<ControllerTarget> {
  /** For an object that has been read in the task's cluster, or that a proposal would bring. */
  targetOf(task: Task, object: KubeObject): ControllerTarget
  list(task: Task, scope: Scope): Promise<ControllerTarget[]>
  /** What an object, live or only declared, deploys from the branch. For a set, that is its Applications. */
  readersOf(task: Task, object: KubeObject, view: BranchView): Promise<Reader[]>
  /** Undefined if `ref` turns out to supply nothing, or cannot be awaited. `supplied` grows as the walk finds more. */
  openSupplier(
    task: Task,
    ref: Ref,
    supplied: readonly KubeObject[],
    commits?: readonly Expectation[],
  ): Promise<Supplier | undefined>
}

/** Each is loaded when a step first needs it. */
export interface Drivers {
  for(kind: Kind): Promise<Driver>
  /** For a kind of Argo CD's or Flux's. */
  ofController(kind: Kind): Promise<ControllerDriver>
}

/** For a driver that is handed an operation which the check of the inputs should have refused. */
export function unsupported({ is }: Intent): never {
  throw new Refusal(`operation "${is}" does not apply to it.`)
}

export async function readController(task: Task): Promise<ControllerTarget> {
  const driver = await task.drivers.ofController(task.target)
  const target = await driver.read(task)
  if (!target) throw await driver.missing(task)
  return target
}

/** The model of a controller's object that has been read in this cluster. */
export async function controllerOf(
  reach: Reach,
  object: KubeObject,
  cluster = reach.cluster,
): Promise<ControllerTarget> {
  const ref = refOf(object)
  return (await reach.drivers.ofController(ref)).targetOf(reach.beside(ref, cluster), object)
}
