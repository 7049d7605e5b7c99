import { jsonIn, type KubeObject, type Metadata } from './objects.js'
import type { Path, Step } from './paths.js'

export type Manager = NonNullable<Metadata['managedFields']>[number]

/** A set of fields as `managedFields` has it: `f:name`, `k:{"key":…}`, `v:value`, and `.` for the node itself. */
export interface Fields {
  [field: string]: Fields | undefined
}

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'

/** The manifest that a client-side apply has left on the object. */
export function lastAppliedTo(object: KubeObject): KubeObject | undefined {
  return jsonIn(object, LAST_APPLIED) as KubeObject | undefined
}

export function ownsLastApplied(manager: Manager): boolean {
  return owns(manager, ['metadata', 'annotations', LAST_APPLIED])
}

export function fieldsOf(manager: Manager | undefined): Fields | undefined {
  return manager?.fieldsV1 as Fields | undefined
}

/** The step that one key of a set stands for. */
export function stepOf(field: string): Step {
  if (field.startsWith('f:')) return field.slice(2)
  const key = JSON.parse(field.slice(2)) as Step
  return field.startsWith('v:') ? { '.': key } : key
}

function fieldOf(step: Step): string {
  if (typeof step !== 'object') return `f:${step}`
  return '.' in step ? `v:${JSON.stringify(step['.'])}` : `k:${JSON.stringify(step)}`
}

/** The paths of the values that a manager owns, without the mappings and list items that only hold others. */
export function pathsOwnedBy(manager: Manager): Path[] {
  const leavesOf = (fields: Fields = {}): Path[] =>
    Object.entries(fields).flatMap(([field, children = {}]) => {
      if (field === '.') return []
      const below = Object.keys(children).length === 0 ? [[]] : leavesOf(children)
      return below.map((rest) => [stepOf(field), ...rest])
    })
  return leavesOf(fieldsOf(manager))
}

export function owns(manager: Manager, path: Path): boolean {
  return path.reduce((fields, step) => fields?.[fieldOf(step)], fieldsOf(manager)) !== undefined
}
