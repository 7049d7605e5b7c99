import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { imagesNamedIn } from '../../edit/image-values.js'
import type { Tips } from '../../edit/tips.js'
import { everyValue } from '../../edit/yaml-nodes.js'
import { imageName, isImage, partsOf, runsImage, sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { describe, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import type { Task } from '../../target/task.js'
import type { LiveImages } from './live-images.js'
import { namesToFind, surveyTargets } from './survey.js'
import type { WrittenTarget } from './written-target.js'

/** One image of one workload that a target renders now. */
export interface Holder {
  /** The target's. */
  label: string
  ref: Ref
  image: string
  keepsData: boolean
  isIgnored: boolean
}

export interface Promotion {
  images: string[]
  /** Each with the reason. */
  leftBehind: string[]
  downgrades: string[]
}

const CLAIMS = ['persistentVolumeClaim', 'volumeClaimTemplates']
const VERSION = /^v?(\d+(?:\.\d+)*)(-(?:alpha|beta|rc|pre)[\w.]*)?(?:-[\w.-]*)?$/

/** The images to take over from the target of `images-from`. `named` are the bare names in `images`. */
export async function imagesToPromote(
  task: Task,
  source: LiveImages,
  named: readonly string[],
  { targets, tips, hasPlaces }: { targets: readonly WrittenTarget[]; tips: Tips; hasPlaces: boolean },
): Promise<ImageOverride[]> {
  const overrideOf = (image: string): ImageOverride => ({ name: imageName(image), image })
  const offered = source.tried.filter(
    (image) => named.length === 0 || named.some((it) => sameName(it, image)),
  )
  const search = { images: offered.map(overrideOf), hasPlaces, isOffer: named.length === 0, warn: task.warn }
  const holders = (await surveyTargets(targets, search, tips)).map(async ({ target, running, wanted }) => {
    const label = describe(target.ref)
    // What cannot be rendered has a place in `write-to` and its image's name in `images`, which is all the consent there is.
    if (!running)
      return wanted.map(({ name }): Holder => ({
        label,
        ref: target.ref,
        image: name,
        keepsData: false,
        isIgnored: false,
      }))
    const objects = (await Promise.all(target.parts.map((part) => part.render(tips)))).flat()
    return objects.flatMap((object) => {
      const ref = { ...refOf(object), namespace: object.metadata.namespace ?? target.namespace }
      const facts = {
        label,
        ref,
        keepsData: keepsData(object),
        isIgnored: matchesAny(task.goal.ignoreResources, ref),
      }
      return uniq(imagesNamedIn(object, namesToFind(search))).map((image) => ({ ...facts, image }))
    })
  })
  const { images, leftBehind, downgrades } = choosePromotion(
    source,
    named,
    (await Promise.all(holders)).flat(),
  )
  source.refuseIfYoung?.(images)
  for (const warning of downgrades) task.warn(warning)
  // With bare names, all that stays behind does so by the user's own choice.
  const say = named.length > 0 ? task.log : task.warn
  if (leftBehind.length > 0) say(`Not promoted from ${source.label}: ${leftBehind.join('; ')}.`)
  return images.map(overrideOf)
}

export function choosePromotion(
  { label, tried, untried }: LiveImages,
  named: readonly string[],
  holders: readonly Holder[],
): Promotion {
  const holdersOf = (image: string): Holder[] => holders.filter((it) => sameName(it.image, image))
  const isNamed = (image: string): boolean => named.some((it) => sameName(it, image))
  for (const name of named) {
    const [image, why] = [...untried].find(([it]) => sameName(it, name)) ?? []
    if (tried.some((it) => sameName(it, name))) continue
    if (image)
      throw new Refusal(
        `"images" names ${name}, but ${image} is not promoted from ${label}: ${why}.`,
        'blocked',
      )
    throw new Refusal(
      `"images" names ${name}, which ${label} does not run. It runs ${joinNames(tried) || 'nothing'}.`,
    )
  }
  const whyLeft = (image: string): string | undefined => {
    if (named.length > 0) return isNamed(image) ? undefined : '"images" does not name it'
    const own = holdersOf(image)
    if (own.length === 0) return 'no target has an image of that name'
    const ignored = own.find(
      (it) => it.isIgnored && (it.keepsData || own.every(({ isIgnored }) => isIgnored)),
    )
    return ignored && `"ignore-resources" leaves ${describe(ignored.ref)} out`
  }
  const images = tried.filter((image) => !whyLeft(image))
  const left = [...tried.map((image) => [image, whyLeft(image)] as const), ...untried]
  const isThere = (image: string): boolean =>
    holdersOf(image).length > 0 && holdersOf(image).every((it) => isImage(image, it.image))
  const leftBehind = left.flatMap(([image, why]) => (why && !isThere(image) ? `${image}, as ${why}` : []))
  if (images.length === 0) {
    const reasons = leftBehind.length > 0 ? ` Not promoted: ${leftBehind.join('; ')}.` : ''
    const here = joinNames(uniq(holders.map(({ image }) => imageName(image)))) || 'none'
    throw new Refusal(`${label} runs none of the images that are deployed here: ${here}.${reasons}`)
  }

  const downgrades = images.flatMap((image) => {
    if (images.some((it) => sameName(it, image) && it !== image))
      throw new Refusal(`${label} has several versions of ${imageName(image)}, and only one can be written.`)
    const moved = holdersOf(image).filter((it) => !isImage(image, it.image))
    if (!isNamed(image)) refuseRisky(image, moved, holdersOf(image))
    const newer = moved.filter((it) => isOlder(image, it.image))
    return newer.map(
      (it) => `${it.label} goes back from ${it.image} to ${image}, the older version that ${label} runs.`,
    )
  })
  return { images, leftBehind, downgrades: uniq(downgrades) }
}

function refuseRisky(image: string, moved: readonly Holder[], all: readonly Holder[]): void {
  const name = imageName(image)
  const stateful = moved.find((it) => it.keepsData)
  if (stateful)
    throw new Refusal(
      `${stateful.label}: ${describe(stateful.ref)} keeps data, so it does not go from ${stateful.image} to ${image} unasked. List what to promote in "images", with or without ${name}, or leave it out with "ignore-resources".`,
      'blocked',
    )
  // Tags such as web-1 and mailer-1 are two programs, and one must not become the other.
  const twin = moved.find((it) =>
    all.some((other) => other.label === it.label && runsImage(other.image, it.image) === false),
  )
  if (twin)
    throw new Refusal(
      `${twin.label} has several versions of ${name}, and all would become ${image}. If that is meant, list ${name} in "images".`,
      'blocked',
    )
}

function keepsData({ kind, spec }: KubeObject): boolean {
  return (
    kind === 'StatefulSet' || [...everyValue(spec)].some(([path]) => CLAIMS.includes(path.at(-1) as string))
  )
}

/** False for tags that are no versions, such as commits. */
function isOlder(image: string, than: string): boolean {
  const [own, other] = [image, than].map((it) => VERSION.exec(partsOf(it).tag ?? ''))
  if (!own || !other) return false
  const compare = (a = '', b = ''): number => a.localeCompare(b, 'en', { numeric: true })
  // A release is newer than its candidates.
  return (compare(own[1], other[1]) || compare(own[2] ?? 'z', other[2] ?? 'z')) < 0
}
