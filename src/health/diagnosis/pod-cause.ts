import { count } from '../../base/text.js'
import { conditionOf } from '../../model/objects.js'
import type { ContainerSpec, ContainerStatus, Pod, Probe, WarningEvent } from '../../model/pods.js'
import { explained } from '../health.js'

export interface Cause {
  cause: string
  summary: string
  /**
   * `certain` ends the step at once, `may-heal` after the grace period, `waiting` never.
   * `settling` is a container that runs again, but not yet for long enough to trust.
   */
  severity: 'certain' | 'may-heal' | 'waiting' | 'settling'
  container?: string
  /** Which run's log shows the cause. Absent when the container never ran. */
  log?: 'current' | 'previous'
  /** When time alone can change the cause. */
  changesAt?: number
}

/** A container that keeps crashing is Ready for a moment after each restart. */
export const SETTLE_MS = 10_000

export function podCause(pod: Pod, events: readonly WarningEvent[], now: number): Cause | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled')
  if (scheduled?.status === 'False') {
    const message = scheduled.message ?? scheduled.reason
    return /unbound .*PersistentVolumeClaim|persistentvolumeclaim ".*" not found/i.test(message ?? '')
      ? { cause: 'unbound-volume', severity: 'may-heal', summary: `a volume is not bound: ${message}` }
      : { cause: 'unschedulable', severity: 'waiting', summary: `no node fits its pods: ${message}` }
  }

  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {}
  const specs = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])]
  const causes = [...initContainerStatuses, ...containerStatuses].flatMap((status) => {
    const spec = specs.find(({ name }) => name === status.name)
    const isInit = initContainerStatuses.includes(status)
    const cause = spec && containerCause(spec, status, lifeOf(pod, spec, isInit), now)
    const summary = `${isInit ? 'init ' : ''}container "${status.name}" ${cause?.summary}`
    return cause ? [{ ...cause, summary, container: status.name }] : []
  })
  const cause = causes.find(({ severity }) => severity === 'certain' || severity === 'may-heal') ?? causes[0]
  return cause ?? setupCause(pod, events)
}

type Life = 'service' | 'task' | 'setup'

function lifeOf(pod: Pod, container: ContainerSpec, isInit: boolean): Life {
  if ((pod.spec?.restartPolicy ?? 'Always') !== 'Always') return 'task'
  return isInit && container.restartPolicy !== 'Always' ? 'setup' : 'service'
}

function containerCause(
  spec: ContainerSpec,
  status: ContainerStatus,
  life: Life,
  now: number,
): Cause | undefined {
  const { waiting, running, terminated } = status.state ?? {}
  const reason = waiting?.reason ?? ''
  if (/^(InvalidImageName|ErrImageNeverPull|ErrImagePull|ImagePullBackOff)$/.test(reason)) {
    const severity = /Invalid|Never/.test(reason) ? 'certain' : 'may-heal'
    return { cause: 'image-pull', severity, summary: `cannot pull image ${spec.image} (${reason})` }
  }
  if (/^(CreateContainer|RunContainer|PostStartHook)\w*Error$/.test(reason)) {
    const cause = /not found|couldn't find key/.test(waiting?.message ?? '')
      ? 'missing-config'
      : 'start-failure'
    return { cause, severity: 'may-heal', summary: `cannot start: ${waiting?.message ?? reason}` }
  }
  if (reason === 'CrashLoopBackOff' || (terminated && terminated.exitCode !== 0)) return crash(spec, status)
  // A Job's container that runs again may yet finish, however long it takes.
  if (!running || life === 'task') return undefined
  if (life === 'setup')
    return status.lastState?.terminated && { ...crash(spec, status), severity: 'settling' }

  const startedAt = Date.parse(running.startedAt ?? '')
  const probe = status.ready || status.started === false ? undefined : probeCause(spec, startedAt, now)
  if (probe?.severity === 'may-heal' || !status.lastState?.terminated) return probe
  const restarts = status.restartCount ?? 0
  if (!status.ready)
    return {
      ...crash(spec, status),
      severity: restarts > 1 ? 'may-heal' : 'settling',
      changesAt: probe?.changesAt,
    }
  const changesAt = startedAt + SETTLE_MS
  return now < changesAt ? { ...crash(spec, status), severity: 'settling', changesAt } : undefined
}

function crash(spec: ContainerSpec, { state, lastState, restartCount = 0 }: ContainerStatus): Cause {
  const exit = state?.terminated ?? lastState?.terminated
  const notes = [state?.waiting?.reason ?? exit?.reason, restartCount > 0 && count(restartCount, 'restart')]
  const detail = ` (${notes.filter(Boolean).join(', ')})`.replace(' ()', '')
  const common = { severity: 'may-heal', log: state?.terminated ? 'current' : 'previous' } as const
  if (exit?.reason !== 'OOMKilled')
    return { ...common, cause: 'crash', summary: `exits with code ${exit?.exitCode ?? 'unknown'}${detail}` }
  const limit = spec.resources?.limits?.memory
  return {
    ...common,
    cause: 'out-of-memory',
    summary: `runs out of memory${limit ? ` at its limit of ${limit}` : ''}${detail}`,
  }
}

/** A probe fails only once it has used the allowance that the pod's own spec gives it. */
function probeCause(
  { readinessProbe, startupProbe }: ContainerSpec,
  startedAt: number,
  now: number,
): Cause | undefined {
  if (!readinessProbe) return undefined
  const allowance = ({ initialDelaySeconds = 0, periodSeconds = 10, failureThreshold = 3 }: Probe): number =>
    (initialDelaySeconds + periodSeconds * failureThreshold) * 1000
  const changesAt = startedAt + allowance(readinessProbe) + (startupProbe ? allowance(startupProbe) : 0)
  return now < changesAt
    ? { cause: 'starting', severity: 'waiting', summary: 'is not ready yet', changesAt }
    : { cause: 'probe', severity: 'may-heal', summary: 'keeps failing its readiness probe', log: 'current' }
}

/** Faults before any container starts show only as events. */
function setupCause(pod: Pod, events: readonly WarningEvent[]): Cause | undefined {
  if (pod.status?.phase === 'Failed')
    return { cause: 'pod-failed', severity: 'may-heal', summary: explained(pod.status, 'a pod failed') }
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {}
  if ([...initContainerStatuses, ...containerStatuses].some(({ state }) => !state?.waiting)) return undefined
  const event = events.findLast(({ reason = '' }) =>
    /^Failed(Mount|AttachVolume|CreatePodSandBox)$/.test(reason),
  )
  if (!event) return undefined
  const summary = `its pods cannot start: ${event.message}`
  const isMissing = /(secret|configmap) ".*" not found|non-existent (secret|config) key/i.test(
    event.message ?? '',
  )
  // Attaching a disk can fail for minutes while the old pod lets go of it.
  return isMissing
    ? { cause: 'missing-config', severity: 'may-heal', summary }
    : { cause: 'pod-setup', severity: 'waiting', summary }
}
