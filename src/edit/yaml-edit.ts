import { uniqBy } from 'es-toolkit/array'
import { isCollection, isMap, isScalar, isSeq } from 'yaml'
import { Refusal } from '../base/errors.js'
import type { Path } from '../model/paths.js'
import { spellPlace, type Place } from '../model/places.js'
import { documentFor, follow, pairOf, textOf, type Node, type Trail } from './yaml-nodes.js'
import { insert, inStyleOf, plainOrQuoted, removeItem, replaceScalar, sourceOf } from './yaml-splice.js'

/** A value to write. Undefined takes the key out. */
export interface Edit {
  place: Place
  value: string | undefined
}

/** A trail through `text`, which is the file, or YAML that the file holds as a block of text. */
interface Found extends Trail {
  text: string
  offset: number
}

function find(text: string, place: Place, offset = 0): Found {
  const document = documentFor(text, place)
  const trail = document ? follow(document.tree, place.path) : { nodes: [], rest: place.path }
  const last = trail.nodes.at(-1)
  if (trail.rest.length === 0 || !isScalar(last) || last.type !== 'BLOCK_LITERAL')
    return { ...trail, text, offset }
  // An inline patch, or values in a ConfigMap.
  const start = last.range[0] + sourceOf(text, last).search(/[\r\n]|$/)
  return find(text.slice(start, last.range[1]), { file: place.file, path: trail.rest }, offset + start)
}

function leafOf({ nodes, rest }: Trail): Node | undefined {
  return rest.length === 0 ? nodes.at(-1) : undefined
}

function within(whole: string, { text, offset }: Found, edited: string): string {
  return whole.slice(0, offset) + edited + whole.slice(offset + text.length)
}

export function readValue(text: string, place: Place): string | undefined {
  return textOf(leafOf(find(text, place)))
}

/** The same for all places that lead to one value through aliases. Undefined if there is no value yet. */
export function offsetOf(text: string, place: Place): number | undefined {
  const found = find(text, place)
  const leaf = leafOf(found)
  return leaf && found.offset + leaf.range[0]
}

/** What follows the value on its line, such as a comment. */
export function restOfLine(text: string, place: Place): string {
  const found = find(text, place)
  const end = leafOf(found)?.range[1]
  return end === undefined ? '' : (/^[^\r\n]*/.exec(found.text.slice(end))?.[0] ?? '')
}

/** Whether an edit can go on into the text at this place, which is so for a block of lines. */
export function isBlock(text: string, place: Place): boolean {
  const leaf = leafOf(find(text, place))
  return isScalar(leaf) && leaf.type === 'BLOCK_LITERAL'
}

/** As `applyEdit` for each, but the text is not read anew for every value that is only replaced. */
export function applyEdits(text: string, edits: readonly Edit[]): string {
  const swaps = edits.flatMap(({ place, value }) => {
    const found = find(text, place)
    const leaf = leafOf(found)
    const isSwap = value !== undefined && isScalar(leaf) && textOf(leaf) !== value
    return isSwap ? { place, source: inStyleOf(found.text, leaf, value) } : []
  })
  const edited = edits.reduce(applyEdit, swapped(text, swaps))
  const lost = edits.find(({ place, value }) => readValue(edited, place) !== value)
  if (lost) throw new Refusal(`${spellPlace(lost.place)} would have to hold two versions at once.`)
  return edited
}

/** As `restore` for each, last first, so that keys which were added together also go together. */
export function restoreAll(text: string, earlier: string, places: readonly Place[]): string {
  const swaps = places.flatMap((place) => {
    const then = find(earlier, place)
    const leaf = leafOf(then)
    return leaf ? { place, source: sourceOf(then.text, leaf) } : []
  })
  return places.reduceRight(
    (now, place) =>
      readValue(now, place) === readValue(earlier, place) ? now : restore(now, earlier, place),
    swapped(text, swaps),
  )
}

/** Replaces values in one pass. Those that are or become empty are left to the edit of a single value. */
function swapped(text: string, swaps: readonly { place: Place; source: string }[]): string {
  const spans = swaps.flatMap(({ place, source }) => {
    const found = find(text, place)
    const leaf = leafOf(found)
    if (!isScalar(leaf) || !source || !sourceOf(found.text, leaf)) return []
    return { start: found.offset + leaf.range[0], end: found.offset + leaf.range[1], source }
  })
  const inOrder = uniqBy(spans, ({ start }) => start).sort((a, b) => a.start - b.start)
  const pieces = inOrder.map(
    ({ start, source }, index) => text.slice(inOrder[index - 1]?.end, start) + source,
  )
  return pieces.join('') + text.slice(inOrder.at(-1)?.end)
}

/** Changes the value's own bytes and no others. A key that is missing is added on lines of its own. */
export function applyEdit(text: string, { place, value }: Edit): string {
  if (readValue(text, place) === value) return text
  if (value === undefined) return checked(remove(text, place), place, undefined)
  const found = find(text, place)
  const leaf = leafOf(found)
  const source = isScalar(leaf) ? inStyleOf(found.text, leaf, value) : plainOrQuoted(value)
  return checked(write(text, place, source), place, value)
}

/** Makes a value what it was in an earlier text, with its quotes, or takes out what was added to hold it. */
export function restore(text: string, earlier: string, place: Place): string {
  const then = find(earlier, place)
  const leaf = leafOf(then)
  if (leaf) return checked(write(text, place, sourceOf(then.text, leaf)), place, textOf(leaf))

  const { nodes, rest } = find(text, place)
  if (rest.length > 0) return text
  // Others may have put their own values under the keys that were added.
  const holdsOnlyIt = (up: number): boolean => {
    const node = nodes.at(-1 - up)
    return isCollection(node) && node.items.length === (typeof place.path.at(-1 - up) === 'object' ? 2 : 1)
  }
  let up = 0
  while (up + 1 < then.rest.length && holdsOnlyIt(up + 1)) up++
  return checked(
    remove(text, { ...place, path: place.path.slice(0, place.path.length - up) }),
    place,
    undefined,
  )
}

function write(text: string, place: Place, source: string): string {
  const found = find(text, place)
  const { nodes, rest } = found
  const last = nodes.at(-1)
  if (rest.length === 0 && isScalar(last)) return within(text, found, replaceScalar(found.text, last, source))
  if (!canHold(last, rest) || (place.document && !last))
    throw new Refusal(`${spellPlace(place)} is not a single value, nor a key that can be added.`)
  return within(text, found, insert(found.text, nodes, rest, source))
}

function canHold(node: Node | undefined, rest: Path): boolean {
  if (typeof rest.at(-1) !== 'string' || rest.some((step) => typeof step === 'number')) return false
  return (
    !node ||
    (isScalar(node) && node.value === null) ||
    (typeof rest[0] === 'object' ? isSeq(node) : isMap(node))
  )
}

function remove(text: string, place: Place): string {
  const found = find(text, place)
  const [step, parent] = [place.path.at(-1), found.nodes.at(-2)]
  if (!isCollection(parent)) return text
  const item = isMap(parent)
    ? typeof step === 'string' && pairOf(parent, step)
    : parent.items.find((it) => it === leafOf(found))
  return item ? within(text, found, removeItem(found.text, parent, item)) : text
}

/** YAML has more forms than an edit can foresee, so the result is read again. */
function checked(text: string, place: Place, value: string | undefined): string {
  if (readValue(text, place) === value) return text
  throw new Refusal(`${spellPlace(place)} is written in a form that cannot be edited safely.`)
}
