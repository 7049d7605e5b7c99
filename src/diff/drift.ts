import { isPlainObject } from 'es-toolkit/predicate'
import { childAt, contains, describePath, namesIn, type Path } from '../model/paths.js'
import type { Drift } from '../model/report.js'

export type FieldDrift = Drift['fields'][number]

const MOST_VALUE_LENGTH = 2_000
const QUANTITY = /^(\d*\.?\d+)(?:(m|[kMGTP])|([KMGTP])i)?$/

/** The declared fields that the live object does not hold. It may hold any others, as defaults and controllers add them. */
export function driftedFields(declared: unknown, live: unknown, ignored: readonly Path[] = []): FieldDrift[] {
  const compare = (wanted: unknown, found: unknown, path: Path): FieldDrift[] => {
    if (wanted === null || wanted === undefined || ignored.some((it) => contains(it, path, live))) return []
    if (isPlainObject(wanted) && (found === undefined || isPlainObject(found)))
      return Object.entries(wanted).flatMap(([key, child]) => compare(child, found?.[key], [...path, key]))
    if (Array.isArray(wanted) && Array.isArray(found) && wanted.every(isPlainObject)) {
      const isNamed = namesIn(wanted) !== undefined
      return wanted.flatMap((item, position) => {
        const step = isNamed ? { name: item.name as string } : position
        return compare(item, childAt(found, step), [...path, step])
      })
    }
    const described = describePath(path)
    if (isSame(wanted, found, described)) return []
    return [{ path: described, inGit: shown(wanted), live: found === undefined ? undefined : shown(found) }]
  }
  return compare(declared, live, [])
}

/** The API server drops empty values, and spells quantities in its own way. */
function isSame(wanted: unknown, found: unknown, path: string): boolean {
  const text = JSON.stringify(wanted)
  if (found === undefined) return ['""', '0', 'false', '[]'].includes(text)
  if (text === JSON.stringify(found)) return true
  return /\.(limits|requests|hard|capacity|sizeLimit)\b/.test(path) && amountOf(wanted) === amountOf(found)
}

/** In thousandths. NaN, which equals nothing, for what is no quantity. */
function amountOf(value: unknown): number {
  const [, digits, decimal = ' ', binary = ' '] = QUANTITY.exec(String(value)) ?? []
  return Math.round(Number(digits) * 1000 ** 'm kMGTP'.indexOf(decimal) * 1024 ** ' KMGTP'.indexOf(binary))
}

function shown(value: unknown): string {
  const text = JSON.stringify(value)
  // A Secret's value that is cut in two could no longer be recognised and hidden.
  return text.length > MOST_VALUE_LENGTH ? `(${text.length} characters)` : text
}
