import { asMisnamed } from '../clients/kube/missing.js'
import { findsTargets } from '../model/inputs.js'
import { goalFor, type Request } from '../model/request.js'
import { onRedOf } from '../model/waves.js'
import type { Plan } from '../run/dispatch.js'
import { workFor } from '../run/drivers.js'
import type { Task, Work } from '../target/task.js'
import { refIn, unlessFailed } from './selection/places.js'
import { resolveTargets } from './selection/resolve.js'
import { arrange } from './waves/arrange.js'
import { refuseDisorder } from './waves/order.js'

/** Hands the intent to the driver of each target that the request selects. */
export function planForDrivers(
  request: Request,
  find = (task: Task) => resolveTargets(task, request.selection),
): Plan {
  const { intent } = request
  let isFirst = true
  return {
    async find(task) {
      const found = await find(task)
      const batches = isFirst ? await arrange(task, request, found) : [{ refs: found }]
      isFirst = false
      await refuseDisorder(task, batches, intent)
      return batches.flatMap(({ wave, refs }) =>
        refs.map((ref) => ({
          ref: refIn(ref),
          wave,
          goal: goalFor(ref, request),
          work: unlessFailed(ref, checkingNames(workFor(intent))),
        })),
      )
    },
    mayGrow: mayGrow(request),
    onRed: onRedOf(intent.is === 'sync' && intent.rollbackOnFailure),
  }
}

/** What configures the targets catches up with Git during a deploy, and may add more that the selector matches. */
export function mayGrow({ selection, intent, goal, isDryRun }: Request): boolean {
  const deploys =
    ['sync', 'wait', 'commit', 'revert'].includes(intent.is) && !isDryRun && goal.level !== 'none'
  return deploys && findsTargets(selection)
}

/** A wrong name can look like a missing right or controller, so the error is made to say which. */
export function checkingNames(work: Work): Work {
  const start: Work['start'] = (task) =>
    work.start(task).catch(async (error: unknown) => {
      throw await asMisnamed(task.cluster, task.target, error)
    })
  return { ...work, start }
}
