import { structuredPatch } from 'diff'
import { isDeepStrictEqual } from 'node:util'
import { stringify } from 'yaml'
import { clip } from '../base/text.js'
import type { KubeObject } from '../model/objects.js'

type Secret = KubeObject & { data?: Record<string, string> }

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
const MOST_DIFF_LENGTH = 50_000
const MOST_EDITS = 2_000

/** Without what the server and controllers change by themselves. */
function declared(object: KubeObject): KubeObject {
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
  const patch = structuredPatch('', '', text(old), text(now), '', '', {
    context: 3,
    maxEditLength: MOST_EDITS,
  })
  if (!patch) return `(more than ${MOST_EDITS} lines differ)`
  const hunks = patch.hunks.flatMap((it) => [
    `@@ -${it.oldStart},${it.oldLines} +${it.newStart},${it.newLines} @@`,
    ...it.lines,
  ])
  return clip(hunks.join('\n'), MOST_DIFF_LENGTH)
}

/** Shows which keys change, and none of their values. */
function withoutValues(before: Secret | undefined, after: Secret | undefined): (Secret | undefined)[] {
  const hide = (secret: Secret | undefined, other: Secret | undefined, when: string): Secret | undefined => {
    const others = other?.data ?? {}
    const data = Object.entries(secret?.data ?? {}).map(
      ([key, value]) =>
        [key, key in others && others[key] !== value ? `(hidden, ${when})` : '(hidden)'] as const,
    )
    return secret && { ...secret, data: Object.fromEntries(data) }
  }
  return [hide(before, after, 'old'), hide(after, before, 'new')]
}
