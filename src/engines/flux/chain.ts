import { FLUX_SOURCES } from '../../model/kinds.js'
import { keyOf, type Ref } from '../../model/objects.js'
import type { Task } from '../task.js'
import { chartTemplateOf, type FluxObject, type Reference } from './objects.js'
import { WatchedObject } from './watched-object.js'

/** Everything upstream of an object, furthest first. */
export async function readChain(task: Task, object: FluxObject): Promise<WatchedObject[]> {
  const { spec, metadata } = object
  const refTo = (
    { kind = 'GitRepository', name, namespace = metadata.namespace ?? '' }: Reference,
    group = FLUX_SOURCES,
  ): Ref => ({
    group,
    kind,
    namespace,
    name,
  })

  const template = chartTemplateOf(object)
  if (template?.sourceRef) {
    const source = refTo({ kind: 'HelmRepository', ...template.sourceRef })
    // helm-controller makes this one, beside the source, on its first pass.
    const chart = { ...source, kind: 'HelmChart', name: `${metadata.namespace}-${metadata.name}` }
    return Promise.all([WatchedObject.open(task, source), WatchedObject.open(task, chart, true)])
  }
  const images =
    spec.imageRepositoryRef &&
    refTo({ ...spec.imageRepositoryRef, kind: 'ImageRepository' }, 'image.toolkit.fluxcd.io')
  // An ExternalArtifact's sourceRef names its producer, which may be of any kind.
  const reference = object.kind === 'ExternalArtifact' ? undefined : (spec.chartRef ?? spec.sourceRef)
  const ref = images ?? (reference && refTo(reference))
  if (!ref) return []
  const link = await WatchedObject.open(task, ref)
  return [...(await readChain(task, link.object)), link]
}

/** What the object depends on, at any depth, nearest first. */
export async function readDependencies(task: Task, target: WatchedObject): Promise<WatchedObject[]> {
  const found = new Map([[keyOf(target.ref), target]])
  for (const { object, ref: from } of found.values()) {
    const refs = (object.spec.dependsOn ?? []).map(({ name, namespace = from.namespace }) => ({
      ...from,
      namespace,
      name,
    }))
    const links = await Promise.all(
      refs.filter((ref) => !found.has(keyOf(ref))).map((ref) => WatchedObject.open(task, ref)),
    )
    for (const link of links) found.set(keyOf(link.ref), link)
  }
  return [...found.values()].slice(1)
}

export function activeObjects(watched: readonly WatchedObject[]): FluxObject[] {
  for (const it of watched) it.requireActive()
  return watched.map(({ object }) => object)
}
