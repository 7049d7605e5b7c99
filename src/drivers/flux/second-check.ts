import { conditionOf, type Ref } from '../../model/objects.js'
import type { Verdict } from '../../model/report.js'
import type { Task } from '../../target/task.js'
import type { FluxObject } from './objects.js'
import { isUnhealthy, type Phase } from './phase.js'
import type { Requests } from './requests.js'

/**
 * Flux's health check judges a child as it stands, so it fails on one whose fix is still queued.
 * The child's own verdict decides, and if that is green, Flux is asked to check once more.
 */
export class SecondCheck {
  #state: 'unused' | 'awaiting' | 'spent' = 'unused'

  /** `follow` gives the verdicts of those among the resources that are followed as children. */
  constructor(
    private readonly task: Task,
    private readonly requests: Requests,
    private readonly follow: (refs: Ref[]) => Promise<Verdict>[],
  ) {}

  phase(phase: Phase, object: FluxObject, refs: readonly Ref[]): Phase {
    if (phase.is !== 'failed' || !isUnhealthy(object) || this.#state === 'spent') return phase
    if (this.#state === 'unused') {
      const blamed = blamedBy(object, refs)
      const verdicts = this.follow(blamed)
      if (verdicts.length === 0 || verdicts.length < blamed.length) return phase
      this.#state = 'awaiting'
      this.task.wakeup.background(Promise.all(verdicts).then((all) => this.#askAgain(all)))
    }
    return { is: 'working', why: 'its health check failed on children that have yet to be judged' }
  }

  #askAgain(verdicts: readonly Verdict[]): void {
    this.#state = 'spent'
    this.requests.isOwed ||= verdicts.every(({ result }) => result === 'succeeded')
  }
}

/** The resources that a failed health check names, or none if it names any other. */
export function blamedBy(kustomization: FluxObject, refs: readonly Ref[]): Ref[] {
  const message = conditionOf(kustomization, 'Ready')?.message ?? ''
  const names = [...message.matchAll(/(\w+\/[\w.:/-]+) status: '/g)].map(([, name]) => name)
  const blamed = refs.filter(({ kind, namespace, name }) => names.includes(`${kind}/${namespace}/${name}`))
  return blamed.length === names.length ? blamed : []
}
