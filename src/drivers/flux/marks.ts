import type { KubeObject } from '../../model/objects.js'

/** Flux applies no object that has one of these. */
export const PAUSES = {
  'kustomize.toolkit.fluxcd.io/reconcile': 'disabled',
  'kustomize.toolkit.fluxcd.io/ssa': 'ignore',
}

/** Flux creates such an object, and then leaves it alone. */
export const ONCE = { 'kustomize.toolkit.fluxcd.io/ssa': 'ifnotpresent' }

/** Flux takes a mark as a label or an annotation, with its value in any case. */
export function markOn({ metadata }: KubeObject, wanted: Record<string, string>): string | undefined {
  const marks = { ...metadata.labels, ...metadata.annotations }
  const [name] = Object.entries(wanted).find(([key, value]) => marks[key]?.toLowerCase() === value) ?? []
  return name && `${name}: ${marks[name]}`
}
