import type { DeletionPolicy } from '../../deletion/protection.js'
import { isMadeBy } from '../../model/marks/owners.js'
import { keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { ReleaseOptions } from './options.js'
import { foreignOwnerOf, hasMarkOf, recordRefOf } from './ownership.js'

/** What a release may delete. `going` is what the same run removes, by key, and may change until it is asked. */
export function releasePolicy(
  { target, options }: { target: Ref; options?: Pick<ReleaseOptions, 'pruneKinds'> },
  purpose: DeletionPolicy['purpose'],
  going: ReadonlyMap<string, Ref> = new Map(),
): DeletionPolicy {
  const goesFirst = (object: KubeObject): boolean =>
    hasMarkOf(target, object) && going.has(keyOf(refOf(object)))
  return {
    purpose,
    mayLose: options?.pruneKinds ?? [],
    goesFirst,
    whyNotOwn(object) {
      const owner = foreignOwnerOf(target, object)
      if (hasMarkOf(target, object)) return owner && `${owner} also manages it`
      return owner ? `it now belongs to ${owner}` : NOT_OURS
    },
    whyNotAlong(object) {
      const isOwned = Boolean(object.metadata.ownerReferences?.length)
      if (goesFirst(object) || keyOf(refOf(object)) === keyOf(recordRefOf(target))) return undefined
      if (isMadeBy([...going.values()], object)) return undefined
      const owner = foreignOwnerOf(target, object)
      if (owner) return `it belongs to ${owner}`
      // A controller may have copied the mark from what it made the object for.
      if (object.metadata.ownerReferences?.some(({ controller }) => controller)) return undefined
      if (hasMarkOf(target, object)) return 'this release keeps it'
      return isOwned ? undefined : 'this release did not make it'
    },
  }
}

export const NOT_OURS = 'it is no longer the object that this release made'
