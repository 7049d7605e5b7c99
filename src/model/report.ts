import type { CheckupReport } from './checkup.js'
import type { Ref } from './objects.js'

/** Among targets, the first in this order wins. */
export const RESULTS = ['cancelled', 'failed', 'blocked', 'timed-out', 'unknown', 'succeeded'] as const
export type Result = (typeof RESULTS)[number]

export type Proof = 'healthy' | 'paused' | 'applied' | 'nothing'
export type HealthStatus = 'healthy' | 'progressing' | 'degraded' | 'suspended' | 'missing' | 'unknown'
export type Action =
  'created' | 'configured' | 'unchanged' | 'replaced' | 'pruned' | 'skipped' | 'failed' | 'unknown'

/** One cause, and the pods that share it. */
export interface Diagnosis {
  cause: string
  summary: string
  pods: string[]
  container?: string
  events: string[]
  log?: string
  /** Why the log is not shown, and where to read it. */
  logWithheld?: string
}

export interface ResourceReport extends Omit<Ref, 'version'> {
  action: Action
  health?: HealthStatus
  message?: string
  hook?: string
  wave?: number
  images?: string[]
  diagnosis?: Diagnosis[]
  diff?: string
  imageChanges?: ImageChange[]
  /** Where only a few short values change, such as `replicas 1 → 3`. */
  fieldChanges?: string[]
  /** What goes with an object that would be deleted. */
  losesData?: string
  /** Why a change was not tried in a dry run. */
  unchecked?: string
}

export interface ImageChange {
  /** Absent for a new image. */
  from?: string
  to: string
}

export interface HistoryEntry {
  id: number
  revision: string
  deployedAt?: string
  by?: string
  /** Those that the Application itself set. */
  images?: string[]
  /** The earlier entry that this one went back to. */
  rollbackTo?: number
  /** When a step saw it fail or time out, unless one has proved it healthy since. */
  failedAt?: string
}

export interface Verdict {
  result: Result
  message: string
  proved: Proof
}

export interface SourceReport {
  /** `host/path` */
  repository: string
  chart?: string
  revision?: string
  previousRevision?: string
}

/** An object that differs from the revision that is live. Values are JSON text, and a field that is gone has no live one. */
export interface Drift extends Omit<Ref, 'version'> {
  isGone?: boolean
  /** Empty where they cannot be told. */
  fields: { path: string; inGit: string; live?: string }[]
}

/** What `write-back` wrote to one branch. */
export interface CommitReport {
  /** `host/path` */
  repository: string
  branch: string
  /** Absent for a dry run, and until a pull request is merged. */
  commit?: string
  pullRequest?: string
  diff: string
}

export interface Suspension {
  by?: string
  at?: string
  reason?: string
}

/** What an engine knows so far. */
export interface Progress {
  revision?: string
  previousRevision?: string
  /** `out-of-sync`: its source has moved on. `drifted`: the cluster has. */
  sync?: 'synced' | 'out-of-sync' | 'drifted' | 'unknown'
  drift?: Drift[]
  sources?: SourceReport[]
  /** What ran before this step. */
  previousImages?: string[]
  /** In Argo CD's web interface. */
  page?: string
  suspension?: Suspension
  /** What is set on an Application, and outranks Git. */
  overrides?: string[]
  changed: boolean
  commits?: CommitReport[]
  resources: ResourceReport[]
  /** Everything that the verdict still waits for, each with its last state. */
  awaiting: string[]
  url?: string
  conditions?: { type: string; message: string }[]
  history?: HistoryEntry[]
  /** The version of a release of manifests. */
  releaseVersion?: number
}

export interface CheckReport {
  what: string
  is: 'proved' | 'pending' | 'failing' | 'unprovable'
  why?: string
}

export interface TargetReport extends Verdict, Progress {
  kind: string
  namespace: string
  name: string
  /** In a step that has several. */
  place?: string
  /** Under `waves`, from 1. */
  wave?: number
  /** Its wave was never started. It is `cancelled`, and does not decide the step's result. */
  isUnstarted?: true
  /** `only-changed` has left it alone, so nothing of it is proved. */
  isSkipped?: true
  durationMs: number
  checks?: CheckReport[]
  children: TargetReport[]
  /** What `rollback-on-failure` did. */
  rollback?: TargetReport
}

export interface WaveReport {
  number: number
  state: 'not started' | 'deploying' | 'baking' | 'ended'
  /** Once it has ended. */
  result?: Result
  targets: string[]
  /** Those that `write-back` made for it. */
  commits: string[]
  bakeMs: number
  durationMs: number
}

/** What came of `verify`. */
export interface Verification {
  result: Result
  message: string
  /** Its last lines. */
  output: string
}

export interface Report {
  version: 1
  operation: string
  result: Result
  message: string
  dryRun: boolean
  durationMs: number
  warnings: string[]
  /** What the step's rights kept it from checking. */
  unchecked?: string[]
  targets: TargetReport[]
  /** Under `waves`. */
  waves?: WaveReport[]
  /** Those over all targets together. */
  checks?: CheckReport[]
  /** The `environment-url` input, filled in. */
  url?: string
  verify?: Verification
  /** What `doctor` found. */
  checkup?: CheckupReport
  preview?: { namespace: string; state: 'deployed' | 'removed' | 'skipped' }
}

export function worstOf(results: readonly Result[]): Result {
  return RESULTS.find((result) => results.includes(result)) ?? 'succeeded'
}

/** For work that has no goal to prove. If it has one after all, `prove` turns this red. */
export function succeeded(message: string): Verdict {
  return { result: 'succeeded', message, proved: 'nothing' }
}

/** Follows "is suspended". `show` makes a value safe for a view. */
export function describeSuspension({ by, at, reason }: Suspension, show = (text: string) => text): string {
  return [by && ` by ${show(by)}`, at && `, since ${show(at)}`, reason && ` (${show(reason)})`].join('')
}

/** Every target, child and rollback, parents first. */
export function everyTarget(targets: readonly TargetReport[]): TargetReport[] {
  return targets.flatMap((target) => [
    target,
    ...everyTarget([...target.children, ...(target.rollback ? [target.rollback] : [])]),
  ])
}

export function startedOf(targets: readonly TargetReport[]): TargetReport[] {
  return targets.filter(({ isUnstarted }) => !isUnstarted)
}

/** The results that `rollback-on-failure` acts on. */
export function isFailure(result: Result): boolean {
  return result === 'failed' || result === 'timed-out'
}

export function isChange({ action }: ResourceReport): boolean {
  return ['created', 'configured', 'replaced', 'pruned'].includes(action)
}
