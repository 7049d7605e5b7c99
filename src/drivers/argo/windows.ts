import { Cron } from 'croner'
import { attempt } from 'es-toolkit/util'
import parseDuration from 'parse-duration'
import picomatch from 'picomatch'
import { Refusal } from '../../base/errors.js'
import type { Application } from './application.js'

// https://argo-cd.readthedocs.io/en/stable/user-guide/sync_windows/

export interface SyncWindow {
  kind?: string
  schedule?: string
  duration?: string
  timeZone?: string
  manualSync?: boolean
  andOperator?: boolean
  applications?: string[]
  namespaces?: string[]
  clusters?: string[]
}

/** The windows that apply to an Application, and those of them that are on now. */
export interface SyncWindows {
  assigned: SyncWindow[]
  active: SyncWindow[]
}

/** The windows that keep auto-sync from acting now. A manual sync passes if each of them has `manualSync`. */
export function closedAmong({ assigned, active }: SyncWindows): SyncWindow[] {
  const denying = active.filter(({ kind }) => kind === 'deny')
  if (denying.length > 0) return denying
  return active.some(({ kind }) => kind === 'allow') ? [] : assigned.filter(({ kind }) => kind === 'allow')
}

export function windowsAt(now: number, app: Application, all: readonly SyncWindow[]): SyncWindows {
  const assigned = all.filter((window) => appliesTo(app, window))
  return { assigned, active: assigned.filter((window) => isActive(window, now)) }
}

function appliesTo({ metadata, spec: { destination } }: Application, window: SyncWindow): boolean {
  const selectors = [
    [window.applications, [metadata.name]],
    [window.namespaces, [destination.namespace]],
    [window.clusters, [destination.name, destination.server]],
  ] as const
  const matches = (name: string | undefined, pattern: string): boolean =>
    pattern === '*' || picomatch.isMatch(name ?? '', pattern, { bash: true, dot: true })
  const answers = selectors.flatMap(([patterns = [], names]) =>
    patterns.length > 0 ? patterns.some((pattern) => names.some((name) => matches(name, pattern))) : [],
  )
  return answers.includes(true) && !(window.andOperator && answers.includes(false))
}

function isActive({ schedule = '', duration = '', timeZone }: SyncWindow, now: number): boolean {
  const since = new Date(now - (parseDuration(duration) ?? 0))
  const options = { timezone: timeZone || 'UTC', sloppyRanges: true }
  const [error, start] = attempt(() => new Cron(schedule.replaceAll('?', '*'), options).nextRun(since))
  if (error)
    throw new Refusal(
      `the sync window at "${schedule}" in ${options.timezone} cannot be read. Correct it in its project.`,
    )

  return start !== null && start.getTime() <= now
}
