import { difference, uniqBy } from 'es-toolkit/array'
import { imageName, imagesOf } from '../model/images.js'
import type { KubeObject } from '../model/objects.js'
import type { Action, ImageChange, ResourceReport } from '../model/report.js'
import { driftedFields } from './drift.js'
import { declared, unifiedDiff } from './object-diff.js'

interface Storage {
  volumeClaimTemplates?: unknown[]
  persistentVolumeClaimRetentionPolicy?: { whenDeleted?: string }
  persistentVolumeReclaimPolicy?: string
}

const MOST_FIELDS = 3
const LONGEST_CHANGE = 80

export type Change = Pick<ResourceReport, 'diff' | 'imageChanges' | 'fieldChanges' | 'losesData'>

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
    fieldChanges: before && after && action === 'configured' ? fieldChangesOf(before, after) : undefined,
    losesData: before && (action === 'pruned' || action === 'replaced') ? dataLostWith(before) : undefined,
  }
}

/** Undefined unless these few tell the whole change, apart from its images. */
function fieldChangesOf(before: KubeObject, after: KubeObject): string[] | undefined {
  if (after.kind === 'Secret') return undefined
  const [old, now] = [declared(before), declared(after)]
  const fields = uniqBy(
    [
      ...driftedFields(now, old).map(({ path, inGit, live }) => ({ path, from: live, to: inGit })),
      ...driftedFields(old, now).map(({ path, inGit, live }) => ({ path, from: inGit, to: live })),
    ],
    ({ path }) => path,
  ).filter(({ path }) => !path.endsWith('.image'))
  const changes = fields.map(({ path, from = 'unset', to = 'unset' }) => `${lastOf(path)} ${from} → ${to}`)
  const isBrief = changes.length <= MOST_FIELDS && changes.every(({ length }) => length <= LONGEST_CHANGE)
  return changes.length > 0 && isBrief ? changes : undefined
}

/** `env[LEVEL].value` says more than `value`, and `limits.cpu` more than `cpu`. */
function lastOf(path: string): string {
  return /(?:(?:limits|requests)\.\w+|\w+\[[^\]]*\](?:\.value)?|[^.]+)$/.exec(path)?.[0] ?? path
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
