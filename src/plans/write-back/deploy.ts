import { compact, difference, uniq, uniqBy } from 'es-toolkit/array'
import { messageOf, Refusal, Verbatim } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Branch } from '../../clients/git/repository.js'
import { givenEdit } from '../../edit/given-place.js'
import { Outranked } from '../../edit/helm-values.js'
import { pinned, type Tips } from '../../edit/tips.js'
import { applyEdit, readValue } from '../../edit/yaml-edit.js'
import { imageName, isImage, sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { describe, keyOf } from '../../model/objects.js'
import { spellPlace, type Place } from '../../model/places.js'
import { BrokenSource } from '../../render/errors.js'
import { imagesAt, type GitSources, type LocatedEdit } from '../../target/git-sources.js'
import { commitOn, type Draft } from './draft.js'
import { deployMessage, type Change, type Wording } from './message.js'
import { about, type CommitPlan } from './plan.js'
import { warnOfUnsearched, type WrittenTarget } from './written-target.js'

export interface ImageOrder extends Wording {
  images: readonly ImageOverride[]
  /** The target whose images these are. Only those that a target uses too then count. */
  promotedFrom?: string
  places: readonly Place[]
  warn: (message: string) => void
}

interface Survey {
  target: GitSources
  /** The images of each part. Undefined if this run cannot render it. */
  running?: string[][]
  wanted: ImageOverride[]
  edits: LocatedEdit[]
}

/** The commits that give the targets their images. They are rendered, and not yet pushed. */
export async function planDeploy(
  targets: readonly WrittenTarget[],
  order: ImageOrder,
  tips: Tips,
): Promise<CommitPlan> {
  const own = await Promise.all(
    targets.flatMap((it) => it.own).map((it) => about(it, survey(it, order, tips))),
  )
  const surveys = [...own, ...(await surveyChildren(targets, own, order, tips))]
  refuseIdle(surveys, order)
  const branches = uniq(compact(surveys.flatMap(({ edits }) => edits.map(({ files }) => files.branch))))
  const drafts = compact(await Promise.all(branches.map((branch) => draftFor(branch, surveys, order, tips))))
  const after = tips.with(drafts.map(({ branch, commit }) => [branch, commit]))
  await Promise.all(surveys.map((it) => about(it.target, checkRender(it, order, after))))
  const wantedImages = surveys.map(({ target, wanted }) => ({
    target,
    images: wanted.map(({ image }) => image),
  }))
  return { tips, drafts, wantedImages, reverted: [] }
}

/**
 * Only for an image that no target has itself. A parent is often named beside one of its children, and a deploy
 * to that child must not reach its siblings.
 */
async function surveyChildren(
  targets: readonly WrittenTarget[],
  own: readonly Survey[],
  order: ImageOrder,
  tips: Tips,
): Promise<Survey[]> {
  const used = own.flatMap(({ wanted }) => wanted)
  const images = order.promotedFrom && used.length > 0 ? [] : difference(order.images, used)
  if (images.length === 0) return []
  const children = uniqBy(
    (await Promise.all(targets.map((it) => it.ofChildren()))).flat(),
    ({ ref, scope }) => `${keyOf(ref)} ${scope}`,
  )
  const surveyIfUsed = async (child: GitSources): Promise<Survey | undefined> => {
    const running = await imagesAt(child, tips).catch((error: unknown) =>
      warnOfUnsearched(order, child.ref, error),
    )
    if (!running) return undefined
    const isUsed = images.some((it) => versionsOf(it, running.flat()).length > 0)
    return isUsed
      ? about(child, survey(child, { ...order, images }, tips))
      : { target: child, running, wanted: [], edits: [] }
  }
  return compact(await Promise.all(children.map(surveyIfUsed)))
}

function versionsOf({ name, image }: ImageOverride, running: readonly string[]): string[] {
  return running.filter((it) => sameName(it, name) || sameName(it, image))
}

async function survey(target: GitSources, order: ImageOrder, tips: Tips): Promise<Survey> {
  const homes = await Promise.all(target.homes.map((git) => tips.of(git)))
  const [first] = target.homes
  if (!first) throw new Refusal('it reads no Git repository. Give it a values file in one.')
  if (!homes.some(({ branch }) => branch)) throw pinned(first)

  const running = await imagesAt(target, tips).catch((error: unknown) => {
    if (error instanceof BrokenSource || order.promotedFrom) throw error
    const why = messageOf(error).replace(/ Set "argocd-server"\.$/, '')
    if (order.places.length === 0)
      throw new Refusal(`${why} To commit without a render, name the place in "write-to".`)
    order.warn(`${describe(target.ref)} was not rendered before the push: ${why}`)
    return undefined
  })
  const wanted = order.images.filter((it) => !running || versionsOf(it, running.flat()).length > 0)
  const found = { target, running, wanted }
  const edits =
    wanted.length === 0
      ? []
      : await (order.places.length > 0 ? givenEdits(found, order, tips) : foundEdits(found, tips))
  const fixed = edits.find((it) => !it.files.branch && isChange(it))
  if (fixed) throw pinned(fixed.files.git)
  return { ...found, edits }
}

async function foundEdits(
  { target, running = [], wanted }: Omit<Survey, 'edits'>,
  tips: Tips,
): Promise<LocatedEdit[]> {
  const all: LocatedEdit[] = []
  for (const [index, part] of target.parts.entries())
    for (const override of wanted) {
      const { image } = override
      const versions = versionsOf(override, running[index] ?? [])
      const old = versions.find((it) => !isImage(image, it))
      const [any] = versions
      if (!any) continue
      const finding = part.edits(tips, { name: imageName(old ?? any), image }, versions)
      // Where Git has the image already, only an override that may be the reason matters.
      const edits = await (old ? finding : finding.then(() => [], onlyOutranked))
      if (old && edits.length === 0)
        throw new Refusal(`no file of its own sets ${old}. Name the place in "write-to", as file:key.path.`)
      all.push(...edits)
    }
  return all
}

function onlyOutranked(error: unknown): never[] {
  if (error instanceof Outranked) throw error
  return []
}

async function givenEdits(
  { target, running = [], wanted }: Omit<Survey, 'edits'>,
  { places }: ImageOrder,
  tips: Tips,
): Promise<LocatedEdit[]> {
  const homes = await Promise.all(target.homes.map((git) => tips.checkout(git)))
  return places.flatMap((given) => {
    const having = homes.filter((it) => it.locate(given.file))
    const files = having.find(({ branch }) => branch) ?? having[0]
    const file = files?.locate(given.file)
    if (!files || !file || files.isFolder(file)) return []
    if (having.some(({ branch }) => branch && branch !== files.branch))
      throw new Refusal(`"write-to" names ${given.file}, which several of its sources have.`)
    return { files, edit: givenEdit(files.text(file), { ...given, file }, wanted, running.flat()) }
  })
}

function isChange({ files, edit: { place, value } }: LocatedEdit): boolean {
  return readValue(files.text(place.file), place) !== value
}

/** A slip in a name must not pass for a deploy. */
function refuseIdle(surveys: readonly Survey[], { images, places, promotedFrom }: ImageOrder): void {
  const running = joinNames(uniq(surveys.flatMap((it) => it.running?.flat() ?? []).map(imageName))) || 'none'
  const used = surveys.flatMap(({ wanted }) => wanted)
  const idle = images.find((it) => !used.includes(it))
  if (promotedFrom && used.length === 0)
    throw new Refusal(`${promotedFrom} runs none of the images that are deployed here: ${running}.`)
  if (!promotedFrom && idle)
    throw new Refusal(`"images" names ${idle.name}, which matches no image. Deployed here: ${running}.`)
  const twice = used.find((it) =>
    used.some(({ name, image }) => sameName(name, it.name) && image !== it.image),
  )
  if (twice)
    throw new Refusal(
      `${promotedFrom ?? '"images"'} has several versions of ${twice.name}, and only one can be written.`,
    )
  const located = surveys.flatMap(({ edits }) => edits.map(({ files }) => files))
  const lost = places.find(({ file }) => !located.some((files) => files.locate(file)))
  if (lost)
    throw new Refusal(
      `"write-to" names ${lost.file}, which is no file there. Give its path from the repository's root.`,
    )
}

async function draftFor(
  branch: Branch,
  surveys: readonly Survey[],
  order: ImageOrder,
  tips: Tips,
): Promise<Draft | undefined> {
  const base = tips.ofBranch(branch)
  const here = ({ edits }: Survey): LocatedEdit[] => edits.filter(({ files }) => files.branch === branch)
  const changes = surveys.flatMap((it): Change[] => {
    const { target, running = [], wanted } = it
    const places = uniq(
      here(it)
        .filter(isChange)
        .map(({ edit }) => spellPlace(edit.place)),
    )
    const before = uniq(running.flat())
    const isOld = (version: string): boolean => !wanted.some(({ image }) => isImage(image, version))
    const moved = wanted.filter((image) => !it.running || versionsOf(image, before).some(isOld))
    const from = moved.flatMap((image) => versionsOf(image, before)).filter(isOld)
    const to = moved.map(({ image }) => image)
    return places.length > 0
      ? [{ target: describe(target.ref), scope: target.scope, from, to, places, base }]
      : []
  })
  const rewrites = surveys
    .flatMap(here)
    .map(({ edit }) => ({ file: edit.place.file, apply: (text: string) => applyEdit(text, edit) }))
  const message = deployMessage(changes, order)
  const made = await commitOn(branch, base, rewrites, message)
  return made && { ...made, branch, message, rewrites, changes }
}

async function checkRender(found: Survey, order: ImageOrder, after: Tips): Promise<void> {
  const { target, running, wanted, edits } = found
  if (!running || wanted.length === 0) return
  const rendered = (edits.length > 0 ? await imagesAt(target, after) : running).flat()
  for (const override of wanted) {
    const versions = uniq(versionsOf(override, rendered))
    const others = versions.filter((it) => !isImage(override.image, it))
    if (difference(versions, others).length === 0) {
      // An override explains it better.
      await foundEdits(found, after).catch(onlyOutranked)
      const places = joinNames(uniq(edits.map(({ edit }) => spellPlace(edit.place)))) || 'nothing'
      throw new Verbatim(
        `${describe(target.ref)}: with ${places} changed, it renders ${joinNames(others) || 'no such image'} and not ${override.image}, so nothing was pushed. Name the right place in "write-to".`,
      )
    }
    if (others.length > 0)
      order.warn(`${describe(target.ref)} also keeps ${joinNames(others)}, which is set elsewhere.`)
  }
}
