import type { Clock } from '../base/clock.js'
import { clip, duration, joinNames } from '../base/text.js'
import { describe, keyOf } from '../model/objects.js'
import { everyTarget, type ResourceReport, type TargetReport } from '../model/report.js'
import { gistOf, Said } from './causes.js'
import { urgencyOf } from './markdown.js'

const SAMPLE_MS = 200
const HEARTBEAT_MS = 15_000
/** A state that passes in less than this is not worth a line. */
const LINGER_MS = 1_000
const MOST_LINES_AT_ONCE = 50

interface Shown {
  rows: Map<string, string>
  resources?: ResourceReport[]
  awaiting?: { text: string; since: number; saidAt?: number }
  hasEnded?: boolean
}

/** Shows a run while it lasts. */
export interface ProgressView {
  readonly changed: (latest: () => TargetReport[]) => void
  close(): void
}

/** The live log: a line when a resource changes, and a heartbeat that names what is awaited. */
export class ProgressLog implements ProgressView {
  readonly #shown = new Map<string, Shown>()
  readonly #said = new Said()
  /** The target that first showed each trouble. */
  readonly #firstTo = new Map<string, Shown>()
  #latest: () => TargetReport[] = () => []
  #next?: { at: number; cancel: () => void }
  #isClosed = false

  constructor(
    private readonly clock: Clock,
    private readonly log: (line: string) => void,
  ) {}

  readonly changed = (latest: () => TargetReport[]): void => {
    this.#latest = latest
    this.#sampleIn(SAMPLE_MS)
  }

  close(): void {
    this.#isClosed = true
    this.#next?.cancel()
    this.#sample()
  }

  #sampleIn(ms: number): void {
    const at = this.clock.now() + ms
    if (this.#isClosed || (this.#next && this.#next.at <= at)) return
    this.#next?.cancel()
    this.#next = { at, cancel: this.clock.after(ms, () => this.#sample()) }
  }

  #sample(): void {
    this.#next = undefined
    const all = everyTarget(this.#latest())
    const rollbacks = new Set(all.map(({ rollback }) => rollback))
    for (const target of all) {
      // A rollback has its target's name.
      const key = `${describe(target)} ${rollbacks.has(target)}`
      const shown = this.#shown.get(key) ?? { rows: new Map<string, string>() }
      this.#shown.set(key, shown)
      if (shown.hasEnded) continue
      this.#showRows(target, shown)
      shown.hasEnded = target.message !== ''
      if (!shown.hasEnded) this.#showAwaited(target, shown)
      else if (all.length > 1)
        this.log(
          `${target.result}: ${this.#said.isNew(target.message) ? target.message : `${describe(target)}, as above`}`,
        )
    }
    this.#sampleIn(LINGER_MS)
  }

  #showRows(target: TargetReport, shown: Shown): void {
    if (shown.resources === target.resources) return
    shown.resources = target.resources
    const lines = target.resources.flatMap((row) => {
      const key = `${keyOf(row)} ${row.hook}`
      const isPending =
        !target.message && (row.action === 'unknown' || row.action === 'skipped') && urgencyOf(row) > 1
      const state = [row.action !== 'unknown' && row.action, row.health].filter(Boolean).join(', ')
      const notes = [row.hook && `${row.hook} hook`, row.wave && `wave ${row.wave}`]
        .filter(Boolean)
        .join(', ')
      const message =
        row.message && (row.diagnosis || urgencyOf(row) === 0) && !this.#isFirst(shown, row.message)
          ? 'as above'
          : row.message
      const line = `  ${describe(row)}${notes && ` (${notes})`}: ${state}${message ? ` - ${message}` : ''}`
      if (!state && !row.message) return []
      if (isPending || shown.rows.get(key) === line || (urgencyOf(row) === 4 && !shown.rows.has(key)))
        return []
      shown.rows.set(key, line)
      return [{ line, urgency: urgencyOf(row) }]
    })
    for (const { line } of lines.sort((a, b) => a.urgency - b.urgency).slice(0, MOST_LINES_AT_ONCE))
      this.log(line)
    if (lines.length > MOST_LINES_AT_ONCE) this.log(`  and ${lines.length - MOST_LINES_AT_ONCE} more`)
  }

  #isFirst(shown: Shown, trouble: string): boolean {
    const first = this.#firstTo.get(gistOf(trouble)) ?? shown
    this.#firstTo.set(gistOf(trouble), first)
    this.#said.isNew(trouble)
    return first === shown
  }

  #showAwaited(target: TargetReport, shown: Shown): void {
    const now = this.clock.now()
    // A trouble that another target has shown is not spelt out again.
    const told = (awaited: string): string => {
      const [, subject, trouble = ''] = /^(.*?) \((?:\w+: )?(.*)\)$/s.exec(awaited) ?? []
      const first = this.#firstTo.get(gistOf(trouble))
      return first && first !== shown ? `${subject} (as above)` : clip(awaited, 2_000)
    }
    const text = joinNames(target.awaiting.map(told))
    if (shown.awaiting?.text !== text) shown.awaiting = { text, since: now }
    const { since, saidAt } = shown.awaiting
    if (!text || now < (saidAt === undefined ? since + LINGER_MS : saidAt + HEARTBEAT_MS)) return
    shown.awaiting.saidAt = now
    this.log(`${describe(target)}: after ${duration(target.durationMs)}, waiting for ${text}`)
  }
}
