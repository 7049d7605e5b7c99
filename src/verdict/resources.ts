import { uniqBy } from 'es-toolkit/array'
import type { Survey } from '../health/survey.js'
import { describe } from '../model/objects.js'
import { failing, pending, proved, refuted, unprovable, type Check, type Gate } from './check.js'

const isHealthy = (about: string): string => `${about} is healthy`

export function isAboutHealth({ what, about }: Check): boolean {
  return about !== undefined && what === isHealthy(about)
}

/** One check for each resource that has a health. */
export const resourcesHealthy: Gate<{ survey: Survey }> = (seen) =>
  [eachHealthy, allSoaked, canariesSeen].flatMap((gate) => gate(seen))

/** A soak that can be watched is part of a workload's health. */
const allSoaked: Gate<{ survey: Survey }> = ({ survey }) => {
  const [first] = survey.all.flatMap(({ unsoaked }) => unsoaked ?? [])
  if (!first) return []
  if (first.isRequired) return [unsoakable(first.needs)]
  const warning = `Containers without a readiness probe were not soaked, so one that dies at once would pass. That takes ${first.needs}.`
  return [proved('no soak is required', { warning })]
}

/** One check for each thing that kept the step from seeing a canary, however many workloads it is true of. */
const canariesSeen: Gate<{ survey: Survey }> = ({ survey }) => {
  const spots = survey.all.flatMap(({ ref, blindSpot }) => (blindSpot ? { ...blindSpot, ref } : []))
  return uniqBy(spots, ({ why, needs }) => why + needs).map(({ ref, why, needs, weight }) => {
    const [about, remedy] = [describe(ref), `That takes ${needs}.`]
    if (weight === 'unknown') return { ...unprovable(`${about} is promoted`, `${why}.`, remedy), about }
    const warning = weight === 'warning' ? `${about}: ${why}. ${remedy}` : undefined
    return proved(`${about} is judged by what could be read: ${why}`, { warning })
  })
}

/** For resources on whose health the rest of a deploy waits, so that a pause leaves that rest undone. */
export function nonePaused(survey: Survey, rest: string): Check[] {
  return survey.all.flatMap(({ ref, isPaused }) => {
    const why = `it stands at a planned pause, but ${rest}, so "wait: paused" cannot be met.`
    return isPaused
      ? refuted(`${describe(ref)} holds nothing up`, why, { about: describe(ref), result: 'blocked' })
      : []
  })
}

export function unsoakable(needs: string): Check {
  return unprovable(
    'its pods have passed the soak',
    'its pods cannot be watched for the "soak".',
    `That takes ${needs}.`,
  )
}

const eachHealthy: Gate<{ survey: Survey }> = ({ survey }) =>
  survey.all.flatMap(({ ref, is, health, message = '', needsPerson, isPaused }): Check | [] => {
    if (is === 'unreadable' || is === 'ignored' || (is === 'fine' && !health)) return []
    const about = describe(ref)
    const what = isHealthy(about)
    if (isPaused) return proved(`${about} stands at a planned pause`, { about, isPause: true })
    if (is === 'fine') return proved(what, { about })
    const awaited = `${about} (${health ?? 'unread'}${message && `: ${message}`})`
    if (is === 'awaited' || is === 'retrying')
      return pending(what, awaited, { about, why: message, isRetrying: is === 'retrying' })
    if (is === 'blocked') return refuted(what, message, { about, awaited, result: 'blocked' })
    // A silent watch must not cause a failure.
    const confirm = { name: 'read the failing resources', send: survey.recheck }
    return failing(what, message, {
      about,
      awaited,
      confirm,
      result: needsPerson ? 'blocked' : 'failed',
      patienceMs: is === 'failed' ? 0 : undefined,
    })
  })
