import { deploysOthers, isKind, NAMESPACE } from '../../model/kinds.js'
import { refOf, type KubeObject } from '../../model/objects.js'

type Binding = KubeObject & { subjects?: ({ namespace?: string } | null)[] }

/**
 * Moves the output of a kustomization that puts everything in one namespace to another, less the Namespace itself.
 * Controllers' objects stay, since theirs is the controller's namespace and not where they deploy.
 */
export function relocated<T extends { object: KubeObject }>(built: readonly T[], to: string): readonly T[] {
  const placed = built.filter(({ object }) => !isKind(refOf(object), NAMESPACE))
  const [from, ...others] = new Set(placed.map(({ object }) => object.metadata.namespace))
  if (!from || others.length > 0 || placed.some(({ object }) => deploysOthers(refOf(object)))) return built
  for (const { object } of placed) {
    object.metadata.namespace = to
    const { subjects } = object as Binding
    for (const subject of object.kind === 'RoleBinding' && Array.isArray(subjects) ? subjects : [])
      if (subject?.namespace === from) subject.namespace = to
  }
  return built.filter(({ object }) => !isKind(refOf(object), NAMESPACE) || object.metadata.name !== from)
}
