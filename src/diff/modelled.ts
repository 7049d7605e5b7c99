import { isPlainObject } from 'es-toolkit/predicate'
import { joinNames } from '../base/text.js'
import { Unrenderable } from '../render/errors.js'

/**
 * The fields of a spec whose effect the diff knows, be it none. A path such as `postBuild.substitute` passes through
 * lists, and covers all that is below it. `helm.version=v3` covers only that value.
 */
export type Modelled = readonly string[]

/** Each name in `names`, which spaces part, below `parent`. */
export function fields(names: string, parent = ''): string[] {
  return names
    .trim()
    .split(/\s+/)
    .map((name) => (parent ? `${parent}.${name}` : name))
}

/** The paths that a spec uses beyond these. Argo CD's server spells out empty values, which are no use of a field. */
export function unmodelledIn(spec: unknown, modelled: Modelled, path = ''): string[] {
  if (isUnset(spec) || modelled.includes(path)) return []
  if (Array.isArray(spec)) return [...new Set(spec.flatMap((item) => unmodelledIn(item, modelled, path)))]
  if (!isPlainObject(spec)) return modelled.includes(`${path}=${spec as string}`) ? [] : [path]
  const prefix = path && `${path}.`
  if (!modelled.some((it) => it.startsWith(prefix))) return [path]
  return Object.entries(spec).flatMap(([key, child]) => unmodelledIn(child, modelled, prefix + key))
}

export function requireModelled(spec: unknown, modelled: Modelled, subject = 'it', advice = ''): void {
  const others = unmodelledIn(spec, modelled)
  if (others.length > 0)
    throw new Unrenderable(
      `${subject} uses ${joinNames(
        others.map((it) => `"${it}"`),
        3,
      )}, which the diff does not model.${advice}`,
    )
}

function isUnset(value: unknown): boolean {
  if (typeof value === 'object' && value !== null) return Object.values(value).every(isUnset)
  return value === undefined || value === null || value === '' || value === false
}
