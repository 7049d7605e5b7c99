import { structuredPatch } from 'diff'
import { pick } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { isDeepStrictEqual } from 'node:util'
import { stringify } from 'yaml'
import { clip } from '../base/text.js'
import { LAST_APPLIED } from '../model/fields.js'
import type { KubeObject } from '../model/objects.js'

type Secret = KubeObject & { type?: string; immutable?: boolean }

const MOST_DIFF_LENGTH = 50_000
const MOST_EDITS = 2_000

/** Without what the server and controllers change by themselves. */
export function declared(object: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = object.metadata
  const kept = Object.entries(annotations ?? {}).filter(
    ([key]) => key !== LAST_APPLIED && key !== 'deployment.kubernetes.io/revision',
  )
  const metadata = {
    name,
    namespace,
    labels,
    annotations: kept.length > 0 ? Object.fromEntries(kept) : undefined,
    finalizers,
    ownerReferences,
  }
  return { ...object, metadata, status: undefined }
}

export function differs(live: KubeObject, applied: KubeObject): boolean {
  return !isDeepStrictEqual(declared(live), declared(applied))
}

export function unifiedDiff(before: KubeObject | undefined, after: KubeObject | undefined): string {
  const [old, now] = (before ?? after)?.kind === 'Secret' ? withoutValues(before, after) : [before, after]
  const text = (object: KubeObject | undefined): string =>
    object
      ? stringify(declared(object), { sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false })
      : ''
  const oldText = text(old)
  const patch = structuredPatch('', '', oldText, text(now), '', '', {
    context: 3,
    maxEditLength: MOST_EDITS,
  })
  if (!patch) return `(more than ${MOST_EDITS} lines differ)`
  const oldLines = oldText.split('\n')
  const hunks = patch.hunks.flatMap((it) => {
    const first = it.lines.findIndex((line) => !line.startsWith(' '))
    const field = fieldAround(it.lines[first]?.slice(1) ?? '', oldLines.slice(0, it.oldStart - 1 + first))
    return [
      `@@ -${it.oldStart},${it.oldLines} +${it.newStart},${it.newLines} @@${field && ` ${field}`}`,
      ...it.lines,
    ]
  })
  return clip(hunks.join('\n'), MOST_DIFF_LENGTH)
}

/** The path of the field that holds a line of YAML, since line numbers mean nothing in a rendered object. */
function fieldAround(line: string, above: readonly string[]): string {
  const depthOf = (text: string): number => text.search(/[^ -]/)
  const path: string[] = []
  let depth = depthOf(line)
  for (const text of above.toReversed()) {
    const [, key] = /^[ -]*([\w./-]+):( [|>].*)?$/.exec(text) ?? []
    if (!key || depthOf(text) >= depth) continue
    path.unshift(key)
    depth = depthOf(text)
  }
  return path.join('.')
}

/** Shows which keys change, and none of their values, under whichever field they were put. */
function withoutValues(
  before: KubeObject | undefined,
  after: KubeObject | undefined,
): (KubeObject | undefined)[] {
  const hide = (value: unknown, other: unknown, when: string): unknown => {
    if (value === undefined) return undefined
    if (!isPlainObject(value))
      return other === undefined || isDeepStrictEqual(value, other) ? '(hidden)' : `(hidden, ${when})`
    const others = isPlainObject(other) ? other : {}
    // A key that no Secret may have is a line with a space missing, value and all.
    const entries = Object.entries(value).map(([key, child], index) => [
      /^[\w.-]+$/.test(key) ? key : `(key ${index + 1})`,
      hide(child, others[key], when),
    ])
    return Object.fromEntries(entries)
  }
  const shown = (secret: Secret | undefined, other: Secret | undefined, when: string): Secret | undefined =>
    secret && {
      ...(hide(secret, other, when) as object),
      ...pick(secret, ['apiVersion', 'kind', 'metadata', 'type', 'immutable']),
    }
  return [shown(before, after, 'old'), shown(after, before, 'new')]
}
