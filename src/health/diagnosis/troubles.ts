import { compact, minBy } from 'es-toolkit/array'
import {
  annotationOf,
  conditionOf,
  groupKind,
  isTrue,
  kindOf,
  type Kind,
  type KubeObject,
} from '../../model/objects.js'
import type { Pod, WarningEvent } from '../../model/pods.js'
import type { Rollout } from '../rules/rollout.js'
import { isStale, type Workload } from '../rules/workloads.js'
import { recurring, timeOf, worstFirst, type Cause } from './cause.js'
import { jobPodCause, type Job } from './job-cause.js'
import { podCause, podFailure } from './pod-cause.js'
import type { Soak } from './soak.js'

/** What surrounds a workload in its namespace, as far as it can be read. */
export interface Related {
  podsOf(owner: KubeObject): Pod[]
  replicaSetsOf(owner: KubeObject): KubeObject[]
  eventsAbout(object: KubeObject): WarningEvent[]
}

/** One cause, and the pods that fail alike. */
export interface Trouble extends Cause {
  pods: Pod[]
  events: WarningEvent[]
}

/** What ties a ReplicaSet to one revision of a Deployment, and of a Rollout. */
export const REVISION = 'deployment.kubernetes.io/revision'
export const ROLLOUT_HASH = 'rollouts-pod-template-hash'

const THROUGH_REPLICA_SETS = ['apps/Deployment', 'argoproj.io/Rollout']
const DIRECTLY = [
  'apps/StatefulSet',
  'apps/DaemonSet',
  'apps/ReplicaSet',
  'batch/Job',
  'argoproj.io/Workflow',
  '/Pod',
]
/** A failure that has not happened again for this long is over. */
const OLDEST_TRACE_MS = 5 * 60_000

export const runsPods = (kind: Kind): boolean => usesReplicaSets(kind) || DIRECTLY.includes(groupKind(kind))
export const usesReplicaSets = (kind: Kind): boolean => THROUGH_REPLICA_SETS.includes(groupKind(kind))

