import { createLogUpdate } from 'log-update'
import type { Colors } from 'picocolors/types.js'
import { systemClock } from '../../base/clock.js'
import { oneLine } from '../../base/escape.js'
import { clip, duration } from '../../base/text.js'
import { describe } from '../../model/objects.js'
import { everyTarget, type TargetReport } from '../../model/report.js'
import type { ProgressView } from '../../report/progress.js'

const FRAME_MS = 120
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'
const MOST_AWAITED = 8

/** What is still awaited, redrawn in place at the foot of a terminal, below the lines that stay. */
export class LiveProgress implements ProgressView {
  readonly #draw: ReturnType<typeof createLogUpdate>
  #latest: () => TargetReport[] = () => []
  #stop = (): void => {}

  /** `safe` makes a text fit to be shown. */
  constructor(
    private readonly terminal: NodeJS.WriteStream,
    private readonly colours: Colors,
    private readonly safe: (text: string) => string,
  ) {
    // Hiding the cursor would install handlers for the very signals that cancel a run.
    this.#draw = createLogUpdate(terminal, { showCursor: true })
    this.#frame(0)
  }

  readonly changed = (latest: () => TargetReport[]): void => void (this.#latest = latest)

  readonly print = (text: string): void => this.#draw.persist(text)

  close(): void {
    this.#stop()
    this.#draw.clear()
  }

  #frame(number: number): void {
    this.#stop = systemClock.after(FRAME_MS, () => this.#frame(number + 1))
    const { colours, terminal } = this
    const all = everyTarget(this.#latest())
    if (all.length === 0) return
    const running = all.filter(({ message }) => !message)
    const failed = all.filter(({ message, result }) => message && result !== 'succeeded')
    const fit = (text: string): string => clip(oneLine(this.safe(text)), (terminal.columns || 80) - 3)
    const spinner = colours.cyan(SPINNER[number % SPINNER.length])
    const room = (terminal.rows || 24) - 3
    const lines = [
      ...failed.slice(0, room).map(({ message }) => `${colours.red('✗')} ${fit(message)}`),
      ...running
        .slice(0, room)
        .flatMap((target) => [
          `${spinner} ${fit(`${describe(target)}  ${duration(target.durationMs)}`)}`,
          ...target.awaiting
            .slice(0, running.length > 1 ? 1 : MOST_AWAITED)
            .map((awaited) => `  ${colours.dim(fit(`waiting for ${awaited}`))}`),
        ]),
    ].slice(0, room)
    if (all.length > 1) lines.push(`${all.length - running.length} of ${all.length} done`)
    this.#draw(lines.join('\n'))
  }
}
