import { posix } from 'node:path'
import { maxBy } from 'es-toolkit/array'
import { set } from 'es-toolkit/compat'
import { attempt } from 'es-toolkit/util'
import { HELM_RELEASE, isKind } from '../model/kinds.js'
import { kindOf, type KubeObject } from '../model/objects.js'
import { pathOfPointer, valueAt, type Path } from '../model/paths.js'
import { contentsOf, descend, isKustomization, readByBuild, spotsOfBuild, type Spot } from './build.js'
import { isUnder, type Files, type Sharing } from './files.js'
import { mergeValues, type StoredValues } from './helm-values.js'
import { listAt, parseText, textAt } from './yaml-nodes.js'

type Layer = Spot & { mount?: Path; isShared?: boolean }

export interface ReleaseInBuild {
  release: KubeObject
  /** The other releases of its namespace, which may take values from the same ConfigMap. */
  neighbours: readonly KubeObject[]
  sharingOf: (file: string) => Sharing
}

const VALUES = ['spec', 'values']
/** What Kustomize adds to the name of a ConfigMap that it generates. */
const HASH = /-[a-z\d]{10}$/

/** Where the folder that a Kustomization builds gives a HelmRelease its values, with the winner last. */
export function valuesOfRelease<F extends Files>(
  files: F,
  folder: string,
  { release, neighbours, sharingOf }: ReleaseInBuild,
): StoredValues<F>[] {
  const spots = spotsOfBuild(files, folder)
  const name = declaredName(spots, HELM_RELEASE.kind, release.metadata.name)
  const taken = new Set(neighbours.flatMap(configMapsOf).map((it) => it.name))
  const referred = configMapsOf(release).flatMap(({ name, key, targetPath }): Layer[] => {
    const declared = declaredName(spots, 'ConfigMap', name)
    const found = targetPath ? [] : spots.flatMap((spot) => configMapValues(files, spot, declared, key))
    return found.map((it) => ({ ...it, isShared: taken.has(name) }))
  })
  const about = spotsAbout(spots, name, release)
  const layers = [...referred, ...about.flatMap((spot) => inlineValues(files, spot, name))]
  const stored = layers.map(({ data, place, mount, isFixed, isShared }): StoredValues<F> => {
    const role = isUnder(folder, place.file) && !isFixed && !isShared ? 'overlay' : 'base'
    return { role, sharing: sharingOf(place.file), data, files, place, mount }
  })
  const manifest = about.find(({ isPatch }) => !isPatch)?.place.file ?? ''
  const kustomization = contentsOf(files, folder).find(
    (file) => isKustomization(file) && readByBuild(files, posix.dirname(file)).has(manifest),
  )
  return kustomization
    ? [...stored, newPatch(files, kustomization, release, name, sharingOf(kustomization))]
    : stored
}

/** The objects of a build, with each release holding the values that it would take from the ConfigMaps among them. */
export function withValuesInline(objects: readonly KubeObject[]): KubeObject[] {
  const keyOf = ({ metadata }: KubeObject, name = metadata.name): string => `${metadata.namespace}/${name}`
  const maps = new Map(objects.filter(({ kind }) => kind === 'ConfigMap').map((it) => [keyOf(it), it]))
  const used = new Set<KubeObject | undefined>()
  const inlined = objects.map((object) => {
    if (!isKind(kindOf(object), HELM_RELEASE)) return object
    const layers = configMapsOf(object).map(({ name, key, targetPath }) => {
      const map = maps.get(keyOf(object, name))
      used.add(map)
      const text = textAt(map, ['data', key])
      if (text === undefined) return undefined
      return targetPath
        ? set({}, targetPath, text)
        : (attempt(() => parseText(text, name))[1]?.[0]?.data ?? { text })
    })
    const valuesFrom = listAt(object, ['spec', 'valuesFrom']).map((it) =>
      textAt(it, ['name'])?.replace(HASH, ''),
    )
    const values = mergeValues([...layers, valueAt(object, VALUES)])
    return { ...object, spec: { ...(object.spec as object), valuesFrom, values } }
  })
  return inlined.filter((it) => !used.has(it))
}

function configMapsOf(release: KubeObject): { name: string; key: string; targetPath?: string }[] {
  return listAt(release, ['spec', 'valuesFrom'])
    .filter((from) => textAt(from, ['kind']) === 'ConfigMap')
    .map((from) => ({
      name: textAt(from, ['name']) ?? '',
      key: textAt(from, ['valuesKey']) ?? 'values.yaml',
      targetPath: textAt(from, ['targetPath']),
    }))
}

