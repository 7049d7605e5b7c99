import { uniq } from 'es-toolkit/array'
import { didYouMean, joinNames } from '../base/text.js'
import { runsPods } from '../health/diagnosis/troubles.js'
import type { Finding } from '../health/survey.js'
import { isImage, sameName } from '../model/images.js'
import { describe } from '../model/objects.js'
import { failing, pending, proved, unprovable, type Check, type Gate } from './check.js'

export interface ImagesSeen {
  expected: readonly string[]
  /** The resources of all targets. Undefined until each has applied its revision. */
  findings?: readonly Finding[]
  /** Every target has succeeded, and no more will come. */
  isOver: boolean
  /** A selector may match more targets once these are through. */
  mayGrow: boolean
}

/** Flux says that it has applied a revision in one write, and what that holds in the next. */
const INVENTORY_MS = 2_000

/** Each expected image runs in a healthy workload of some target, and no other tag of it runs in any. */
export const imagesRunning: Gate<ImagesSeen> = (seen) => seen.expected.map((image) => checkOf(image, seen))

/** The other tags of expected images that a workload runs. */
export function straysIn({ images = [], pods, health }: Finding, expected: readonly string[]): string[] {
  if (!health || pods === 'none' || pods === 'ended') return []
  return images.filter(
    (it) => expected.some((image) => sameName(image, it)) && !expected.some((image) => isImage(image, it)),
  )
}

function checkOf(image: string, { expected, findings, isOver, mayGrow }: ImagesSeen): Check {
  const what = `${image} is running, and no other tag of it`
  const open = pending(what, `${image} to run`)
  if (!findings || findings.some(({ is, health }) => is === 'awaited' && !health)) return open
  const red = (about: string, why: string): Check =>
    failing(what, why, { about, patienceMs: isOver ? 0 : INVENTORY_MS })

  for (const finding of findings) {
    const stray = straysIn(finding, expected).find((it) => sameName(image, it))
    if (stray)
      return red(
        describe(finding.ref),
        `its revision is applied, and gives it ${stray}, but "expect-images" names ${image}.`,
      )
  }
  const holders = findings.filter(({ health, images }) => health && images?.some((it) => isImage(image, it)))
  const running = holders.filter(({ pods }) => pods !== 'none')
  const hidden = findings.filter(
    ({ is, ref }) => is === 'unreadable' && (runsPods(ref) || running.length === 0),
  )
  if (running.length === 0 && hidden.length === 0 && (isOver || !mayGrow))
    return red('"expect-images"', absence(image, holders, findings))
  if (!isOver) return open

  const unproved = (why: string, remedy: string): Check => ({
    ...unprovable(what, why, remedy),
    about: '"expect-images"',
  })
  if (hidden.length > 0)
    return unproved(
      `nothing shows which images run in ${joinNames(hidden.map(({ ref }) => describe(ref)))}.`,
      'That takes access to read them. "ignore-resources" leaves them out.',
    )
  const mixed = running.find(({ pods }) => pods === 'mixed')
  if (mixed)
    return unproved(
      `${describe(mixed.ref)} has ${image}, but keeps pods of an earlier spec.`,
      'Delete them, or lower its partition.',
    )
  return running.some(({ health }) => health === 'healthy')
    ? proved(what)
    : red('"expect-images"', `no workload that has ${image} is healthy.`)
}

function absence(image: string, [idle]: readonly Finding[], findings: readonly Finding[]): string {
  if (idle) return `only ${describe(idle.ref)} has ${image}, and it has no pods.`
  const others = uniq(findings.flatMap(({ images = [] }) => images))
  const instead = others.length > 0 ? ` They have ${joinNames(others)}.` : ''
  return `no workload of the targets runs ${image}.${didYouMean(image, others) || instead}`
}
