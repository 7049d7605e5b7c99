import { keyOf, versionOf, type Ref } from '../../model/objects.js'
import type { Settings } from '../../model/request.js'
import { short } from '../../model/revisions.js'
import {
  refTo,
  resourcesOf,
  revisionsIn,
  sourcesIn,
  type Application,
  type Operation,
  type OperationState,
  type ResourceResult,
} from './application.js'

export const RUN_ID = 'gitops-sync/run'
/** The server puts commits in place of tags, so these are noted beside them. */
export const ASKED = 'gitops-sync/revisions'

/** What the Application forgets: the next operation erases the last, and health overwrites what an apply did. */
export interface OperationMemory {
  operations: ReadonlyMap<
    string,
    { version: number; state: OperationState; verbs: ReadonlyMap<string, string> }
  >
  /** Resources seen out of sync at any time. */
  differed: ReadonlySet<string>
}

export const NO_OPERATIONS: OperationMemory = { operations: new Map(), differed: new Set() }

const VERB = /\s(created|configured|unchanged|replaced)(?: \((?:server )?dry run\))?(?:\.|$)/

/** The pure step. Versions may arrive out of order. */
export function remember(memory: OperationMemory, app: Application): OperationMemory {
  const differing = resourcesOf(app).filter(({ status }) => status === 'OutOfSync')
  const differed = new Set([...memory.differed, ...differing.map((resource) => keyOf(refTo(resource)))])
  const state = app.status?.operationState
  if (!state) return { ...memory, differed }

  const key = keyOfState(state)
  const known = memory.operations.get(key)
  const said = (state.syncResult?.resources ?? []).flatMap((result): [string, string][] => {
    const verb = VERB.exec(result.message ?? '')?.[1]
    return verb ? [[keyOf(refTo(result)), verb]] : []
  })
  // The first verb stays: a retry finds unchanged what the first attempt changed.
  const verbs = new Map([...said, ...(known?.verbs ?? [])])
  const newest = known && known.version > versionOf(app) ? known : { version: versionOf(app), state }
  return { differed, operations: new Map([...memory.operations, [key, { ...newest, verbs }]]) }
}

/** As they were asked for, tags included. */
export function revisionsAskedIn(operation: Operation | undefined): string[] {
  return (
    operation?.info?.find(({ name }) => name === ASKED)?.value.split('\n') ?? revisionsIn(operation?.sync)
  )
}

export const RUN_URL = 'Run'

export function runUrlOf(operation: Operation | undefined): string | undefined {
  return operation?.info?.find(({ name }) => name === RUN_URL)?.value
}

export function runIdOf(operation: Operation | undefined): string | undefined {
  return operation?.info?.find(({ name }) => name === RUN_ID)?.value
}

/** The nearest thing to an identity. A run's id is none: an operation that is patched in by hand inherits the last one's. */
export function keyOfState({ operation, startedAt }: OperationState): string {
  const revisions = operation.retry?.refresh ? [] : revisionsIn(operation.sync)
  return [startedAt, runIdOf(operation), operation.initiatedBy?.username, ...revisions].join(' ')
}

/** The operation that a run started, and not one that inherited its id once it had ended. */
export function stateOfRun({ operations }: OperationMemory, id: string): OperationState | undefined {
  const marked = [...operations.values()]
    .filter(({ state }) => runIdOf(state.operation) === id)
    .sort((a, b) => a.version - b.version)
  return (marked.find(({ state }) => hasEnded(state)) ?? marked.at(-1))?.state
}

export function hasEnded({ phase }: OperationState): boolean {
  return phase !== 'Running' && phase !== 'Terminating'
}

/** Between two attempts an operation is Running with `finishedAt` set. */
export function awaitsRetry(state: OperationState | undefined): boolean {
  return state?.phase === 'Running' && Boolean(state.finishedAt)
}

/** Whether more attempts have failed than this step waits for. */
export function hasRetriedEnough({ retryCount = 0 }: OperationState, { retryLimit = -1 }: Settings): boolean {
  return retryLimit >= 0 && retryCount > retryLimit
}

/** For an operation that is being retried. */
export function attemptsOf({ retryCount = 1, operation }: OperationState): string {
  const limit = operation.retry?.limit ?? -1
  return `attempt ${retryCount}${limit < 0 ? '' : ` of ${limit + 1}`} failed`
}

/** What to add of an operation that keeps another waiting. */
export function retryingNote({ status }: Application): string {
  const state = status?.operationState
  if (!state?.retryCount || hasEnded(state)) return ''
  const retried = `it is retrying ${short(revisionsOfState(state).join())}, whose ${attemptsOf(state)}`
  return ` (${retried}; a sync with "on-conflict: terminate" would end it)`
}

export function isDryRun({ operation }: OperationState): boolean {
  return Boolean(operation.sync?.dryRun)
}

/** As Argo CD's server and this action both write one: without hooks, and with the sources of a history entry. */
export function isRollback({ operation: { sync, retry } }: OperationState): boolean {
  return Boolean(sync?.syncStrategy?.apply) && sourcesIn(sync).length > 0 && !retry?.limit
}

export function isSelective({ operation }: OperationState): boolean {
  return Boolean(operation.sync?.resources?.length)
}

export function isParked(state: OperationState | undefined): boolean {
  return Boolean(state && !hasEnded(state) && state.message?.includes('blocked by sync window'))
}

export function revisionsOfState(state: OperationState): string[] {
  const applied = revisionsIn(state.syncResult)
  return applied.length > 0 ? applied : revisionsIn(state.operation.sync)
}

export function describeOperation({ initiatedBy, info }: Operation): string {
  const run = info?.find(({ name }) => name === 'Run')?.value
  return `an operation started by ${initiatedBy?.automated ? 'auto-sync' : (initiatedBy?.username ?? 'someone else')}${run ? ` (${run})` : ''}`
}

/** The last operation, if it has ended and was no dry run. */
export function lastAttempt({ status }: Application): OperationState | undefined {
  const state = status?.operationState
  return state && hasEnded(state) && !isDryRun(state) ? state : undefined
}

export const NOT_PRUNED = 'not part of this revision, and not pruned'

export function hasResultFailed({ status, hookPhase }: ResourceResult): boolean {
  return status === 'SyncFailed' || hookPhase === 'Failed' || hookPhase === 'Error'
}

/** Being in sync after a failed PostSync hook means that what failed it is still what runs. */
export function hasFailedAfterApplying(state: OperationState | undefined): boolean {
  return (state?.syncResult?.resources ?? []).some((it) => it.syncPhase === 'PostSync' && hasResultFailed(it))
}

/** An operation's results, with the namespace taken off the cluster-scoped ones that carry the destination's. */
export function resultsOf(
  app: Application,
  state: OperationState | undefined,
): (ResourceResult & { ref: Ref })[] {
  const known = new Set(resourcesOf(app).map((resource) => keyOf(refTo(resource))))
  return (state?.syncResult?.resources ?? []).map((result) => {
    const global = { ...refTo(result), namespace: '' }
    return {
      ...result,
      ref: known.has(keyOf(global)) || result.kind === 'Namespace' ? global : refTo(result),
    }
  })
}
