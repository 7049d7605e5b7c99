import { groupBy, uniq } from 'es-toolkit/array'
import { ifRefused, Refusal } from '../../base/errors.js'
import type { Resolved } from '../../clients/git/repository.js'
import { asMisnamed } from '../../clients/kube/missing.js'
import { describe, keyOfAddress, type Ref } from '../../model/objects.js'
import type { Intent } from '../../model/request.js'
import { isCommit, plainBranch, repositoryOf } from '../../model/revisions.js'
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
  const waves = await Promise.all(reading)
  for (const [index, families] of waves.entries())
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
  if (intent.is === 'sync' && task.goal.revisions.length === 0) await refuseTwoNames(task, waves.flat(2))
}

/** Later waves are held to an earlier one's commit by the name of its branch, and only Git knows which one `HEAD` is. */
async function refuseTwoNames(task: Task, targets: readonly ControllerTarget[]): Promise<void> {
  // Only a Flux target is refused here: one that follows no Git branch, or that fails in the first wave.
  const sources = await Promise.all(targets.map((it) => it.gitSources().catch(ifRefused(undefined))))
  const homes = sources.flatMap((it) => it?.homes ?? []).filter(({ revision }) => !isCommit(revision))
  for (const own of Object.values(groupBy(homes, ({ url }) => repositoryOf(url)))) {
    const names = uniq(own.map(({ revision }) => plainBranch(revision)))
    const url = own[0]?.url
    if (!url || names.length < 2 || !names.includes('HEAD')) continue
    const ask = async (): Promise<Resolved> => task.renderer.tools.git.repository(url).resolve('HEAD')
    const { branch } = (await ask().catch(ifRefused(undefined))) ?? {}
    if (branch && !names.includes(branch)) continue
    throw new Refusal(
      `The order of "waves" cannot hold: some targets follow HEAD of ${url}, and others ${branch ?? 'what may be the same branch'} by name, so a push between two waves would reach the later one untried. Set "revision", or give all the same "targetRevision".`,
    )
  }
}
