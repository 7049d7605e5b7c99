import { driftedFields } from '../../../diff/drift.js'
import { isAppliedBy } from '../../../diff/dry-run.js'
import type { Handling } from '../../../diff/sides.js'
import { lastAppliedTo } from '../../../model/fields.js'
import { DEFINITION, isKind, NAMESPACE } from '../../../model/kinds.js'
import { hasSyncOption } from '../../../model/marks/argo.js'
import { refOf, type KubeObject } from '../../../model/objects.js'
import { valueAt, type Path } from '../../../model/paths.js'

// How a sync writes one object, as in applyObject of
// https://github.com/argoproj/argo-cd/blob/v3.4.3/gitops-engine/pkg/sync/sync_context.go

export const MANAGER = 'argocd-controller'

/** What Kubernetes allows for all the annotations of an object. */
const MOST_ANNOTATION_BYTES = 256 * 1024

/** The immutable fields that Kubernetes fills in, and does not keep when an object is replaced. */
const FILLED_IN: Record<string, string[]> = {
  Job: ['selector'],
  PersistentVolumeClaim: ['volumeName', 'storageClassName'],
}

/** `apply` is server-side, and `patch` is kubectl's client-side apply. */
export interface Way {
  verb: 'apply' | 'patch' | 'replace'
  isForced: boolean
}

/** `options` are the Application's. Argo CD takes Force=true only from the object. */
export function wayOf(options: readonly string[], object: KubeObject, live: KubeObject | undefined): Way {
  const isMarked = (option: string): boolean => [object, live].some((it) => it && hasSyncOption(it, option))
  const isServerSide =
    (options.includes('ServerSideApply=true') || hasSyncOption(object, 'ServerSideApply=true')) &&
    !hasSyncOption(object, 'ServerSideApply=false')
  const replaces = options.includes('Replace=true') || isMarked('Replace=true')
  return { verb: replaces ? 'replace' : isServerSide ? 'apply' : 'patch', isForced: isMarked('Force=true') }
}

export function handlingBy({ verb, isForced }: Way, object: KubeObject): Handling {
  if (verb === 'apply' && isForced)
    return { whyRefused: () => 'Force=true cannot be used with ServerSideApply=true.' }
  if (verb === 'patch' && !fitsAnnotation(object))
    return {
      whyRefused: () =>
        'client-side apply copies it into an annotation, which holds only 256 KiB. Give it the sync option ServerSideApply=true.',
    }
  if (verb !== 'replace' || [NAMESPACE, DEFINITION].some((kind) => isKind(refOf(object), kind))) return {}
  if (isForced) return { whyRecreated: 'each sync deletes and creates it, under Force=true and Replace=true' }
  const filledIn = FILLED_IN[object.kind]
  const whyRefused: Handling['whyRefused'] = (live) => {
    const field = filledIn?.find((it) => valueAt(live, ['spec', it]) && !valueAt(object, ['spec', it]))
    return field && `Replace=true would remove its spec.${field}, which cannot be changed.`
  }
  return filledIn ? { whyRefused } : {}
}

/**
 * Argo CD knows that a field has left a manifest only from its record of the last apply. Without one, an apply keeps
 * the field, and a replace happens only if something else makes the object OutOfSync.
 */
export function whyRemovalIsUnsure(
  { verb }: Way,
  [previous, object]: [KubeObject | undefined, KubeObject],
  live: KubeObject | undefined,
  ignored: readonly Path[],
): string | undefined {
  if (!previous || !live?.metadata.managedFields) return undefined
  if (lastAppliedTo(live) || (verb !== 'patch' && isAppliedBy(live, MANAGER))) return undefined
  const [gone] = driftedFields(previous, object).filter((it) => it.live === undefined)
  // The manifest is asked too, since argocd-server masks the values of a live Secret.
  const isOutOfSync = [previous, live].every((it) => driftedFields(object, it, ignored).length > 0)
  if (!gone || (verb === 'replace' && isOutOfSync)) return undefined
  return `Argo CD has no record of applying it, as after Replace=true, so it may not remove ${gone.path}`
}

/** Go escapes each of `<`, `>` and `&` in JSON as six characters. */
function fitsAnnotation(object: KubeObject): boolean {
  const json = JSON.stringify([object, object.metadata.annotations], (_, it: unknown) =>
    typeof it === 'bigint' ? Number(it) : it,
  )
  return Buffer.byteLength(json.replace(/[<>&]/g, '\\u0000')) <= MOST_ANNOTATION_BYTES
}
