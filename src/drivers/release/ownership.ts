import { createHash } from 'node:crypto'
import { hasStatus } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Fields } from '../../model/fields.js'
import { RELEASE } from '../../model/kinds.js'
import { ARGO_INSTANCE } from '../../model/marks/argo.js'
import { isHook } from '../../model/marks/hooks.js'
import { FOREIGN_MARKS, PART_OF, RELEASE_NAME, type Marks } from '../../model/marks/owners.js'
import {
  annotationOf,
  describe,
  refOf,
  type KubeObject,
  type Metadata,
  type Ref,
} from '../../model/objects.js'
import { isOurs, without } from './field-owners.js'
import type { ReleaseTask } from './options.js'

export function recordRefOf(release: Ref): Ref {
  return { group: '', kind: 'ConfigMap', namespace: release.namespace, name: `gitops-sync-${release.name}` }
}

/** The releases that have a record in a namespace, or for '' in any. */
export async function releasesIn(cluster: Cluster, namespace: string): Promise<Ref[]> {
  const labelSelector = 'applyset.kubernetes.io/id'
  const parents = await cluster.list(
    { group: '', kind: 'ConfigMap', namespace, labelSelector },
    { metadataOnly: true },
  )
  return parents.flatMap(({ metadata }) => {
    const release = {
      ...RELEASE,
      namespace: metadata.namespace ?? '',
      name: metadata.name.replace('gitops-sync-', ''),
    }
    return metadata.labels?.[labelSelector] === applySetId(release) ? release : []
  })
}

/** As the ApplySet convention derives it from the parent object. */
export function applySetId(release: Ref): string {
  const { name, namespace, kind, group } = recordRefOf(release)
  return `applyset-${createHash('sha256').update([name, namespace, kind, group].join('.')).digest('base64url')}-v1`
}

export function marked(object: KubeObject, release: Ref): KubeObject {
  const { metadata } = object
  const labels = { ...metadata.labels, [PART_OF]: applySetId(release) }
  const annotations = { ...metadata.annotations, [RELEASE_NAME]: `${release.namespace}/${release.name}` }
  return { ...object, metadata: { ...metadata, labels, annotations } }
}

export function hasMarkOf(release: Ref, live: KubeObject): boolean {
  return live.metadata.labels?.[PART_OF] === applySetId(release)
}

/** The namespace of the record of whichever release has the object. */
export function homeOf(live: KubeObject): string | undefined {
  return live.metadata.labels?.[PART_OF] && annotationOf(live, RELEASE_NAME)?.split('/')[0]
}

/** Who else manages the object. Marks that this release's own manifest carries prove nothing. */
export function foreignOwnerOf(release: Ref, live: KubeObject, manifest?: KubeObject): string | undefined {
  const { labels, managedFields } = live.metadata
  const isMarked = hasMarkOf(release, live)
  if (labels?.[PART_OF] && !isMarked)
    return `the release ${annotationOf(live, RELEASE_NAME) ?? labels[PART_OF]}`
  for (const { owner, field, keys } of FOREIGN_MARKS) {
    const [key = ''] = keys
    const name = live.metadata[field]?.[key]
    if (name && !(isMarked && manifest?.metadata[field]?.[key] === name))
      return `${owner} ${name.split(':')[0]}`
  }
  // Argo CD 2 tracks by a label that every chart sets, so it counts only beside Argo CD's own writes.
  const isArgos =
    !isMarked &&
    labels?.[ARGO_INSTANCE] &&
    managedFields?.some(({ manager }) => manager?.startsWith('argocd'))
  return isArgos ? `the Argo CD Application ${labels[ARGO_INSTANCE]}` : undefined
}

interface Declared {
  ref: Ref
  object: KubeObject
}

/** Names an existing object that writing would adopt, with its former owner. Undefined if it is the release's own. */
export function admissionOf(release: Ref, { ref, object }: Declared, live: KubeObject): string | undefined {
  const owner = foreignOwnerOf(release, live, object)
  if (owner) return `${describe(ref)} (from ${owner})`
  return hasMarkOf(release, live) ? undefined : describe(ref)
}

/** The end of a sentence about an existing object that this run may not write. */
export function whyNotAdmitted(
  { target, options }: Pick<ReleaseTask, 'target' | 'options'>,
  item: Declared,
  live: KubeObject,
): string | undefined {
  if (!admissionOf(target, item, live)) return undefined
  const owner = foreignOwnerOf(target, live, item.object)
  if (options.neverAdopts)
    return `already exists${owner ? ` and belongs to ${owner}` : ''}, and ${options.neverAdopts} adopts nothing`
  // A hook's delete policy would go on to remove what it had adopted.
  if (!owner && isHook(item.object) && !options.takeOwnership)
    return 'already exists and is not of this release, so a hook of that name may not replace it. Rename the hook, or set "take-ownership: true"'
  return owner && !options.takeOwnership
    ? `belongs to ${owner}. To take it over, set "take-ownership: true"`
    : undefined
}

/**
 * After the first apply to an object that existed: drops the former owner's marks, so that it does not prune the
 * object, and its share of the manifest's fields, which would keep them alive once they leave the manifest.
 */
export async function takeOver(
  cluster: Cluster,
  release: Ref,
  manifest: KubeObject,
  applied: KubeObject,
): Promise<void> {
  const stale = (field: Marks['field']): object => {
    const keys = FOREIGN_MARKS.filter((marks) => marks.field === field).flatMap((marks) => marks.keys)
    return Object.fromEntries(
      keys.filter((key) => !manifest.metadata[field]?.[key]).map((key) => [key, null]),
    )
  }
  for (
    let live: KubeObject | undefined = applied;
    live && hasMarkOf(release, live);
    live = await cluster.get(refOf(manifest))
  ) {
    const { resourceVersion, managedFields = [] }: Metadata = live.metadata
    const ours = managedFields.find(isOurs)
    const parted = managedFields
      .map((entry) =>
        entry === ours || entry.subresource
          ? entry
          : { ...entry, fieldsV1: without(entry.fieldsV1 as Fields, ours?.fieldsV1 as Fields) },
      )
      .filter(({ fieldsV1 }) => fieldsV1)
    try {
      const metadata = {
        resourceVersion,
        managedFields: parted,
        labels: stale('labels'),
        annotations: stale('annotations'),
      }
      return void (await cluster.patch(refOf(manifest), { metadata }))
    } catch (error) {
      if (!hasStatus(error, 409)) throw error
    }
  }
}
