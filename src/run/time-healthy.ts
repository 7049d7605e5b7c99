import { FINISHED, lifetime } from '../base/lifetime.js'
import { Wakeup } from '../base/wakeup.js'
import { healthySince } from '../health/healthy-since.js'
import type { Finding } from '../health/survey.js'
import type { Task } from '../target/task.js'

export interface DatedWorkload {
  finding: Finding
  /** Undefined if nothing dates it. */
  since: number | undefined
}

/** Since when each of the task's target's workloads has been healthy, by the cluster's timestamps. */
export async function datedWorkloads(task: Task, findings: readonly Finding[]): Promise<DatedWorkload[]> {
  const workloads = findings.filter(({ images = [], is }) => images.length > 0 && is !== 'ignored')
  const unread = findings.filter(({ is, health }) => is === 'unreadable' && health)
  const reader =
    workloads.length > 0 ? (await (await task.drivers.for(task.target)).read(task))?.reader : undefined
  const life = lifetime(task.signal)
  const wakeup = new Wakeup(task.clock, life.signal)
  const dating = workloads.map(async (finding) => ({
    finding,
    since: await healthySince(finding, reader, wakeup),
  }))
  const dated = await Promise.all(dating).finally(() => life.abort(FINISHED))
  return [...dated, ...unread.map((finding) => ({ finding, since: undefined }))]
}

/** The latest of these times. Undefined if any is unknown. */
export function sinceAll(times: readonly (number | undefined)[]): number | undefined {
  return times.includes(undefined) ? undefined : Math.max(0, ...(times as number[]))
}
