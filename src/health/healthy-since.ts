import { compact } from 'es-toolkit/array'
import type { Wakeup } from '../base/wakeup.js'
import { conditionOf, groupKind, kindOf, refOf, type KubeObject } from '../model/objects.js'
import type { Pod } from '../model/pods.js'
import type { ResourceReader } from './resource-reader.js'
import type { Finding } from './survey.js'

type Timed = KubeObject<unknown, { conditions?: { lastUpdateTime?: string; lastTransitionTime?: string }[] }>

/** Their conditions date a rollout's end, so a pod that an autoscaler or a drained node brings later does not count. */
const DATE_THEIR_ROLLOUTS = ['apps/Deployment', 'argoproj.io/Rollout', 'flagger.app/Canary']
const OWN_PODS = ['apps/StatefulSet', 'apps/DaemonSet', 'apps/ReplicaSet', '/Pod']

/** Since when a workload that is healthy now has been so, with its present spec. Undefined if nothing dates that. */
export async function healthySince(
  { object, canary }: Finding,
  reader: ResourceReader | undefined,
  wakeup: Wakeup,
): Promise<number | undefined> {
  if (!object || !reader) return undefined
  const related = reader.related(refOf(object).namespace, wakeup)
  await wakeup.until(() => related.open(object, 'pods', 'replicasets'))
  const pods = related.denied.includes('pods') ? undefined : related.podsOf(object)
  return lastChangeOf(canary?.controller ?? object, pods)
}

/** `pods` is undefined if they cannot be read, and only they show a container's restart. */
export function lastChangeOf(workload: KubeObject, pods: readonly Pod[] | undefined): number | undefined {
  if (!pods) return undefined
  const kind = groupKind(kindOf(workload))
  const conditions = ((workload as Timed).status?.conditions ?? []).flatMap((it) => [
    it.lastUpdateTime,
    it.lastTransitionTime,
  ])
  const restarts = pods
    .flatMap(({ status }) => [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])])
    .map(({ restartCount, state }) => (restartCount ? state?.running?.startedAt : undefined))
  if (DATE_THEIR_ROLLOUTS.includes(kind))
    return conditions.some(Boolean) ? latestOf([...conditions, ...restarts]) : undefined

  const writes = workload.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? []
  if (!OWN_PODS.includes(kind) && writes.length === 0) return undefined
  const readiness = pods.map((pod) => conditionOf(pod, 'Ready')?.lastTransitionTime)
  return latestOf([...writes.map(({ time }) => time), ...conditions, ...readiness, ...restarts])
}

/** A timestamp is cut to its second, so the event may have been up to one later. */
export function latestOf(times: readonly (string | undefined)[]): number | undefined {
  const known = compact(times.map((it) => Date.parse(it ?? '')))
  return known.length > 0 ? Math.max(...known) + 1_000 : undefined
}
