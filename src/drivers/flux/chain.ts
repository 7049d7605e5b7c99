import { compact, uniq } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import { ARTIFACT_GENERATOR, FLUX_SOURCES } from '../../model/kinds.js'
import { describe, keyOf, refOf, type Ref } from '../../model/objects.js'
import type { Task } from '../../target/task.js'
import { chartTemplateOf, type FluxObject, type Reference } from './objects.js'
import { WatchedObject } from './watched-object.js'

/** The way that a revision takes to an object, furthest first. What else goes into each link is in its `inputs`. */
export async function readChain(task: Task, object: FluxObject): Promise<WatchedObject[]> {
  const [nearest] = await readInputs(task, [object])
  return nearest ? lineTo(nearest) : []
}

/** The same for a source, which is the last link of its own chain. */
export async function readOwnChain(task: Task, source: WatchedObject): Promise<WatchedObject[]> {
  source.inputs = await readInputs(task, [source.object])
  return lineTo(source)
}

/** These links and all that goes into them, each after its inputs. */
export function withInputs(links: readonly WatchedObject[]): WatchedObject[] {
  return uniq(links.flatMap((link) => [...withInputs(link.inputs), link]))
}

/** A GitRepository has its own revision, whatever it includes. */
function lineTo(link: WatchedObject): WatchedObject[] {
  const [first] = link.ref.kind === 'GitRepository' ? [] : link.inputs
  return [...(first ? lineTo(first) : []), link]
}

/** `path` leads from the object back to the target. The input that gives it its revision comes first. */
async function readInputs(task: Task, path: [FluxObject, ...FluxObject[]]): Promise<WatchedObject[]> {
  const [object, consumer] = path
  const { kind, spec, metadata } = object
  const refTo = (
    { kind = 'GitRepository', name, namespace = metadata.namespace ?? '' }: Reference,
    group = FLUX_SOURCES,
  ): Ref => ({ group, kind, namespace, name })
  const open = async (ref: Ref): Promise<WatchedObject | undefined> => {
    if (path.some((it) => keyOf(refOf(it)) === keyOf(ref))) return undefined
    const link = await WatchedObject.open(task, ref)
    link.inputs = await readInputs(task, [link.object, ...path])
    return link
  }

  const template = chartTemplateOf(object)
  if (template?.sourceRef) {
    const source = refTo({ kind: 'HelmRepository', ...template.sourceRef })
    // helm-controller makes this one, beside the source, on its first pass.
    const chart = { ...source, kind: 'HelmChart', name: `${metadata.namespace}-${metadata.name}` }
    const [input, generated] = await Promise.all([open(source), WatchedObject.open(task, chart, true)])
    generated.inputs = compact([input])
    return [generated]
  }
  if (kind === 'ExternalArtifact') {
    // Its producer may be of any kind.
    const isGenerated = spec.sourceRef?.kind === ARTIFACT_GENERATOR.kind
    const ref = isGenerated && spec.sourceRef && refTo(spec.sourceRef, ARTIFACT_GENERATOR.group)
    return compact([ref && (await open(ref).catch(tolerate(403)))])
  }
  const included = (spec.include ?? []).map(async ({ repository }) => {
    const link = await open(refTo(repository)).catch(tolerate(403))
    if (!link) task.warn(`${describe(refTo(repository))} is included, but cannot be read, so it may be old.`)
    return link
  })
  const images =
    spec.imageRepositoryRef &&
    refTo({ ...spec.imageRepositoryRef, kind: 'ImageRepository' }, 'image.toolkit.fluxcd.io')
  const references = compact([spec.chartRef ?? spec.sourceRef, ...sourcesOfGenerator(object, consumer)])
  const refs = compact([images, ...references.map((it) => refTo(it))])
  return compact(await Promise.all([...included, ...refs.map(open)]))
}

function sourcesOfGenerator({ spec }: FluxObject, artifact: FluxObject | undefined): Reference[] {
  const { originRevision, revision } = spec.artifacts?.find((it) => it.name === artifact?.metadata.name) ?? {}
  const givesRevision = ({ alias }: { alias: string }): number =>
    Number(`@${alias}` === (originRevision ?? revision))
  return (spec.sources ?? []).toSorted((a, b) => givesRevision(b) - givesRevision(a))
}

/** What the object depends on, at any depth, nearest first. */
export async function readDependencies(task: Task, target: WatchedObject): Promise<WatchedObject[]> {
  const found = new Map([[keyOf(target.ref), target]])
  for (const { object, ref: from } of found.values()) {
    // Those of a ResourceSet are of any kind, and its own status names what it waits for.
    const references = from.kind === 'ResourceSet' ? [] : (object.spec.dependsOn ?? [])
    const refs = references.map(({ name, namespace = from.namespace }) => ({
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
