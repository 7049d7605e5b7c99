import { Refusal } from '../../base/errors.js'
import { asMisnamed } from '../../clients/kube/missing.js'
import { describe, keyOfAddress, type Ref } from '../../model/objects.js'
import type { Intent } from '../../model/request.js'
import { readController, type ControllerTarget } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import { targetsBelow } from '../../target/walk.js'
import { about } from '../write-back/plan.js'
import type { Batch } from './arrange.js'

/**
 * Before the first wave of a step that leaves Git alone: throws what a later one would refuse, or why the order cannot
 * hold. `resume` needs no such check, since Flux leaves alone what is still suspended.
 */
export async function refuseDisorder(task: Task, batches: readonly Batch[], intent: Intent): Promise<void> {
  if (batches.length < 2) return
  const familyOf = async (ref: Ref): Promise<ControllerTarget[]> => {
    const own = { ...task.beside(ref), inFleet: true }
    const target = await readController(own).catch(async (error: unknown) => {
      throw await asMisnamed(own.cluster, ref, error)
    })
    await (await task.drivers.for(ref)).preflight?.(own, intent)
    return [target, ...(await targetsBelow(own, target, 'member'))]
  }
  const reading = batches.map(({ refs }) =>
    Promise.all(refs.filter(({ failure }) => !failure).map((ref) => about({ ref }, familyOf(ref)))),
  )
  const waveOf = new Map<string, number>()
  for (const [index, families] of (await Promise.all(reading)).entries())
    for (const { address, deploysByItself } of families.flat()) {
      const [label, earlier] = [describe(address), waveOf.get(keyOfAddress(address)) ?? index]
      waveOf.set(keyOfAddress(address), earlier)
      if (earlier < index)
        throw new Refusal(
          `The order of "waves" cannot hold: ${label} is in wave ${earlier + 1} and in wave ${index + 1}, once as a member of its set.`,
        )
      if (index > 0 && deploysByItself && intent.is === 'sync')
        throw new Refusal(
          `The order of "waves" cannot hold: ${label} is in wave ${index + 1}, but ${deploysByItself} deploys it as soon as Git changes. Set "write-back", which gives each wave its own commit.`,
        )
    }
}
