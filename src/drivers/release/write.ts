import { sleep } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { ApiError, hasStatus } from '../../clients/http/api-error.js'
import { deleteAndWait } from '../../deletion/door.js'
import { Guard } from '../../deletion/guard.js'
import { hasSyncOption } from '../../model/marks/argo.js'
import { describe, type KubeObject } from '../../model/objects.js'
import type { Planned } from './dry-run.js'
import { handOver, withManagers } from './field-owners.js'
import type { ReleaseTask } from './options.js'
import { admissionOf, takeOver, whyNotAdmitted } from './ownership.js'
import { replacementPolicy, validateAnew } from './replacement.js'
import { strategyChange } from './strategy.js'

/** No object has this version, so an apply that names it can only create. */
const ONLY_IF_ABSENT = '1'
const RETRY_MS = 100
/** A new namespace gets its default ServiceAccount a moment after it exists. */
const NOT_YET = /serviceaccount "default" not found/
const MOST_TRIES = 100

/** Fails one item, as the server's refusal would. */
export class NotWritten extends Refusal {}

export function versioned(object: KubeObject, live: KubeObject | undefined): KubeObject {
  const resourceVersion = live?.metadata.resourceVersion ?? ONLY_IF_ABSENT
  return { ...object, metadata: { ...object.metadata, resourceVersion } }
}

/**
 * Writes one item. Each request names the version whose owner was checked, so the check and the write are one step:
 * after a conflict, both are done again. `old` is an object to delete first, and `beforeApply` may throw.
 */
export async function writeItem(
  task: ReleaseTask,
  item: Planned,
  old: KubeObject | undefined,
  beforeApply: () => Promise<void>,
): Promise<KubeObject> {
  const { cluster, clock, signal } = task
  if (old) await makeWay(task, item, old)
  const first = old ? undefined : item.live
  let live = first
  for (let tries = 1; ; tries++) {
    await beforeApply()
    try {
      return await applyOver(task, item, live, first)
    } catch (error) {
      // With several API servers, one may not serve a CRD that another already lists.
      const isEarly = error instanceof ApiError && (NOT_YET.test(error.message) || error.isUnknownPath)
      if (!(isEarly || hasStatus(error, 409, 404)) || tries === MOST_TRIES) throw error
      const found = await cluster.get(item.ref)
      const isAsBefore = found?.metadata.resourceVersion === live?.metadata.resourceVersion
      if (isAsBefore && !isEarly && hasStatus(error, 404)) throw error
      if (isAsBefore) await sleep(clock, RETRY_MS, signal)
      if (found) requireAdmitted(task, item, found, live)
      live = found
    }
  }
}

async function makeWay(task: ReleaseTask, item: Planned, old: KubeObject): Promise<void> {
  if (!old.metadata.deletionTimestamp) await validateAnew(task, item, old)
  const guard = new Guard(task, replacementPolicy(task, item))
  const [kept] = await deleteAndWait(task, guard, [old], 'Foreground')
  if (kept) throw new NotWritten(`it was not replaced: ${kept.why}.`)
}

function requireAdmitted(
  task: ReleaseTask,
  item: Planned,
  found: KubeObject,
  before: KubeObject | undefined,
): void {
  const why = whyNotAdmitted(task, item, found)
  if (why) throw new NotWritten(`it changed hands during this run, and was left as it is: it ${why}.`)
  const adoption = admissionOf(task.target, item, found)
  if (adoption && adoption !== (before && admissionOf(task.target, item, before)))
    task.warn(`${describe(task.target)} adopts ${adoption}, which appeared during this run.`)
}

async function applyOver(
  task: ReleaseTask,
  item: Planned,
  read: KubeObject | undefined,
  first: KubeObject | undefined,
): Promise<KubeObject> {
  const { cluster, target } = task
  const { ref, object } = item
  const change = strategyChange(object, read)
  let live = read
  const patch = async (body: object, metadata?: object): Promise<void> => {
    const { resourceVersion } = live?.metadata ?? {}
    live = await cluster.patch(ref, { ...body, metadata: { ...metadata, resourceVersion } })
  }
  if (read && item.handover) {
    const managedFields = handOver(await withManagers(cluster, read), item.handover)
    if (managedFields) await patch({}, { managedFields })
  }
  if (change) await patch(change.patch)
  const applied = await cluster.apply(versioned(object, live), {
    validate: !hasSyncOption(object, 'Validate=false'),
  })
  // An earlier try may have done part of the work, so the object as it first was counts too.
  const isShared = (it: KubeObject | undefined): unknown =>
    it && (strategyChange(object, it) ?? admissionOf(target, item, it))
  if ([first, read].some(isShared)) await takeOver(cluster, target, object, applied)
  return applied
}
