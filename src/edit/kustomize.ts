import { posix } from 'node:path'
import { escapeRegExp } from 'es-toolkit/string'
import { concerns, partsOf, replaces, sameName } from '../model/images.js'
import type { ImageOverride } from '../model/inputs.js'
import {
  contentsOf,
  documentsOf,
  isKustomization,
  readByBuild,
  spotsOfKustomization,
  valuesOfCharts,
  type Spot,
} from './build.js'
import { isSharedMore, isUnder, type Files, type Sharing } from './files.js'
import { isRunning, valuesEdits } from './helm-values.js'
import { tagWithDigest } from './image-values.js'
import { manifestEdits } from './manifests.js'
import type { Edit } from './yaml-edit.js'
import { everyValue, listAt, textAt } from './yaml-nodes.js'

export interface ImageToSet {
  wanted: ImageOverride
  /** The versions of the image that are rendered now, with those that are to stay. */
  running: readonly string[]
  sharingOf: (file: string) => Sharing
}

/**
 * The ways to set an image in one kustomization and never in its bases, the better one first: where the value stands,
 * and otherwise by a new entry in `images`. Only a render tells whether a base has the image too.
 */
export function kustomizeEdits(files: Files, file: string, image: ImageToSet): Edit[][] {
  const { wanted, running, sharingOf } = image
  const entries = listAt(files.documents(file)[0]?.data, ['images']).filter((entry) => decides(entry, wanted))
  // An entry under the bare name would take the versions with it that are to stay.
  const sparesSome = running.some((it) => !concerns(wanted, it))
  const fitting = entries.filter((entry) => !sparesSome || concerns(wanted, resultOf(entry)))
  if (fitting.length > 0) return [fitting.flatMap((entry) => entryEdits(file, entry, wanted))]

  const names = sparesSome ? running.filter((it) => replaces(wanted, it)) : [wanted.name]
  const added = names.flatMap((name) => entryEdits(file, { name }, wanted))
  const isOwn = ({ place }: Spot): boolean =>
    isUnder(posix.dirname(file), place.file) && !isSharedMore(sharingOf(place.file), sharingOf(file))
  const inPlace = [
    ...manifestEdits(spotsOfKustomization(files, file).filter(isOwn), wanted, running),
    ...valuesOfCharts(files, file).flatMap((spots) => editsInValues(files, spots.filter(isOwn), image)),
  ]
  return inPlace.length > 0 ? [inPlace, [...inPlace, ...added]] : [added]
}

/** The same for a folder that Flux builds. `isKept` tells the files that its source hands on. */
export function folderEdits(
  files: Files,
  folder: string,
  image: ImageToSet,
  isKept: (file: string) => boolean,
): Edit[][] {
  const contents = contentsOf(files, folder).filter(isKept)
  const name = new RegExp(escapeRegExp(image.wanted.name))
  const hasImage = (file: string): boolean =>
    contents.length === 1 ||
    [...readByBuild(files, posix.dirname(file))].some((it) => files.mentions(it, name))
  const nested = contents
    .filter((it) => isKustomization(it) && hasImage(it))
    .map((it) => kustomizeEdits(files, it, image))
  const manifests = contents.filter((it) => !isKustomization(it)).flatMap((it) => documentsOf(files, it))
  const plain = manifestEdits(manifests, image.wanted, image.running)
  const ways = nested.some((it) => it.length > 1) ? [0, -1] : [0]
  return ways.map((way) => [...plain, ...nested.flatMap((it) => it.at(way) ?? [])])
}

/** Only where the values of one of the `helmCharts` hold the version that runs. They may be another image's. */
function editsInValues(files: Files, spots: readonly Spot[], { wanted, running }: ImageToSet): Edit[] {
  const tags = running.filter((it) => concerns(wanted, it)).map((it) => partsOf(it).tag)
  const layers = spots.map(
    ({ data, place }) => ({ role: 'overlay', sharing: 'nobody', data, files, place }) as const,
  )
  const holdsVersion = spots.some(({ data }) =>
    [...everyValue(data)].some(([, it]) => isRunning(textAt(it, []), tags)),
  )
  return holdsVersion ? valuesEdits(layers, wanted, running).map(({ edit }) => edit) : []
}

function decides(entry: unknown, { name }: ImageOverride): boolean {
  return ['name', 'newName'].some((key) => sameName(textAt(entry, [key]) ?? '', name))
}

/** The image that an entry gives. */
function resultOf(entry: unknown): string {
  const [name = '', newName, tag, digest] = ['name', 'newName', 'newTag', 'digest'].map((it) =>
    textAt(entry, [it]),
  )
  const own = partsOf(name).name
  const version = (tag ? `:${tag}` : '') + (digest ? `@${digest}` : '')
  return (newName ?? own) + (version || name.slice(own.length))
}

/** As `kustomize edit set image` would, but with the rest of the file left as it is. */
function entryEdits(file: string, entry: unknown, { image }: ImageOverride): Edit[] {
  const { name, tag, digest } = partsOf(image)
  const joined = tagWithDigest(textAt(entry, ['newTag']), image)
  const values = {
    ...(sameName(resultOf(entry), name) ? {} : { newName: name }),
    ...(joined ? { newTag: joined } : { newTag: tag, digest }),
  }
  return Object.entries(values).map(([key, value]) => ({
    place: { file, path: ['images', { name: textAt(entry, ['name']) }, key] },
    value,
  }))
}
