import { Refusal } from '../../base/errors.js'
import { NotServed } from '../../clients/kube/discovery.js'
import { hasSyncOption } from '../../model/marks/argo.js'
import { hookPhasesOf, isHook, unknownHookOf, waveOf, type Phase } from '../../model/marks/hooks.js'
import { describe, groupKind, keyOf, kindOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Caller, Reach } from '../../target/task.js'
import type { Manifest } from './manifests.js'
import { marked } from './ownership.js'

/** One object in one phase. A hook of two phases is two items. */
export interface Item {
  ref: Ref
  object: KubeObject
  place: string
  phase: Phase
  wave: number
  isHook: boolean
}

type Definition = KubeObject<{ group?: string; scope?: string; names?: { kind?: string } }>

/** A Job's name becomes a label, and so must fit in 63 characters. */
const SUFFIX_LENGTH = 8
const MOST_PREFIX_LENGTH = 63 - SUFFIX_LENGTH

export function isDefinition({ kind, group }: Ref): boolean {
  return kind === 'CustomResourceDefinition' && group === 'apiextensions.k8s.io'
}

export function isNamespace({ kind, group }: Ref): boolean {
  return kind === 'Namespace' && group === ''
}

/** The `group/Kind` that a CRD defines. */
export function definedBy(definition: KubeObject): string {
  const { spec } = definition as Definition
  return groupKind({ group: spec?.group ?? '', kind: spec?.names?.kind ?? '' })
}

/** Gives each manifest its namespace, name, phase, wave and the release's mark. `task.target` is the release. */
export async function toItems(task: Caller & Reach, manifests: readonly Manifest[]): Promise<Item[]> {
  const release = task.target
  const definitions = manifests.flatMap(({ object }) =>
    isDefinition(refOf(object)) ? [object as Definition] : [],
  )
  const arriving = new Map(
    definitions.map((definition) => [definedBy(definition), definition.spec?.scope !== 'Cluster']),
  )
  const kinds = new Map(
    manifests.map(({ object }) => [`${object.apiVersion} ${object.kind}`, kindOf(object)]),
  )
  const served = new Map(
    await Promise.all([...kinds].map(async ([key, kind]) => [key, await task.cluster.find(kind)] as const)),
  )

  const places = new Map<string, string>()
  return manifests.flatMap(({ object, place }) => {
    const refuse = (why: string): never => {
      throw new Refusal(`${place}: ${why}`)
    }
    const kind = kindOf(object)
    const mayArrive = hasSyncOption(object, 'SkipDryRunOnMissingResource=true') || undefined
    const isNamespaced =
      served.get(`${object.apiVersion} ${object.kind}`)?.namespaced ??
      arriving.get(groupKind(kind)) ??
      mayArrive
    if (isNamespaced === undefined) refuse(new NotServed(kind).message)
    if (unknownHookOf(object)) refuse(`"${unknownHookOf(object)}" is not a hook phase.`)
    if (Number.isNaN(waveOf(object))) refuse('its sync-wave or hook-weight is not a whole number.')
    const { name, generateName = '' } = object.metadata
    if (!name && !isHook(object))
      refuse('only hooks may use generateName, since anything else could not be found again.')

    const namespace = isNamespaced ? object.metadata.namespace || release.namespace : undefined
    const key = keyOf({ ...kind, namespace: namespace ?? '', name })
    if (name && places.has(key))
      refuse(
        `${describe({ ...kind, namespace: namespace ?? '', name })} is also defined at ${places.get(key)}.`,
      )
    places.set(key, place)

    return (isHook(object) ? hookPhasesOf(object) : (['Sync'] as const)).map((phase): Item => {
      const generated =
        name || generateName.slice(0, MOST_PREFIX_LENGTH) + task.newId().slice(0, SUFFIX_LENGTH)
      const named = marked(
        { ...object, metadata: { ...object.metadata, namespace, name: generated, generateName: undefined } },
        release,
      )
      return { ref: refOf(named), object: named, place, phase, wave: waveOf(object), isHook: isHook(object) }
    })
  })
}
