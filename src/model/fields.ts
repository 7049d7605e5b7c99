import { isPlainObject } from 'es-toolkit/predicate'
import { jsonIn, type KubeObject, type Metadata } from './objects.js'

export type Manager = NonNullable<Metadata['managedFields']>[number]

/** A set of fields as `managedFields` has it: `f:name`, `k:{"key":…}`, `v:value`, and `.` for the node itself. */
export interface Fields {
  [field: string]: Fields | undefined
}

/** The way to one field, in the same spelling. */
export type Path = readonly string[]

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'

/** The manifest that a client-side apply has left on the object. */
export function lastAppliedTo(object: KubeObject): KubeObject | undefined {
  return jsonIn(object, LAST_APPLIED) as KubeObject | undefined
}

export function ownsLastApplied(manager: Manager): boolean {
  return owns(manager, ['f:metadata', 'f:annotations', `f:${LAST_APPLIED}`])
}

export function fieldsOf(manager: Manager | undefined): Fields | undefined {
  return manager?.fieldsV1 as Fields | undefined
}

/** The paths of the values in a set, without the mappings and list items that only hold others. */
export function leavesOf(fields: Fields = {}): Path[] {
  return Object.entries(fields).flatMap(([field, children = {}]) => {
    if (field === '.') return []
    if (Object.keys(children).length === 0) return [[field]]
    return leavesOf(children).map((rest) => [field, ...rest])
  })
}

export function owns(manager: Manager, path: Path): boolean {
  return path.reduce((fields, field) => fields?.[field], fieldsOf(manager)) !== undefined
}

/** A manifest may leave out a key that has a default, such as a port's protocol. */
export function namesItem(field: string, item: unknown): boolean {
  if (field.startsWith('v:')) return JSON.parse(field.slice(2)) === item
  if (!field.startsWith('k:') || !isPlainObject(item)) return false
  return Object.entries(JSON.parse(field.slice(2)) as object).every(
    ([key, value]) => item[key] === value || (key === 'protocol' && !item[key] && value === 'TCP'),
  )
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, field): unknown => {
    if (Array.isArray(value)) return value.find((item) => namesItem(field, item))
    return isPlainObject(value) && field.startsWith('f:') ? value[field.slice(2)] : undefined
  }, root)
}

/** As in `spec.template.spec.containers[api].image`. */
export function spell(path: Path): string {
  const parts = path.map((field) => {
    if (field.startsWith('f:')) return `.${field.slice(2)}`
    const key: unknown = JSON.parse(field.slice(2))
    return `[${(isPlainObject(key) ? Object.values(key) : [key]).join(' ')}]`
  })
  return parts.join('').slice(1)
}
