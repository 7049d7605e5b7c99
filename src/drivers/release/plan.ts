import { sleep } from '../../base/clock.js'
import { Refusal, Verbatim } from '../../base/errors.js'
import { count, joinNames } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import { refusePruneByEmpty } from '../../deletion/guard.js'
import { ARGO_INSTANCE } from '../../model/marks/argo.js'
import { describe, keyOf, type KubeObject } from '../../model/objects.js'
import { isSelected, requireMatches } from '../../model/patterns.js'
import type { ResourceReport } from '../../model/report.js'
import { OutOfTime } from '../../render/allowance.js'
import type { ManifestText } from '../../render/files.js'
import { dryRun, type Planned } from './dry-run.js'
import { isNamespace, toItems, type Item } from './items.js'
import { readLive } from './live.js'
import { withLiveMadeUpValues } from './made-up.js'
import { renderManifests } from './manifests.js'
import type { ReleaseTask } from './options.js'
import { hoistPrerequisites } from './order.js'
import { admissionOf, hasMarkOf, recordRefOf, whyNotAdmitted } from './ownership.js'
import { ReleaseRecord } from './record.js'
import { planRemovals, type Removal } from './fate.js'
import { learnSecretsNear } from './secret-data.js'
import { readSources } from './sources.js'
import { withoutSteeredSelectors } from './steered-selectors.js'
import { rowOf } from './waves.js'

/** What a preview adds to an apply. */
export interface Policy {
  /** Throws for an item that is not allowed. */
  admit?: (item: Item) => void
  /** Runs before the first write, and makes the release's namespace exist. */
  provideNamespace?: () => Promise<void>
}

export interface Plan {
  record: ReleaseRecord
  items: Planned[]
  /** The keys of everything in the manifests, whether or not this run applies it. */
  declared: Set<string>
  removals: Removal[]
  hasDeleteHooks: boolean
  isNamespaceMissing: boolean
}

export async function loadItems(task: ReleaseTask, texts?: readonly ManifestText[]): Promise<Item[]> {
  const { variables, images, isPreview } = task.options
  texts ??= await readSources(task)
  const moveTo = isPreview ? task.target.namespace : undefined
  const { clock, secrets, settings } = task
  const stopAt = clock.now() + settings.timeout
  const rendering = { variables, images, secrets, moveTo, isLate: () => clock.now() > stopAt }
  try {
    return hoistPrerequisites(await toItems(task, renderManifests(texts, rendering)))
  } catch (error) {
    // The step's own deadline is overdue, and gives the result as soon as a timer can run.
    if (error instanceof OutOfTime) await sleep(clock, 1, task.signal)
    throw error
  }
}

async function loadSources(task: ReleaseTask): Promise<{ all: Item[]; empty: string[]; hasChart: boolean }> {
  const texts = await readSources(task)
  const empty = texts.filter(({ text }) => text.trim() === '').map(({ name }) => name)
  return { all: await loadItems(task, texts), empty, hasChart: texts.some(({ isChart }) => isChart) }
}

