import { NO_OVERRIDES, type Goal } from './goal.js'
import { JUDGES, type Inputs, type Operation } from './inputs.js'
import { familyOf } from './kinds.js'
import type { Kind } from './objects.js'

const ARGO_OPERATION = ['dryRun', 'prune', 'pruneKinds', 'force', 'syncOptions', 'onConflict'] as const
const MANIFESTS = ['manifests', 'values', 'variables', 'images'] as const
const APPLYING = [...MANIFESTS, 'prune', 'pruneKinds', 'force', 'skipHooks'] as const
const COMMITTING = ['writeBack', 'commitMessage', 'signCommits', 'autoMerge', 'dryRun', 'writeTo'] as const
const PLACING = ['createNamespace', 'restrictNamespace', 'takeOwnership'] as const

/** The inputs that say what each operation is to do. */
export const INTENT_INPUTS = {
  sync: [...ARGO_OPERATION, 'skipHooks', 'hardRefresh', 'reset', 'rollbackOnFailure', 'onlyChanged'],
  wait: ['hardRefresh'],
  status: [],
  refresh: ['hardRefresh'],
  rollback: [...ARGO_OPERATION, 'rollbackTo'],
  terminate: [],
  suspend: ['reason'],
  resume: [],
  promote: ['force', 'expectImages'],
  abort: ['expectImages'],
  delete: [...MANIFESTS, 'cascade', 'pruneKinds', 'wait', 'dryRun', 'skipHooks'],
  apply: [...APPLYING, ...PLACING, 'dryRun'],
  diff: [...APPLYING, ...PLACING],
  preview: [...APPLYING, 'namespace', 'release', 'expectImages', 'pullRequest', 'previewState'],
  sweep: ['ttl', 'dryRun', 'release'],
  doctor: ['comment', 'check', 'commitStatus', 'githubEnvironment'],
  /** `sync` with `write-back`. */
  commit: [...COMMITTING, 'rollbackOnFailure', 'images', 'imagesFrom', 'healthyFor'],
  /** `rollback` with `write-back`. */
  revert: [...COMMITTING, 'rollbackTo'],
} as const satisfies Record<Operation | 'commit' | 'revert', readonly (keyof Inputs)[]>

type Cases = {
  [Is in keyof typeof INTENT_INPUTS]: { readonly is: Is } & Pick<Inputs, (typeof INTENT_INPUTS)[Is][number]>
}

/** What a step is to do: one case for each operation, with only that operation's fields. */
export type Intent =
  | Cases[Exclude<keyof Cases, 'commit' | 'revert' | 'doctor'>]
  /** `sync` is what follows the push. */
  | (Cases['commit'] & { sync: Cases['sync'] })
  | (Cases['revert'] & { sync: Cases['sync'] })
  /** `step` is the deploy whose set-up it checks. */
  | (Cases['doctor'] & { step: Intent })

export type IntentTo<Is extends Intent['is']> = Extract<Intent, { is: Is }>

export const SETTINGS = [
  'timeout',
  'grace',
  'retryLimit',
  'logs',
  'withSource',
  'ifNoTargets',
  'onCancel',
] as const

/** How a step goes about its goal, whatever the operation. */
export interface Settings extends Pick<Inputs, (typeof SETTINGS)[number]> {
  /**
   * `deploy`: the step brings the change about. `await`: others do, and it only asks controllers to look at Git.
   * `inspect`: it looks once, and neither writes nor waits.
   */
  readonly role: 'deploy' | 'await' | 'inspect'
}

export const SELECTION = [
  'targets',
  'selector',
  'fromRepository',
  'kind',
  'namespace',
  'release',
  'waves',
] as const

export interface Selection extends Pick<Inputs, (typeof SELECTION)[number]> {
  /** The target is then a release of manifests, and no controller's object. */
  readonly isRelease: boolean
}

/** All that a plan is given. Connections and reports are the host's. */
export interface Request {
  /** As it was typed, for the report. */
  operation: Operation
  /** Whether it only tells what would change. */
  isDryRun: boolean
  selection: Selection
  intent: Intent
  goal: Goal
  settings: Settings
}

/** Targets may be of several kinds, and each is held to the part of the goal that applies to its kind. */
export function goalFor(kind: Kind, { operation, intent, isDryRun, goal }: Request): Goal {
  const family = familyOf(kind)
  const isProved = !isDryRun && (JUDGES[family].includes(operation) || intent.is === 'revert')
  return {
    ...goal,
    level: isProved ? goal.level : 'none',
    revisions: family === 'workload' ? [] : goal.revisions,
    overrides: family === 'argo' ? goal.overrides : NO_OVERRIDES,
  }
}
