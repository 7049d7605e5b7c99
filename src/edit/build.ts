import { posix } from 'node:path'
import { attempt } from 'es-toolkit/util'
import { valueAt, type Path } from '../model/paths.js'
import type { Place } from '../model/places.js'
import { KUSTOMIZATION_FILES } from '../model/source.js'
import { perFolder, type Files } from './files.js'
import { isBlock } from './yaml-edit.js'
import { everyValue, listAt, parseText, textAt } from './yaml-nodes.js'

// What building a folder takes in. Without a kustomization that is all of its manifests, as Flux has it.

/** A manifest, a patch or a kustomization, or a part of one, with where it is written. */
export interface Spot {
  data: unknown
  place: Place
  /** It stands in text that no edit can go into. */
  isFixed?: boolean
  isPatch?: boolean
  /** The objects that its kustomization applies a patch to. */
  target?: unknown
}

const BASES = ['bases', 'resources', 'components']
/** In the order in which they take effect. */
const PATCHES = ['patchesStrategicMerge', 'patches', 'patchesJson6902']
const PLUGINS = ['generators', 'transformers', 'validators']
const MANIFEST = /\.(ya?ml|json)$/i

export function kustomizationIn(files: Files, folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => files.locate(folder, name)).find(Boolean)
}

/** The manifests that a folder holds itself, and the outermost kustomizations in it. */
export function contentsOf(files: Files, start: string, seen = new Set<string>()): string[] {
  const path = files.locate(start)
  if (!path || seen.has(path)) return []
  seen.add(path)
  if (!files.isFolder(path)) return MANIFEST.test(path) ? [path] : []
  const kustomization = kustomizationIn(files, path)
  return kustomization ? [kustomization] : files.entriesOf(path).flatMap((it) => contentsOf(files, it, seen))
}

export function isKustomization(file: string): boolean {
  return KUSTOMIZATION_FILES.includes(posix.basename(file))
}

export function documentsOf(files: Files, file: string): Spot[] {
  const all = files.documents(file).filter(({ data }) => data !== null)
  return all.map(({ data, name }) => ({
    data,
    place: { file, document: all.length > 1 ? name : undefined, path: [] },
  }))
}

/** Goes on into YAML that is held as text. */
export function descend(files: Files, spot: Spot, path: Path): Spot {
  const value = valueAt(spot.data, path)
  const place = { ...spot.place, path: [...spot.place.path, ...path] }
  if (typeof value !== 'string') return { ...spot, data: value, place }
  const [, documents] = attempt(() => parseText(value, place.file))
  const [, isEditable] = attempt(() => isBlock(files.text(place.file), place))
  return { ...spot, data: documents?.[0]?.data, place, isFixed: !isEditable || documents?.length !== 1 }
}

/** What one kustomization names, with the winner last. `ofFolder` gives those of its bases and components. */
export function spotsOfKustomization(
  files: Files,
  file: string,
  ofFolder: (folder: string) => Spot[] = () => [],
): Spot[] {
  const [root] = documentsOf(files, file)
  if (!root) return []
  const spotsOf = (key: string, entry: unknown, index: number): Spot[] => {
    const named = textAt(entry, []) ?? textAt(entry, ['path'])
    const path = named && !named.includes('\n') ? files.locate(posix.dirname(file), named) : undefined
    if (path) return files.isFolder(path) ? ofFolder(path) : documentsOf(files, path)
    return PATCHES.includes(key) ? [descend(files, root, named ? [key, index] : [key, index, 'patch'])] : []
  }
  const listed = [...BASES, ...PATCHES].flatMap((key) =>
    listAt(root.data, [key]).flatMap((entry, index) => {
      const patch = PATCHES.includes(key) && { isPatch: true, target: valueAt(entry, ['target']) }
      return spotsOf(key, entry, index).map((spot) => ({ ...spot, ...patch }))
    }),
  )
  return [...listed, root]
}

/** The values that a kustomization gives each of its `helmCharts`, with the winner last. */
export function valuesOfCharts(files: Files, file: string): Spot[][] {
  const [root] = documentsOf(files, file)
  const inFile = (name: unknown): Spot[] => {
    const path = typeof name === 'string' && files.locate(posix.dirname(file), name)
    return path ? documentsOf(files, path) : []
  }
  return listAt(root?.data, ['helmCharts']).map((chart, index) => [
    ...inFile(valueAt(chart, ['valuesFile'])),
    ...(root && valueAt(chart, ['valuesInline'])
      ? [descend(files, root, ['helmCharts', index, 'valuesInline'])]
      : []),
    ...listAt(chart, ['additionalValuesFiles']).flatMap(inFile),
  ])
}

/** Of the folder and all of its bases, with the winner last. */
export const spotsOfBuild = perFolder((files, start) => {
  const seen = new Set<string>()
  const ofFolder = (folder: string): Spot[] =>
    contentsOf(files, folder, seen).flatMap((file) =>
      isKustomization(file) ? spotsOfKustomization(files, file, ofFolder) : documentsOf(files, file),
    )
  return ofFolder(start)
})

/** Any text in a kustomization that is the name of a file counts, so that no field of Kustomize is overlooked. */
export const readByBuild = perFolder((files, start): ReadonlySet<string> => {
  const [seen, read] = [new Set<string>(), new Set<string>()]
  const addFolder = (folder: string): void => {
    for (const file of contentsOf(files, folder, seen)) {
      read.add(file)
      if (isKustomization(file)) addNamedIn(file, posix.dirname(file))
    }
  }
  const addNamedIn = (file: string, folder: string): void => {
    for (const [[key], value] of files.documents(file).flatMap(({ data }) => [...everyValue(data)])) {
      const path =
        typeof value === 'string' &&
        /^[^\n\0]{1,1000}$/.test(value) &&
        files.locate(folder, value.replace(/^[^=]*=/, ''))
      if (!path) continue
      const isPlugin = PLUGINS.includes(key as string) && isKustomization(file)
      if (!files.isFolder(path)) read.add(path)
      else if (isPlugin || BASES.includes(key as string)) addFolder(path)
      if (isPlugin && !files.isFolder(path) && !isKustomization(path)) addNamedIn(path, folder)
    }
    for (const chart of chartsOf(files, file)) for (const it of readByChart(files, chart)) read.add(it)
  }
  addFolder(start)
  return read
})

/** Those in the repository that a kustomization inflates. */
function chartsOf(files: Files, file: string): string[] {
  const data = files.documents(file)[0]?.data
  const home = posix.join(posix.dirname(file), textAt(data, ['helmGlobals', 'chartHome']) ?? 'charts')
  return listAt(data, ['helmCharts']).flatMap((it) => files.locate(home, textAt(it, ['name']) ?? '') ?? [])
}

/** Values files that merely lie in a chart's folder are not among them, unless a template can read any file. */
export const readByChart = perFolder((files, start): ReadonlySet<string> => {
  const folders = new Set([start])
  const read = new Set<string>()
  for (const folder of folders) {
    const own = files.matching('{Chart.yaml,values.yaml,{templates,charts,crds}/**}', folder)
    const readsAny = own.some((file) => files.mentions(file, /\.Files\b/))
    for (const file of readsAny ? files.matching('**', folder) : own) read.add(file)
    for (const it of listAt(files.documents(posix.join(folder, 'Chart.yaml'))[0]?.data, ['dependencies'])) {
      const [, path] = /^file:\/\/(.+)/.exec(textAt(it, ['repository']) ?? '') ?? []
      const found = path && files.locate(folder, path)
      if (found) folders.add(found)
    }
  }
  return read
})
