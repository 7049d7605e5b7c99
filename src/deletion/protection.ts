import { CLAIM, DEFINITION, isKind, NAMESPACE, VOLUME } from '../model/kinds.js'
import { syncOptionOf } from '../model/marks/argo.js'
import { helmKeepMark } from '../model/marks/helm.js'
import { refOf, type Kind, type KubeObject } from '../model/objects.js'

/** Why something is to be deleted, and on whose behalf. */
export interface DeletionPolicy {
  /**
   * `tidy`: a hook that has run, or a record. `replace`: it will be created anew.
   * `preview`: a preview's namespace, whose contents were made to be thrown away.
   * `cascade`: a controller removes it, and heeds its own marks.
   */
  purpose: 'prune' | 'delete' | 'tidy' | 'replace' | 'preview' | 'cascade'
  /** The kinds that hold data, and may go all the same. */
  mayLose: readonly string[]
  /** Whether a namespace may go though some kind in it cannot be listed. */
  takesUnseen?: boolean
  /** Why the object is not the deleter's to delete. */
  whyNotOwn(object: KubeObject): string | undefined
  /** Why an object may not go along with what holds or owns it. */
  whyNotAlong(object: KubeObject): string | undefined
  /** Whether the same run deletes the object first. */
  goesFirst?(object: KubeObject): boolean
}

const TAKES_CLAIMS =
  'its claims would go with it, as persistentVolumeClaimRetentionPolicy.whenDeleted is Delete'

/** What the object itself shows. The guard adds what would go with it. */
export function whyProtected(object: KubeObject, policy: DeletionPolicy): string | undefined {
  const { purpose } = policy
  if (purpose === 'replace') return whyIrreplaceable(object)
  const marked = purpose === 'prune' || purpose === 'delete' ? whyMarked(object, purpose) : undefined
  if (marked) return marked
  const cause = takesClaimsAlong(object) ? TAKES_CLAIMS : takesStorageAlong(object)
  if (!cause) return whyKindStays(refOf(object), policy)
  const why = whyKindStays(CLAIM, policy)
  return why && `${cause}, and ${why}`
}

export function whyMarked(object: KubeObject, purpose: DeletionPolicy['purpose']): string | undefined {
  const options = [
    'Prune=false',
    'Prune=confirm',
    ...(purpose === 'prune' ? [] : ['Delete=false', 'Delete=confirm']),
  ]
  const mark = syncOptionOf(object, ...options) ?? helmKeepMark(object)
  return mark && `it is marked ${mark}`
}

export function whyKindStays(kind: Kind, { purpose, mayLose }: DeletionPolicy): string | undefined {
  if (isKind(kind, DEFINITION)) return 'CRDs are never removed'
  if (!isKind(kind, CLAIM) && !isKind(kind, NAMESPACE)) return undefined
  if (purpose === 'replace') return 'a replacement loses no data'
  return mayLose.includes(kind.kind) ? undefined : `"prune-kinds" does not name ${kind.kind}`
}

/** Why deleting this object to create it again would lose data, if it would. */
export function whyIrreplaceable(object: KubeObject): string | undefined {
  const ref = refOf(object)
  if ([DEFINITION, NAMESPACE, CLAIM].some((kind) => isKind(ref, kind)))
    return `a ${ref.kind} is never replaced, as that would lose data`
  if (takesClaimsAlong(object)) return `${TAKES_CLAIMS}. Apply it with Retain first`
  const isBound = isKind(ref, VOLUME) && (object.status as { phase?: string } | undefined)?.phase === 'Bound'
  return isBound || takesStorageAlong(object)
    ? 'only a retained PersistentVolume that is not bound is replaced'
    : undefined
}

export function takesStorageAlong(object: KubeObject): string | undefined {
  if (!isKind(refOf(object), VOLUME)) return undefined
  const { persistentVolumeReclaimPolicy: policy = 'Retain' } = (object.spec ?? {}) as {
    persistentVolumeReclaimPolicy?: string
  }
  return policy === 'Retain' ? undefined : `its storage would go with it, as its reclaim policy is ${policy}`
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
