import { degraded, healthy, NOT_YET_SEEN, progressing, type Health } from '../../health.js'

/**
 * What one part of a status says. The first of these that any part says decides, so an `unmet` condition, which gives no
 * cause, is a failure unless the controller is `busy`, and a `short` count excuses nothing.
 */
const TONES = ['bad', 'stale', 'busy', 'unmet', 'short', 'good'] as const

export interface Sign {
  tone: (typeof TONES)[number]
  text: string
}

export const STALE: Sign = { tone: 'stale', text: '' }

/** A guess, so never a certain failure. Undefined without a sign. */
export function weigh(signs: readonly Sign[]): Health | undefined {
  const [first] = signs.toSorted((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone))
  if (!first) return undefined
  if (first.tone === 'stale') return NOT_YET_SEEN
  if (first.tone === 'good') return healthy(first.text)
  return first.tone === 'bad' || first.tone === 'unmet' ? degraded(first.text) : progressing(first.text)
}

/** A custom resource's status has whatever shape its author gave it. */
export type Fields = Record<string, unknown>

export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Fields) : {}
}

export function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fieldsOf) : []
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : ''
}

/** Some controllers write the generation as a string, and some write a hash in its place. */
export function isBehind(observed: unknown, generation = 0): boolean {
  return /^-?\d+$/.test(String(observed)) && Number(observed) < generation
}
