import { mapValues, omitBy } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { apply, diff } from 'json8-merge-patch'

// https://www.rfc-editor.org/rfc/rfc7386

export function patched(value: unknown, patch: unknown): unknown {
  // The library makes objects without a prototype, which no comparison finds equal to ours.
  return asJson(apply(asJson(value), asJson(patch)))
}

export function patchBetween(before: unknown, after: unknown): unknown {
  return diff(asJson(before), asJson(after))
}

/** A copy without undefined fields. JSON.stringify would refuse the BigInts that manifests may hold. */
function asJson(value: unknown): unknown {
  if (Array.isArray(value)) return Array.from(value, asJson)
  if (!isPlainObject(value)) return value
  return mapValues(
    omitBy(value, (child) => child === undefined),
    asJson,
  )
}
