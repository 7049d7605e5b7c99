import { joinNames } from '../base/text.js'
import { describe } from '../model/objects.js'
import { describeSuspension, everyTarget, type Report } from '../model/report.js'

const MOST_OVERRIDES = 10

/** A sentence for each thing that keeps a target from following Git. `show` makes a value safe for the view. */
export function standingNotes({ targets }: Report, show: (text: string) => string): string[] {
  const notes = everyTarget(targets).flatMap(({ suspension, overrides = [], rollback, ...target }) => {
    // Its rollback tells how things stand now.
    if (rollback) return []
    const name = show(describe(target))
    return [
      suspension && `${name} is suspended${describeSuspension(suspension, show)}.`,
      overrides.length > 0 &&
        `${name} has overrides that outrank Git: ${joinNames(overrides.map(show), MOST_OVERRIDES)}.`,
    ].flatMap((note) => note || [])
  })
  return [...new Set(notes)]
}
