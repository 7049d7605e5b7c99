import type { Family } from './kinds.js'
import type { Kind } from './objects.js'
import type { ResourcePattern } from './patterns.js'
import type { Place } from './places.js'

export const OPERATIONS = [
  'sync',
  'wait',
  'status',
  'refresh',
  'rollback',
  'terminate',
  'suspend',
  'resume',
  'promote',
  'abort',
  'delete',
  'apply',
  'diff',
  'preview',
  'sweep',
  'doctor',
] as const

export type MergeMethod = 'squash' | 'merge' | 'rebase'

export type Operation = (typeof OPERATIONS)[number]

/** As `namespace`, for a selector. */
export const EVERY_NAMESPACE = '*'

/** As a target's name: all in one place. */
export const EVERY_NAME = '*'

export interface TargetInput {
  kind?: Kind
  namespace?: string
  name: string
  place?: string
}

/** A value for each of Argo CD's servers, by the server's name. That of a step's only server may be empty. */
export type ByServer<T> = ReadonlyMap<string, T>

/** One entry of `waves`. With neither `targets` nor `selector`, it has all targets that are left. */
export interface WaveEntry {
  targets: TargetInput[]
  selector?: string
  size?: { count: number } | { percent: number }
  bake: number
  tolerate: number
}

export interface RevisionInput {
  /** A position, name or repository. Absent for a bare revision. */
  source?: string
  revision: string
}

export interface ImageOverride {
  /** The image to replace, without tag or digest. */
  name: string
  /** The only version of it to replace, if `old=` names one. */
  from?: string
  image: string
}

/** CEL expressions for a kind, or for every kind of a group. */
export interface HealthRule {
  group: string
  kind?: string
  inProgress?: string
  failed?: string
  current: string
}

export interface OverrideName {
  kind: 'image' | 'parameter'
  name: string
}

export type RollbackTarget = { previous: true; skipsFailed?: true } | { id: number } | { revision: string }

/** The inputs as they were given, each parsed. model/request.ts sorts them by who reads them. inputs/table.ts says what each means. Durations are in milliseconds. */
export type Inputs = Readonly<{
  kubeconfig?: string
  context?: string
  oidcAudience?: string
  argocdServer: ByServer<string>
  argocdToken: ByServer<string>
  argocdDexConnector?: string
  argocdCa?: string
  argocdInsecure: boolean
  argocdHeaders: ByServer<Map<string, string>>
  operation: Operation
  targets: TargetInput[]
  selector?: string
  /** `true`: the workflow's own. */
  fromRepository?: true | string
  ifNoTargets: 'fail' | 'succeed'
  kind: Kind
  namespace?: string
  revision: RevisionInput[]
  revisionMatch: 'contains' | 'exact'
  sourceToken?: string
  sourceHost?: string
  wait: 'healthy' | 'paused' | 'applied' | 'none'
  timeout: number
  grace: number
  soak: number | 'auto'
  healthRules: HealthRule[]
  verify?: string
  recursive: boolean
  resources: ResourcePattern[]
  ignoreResources: ResourcePattern[]
  expectImages: string[]
  onConflict: 'wait' | 'terminate' | 'fail'
  onCancel: 'leave' | 'terminate'
  prune: boolean
  dryRun: boolean
  force: boolean
  skipHooks: boolean
  rollbackOnFailure: boolean | 'all'
  waves: WaveEntry[]
  onlyChanged: boolean
  logs: boolean | 'auto'
  images: ImageOverride[]
  writeBack?: 'commit' | 'pull-request'
  imagesFrom?: TargetInput
  healthyFor?: number
  writeTo: Place[]
  commitMessage?: string
  signCommits: boolean
  autoMerge?: MergeMethod
  reason?: string
  syncOptions: string[]
  retryLimit?: number
  hardRefresh: boolean
  parameters: Map<string, string>
  unset: (OverrideName | 'all')[]
  rollbackTo: RollbackTarget
  cascade: 'foreground' | 'background' | 'orphan'
  withSource: boolean
  reset: boolean
  manifests: string[]
  /** YAML, or the paths of files. */
  values?: string | string[]
  release?: string
  variables: Map<string, string>
  createNamespace: boolean
  restrictNamespace: boolean
  takeOwnership: boolean
  pruneKinds: ('Namespace' | 'PersistentVolumeClaim')[]
  comment: boolean | string
  check: boolean | string
  commitStatus: boolean | string
  commentDetails: boolean
  githubEnvironment?: string
  environmentUrl?: string
  githubToken?: string
  pullRequest?: number
  previewState?: 'present' | 'absent'
  ttl?: number
}>

/** How Argo CD's server is reached. */
export interface ServerAccess {
  server: string
  /** A token, or the Dex connector that gives one. */
  login: { token: string } | { connector: string }
  ca?: string
  insecure: boolean
  headers: ReadonlyMap<string, string>
}

export type Fit = Partial<Record<Family, readonly Operation[]>>

export const SUPPORTED: Required<Fit> = {
  argo: [
    'sync',
    'wait',
    'status',
    'refresh',
    'rollback',
    'terminate',
    'suspend',
    'resume',
    'promote',
    'abort',
    'delete',
    'diff',
    'doctor',
  ],
  flux: [
    'sync',
    'wait',
    'status',
    'refresh',
    'suspend',
    'resume',
    'promote',
    'abort',
    'delete',
    'diff',
    'doctor',
  ],
  workload: ['wait', 'status', 'promote', 'abort', 'doctor'],
  release: ['apply', 'diff', 'status', 'promote', 'abort', 'delete', 'preview', 'sweep', 'doctor'],
}

/** The operations that end in a proof of what is live. */
export const JUDGES: Required<Fit> = {
  argo: ['sync', 'wait', 'status', 'rollback', 'promote'],
  flux: ['sync', 'wait', 'status', 'resume', 'promote'],
  workload: ['wait', 'status', 'promote'],
  release: ['apply', 'status', 'preview', 'promote'],
}

/** Whether the cluster is asked which targets there are. */
export function findsTargets({
  selector,
  fromRepository,
}: Pick<Inputs, 'selector' | 'fromRepository'>): boolean {
  return Boolean(selector ?? fromRepository)
}

export function namesTargets(inputs: Pick<Inputs, 'targets' | 'selector' | 'fromRepository'>): boolean {
  return inputs.targets.length > 0 || findsTargets(inputs)
}

export function isAboutRelease(inputs: Inputs): boolean {
  const { operation, release, manifests } = inputs
  if (isAboutPreviews(inputs)) return true
  if (!SUPPORTED.release.includes(operation)) return false
  if (!SUPPORTED.argo.includes(operation) || (operation === 'diff' && manifests.length > 0)) return true
  return release !== undefined && !namesTargets(inputs)
}

/** For `doctor`. Only a preview goes without a release's name, or has a template for its namespace. */
export function isAboutPreviews({ operation, manifests, release, namespace = '' }: Inputs): boolean {
  return operation === 'doctor' && manifests.length > 0 && (!release || namespace.includes('${'))
}
