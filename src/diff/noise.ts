import { isDeepStrictEqual } from 'node:util'
import type { KubeObject } from '../model/objects.js'
import { withoutFields, type Path } from '../model/paths.js'
import { withoutFalseChanges } from './real-changes.js'

// Each of these gives `before` without one kind of difference from `after` that is no change.

/** Not in base64, nor in a time. */
const WORD_BREAK = /[^\w+/=:.-]/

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
    const [one = '', other = '', ...pair] = [old, now, second, secondAgain].map((it) =>
      textOf(String(it), after),
    )
    return second !== secondAgain && fixedPartsAgree(one, other, pair)
  }) as KubeObject
}

function textOf(value: string, { kind }: KubeObject): string {
  return kind === 'Secret' ? Buffer.from(value, 'base64').toString('latin1') : value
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
