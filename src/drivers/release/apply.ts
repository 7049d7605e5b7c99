import { clip, count } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import { describe, identityOf, imagesOf, keyOf } from '../../model/objects.js'
import { isChange, succeeded, type Verdict } from '../../model/report.js'
import { prove } from '../../verdict/prove.js'
import type { Task } from '../../target/task.js'
import type { Planned } from './dry-run.js'
import { APPLIED } from './gates.js'
import { isNamespace } from './items.js'
import { stepsOf } from './order.js'
import { makePlan, type Plan, type Policy } from './plan.js'
import { Pruning, warnOfKept } from './prune.js'
import type { Entry } from './record.js'
import { removalRow, Remover } from './removal.js'
import { rowOf, Waves } from './waves.js'
import { versioned } from './write.js'

const MOST_ERROR_LENGTH = 300

export async function applyRelease(task: Task, policy: Policy = {}): Promise<Verdict> {
  const { request } = task
  if (request.pruneKinds.length > 0 && !request.prune)
    task.warn('"prune-kinds" does nothing without "prune: true".')
  const plan = await makePlan(task, policy)
  const isDry = request.dryRun || request.operation === 'diff'
  const resources = plan.removals.filter(({ entry }) => !entry.hook)
  if (isDry) await new Remover(task, 'prune', plan.removals).foresee(resources)
  warnOfKept(task, plan.removals)
  if (isDry) return showPlan(task, plan)

  await (policy.provideNamespace ?? (() => provideNamespace(task, plan)))()
  const { record, items } = plan
  const earlierPhase = record.release?.phase
  const intended = items.map((item) => entryOf(item, item.recreate ? undefined : item.live?.metadata.uid))
  const releaseVersion = await record.claim('applying', (earlier) => ({
    objects: merge(earlier, intended),
    hasDeleteHooks: plan.hasDeleteHooks,
  }))
  const previousImages = [
    ...new Set(items.flatMap(({ live, isHook }) => (live && !isHook ? imagesOf(live) : []))),
  ]
  task.publish({ releaseVersion, previousImages })

  const waves = new Waves(task, items, record)
  const pruning = new Pruning(task, plan, waves)
  const needsHealth = request.wait === 'healthy'
  const proveRelease = (): Promise<Verdict> =>
    prove(
      task,
      [() => [APPLIED], ...(needsHealth ? [waves.health] : []), waves.intact],
      (state) => `${describe(task.target)} (version ${releaseVersion}) is ${state}.`,
    )
  const verdict =
    (await waves.run(stepsOf(items, ['PreSync', 'Sync', 'PostSync']), needsHealth)) ?? (await proveRelease())
  let failure = verdict.result === 'succeeded' ? undefined : verdict
  if (failure) {
    await runFailureHooks(task, waves, items)
  } else {
    await waves.deleteHooks('HookSucceeded')
    failure = await pruning.run()
    // Pruning takes time, and what it removes may take more with it.
    const again = !failure && waves.otherRows.some(isChange) ? await proveRelease() : verdict
    if (again.result !== 'succeeded') failure = again
  }
  // A part that applies does not mend a whole that did not.
  const isStillBroken = request.resources.length > 0 && (earlierPhase ?? 'deployed') !== 'deployed'
  await record.finish(
    failure || isStillBroken ? 'failed' : 'deployed',
    finalEntries(plan, waves, pruning.stillTracked, intended),
  )
  return failure ?? verdict
}

function showPlan(task: Task, { items, removals }: Plan): Verdict {
  const withDiff = task.request.operation === 'diff'
  const rows = items.map((item) =>
    item.isHook ? { ...rowOf(item), action: 'skipped' as const, message: 'would run' } : rowOf(item),
  )
  const resources = [
    ...rows,
    ...removals.filter(({ entry }) => !entry.hook).map((removal) => removalRow(removal, withDiff)),
  ]
  const changes = resources.filter(isChange).length
  task.publish({ resources, changed: changes > 0 })
  return succeeded(
    `${describe(task.target)}: ${changes > 0 ? `applying would change ${count(changes, 'object')}` : 'the cluster matches the manifests'}.`,
  )
}

/** The record lives in the namespace, so that one object has to come before it. */
async function provideNamespace(
  { cluster, target }: Task,
  { items, isNamespaceMissing }: Plan,
): Promise<void> {
  if (!isNamespaceMissing) return
  const declared = items.find(({ ref }) => isNamespace(ref) && ref.name === target.namespace)
  const bare = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: target.namespace } }
  await (declared ? cluster.apply(versioned(declared.object, undefined)) : cluster.create(bare)).catch(
    tolerate(409),
  )
}

async function runFailureHooks(task: Task, waves: Waves, items: readonly Planned[]): Promise<void> {
  waves.setAside()
  const failure = await waves.run(stepsOf(items, ['SyncFail']), true)
  if (failure) task.warn(failure.message)
  await waves.deleteHooks('HookFailed')
}

export function entryOf({ ref, wave, isHook, phase }: Planned, uid: string | undefined): Entry {
  return { ...identityOf(ref), wave: wave || undefined, hook: isHook ? phase : undefined, uid }
}

export function merge(earlier: readonly Entry[], later: readonly Entry[]): Entry[] {
  return [...new Map([...earlier, ...later].map((entry) => [keyOf(entry), entry])).values()]
}

function finalEntries(
  { record, items, declared }: Plan,
  waves: Waves,
  remaining: ReadonlySet<string>,
  intended: readonly Entry[],
): Entry[] {
  const before = new Set(record.firstObjects.map(keyOf))

  // Entries that a concurrent run added since the plan was made stay as they are.
  const isKept = (entry: Entry): boolean =>
    declared.has(keyOf(entry)) || remaining.has(keyOf(entry)) || !before.has(keyOf(entry))
  const others = (record.release?.objects ?? [])
    .filter(isKept)
    .map((entry): Entry =>
      remaining.has(keyOf(entry)) ? { ...entry, action: 'skipped', isDeparted: true } : entry,
    )
  const applied = items.map((item, index): Entry => {
    const { uid, error } = waves.outcomes.get(item) ?? {}
    const action = error ? 'failed' : uid ? item.action : 'skipped'
    return {
      ...entryOf(item, uid ?? intended[index]?.uid),
      action,
      error: error && clip(error, MOST_ERROR_LENGTH),
    }
  })
  return merge(others, applied)
}
