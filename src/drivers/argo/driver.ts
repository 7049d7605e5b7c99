import { alreadyGone } from '../../deletion/await-gone.js'
import { APPLICATION_SET, isKind } from '../../model/kinds.js'
import type { Intent } from '../../model/request.js'
import { unsupported, type ControllerDriver } from '../../target/target.js'
import type { Task, Work } from '../../target/task.js'
import { counts } from '../../target/walk.js'
import { hasStages, type ApplicationSet } from './application-set.js'
import { deploying, opened } from './open.js'
import { applicationSet, refuseForStages } from './operations/application-set.js'
import { deleteApplication } from './operations/delete.js'
import { rollback } from './operations/rollback.js'
import { status } from './operations/status.js'
import { resume, suspend } from './operations/suspend.js'
import { refuseMisfit, sync } from './operations/sync.js'
import { endOperation, terminate } from './operations/terminate.js'
import { Undo } from './operations/undo.js'
import { refresh, wait, waitWhereItIs } from './operations/wait.js'
import { refuseUnfitOverrides } from './overrides.js'
import { openArgoSupplier } from './suppliers.js'
import { argoTarget, memberEdges } from './target.js'
import { argoOf, WatchedApp, watchObject } from './watched-app.js'

export const ARGO_DRIVER: ControllerDriver = {
  work,
  targetOf: argoTarget,
  openSupplier: openArgoSupplier,
  missing: (task) => argoOf(task).missing(task.target),
  list: async (task, scope) => (await argoOf(task).list(scope, true)).map((it) => argoTarget(task, it)),

  async read(task) {
    const object = await argoOf(task).get(task.target)
    return object && argoTarget(task, object)
  },

  readersOf: async (...args) => (await import('./readers.js')).readersOf(...args),
  needsToReach: async (...args) => (await import('./needs.js')).needsToReach(...args),

  preflight,

  endLeftover: async (task, leftover) =>
    leftover.type === 'operation' ? endOperation(task, leftover) : undefined,
}

async function preflight(task: Task, intent: Intent): Promise<void> {
  if (intent.is !== 'sync') return
  const feed = await watchObject(task)
  if (!isKind(task.target, APPLICATION_SET)) {
    const app = new WatchedApp(task, feed)
    await refuseMisfit(app, intent)
    return app.now.status?.sync ? refuseUnfitOverrides(app) : undefined
  }
  const set = feed.current as ApplicationSet
  if (hasStages(set)) return refuseForStages(set, task.goal, intent)
  const members = (await memberEdges(task, set)).filter((edge) => counts(task.goal, edge))
  await Promise.all(members.map(({ address }) => preflight(task.beside(address), intent)))
}

/** A set stands for its Applications, each of which gets the same work. */
function work(intent: Intent): Work {
  const own = workOnApplication(intent)
  return {
    start: (task) =>
      isKind(task.target, APPLICATION_SET)
        ? applicationSet(task, intent, () => workOnApplication(intent))
        : own.start(task),
    undo: (terms) => own.undo?.(terms),
  }
}

function workOnApplication(intent: Intent): Work {
  switch (intent.is) {
    case 'sync': {
      const undo = new Undo(intent)
      const start = deploying((app) => sync(app, intent, undo))
      return { start, undo: (terms) => undo.work(terms) }
    }
    case 'wait':
      return { start: deploying((app) => wait(app, intent)) }
    case 'promote':
      return { start: deploying(waitWhereItIs) }
    case 'status':
      return { start: opened(status) }
    case 'refresh':
      return { start: opened((app) => refresh(app, intent)) }
    case 'rollback':
      return { start: opened((app) => rollback(app, intent)) }
    case 'terminate':
      return { start: opened(terminate) }
    case 'suspend':
      return { start: opened((app) => suspend(app, intent)) }
    case 'resume':
      return { start: opened(resume) }
    case 'delete':
      return {
        start: opened(
          (app) => deleteApplication(app, intent),
          async (task) => alreadyGone(task, await argoOf(task).missing(task.target, true)),
        ),
      }
    default:
      return unsupported(intent)
  }
}
