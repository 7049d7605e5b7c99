import { isPlainObject } from 'es-toolkit/predicate'
import type { Drift } from '../model/report.js'

export type FieldDrift = Drift['fields'][number]

interface Place {
  /** For people: `spec.containers[api].image`. */
  path: string
  /** RFC 6901, into the live object. */
  pointer: string
}

const MOST_VALUE_LENGTH = 2_000
const QUANTITY = /^(\d*\.?\d+)(?:(m|[kMGTP])|([KMGTP])i)?$/

/** The declared fields that the live object does not hold. It may hold any others, as defaults and controllers add them. */
export function driftedFields(
  declared: unknown,
  live: unknown,
  ignored: readonly string[] = [],
): FieldDrift[] {
  const compare = (wanted: unknown, found: unknown, { path, pointer }: Place): FieldDrift[] => {
    if (ignored.includes(pointer) || wanted === null) return []
    if (isPlainObject(wanted) && (found === undefined || isPlainObject(found))) {
      return Object.entries(wanted).flatMap(([key, child]) =>
        compare(child, found?.[key], {
          path: /^[\w-]+$/.test(key) ? `${path}.${key}` : `${path}[${key}]`,
          pointer: `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`,
        }),
      )
    }
    if (Array.isArray(wanted) && Array.isArray(found) && wanted.every(isPlainObject)) {
      const isNamed = new Set(wanted.map(nameOf).filter(Boolean)).size === wanted.length
      return wanted.flatMap((item, position) => {
        const index = isNamed ? found.findIndex((other) => nameOf(other) === nameOf(item)) : position
        const label = isNamed ? nameOf(item) : position
        return compare(item, found[index], { path: `${path}[${label}]`, pointer: `${pointer}/${index}` })
      })
    }
    if (isSame(wanted, found, path)) return []
    return [
      {
        path: path.replace(/^\./, ''),
        inGit: shown(wanted),
        live: found === undefined ? undefined : shown(found),
      },
    ]
  }
  return compare(declared, live, { path: '', pointer: '' })
}

function nameOf(item: unknown): string | undefined {
  return isPlainObject(item) && typeof item.name === 'string' ? item.name : undefined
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
