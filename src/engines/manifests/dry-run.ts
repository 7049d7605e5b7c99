import pLimit from 'p-limit'
import { differs, unifiedDiff } from '../../diff/object-diff.js'
import { ApiError } from '../../http/api-error.js'
import { MOST_REQUESTS } from '../../http/api.js'
import { groupKind, keyOf, type KubeObject } from '../../model/objects.js'
import type { Action } from '../../model/report.js'
import type { Task } from '../task.js'
import { deletePoliciesOf, hasSyncOption } from './annotations.js'
import { whyIrreplaceable } from './data-loss.js'
import { definedBy, isDefinition, isNamespace, type Item } from './items.js'
import { strategyChange } from './strategy.js'

/** An item, and what the server's dry run says that applying it would do. */
export interface Planned extends Item {
  live?: KubeObject
  action: Action
  message?: string
  diff?: string
  /** The live object must go first. */
  recreate?: boolean
  /** What an apply alone cannot change. */
  patchFirst?: object
}

const IMMUTABLE =
  /immutable|may not change once set|may not be changed|cannot change roleRef|updates to statefulset spec|pod updates may not change/

/** The dry run of everything. Refusals come back as `failed`, so that all of them can be shown. */
export async function dryRun(
  task: Task,
  items: readonly Item[],
  live: ReadonlyMap<string, KubeObject>,
  newNamespaces: readonly string[],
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
  // Bounded here too, so that thousands of request bodies do not wait in memory.
  const limit = pLimit(MOST_REQUESTS)
  const plan = (item: Item): Promise<Planned> =>
    limit(() => planOne(task, item, live.get(keyOf(item.ref)), arriving))

  // The server would check an instance against the schema that its changed CRD is about to replace.
  const definitions = await Promise.all(items.filter(({ ref }) => isDefinition(ref)).map(plan))
  for (const { object, action } of definitions)
    if (action !== 'unchanged') arriving.kinds.add(definedBy(object))
  return [...definitions, ...(await Promise.all(items.filter(({ ref }) => !isDefinition(ref)).map(plan)))]
}

async function planOne(
  task: Task,
  item: Item,
  live: KubeObject | undefined,
  arriving: Record<'names' | 'namespaces' | 'kinds', Set<string>>,
): Promise<Planned> {
  const { ref, object, isHook } = item
  const planned = (action: Action, after: KubeObject, more?: Partial<Planned>): Planned => {
    const showsDiff = task.request.operation === 'diff' && action !== 'unchanged' && !isHook
    return { ...item, live, action, diff: showsDiff ? unifiedDiff(live, after) : undefined, ...more }
  }
  const unchecked = (why: string): Planned =>
    planned(live ? 'configured' : 'created', object, { message: `not validated beforehand: ${why}` })

  if (live && isHook && isRecreated(object)) return planned('created', object, { recreate: true })
  if (
    live &&
    hasSyncOption(object, 'Force=true') &&
    hasSyncOption(object, 'Replace=true') &&
    !whyIrreplaceable(live)
  ) {
    return planned('replaced', object, { recreate: true })
  }
  if (arriving.namespaces.has(ref.namespace)) return unchecked('its namespace is new')
  if (!(await task.cluster.find(ref)) || (arriving.kinds.has(groupKind(ref)) && !live))
    return unchecked('its CRD is new')
  try {
    const change = strategyChange(object, live)
    const after = await task.cluster.apply(change?.rest ?? object, {
      dryRun: true,
      validate: !hasSyncOption(object, 'Validate=false'),
    })
    if (change) return planned('configured', change.completed(after), { patchFirst: change.patch })
    return planned(!live ? 'created' : differs(live, after) ? 'configured' : 'unchanged', after)
  } catch (error) {
    if (!(error instanceof ApiError)) throw error
    if (arriving.kinds.has(groupKind(ref)) && error.code !== 403) return unchecked('its CRD changes')
    const needed = /"([^"]+)" not found|PriorityClass with name (\S+)/.exec(error.message)
    if (error.code !== 422 && needed && arriving.names.has(needed[1] ?? needed[2] ?? ''))
      return unchecked('it needs another object of this set')

    const failure = (message: string): Planned => ({ ...item, live, action: 'failed', message })
    const fields = immutableFieldsIn(error)
    if (!live || !fields) return failure(error.message)
    const obstacle = whyIrreplaceable(live)
    if (obstacle) return failure(`${fields} cannot be changed, and ${obstacle}.`)
    if (task.request.force || hasSyncOption(object, 'Force=true'))
      return planned('replaced', object, { recreate: true })
    return failure(`${fields} cannot be changed. Set "force: true" to delete the object and create it again.`)
  }
}

/** Charts often make a claim or CRD an install hook, and running that again must not delete its data. */
export function isRecreated(hook: KubeObject): boolean {
  return deletePoliciesOf(hook).includes('BeforeHookCreation') && !whyIrreplaceable(hook)
}

/** Only if nothing else is wrong: otherwise the old object would be deleted for one that cannot be created. */
function immutableFieldsIn({ code, status }: ApiError): string | undefined {
  const causes = status.details?.causes ?? []
  if (code !== 422 || causes.length === 0 || !causes.every(({ message = '' }) => IMMUTABLE.test(message)))
    return undefined
  return [...new Set(causes.map(({ field }) => field))].join(', ')
}
