import { versionOf } from '../../../model/objects.js'
import type { Order } from '../api.js'
import { revisionsIn, type Application, type Operation } from '../application.js'
import { sameRevisions } from '../comparison.js'
import { runIdOf } from '../operation-memory.js'

/** What a later version shows of an operation whose request got no reply. Only an `unsent` one may be sent again. */
export function outcomeOfRequest(
  id: string | undefined,
  before: Application,
  now: Application,
): 'landed' | 'unsent' | 'hidden' {
  const [earlier, state] = [before.status?.operationState, now.status?.operationState]
  if (runIdOf(now.operation) === id || runIdOf(state?.operation) === id) return 'landed'
  const isAsBefore =
    !now.operation &&
    state?.startedAt === earlier?.startedAt &&
    runIdOf(state?.operation) === runIdOf(earlier?.operation)
  return isAsBefore ? 'unsent' : 'hidden'
}

/**
 * The server's rollback takes no `info`. This gives the order's to the first operation after `before` that does
 * what the order says, in each version that shows it, so that it is followed like any other of this run.
 */
export function rollbackMarker(before: Application, order: Order): (app: Application) => void {
  const isAlike = ({ info, sync }: Operation): boolean =>
    !info?.length &&
    sync?.syncStrategy?.apply !== undefined &&
    Boolean(sync.dryRun) === Boolean(order.sync?.dryRun) &&
    sameRevisions(revisionsIn(sync), revisionsIn(order.sync))
  let requestedAt = Infinity
  let first: { startedAt: string; version: number } | undefined

  return (app) => {
    const version = versionOf(app)
    const state = app.status?.operationState
    if (version <= versionOf(before)) return
    const isRequested = app.operation !== undefined && isAlike(app.operation)
    if (isRequested) requestedAt = Math.min(requestedAt, version)
    // Until the request lands, the state is the last operation's, which may have been the same rollback.
    const isNew = version >= requestedAt || state?.startedAt !== before.status?.operationState?.startedAt
    if (state && isNew && isAlike(state.operation)) {
      first ??= { startedAt: state.startedAt, version }
      if (state.startedAt === first.startedAt) state.operation.info = order.info
    }
    const isOurs = state
      ? runIdOf(state.operation) === runIdOf(order)
      : version < (first?.version ?? Infinity)
    if (app.operation && isRequested && isOurs) app.operation.info = order.info
  }
}
