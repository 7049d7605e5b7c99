import pLimit from 'p-limit'
import { ApiError, hasStatus } from '../../clients/http/api-error.js'
import { MOST_REQUESTS } from '../../clients/http/api.js'
import { Guard } from '../../deletion/guard.js'
import { whyIrreplaceable } from '../../deletion/protection.js'
import { changeOf, type Change } from '../../diff/change.js'
import { immutableFieldsIn } from '../../diff/dry-run.js'
import { differs } from '../../diff/object-diff.js'
import { hasSyncOption } from '../../model/marks/argo.js'
import { deletePoliciesOf } from '../../model/marks/hooks.js'
import { describe, groupKind, keyOf, refOf, type KubeObject } from '../../model/objects.js'
import type { Action } from '../../model/report.js'
import type { Handover } from './field-owners.js'
import { dryApply, Handovers } from './handover.js'
import { definedBy, isDefinition, isNamespace, type Item } from './items.js'
import type { ReleaseTask } from './options.js'
import { addressesOf, replacementPolicy, validateAnew, validateCreation } from './replacement.js'
import { strategyChange } from './strategy.js'

/** An item, and what the server's dry run says that applying it would do. */
export interface Planned extends Item {
  live?: KubeObject
  action: Action
  message?: string
  change?: Change
  /** The live object must go first. */
  recreate?: boolean
  handover?: Handover
}

interface Situation {
  /** What this run applies, and all that the manifests hold. */
  items: readonly Item[]
  declared: readonly Item[]
  live: ReadonlyMap<string, KubeObject>
  /** What has left the manifests, and still exists. */
  departed: readonly KubeObject[]
  newNamespaces: readonly string[]
}

interface Neighbours {
  arriving: Record<'names' | 'namespaces' | 'kinds', Set<string>>
  handovers: Handovers
  departed: readonly KubeObject[]
}

/** The dry run of everything. Refusals come back as `failed`, so that all of them can be shown. */
export async function dryRun(
  task: ReleaseTask,
  { items, declared, live, departed, newNamespaces }: Situation,
): Promise<Planned[]> {
  const created = items.filter(({ ref }) => !live.has(keyOf(ref)))
  const arriving = {
    names: new Set(created.map(({ ref }) => ref.name)),
    namespaces: new Set([
      ...newNamespaces,
      ...created.filter(({ ref }) => isNamespace(ref)).map(({ ref }) => ref.name),
    ]),
    kinds: new Set<string>(),
  }
  const neighbours = { arriving, departed, handovers: new Handovers(task, declared) }
  // Bounded here too, so that thousands of request bodies do not wait in memory.
  const limit = pLimit(MOST_REQUESTS)
  const plan = (item: Item): Promise<Planned> =>
    limit(() => planOne(task, item, live.get(keyOf(item.ref)), neighbours))

  // The server would check an instance against the schema that its changed CRD is about to replace.
  const definitions = await Promise.all(items.filter(({ ref }) => isDefinition(ref)).map(plan))
  for (const { object, action } of definitions)
    if (action !== 'unchanged') arriving.kinds.add(definedBy(object))
  return [...definitions, ...(await Promise.all(items.filter(({ ref }) => !isDefinition(ref)).map(plan)))]
}

async function planOne(
  task: ReleaseTask,
  item: Item,
  live: KubeObject | undefined,
  { arriving, handovers, departed }: Neighbours,
): Promise<Planned> {
  const { ref, object, isHook } = item
  const handover = await handovers.of(item, live)
  const planned = (action: Action, after: KubeObject, more?: Partial<Planned>): Planned => {
    const showsDiff = task.options.showsDiff && action !== 'unchanged' && !isHook
    return {
      ...item,
      live,
      handover,
      action,
      change: showsDiff ? changeOf(action, live, after) : undefined,
      ...more,
    }
  }
  const unchecked = (why: string, otherwise?: Planned): Planned => ({
    ...(otherwise ?? planned(live ? 'configured' : 'created', object)),
    message: `not validated beforehand: ${why}`,
  })
  const failure = (message: string): Planned => ({ ...item, live, action: 'failed', message })
  /** What this set brings may mend a refusal. */
  const refused = (error: unknown, ifMended?: Planned): Planned => {
    if (!(error instanceof ApiError)) throw error
    if (arriving.kinds.has(groupKind(ref)) && error.code !== 403)
      return unchecked('its CRD changes', ifMended)
    const needed = /"([^"]+)" not found|PriorityClass with name (\S+)/.exec(error.message)
    return error.code !== 422 && needed && arriving.names.has(needed[1] ?? needed[2] ?? '')
      ? unchecked('it needs another object of this set', ifMended)
      : failure(error.message + adviceOnAddress(object, departed))
  }
  const whyStays = (old: KubeObject): Promise<string | undefined> =>
    new Guard(task, replacementPolicy(task, item)).whyKept(old)
  const replacing = (old: KubeObject, action: Action): Promise<Planned> => {
    const plan = planned(action, object, { recreate: true })
    return validateAnew(task, item, old).then(
      () => plan,
      (error: unknown) => refused(error, plan),
    )
  }

  if (live && isHook && isRecreated(object) && !(await whyStays(live))) return replacing(live, 'created')
  const isAlwaysReplaced = hasSyncOption(object, 'Force=true') && hasSyncOption(object, 'Replace=true')
  if (live && isAlwaysReplaced && !(await whyStays(live))) return replacing(live, 'replaced')
  if (arriving.namespaces.has(ref.namespace)) return unchecked('its namespace is new')
  if (!(await task.cluster.find(ref)) || (arriving.kinds.has(groupKind(ref)) && !live))
    return unchecked('its CRD is new')
  try {
    const change = strategyChange(object, live)
    const validate = !hasSyncOption(object, 'Validate=false')
    const after = await dryApply(task.cluster, { object: change?.rest ?? object, live, handover }, validate)
    if (change) return planned('configured', change.completed(after))
    return planned(!live ? 'created' : differs(live, after) ? 'configured' : 'unchanged', after)
  } catch (error) {
    if (!live || !hasStatus(error, 422) || arriving.kinds.has(groupKind(ref))) return refused(error)
    const fields = immutableFieldsIn(error)
    // The manifest may clash only with a field that the handover removes, as when a probe changes its kind.
    if (!fields && handover?.inherits)
      return validateCreation(task.cluster, object, live).then(() => planned('configured', object), refused)
    if (!fields) return refused(error)
    const obstacle = await whyStays(live)
    if (obstacle) return failure(`${fields} cannot be changed, and ${obstacle}.`)
    if (task.options.force || hasSyncOption(object, 'Force=true')) return replacing(live, 'replaced')
    return failure(`${fields} cannot be changed. Set "force: true" to delete the object and create it again.`)
  }
}

function adviceOnAddress(service: KubeObject, departed: readonly KubeObject[]): string {
  const wanted = addressesOf(service)
  for (const holder of wanted.length > 0 ? departed : []) {
    const taken = addressesOf(holder).find((address) => wanted.includes(address))
    if (taken)
      return (
        `. ${describe(refOf(holder))} has left the manifests but still holds ${taken}, and pruning comes last. ` +
        `Apply once with "prune" and without ${taken}, then put it back; or delete the old Service first.`
      )
  }
  return ''
}

/** Charts often make a claim or CRD an install hook, and running that again must not delete its data. */
export function isRecreated(hook: KubeObject): boolean {
  return deletePoliciesOf(hook).includes('BeforeHookCreation') && !whyIrreplaceable(hook)
}
