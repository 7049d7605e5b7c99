import { conditionOf, isTrue } from '../../model/objects.js'
import type { Pod, WarningEvent } from '../../model/pods.js'
import { explained } from '../health.js'
import { recurring, timeOf, worstFirst, type Cause } from './cause.js'
import { containerCause } from './container-cause.js'
import { containersIn, type Container } from './containers.js'

export function podCause(pod: Pod, events: readonly WarningEvent[], now: number): Cause | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled')
  if (scheduled?.status === 'False') {
    const message = scheduled.message ?? scheduled.reason
    return /unbound .*PersistentVolumeClaim|persistentvolumeclaim ".*" not found/i.test(message ?? '')
      ? { cause: 'unbound-volume', severity: 'may-heal', summary: `a volume is not bound: ${message}` }
      : { cause: 'unschedulable', severity: 'waiting', summary: `no node fits its pods: ${message}` }
  }
  const { phase, reason } = pod.status ?? {}
  if (phase === 'Succeeded') return undefined
  // The exit codes of a pod that its node has ended tell nothing.
  if (phase === 'Failed' && reason) return podFailure(pod)

  const containers = containersIn(pod, events)
  const isOver =
    phase === 'Failed' || containers.every(({ life, status }) => life !== 'task' || status.state?.terminated)
  const causes = containers
    .filter(({ life }) => life !== 'helper' || !isOver)
    .flatMap((container) => about(container, containerCause(container, now)) ?? [])
  if (causes.length > 0) return worstFirst(causes)[0]
  if (phase === 'Failed') return podFailure(pod)
  const hasBegun = containers.some(({ status }) => !status.state?.waiting)
  return hasBegun || isTrue(pod, 'PodReadyToStartContainers') ? undefined : setupCause(events, now)
}

export function about({ label, spec }: Container, cause: Cause | undefined): Cause | undefined {
  return cause && { ...cause, summary: `${label} ${cause.summary}`, container: spec.name }
}

export function podFailure({ status }: Pod): Cause {
  const cause = status?.reason === 'Evicted' ? 'evicted' : 'pod-failed'
  return {
    cause,
    severity: 'may-heal',
    summary: `a pod has failed: ${explained(status, 'no reason is given')}`.trim(),
  }
}

/** Faults before any container starts show only as events. */
function setupCause(events: readonly WarningEvent[], now: number): Cause | undefined {
  const event = events.findLast(({ reason = '' }) =>
    /^Failed(Mount|AttachVolume|CreatePodSandBox)$/.test(reason),
  )
  if (!event) return undefined
  const { reason, message = '', lastTimestamp } = event
  const summary = `its pods cannot start: ${message}`
  const repeats = recurring(timeOf(lastTimestamp), now)
  if (reason === 'FailedCreatePodSandBox') return { cause: 'sandbox', summary, ...repeats }
  // Attaching a disk can fail for minutes while the old pod lets go of it.
  return /(secret|configmap) ".*" not found|non-existent (secret|config) key/i.test(message)
    ? { cause: 'missing-config', summary, ...repeats }
    : { cause: 'pod-setup', severity: 'waiting', summary }
}
