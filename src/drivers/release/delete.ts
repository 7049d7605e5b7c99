import { uniqBy } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { count, joinNames } from '../../base/text.js'
import type { Inputs } from '../../model/inputs.js'
import { deploysOthers } from '../../model/kinds.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { entryOf, merge } from './apply.js'
import { isRecreated, type Planned } from './dry-run.js'
import { isNamespace, type Item } from './items.js'
import { readLive } from './live.js'
import type { ReleaseTask } from './options.js'
import { stepsOf } from './order.js'
import { hasMarkOf } from './ownership.js'
import { loadItems } from './plan.js'
import { ReleaseRecord, type Entry } from './record.js'
import { isVolume, planRemovals, removalRow, Remover, type Removal } from './fate.js'
import { Waves } from './waves.js'

/** `given` are the manifests to take delete hooks from, since the record holds no contents. */
export async function deleteRelease(
  task: ReleaseTask,
  cascade: Inputs['cascade'],
  given?: Item[],
): Promise<Verdict> {
  const { options, target } = task
  const label = describe(target)
  const [record, items] = await Promise.all([
    ReleaseRecord.read(task),
    given ?? (options.manifests.length > 0 ? loadItems(task) : []),
  ])
  const release = record.release
  if (!release) {
    task.warn(`${label} does not exist. Check "release" and "namespace".`)
    return succeeded(`${label} does not exist, so there was nothing to delete.`)
  }
  const hooks = options.skipHooks ? [] : await planHooks(task, items)
  if (release.hasDeleteHooks && hooks.length === 0 && !options.skipHooks)
    task.warn(`${label} has delete hooks, which run only if "manifests" is given.`)

  const isOrphaning = cascade === 'orphan'
  const planned = await planRemovals(task, release.objects, 'delete', new Set())
  const removals = planned.map((removal) =>
    isOrphaning ? { ...removal, keptBecause: '"cascade" is orphan' } : removal,
  )
  const remover = new Remover(task, 'delete', removals)
  if (options.dryRun) {
    await remover.foresee(removals)
    const doomed = removals.filter((it) => !it.keptBecause)
    task.publish({ resources: removals.map((removal) => removalRow(removal)), changed: true })
    return succeeded(`${label}: deleting would remove ${count(doomed.length, 'object')}.`)
  }

  const intended = hooks.map((hook) => entryOf(hook, undefined))
  await record.claim('deleting', (earlier) => ({
    objects: merge(earlier, intended),
    hasDeleteHooks: release.hasDeleteHooks,
  }))
  const waves = new Waves(task, hooks, record)
  const showRemovals = (): void => {
    waves.otherRows = removals.filter((it) => it.keptBecause ?? it.isGone).map((it) => removalRow(it))
    waves.publish()
  }
  showRemovals()
  const steps = {
    propagation: cascade === 'background' ? ('Background' as const) : ('Foreground' as const),
    beforeStep: () => record.confirmHeld(),
    afterStep: showRemovals,
  }
  const remove = (which: (ref: Ref) => boolean): Promise<void> =>
    remover.remove(
      removals.filter(({ ref }) => which(ref)),
      steps,
    )
  const runHooks = async (phase: 'PreDelete' | 'PostDelete'): Promise<Verdict | undefined> => {
    const failure = await waves.run(stepsOf(hooks, [phase]), true)
    if (failure) await waves.deleteHooks('HookFailed')
    return failure
  }

  const refusal = await runHooks('PreDelete')
  if (refusal) return refusal
  // A controller cleans up through objects that this release may also hold, such as its source or service account.
  await remove(deploysOthers)
  await remove((ref) => !deploysOthers(ref) && !isNamespace(ref) && !isVolume(ref))
  const failure = await runHooks('PostDelete')
  if (failure) return failure
  // A hook that ran is another object than the one that was planned for.
  const leftOfHooks = await planRemovals(task, uniqBy(intended, keyOf), 'delete', new Set([target.namespace]))
  await new Remover(task, 'delete', leftOfHooks).remove(leftOfHooks, {
    ...steps,
    propagation: 'Background',
  })

  const holdsRecord = (ref: Ref): boolean => isNamespace(ref) && ref.name === target.namespace
  await remove((ref) => (isNamespace(ref) || isVolume(ref)) && !holdsRecord(ref))
  const tracked = (): Removal[] =>
    uniqBy([...removals, ...leftOfHooks], ({ ref }) => keyOf(ref)).filter(
      ({ keptBecause, isDisowned }) => keptBecause && !isDisowned && !isOrphaning,
    )
  // The record stays until its namespace is known to go, or it would forget one that is kept.
  await remove(holdsRecord)
  if (!removals.some(({ ref, isGone }) => isGone && holdsRecord(ref))) {
    const entries = tracked().map(({ entry }): Entry => ({ ...entry, action: 'skipped', isDeparted: true }))
    await (entries.length === 0 ? record.remove() : record.finish('deleted', entries))
  }

  if (release.phase !== 'deleted') task.publish({ changed: true })
  if (tracked().length > 0)
    task.warn(`${label}: kept, and still tracked: ${joinNames(tracked().map(({ ref }) => describe(ref)))}.`)
  return succeeded(`${label} is deleted.`)
}

async function planHooks(task: ReleaseTask, items: readonly Item[]): Promise<Planned[]> {
  const hooks = items.filter(({ phase }) => phase.endsWith('Delete'))
  const found = await readLive(
    task.cluster,
    hooks.map(({ ref }) => ref),
  )
  return hooks.map((hook) => {
    const live = found.get(keyOf(hook.ref))
    if (live && !hasMarkOf(task.target, live))
      throw new Refusal(`its hook ${describe(hook.ref)} exists already, and is not this release's.`)
    return { ...hook, live, action: 'created', recreate: live !== undefined && isRecreated(hook.object) }
  })
}
