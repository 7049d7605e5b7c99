import { posix } from 'node:path'
import type { KubeObject } from '../model/objects.js'
import { valueAt, type Path } from '../model/paths.js'
import { isUnder, type Files } from './files.js'
import type { StoredValues } from './helm-values.js'
import { filesOf } from './kustomize.js'
import { listAt, parseText, textAt } from './yaml-nodes.js'

type Spot = Pick<StoredValues<Files>, 'data' | 'place'>

/** Where the folder that a Kustomization builds gives a HelmRelease its values, with the winner last. */
export function valuesOfRelease<F extends Files>(
  files: F,
  folder: string,
  release: KubeObject,
): StoredValues<F>[] {
  const { name, namespace } = release.metadata
  const documents = filesOf(files, folder).flatMap((file) => {
    const all = files.documents(file).filter(({ data }) => data !== null)
    return all.map(({ data, name }) => ({
      data,
      place: { file, document: all.length > 1 ? name : undefined, path: [] },
    }))
  })

  const named = documents
    .flatMap((spot) => [spot, ...inlinePatches(spot)])
    .filter(({ data }) => isObject(data, 'HelmRelease', name))
  // Kustomize may move an object to another namespace, so that tells apart only those of one name.
  const here = named.filter(({ data }) =>
    [namespace, undefined].includes(textAt(data, ['metadata', 'namespace'])),
  )
  const inline = (here.length > 0 ? here : named).map((spot) => descend(spot, ['spec', 'values']))

  const referred = listAt(release, ['spec', 'valuesFrom'])
    .filter((from) => textAt(from, ['kind']) === 'ConfigMap' && !textAt(from, ['targetPath']))
    .flatMap((from) =>
      documents.flatMap((spot) =>
        configMapValues(
          files,
          spot,
          textAt(from, ['name']) ?? '',
          textAt(from, ['valuesKey']) ?? 'values.yaml',
        ),
      ),
    )
  return [...referred, ...inline].map((spot) => ({
    ...spot,
    files,
    role: isUnder(folder, spot.place.file) ? 'own' : 'base',
  }))
}

function isObject(data: unknown, kind: string, name: string): boolean {
  return textAt(data, ['kind']) === kind && textAt(data, ['metadata', 'name']) === name
}

/** Goes on into YAML that is held as text. */
function descend({ data, place }: Spot, path: Path): Spot {
  const value = valueAt(data, path)
  return {
    data: typeof value === 'string' ? parseText(value, place.file)[0]?.data : value,
    place: { ...place, path: [...place.path, ...path] },
  }
}

function inlinePatches(kustomization: Spot): Spot[] {
  return listAt(kustomization.data, ['patches']).map((_, index) =>
    descend(kustomization, ['patches', index, 'patch']),
  )
}

/** From the ConfigMap's own manifest, or from the file that a kustomization generates it from. */
function configMapValues(files: Files, spot: Spot, name: string, key: string): Spot[] {
  if (isObject(spot.data, 'ConfigMap', name)) return [descend(spot, ['data', key])]
  return listAt(spot.data, ['configMapGenerator'])
    .filter((generator) => [name, name.replace(/-\w{10}$/, '')].includes(textAt(generator, ['name']) ?? ''))
    .flatMap((generator) => listAt(generator, ['files']))
    .flatMap((entry) => {
      const [given = '', path = given] = String(entry).split('=')
      const file = posix.basename(given) === key && files.locate(posix.dirname(spot.place.file), path)
      return file ? { data: files.documents(file)[0]?.data, place: { file, path: [] } } : []
    })
}
