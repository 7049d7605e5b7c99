import { succeeded, type Verdict } from '../../model/report.js'
import { awaiting, type Leftover, type Task } from '../task.js'
import type { Application } from './application.js'
import { describeOperation, hasEnded, isParked, keyOfState, runIdOf } from './operation-memory.js'
import { publishRows } from './publish.js'
import { watchApplication, WatchedApp } from './watched-app.js'

/** An operation that the controller has not picked up by now is taken away instead. */
const PICK_UP_MS = 2_000

export async function terminateOperation(app: WatchedApp): Promise<Verdict> {
  const { operation, status } = app.existing
  const state = status?.operationState
  if (!operation && (!state || hasEnded(state)))
    return succeeded(`${app.label} has no operation to terminate.`)
  await terminate(app)
  const ended = state && app.memory.operations.get(keyOfState(state))?.state
  publishRows(app, ended)
  app.task.publish({ changed: true })
  const what = operation ? describeOperation(operation) : 'a Running state with no operation behind it'
  return succeeded(
    `${app.label}: ${ended?.phase === 'Succeeded' ? `${what} succeeded before it could be terminated` : `terminated ${what}`}.`,
  )
}

export async function abandonOperation(task: Task, { id }: Leftover & { type: 'operation' }): Promise<void> {
  const feed = await watchApplication(task)
  await feed.reread()
  if (runIdOf(feed.current?.operation) !== id) return
  await terminate(new WatchedApp(task, feed), id)
  task.log("terminated this run's operation")
}

/** Ends the operation that is there now, or the one with this id, and never a later one. */
export async function terminate(app: WatchedApp, id?: string): Promise<void> {
  const { task, feed } = app
  const read = app.existing
  const readState = read.status?.operationState
  const isTheOne = ({ operation, status }: Application): boolean => {
    if (id) return runIdOf(operation) === id
    const state = status?.operationState
    if (readState && !hasEnded(readState))
      return state !== undefined && !hasEnded(state) && keyOfState(state) === keyOfState(readState)
    return operation !== undefined && JSON.stringify(operation) === JSON.stringify(read.operation)
  }
  const takeAwayAt = task.clock.now() + PICK_UP_MS

  await task.wakeup.until(async () => {
    await feed.update(() => {
      const { operation, status } = app.existing
      const state = status?.operationState
      if (!isTheOne(app.existing)) return undefined
      if (!state || hasEnded(state)) return task.wakeup.reached(takeAwayAt) ? { operation: null } : undefined
      if (isParked(state)) return WITHDRAWAL
      if (!operation) {
        const finishedAt = new Date(task.clock.now()).toISOString().replace(/\.\d+/, '')
        return {
          status: { operationState: { phase: 'Failed', message: 'Operation terminated', finishedAt } },
        }
      }
      // Sent again if the controller's own write, such as a retry, puts it back to Running.
      return state.phase === 'Running' ? { status: { operationState: { phase: 'Terminating' } } } : undefined
    })
    return !isTheOne(app.existing) || awaiting(task, 'the operation to end')
  })
}

/** A window holds back termination too. A failed state would count as an attempt and stop auto-sync, so none is left. */
const WITHDRAWAL = { operation: null, status: { operationState: null } }

/** False if the window opened first. */
export async function withdraw(app: WatchedApp, id: string): Promise<boolean> {
  const isOurs = (): boolean => runIdOf(app.existing.operation) === id
  await app.feed.update((current) =>
    isOurs() && isParked(current?.status?.operationState) ? WITHDRAWAL : undefined,
  )
  const state = app.memory.operations.get(id)?.state
  return !isOurs() && !(state && hasEnded(state))
}
