import { conditionOf, isTrue, type KubeObject } from '../../model/objects.js'
import type { Pod, PodSpec } from '../../model/pods.js'
import {
  degraded,
  explained,
  failed,
  healthy,
  NOT_YET_SEEN,
  progressing,
  suspended,
  type Health,
} from '../health.js'

interface WorkloadSpec {
  replicas?: number
  paused?: boolean
  podManagementPolicy?: string
  minReadySeconds?: number
  template?: { spec?: PodSpec }
  updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } }
}

interface WorkloadStatus {
  observedGeneration?: number
  replicas?: number
  readyReplicas?: number
  updatedReplicas?: number
  availableReplicas?: number
  currentRevision?: string
  updateRevision?: string
  desiredNumberScheduled?: number
  updatedNumberScheduled?: number
  numberAvailable?: number
}

export type Workload = KubeObject<WorkloadSpec, WorkloadStatus>

export function isStale({ metadata, status }: KubeObject<unknown, { observedGeneration?: number }>): boolean {
  return (metadata.generation ?? 0) > (status?.observedGeneration ?? 0)
}

const ON_DELETE = 'pods are updated only when they are deleted (OnDelete)'

/** Kubernetes calls a pod without a probe ready the moment that it starts, even if it is about to crash. */
function caveat({ spec }: Workload): string {
  if (spec?.replicas === 0) return ' (scaled to zero)'
  const isUnproved = spec?.template?.spec?.containers.every(
    ({ readinessProbe, startupProbe }) => !readinessProbe && !startupProbe,
  )
  return isUnproved && !spec?.minReadySeconds ? ' (no readiness probe)' : ''
}

export function deploymentHealth(deployment: Workload): Health {
  if (deployment.spec?.paused)
    return suspended('the rollout is paused; resume it with "kubectl rollout resume"')
  if (isStale(deployment)) return NOT_YET_SEEN
  const progress = conditionOf(deployment, 'Progressing')
  if (progress?.reason === 'ProgressDeadlineExceeded') return degraded(explained(progress, ''))
  const desired = deployment.spec?.replicas ?? 1
  const {
    replicas = 0,
    updatedReplicas: updated = 0,
    availableReplicas: available = 0,
  } = deployment.status ?? {}
  if (updated < desired) return progressing(`${updated} of ${desired} replicas are updated`)
  if (replicas > updated) return progressing(`${replicas - updated} of the old replicas still run`)
  if (available < updated) return progressing(`${available} of ${updated} updated replicas are available`)
  return healthy(`${available} of ${desired} replicas are available${caveat(deployment)}`)
}

export function statefulSetHealth(set: Workload): Health {
  if (isStale(set)) return NOT_YET_SEEN
  const { replicas: desired = 1, updateStrategy } = set.spec ?? {}
  const {
    replicas = 0,
    readyReplicas: ready = 0,
    availableReplicas: available = 0,
    updatedReplicas: updated = 0,
    currentRevision,
    updateRevision,
  } = set.status ?? {}
  // The other counts include pods that are about to go.
  if (replicas > desired) return progressing(`it is scaling down from ${replicas} to ${desired}`)
  if (ready < desired) return progressing(`${ready} of ${desired} replicas are ready`)
  if (set.spec?.minReadySeconds && available < desired)
    return progressing(`${available} of ${desired} replicas have been ready for minReadySeconds`)
  if (updateStrategy?.type === 'OnDelete') return healthy(ON_DELETE)
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0
  const due = Math.max(0, desired - partition)
  if (desired > 0 && due === 0 && updated === 0 && currentRevision !== updateRevision)
    return suspended(`its partition of ${partition} covers every pod, so none runs this version; lower it`)
  const isBehind = updateStrategy?.rollingUpdate ? updated < due : currentRevision !== updateRevision
  const held =
    partition > 0 ? `; with its partition of ${partition}, ${updated} of ${desired} run this version` : ''
  return isBehind
    ? progressing(`${updated} of ${due} replicas are updated${held}`)
    : healthy(`${ready} of ${desired} replicas are ready${caveat(set)}${held}`)
}

export function daemonSetHealth(set: Workload): Health {
  if (isStale(set)) return NOT_YET_SEEN
  const {
    desiredNumberScheduled: desired = 0,
    updatedNumberScheduled: updated = 0,
    numberAvailable: available = 0,
  } = set.status ?? {}
  const isOnDelete = set.spec?.updateStrategy?.type === 'OnDelete'
  if (updated < desired && !isOnDelete) return progressing(`${updated} of ${desired} pods are updated`)
  const count = `${available} of ${desired} pods are available`
  if (available < desired) return progressing(count)
  return healthy(updated < desired ? ON_DELETE : count)
}

export function replicaSetHealth(set: Workload): Health {
  if (isStale(set)) return NOT_YET_SEEN
  if (isTrue(set, 'ReplicaFailure'))
    return degraded(explained(conditionOf(set, 'ReplicaFailure'), 'cannot create pods'))
  const [desired, available] = [set.spec?.replicas ?? 1, set.status?.availableReplicas ?? 0]
  return (available < desired ? progressing : healthy)(`${available} of ${desired} replicas are available`)
}

export function podHealth(pod: Pod): Health {
  const { phase, containerStatuses = [] } = pod.status ?? {}
  if (phase === 'Succeeded') return healthy('completed')
  if (phase === 'Failed') return failed(explained(pod.status, 'the pod failed'))
  const staysUp = (pod.spec?.restartPolicy ?? 'Always') === 'Always'
  const stuck = containerStatuses.find(({ state }) =>
    /^Err|(Error|BackOff)$/.test(state?.waiting?.reason ?? ''),
  )
  if (staysUp && stuck) return degraded(explained(stuck.state?.waiting, ''))
  if (phase !== 'Running') return progressing(`the pod is ${phase ?? 'Pending'}`)
  if (!staysUp) return progressing('still running')
  // Only newer kubelets report a generation.
  if (pod.status?.observedGeneration && isStale(pod)) return NOT_YET_SEEN
  return isTrue(pod, 'Ready') ? healthy('ready') : progressing('running, but not ready')
}

export function jobHealth(job: KubeObject): Health {
  // FailureTarget comes first, while the pods that tell why still exist.
  const failure = ['Failed', 'FailureTarget'].find((type) => isTrue(job, type))
  if (failure) return failed(explained(conditionOf(job, failure), 'the Job failed'))
  if (isTrue(job, 'Complete')) return healthy('completed')
  return isTrue(job, 'Suspended')
    ? suspended('the Job is suspended')
    : progressing('the Job has not finished')
}
