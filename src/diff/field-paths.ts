import { isPlainObject } from 'es-toolkit/predicate'

/** A key or an index, or those children that have these fields. An empty record is every child. */
export type FieldPath = (string | Record<string, unknown>)[]

const QUOTED = String.raw`"(?:[^"\\]|\\["\\])*"`
const JQ_STEP = new RegExp(
  String.raw`\s*\|?\s*(?:\.(?<key>[A-Za-z_]\w*)|\.(?<quoted>${QUOTED})|\.?\[(?<index>\d+|${QUOTED})\]|` +
    String.raw`\.?\[\]\??(?:\s*\|\s*select\(\s*\.(?<field>\w+)\s*==\s*(?<value>${QUOTED}|\d+)\s*\))?)\??`,
  'gy',
)

export function pathOfPointer(pointer: string): FieldPath {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

/** Keys, indexes, `[]` and `[] | select(.field == value)`. Undefined for any other jq. */
export function pathOfJq(expression: string): FieldPath | undefined {
  const steps = [...expression.trim().matchAll(JQ_STEP)]
  if (steps.length === 0 || steps.map(([text]) => text).join('') !== expression.trim()) return undefined
  return steps.map(({ groups: { key, quoted, index, field, value = '' } = {} }) => {
    const literal = quoted ?? index
    if (key ?? literal) return key ?? String(JSON.parse(literal ?? ''))
    return field ? { [field]: JSON.parse(value) as unknown } : {}
  })
}

/** The fields in an entry of `managedFields`. */
export function pathsOfManaged(fields: unknown): FieldPath[] {
  return Object.entries(fields ?? {}).flatMap(([key, below]: [string, unknown]): FieldPath[] => {
    if (!/^[fk]:/.test(key)) return []
    const step = key.startsWith('f:') ? key.slice(2) : (JSON.parse(key.slice(2)) as Record<string, unknown>)
    const isLeaf = Object.keys(below ?? {}).length === 0
    return isLeaf ? [[step]] : pathsOfManaged(below).map((path) => [step, ...path])
  })
}

/** A copy without these fields. An item of a list leaves a gap, so that the others keep their places. */
export function withoutFields(value: unknown, paths: readonly FieldPath[]): unknown {
  if (paths.some((path) => path.length === 0)) return undefined
  const below = (key: string, child: unknown): unknown => {
    const leadsHere = ([step]: FieldPath): boolean =>
      typeof step === 'string'
        ? step === key
        : Object.entries(step ?? {}).every(
            ([field, wanted]) => isPlainObject(child) && child[field] === wanted,
          )
    return withoutFields(
      child,
      paths.filter(leadsHere).map((path) => path.slice(1)),
    )
  }
  if (paths.length === 0) return value
  if (Array.isArray(value)) return value.map((item, index) => below(String(index), item))
  if (!isPlainObject(value)) return value
  const entries = Object.entries(value).map(([key, child]) => [key, below(key, child)] as const)
  return Object.fromEntries(entries.filter(([, child]) => child !== undefined))
}