/** An object's name in its manifest or generator, before Kustomize adds a prefix, a suffix or a hash. */
function declaredName(spots: readonly Spot[], kind: string, built: string): string {
  const names = spots.flatMap(({ data, isPatch }) => [
    !isPatch && textAt(data, ['kind']) === kind ? textAt(data, ['metadata', 'name']) : undefined,
    ...(kind === 'ConfigMap' ? listAt(data, ['configMapGenerator']) : []).map((it) => textAt(it, ['name'])),
  ])
  return (
    maxBy(
      names.filter((it) => it && built.includes(it)),
      (it = '') => it.length,
    ) ?? built
  )
}

/** The release's manifest, and the patches that may apply to it. */
function spotsAbout(spots: readonly Spot[], name: string, { metadata }: KubeObject): Spot[] {
  const fits = (pattern: string | undefined, text: string): boolean =>
    !pattern || attempt(() => new RegExp(`^(${pattern})$`).test(text))[1] === true
  const named = spots.filter(({ data, target }) =>
    target
      ? fits(textAt(target, ['kind']), HELM_RELEASE.kind) &&
        [name, metadata.name].some((it) => fits(textAt(target, ['name']), it))
      : textAt(data, ['kind']) === HELM_RELEASE.kind && textAt(data, ['metadata', 'name']) === name,
  )
  // Kustomize may move an object to another namespace, so that tells apart only those of one name.
  const namespaceOf = ({ data, target }: Spot): string | undefined =>
    textAt(target ?? valueAt(data, ['metadata']), ['namespace'])
  const isUnmoved = named.some((it) => namespaceOf(it) === metadata.namespace)
  return named.filter((it) => !isUnmoved || [metadata.namespace, undefined].includes(namespaceOf(it)))
}

function inlineValues(files: Files, spot: Spot, name: string): Layer[] {
  // A patch that does not name the release is there for others too.
  const isShared = Boolean(spot.target) && textAt(spot.target, ['name']) !== name
  if (!Array.isArray(spot.data)) return [{ ...descend(files, spot, VALUES), isShared }]
  return spot.data.flatMap((operation: unknown, index) => {
    const [spec, values, ...mount] = pathOfPointer(textAt(operation, ['path']) ?? '')
    const value = valueAt(operation, ['value'])
    if (spec !== 'spec' || values !== 'values' || value === undefined) return []
    const data = mount.reduceRight<unknown>((inner, key) => ({ [key as string]: inner }), value)
    return {
      ...spot,
      data,
      place: { ...spot.place, path: [...spot.place.path, index, 'value'] },
      mount,
      isShared,
    }
  })
}

/** From the ConfigMap's own manifest, or from the file that a kustomization generates it from. */
function configMapValues(files: Files, spot: Spot, name: string, key: string): Spot[] {
  if (textAt(spot.data, ['kind']) === 'ConfigMap' && textAt(spot.data, ['metadata', 'name']) === name)
    return valueAt(spot.data, ['data', key]) === undefined ? [] : [descend(files, spot, ['data', key])]
  return listAt(spot.data, ['configMapGenerator'])
    .filter((generator) => textAt(generator, ['name']) === name)
    .flatMap((generator) => listAt(generator, ['files']))
    .flatMap((entry) => {
      const [given = '', path = given] = String(entry).split('=')
      const file = posix.basename(given) === key && files.locate(posix.dirname(spot.place.file), path)
      return file ? { data: files.documents(file)[0]?.data, place: { file, path: [] } } : []
    })
}

/** A patch of its own beside the kustomization, for a release that the overlay only takes from a base. */
function newPatch<F extends Files>(
  files: F,
  kustomization: string,
  { apiVersion, kind }: KubeObject,
  name: string,
  sharing: Sharing,
): StoredValues<F> {
  const folder = posix.dirname(kustomization)
  let path = `${name}-image.yaml`
  for (let count = 2; files.locate(folder, path); count++) path = `${name}-image-${count}.yaml`
  const file = posix.join(folder, path)
  const scaffold = [
    { place: { file, path: ['apiVersion'] }, value: apiVersion },
    { place: { file, path: ['kind'] }, value: kind },
    { place: { file, path: ['metadata', 'name'] }, value: name },
    { place: { file: kustomization, path: ['patches', { path }, 'target', 'kind'] }, value: kind },
    { place: { file: kustomization, path: ['patches', { path }, 'target', 'name'] }, value: name },
  ]
  return { role: 'new', sharing, data: undefined, files, place: { file, path: VALUES }, scaffold }
}
