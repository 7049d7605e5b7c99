import { isDeepStrictEqual } from 'node:util'
import { tolerate } from '../../clients/http/api-error.js'
import type { Feed } from '../../clients/kube/feed.js'
import { APPLICATION_SET, isKind } from '../../model/kinds.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { pending } from '../../verdict/check.js'
import { establish } from '../../verdict/prove.js'
import { alreadyGone } from '../../deletion/await-gone.js'
import type { Task } from '../../target/task.js'
import { commitsOf, tipOf, type Application } from './application.js'
import { liveRevisions } from './comparison.js'
import { Pages } from './overview.js'
import { watchOverrides } from './hidden-changes.js'
import { isSuspended, skipsReconcile } from './marks.js'
import { applicationSet } from './operations/application-set.js'
import { deleteApplication } from './operations/delete.js'
import { rollback } from './operations/rollback.js'
import { status } from './operations/status.js'
import { resume, suspend } from './operations/suspend.js'
import { sync } from './operations/sync.js'
import { terminate } from './operations/terminate.js'
import { refresh, wait } from './operations/wait.js'
import { SharedRefreshes } from './shared-refreshes.js'
import { awaitSuppliers } from './suppliers.js'
import { argoOf, WatchedApp, watchObject } from './watched-app.js'

const OPERATIONS = {
  sync,
  wait,
  status,
  refresh,
  rollback,
  terminate,
  suspend,
  resume,
  delete: deleteApplication,
}

export async function argoEngine(task: Task): Promise<Verdict> {
  if (isKind(task.target, APPLICATION_SET)) return applicationSet(task)
  const operation = task.request.operation as keyof typeof OPERATIONS
  const feed = await watchObject(task)
  if (!feed.current && operation === 'delete')
    return alreadyGone(task, await argoOf(task).missing(task.target))
  if (!feed.current) await awaitCreation(task, feed)

  const app = new WatchedApp(task, feed)
  const { first } = app
  // Not awaited, since a link is not worth a moment's delay.
  void task
    .shared(Pages)
    .of(first)
    .then((page) => task.publish({ page }))
  await watchOverrides(app)
  if (task.isChild && (isSuspended(first) || skipsReconcile(first)))
    return succeeded(`${app.label} is suspended, and was not awaited.`)
  task.publish({ previousRevision: app.show(liveRevisions(first, task.request)) })
  await awaitSuppliers(task, feed)
  if (!task.isChild && task.shared(SharedRefreshes).wasParentForbidden && (await app.refreshIfAllowed()))
    await awaitSuppliers(task, feed, commitsOf(app.now, tipOf(app.now)))
  const hasMoved = !isDeepStrictEqual(first.spec.destination, app.now.spec.destination)
  return OPERATIONS[operation](hasMoved ? new WatchedApp(task, feed) : app)
}

/** Only `wait` is patient, and only where an ApplicationSet could still create the target. */
async function awaitCreation(task: Task, feed: Feed<Application>): Promise<void> {
  const { target, request } = task
  const argo = argoOf(task)
  const absence = await argo.missing(target)
  if (request.operation !== 'wait' || task.isChild || !(await argo.serves(APPLICATION_SET))) throw absence
  const sets = await argo.list({ ...APPLICATION_SET, namespace: target.namespace }).catch(tolerate(403))
  if (sets?.length === 0) throw absence
  task.log(`waiting for an ApplicationSet to create it. ${absence.message}`)
  const exists = pending('it exists', `an ApplicationSet to create it (${absence.message})`)
  await establish(task, [() => (feed.current ? [] : [exists])])
}
