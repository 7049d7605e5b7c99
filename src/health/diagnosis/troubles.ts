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
import type { Rollout } from '../rules/argo.js'
import { isStale, type Workload } from '../rules/workloads.js'
import { podCause, type Cause } from './pod-cause.js'

/** What surrounds a workload in its namespace, as far as it can be read. */
export interface Surroundings {
  podsOf(owner: KubeObject): Pod[]
  replicaSetsOf(owner: KubeObject): KubeObject[]
  eventsAbout(object: KubeObject): WarningEvent[]
}

/** One cause, and the pods that fail alike. */
export interface Trouble extends Cause {
  pods: Pod[]
  events: WarningEvent[]
}

const THROUGH_REPLICA_SETS = ['apps/Deployment', 'argoproj.io/Rollout']
const DIRECTLY = [
  'apps/StatefulSet',
  'apps/DaemonSet',
  'apps/ReplicaSet',
  'batch/Job',
  'argoproj.io/Workflow',
  '/Pod',
]
const SEVERITIES: Cause['severity'][] = ['certain', 'may-heal', 'settling', 'waiting']
const OLDEST_REFUSAL_MS = 5 * 60_000

export const runsPods = (kind: Kind): boolean => usesReplicaSets(kind) || DIRECTLY.includes(groupKind(kind))
export const usesReplicaSets = (kind: Kind): boolean => THROUGH_REPLICA_SETS.includes(groupKind(kind))

/** What ails the pods of a workload's newest revision, worst first. Pods of earlier revisions never fail it. */
export function troublesOf(workload: KubeObject, around: Surroundings, now: number): Trouble[] {
  const owner = usesReplicaSets(kindOf(workload)) ? newestReplicaSet(workload, around) : workload
  if (!owner) return []
  const pods = currentPods(owner, around)
  const groups = new Map<string, Trouble>()
  for (const pod of pods) {
    const events = around.eventsAbout(pod)
    const found = podCause(pod, events, now)
    if (!found) continue
    // A Workflow may retry a failed step, or go on without it.
    const isPast = owner.kind === 'Workflow' && pod.status?.phase === 'Failed'
    const cause: Cause = isPast ? { ...found, severity: 'waiting' } : found
    const key = [
      cause.cause,
      cause.severity,
      cause.container,
      cause.summary.replace(/ \([^(]*\)$/, ''),
    ].join()
    const group = groups.get(key) ?? { ...cause, pods: [], events }
    group.pods.push(pod)
    groups.set(key, group)
  }
  const troubles = [
    ...groups.values(),
    ...refusals(owner, pods, around, now),
    ...stuckOldPods(owner, pods, around, now),
  ]
  return troubles.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
}

export function newestPodsOf(workload: KubeObject, around: Surroundings): Pod[] {
  const owner = usesReplicaSets(kindOf(workload)) ? newestReplicaSet(workload, around) : workload
  return owner ? currentPods(owner, around) : []
}

function newestReplicaSet(workload: KubeObject, around: Surroundings): KubeObject | undefined {
  const sets = around.replicaSetsOf(workload)
  if (workload.kind === 'Rollout') {
    const { status, metadata } = workload as Rollout
    if (status?.observedGeneration !== String(metadata.generation)) return undefined
    return sets.find((set) => set.metadata.labels?.['rollouts-pod-template-hash'] === status.currentPodHash)
  }
  const revision = (object: KubeObject): string | undefined =>
    annotationOf(object, 'deployment.kubernetes.io/revision')
  return isStale(workload as Workload) ? undefined : sets.find((set) => revision(set) === revision(workload))
}

function currentPods(owner: KubeObject, around: Surroundings): Pod[] {
  if (owner.kind === 'Pod') return [owner as Pod]
  const pods = around.podsOf(owner).sort((a, b) => createdAt(b) - createdAt(a))
  if (owner.kind === 'Job' || owner.kind === 'Workflow') {
    // An earlier attempt's failure is no trouble while another attempt runs.
    const active = pods.filter(({ status }) => status?.phase !== 'Failed' && status?.phase !== 'Succeeded')
    return active.length > 0 && !isTrue(owner, 'FailureTarget') && owner.kind === 'Job' ? active : pods
  }
  const live = pods.filter(
    ({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== 'Failed',
  )
  if (owner.kind === 'ReplicaSet') return live
  if (isStale(owner as Workload)) return []
  const [label, current] =
    owner.kind === 'StatefulSet'
      ? ['controller-revision-hash', (owner as Workload).status?.updateRevision]
      : ['pod-template-generation', annotationOf(owner, 'deprecated.daemonset.template.generation')]
  return live.filter((pod) => pod.metadata.labels?.[label] === current)
}

/** An ordered StatefulSet replaces no pod while one is down, so a fix waits behind the very pod that it would mend. */
function stuckOldPods(owner: KubeObject, current: Pod[], around: Surroundings, now: number): Trouble[] {
  const set = owner as Workload
  if (owner.kind !== 'StatefulSet' || isStale(set) || set.spec?.podManagementPolicy === 'Parallel') return []
  const old = around.podsOf(owner).filter((pod) => !current.includes(pod) && !pod.metadata.deletionTimestamp)
  return old.flatMap((pod): Trouble[] => {
    const found = podCause(pod, around.eventsAbout(pod), now)
    if (!found || found.cause === 'starting' || found.severity === 'settling') return []
    const summary = `its pod ${pod.metadata.name} is of an earlier revision, and holds up the update until it is ready or someone deletes it: ${found.summary}`
    return [{ cause: 'stuck-old-pod', severity: 'waiting', summary, pods: [pod], events: [] }]
  })
}

/** A quota or admission refusal leaves no pod to ask. */
function refusals(owner: KubeObject, pods: Pod[], around: Surroundings, now: number): Trouble[] {
  const events = around.eventsAbout(owner).filter(({ reason }) => reason === 'FailedCreate')
  const since = Math.max(now - OLDEST_REFUSAL_MS, ...pods.slice(0, 1).map((newest) => createdAt(newest) + 1))
  const message =
    owner.kind === 'ReplicaSet'
      ? isTrue(owner, 'ReplicaFailure') && conditionOf(owner, 'ReplicaFailure')?.message
      : events.findLast(({ lastTimestamp = '' }) => Date.parse(lastTimestamp) >= since)?.message
  if (!message) return []
  const cause = /quota/i.test(message) ? 'quota' : 'admission'
  return [{ cause, severity: 'may-heal', summary: `its pods are refused: ${message}`, pods: [], events }]
}

function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? '')
}
