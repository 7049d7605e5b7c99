import { isDeepStrictEqual } from 'node:util'
import { tolerate } from '../../clients/http/api-error.js'
import type { Feed } from '../../clients/kube/feed.js'
import { APPLICATION_SET } from '../../model/kinds.js'
import type { Task, Work } from '../../target/task.js'
import { pending } from '../../verdict/check.js'
import { establish, exempt, type Outcome } from '../../verdict/prove.js'
import { commitsOf, tipOf, type Application } from './application.js'
import { liveRevisions } from './comparison.js'
import { warnLaterOfHiddenChanges, watchOverrides } from './hidden-changes.js'
import { isSuspended, skipsReconcile } from './marks.js'
import { pageOf } from './overview.js'
import { SharedRefreshes } from './shared-refreshes.js'
import { awaitSuppliers } from './suppliers.js'
import { argoOf, WatchedApp, watchObject } from './watched-app.js'

type Operate = (app: WatchedApp) => Promise<Outcome>

/** Starts an operation on the task's Application, or else does what is to be done `ifAbsent`. */
export function opened(operate: Operate, ifAbsent?: Work['start']): Work['start'] {
  return async (task) => {
    const feed = await watchObject(task)
    if (!feed.current && ifAbsent) return ifAbsent(task)
    if (!feed.current) await awaitCreation(task, feed)

    const app = new WatchedApp(task, feed)
    const { first } = app
    // Not awaited, since a link is not worth a moment's delay.
    void pageOf(app.argo, first).then((page) => task.publish({ page }))
    await watchOverrides(app)
    if (task.isChild && (isSuspended(first) || skipsReconcile(first)))
      return exempt(`${app.label} is suspended, and was not awaited.`, 'suspended')
    task.publish({ previousRevision: app.show(liveRevisions(first, task.goal)) })
    return operate(app)
  }
}

/** The same, but first waits until a parent or set has brought the Application's spec up to date with Git. */
export function deploying(operate: Operate): Work['start'] {
  return opened(async (app) => {
    const { task, feed, first } = app
    warnLaterOfHiddenChanges(app)
    await awaitSuppliers(task, feed)
    if (!task.isChild && task.shared(SharedRefreshes).wasParentForbidden && (await app.refreshIfAllowed()))
      await awaitSuppliers(task, feed, commitsOf(app.now, tipOf(app.now)))
    const hasMoved = !isDeepStrictEqual(first.spec.destination, app.now.spec.destination)
    return operate(hasMoved ? new WatchedApp(task, feed) : app)
  })
}

/** Only `wait` is patient, and only where an ApplicationSet could still create the target. */
async function awaitCreation(task: Task, feed: Feed<Application>): Promise<void> {
  const { target, settings } = task
  const argo = argoOf(task)
  const absence = await argo.missing(target)
  if (settings.role !== 'await' || task.isChild || !(await argo.serves(APPLICATION_SET))) throw absence
  const sets = await argo.list({ ...APPLICATION_SET, namespace: target.namespace }).catch(tolerate(403))
  if (sets?.length === 0 && (await argo.seesEverySet())) throw absence
  task.log(`waiting for an ApplicationSet to create it. ${absence.message}`)
  const exists = pending('it exists', `an ApplicationSet to create it (${absence.message})`)
  await establish(task, [() => (feed.current ? [] : [exists])])
}
