import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import { distance } from 'fastest-levenshtein'
import prettyMs from 'pretty-ms'
import { Refusal } from './errors.js'

export function decode(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes)
  } catch {
    throw new Refusal(`${what} is not UTF-8 text. Save it as UTF-8.`)
  }
}

export function duration(ms: number): string {
  return prettyMs(ms, { secondsDecimalDigits: ms < 10_000 ? 1 : 0 })
}

/** In whole seconds, as Kubernetes writes times. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, '')
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`
}

/** "a, b, c and 4 more" */
export function joinNames(names: readonly string[], most = 5, separator = ', '): string {
  const more = names.length - most
  return names.slice(0, most).join(separator) + (more > 0 ? ` and ${more} more` : '')
}

export function clip(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, '')}…`
}

/** A sentence that starts with a space, or nothing when no candidate is near. */
export function didYouMean(wanted: string, candidates: readonly string[]): string {
  const near = candidates
    .map((name) => ({ name, edits: distance(wanted.toLowerCase(), name.toLowerCase()) }))
    .filter(({ name, edits }) => edits <= Math.max(2, wanted.length / 4) || name.includes(wanted))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, 3)
  return near.length > 0 ? ` Did you mean ${near.map(({ name }) => `"${name}"`).join(' or ')}?` : ''
}
