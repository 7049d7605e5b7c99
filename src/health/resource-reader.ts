import type { Clock } from '../base/clock.js'
import type { Secrets } from '../base/secrets.js'
import type { Wakeup } from '../base/wakeup.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { ObjectSource } from '../clients/kube/feed.js'
import type { Goal } from '../model/goal.js'
import type { Kind, KubeObject, Ref, Scope } from '../model/objects.js'
import type { Settings } from '../model/request.js'
import type { Steering } from './canary/steering.js'
import type { Related } from './diagnosis/troubles.js'
import type { UserRules } from './rules/user-rules.js'

/** `events` are warnings. The others say that a claim waits for its first consumer, and that a probe has killed. */
export type Neighbours = 'pods' | 'replicasets' | 'events' | 'claim events' | 'kill events'

/** What surrounds the workloads of one namespace, kept current from when it is first needed. */
export interface RelatedWatch extends Related {
  /** Starts to watch these for the workload. Gives whether all have answered, and rings the wakeup when they do. */
  open(workload: KubeObject, ...wanted: Neighbours[]): boolean
  /** Brings everything up to now, whatever the watches have yet to deliver. */
  relist(): Promise<void>
  readonly denied: Neighbours[]
}

/** A controller's own word on one object's health. */
export interface Judgement {
  ref: Ref
  status?: string
  message?: string
}

/** The port through which health is read: objects, their pods, events and logs. */
export interface ResourceReader extends ObjectSource, Steering {
  /** A cluster other than the step's own may be out of the runner's reach, which is no error. */
  readonly isRemote: boolean
  /** It gives a Secret without its values. */
  readonly masksSecrets?: boolean
  /** Whether a controller is meant to report on this kind. */
  hasStatus(kind: Kind): Promise<boolean | undefined>
  /** With their field managers. Absent where it would save nothing over `get`. */
  list?(scope: Scope): Promise<KubeObject[]>
  /** All that it can see in a scope. Empty for a kind that is not served, and undefined if it may not look. */
  search<T extends KubeObject>(scope: Scope): Promise<T[] | undefined>
  /** For a reader that sees one target alone: brings into its sight the others that deploy these there. */
  readonly widen?: (namespace: string, wanted: readonly (Kind & { name?: string })[]) => Promise<void>
  /** For a reader that learns of new objects late: its reads then wait for this one, and do not call it absent. */
  noteApplied?(ref: Ref): void
  /** For a reader that misses the last state of a Job which deletes itself: whether its pods were seen to succeed. */
  hasCompleted?(job: KubeObject): boolean
  related(namespace: string, wakeup: Wakeup): RelatedWatch
  /** Absent where only the objects themselves can be read. */
  judgements?(): Promise<Judgement[]>
  log: Cluster['log']
  /** What it would take to read these, to follow "With". */
  needs(denied: Neighbours[], namespace: string): string
  readonly logPermission: string
}

/** What watching health needs of a target's run. */
export interface Watcher {
  readonly target: Ref
  readonly goal: Goal
  readonly settings: Settings
  readonly clock: Clock
  readonly signal: AbortSignal
  readonly wakeup: Wakeup
  readonly secrets: Secrets
  readonly userRules: UserRules
  readonly warn: (message: string) => void
  /** Said only if the target fails or times out. */
  readonly warnIfRed: (message: string) => void
}
