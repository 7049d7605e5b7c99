import { count, joinNames } from '../base/text.js'
import { describe, nameAndPlace } from '../model/objects.js'
import { everyTarget, startedOf, type Report, type Result, type TargetReport } from '../model/report.js'
import { placed } from './child-rows.js'

/** More would push the cause out of a status or an annotation. The table of targets has all. */
const MOST_NAMED = 30

/** The step's message, where its targets' results say all. */
export function headline(all: readonly TargetReport[], result: Result): string {
  const targets = startedOf(all)
  const worst = targets.find((target) => target.result === result)
  if (!worst) return 'There was nothing to do.'
  if (all.length === 1) return worst.message
  if (targets.every((it) => it.result === 'succeeded' && it.proved === 'healthy'))
    return `All ${count(targets.length, 'target')} are healthy.`
  const skipped = targets.filter(({ isSkipped }) => isSkipped).length
  const healthy = targets.filter(({ proved }) => proved === 'healthy').length
  if (result === 'succeeded' && skipped > 0 && skipped + healthy === targets.length)
    return healthy === 0
      ? `All ${count(skipped, 'target')} were skipped as unchanged.`
      : `${count(healthy, 'target')} ${healthy > 1 ? 'are' : 'is'} healthy, and ${skipped} ${skipped > 1 ? 'were' : 'was'} skipped as unchanged.`
  if (result === 'succeeded') return `All ${count(targets.length, 'target')} succeeded.`
  const red = targets.filter((target) => target.result !== 'succeeded')
  const which = red.length > 1 ? ` (${namesOf(red, all)})` : ''
  const wave = worst.wave === undefined ? '' : `Wave ${worst.wave}: `
  return `${red.length} of ${all.length} targets did not succeed${which}. ${wave}${placed(describe(worst), worst.message)}`
}

/** What a red step has left unstarted, and what it has taken back of the targets that had succeeded. */
export function aftermath({ targets, waves = [] }: Pick<Report, 'targets' | 'waves'>): string[] {
  const unstarted = waves.filter(({ state }) => state === 'not started').map(({ number }) => number)
  const undone = everyTarget(targets).filter(({ rollback }) => rollback)
  const stuck = undone.filter(({ rollback }) => rollback?.result !== 'succeeded')
  const back = undone.filter((it) => !stuck.includes(it) && it.rollback?.proved !== 'nothing')
  const wasAll = undone.some(({ result }) => result === 'succeeded')
  return [
    unstarted.length === 1 && `Wave ${unstarted[0]} was not started.`,
    unstarted.length > 1 && `Waves ${unstarted[0]} to ${unstarted.at(-1)} were not started.`,
    wasAll && back.length > 0 && `Rolled back: ${count(back.length, 'target')}.`,
    wasAll && stuck.length > 0 && `Not rolled back: ${namesOf(stuck, targets)}.`,
  ].flatMap((sentence) => sentence || [])
}

function namesOf(some: readonly TargetReport[], all: readonly TargetReport[]): string {
  const isAmbiguous = new Set(all.map(nameAndPlace)).size < all.length
  return joinNames(some.map(isAmbiguous ? describe : nameAndPlace), MOST_NAMED)
}
