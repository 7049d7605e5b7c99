import { compact, groupBy, uniq, uniqBy } from 'es-toolkit/array'
import { noop } from 'es-toolkit/function'
import { Refusal, Verbatim } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Branch } from '../../clients/git/repository.js'
import type { Tips } from '../../edit/tips.js'
import { applyEdits } from '../../edit/yaml-edit.js'
import { concerns, imageName, isImage, replaces, sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { describe } from '../../model/objects.js'
import { spellPlace, type Place } from '../../model/places.js'
import { idOfTarget, imagesAt, type LocatedEdit } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { foundChoices, givenEdits, onlyChanges, onlyOutranked, type Choice } from './choices.js'
import { draftOn, reworded, type Draft, type Rewrite } from './draft.js'
import type { Change } from './message.js'
import { about, type CommitPlan } from './plan.js'
import { sideEffectsOf, type Asked } from './reach.js'
import { Readers } from './readers.js'
import { namesToFind, surveyTargets, type Survey } from './survey.js'
import type { WrittenTarget } from './written-target.js'

export interface ImageOrder {
  images: readonly ImageOverride[]
  /** The input that names them. */
  input: string
  /** Those of `write-to`, which is consent to all that moves with them. */
  places: readonly Place[]
  /** Under `waves`: throws if the drafts would move a target of another wave, to which nothing is consent. */
  refuseDisorder?: (drafts: readonly Draft[], readers: Readers) => Promise<void>
  word: (changes: readonly Change[], sideEffects: readonly string[]) => string
}

type Edited = Survey & { choices: Choice[] }

/** The commits that give the targets their images and change nothing else. They are rendered, and not yet pushed. */
export async function planDeploy(
  task: Task,
  targets: readonly WrittenTarget[],
  order: ImageOrder,
  tips: Tips,
): Promise<CommitPlan> {
  const search = { images: order.images, hasPlaces: order.places.length > 0, warn: task.warn }
  const own = targets.flatMap((it) => it.own)
  // Beside the renders, whose errors say more and so come first.
  const ofOwn = Readers.find(task, own, tips)
  ofOwn.catch(noop)
  const surveys = await surveyTargets(targets, search, tips)
  await refuseIdle(surveys, order, tips)
  const all = surveys.map(({ target }) => target)
  const readers = await (all.length > own.length ? Readers.find(task, all, tips) : ofOwn)
  const edited = search.hasPlaces
    ? await atGivenPlaces(surveys, order.places, tips)
    : await Promise.all(
        surveys.map(async (it) => ({
          ...it,
          choices: await about(it.target, foundChoices(it, tips, readers.sharingFor(it.target))),
        })),
      )
  const { drafts, rendered } = await draftBestWays(edited, order, tips)
  await Promise.all(
    edited.map((it, index) => about(it.target, checkRender(task, it, rendered[index]?.flat(), order, tips))),
  )

  await order.refuseDisorder?.(drafts, readers)
  const sideEffects = await sideEffectsOf(task, drafts, surveys.map(askedOf), readers, tips)
  const places = uniq(drafts.flatMap(({ changes }) => changes.flatMap((it) => it.places)))
  if (sideEffects.length > 0 && !search.hasPlaces)
    throw new Refusal(
      `A change to ${joinNames(places)} would reach further than was asked, so nothing was pushed. ${sideEffects.join('. ')}. Give the image a value in a values file or an overlay that only its target reads, add what moves to "targets" or "${order.input}", or consent to that place with "write-to".`,
    )
  if (sideEffects.length > 0) task.warn(`More moves with the place in "write-to". ${sideEffects.join('. ')}.`)
  return {
    tips,
    readers,
    drafts: await Promise.all(drafts.map((it) => reworded(it, order.word(it.changes, sideEffects)))),
    wantedImages: surveys.map(({ target, wanted }) => ({ target, images: wanted.map(({ image }) => image) })),
  }
}

function askedOf({ target, running, wanted }: Survey): Asked {
  const isAsked = (before: string, after: string): boolean =>
    wanted.some((it) => concerns(it, before) && isImage(it.image, after))
  return { target, isAsked: running && isAsked }
}

function editsOf({ choices }: Edited): LocatedEdit[] {
  return choices.flatMap(({ ways: [tried = []] }) => tried)
}

/** A slip in a name must not pass for a deploy. */
export async function refuseIdle(
  surveys: readonly Survey[],
  { images, input }: Pick<ImageOrder, 'images' | 'input'>,
  tips: Tips,
): Promise<void> {
  const used = new Set(surveys.flatMap(({ wanted }) => wanted))
  const idle = images.find((it) => !used.has(it))
  if (idle) {
    const imagesOf = async (names: string[]): Promise<string[]> =>
      uniq((await Promise.all(surveys.map((it) => imagesAt(it.target, tips, names)))).flat(2))
    if ((await imagesOf([idle.name])).some((it) => concerns(idle, it)))
      throw new Refusal(`${idle.name} stands only outside containers here. Name its place in "write-to".`)
    const running = uniq((await imagesOf([])).map((it) => (sameName(it, idle.name) ? it : imageName(it))))
    throw new Refusal(
      `"${input}" names ${idle.from ?? idle.name}, which matches no image. Deployed here: ${joinNames(running) || 'none'}.`,
    )
  }
  const overlap = (a: ImageOverride, b: ImageOverride): boolean =>
    sameName(a.name, b.name) && (!a.from || !b.from || a.from === b.from)
  const twice = images.find((it) => images.some((other) => overlap(it, other) && other.image !== it.image))
  if (twice)
    throw new Refusal(`"${input}" has several versions of ${twice.name}, and only one can be written.`)
}

async function atGivenPlaces(
  surveys: readonly Survey[],
  places: readonly Place[],
  tips: Tips,
): Promise<Edited[]> {
  const given = await Promise.all(
    surveys.map(async (it) => (it.wanted.length > 0 ? about(it.target, givenEdits(it, places, tips)) : [])),
  )
  const lost = places.find(({ file }) => !given.flat().some(({ files }) => files.locate(file)))
  if (lost)
    throw new Refusal(
      `"write-to" names ${lost.file}, which is no file there. Give its path from the repository's root.`,
    )
  return surveys.map((it, index) => ({
    ...it,
    choices: [{ ways: [onlyChanges(given[index] ?? [])], fallsShort: () => false }],
  }))
}

/** All targets try a way at once, so that the number of commits and checkouts does not grow with them. */
async function draftBestWays(
  edited: readonly Edited[],
  order: ImageOrder,
  tips: Tips,
): Promise<{ drafts: Draft[]; rendered: (string[][] | undefined)[] }> {
  const names = namesToFind({ images: order.images, hasPlaces: order.places.length > 0 })
  for (;;) {
    const branches = uniq(compact(edited.flatMap(editsOf).map(({ files }) => files.branch)))
    const drafts = compact(await Promise.all(branches.map((branch) => draftFor(branch, edited, order, tips))))
    const after = tips.with(drafts.map(({ branch, commit }) => [branch, commit]))
    const rendered = await Promise.all(
      edited.map(async (it) => it.running && about(it.target, imagesAt(it.target, after, names))),
    )
    const short = edited.flatMap(({ choices }, index) =>
      choices.filter((it) => it.ways.length > 1 && it.fallsShort(rendered[index] ?? [])),
    )
    if (short.length === 0) return { drafts, rendered }
    for (const { ways } of short) ways.shift()
  }
}

function draftFor(
  branch: Branch,
  edited: readonly Edited[],
  order: ImageOrder,
  tips: Tips,
): Promise<Draft | undefined> {
  const base = tips.ofBranch(branch)
  const here = (it: Edited): LocatedEdit[] => editsOf(it).filter(({ files }) => files.branch === branch)
  const changes = edited.flatMap((it): Change[] => {
    const { target, running, wanted } = it
    const places = uniq(here(it).map(({ edit }) => spellPlace(edit.place)))
    const oldOf = (override: ImageOverride): string[] =>
      running?.flat().filter((image) => replaces(override, image)) ?? []
    const moved = wanted.filter((override) => !running || oldOf(override).length > 0)
    const [from, to] = [uniq(moved.flatMap(oldOf)), uniq(moved.map(({ image }) => image))]
    const consent = order.places.length > 0 && { isGiven: true as const }
    return places.length > 0
      ? [
          {
            target: describe(target.ref),
            scope: target.scope,
            from,
            to,
            places,
            base,
            ...consent,
            targetId: idOfTarget(target),
          },
        ]
      : []
  })
  const edits = uniqBy(
    edited.flatMap(here).map(({ edit }) => edit),
    ({ place, value }) => `${spellPlace(place)} ${value}`,
  )
  const rewrites = Object.entries(groupBy(edits, ({ place }) => place.file)).map(
    ([file, inFile]): Rewrite => ({ file, apply: (text = '') => applyEdits(text, inFile) }),
  )
  return draftOn(branch, base, { rewrites, changes, message: order.word(changes, []) })
}

async function checkRender(
  task: Task,
  edited: Edited,
  rendered: string[] | undefined,
  order: ImageOrder,
  tips: Tips,
): Promise<void> {
  const label = describe(edited.target.ref)
  for (const override of rendered ? edited.wanted : []) {
    const versions = uniq(rendered?.filter((it) => concerns(override, it)) ?? [])
    const old = versions.filter((it) => !isImage(override.image, it))
    const hasNew = versions.length > old.length
    if (hasNew && old.length === 0) continue
    if (hasNew && order.places.length > 0) {
      task.warn(`${label} also keeps ${joinNames(old)}, which is set elsewhere.`)
      continue
    }
    // An override explains it better.
    await foundChoices(edited, tips, () => 'nobody').catch(onlyOutranked)
    const places = joinNames(uniq(editsOf(edited).map(({ edit }) => spellPlace(edit.place)))) || 'nothing'
    throw new Verbatim(
      `${label}: with ${places} changed, it renders ${joinNames(old) || 'no such image'} ${hasNew ? 'beside' : 'and not'} ${override.image}, so nothing was pushed. Name the right place in "write-to".`,
    )
  }
}
