import { isPlainObject } from 'es-toolkit/predicate'

/**
 * A key, a position in a list, or the items that have these fields, which survives a change of order.
 * `{}` is every child, and `{ '.': value }` the item that is this value.
 */
export type Step = string | number | Readonly<Record<string, unknown>>

/** The way to a field. JSON pointers, jq, `managedFields` and `write-to` are all read into this. */
export type Path = readonly Step[]

const PLAIN_KEY = /^[\w-]+$/
const QUOTED = String.raw`"(?:[^"\\]|\\["\\])*"`
const SPELT_STEP = new RegExp(
  String.raw`\.([\w-]+)|\[(\d+)\]|\[(name|path)=([^\]]+)\]|\.?\[(${QUOTED})\]`,
  'gy',
)
const JQ_STEP = new RegExp(
  String.raw`\s*\|?\s*(?:\.(?<key>[A-Za-z_][\w-]*)|\.(?<quoted>${QUOTED})|\.?\[(?<index>\d+|${QUOTED})\]|` +
    String.raw`\.?\[\]\??(?:\s*\|\s*select\((?<condition>(?:[^()]|\([^()]*\))*)\))?)\??`,
  'gy',
)
const JQ_EQUALS = new RegExp(String.raw`^\s*\.(\w+)\s*==\s*(${QUOTED}|\d+)\s*$`)

/** Whether the step leads to the child that stands under this key or position. */
export function leadsTo(step: Step, key: string | number, child: unknown): boolean {
  if (typeof step !== 'object') return String(step) === String(key)
  return Object.entries(step).every(([field, wanted]) => {
    if (field === '.') return child === wanted
    // A manifest may leave out a port's protocol, which `managedFields` always names.
    return isPlainObject(child) && (child[field] ?? (field === 'protocol' ? 'TCP' : undefined)) === wanted
  })
}

export function childAt(value: unknown, step: Step): unknown {
  if (typeof value !== 'object' || value === null) return undefined
  if (typeof step !== 'object')
    return Object.hasOwn(value, step) ? (Reflect.get(value, step) as unknown) : undefined
  return Array.isArray(value) ? value.find((item, index) => leadsTo(step, index, item)) : undefined
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce(childAt, root)
}

/** Whether `outer` leads to the field of `root` that `path` leads to, or to one that holds it. */
export function contains(outer: Path, path: Path, root: unknown): boolean {
  return outer.every((step, depth) => {
    const own = path[depth]
    if (own === undefined) return false
    const parent = valueAt(root, path.slice(0, depth))
    const child = childAt(parent, own)
    if (typeof own !== 'object') return leadsTo(step, own, child)
    // An item that is gone is known only by the fields that named it.
    return leadsTo(step, Array.isArray(parent) ? parent.indexOf(child) : -1, child ?? own)
  })
}

/** A copy without these fields. An item of a list leaves a gap, so that the others keep their places. */
export function withoutFields(value: unknown, paths: readonly Path[]): unknown {
  if (paths.length === 0) return value
  if (paths.some((path) => path.length === 0)) return undefined
  const below = (key: string | number, child: unknown): unknown =>
    withoutFields(
      child,
      paths.flatMap(([step = {}, ...rest]) => (leadsTo(step, key, child) ? [rest] : [])),
    )
  if (Array.isArray(value)) return value.map((item, index) => below(index, item))
  if (!isPlainObject(value)) return value
  const entries = Object.entries(value).map(([key, child]) => [key, below(key, child)] as const)
  return Object.fromEntries(entries.filter(([, child]) => child !== undefined))
}

/** For a message, as in `spec.template.spec.containers[api].image`. */
export function describePath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'object') return `[${Object.values(step).join(' ')}]`
    return typeof step === 'string' && PLAIN_KEY.test(step) ? `.${step}` : `[${step}]`
  })
  return steps.join('').replace(/^\./, '')
}

/** As `write-to` takes it, and `parsePath` reads it back. */
export function spellPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'object') return `[${Object.entries(step).flat().join('=')}]`
    return typeof step === 'string' && PLAIN_KEY.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`
  })
  return steps.join('').replace(/^\./, '')
}

/** Undefined unless all of the text is a path. The leading dot that yq wants may be there. */
export function parsePath(text: string): Path | undefined {
  const dotted = text.replace(/^\.?(?!\[)/, '.').replace(/^\.+/, '.')
  return stepsIn(dotted, SPELT_STEP)?.map(([, key, index, field, value, quoted = '']) => {
    if (field) return { [field]: value }
    return index ? Number(index) : (key ?? (JSON.parse(quoted) as string))
  })
}

/** https://www.rfc-editor.org/rfc/rfc6901 */
export function pathOfPointer(pointer: string): Path {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

/**
 * Reads keys, indexes, `[]` and `[] | select(…)`, and gives undefined for any other jq. A condition other than
 * `.field == value` is taken to select every item, and the path is then not exact.
 */
export function pathOfJq(expression: string): { path: Path; isExact: boolean } | undefined {
  const steps = stepsIn(expression.trim(), JQ_STEP)?.map(({ groups = {} }) => groups)
  if (!steps?.length) return undefined
  const path = steps.map(({ key, quoted, index, condition = '' }): Step => {
    const literal = quoted ?? index
    if (key ?? literal) return key ?? (JSON.parse(literal ?? '') as string | number)
    const [, field, value = ''] = JQ_EQUALS.exec(condition) ?? []
    return field ? { [field]: JSON.parse(value) as unknown } : {}
  })
  return { path, isExact: steps.every(({ condition }) => !condition || JQ_EQUALS.test(condition)) }
}

function stepsIn(text: string, step: RegExp): RegExpExecArray[] | undefined {
  const matches = [...text.matchAll(step)]
  return matches.map(([whole]) => whole).join('') === text ? matches : undefined
}

/** Undefined unless each item has a name of its own, as containers, ports and variables do. */
export function namesIn(list: readonly unknown[]): string[] | undefined {
  const names = list.map((item) => childAt(item, 'name')).filter((name) => typeof name === 'string')
  return new Set(names).size === list.length ? names : undefined
}
