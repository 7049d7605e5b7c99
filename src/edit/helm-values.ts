import { uniqBy } from 'es-toolkit/array'
import { mergeWith } from 'es-toolkit/object'
import { Refusal } from '../base/errors.js'
import { partsOf, sameName } from '../model/images.js'
import { spellPath, valueAt, type Path } from '../model/paths.js'
import { spellPlace, type Place } from '../model/places.js'
import type { ImageOverride } from '../model/inputs.js'
import type { Files } from './files.js'
import { offsetOf, type Edit } from './yaml-edit.js'
import { textAt, everyValue } from './yaml-nodes.js'

/** Values in Git. A `base` may serve other targets too, so it is overridden and never edited. */
export interface StoredValues<F extends Files> {
  role: 'own' | 'base'
  data: unknown
  files: F
  /** Of the values' root. */
  place: Place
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

const NAME_KEYS = ['repository', 'repo', 'image', 'name']
const TAG_KEYS = ['tag', 'imageTag', 'version']

/** `layers` has the winner last. `running` are the versions of the image that the chart renders now. */
export function valuesEdits<F extends Files>(
  layers: readonly Values<F>[],
  wanted: ImageOverride,
  running: readonly string[],
): { files: F; edit: Edit }[] {
  const merged = layers.reduce<object>(
    (all, { data }) =>
      mergeWith(all, structuredClone(data ?? {}), (_, later: unknown) =>
        Array.isArray(later) ? later : undefined,
      ),
    {},
  )
  const tags = running.map((image) => partsOf(image).tag)
  const named = [...everyValue(merged)]
    .map(([path, value]) => slotAt(path, value, wanted))
    .filter((slot) => slot.length > 0)
  const inUse = named.filter(([version]) => isRunning(textAt(merged, version?.path ?? []), tags))
  const slots = [inUse, named, ...slotsByTag(merged, wanted, tags)].find((found) => found.length > 0) ?? []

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
  return (choices[0] ?? []).map(({ files, place, value }) => ({ files, edit: { place, value } }))
}

function isRunning(value: string | undefined, tags: readonly (string | undefined)[]): boolean {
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
  if (tag) values[tagKey ?? 'tag'] = digest && !hasDigestKey ? `${tag}@${digest}` : tag
  if (digest ? hasDigestKey || !tag : textAt(value, ['digest'])) values.digest = digest ?? ''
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
  const value = tag && image.slice(name.length + 1)
  const namesAnother = (path: Path): boolean => Boolean(textAt(merged, [...path.slice(0, -1), 'repository']))
  const holdingTag = [...everyValue(merged)]
    .filter(([path, it]) => /(tag|version)$/i.test(path.at(-1) as string) && isRunning(textAt(it, []), tags))
    .map(([path]) => path)
  const usual = typeof valueAt(merged, ['image']) === 'string' ? [] : [['image', value ? 'tag' : 'digest']]
  return [value ? holdingTag : [], usual].map((paths) =>
    paths.filter((path) => !namesAnother(path)).map((path) => [{ path, value: value ?? digest ?? '' }]),
  )
}

/** Where a value is to be written: where it is set now, unless that is a base. */
function homeOf<F extends Files>(layers: readonly Values<F>[], path: Path): { files: F; place: Place } {
  const winner = layers.findLast(({ data }) => valueAt(data, path) !== undefined)
  if (winner?.role === 'override')
    throw new Outranked(
      `${winner.name} sets ${spellPath(path)}, which would outrank a commit. ${winner.remedy}`,
    )
  const placeIn = ({ place }: StoredValues<F>): Place => ({ ...place, path: [...place.path, ...path] })
  const later = layers.slice(winner ? layers.indexOf(winner) : 0).filter((layer) => 'place' in layer)
  // A list replaces the one before it, so no single entry can be overridden.
  const canOverride = path.every((step) => typeof step === 'string')
  const home = winner?.role === 'own' ? winner : later.findLast(({ role }) => canOverride && role === 'own')
  if (home) return { files: home.files, place: placeIn(home) }
  const base = later.findLast(({ role }) => role === 'base')
  throw new Refusal(
    base
      ? `${spellPath(path)} is set only where other targets may share it. To change it there, set "write-to: ${spellPlace(placeIn(base))}".`
      : 'it has no values file in Git to write the image to. Give it one, or name the place in "write-to".',
  )
}
