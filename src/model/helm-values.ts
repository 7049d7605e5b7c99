import { get, set } from 'es-toolkit/compat'
import { isPlainObject } from 'es-toolkit/predicate'
import type { Values } from './source.js'

/** An entry of a HelmRelease's `valuesFrom`: whole values, or one text for a `targetPath`. */
export type ValuesEntry = { values: Values } | { name: string; value: string }

/** As Helm and Flux merge values. What only `over` has is shared with it, and not copied. */
export function mergeMaps(base: Values, over: Values): Values {
  const entries = Object.entries(over).map(([key, value]) => {
    const old = base[key]
    return [key, isPlainObject(value) && isPlainObject(old) ? mergeMaps(old, value) : value] as const
  })
  return { ...base, ...Object.fromEntries(entries) }
}

/**
 * A release's values, in which each entry with a `targetPath` stands for itself. It follows ChartValuesFromReferences
 * in https://github.com/fluxcd/pkg/blob/main/chartutil/values.go: such an entry outranks the release's own `values`
 * only where it is written into a map that is shared with them.
 */
export function mergeValues(entries: readonly ValuesEntry[], own: Values = {}): Values {
  const inline = structuredClone(own)
  const merged = entries.reduce<Values>(
    (sofar, entry) =>
      'values' in entry
        ? mergeMaps(sofar, structuredClone(entry.values))
        : set(mergeMaps(sofar, inline), keysOf(entry.name), [entry]),
    {},
  )
  return mergeMaps(merged, inline)
}

/** The entries with a `targetPath` that nothing else outranks. */
export function winningParameters(
  entries: readonly ValuesEntry[],
  own?: Values,
): { name: string; value: string }[] {
  const merged = mergeValues(entries, own)
  return entries.flatMap((it) => ('name' in it && get(merged, [...keysOf(it.name), 0]) === it ? it : []))
}

/** Of a path as Helm's `--set` takes it, such as `hosts[0].annotations.example\.com/name`. */
function keysOf(path: string): (string | number)[] {
  return [...path.matchAll(/\[(\d+)\]|(?:\\.|[^.[\\])+/g)].map(([key, index]) =>
    index ? Number(index) : key.replace(/\\(.)/g, '$1'),
  )
}
