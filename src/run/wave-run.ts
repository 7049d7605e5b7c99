import { compact, uniq } from 'es-toolkit/array'
import { pick } from 'es-toolkit/object'
import type { Clock } from '../base/clock.js'
import type { Goal } from '../model/goal.js'
import { describe, type Ref } from '../model/objects.js'
import { worstOf, type TargetReport, type WaveReport } from '../model/report.js'
import type { Wave } from '../model/waves.js'
import type { Work } from '../target/task.js'
import type { TargetRun } from './target-run.js'

/** One target of a plan. */
export interface Planned {
  ref: Ref
  work: Work
  goal: Goal
  /** Absent in a plan of one wave that nobody has named. */
  wave?: Wave
}

const ONLY_WAVE: Wave = { number: 1, bake: 0, budget: { tolerate: 0 } }

/** One wave from before its start to its end. */
export class WaveRun {
  readonly targets: TargetRun[] = []
  #state: WaveReport['state'] = 'not started'
  #startedAt?: number
  #endedAt?: number

  private constructor(
    readonly wave: Wave,
    readonly planned: readonly Planned[],
    private readonly clock: Clock,
  ) {}

  /** In their order, and at least one. */
  static of(found: readonly Planned[], clock: Clock): WaveRun[] {
    const waves = found.length > 0 ? uniq(found.map(({ wave = ONLY_WAVE }) => wave)) : [ONLY_WAVE]
    const ownOf = (own: Wave): Planned[] => found.filter(({ wave = ONLY_WAVE }) => wave === own)
    return waves.map((wave) => new WaveRun(wave, ownOf(wave), clock))
  }

  /** Whether the input `waves` has it. */
  get isNamed(): boolean {
    return this.wave !== ONLY_WAVE
  }

  get hasStarted(): boolean {
    return this.#startedAt !== undefined
  }

  enter(state: Exclude<WaveReport['state'], 'not started'>): void {
    this.#state = state
    this.#startedAt ??= this.clock.now()
    if (state === 'ended') this.#endedAt ??= this.clock.now()
  }

  targetReports(): TargetReport[] {
    const wave = this.isNamed ? { wave: this.wave.number } : {}
    if (this.hasStarted) return this.targets.map((target) => ({ ...target.report(), ...wave }))
    return this.planned.map(({ ref }) => ({
      ...pick(ref, ['kind', 'namespace', 'name', 'place']),
      ...wave,
      isUnstarted: true,
      result: 'cancelled',
      message: `${describe(ref)}: wave ${this.wave.number} was not started.`,
      proved: 'nothing',
      changed: false,
      durationMs: 0,
      resources: [],
      awaiting: [],
      children: [],
    }))
  }

  report(): WaveReport {
    const targets = this.targetReports()
    const now = this.clock.now()
    return {
      number: this.wave.number,
      state: this.#state,
      result: this.#state === 'ended' ? worstOf(targets.map(({ result }) => result)) : undefined,
      targets: targets.map(describe),
      commits: uniq(compact(targets.flatMap(({ commits = [] }) => commits.map(({ commit }) => commit)))),
      bakeMs: this.wave.bake,
      durationMs: (this.#endedAt ?? now) - (this.#startedAt ?? now),
    }
  }
}
