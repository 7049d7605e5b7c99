import { isPlainObject } from 'es-toolkit/predicate'
import { isDeepStrictEqual } from 'node:util'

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

/** The JSON merge patch from one manifest to the next. */
export function patchBetween(before: unknown, after: unknown, key = ''): unknown {
  // Other writers keep labels and annotations of their own beside the manifest's.
  const now = after ?? (key === 'labels' || key === 'annotations' ? {} : null)
  if (!isPlainObject(before) || !isPlainObject(now)) return now
  const changed = Object.keys({ ...before, ...now }).filter(
    (name) => !isDeepStrictEqual(before[name], now[name]),
  )
  return Object.fromEntries(changed.map((name) => [name, patchBetween(before[name], now[name], name)]))
}

export function patched(value: unknown, patch: unknown): unknown {
  if (!isPlainObject(patch)) return patch
  const own = isPlainObject(value) ? value : {}
  const entries = Object.keys({ ...own, ...patch })
    .filter((key) => patch[key] !== null)
    .map((key): [string, unknown] => [
      key,
      Object.hasOwn(patch, key) ? patched(own[key], patch[key]) : own[key],
    ])
  return Object.fromEntries(entries)
}

type Step = string | number | { name: string }

function childOf(value: unknown, step: Step): unknown {
  if (typeof step === 'string')
    return isPlainObject(value) && Object.hasOwn(value, step) ? (value[step] ?? undefined) : undefined
  if (!Array.isArray(value)) return undefined
  return typeof step === 'number' ? value[step] : value.find((item) => childOf(item, 'name') === step.name)
}

/** Undefined unless each item has a name of its own, as containers, ports and variables do. */
function namesIn(list: readonly unknown[]): string[] | undefined {
  const names = list.map((item) => childOf(item, 'name')).filter((name) => typeof name === 'string')
  return new Set(names).size === list.length ? names : undefined
}