/** What ails the pods of a workload's newest revision, worst first. Pods of earlier revisions never fail it. */
export function troublesOf(workload: KubeObject, around: Related, now: number, soak?: Soak): Trouble[] {
  const owner = usesReplicaSets(kindOf(workload)) ? newestReplicaSet(workload, around) : workload
  if (!owner) return []
  const pods = currentPods(owner, around)
  const groups = new Map<string, Trouble>()
  for (const pod of pods) {
    const events = around.eventsAbout(pod)
    const soaked = pod.metadata.deletionTimestamp ? undefined : soak?.causeOf(pod, events, now)
    const [cause] = worstFirst(compact([causeUnder(owner, pod, events, now), soaked]))
    if (!cause) continue
    const key = [cause.cause, cause.severity, cause.container, cause.summary.replace(/ \([^(]*\)/, '')].join()
    const group = groups.get(key) ?? { ...cause, pods: [], events }
    group.pods.push(pod)
    group.changesAt = minBy(compact([group.changesAt, cause.changesAt]), Number)
    groups.set(key, group)
  }
  return worstFirst([
    ...groups.values(),
    ...refusals(owner, pods, around, now),
    ...stuckOldPods(owner, pods, around, now),
  ])
}

/** What a pod's failure means depends on what its owner does about it. */
function causeUnder(owner: KubeObject, pod: Pod, events: WarningEvent[], now: number): Cause | undefined {
  if (owner.kind === 'Job') return jobPodCause(owner as Job, pod, events, now)
  const found = podCause(pod, events, now)
  if (owner.kind === 'Pod' || pod.status?.phase !== 'Failed') return found
  // A Workflow may retry a failed step, or go on without it.
  if (owner.kind === 'Workflow') return found && { ...found, severity: 'waiting' }
  // It has been replaced, and may lie there for days.
  const stamps = (pod.status.conditions ?? []).map(({ lastTransitionTime }) => timeOf(lastTransitionTime))
  const failedAt = Math.max(createdAt(pod), ...stamps)
  if (now - failedAt > OLDEST_TRACE_MS) return undefined
  return { ...podFailure(pod), ...recurring(failedAt, now), isTrace: true }
}

export function newestPodsOf(workload: KubeObject, around: Related): Pod[] {
  const owner = usesReplicaSets(kindOf(workload)) ? newestReplicaSet(workload, around) : workload
  return owner ? currentPods(owner, around) : []
}

function newestReplicaSet(workload: KubeObject, around: Related): KubeObject | undefined {
  const sets = around.replicaSetsOf(workload)
  if (workload.kind === 'Rollout') {
    const { status, metadata } = workload as Rollout
    if (status?.observedGeneration !== String(metadata.generation)) return undefined
    return sets.find((set) => set.metadata.labels?.[ROLLOUT_HASH] === status.currentPodHash)
  }
  const revision = (object: KubeObject): string | undefined => annotationOf(object, REVISION)
  return isStale(workload as Workload) ? undefined : sets.find((set) => revision(set) === revision(workload))
}

function currentPods(owner: KubeObject, around: Related): Pod[] {
  if (owner.kind === 'Pod') return [owner as Pod]
  const pods = around.podsOf(owner).sort((a, b) => createdAt(b) - createdAt(a))
  if (owner.kind === 'Job' || owner.kind === 'Workflow') {
    // An earlier attempt's failure is no trouble while another attempt runs.
    const active = pods.filter(({ status }) => status?.phase !== 'Failed' && status?.phase !== 'Succeeded')
    return active.length > 0 && !isTrue(owner, 'FailureTarget') && owner.kind === 'Job' ? active : pods
  }
  const live = pods.filter(({ metadata }) => !metadata.deletionTimestamp)
  if (owner.kind === 'ReplicaSet') return live
  if (isStale(owner as Workload)) return []
  const [label, current] =
    owner.kind === 'StatefulSet'
      ? ['controller-revision-hash', (owner as Workload).status?.updateRevision]
      : ['pod-template-generation', annotationOf(owner, 'deprecated.daemonset.template.generation')]
  return live.filter((pod) => pod.metadata.labels?.[label] === current)
}

/** An ordered StatefulSet replaces no pod while one is down, so a fix waits behind the very pod that it would mend. */
function stuckOldPods(owner: KubeObject, current: Pod[], around: Related, now: number): Trouble[] {
  const set = owner as Workload
  if (owner.kind !== 'StatefulSet' || isStale(set) || set.spec?.podManagementPolicy === 'Parallel') return []
  const old = around.podsOf(owner).filter((pod) => !current.includes(pod) && !pod.metadata.deletionTimestamp)
  return old.flatMap((pod): Trouble[] => {
    const found = podCause(pod, around.eventsAbout(pod), now)
    if (!found || found.cause === 'starting') return []
    const summary = `its pod ${pod.metadata.name} is of an earlier revision, and holds up the update until it is ready or someone deletes it: ${found.summary}`
    // The old pod's failure is not this revision's, so however sure it is, it gets its time to heal.
    const severity = found.severity === 'certain' ? 'may-heal' : found.severity
    const { changesAt } = found
    return [
      { cause: 'stuck-old-pod', severity, needsPerson: true, summary, changesAt, pods: [pod], events: [] },
    ]
  })
}

/** A quota or admission refusal leaves no pod to ask. */
function refusals(owner: KubeObject, pods: Pod[], around: Related, now: number): Trouble[] {
  const events = around.eventsAbout(owner).filter(({ reason }) => reason === 'FailedCreate')
  const since = Math.max(now - OLDEST_TRACE_MS, ...pods.slice(0, 1).map((newest) => createdAt(newest) + 1))
  const event = events.findLast(({ lastTimestamp }) => timeOf(lastTimestamp) >= since)
  const isInStatus = owner.kind === 'ReplicaSet'
  const message = isInStatus
    ? isTrue(owner, 'ReplicaFailure') && conditionOf(owner, 'ReplicaFailure')?.message
    : event?.message
  if (!message) return []
  const cause = /quota/i.test(message) ? 'quota' : 'admission'
  const timing = isInStatus
    ? ({ severity: 'may-heal' } as const)
    : recurring(timeOf(event?.lastTimestamp), now)
  return [{ cause, ...timing, isTrace: true, summary: `its pods are refused: ${message}`, pods: [], events }]
}

function createdAt({ metadata }: KubeObject): number {
  return timeOf(metadata.creationTimestamp)
}
