import { isEqual } from 'es-toolkit/predicate'
import { isClaim } from '../../deletion/contents.js'
import { whyMarked, type DeletionPolicy } from '../../deletion/protection.js'
import { foreignOwnerOf, hasMarkOf, homeOf } from '../../drivers/release/ownership.js'
import { isMadeBy } from '../../model/marks/owners.js'
import { CLAIM, NAMESPACE } from '../../model/kinds.js'
import { identityOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { ResourceReport } from '../../model/report.js'
import { LABELS } from './identity.js'

/**
 * A preview may take what was deployed into its namespace, unless someone else has marked it to be kept, or a release
 * that lives elsewhere counts on it. `deployed` are the preview's own objects.
 */
export function previewPolicy(
  release: Ref,
  namespace: KubeObject,
  deployed: readonly Ref[] = [],
): DeletionPolicy {
  const marksOf = ({ metadata }: KubeObject): unknown =>
    Object.values(LABELS).map((it) => metadata.labels?.[it])
  return {
    purpose: 'preview',
    mayLose: [NAMESPACE.kind, CLAIM.kind],
    takesUnseen: true,
    whyNotOwn: (now) =>
      isEqual(marksOf(now), marksOf(namespace)) ? undefined : 'its labels have just changed',
    whyNotAlong(object) {
      if (hasMarkOf(release, object) || isMadeBy(deployed, object)) return undefined
      const home = homeOf(object)
      if (home && home !== release.namespace) return `it belongs to ${foreignOwnerOf(release, object)}`
      const marked = whyMarked(object, 'delete')
      return marked && `${marked}, and the preview did not make it`
    },
  }
}

/** Rows for what goes with the namespace, without what controllers make and remake, such as pods. */
export function rowsOfContents(release: Ref, objects: readonly KubeObject[]): ResourceReport[] {
  return objects
    .filter((object) => !object.metadata.ownerReferences?.length || isClaim(object))
    .map((object) => {
      const owner = foreignOwnerOf(release, object)
      const message = `went with the namespace${owner ? `, and belonged to ${owner}` : ''}`
      return { ...identityOf(refOf(object)), action: 'pruned', message }
    })
}
