import { difference } from 'es-toolkit/array'
import { imageName, imagesOf } from '../model/images.js'
import type { KubeObject } from '../model/objects.js'
import type { Action, ImageChange, ResourceReport } from '../model/report.js'
import { unifiedDiff } from './object-diff.js'

interface Storage {
  volumeClaimTemplates?: unknown[]
  persistentVolumeClaimRetentionPolicy?: { whenDeleted?: string }
  persistentVolumeReclaimPolicy?: string
}

export type Change = Pick<ResourceReport, 'diff' | 'imageChanges' | 'losesData'>

/** What a row of a diff says about one object. */
export function changeOf(
  action: Action,
  before: KubeObject | undefined,
  after: KubeObject | undefined,
): Change {
  const imageChanges = after ? imageChangesOf(before ? imagesOf(before) : [], imagesOf(after)) : []
  return {
    diff: unifiedDiff(before, after),
    imageChanges: imageChanges.length > 0 ? imageChanges : undefined,
    losesData: before && (action === 'pruned' || action === 'replaced') ? dataLostWith(before) : undefined,
  }
}

function imageChangesOf(before: string[], after: string[]): ImageChange[] {
  const [gone, come] = [difference(before, after), difference(after, before)]
  const isSwap = gone.length === 1 && come.length === 1
  return come.map((to) => ({ from: gone.find((from) => isSwap || imageName(from) === imageName(to)), to }))
}

function dataLostWith({ kind, spec }: KubeObject): string | undefined {
  const storage = (spec ?? {}) as Storage
  const takesClaims =
    storage.volumeClaimTemplates?.length &&
    storage.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete'
  if (kind === 'StatefulSet' && takesClaims) return 'its claims and their volumes'
  if (kind === 'PersistentVolume' && storage.persistentVolumeReclaimPolicy === 'Delete') return 'its storage'
  if (kind === 'PersistentVolumeClaim') return 'its volume, unless that is retained'
  if (kind === 'Namespace') return 'all that is in it'
  return kind === 'CustomResourceDefinition' ? 'every object of its kind' : undefined
}
