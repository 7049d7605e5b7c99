import { Refusal } from '../base/errors.js'
import { partsOf, sameName } from '../model/images.js'
import { spellPlace, type Place } from '../model/places.js'
import type { ImageOverride } from '../model/inputs.js'
import { tagWithDigest } from './image-values.js'
import { readValue, type Edit } from './yaml-edit.js'

const NAME_KEYS = ['newName', 'repository', 'repo', 'image', 'name']

/** What to write at a place in `write-to`: the image that it is about, whole or the part that it holds. */
export function givenEdit(
  text: string,
  place: Place,
  images: readonly ImageOverride[],
  running: readonly string[],
): Edit {
  const now = readValue(text, place) ?? ''
  const beside = NAME_KEYS.flatMap(
    (key) => readValue(text, { ...place, path: [...place.path.slice(0, -1), key] }) || [],
  )
  const clues: ((it: ImageOverride) => boolean)[] = [
    () => true,
    ({ name }) => [now, ...beside].some((part) => sameName(part, name) || name.endsWith(`/${part}`)),
    ({ name }) => running.some((image) => sameName(image, name) && partsOf(image).tag === now),
    ({ name }) =>
      spellPlace(place)
        .split(/[^\w-]/)
        .includes(name.replace(/.*\//, '')),
  ]
  const [wanted] = clues.map((clue) => images.filter(clue)).find((found) => found.length === 1) ?? []
  if (!wanted)
    throw new Refusal(
      `nothing at ${spellPlace(place)} shows which of the images goes there. Use one step for each image.`,
    )

  const { name, tag, digest } = partsOf(wanted.image)
  const key = typeof place.path.at(-1) === 'string' ? (place.path.at(-1) as string) : ''
  const hasVersionBeside =
    readValue(text, { ...place, path: [...place.path.slice(0, -1), 'tag'] }) !== undefined
  if (/digest$/i.test(key)) return { place, value: digest ?? '' }
  if (/^(newName|repository|repo)$/.test(key) || (key === 'image' && hasVersionBeside))
    return { place, value: name }
  if (sameName(now, wanted.name) || now.includes('/') || (!now && /image$/i.test(key)))
    return { place, value: wanted.image }
  return {
    place,
    value: tag ? wanted.image.slice(name.length + 1) : (tagWithDigest(now, wanted.image) ?? digest),
  }
}

/** A digest outranks the tag beside it. This is for a source that no render shows that of. */
export function refuseDigestBeside(
  text: string,
  { file, document, path }: Place,
  given: readonly Place[],
): void {
  const digest = { file, document, path: [...path.slice(0, -1), 'digest'] }
  if (readValue(text, digest) && !given.map(spellPlace).includes(spellPlace(digest)))
    throw new Refusal(
      `the digest in ${spellPlace(digest)} would outrank the new tag. Add that place to "write-to".`,
    )
}
