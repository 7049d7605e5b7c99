import { difference, uniq } from 'es-toolkit/array'
import { isFailure, type Verdict } from '../model/report.js'
import { isSameRun } from '../model/revisions.js'
import type { OnRed } from '../model/waves.js'
import type { UndoTerms } from '../target/task.js'
import type { JointOutcome } from './joint-goal.js'
import type { Services } from './run.js'
import type { TargetRun } from './target-run.js'
import type { WaveRun } from './wave-run.js'

/** Counts the red targets against their waves' budgets, and has taken back what `rollback-on-failure` asks for. */
export class Failures {
  /** More targets are red than a budget tolerates, so no further wave starts. */
  hasStopped = false
  readonly stopped: Promise<void>
  #stop!: () => void
  /** Those that were red while the step went on. */
  #tolerated: TargetRun[] = []

  constructor(
    private readonly waves: readonly WaveRun[],
    private readonly onRed: OnRed,
    private readonly services: Pick<Services, 'origin' | 'log' | 'cancelled'>,
    private readonly onStop: () => void,
  ) {
    this.stopped = new Promise((resolve) => (this.#stop = resolve))
  }

  get undoes(): boolean {
    return this.onRed !== 'stop'
  }

  /** A failure that stops the step waits for its wave's turn, if all waves are to be taken back. */
  readonly note = (): UndoTerms | 'later' | undefined => {
    if (!this.hasStopped && this.#isOverBudget()) {
      this.hasStopped = true
      this.#stop()
      this.onStop()
    }
    if (!this.hasStopped) this.#tolerated = this.#red
    if (this.onRed === 'stop') return undefined
    return this.onRed === 'undo-all' && this.hasStopped ? 'later' : this.#terms(false)
  }

  /** Not for failures that were tolerated, nor for a step that is only blocked: a new run would carry that on. */
  async undoAllIfDue(outcome: JointOutcome, red: Verdict | undefined): Promise<void> {
    if (this.onRed !== 'undo-all') return
    const causes = [
      red,
      outcome.is === 'tried' ? outcome.verification : undefined,
      ...difference(this.#red, this.#tolerated).map((it) => it.red),
    ]
    if (!causes.some((it) => it && isFailure(it.result))) return
    const terms = this.#terms(true)
    for (const { targets, wave, isNamed } of this.waves.toReversed()) {
      if (targets.length === 0 || this.services.cancelled.aborted) continue
      this.services.log(`Rolling back ${isNamed ? `wave ${wave.number}` : 'all targets'}.`)
      await Promise.all(uniq(targets.flatMap(({ family }) => family)).map((it) => it.undo(terms)))
    }
  }

  get #targets(): TargetRun[] {
    return this.waves.flatMap(({ targets }) => targets)
  }

  get #red(): TargetRun[] {
    return this.#targets.flatMap(({ family }) => family).filter(({ red }) => red)
  }

  #isOverBudget(): boolean {
    return uniq(this.waves.map(({ wave }) => wave.budget)).some((budget) => {
      const own = this.waves.flatMap(({ wave, targets }) => (wave.budget === budget ? targets : []))
      return own.filter(({ hasRed }) => hasRed).length > budget.tolerate
    })
  }

  /** Only an earlier attempt of this run is known to have made the same change. Any other deploy may be months old. */
  #terms(withWave: boolean): UndoTerms {
    const mayResume = this.onRed === 'undo-all' || this.waves.some(({ isNamed }) => isNamed)
    return { withWave, mayResume, resumes: (runUrl) => mayResume && isSameRun(runUrl, this.services.origin) }
  }
}
