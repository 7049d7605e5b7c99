import { Refusal } from '../../base/errors.js'
import { missing } from '../../clients/kube/missing.js'
import { alreadyGone } from '../../deletion/await-gone.js'
import type { Intent } from '../../model/request.js'
import { unsupported, type ControllerDriver } from '../../target/target.js'
import type { Task, Work } from '../../target/task.js'
import { exempt, type Outcome } from '../../verdict/prove.js'
import { hasInventory, neverAcknowledges } from './objects.js'
import { fetchSources } from './operations/fetch.js'
import { deleteObject, setSuspended, suspend } from './operations/lifecycle.js'
import { reconcile, type SyncOrders } from './operations/reconcile.js'
import { status } from './operations/status.js'
import { openSupplier } from './suppliers.js'
import { isGit, showSuspension, suspenderOf } from './suspension.js'
import { fluxTarget } from './target.js'
import { WatchedObject } from './watched-object.js'

type Operate = (task: Task, target: WatchedObject) => Promise<Outcome>

const NO_ORDERS = { force: false, reset: false }

export const FLUX_DRIVER: ControllerDriver = {
  work: (intent) => ({ start: startOf(intent) }),
  targetOf: fluxTarget,
  openSupplier,
  missing: ({ cluster, target }) => missing(cluster, target),
  list: async (task, scope) => (await task.cluster.list(scope)).map((it) => fluxTarget(task, it)),
  readersOf: async (...args) => (await import('./readers.js')).readersOf(...args),
  needsToReach: async (...args) => (await import('./needs.js')).needsToReach(...args),

  async read(task) {
    const object = await task.cluster.get(task.target)
    return object && fluxTarget(task, object)
  },
}

function startOf(intent: Intent): Work['start'] {
  switch (intent.is) {
    case 'sync':
      return opened(deploying(intent))
    case 'wait':
    case 'promote':
      return opened(deploying(NO_ORDERS))
    case 'resume':
      return opened(resume)
    case 'status':
      return opened(whereReconciled(status))
    case 'refresh':
      return opened(refresh)
    case 'suspend':
      return opened((task, target) => suspend(task, target, intent))
    case 'delete':
      return async (task) => {
        const target = await WatchedObject.open(task, task.target, true)
        return target.feed.current
          ? deleteObject(task, target, intent)
          : alreadyGone(task, await missing(task.cluster, task.target))
      }
    default:
      return unsupported(intent)
  }
}

function opened(operate: Operate): Work['start'] {
  return async (task) => {
    const target = await WatchedObject.open(task, task.target)
    await showSuspension(task, target)
    return task.isChild && target.isSuspended
      ? exempt(`${target.label} is suspended, and was not awaited.`, 'suspended')
      : operate(task, target)
  }
}

/** Leaves out the kinds that no controller reconciles. */
function whereReconciled(operate: Operate): Operate {
  return async (task, target) => {
    target.requireActive(true)
    if (!neverAcknowledges(target.object)) return operate(task, target)
    if (task.goal.revisions.length > 0)
      throw new Refusal('"revision" cannot be proven: this kind reconciles nothing.')
    return exempt(
      `${target.label} exists. This kind takes no reconcile request, so there was nothing to wait for.`,
    )
  }
}

function deploying(orders: SyncOrders): Operate {
  return async (task, target) => {
    const mayBeResumedByGit =
      hasInventory(target.ref) && target.isSuspended && isGit(await suspenderOf(task, target))
    target.requireActive(mayBeResumedByGit)
    return whereReconciled(() => bringUpToDate(task, target, orders))(task, target)
  }
}

async function resume(task: Task, target: WatchedObject): Promise<Outcome> {
  const unsuspend = (): Promise<boolean> => setSuspended(task, target, false)
  const outcome = await whereReconciled(() => bringUpToDate(task, target, NO_ORDERS, unsuspend))(task, target)
  if (neverAcknowledges(target.object)) task.publish({ changed: await unsuspend() })
  return outcome
}

function refresh(task: Task, target: WatchedObject): Promise<Outcome> {
  target.requireActive(hasInventory(target.ref))
  return whereReconciled(() => fetchSources(task, target, { awaitsFetch: true }))(task, target)
}

function bringUpToDate(
  task: Task,
  target: WatchedObject,
  orders: SyncOrders,
  prepare?: () => Promise<boolean>,
): Promise<Outcome> {
  return hasInventory(target.ref)
    ? reconcile(task, target, orders, prepare)
    : fetchSources(task, target, { awaitsFetch: task.goal.level !== 'none', prepare })
}
