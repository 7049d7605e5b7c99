import type { KubeObject } from '../../model/objects.js'
import type { Pod, WarningEvent } from '../../model/pods.js'
import { jobHealth } from '../rules/workloads.js'
import { timeOf, type Cause } from './cause.js'
import { death } from './container-cause.js'
import { containersIn, type Container } from './containers.js'
import { about, podCause } from './pod-cause.js'

export type Job = KubeObject<{ activeDeadlineSeconds?: number }, { startTime?: string }>

/** A Job's pods are deleted at its deadline, so their logs are read just before. */
const BEFORE_DEADLINE_MS = 3_000

/** A Job that gives up kills its pods, which then show only the exit code of any kill. */
export function jobPodCause(job: Job, pod: Pod, events: WarningEvent[], now: number): Cause | undefined {
  const own = podCause(pod, events, now)
  if (own && !pod.metadata.deletionTimestamp) return own
  const tasks = containersIn(pod, events).filter(({ life }) => life === 'task')
  const lateness = latenessOf(job, tasks, now)
  if (lateness?.cause === 'deadline') return lateness
  const retried = jobHealth(job).certain && tasks.find(({ status }) => status.lastState?.terminated)
  if (!retried) return own ?? lateness
  return about(retried, death({ ...retried, status: { ...retried.status, state: undefined } }))
}

function latenessOf({ spec, status }: Job, tasks: Container[], now: number): Cause | undefined {
  const seconds = spec?.activeDeadlineSeconds
  if (!seconds || !status?.startTime) return undefined
  const changesAt = timeOf(status.startTime) + seconds * 1000 - BEFORE_DEADLINE_MS
  const busy = tasks.find(
    ({ status: { state } }) => state?.running ?? timeOf(state?.terminated?.finishedAt) > changesAt,
  )
  if (!busy) return undefined
  if (now < changesAt) return { cause: 'starting', severity: 'waiting', summary: 'is running', changesAt }
  const summary = `is still running at the Job's deadline of ${seconds}s`
  return about(busy, { cause: 'deadline', severity: 'waiting', summary, log: 'current' })
}
