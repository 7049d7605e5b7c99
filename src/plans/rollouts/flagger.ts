import { Refusal } from '../../base/errors.js'
import { FLAGGER_GATES } from '../../health/canary/flagger.js'
import type { Goal } from '../../model/goal.js'
import { CANARY, familyOf, HELM_RELEASE, isKind, ROLLOUT } from '../../model/kinds.js'
import { describe, type Ref } from '../../model/objects.js'
import { isSelected, matchesAny } from '../../model/patterns.js'
import type { Intent, Request } from '../../model/request.js'
import type { Plan } from '../../run/dispatch.js'
import type { ControllerTarget } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import { targetsBelow } from '../../target/walk.js'

/** A verb is of no use to a target whose canaries are all Flagger's. Beside a Rollout, a Canary is awaited as ever. */
export function refuseForFlagger(target: Ref, verb: string, resources: readonly Ref[]): void {
  const canary = resources.find((ref) => isKind(ref, CANARY))
  if (!canary || resources.some((ref) => isKind(ref, ROLLOUT))) return
  throw new Refusal(
    `${describe(target)}: "${verb}" is for Argo Rollouts, and not for ${describe(canary)}. ${FLAGGER_GATES}.`,
  )
}

/** Refuses `wait: paused` and `reset` ahead of the plan's first write, since Flagger would promote with no approval. */
export function refusingFlagger(plan: Plan, { intent }: Request): Plan {
  return {
    ...plan,
    async find(task) {
      const found = await plan.find(task)
      const check = async ({ ref, goal }: (typeof found)[number]): Promise<void> => {
        const isReset = goal.retriesAborted && !isKind(ref, HELM_RELEASE)
        const verb = goal.level === 'paused' ? 'wait: paused' : isReset && 'reset'
        // What keeps the target from being read is for its work to report.
        if (verb)
          refuseForFlagger(ref, verb, await resourcesOf(task.beside(ref), intent, goal).catch(() => []))
      }
      await Promise.all(found.map(check))
      return found
    },
  }
}

async function resourcesOf(task: Task, intent: Intent, goal: Goal): Promise<Ref[]> {
  const root = await (await task.drivers.for(task.target)).read(task, intent)
  const hasController = root && ['argo', 'flux'].includes(familyOf(task.target))
  const below = hasController ? await targetsBelow(task, root as ControllerTarget, 'member', 'child') : []
  return [
    ...(root?.resources ?? []).filter((ref) => isSelected(goal.resources, ref)),
    ...below.flatMap((it) => it.resources),
  ].filter((ref) => !matchesAny(goal.ignoreResources, ref))
}
