import { groupKind, kindOf, type KubeObject } from '../../model/objects.js'
import type { Pod } from '../../model/pods.js'
import { runsToCompletion } from './assess.js'
import type { Workload } from './workloads.js'

/**
 * What a workload's spec says about the pods that run, once it is healthy.
 * `mixed`: some are of an earlier spec, as under `OnDelete` or a partition.
 */
export type Pods = 'as specified' | 'mixed' | 'none' | 'ended'

export function podsOf(object: KubeObject): Pods {
  const kind = kindOf(object)
  if (runsToCompletion(kind) || (object as Pod).status?.phase === 'Succeeded') return 'ended'
  const { spec, status } = object as Workload
  const isDaemonSet = groupKind(kind) === 'apps/DaemonSet'
  const desired = isDaemonSet ? status?.desiredNumberScheduled : (spec?.replicas ?? 1)
  if (desired === 0) return 'none'
  if (!isDaemonSet && groupKind(kind) !== 'apps/StatefulSet') return 'as specified'
  const updated = (isDaemonSet ? status?.updatedNumberScheduled : status?.updatedReplicas) ?? 0
  return updated < (desired ?? 0) ? 'mixed' : 'as specified'
}
