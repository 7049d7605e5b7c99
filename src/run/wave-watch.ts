import { duration } from '../base/text.js'
import { isOpen, pending, proved, type Check } from '../verdict/check.js'
import { inTurn, type Provable, type Stage, type Wait } from '../verdict/prove.js'

const HELD = pending('the later waves have ended', 'the later waves', { isUnlisted: true })

/** Keeps a target's proof going from when it is ready until the last wave has ended, and times its bake. */
export class WaveWatch {
  /** At its last look, it was proved and had baked. */
  isSteady: boolean
  /** At its last look, something was failing, though not yet for as long as `grace`. */
  isFailing = false
  #hasBaked: boolean
  #isReleased = false
  #isClosed = false
  #needsReread = false
  #askers: (() => void)[] = []
  #healthySince?: number
  /** Since when it has been unsettled, though not failing. */
  #pausedAt?: number

  constructor(
    private readonly wait: Wait,
    private readonly bake: number,
  ) {
    this.isSteady = this.#hasBaked = bake === 0
  }

  /** `healthySince` is the start of its bake, if that was before now. */
  stageOver(stages: readonly Stage[], provable: Pick<Provable, 'reread'>, healthySince?: number): Stage {
    this.#healthySince = healthySince
    return async () => {
      // Only a look that began after a question can answer it.
      const asked = this.#askers.length
      const needsReread = this.#needsReread
      this.#needsReread = false
      if (needsReread) await provable.reread()
      const checks = await inTurn(stages)
      this.isFailing = checks.some((it) => it.is === 'failing' || (it.is === 'pending' && it.isRetrying))
      if (this.isFailing) this.#healthySince = undefined
      const isProved = checks.every(({ is }) => is === 'proved')
      if (!isProved) this.#pausedAt ??= this.wait.clock.now()
      const baking = isProved ? this.#baking() : []
      this.isSteady = isProved && this.#hasBaked
      if (this.isSteady) for (const answer of this.#askers.splice(0, asked)) answer()
      if (this.#isReleased) return [...checks, ...baking.filter((it) => !isOpen(it))]
      return isProved ? [...checks, ...baking, HELD] : checks
    }
  }

  /** Resolves after the next look that finds it steady. With `reread`, that look takes nothing from a watch. */
  confirm(reread: boolean): Promise<void> {
    if (this.#isClosed) return Promise.resolve()
    this.#needsReread ||= reread
    const answered = new Promise<void>((resolve) => this.#askers.push(resolve))
    this.wait.wakeup.ring()
    return answered
  }

  /** Lets the proof end with its next look. */
  release(): void {
    this.#isReleased = true
    this.wait.wakeup.ring()
  }

  /** No further look will come, so nobody is to wait for one. */
  close(): void {
    this.#isClosed = true
    for (const answer of this.#askers.splice(0)) answer()
  }

  /** A failure starts the bake again. What only awaits a pod, as after a scale-up, stops its clock. */
  #baking(): Check[] {
    const { bake, wait } = this
    if (bake === 0) return []
    const what = `it has stayed healthy for ${duration(bake)}`
    const now = wait.clock.now()
    const paused = now - (this.#pausedAt ?? now)
    this.#healthySince = this.#healthySince === undefined ? now : this.#healthySince + paused
    this.#pausedAt = undefined
    this.#hasBaked ||= wait.wakeup.reached(this.#healthySince + bake)
    return [this.#hasBaked ? proved(what) : pending(what, `its bake of ${duration(bake)} to end`)]
  }
}
