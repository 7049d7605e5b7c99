import { count } from '../../base/text.js'
import type { Exit, Probe, WarningEvent } from '../../model/pods.js'
import { timeOf, type Cause } from './cause.js'
import type { Container } from './containers.js'

/** A container that keeps crashing is Ready for a moment after each restart. */
const SETTLE_MS = 10_000
/** Between a probe's last failure and the end of the container lies its time to shut down. */
const LONGEST_SHUTDOWN_MS = 60_000

/** Its summary lacks its subject, the container. */
export function containerCause(container: Container, now: number): Cause | undefined {
  const { spec, status, life } = container
  const { waiting, running, terminated } = status.state ?? {}
  const reason = waiting?.reason ?? ''
  if (/^(InvalidImageName|ErrImageNeverPull|ErrImagePull|ImagePullBackOff)$/.test(reason)) {
    const severity = /Invalid|Never/.test(reason) ? 'certain' : 'may-heal'
    return { cause: 'image-pull', severity, summary: `cannot pull image ${spec.image} (${reason})` }
  }
  if (/^(CreateContainer|RunContainer)\w*Error$/.test(reason)) return startFailure(waiting?.message ?? reason)
  const hasDied = terminated && (terminated.exitCode !== 0 || life === 'service')
  if (hasDied || reason === 'CrashLoopBackOff' || reason === 'PostStartHookError') return death(container)
  // A Job's container that runs again may yet finish, however long it takes.
  if (!running || life === 'task' || life === 'helper') return undefined
  const hasRestarted = status.lastState?.terminated !== undefined
  if (life === 'setup') return hasRestarted ? { ...death(container), severity: 'settling' } : undefined

  const startedAt = timeOf(running.startedAt)
  const probe = status.ready || status.started === false ? undefined : unready(container, startedAt, now)
  if (probe?.severity === 'may-heal' || !hasRestarted) return probe
  const last = death(container)
  if (!status.ready) {
    const severity = (status.restartCount ?? 0) > 1 ? 'may-heal' : 'settling'
    return { ...last, severity, changesAt: probe?.changesAt }
  }
  const killer = last.cause === 'liveness-probe' ? spec.livenessProbe : undefined
  const changesAt = startedAt + SETTLE_MS + (killer ? allowanceOf(killer) : 0)
  return now < changesAt ? { ...last, severity: 'settling', changesAt } : undefined
}

function startFailure(message: string): Cause {
  const isMissing = /(secret|configmap) ".*" not found|couldn't find key/i.test(message)
  // The runtime wraps the cause in the name of each of its layers.
  const summary = `cannot start: ${message.replace(/^.*(unable to start container process|container init): /, '')}`
  return { cause: isMissing ? 'missing-config' : 'start-failure', severity: 'may-heal', summary }
}

/** Why a container's last run ended. */
export function death(container: Container): Cause {
  const { state, lastState, restartCount = 0 } = container.status
  const exit = state?.terminated ?? lastState?.terminated
  if (exit?.reason === 'StartError') return startFailure(exit.message ?? exit.reason)
  const notes = [state?.waiting?.reason ?? exit?.reason, restartCount > 0 && count(restartCount, 'restart')]
  const detail = ` (${notes.filter(Boolean).join(', ')})`.replace(' ()', '')
  const [cause, summary] = mannerOf(exit, container)
  return {
    cause,
    summary: summary + detail,
    severity: 'may-heal',
    log: state?.terminated ? 'current' : 'previous',
  }
}

function mannerOf(exit: Exit | undefined, { spec, status, events }: Container): [string, string] {
  if (exit?.reason === 'OOMKilled') {
    const limit = spec.resources?.limits?.memory
    return ['out-of-memory', `runs out of memory${limit ? ` at its limit of ${limit}` : ''}`]
  }
  // The kubelet's own kills look like any other exit. Only its events tell them apart.
  const [startedAt, finishedAt] = [timeOf(exit?.startedAt), timeOf(exit?.finishedAt)]
  const since = Math.max(startedAt, finishedAt - LONGEST_SHUTDOWN_MS)
  const recent = events.filter(({ lastTimestamp }) => timeOf(lastTimestamp) >= since)
  const isHook = recent.some(({ reason }) => reason === 'FailedPostStartHook')
  if (isHook || status.state?.waiting?.reason === 'PostStartHookError')
    return ['start-failure', 'is killed because its postStart hook fails']
  for (const name of ['liveness', 'startup'] as const) {
    const probe = spec[`${name}Probe`]
    const wasDue = probe && finishedAt - startedAt >= allowanceOf(probe) - periodOf(probe)
    if (wasDue && failuresOf(name, recent).length > 0)
      return [`${name}-probe`, `is killed by its ${name} probe`]
  }
  if (exit?.exitCode === 0) return ['crash', 'exits with code 0, though it should keep running']
  return ['crash', `exits with code ${exit?.exitCode ?? 'unknown'}`]
}

/** A probe fails only once it has used the allowance that the pod's own spec gives it. */
function unready({ spec }: Container, startedAt: number, now: number): Cause | undefined {
  const { readinessProbe, startupProbe } = spec
  if (!readinessProbe) return undefined
  const changesAt = startedAt + allowanceOf(readinessProbe) + (startupProbe ? allowanceOf(startupProbe) : 0)
  return now < changesAt
    ? { cause: 'starting', severity: 'waiting', summary: 'is not ready yet', changesAt }
    : { cause: 'probe', severity: 'may-heal', summary: 'keeps failing its readiness probe', log: 'current' }
}

export function failuresOf(probe: string, events: readonly WarningEvent[]): WarningEvent[] {
  return events.filter(({ message = '' }) => message.toLowerCase().startsWith(`${probe} probe failed`))
}

export function periodOf({ periodSeconds = 10 }: Probe): number {
  return periodSeconds * 1000
}

function allowanceOf(probe: Probe): number {
  return (probe.initialDelaySeconds ?? 0) * 1000 + periodOf(probe) * (probe.failureThreshold ?? 3)
}
