import { uniqBy } from 'es-toolkit/array'
import { mergeWith } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { Refusal } from '../base/errors.js'
import { concerns, partsOf, sameName } from '../model/images.js'
import { spellPath, valueAt, type Path } from '../model/paths.js'
import { spellPlace, type Place } from '../model/places.js'
import type { ImageOverride } from '../model/inputs.js'
import { isSharedMore, type Files, type Sharing } from './files.js'
import { NAME_KEYS, TAG_KEYS, tagWithDigest } from './image-values.js'
import { offsetOf, type Edit } from './yaml-edit.js'
import { textAt, everyValue } from './yaml-nodes.js'

/** Values in Git. A `base` may serve targets that are out of sight, so it is overridden and never edited. */
export interface StoredValues<F extends Files> {
  /**
   * `file`: a values file, of which the last is the most specific. `overlay`: in the target's own folder, where a value
   * is changed as it stands. `new`: a patch that is added only for want of a better place.
   */
  role: 'file' | 'overlay' | 'new' | 'base'
  sharing: Sharing
  data: unknown
  files: F
  place: Place
  /** The values that `place` stands for, if not all of them: a JSON patch sets one path. */
  mount?: Path
  /** What it takes to make the place count. */
  scaffold?: Edit[]
}

/** One source of a chart's values. No commit reaches a published chart's own, nor an `override` in the cluster. */
export type Values<F extends Files> =
  | StoredValues<F>
  | { role: 'chart'; data: unknown }
  | { role: 'override'; data: unknown; name: string; remedy: string }

/** Something in the cluster decides the image, whatever Git says. */
export class Outranked extends Refusal {}

/** The values that together spell one image. The first says which version. */
type Slot = { path: Path; value: string }[]

/** `layers` has the winner last. `running` are the versions of the image that the chart renders now, with those that are to stay. */
export function valuesEdits<F extends Files>(
  layers: readonly Values<F>[],
  wanted: ImageOverride,
  running: readonly string[],
): { files: F; edit: Edit }[] {
  const merged = mergeValues(layers.map(({ data }) => data))
  const tags = running.filter((image) => concerns(wanted, image)).map((image) => partsOf(image).tag)
  const named = [...everyValue(merged)]
    .map(([path, value]) => slotAt(path, value, wanted))
    .filter((slot) => slot.length > 0)
  const inUse = named.filter(([version]) => isRunning(textAt(merged, version?.path ?? []), tags))
  const spared = running.filter((image) => !concerns(wanted, image)).map((image) => partsOf(image).tag)
  const notSpared = named.filter(([version]) => !isRunning(textAt(merged, version?.path ?? []), spared))
  const slots =
    [inUse, notSpared, ...slotsByTag(merged, wanted, tags)].find((found) => found.length > 0) ?? []

  const choices = uniqBy(
    slots.map((slot) => slot.map(({ path, value }) => ({ ...homeOf(layers, path), path, value }))),
    // Aliases give one value several paths.
    ([it]) =>
      it && `${it.place.file} ${offsetOf(it.files.text(it.place.file), it.place) ?? spellPlace(it.place)}`,
  )
  if (choices.length > 1) {
    const lines = choices.flatMap(([first]) => (first ? spellPlace(first.place) : []))
    throw new Refusal(
      `${wanted.name} is set in several places. Put those to change in "write-to": ${lines.join(', ')}`,
    )
  }
  return (choices[0] ?? []).flatMap(({ files, scaffold = [], place, value }) =>
    [...scaffold, { place, value }].map((edit) => ({ files, edit })),
  )
}

/** As Helm does, with the winner last: a list replaces the one before it. */
export function mergeValues(layers: readonly unknown[]): object {
  const laterList = (_: unknown, later: unknown): unknown => (Array.isArray(later) ? later : undefined)
  return layers.reduce<object>(
    (all, it) => mergeWith(all, structuredClone(isPlainObject(it) ? it : {}), laterList),
    {},
  )
}

export function isRunning(value: string | undefined, tags: readonly (string | undefined)[]): boolean {
  return Boolean(value) && tags.some((tag) => tag && `:${value}@`.includes(`:${tag}@`))
}

