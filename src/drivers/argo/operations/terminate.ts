import { succeeded, type Verdict } from '../../../model/report.js'
import type { Leftover, Task } from '../../../target/task.js'
import { describeOperation, hasEnded, keyOfState, runIdOf } from '../operation-memory.js'
import { publishRows } from '../rows.js'
import { WatchedApp, watchObject } from '../watched-app.js'

export async function terminate(app: WatchedApp): Promise<Verdict> {
  const { operation, status } = app.now
  const state = status?.operationState
  if (!operation && (!state || hasEnded(state)))
    return succeeded(`${app.label} has no operation to terminate.`)
  await app.terminate()
  const ended = state && app.memory.operations.get(keyOfState(state))?.state
  publishRows(app, ended)
  app.task.publish({ changed: true })
  const what = operation ? describeOperation(operation) : 'a Running state with no operation behind it'
  return succeeded(
    `${app.label}: ${ended?.phase === 'Succeeded' ? `${what} succeeded before it could be terminated` : `terminated ${what}`}.`,
  )
}

export async function endOperation(task: Task, { id }: Leftover & { type: 'operation' }): Promise<void> {
  const feed = await watchObject(task)
  await feed.reread()
  if (runIdOf(feed.current?.operation) !== id) return
  await new WatchedApp(task, feed).terminate(id)
  task.log("terminated this run's operation")
}