/** Everything that can be known and refused without a write. */
export async function makePlan(task: ReleaseTask, policy: Policy): Promise<Plan> {
  const { goal, options, cluster, target } = task
  const [record, { all, empty, hasChart }] = await Promise.all([ReleaseRecord.read(task), loadSources(task)])
  const isDeleteHook = ({ phase }: Item): boolean => phase.endsWith('Delete')
  if (all.every(({ isHook }) => isHook) && (options.prune || all.length === 0)) {
    throw new Refusal(
      `the manifests hold no resources${empty.length > 0 ? ` (empty: ${joinNames(empty)})` : ''}${options.prune ? ', and pruning would remove the whole release. To do that, use "delete"' : ''}.`,
    )
  }
  for (const item of all) admit(task, item, policy)
  requireMatches(
    goal.resources,
    all.flatMap(({ ref, isHook }) => (isHook ? [] : ref)),
  )
  // As in Argo CD, a selective sync runs no hooks.
  const runsHooks = !options.skipHooks && goal.resources.length === 0
  const items = all.filter((item) =>
    item.isHook ? runsHooks && !isDeleteHook(item) : isSelected(goal.resources, item.ref),
  )

  const declared = new Set(all.map(({ ref }) => keyOf(ref)))
  const departed = (record.release?.objects ?? []).filter((entry) => !declared.has(keyOf(entry)))
  const inUse = new Set([target.namespace, ...all.map(({ ref }) => ref.namespace)])
  const [live, removals, namespace] = await Promise.all([
    readLive(
      cluster,
      items.map(({ ref }) => ref),
    ),
    planRemovals(task, departed, 'prune', inUse),
    // A user who may not read the namespace learns from the dry run whether it exists.
    record.release
      ? true
      : cluster
          .get({ group: '', kind: 'Namespace', namespace: '', name: target.namespace })
          .then(Boolean, (error) => tolerate(403)(error) ?? true),
  ])
  const arrives =
    options.createNamespace ||
    policy.provideNamespace ||
    items.some(({ ref }) => isNamespace(ref) && ref.name === target.namespace)
  if (!namespace && !arrives)
    throw new Refusal(
      `the namespace ${target.namespace} does not exist. Set "create-namespace: true", or add it to the manifests.`,
    )

  const due = removals.filter(({ entry, keptBecause }) => !keptBecause && !entry.hook)
  refusePruneByEmpty(
    empty,
    due.map(({ ref }) => ref),
    'If that is meant, put a comment in the file, or take it out of "manifests".',
  )
  await checkOwners(task, items, live)
  if (options.showsDiff) await learnSecretsNear(task, all, live)
  const steady = hasChart && live.size > 0 ? withLiveMadeUpValues(items, await loadItems(task), live) : items
  const planned = await dryRun(task, {
    items: await withoutSteeredSelectors(cluster, steady, live),
    declared: all,
    live,
    departed: removals.map((it) => it.live),
    newNamespaces: namespace ? [] : [target.namespace],
  })
  refuseFailures(task, planned)
  return {
    record,
    items: planned,
    declared,
    removals,
    hasDeleteHooks: all.some(isDeleteHook),
    isNamespaceMissing: !namespace,
  }
}

function admit({ options, target }: ReleaseTask, item: Item, policy: Policy): void {
  const { ref, place } = item
  if (keyOf(ref) === keyOf(recordRefOf(target)))
    throw new Refusal(`${place}: ${describe(ref)} is the name of this release's own record.`)
  if (options.restrictNamespace && (isNamespace(ref) ? ref.name : ref.namespace) !== target.namespace) {
    throw new Refusal(
      `${place}: ${describe(ref)} is outside the namespace ${target.namespace}, and "restrict-namespace" is set.`,
    )
  }
  policy.admit?.(item)
}

async function checkOwners(
  task: ReleaseTask,
  items: readonly Item[],
  live: ReadonlyMap<string, KubeObject>,
): Promise<void> {
  const { target, cluster } = task
  const adopted: string[] = []
  const check = async (item: Item): Promise<void> => {
    const { ref } = item
    const listed = live.get(keyOf(ref))
    if (!listed) return
    const needsManagers =
      listed.metadata.labels?.[ARGO_INSTANCE] && !listed.metadata.managedFields && !hasMarkOf(target, listed)
    const existing = (needsManagers && (await cluster.get(ref))) || listed
    const why = whyNotAdmitted(task, item, existing)
    if (why) throw new Refusal(`${describe(ref)} ${why}.`)
    const adoption = admissionOf(target, item, existing)
    if (adoption) adopted.push(adoption)
  }
  await Promise.all(items.map(check))
  if (adopted.length > 0)
    task.warn(
      `${describe(target)} adopts ${count(adopted.length, 'existing object')}: ${joinNames(adopted.sort())}.`,
    )
}

function refuseFailures(task: ReleaseTask, planned: readonly Planned[]): void {
  const [first, ...others] = planned.filter(({ action }) => action === 'failed')
  if (!first) return
  const unwritten = (item: Planned): ResourceReport => ({
    ...rowOf({ ...item, change: undefined }),
    action: 'skipped',
    message: undefined,
  })
  task.publish({
    resources: planned.map((item) => (item.action === 'failed' ? rowOf(item) : unwritten(item))),
  })
  const more = others.length > 0 ? `, like ${count(others.length, 'other')},` : ''
  throw new Verbatim(
    `${describe(first.ref)} (${first.place})${more} failed the dry run, so nothing was changed: ${first.message}`,
  )
}