/** `image: name:tag`, or a mapping such as `{registry, repository, tag, digest}`. */
function slotAt(path: Path, value: unknown, { name, image }: ImageOverride): Slot {
  if (typeof value === 'string') {
    const isImageKey = /image$/i.test(path.at(-1) as string) || value.includes('/')
    return isImageKey && sameName(value, name) && partsOf(value).name !== value
      ? [{ path, value: image }]
      : []
  }
  const prefix = textAt(value, ['registry']) ? `${textAt(value, ['registry'])}/` : ''
  const nameKey = NAME_KEYS.find((key) => {
    const part = textAt(value, [key])
    return part && partsOf(part).name === part && (sameName(prefix + part, name) || name.endsWith(`/${part}`))
  })
  if (!nameKey) return []
  const tagKey = TAG_KEYS.find((key) => valueAt(value, [key]) !== undefined)
  const isImageMapping = /image$/i.test(path.at(-1) as string)
  if (nameKey === 'image' && !tagKey) return [{ path: [...path, nameKey], value: image }]
  if (nameKey === 'name' && !isImageMapping && !path.includes('images')) return []

  const { name: newName, tag, digest } = partsOf(image)
  const values: Record<string, string> = {}
  const hasDigestKey = valueAt(value, ['digest']) !== undefined
  const joined = tagWithDigest(textAt(value, [tagKey ?? 'tag']), image)
  if (tag ?? joined)
    values[tagKey ?? 'tag'] = joined ?? (digest && !hasDigestKey ? `${tag}@${digest}` : `${tag}`)
  if (digest ? !joined && (hasDigestKey || !tag) : textAt(value, ['digest'])) values.digest = digest ?? ''
  if (!sameName(name, newName)) {
    const [registry = '', ...rest] = newName.split('/')
    Object.assign(values, prefix ? { registry, [nameKey]: rest.join('/') } : { [nameKey]: newName })
  }
  return Object.entries(values).map(([key, text]) => ({ path: [...path, key], value: text }))
}

/** The image's name may stand only in the chart. These are guesses, better ones first, and the render checks them. */
function slotsByTag(
  merged: object,
  { image }: ImageOverride,
  tags: readonly (string | undefined)[],
): Slot[][] {
  const { name, tag, digest } = partsOf(image)
  const versionAt = (path: Path): string | undefined =>
    tag ? image.slice(name.length + 1) : tagWithDigest(textAt(merged, path), image)
  const namesAnother = (path: Path): boolean => Boolean(textAt(merged, [...path.slice(0, -1), 'repository']))
  const holdingTag = [...everyValue(merged)]
    .filter(([path, it]) => /(tag|version)$/i.test(path.at(-1) as string) && isRunning(textAt(it, []), tags))
    .map(([path]) => path)
  const usual = typeof valueAt(merged, ['image']) === 'string' ? [] : [['image', tag ? 'tag' : 'digest']]
  return [holdingTag.filter(versionAt), usual].map((paths) =>
    paths
      .filter((path) => !namesAnother(path))
      .map((path) => [{ path, value: versionAt(path) ?? digest ?? '' }]),
  )
}

/** Where a value is to be written: the most specific place among those that the fewest others read. */
function homeOf<F extends Files>(
  layers: readonly Values<F>[],
  path: Path,
): Pick<StoredValues<F>, 'files' | 'place' | 'scaffold'> {
  const winner = layers.findLast(({ data }) => valueAt(data, path) !== undefined)
  if (winner?.role === 'override')
    throw new Outranked(
      `${winner.name} sets ${spellPath(path)}, which would outrank a commit. ${winner.remedy}`,
    )
  const placeIn = ({ place, mount = [] }: StoredValues<F>): Place => ({
    ...place,
    path: [...place.path, ...path.slice(mount.length)],
  })
  const later = layers
    .slice(winner ? layers.indexOf(winner) : 0)
    .filter((layer) => 'place' in layer)
    .filter(({ mount = [] }) => mount.every((step, depth) => step === path[depth]))
  const writable = later.filter(({ role }) => role !== 'base')
  const best = writable.filter((it) => !writable.some(({ sharing }) => isSharedMore(it.sharing, sharing)))
  const home =
    best.find((it) => it === winner && it.role === 'overlay') ??
    best.findLast(({ role }) => role !== 'new') ??
    best[0]
  // A list replaces the one before it, so no single entry can be overridden.
  const canOverride = path.every((step) => typeof step === 'string')
  if (home && (canOverride || home === winner)) return { ...home, place: placeIn(home) }
  const [stands] = later
  throw new Refusal(
    stands && stands.role !== 'new'
      ? `${spellPath(path)} is set only where others may read it too${canOverride ? '' : ', in a list, of which no entry can be overridden'}. To change it there, set "write-to: ${spellPlace(placeIn(stands))}".`
      : 'it has no values file in Git to write the image to. Give it one, or name the place in "write-to".',
  )
}
