import { posix } from 'node:path'
import { partsOf, sameName } from '../model/images.js'
import type { ImageOverride } from '../model/inputs.js'
import { KUSTOMIZATION_FILES } from '../model/source.js'
import type { Files } from './files.js'
import type { Edit } from './yaml-edit.js'
import { listAt, textAt } from './yaml-nodes.js'

/** In the order in which they take effect. */
const FILE_LISTS = ['bases', 'resources', 'components', 'patchesStrategicMerge', 'patches']

export function kustomizationIn(files: Files, folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => files.locate(folder, name)).find(Boolean)
}

/** As `kustomize edit set image` would, but with the rest of the file left as it is. */
export function kustomizeEdits(files: Files, file: string, wanted: ImageOverride): Edit[] {
  const { name, tag, digest } = partsOf(wanted.image)
  const entries = listAt(files.documents(file)[0]?.data, ['images']).map((entry) => ({
    from: textAt(entry, ['name']) ?? '',
    to: textAt(entry, ['newName']) ?? textAt(entry, ['name']) ?? '',
  }))
  const matching = entries.filter(({ from, to }) => sameName(from, wanted.name) || sameName(to, wanted.name))
  return (matching.length > 0 ? matching : [{ from: wanted.name, to: wanted.name }]).flatMap(
    ({ from, to }) => {
      const values = { ...(sameName(to, name) ? {} : { newName: name }), newTag: tag, digest }
      return Object.entries(values).map(([key, value]) => ({
        place: { file, path: ['images', { name: from }, key] },
        value,
      }))
    },
  )
}

/**
 * The files that building a folder reads objects and patches from, later ones winning.
 * Without a kustomization those are all of its manifests, as Flux and Argo CD take them.
 */
export function filesOf(files: Files, start: string, seen = new Set<string>()): string[] {
  const path = files.locate(start)
  if (!path || seen.has(path)) return []
  seen.add(path)
  if (!files.isFolder(path)) return /\.(ya?ml|json)$/i.test(path) ? [path] : []
  const kustomization = kustomizationIn(files, path)
  if (!kustomization) return files.entriesOf(path).flatMap((entry) => filesOf(files, entry, seen))
  const { data } = files.documents(kustomization)[0] ?? {}
  const named = FILE_LISTS.flatMap((key) => listAt(data, [key])).flatMap(
    (entry) => textAt(entry, []) ?? textAt(entry, ['path']) ?? [],
  )
  return [...named.flatMap((entry) => filesOf(files, posix.join(path, entry), seen)), kustomization]
}
