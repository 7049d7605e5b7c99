import { compact, uniqBy } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../base/errors.js'
import { pinned, type Tips } from '../../edit/tips.js'
import { concerns, imageName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { describe } from '../../model/objects.js'
import { BrokenSource } from '../../render/errors.js'
import { idOfTarget, imagesAt, type GitSources } from '../../target/git-sources.js'
import { about } from './plan.js'
import { warnOfUnsearched, type WrittenTarget } from './written-target.js'

export interface Search {
  images: readonly ImageOverride[]
  /** `write-to` names the places. Then an image may stand outside containers, and a target need not be rendered. */
  hasPlaces: boolean
  /** The images are only on offer, so children are searched only if the targets have none of them. */
  isOffer?: boolean
  warn: (message: string) => void
}

/** Which of the images a target has now. */
export interface Survey {
  target: GitSources
  /** The images of each part. Undefined if this run cannot render it. */
  running?: string[][]
  wanted: ImageOverride[]
}

/** The images that are looked for outside containers too. */
export function namesToFind({ images, hasPlaces }: Pick<Search, 'images' | 'hasPlaces'>): string[] {
  return hasPlaces ? images.flatMap(({ name, image }) => [name, imageName(image)]) : []
}

/**
 * Children are searched only for an image that no target has itself. A parent is often named beside one of its
 * children, and a deploy to that child must not reach its siblings.
 */
export async function surveyTargets(
  targets: readonly WrittenTarget[],
  search: Search,
  tips: Tips,
): Promise<Survey[]> {
  const own = await Promise.all(
    targets.flatMap((it) => it.own).map((it) => about(it, survey(it, search, tips))),
  )
  const used = new Set(own.flatMap(({ wanted }) => wanted))
  const images = search.isOffer && used.size > 0 ? [] : search.images.filter((it) => !used.has(it))
  if (images.length === 0) return own

  const children = uniqBy((await Promise.all(targets.map((it) => it.ofChildren()))).flat(), idOfTarget)
  const surveyIfUsed = async (child: GitSources): Promise<Survey | undefined> => {
    const running = await imagesAt(child, tips, namesToFind(search)).catch((error: unknown) =>
      warnOfUnsearched(search, child.ref, error),
    )
    if (!running) return undefined
    const isUsed = images.some((it) => running.flat().some((image) => concerns(it, image)))
    return isUsed
      ? about(child, survey(child, { ...search, images }, tips))
      : { target: child, running, wanted: [] }
  }
  return [...own, ...compact(await Promise.all(children.map(surveyIfUsed)))]
}

async function survey(target: GitSources, search: Search, tips: Tips): Promise<Survey> {
  const homes = await Promise.all(target.homes.map((git) => tips.of(git)))
  const [first] = target.homes
  if (!first) throw new Refusal('it reads no Git repository. Give it a values file in one.')
  if (!homes.some(({ branch }) => branch)) throw pinned(first)

  const running = await imagesAt(target, tips, namesToFind(search)).catch((error: unknown) => {
    if (error instanceof BrokenSource || search.isOffer) throw error
    const why = messageOf(error)
      .replace(/ Set "argocd-server"\.$/, '')
      .replace(/\.?$/, '.')
    if (!search.hasPlaces)
      throw new Refusal(`${why} To commit without a render, name the place in "write-to".`)
    search.warn(`${describe(target.ref)} was not rendered before the push: ${why}`)
    return undefined
  })
  const wanted = search.images.filter((it) => running?.flat().some((image) => concerns(it, image)) ?? true)
  return { target, running, wanted }
}
