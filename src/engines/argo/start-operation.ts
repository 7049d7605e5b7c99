import { Refusal } from '../../base/errors.js'
import { awaiting } from '../task.js'
import type { Application, Operation } from './application.js'
import { describeOperation, RUN_ID, runIdOf } from './operation-memory.js'
import { terminate } from './terminate.js'
import type { WatchedApp } from './watched-app.js'

export interface Started {
  id: string
  /** The Application just before the write. */
  before: Application
  /** To call when the operation has ended. */
  ended: () => void
}

export function refuseConflict(app: WatchedApp): void {
  const { operation } = app.now
  if (operation && app.task.request.onConflict === 'fail') {
    throw new Refusal(`${describeOperation(operation)} is running, and "on-conflict" is fail.`)
  }
}

/** Returns whether it had to wait. */
export async function takeTurn(app: WatchedApp): Promise<boolean> {
  const { task } = app
  const { operation } = app.now
  if (!operation) return false
  refuseConflict(app)
  if (task.request.onConflict === 'terminate') {
    task.warn(`${app.label}: terminated ${describeOperation(operation)}, as "on-conflict" asks.`)
    await terminate(app)
    return true
  }
  task.log(`waiting for ${describeOperation(operation)}`)
  return task.wakeup.until(() => {
    const isRetrying = app.now.status?.operationState?.retryCount
    const hint = isRetrying ? ' (it is retrying after a failure; "on-conflict: terminate" would end it)' : ''
    return !app.now.operation || awaiting(task, `${describeOperation(operation)} to end${hint}`)
  })
}

/** Undefined when someone else's operation got in first, or `build` declined. */
export async function tryToStart(
  app: WatchedApp,
  build: (current: Application) => Operation | undefined,
): Promise<Started | undefined> {
  const { task, feed } = app
  const id = task.newId()
  const { actor, runUrl } = task.origin
  const marks = {
    initiatedBy: { username: actor },
    info: [{ name: RUN_ID, value: id }, ...(runUrl ? [{ name: 'Run', value: runUrl }] : [])],
  }
  const hasLanded = (): boolean => runIdOf(app.now.operation) === id || app.memory.operations.has(id)
  const ended = task.noteLeftover({ type: 'operation', ref: task.target, id })

  let before = app.now
  const written = await feed
    .update(() => {
      const operation = hasLanded() || app.now.operation ? undefined : build(app.now)
      if (operation) before = app.now
      // The controller merges into the old state, and would inherit its prune, dry run and selection.
      return operation && { operation: { ...operation, ...marks }, status: { operationState: null } }
    })
    .catch((error: unknown) => {
      if (!task.signal.aborted) ended()
      throw error
    })
  if (written || hasLanded()) return { id, before, ended }
  ended()
  return undefined
}

/** The request's options replace the Application's by key. The controller copies neither. */
export function syncOptionsFor(app: Application, requested: readonly string[]): string[] {
  const all = [...(app.spec.syncPolicy?.syncOptions ?? []), ...requested]
  return [...new Map(all.map((option) => [option.split('=')[0], option])).values()]
}
