import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../base/errors.js'
import { hasStatus, tolerate } from '../../http/api-error.js'
import type { Feed } from '../../kube/feed.js'
import { missing } from '../../kube/missing.js'
import { APPLICATION_SET, isKind } from '../../model/kinds.js'
import { requireMatches } from '../../model/patterns.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { alreadyGone } from '../deletion.js'
import { awaiting, type Task } from '../task.js'
import { applicationSet } from './application-set.js'
import { refTo, resourcesOf, revisionsIn, tipOf, type Application } from './application.js'
import { awaitRevision } from './await-revision.js'
import { comparesSpec, comparisonError, isInSync, sameRevisions } from './comparison.js'
import { deleteApplication } from './delete.js'
import { hydrate } from './hydration.js'
import { pinsFor, refuseForeignCommit, withoutBranches } from './pins.js'
import { commitsOf, publishRows } from './publish.js'
import { rollback } from './rollback.js'
import { status } from './status.js'
import { awaitSuppliers } from './suppliers.js'
import { isSuspended, resume, suspend } from './suspend.js'
import { sync } from './sync.js'
import { terminateOperation } from './terminate.js'
import { skipsReconcile, watchApplication, WatchedApp } from './watched-app.js'

const OPERATIONS = {
  sync,
  wait,
  status,
  refresh,
  rollback,
  terminate: terminateOperation,
  suspend,
  resume,
  delete: deleteApplication,
}

export async function argoEngine(task: Task): Promise<Verdict> {
  if (isKind(task.target, APPLICATION_SET)) return applicationSet(task)
  const operation = task.request.operation as keyof typeof OPERATIONS
  const feed = await watchApplication(task)
  if (!feed.current && operation === 'delete') return alreadyGone(task)
  if (!feed.current) await awaitCreation(task, feed)

  const app = new WatchedApp(task, feed)
  const { first } = app
  if (task.isChild && (isSuspended(first) || skipsReconcile(first)))
    return succeeded(`${app.label} is suspended, and was not awaited.`)
  const live = isInSync(first, task.request) ? tipOf(first) : revisionsIn(first.status?.history?.at(-1))
  task.publish({ previousRevision: app.show(live) })
  if (!(await awaitSuppliers(task, feed)) && (await app.refreshIfAllowed()))
    await awaitSuppliers(task, feed, commitsOf(app.now, tipOf(app.now)))
  const hasMoved = !isDeepStrictEqual(first.spec.destination, app.existing.spec.destination)
  return OPERATIONS[operation](hasMoved ? new WatchedApp(task, feed) : app)
}

/** Only `wait` is patient, and only where an ApplicationSet could still create the target. */
async function awaitCreation(task: Task, feed: Feed<Application>): Promise<void> {
  const { cluster, target, request } = task
  const absence = await missing(cluster, target)
  if (request.operation !== 'wait' || task.isChild || !(await cluster.find(APPLICATION_SET))) throw absence
  const sets = await cluster
    .list({ ...APPLICATION_SET, namespace: target.namespace }, { metadataOnly: true })
    .catch(tolerate(403))
  if (sets?.length === 0) throw absence
  task.log(`waiting for an ApplicationSet to create it. ${absence.message}`)
  await task.wakeup.until(
    () => feed.current ?? awaiting(task, `an ApplicationSet to create it (${absence.message})`),
  )
}

async function wait(app: WatchedApp): Promise<Verdict> {
  const { task } = app
  const { hardRefresh, resources } = task.request
  let pins = withoutBranches(app.now, pinsFor(task, app.now))
  let wasRefreshed = true
  try {
    if (app.now.spec.sourceHydrator) pins = await hydrate(app, pins, true)
    await app.refresh({ hard: hardRefresh })
    refuseForeignCommit(task, app.now, pins, tipOf(app.now))
  } catch (error) {
    if (!hasStatus(error, 403)) throw error
    // Without a refresh, only the parent's commit can show that a child is up to date.
    if (task.isChild) pins = withoutBranches(app.now, pinsFor(task, app.now, true))
    if (!pins.some(Boolean) && !task.isChild) {
      throw new Refusal(
        'without "patch" it cannot be refreshed, so its status may be about an old commit. Set "revision".',
      )
    }
    if (!pins.some(Boolean))
      task.warn(`${app.label} could not be refreshed, so it was judged at the last revision that it saw.`)
    if (app.now.spec.sourceHydrator && pins[0]) pins = await hydrate(app, pins, false)
    wasRefreshed = false
  }
  if (comparesSpec(app.now)) requireMatches(resources, resourcesOf(app.now).map(refTo))
  const tip = tipOf(app.now)
  const verdict = await awaitRevision(app, pins, undefined, wasRefreshed)
  if (verdict.result !== 'succeeded' || (wasRefreshed && sameRevisions(tip, tipOf(app.now)))) return verdict
  // It found the commit by itself, and what configures it may not have yet.
  const { spec } = app.now
  await awaitSuppliers(task, app.feed, commitsOf(app.now, tipOf(app.now)))
  return isDeepStrictEqual(spec, app.now.spec) ? verdict : wait(app)
}

async function refresh(app: WatchedApp): Promise<Verdict> {
  if (app.now.spec.sourceHydrator) await hydrate(app, [undefined], true)
  await app.refresh({ hard: app.task.request.hardRefresh })
  const error = comparisonError(app.now)
  if (error) throw new Refusal(error)
  publishRows(app, undefined)
  const tip = app.show(tipOf(app.now))
  app.task.publish({
    revision: isInSync(app.now, app.task.request)
      ? tip
      : app.show(revisionsIn(app.now.status?.history?.at(-1))),
  })
  return succeeded(`${app.label} is ${app.now.status?.sync?.status} with ${short(tip)}.`)
}
