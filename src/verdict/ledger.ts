import { partition } from 'es-toolkit/array'
import type { CheckReport, Proof } from '../model/report.js'
import { holds, isOpen, type Check } from './check.js'
import { NO_MEMORY } from './decide.js'

/** More proved resources than this are one line. */
const MOST_LISTED = 5

/** One target's checks: what its earlier waits proved, and where the present one stands. */
export class Ledger {
  memory = NO_MEMORY
  current: readonly Check[] = []
  #earlier: readonly Check[] = []

  /** Keeps what the present wait has proved, and makes room for the next. */
  turnPage(): void {
    this.#earlier = this.#all.filter(({ is }) => is === 'proved')
    this.current = []
  }

  /** For a verdict that is red. */
  get proved(): Proof {
    return holds('applied', this.#all) ? 'applied' : 'nothing'
  }

  get awaitsPerson(): boolean {
    return this.current.some((check) => isOpen(check) && check.awaitsPerson)
  }

  get report(): CheckReport[] {
    const all = this.#all.filter(({ isUnlisted }) => !isUnlisted)
    const [resources, others] = partition(all, (it) => it.is === 'proved' && it.about !== undefined)
    const listed = (resources.length > MOST_LISTED ? others : all).map((check): CheckReport => ({
      what: check.what,
      is: check.is,
      why: check.is === 'proved' ? undefined : check.why,
    }))
    const tally = { what: `${resources.length} resources are healthy`, is: 'proved' } as const
    return resources.length > MOST_LISTED ? [...listed, tally] : listed
  }

  get #all(): Check[] {
    return [...new Map([...this.#earlier, ...this.current].map((check) => [check.what, check])).values()]
  }
}
