import { Refusal } from '../../base/errors.js'
import type { Intent } from '../../model/request.js'
import { unsupported, type Driver } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import type { Outcome } from '../../verdict/prove.js'
import { applyRelease } from './apply.js'
import { deleteRelease } from './delete.js'
import { endHook } from './hooks.js'
import { withOptions } from './options.js'
import { status } from './status.js'

export const RELEASE_DRIVER: Driver = {
  work: (intent) => ({ start: (task) => operate(task, intent) }),
  read: async (task, intent) => (await import('./target.js')).readRelease(task, intent),
  needsToReach: async (task, needs) => (await import('./target.js')).needsOfRecord(task, needs),
  missing: () => Promise.resolve(new Refusal('it does not exist. Before the first apply, give "manifests".')),
  endLeftover: async (task, leftover) => (leftover.type === 'hook' ? endHook(task, leftover) : undefined),
}

function operate(task: Task, intent: Intent): Promise<Outcome> {
  switch (intent.is) {
    case 'apply':
      return applyRelease(withOptions(task, intent))
    case 'diff':
      return applyRelease(withOptions(task, { ...intent, dryRun: true, showsDiff: true }))
    case 'delete':
      return deleteRelease(withOptions(task, { ...intent, neverAdopts: 'deleting' }), intent.cascade)
    case 'status':
    case 'promote':
      return status(task)
    default:
      return unsupported(intent)
  }
}
