import { Refusal } from '../../base/errors.js'
import { count, joinNames } from '../../base/text.js'
import { deploysOthers } from '../../model/kinds.js'
import { describe, keyOf } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import type { Task } from '../task.js'
import { entryOf, merge } from './apply.js'
import { isRecreated, type Planned } from './dry-run.js'
import { isNamespace, type Item } from './items.js'
import { readLive } from './live.js'
import { stepsOf } from './order.js'
import { hasMarkOf } from './ownership.js'
import { loadItems } from './plan.js'
import { ReleaseRecord } from './record.js'
import { deleteAndWait, planRemovals, removalRow, removeInOrder, type Removal } from './removal.js'
import { Waves } from './waves.js'

/** `given` are the manifests to take delete hooks from, since the record holds no contents. */
export async function deleteRelease(task: Task, given?: Item[]): Promise<Verdict> {
  const { request, target } = task
  const label = describe(target)
  const [record, items] = await Promise.all([
    ReleaseRecord.read(task),
    given ?? (request.manifests.length > 0 ? loadItems(task) : []),
  ])
  const release = record.release
  if (!release) {
    task.warn(`${label} does not exist. Check "release" and "namespace".`)
    return succeeded(`${label} does not exist, so there was nothing to delete.`)
  }
  const hooks = request.skipHooks ? [] : await planHooks(task, items)
  if (release.hasDeleteHooks && hooks.length === 0 && !request.skipHooks)
    task.warn(`${label} has delete hooks, which run only if "manifests" is given.`)

  const isOrphaning = request.cascade === 'orphan'
  const planned = await planRemovals(task, release.objects, 'Delete', new Set())
  const removals = planned.map((removal) =>
    isOrphaning ? { ...removal, keptBecause: '"cascade" is orphan' } : removal,
  )
  const [kept, doomed] = [removals.filter((it) => it.keptBecause), removals.filter((it) => !it.keptBecause)]
  if (request.dryRun) {
    task.publish({ resources: removals.map((removal) => removalRow(removal)), changed: true })
    return succeeded(`${label}: deleting would remove ${count(doomed.length, 'object')}.`)
  }

  const intended = hooks.map((hook) => entryOf(hook, undefined))
  await record.claim('deleting', (earlier) => ({
    objects: merge(earlier, intended),
    hasDeleteHooks: release.hasDeleteHooks,
  }))
  const waves = new Waves(task, hooks, record)
  waves.otherRows = kept.map((removal) => removalRow(removal))
  const options = {
    propagation: request.cascade === 'background' ? ('Background' as const) : ('Foreground' as const),
    beforeStep: () => record.confirmHeld(),
    onGone: (step: Removal[]) => {
      waves.otherRows = waves.otherRows.concat(step.map((removal) => removalRow(removal)))
      waves.publish()
    },
  }
  const runHooks = async (phase: 'PreDelete' | 'PostDelete'): Promise<Verdict | undefined> => {
    const failure = await waves.run(stepsOf(hooks, [phase]), true)
    if (failure) await waves.deleteHooks('HookFailed')
    return failure
  }

  const refusal = await runHooks('PreDelete')
  if (refusal) return refusal
  // A controller cleans up through objects that this release may also hold, such as its source or service account.
  await removeInOrder(
    task,
    doomed.filter(({ ref }) => deploysOthers(ref)),
    options,
  )
  await removeInOrder(
    task,
    doomed.filter(({ ref }) => !deploysOthers(ref) && !isNamespace(ref)),
    options,
  )
  const failure = await runHooks('PostDelete')
  if (failure) return failure
  const ran = await readLive(
    task.cluster,
    hooks.map(({ ref }) => ref),
  )
  await deleteAndWait(
    task,
    hooks.flatMap(({ ref }) => [ran.get(keyOf(ref))].flatMap((live) => (live ? { ref, live } : []))),
    'Background',
  )

  const holdsRecord = ({ ref }: Removal): boolean => ref.name === target.namespace
  const namespaces = doomed.filter(({ ref }) => isNamespace(ref))
  await removeInOrder(
    task,
    namespaces.filter((it) => !holdsRecord(it)),
    options,
  )
  const tracked = isOrphaning ? [] : kept.filter(({ isDisowned }) => !isDisowned)
  if (tracked.length === 0) await record.remove()
  else
    await record.finish(
      'deleted',
      tracked.map(({ entry }) => ({ ...entry, action: 'skipped', isDeparted: true })),
    )
  await removeInOrder(task, namespaces.filter(holdsRecord), {
    ...options,
    beforeStep: () => Promise.resolve(),
  })

  waves.publish()
  if (release.phase !== 'deleted') task.publish({ changed: true })
  if (tracked.length > 0)
    task.warn(`${label}: kept, and still tracked: ${joinNames(tracked.map(({ ref }) => describe(ref)))}.`)
  return succeeded(`${label} is deleted.`)
}

async function planHooks(task: Task, items: readonly Item[]): Promise<Planned[]> {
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
