import { Refusal } from '../base/errors.js'
import { didYouMean } from '../base/text.js'
import type { Ref } from './objects.js'

export interface ResourcePattern {
  text: string
  matches(ref: Ref): boolean
}

export function matchesAny(patterns: readonly ResourcePattern[], ref: Ref): boolean {
  return patterns.some((pattern) => pattern.matches(ref))
}

/** An empty list selects everything. */
export function isSelected(patterns: readonly ResourcePattern[], ref: Ref): boolean {
  return patterns.length === 0 || matchesAny(patterns, ref)
}

/** A pattern that selects nothing would otherwise pass as a sync or wait of nothing. */
export function requireMatches(patterns: readonly ResourcePattern[], refs: readonly Ref[]): void {
  const idle = patterns.find((pattern) => !refs.some((ref) => pattern.matches(ref)))
  if (!idle) return
  const names = refs.map((ref) => `${ref.kind}/${ref.name}`)
  throw new Refusal(
    `"resources" has "${idle.text}", which matches no resource.${didYouMean(idle.text, names)}`,
  )
}
