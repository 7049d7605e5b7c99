import type { KubeObject } from '../model/objects.js'
import { BrokenSource } from './errors.js'
import { documentsIn } from './tree.js'

/** The key under which a renderer says why the controller may render an object otherwise. */
export const DOUBT = 'gitops-sync/doubt'
export type Doubted = KubeObject & { [DOUBT]?: string }

/** The objects in a manifest or in what a renderer printed, out of their Lists. */
export function objectsIn(text: string, name: string): KubeObject[] {
  const unwrap = (value: unknown): KubeObject[] => {
    const { apiVersion, kind, metadata, items } = (value ?? {}) as Partial<KubeObject> & { items?: unknown }
    if (typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || items === null))
      return ((items ?? []) as unknown[]).flatMap(unwrap)
    const objectName: unknown = metadata?.name ?? metadata?.generateName
    if (typeof apiVersion !== 'string' || typeof kind !== 'string' || typeof objectName !== 'string')
      throw new BrokenSource(`${name} has an object that lacks apiVersion, kind or metadata.name as text.`)
    return [value as KubeObject]
  }
  return documentsIn(text, name).flatMap(unwrap)
}
