import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { givenEdit, refuseDigestBeside } from '../../edit/given-place.js'
import { Outranked } from '../../edit/helm-values.js'
import { refuseManaged } from '../../edit/managed.js'
import { pinned, type Tips } from '../../edit/tips.js'
import { readValue } from '../../edit/yaml-edit.js'
import { concerns, imageName, replaces, sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import type { Place } from '../../model/places.js'
import type { EditRequest, LocatedEdit } from '../../target/git-sources.js'
import type { Survey } from './survey.js'

/** The ways to set one image in one part of a target. The first is the one being tried. */
export interface Choice {
  ways: LocatedEdit[][]
  /** Whether the images that the target's parts render with it still have an old version. */
  fallsShort: (rendered: string[][]) => boolean
}

export async function foundChoices(
  { target, running = [], wanted }: Survey,
  tips: Tips,
  sharingOf: EditRequest['sharingOf'],
): Promise<Choice[]> {
  const choices: Choice[] = []
  for (const [index, part] of target.parts.entries())
    for (const override of wanted) {
      const images = running[index] ?? []
      for (const name of uniq(images.filter((it) => concerns(override, it)).map(imageName))) {
        const versions = images.filter((it) => sameName(it, name))
        const old = versions.find((it) => replaces(override, it))
        const finding = part.edits({ tips, wanted: { ...override, name }, running: versions, sharingOf })
        // Where Git has the image already, only an override that may be the reason matters.
        const ways = old ? await finding : await finding.then(() => [], onlyOutranked)
        if (old && ways.flat().length === 0)
          throw new Refusal(`no file of its own sets ${old}. Name the place in "write-to", as file:key.path.`)
        const fallsShort = (rendered: string[][]): boolean => hasOld(override, rendered[index] ?? [])
        choices.push({ ways: ways.map(onlyChanges), fallsShort })
      }
    }
  return choices
}

export function onlyOutranked(error: unknown): never[] {
  if (error instanceof Outranked) throw error
  return []
}

function hasOld(override: ImageOverride, images: readonly string[]): boolean {
  return images.some((it) => replaces(override, it))
}

export async function givenEdits(
  { target, running, wanted }: Survey,
  places: readonly Place[],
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
    if (!running) refuseDigestBeside(files.text(file), given, places)
    return { files, edit: givenEdit(files.text(file), { ...given, file }, wanted, running?.flat() ?? []) }
  })
}

/** Leaves out the values that Git has already, and refuses those that no commit may set. */
export function onlyChanges(edits: readonly LocatedEdit[]): LocatedEdit[] {
  const changes = edits.filter(
    ({ files, edit: { place, value } }) => readValue(files.text(place.file), place) !== value,
  )
  for (const { files, edit } of changes) {
    if (!files.branch) throw pinned(files.git)
    refuseManaged(files.text(edit.place.file), edit.place)
  }
  return changes
}
