import type { KubeObject, Ref } from '../../model/objects.js'
import type { Expectation } from '../../model/revisions.js'
import type { ArgoSource } from '../../model/source.js'
import type { Check } from '../../verdict/check.js'
import type { Match } from '../../verdict/revision.js'
import type { IgnoredDifference } from './ignored-differences.js'

export type Source = ArgoSource

/** Argo CD has a singular and a plural of each, and silently ignores the one that does not fit. */
export interface Pinned {
  revision?: string
  revisions?: string[]
  source?: Source
  sources?: Source[]
}

export interface Retry {
  limit?: number
  refresh?: boolean
}

export interface Automated {
  enabled?: boolean
  prune?: boolean
  selfHeal?: boolean
  allowEmpty?: boolean
}

export interface SyncOperation extends Pinned {
  prune?: boolean
  dryRun?: boolean
  syncOptions?: string[]
  syncStrategy?: { hook?: { force?: boolean }; apply?: { force?: boolean } }
  resources?: Ref[]
  /** From `argocd app sync --local`, in place of the source's. */
  manifests?: string[]
}

export interface Operation {
  initiatedBy?: { username?: string; automated?: boolean }
  info?: { name: string; value: string }[]
  retry?: Retry
  sync?: SyncOperation
}

interface Named {
  group?: string
  version?: string
  kind: string
  namespace?: string
  name: string
}

export interface ResourceResult extends Named {
  status?: 'Synced' | 'SyncFailed' | 'Pruned' | 'PruneSkipped'
  message?: string
  hookType?: string
  hookPhase?: string
  syncPhase?: string
  images?: string[]
}

export interface ResourceStatus extends Named {
  status?: string
  health?: { status?: string; message?: string }
  hook?: boolean
  requiresPruning?: boolean
  requiresDeletionConfirmation?: boolean
  syncWave?: number
}

export interface OperationState {
  operation: Operation
  phase: 'Running' | 'Terminating' | 'Succeeded' | 'Failed' | 'Error'
  message?: string
  startedAt: string
  finishedAt?: string
  retryCount?: number
  syncResult?: Pinned & { resources?: ResourceResult[] }
}

export interface Deployment extends Pinned {
  id?: number
  deployedAt?: string
  deployStartedAt?: string
  initiatedBy?: Operation['initiatedBy']
}

export interface Hydration {
  phase?: string
  message?: string
  startedAt?: string
  drySHA?: string
  hydratedSHA?: string
}

export interface ApplicationSpec {
  project?: string
  source?: Source
  sources?: Source[]
  sourceHydrator?: {
    drySource: Source
    hydrateTo?: { targetBranch: string }
    syncSource: { repoURL?: string; path: string; targetBranch: string }
  }
  destination: { server?: string; name?: string; namespace?: string }
  syncPolicy?: {
    automated?: Automated | null
    syncOptions?: string[]
    retry?: Retry
    managedNamespaceMetadata?: object
  }
  ignoreDifferences?: IgnoredDifference[]
}

export interface ApplicationStatus {
  sync?: Pinned & { status?: string; comparedTo?: Pinned & { destination?: { namespace?: string } } }
  health?: { status?: string; message?: string; lastTransitionTime?: string }
  resources?: ResourceStatus[]
  conditions?: { type: string; message: string }[]
  operationState?: OperationState
  history?: Deployment[]
  reconciledAt?: string
  controllerNamespace?: string
  sourceType?: string
  sourceTypes?: string[]
  summary?: { images?: string[]; externalURLs?: string[] }
  sourceHydrator?: {
    currentOperation?: Hydration
    lastSuccessfulOperation?: Hydration
    lastComparedDryRevision?: string
  }
}

export interface Application extends KubeObject<ApplicationSpec, ApplicationStatus> {
  spec: ApplicationSpec
  operation?: Operation
}

export function isMultiSource({ spec }: Application): boolean {
  return !spec.sourceHydrator && Boolean(spec.sources?.length)
}

