import type { KubeObject } from '../../model/objects.js'
import type { Request } from '../../model/request.js'

const CLAIM = 'PersistentVolumeClaim'
const TAKES_CLAIMS =
  'its claims would go with it, as persistentVolumeClaimRetentionPolicy.whenDeleted is Delete'

/** Why deleting this object to create it again would lose data, if it would. */
export function whyIrreplaceable(object: KubeObject): string | undefined {
  const { kind, spec, status } = object
  if (['CustomResourceDefinition', 'Namespace', CLAIM].includes(kind))
    return `a ${kind} is never replaced, as that would lose data`
  if (takesClaimsAlong(object)) return `${TAKES_CLAIMS}. Apply it with Retain first`
  if (kind !== 'PersistentVolume') return undefined
  const isRetained =
    (spec as { persistentVolumeReclaimPolicy?: string }).persistentVolumeReclaimPolicy === 'Retain'
  const isBound = (status as { phase?: string } | undefined)?.phase === 'Bound'
  return isRetained && !isBound ? undefined : 'only a retained PersistentVolume that is not bound is replaced'
}

/** Why an object that is due to go stays for the sake of its data, if it does. */
export function whyDataStays({ pruneKinds }: Request, object: KubeObject): string | undefined {
  if (object.kind === 'CustomResourceDefinition') return 'CRDs are never removed'
  const kind = takesClaimsAlong(object) ? CLAIM : object.kind
  if (!['Namespace', CLAIM].includes(kind) || pruneKinds.some((it) => it === kind)) return undefined
  return `${kind === object.kind ? '' : `${TAKES_CLAIMS}, and `}"prune-kinds" does not name ${kind}`
}

function takesClaimsAlong({ kind, spec }: KubeObject): boolean {
  if (kind !== 'StatefulSet') return false
  const { volumeClaimTemplates, persistentVolumeClaimRetentionPolicy } = (spec ?? {}) as {
    volumeClaimTemplates?: unknown[]
    persistentVolumeClaimRetentionPolicy?: { whenDeleted?: string }
  }
  return (
    Boolean(volumeClaimTemplates?.length) && persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete'
  )
}
