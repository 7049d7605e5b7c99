import { uniq } from 'es-toolkit/array'
import { didYouMean, joinNames } from '../base/text.js'
import { runsPods } from '../health/diagnosis/troubles.js'
import type { Finding } from '../health/survey.js'
import { lastAppliedTo } from '../model/fields.js'
import { imagesOf, isImage, runsImage, sameName } from '../model/images.js'
import { describe } from '../model/objects.js'
import { failing, pending, proved, refuted, unprovable, type Check, type Gate } from './check.js'

/** A resource, with the images of its manifest wherever `runsImage` needs them and they can be known. */
export type ImageFinding = Finding & { declared?: readonly string[] }

export interface ImagesSeen {
  expected: readonly string[]
  /** The resources of all targets. Undefined until each has applied its revision. */
  findings?: readonly ImageFinding[]
  /** Every target has succeeded, and no more will come. */
  isOver: boolean
  /** A selector may match more targets once these are through. */
  mayGrow: boolean
  /** Some targets are left out, and an image may be theirs alone. */
  isPartial?: boolean
}

/** Flux says that it has applied a revision in one write, and what that holds in the next. */
const INVENTORY_MS = 2_000

/** Each expected image runs in a healthy workload of some target, and no other tag of it runs in any. */
export const imagesRunning: Gate<ImagesSeen> = (seen) => seen.expected.map((image) => checkOf(image, seen))

/** The other tags of expected images that a workload runs. */
export function straysIn(
  { images = [], pods, health, declared }: ImageFinding,
  expected: readonly string[],
): string[] {
  if (!health || pods === 'none' || pods === 'ended') return []
  return images.filter(
    (it) =>
      expected.some((image) => sameName(image, it)) &&
      expected.every((image) => runsImage(image, it, declared) === false),
  )
}

/** For one target's last look, after `imagesRunning` has held for all of them. */
export const imagesKept: Gate<{ expected: readonly string[]; findings: readonly ImageFinding[] }> = ({
  expected,
  findings,
}) =>
  expected.flatMap((image) => {
    const stray = strayOf(image, expected, findings)
    return stray ? refuted(`it has kept ${image}`, stray.why, { about: stray.about }) : []
  })

/** Adds `declared` to the findings that need it. `ofTarget` may have to render, so it is asked only then. */
export async function withDeclaredImages(
  findings: readonly Finding[],
  expected: readonly string[],
  ofTarget: () => Promise<readonly string[] | undefined>,
): Promise<ImageFinding[]> {
  const complete = async (finding: Finding): Promise<ImageFinding> => {
    const inDoubt = expected.filter((image) =>
      finding.images?.some((it) => runsImage(image, it) === undefined),
    )
    if (inDoubt.length === 0) return finding
    const manifest = finding.object && lastAppliedTo(finding.object)
    const recorded = manifest ? imagesOf(manifest) : []
    // The last-applied annotation goes stale after a switch to server-side apply, and then has earlier tags.
    const isCurrent = inDoubt.every((image) => recorded.some((it) => runsImage(image, it) !== false))
    return { ...finding, declared: isCurrent ? recorded : await ofTarget() }
  }
  return Promise.all(findings.map(complete))
}

export function whyDigestIsInDoubt(subject: string, image: string): string {
  return `${subject} has ${image} with a digest, and its manifest cannot be seen to tell whether admission added that or it is an old one.`
}

function strayOf(
  image: string,
  expected: readonly string[],
  findings: readonly ImageFinding[],
): { about: string; why: string } | undefined {
  for (const finding of findings) {
    const stray = straysIn(finding, expected).find((it) => sameName(image, it))
    const why = `its revision is applied, and gives it ${stray}, but "expect-images" names ${image}.`
    if (stray) return { about: describe(finding.ref), why }
  }
  return undefined
}

function checkOf(image: string, { expected, findings, isOver, mayGrow, isPartial }: ImagesSeen): Check {
  const what = `${image} is running, and no other tag of it`
  const open = pending(what, `${image} to run`)
  if (!findings || findings.some(({ is, health }) => is === 'awaited' && !health)) return open
  const red = (about: string, why: string): Check =>
    failing(what, why, { about, patienceMs: isOver ? 0 : INVENTORY_MS })

  const stray = strayOf(image, expected, findings)
  if (stray) return red(stray.about, stray.why)
  if (isPartial) return isOver ? proved(`no other tag than ${image} is running`) : open
  const runs = ({ images = [], declared }: ImageFinding): (boolean | undefined)[] =>
    images.map((it) => runsImage(image, it, declared))
  const holders = findings.filter((it) => it.health && runs(it).some((answer) => answer !== false))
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
  const pinned = running.find((it) => runs(it).includes(undefined))
  if (pinned) return unproved(whyDigestIsInDoubt(describe(pinned.ref), image), 'Name the digest too.')
  const mixed = running.find(({ pods }) => pods === 'mixed')
  if (mixed)
    return unproved(
      `${describe(mixed.ref)} has ${image}, but keeps pods of an earlier spec.`,
      'Delete them, or lower its partition.',
    )
  return running.some(({ health, isPaused }) => health === 'healthy' || isPaused)
    ? proved(what, { proves: [`image ${image}`] })
    : red('"expect-images"', `no workload that has ${image} is healthy.`)
}

function absence(image: string, [idle]: readonly Finding[], findings: readonly Finding[]): string {
  if (idle) return `only ${describe(idle.ref)} has ${image}, and it has no pods.`
  const others = uniq(findings.flatMap(({ images = [] }) => images))
  const instead = others.length > 0 ? ` They have ${joinNames(others)}.` : ''
  return `no workload of the targets runs ${image}.${didYouMean(image, others) || instead}`
}

interface WrittenImagesSeen {
  label: string
  images: readonly string[]
  running: readonly string[]
  /** What Git renders now, for an image that no workload shows, such as a hook's or a custom kind's, or that has a digest beside its tag. Undefined if it cannot be rendered. */
  declared?: readonly string[]
}

/** The images that `write-back` has set for one target run in it. */
export const imagesLive: Gate<WrittenImagesSeen> = ({ label, images, running, declared }) =>
  images.flatMap((image) => {
    const what = `${label} runs ${image}`
    const versions = running.filter((it) => sameName(it, image))
    if (versions.some((it) => runsImage(image, it, declared))) return proved(what)
    if (versions.some((it) => runsImage(image, it, declared) === undefined))
      return refuted(what, whyDigestIsInDoubt(label, image), { result: 'unknown' })
    const isDeclared = (it: string): boolean =>
      declared?.some((other) => runsImage(other, it, declared)) ?? false
    if (declared?.some((it) => isImage(image, it)) && versions.every(isDeclared)) return []
    if (versions.length === 0 && !declared)
      return refuted(what, `${label} was not rendered, and nothing shows that it runs ${image}.`, {
        result: 'unknown',
      })
    const instead = joinNames(versions.length > 0 ? versions : running) || 'no image'
    return refuted(
      what,
      `${label} runs ${instead} and not ${image}: something else sets that image, or a later commit has.`,
    )
  })