export function sourcesOf({ spec }: Application): Source[] {
  if (!spec.sourceHydrator) return sourcesIn(spec)
  const { drySource, syncSource } = spec.sourceHydrator
  return [
    {
      repoURL: syncSource.repoURL || drySource.repoURL,
      path: syncSource.path,
      targetRevision: syncSource.targetBranch,
    },
  ]
}

export function sourcesIn(pinned: Pinned | undefined): Source[] {
  if (pinned?.sources?.length) return pinned.sources
  return pinned?.source?.repoURL ? [pinned.source] : []
}

export function revisionsIn(pinned: Pinned | undefined): string[] {
  if (pinned?.revisions?.length) return pinned.revisions
  return pinned?.revision ? [pinned.revision] : []
}

/** What the last comparison found the sources to point at. */
export function tipOf(app: Application): string[] {
  const { revision, revisions = [] } = app.status?.sync ?? {}
  return isMultiSource(app) ? revisions : revisionsIn({ revision })
}

export function isGit(source: Source): boolean {
  return !source.chart && !source.repoURL.startsWith('oci://')
}

export function isAutomated({ spec }: Application): boolean {
  const automated = spec.syncPolicy?.automated
  return Boolean(automated) && automated?.enabled !== false
}

export function refTo({ group = '', kind, namespace = '', name }: Named): Ref {
  return { group, kind, namespace, name }
}

/** Without hooks and what is marked Skip, which have no sync status. */
export function resourcesOf(app: Application): ResourceStatus[] {
  return (
    (app.status?.resources ?? [])
      .filter((resource) => resource.status && !resource.hook)
      // With no manifests to compare with, Argo CD marks all that is live as left over.
      .map((resource) => (resource.status === 'Unknown' ? { ...resource, requiresPruning: false } : resource))
  )
}

export function sameSources(a: readonly Source[], b: readonly Source[]): boolean {
  const valuesIn = (sources: readonly Source[]): string =>
    JSON.stringify(sources.map(({ helm }) => withoutEmpty(helm?.valuesObject, true)))
  return canonical(a) === canonical(b) && valuesIn(a) === valuesIn(b)
}

/** The controller drops and adds empty values when it copies a source, and the server orders its keys otherwise. */
export function canonical(sources: readonly Source[]): string {
  return JSON.stringify(sources.map((it) => withoutEmpty(it)))
}

/** Among Helm's values, `false`, `0`, `""` and `[]` override a default. Argo CD copies those as they are. */
function withoutEmpty(value: unknown, isValues = false): unknown {
  if (typeof value !== 'object' || value === null) return (isValues ? value : value || null) ?? undefined
  if (isValues && Array.isArray(value) && value.length === 0) return value
  const kept = Object.entries(value)
    .map(([key, child]) => [key, withoutEmpty(child, isValues)] as const)
    .filter(([, child]) => child !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1))
  return kept.length > 0 ? Object.fromEntries(kept) : undefined
}

/** What a sync has put in the cluster. */
export interface Deployed {
  revisions: string[]
  /** How they stand to what was asked for. */
  match?: Match
  /** Absent when the revisions were live without one. */
  operation?: OperationState
  /** What they were rendered from, if no operation says. */
  source?: Pinned
  /** Whether the comparison showed something else when the operation began. If so, any that shows it in sync is fresh. */
  differedBefore?: boolean
  /** What is known of its hooks, where no operation has run them. */
  hooks?: Check[]
  /** A later commit is then no substitute, though it contains this one. */
  isRollback?: boolean
}

/** Whether an operation or its result has the sources and overrides that the spec has now. */
export function isOfSpec(app: Application, pinned: Pinned | undefined): boolean {
  const sources = sourcesIn(pinned)
  return sources.length === 0 || Boolean(app.spec.sourceHydrator) || sameSources(sources, sourcesOf(app))
}

export function commitsOf(app: Application, revisions: readonly string[]): Expectation[] {
  return sourcesOf(app).flatMap((source, index) => {
    const commit = revisions[index]
    return commit && isGit(source)
      ? { repository: source.repoURL, branch: source.targetRevision ?? '', commit }
      : []
  })
}

export function controllerNamespaceOf({ metadata, status }: Application): string {
  return status?.controllerNamespace ?? metadata.namespace ?? ''
}
