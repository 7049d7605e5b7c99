import { Refusal } from '../../../base/errors.js'
import { isFullCommit, short } from '../../../model/revisions.js'
import type { Order } from '../api.js'
import {
  revisionsIn,
  sameSources,
  sourcesIn,
  tipOf,
  type Application,
  type Deployed,
  type OperationState,
} from '../application.js'
import { isInSync, sameRevisions } from '../comparison.js'
import {
  describeOperation,
  hasEnded,
  retryingNote,
  revisionsOfState,
  RUN_ID,
  RUN_URL,
  runIdOf,
  stateOfRun,
} from '../operation-memory.js'
import type { OperationIntent } from '../orders.js'
import type { WatchedApp } from '../watched-app.js'
import { followOperation, type Started } from './operation.js'

export function refuseConflict({ now: { operation } }: WatchedApp, { onConflict }: OperationIntent): void {
  if (operation && onConflict === 'fail')
    throw new Refusal(`${describeOperation(operation)} is running, and "on-conflict" is fail.`)
}

/** Returns whether it had to wait. */
export async function takeTurn(app: WatchedApp, intent: OperationIntent): Promise<boolean> {
  const { task } = app
  const { operation } = app.now
  refuseConflict(app, intent)
  if (operation && intent.onConflict === 'terminate') {
    task.warn(`${app.label}: terminated ${describeOperation(operation)}, as "on-conflict" asks.`)
    await app.terminate()
    return true
  }
  if (operation) task.log(`waiting for ${describeOperation(operation)}${retryingNote(app.now)}`)
  await app.until('no other operation is running', () => {
    const { now } = app
    if (retryingNote(now))
      task.warn(
        `${app.label}: this step had to queue behind the retries of a failed sync. "on-conflict: terminate" would end them.`,
      )
    return now.operation && `${describeOperation(now.operation)} to end${retryingNote(now)}`
  })
  return operation !== undefined
}

/** Starts an operation and sees it through. Undefined when someone else's got in first, or `build` declined. */
export async function runOperation(
  app: WatchedApp,
  build: (current: Application) => Order | undefined,
  onStart?: (started: Started) => void,
): Promise<(Deployed & { operation: OperationState }) | undefined> {
  const { task } = app
  const started = await tryToStart(app, build)
  if (!started) return undefined
  onStart?.(started)
  const operation = await followOperation(app, started.id, started)
  if (hasEnded(operation)) refuseSubstitute(operation)
  else task.publish({ changed: true })
  const revisions = revisionsOfState(operation)
  const differedBefore = !(
    isInSync(started.before, task.goal) && sameRevisions(tipOf(started.before), revisions)
  )
  return { revisions, operation, differedBefore }
}

async function tryToStart(
  app: WatchedApp,
  build: (current: Application) => Order | undefined,
): Promise<Started | undefined> {
  const { task } = app
  const id = task.newId()
  const { actor, runUrl } = task.origin
  const marks = {
    initiatedBy: { username: actor },
    info: [{ name: RUN_ID, value: id }, ...(runUrl ? [{ name: RUN_URL, value: runUrl }] : [])],
  }
  const hasLanded = (): boolean =>
    runIdOf(app.now.operation) === id || stateOfRun(app.memory, id) !== undefined
  const ended = task.noteLeftover({ type: 'operation', ref: task.target, id })

  let before = app.now
  const written = await app.argo
    .start(app.feed, (current) => {
      const order = hasLanded() || current.operation ? undefined : build(current)
      if (order) before = current
      return order && { ...order, ...marks }
    })
    .catch((error: unknown) => {
      if (!task.signal.aborted) ended()
      throw error
    })
  if (written || hasLanded()) return { id, before, ended }
  ended()
  return undefined
}

/** Argo CD ignores revisions and sources that do not fit the spec, and deploys the tip instead. */
function refuseSubstitute({ operation, syncResult }: OperationState): void {
  const [asked, applied] = [revisionsIn(operation.sync), revisionsIn(syncResult)]
  const isOther =
    asked.length !== applied.length || asked.some((it, index) => isFullCommit(it) && it !== applied[index])
  if (isOther)
    throw new Refusal(`Argo CD applied ${short(applied.join(', '))} instead of ${short(asked.join(', '))}.`)
  const sources = sourcesIn(operation.sync)
  if (sources.length > 0 && !sameSources(sources, sourcesIn(syncResult)))
    throw new Refusal('Argo CD applied other sources than it was given.')
}
