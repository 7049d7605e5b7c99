import { isDeepStrictEqual } from 'node:util'
import { mapValues } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { patchBetween } from '../base/merge-patch.js'
import { childAt, namesIn, type Step } from '../model/paths.js'

/** `beside` has what other versions of the object hold at the same place. */
export type IsNoChange = (before: unknown, after: unknown, beside: unknown[]) => boolean

/** Gives `before`, with `after`'s value wherever their difference is no change. */
export function withoutFalseChanges(
  before: unknown,
  after: unknown,
  beside: unknown[],
  isNoChange: IsNoChange,
): unknown {
  if (isDeepStrictEqual(before, after) || isNoChange(before, after, beside)) return after
  const below = (step: Step, mayDescend = true): unknown => {
    const [old, now, others] = [
      childOf(before, step),
      childOf(after, step),
      beside.map((it) => childOf(it, step)),
    ]
    return mayDescend
      ? withoutFalseChanges(old, now, others, isNoChange)
      : isNoChange(old, now, others)
        ? now
        : old
  }

  const [oldMap, newMap] = [before ?? {}, after ?? {}]
  if (isPlainObject(oldMap) && isPlainObject(newMap)) {
    const entries = Object.keys({ ...oldMap, ...newMap })
      .map((key) => [key, below(key)] as const)
      .filter(([, value]) => value !== undefined)
    if (entries.length > 0) return Object.fromEntries(entries)
    return Object.keys(oldMap).length > 0 && Object.keys(newMap).length === 0 ? after : before && {}
  }
  if (!Array.isArray(before) || !Array.isArray(after)) return before
  const [oldNames, newNames] = [namesIn(before), namesIn(after)]
  if (!oldNames || !newNames)
    return before.length === after.length ? before.map((_, index) => below(index)) : before

  const shared = oldNames.filter((name) => newNames.includes(name))
  if (
    !isDeepStrictEqual(
      shared,
      newNames.filter((name) => shared.includes(name)),
    )
  )
    return before
  const items = newNames.map((name) => below({ name }, shared.includes(name))).filter(Boolean)
  for (const [index, name] of oldNames.entries())
    if (!shared.includes(name) && below({ name }, false)) items.splice(index, 0, before[index])
  return items
}

/** What `live` holds in the fields that these manifests declare, so without defaults and other writers' fields. */
export function declaredPartOf(live: unknown, manifests: readonly unknown[]): unknown {
  const below = (step: Step): unknown =>
    declaredPartOf(
      childOf(live, step),
      manifests.map((it) => childOf(it, step)),
    )
  if (manifests.every((it) => it === undefined)) return undefined
  if (isPlainObject(live)) {
    const entries = Object.keys(live).map((key) => [key, below(key)] as const)
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined))
  }
  if (!Array.isArray(live)) return live
  const named = namesIn(live)?.flatMap((name) => below({ name }) ?? [])
  return named ?? live.map((item: unknown, index) => below(index) ?? item)
}

/** To a manifest, a null is no field. */
function childOf(value: unknown, step: Step): unknown {
  return childAt(value, step) ?? undefined
}

/** The merge patch from one manifest to the next. Other writers keep labels and annotations beside the manifest's. */
export function manifestPatch(before: unknown, after: unknown): unknown {
  const withEmptyMaps = (old: unknown, now: unknown, key = ''): unknown => {
    if (old === null && now === null) return null
    const kept = now ?? (key === 'labels' || key === 'annotations' ? {} : undefined)
    if (!isPlainObject(old) || !isPlainObject(kept)) return kept
    return { ...kept, ...mapValues(old, (child, name) => withEmptyMaps(child, kept[name], String(name))) }
  }
  return patchBetween(before, withEmptyMaps(before, after))
}

/** To a merge patch, a null removes a field. A server-side apply stores it, and Helm then drops the chart's default. */
export function withNewNulls(patched: unknown, before: unknown, after: unknown): unknown {
  if (after === null && before !== null) return null
  if (!isPlainObject(patched) || !isPlainObject(after)) return patched
  const entries = Object.keys({ ...patched, ...after })
    .map((key) => [key, withNewNulls(patched[key], childAt(before, key), after[key])] as const)
    .filter(([, value]) => value !== undefined)
  return Object.fromEntries(entries)
}
