import { merge } from 'es-toolkit/object'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import { FIELD_MANAGER } from '../../clients/kube/cluster.js'
import type { Patch } from '../../clients/kube/feed.js'
import { annotationOf, conditionOf, describe, type KubeObject, type Metadata } from '../../model/objects.js'
import type { Watcher } from '../../health/resource-reader.js'
import type { Progress } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { establish, type Wait } from '../../verdict/prove.js'
import type { Reach, Caller } from '../../target/task.js'
import { inventoryOf } from './inventory.js'
import {
  followsTemplate,
  isSuspended,
  pauseAnnotationOf,
  reasonOf,
  SUSPENDED_FOR,
  type FluxObject,
} from './objects.js'
import { isAttemptAt, isHeld } from './phase.js'
import type { Upstream } from './upstream.js'
import type { WatchedObject } from './watched-object.js'

const BY = 'gitops-sync/suspended-by'
const AT = 'gitops-sync/suspended-at'
/** What was failing then, as `<generation> <resource>`. Without `spec.wait`, Flux itself never learns of that. */
const FAILING = 'gitops-sync/suspended-failing'

type Owner = NonNullable<Metadata['managedFields']>[number]

export function pausePatch(object: FluxObject, suspend: boolean): Patch {
  const pause = pauseAnnotationOf(object)
  return pause
    ? { metadata: { annotations: { [pause]: suspend ? 'disabled' : null } } }
    : { spec: { suspend: suspend || null } }
}

export function suspensionPatch(
  { origin, clock }: Caller & Wait,
  object: FluxObject,
  suspend: boolean,
  reason?: string,
): Patch {
  const annotations = {
    [BY]: suspend ? origin.actor : null,
    [AT]: suspend ? new Date(clock.now()).toISOString().replace(/\.\d+/, '') : null,
    [FAILING]: isSuspended(object) && suspend ? undefined : null,
    [SUSPENDED_FOR]: reason ?? (annotationOf(object, SUSPENDED_FOR) && null),
  }
  return merge(pausePatch(object, suspend), { metadata: { annotations } })
}

/** The field manager that set it. A watch brings none, so this takes a read. */
export async function suspenderOf({ cluster }: Reach, target: WatchedObject): Promise<Owner | undefined> {
  const { metadata }: KubeObject = (await cluster.get(target.ref)) ?? target.object
  const field = `"f:${pauseAnnotationOf(target.object) ?? 'suspend'}":`
  const owners = metadata.managedFields?.filter(({ fieldsV1 }) => JSON.stringify(fieldsV1)?.includes(field))
  return owners?.find(isGit) ?? owners?.[0]
}

export function isGit(owner: Owner | undefined): boolean {
  return owner?.manager === 'kustomize-controller' && owner.operation === 'Apply'
}

/** The notes of `suspend` outlive a `flux resume`, so they count only while the field is still this action's. */
export function suspensionOf(object: FluxObject, owner: Owner | undefined): Progress['suspension'] {
  if (!isSuspended(object)) return undefined
  if (!owner || owner.manager === FIELD_MANAGER)
    return { by: annotationOf(object, BY), at: annotationOf(object, AT), reason: reasonOf(object) }
  return isGit(owner) ? { by: 'Git' } : { by: owner.manager, at: owner.time }
}

/** Keeps `suspension` in the report current. */
export async function showSuspension(task: Reach & Wait, target: WatchedObject): Promise<void> {
  let owner = target.isSuspended ? await suspenderOf(task, target) : undefined
  target.feed.observe(() => {
    if (!target.isSuspended) owner = undefined
    task.publish({ suspension: suspensionOf(target.object, owner) })
  })
}

/** A suspension is often followed by an undo by hand, which would hide the failure from `resume`. */
export async function noteFailing(task: Reach & Watcher, target: WatchedObject): Promise<void> {
  const { object } = target
  if (object.spec.kubeConfig) return
  const monitor = new HealthMonitor(task, clusterReader(task.cluster))
  for (const ref of inventoryOf(object) ?? []) monitor.track(ref)
  const { all } = await monitor.diagnose()
  const broken = all.find(({ is, isGone }) => ['failing', 'failed', 'retrying'].includes(is) && !isGone)
  if (!broken) return
  const annotations = { [FAILING]: `${object.metadata.generation} ${describe(broken.ref)}` }
  await task.cluster.patch(target.ref, { metadata: { annotations } })
}

/** Why this revision is known to have failed, unless the spec has changed since. Suspending is itself one change. */
export function knownFailure(object: FluxObject, revision: string | undefined): string | undefined {
  const { generation = 0 } = object.metadata
  if (!revision || !isSuspended(object) || !isAttemptAt(object, revision)) return undefined
  const [, notedAt, resource] = /^(\d+) (.+)$/.exec(annotationOf(object, FAILING) ?? '') ?? []
  if (Number(notedAt) === generation) return `${resource} was failing when it was suspended`
  const ready = conditionOf(object, 'Ready')
  const hasFailed = ready?.status === 'False' && !isHeld(ready) && ready.reason !== 'HealthCheckCanceled'
  return hasFailed && (ready.observedGeneration ?? 0) >= generation - 1
    ? `Flux reported ${ready.reason}`
    : undefined
}

/** Before `resume`. Flux starts on what its source holds, so a fix that has been pushed is fetched first. */
export async function warnOfKnownFailure(
  task: Wait,
  target: WatchedObject,
  upstream: Upstream,
): Promise<void> {
  const failure = (): string | undefined => knownFailure(target.object, upstream.revision)
  const chart = upstream.objects.find(({ kind }) => kind === 'HelmChart')
  if (!failure() || (chart && !followsTemplate(chart, target.object))) return
  await establish(task, [upstream.hasRevision])
  const why = failure()
  if (why)
    task.warn(
      `${target.label}: "resume" deploys ${short(upstream.revision)} again, which has failed: ${why}.`,
    )
}
