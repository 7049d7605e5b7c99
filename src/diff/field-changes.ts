import { isDeepStrictEqual } from 'node:util'
import { groupBy, union, zip } from 'es-toolkit/array'
import { isPlainObject } from 'es-toolkit/predicate'
import { keyOf, refOf, type KubeObject } from '../model/objects.js'
import { childAt, namesIn, type Path, type Step } from '../model/paths.js'

/** One value that differs between two renders. For an object that only one of them has, the path is empty. */
export interface FieldChange {
  objects: [before: KubeObject | undefined, after: KubeObject | undefined]
  path: Path
  before: unknown
  after: unknown
}

/** Objects of one kind that have no namesake on the other side are taken, in their order, to be renamed. */
export function fieldChanges(before: readonly KubeObject[], after: readonly KubeObject[]): FieldChange[] {
  const byKey = (objects: readonly KubeObject[]): Map<string, KubeObject> =>
    new Map(objects.map((it) => [keyOf(refOf(it)), it]))
  const [old, now] = [byKey(before), byKey(after)]
  const onlyIn = (one: typeof old, other: typeof old): Partial<Record<string, KubeObject[]>> =>
    groupBy(
      [...one].flatMap(([key, it]) => (other.has(key) ? [] : it)),
      ({ kind }) => kind,
    )
  const [gone, come] = [onlyIn(old, now), onlyIn(now, old)]
  const pairs: FieldChange['objects'][] = [
    ...[...old].flatMap(([key, it]): FieldChange['objects'][] => (now.has(key) ? [[it, now.get(key)]] : [])),
    ...Object.keys({ ...gone, ...come }).flatMap((kind) => zip(gone[kind] ?? [], come[kind] ?? [])),
  ]
  return pairs.flatMap((objects) => {
    const compare = (path: Path, before: unknown, after: unknown): FieldChange[] => {
      if (isDeepStrictEqual(before, after)) return []
      const steps = objects.every(Boolean) && stepsInto(before, after)
      if (!steps) return [{ objects, path, before, after }]
      return steps.flatMap((step) => compare([...path, step], childAt(before, step), childAt(after, step)))
    }
    return compare([], ...objects)
  })
}

/** Undefined where the two can be compared only as a whole. */
function stepsInto(before: unknown, after: unknown): Step[] | undefined {
  const [oldMap, newMap] = [before ?? {}, after ?? {}]
  if (isPlainObject(oldMap) && isPlainObject(newMap)) return union(Object.keys(oldMap), Object.keys(newMap))
  if (!Array.isArray(before) || !Array.isArray(after) || before.length !== after.length) return undefined
  const names = namesIn(before)
  return names && isDeepStrictEqual(names, namesIn(after))
    ? names.map((name) => ({ name }))
    : [...before.keys()]
}
