import { isDeepStrictEqual } from 'node:util'
import { difference, intersection } from 'es-toolkit/array'
import type { KubeObject } from '../model/objects.js'
import { withoutFields, type Path } from '../model/paths.js'
import { withoutFalseChanges } from './real-changes.js'

// Each of these gives `before` without one kind of difference from `after` that is no change.

/** Not in base64, nor in a time. */
const WORD_BREAK = /[^\w+/=:.-]/

const TIME = /\d\d:\d\d|\d{4}-\d\d-\d\d|\d{10}/
/** Two random texts share no word of this length by chance. */
const TELLING_LENGTH = 4

const agree = (_: unknown, __: unknown, [one, other]: unknown[]): boolean => isDeepStrictEqual(one, other)

export function withoutIgnored(before: KubeObject, after: KubeObject, ignored: readonly Path[]): KubeObject {
  const counted = [before, after].map((object) => withoutFields(object, ignored))
  return withoutFalseChanges(before, after, counted, agree) as KubeObject
}

/** Where the cluster would keep the value that it has: a default spelt out or left off, or `0.5` for `500m`. */
export function withoutNoOps(
  before: KubeObject,
  after: KubeObject,
  live: KubeObject,
  outcome: KubeObject,
): KubeObject {
  return withoutFalseChanges(before, after, [live, outcome], agree) as KubeObject
}

/** Two renders of each source by one renderer, in this order. Only the proposed one is always to be had twice. */
export interface Sampled<T> {
  before?: T
  after?: T
  beforeAgain?: T
  afterAgain?: T
}

/** Random and clock values, and the checksums of what holds them. */
export function withoutMadeUp(
  before: KubeObject,
  after: KubeObject,
  samples: Sampled<KubeObject>,
): KubeObject {
  const beside = [samples.before, samples.beforeAgain, samples.after, samples.afterAgain]
  return withoutFalseChanges(before, after, beside, (old, now, [first, firstAgain, second, secondAgain]) => {
    if ([old, now, second, secondAgain].some((it) => it === undefined || typeof it === 'object')) return false
    // A value that was fixed until now does change.
    if (samples.beforeAgain && first === firstAgain) return false
    // The clock moved on between the first two renders.
    if (second === firstAgain) return true
    const textsOf = (...values: unknown[]): string[] => values.map((it) => textOf(String(it), after))
    const [one = '', other = '', ...pair] = textsOf(old, now, second, secondAgain)
    if (second === secondAgain || !fixedPartsAgree(one, other, pair)) return false
    // A render from the server's cache may be days old, so that its times differ in any part.
    if (!samples.beforeAgain) return TIME.test(one) || !fixedWordsDiffer([one, one], pair, false)
    return !fixedWordsDiffer(textsOf(first, firstAgain), pair, true)
  }) as KubeObject
}

function textOf(value: string, { kind }: KubeObject): string {
  return kind === 'Secret' ? Buffer.from(value, 'base64').toString('latin1') : value
}

/**
 * Whether the parts of a text that are not made up differ between two sources, each of which was rendered twice.
 * The renders took turns, so a part of a time that is the same in both of one source's is also in one of the other's.
 */
function fixedWordsDiffer(olds: string[], news: string[], areOldsTwo: boolean): boolean {
  if (news[0]?.startsWith('-----BEGIN')) return false
  const [a = [], b = [], c = [], d = []] = [...olds, ...news].map((text) => text.split(/[^\p{L}\p{N}]+/u))
  const isOnlyIn = (one: string[], twin: string[], others: string[]): boolean =>
    difference(intersection(one, twin), others).some(({ length }) => length >= TELLING_LENGTH)
  if (isOnlyIn(c, d, [...a, ...b]) || (areOldsTwo && isOnlyIn(a, b, [...c, ...d]))) return true
  const areAligned = [b, c, d].every(({ length }) => length === a.length)
  return areAligned && a.some((word, at) => word === b[at] && c[at] === d[at] && word !== c[at])
}

/** A file or an address with a made-up part may change in another. `pair` are two renders, which show that part. */
function fixedPartsAgree(one: string, other: string, pair: string[]): boolean {
  const [ones = [], others = [], firsts = [], seconds = []] = [one, other, ...pair].map((text) =>
    text.split('\n'),
  )
  if (ones.length !== others.length) return firsts.length !== seconds.length || one.startsWith('-----BEGIN')
  return ones.every((line, index) => {
    const [a = [], b = [], first = [], second = []] = [
      line,
      others[index],
      firsts[index],
      seconds[index],
    ].map((it = '') => it.split(WORD_BREAK))
    const agreeFrom = (at: (count: number) => number): boolean => {
      const fixed = first.findIndex((_, count) => first.at(at(count)) !== second.at(at(count)))
      return fixed < 0
        ? line === others[index]
        : first.slice(0, fixed).every((_, count) => a.at(at(count)) === b.at(at(count)))
    }
    return agreeFrom((count) => count) && agreeFrom((count) => -1 - count)
  })
}
