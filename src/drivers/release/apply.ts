import { clip, count } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import { awaitsHealth } from '../../model/goal.js'
import { imagesOf } from '../../model/images.js'
import { describe, identityOf, keyOf } from '../../model/objects.js'
import { isChange, succeeded, type Verdict } from '../../model/report.js'
import type { Check } from '../../verdict/check.js'
import { inTurn, tryToEstablish, type Outcome } from '../../verdict/prove.js'
import type { Planned } from './dry-run.js'
import { APPLIED } from './gates.js'
import { isNamespace } from './items.js'
import type { ReleaseTask } from './options.js'
import { stepsOf } from './order.js'
import { makePlan, type Plan, type Policy } from './plan.js'
import { Pruning, warnOfKept } from './prune.js'
import type { Entry } from './record.js'
import { removalRow, Remover } from './fate.js'
import { rowOf, Waves } from './waves.js'
import { versioned } from './write.js'

const MOST_ERROR_LENGTH = 300

export async function applyRelease(task: ReleaseTask, policy: Policy = {}): Promise<Outcome> {
  const { goal, options } = task
  if (options.pruneKinds.length > 0 && !options.prune)
    task.warn('"prune-kinds" does nothing without "prune: true".')
  const plan = await makePlan(task, policy)
  const isDry = options.dryRun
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
  const needsHealth = awaitsHealth(goal)
  const stages = [() => [APPLIED], ...(needsHealth ? [waves.health] : []), waves.intact]
  // What follows destroys, so it must not run on a release that is broken.
  let failure =
    (await waves.run(stepsOf(items, ['PreSync', 'Sync', 'PostSync']), needsHealth)) ??
    (await tryToEstablish(task, stages))
  if (failure) {
    await runFailureHooks(task, waves, items)
  } else {
    await waves.deleteHooks('HookSucceeded')
    // The stable version serves until the promotion, and again after an abort, with what it was deployed with.
    if (waves.survey.all.some(({ isPaused }) => isPaused)) pruning.postpone()
    else failure = await pruning.run()
    // Pruning takes time, and what it removes may take more with it.
    if (!failure && waves.otherRows.some(isChange)) failure = await tryToEstablish(task, stages)
  }
  // A part that applies does not mend a whole that did not.
  const isStillBroken = goal.resources.length > 0 && (earlierPhase ?? 'deployed') !== 'deployed'
  await record.finish(
    failure || isStillBroken ? 'failed' : 'deployed',
    finalEntries(plan, waves, pruning.stillTracked, intended),
  )
  if (failure) return failure

  // Only the record has been written since that look, so reading every object once more would show nothing new.
  let lastLook: Check[] | undefined = [...task.ledger.current]
  return {
    stages: [() => lastLook ?? inTurn(stages)],
    say: (state) => `${describe(task.target)} (version ${releaseVersion}) is ${state}.`,
    reread: () => waves.reread().then(() => (lastLook = undefined)),
  }
}

function showPlan(task: ReleaseTask, { items, removals }: Plan): Verdict {
  const withDiff = task.options.showsDiff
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
  { cluster, target }: ReleaseTask,
  { items, isNamespaceMissing }: Plan,
): Promise<void> {
  if (!isNamespaceMissing) return
  const declared = items.find(({ ref }) => isNamespace(ref) && ref.name === target.namespace)
  const bare = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: target.namespace } }
  await (declared ? cluster.apply(versioned(declared.object, undefined)) : cluster.create(bare)).catch(
    tolerate(409),
  )
}

async function runFailureHooks(task: ReleaseTask, waves: Waves, items: readonly Planned[]): Promise<void> {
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
