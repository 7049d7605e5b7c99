import type { Api } from '../http/api.js'
import type { KubeObject, Scope } from '../../model/objects.js'
import { pathOf, type Resource } from './discovery.js'

export interface Listing<T = KubeObject> {
  items: T[]
  resourceVersion: string
}

export interface ListOptions {
  metadataOnly?: boolean
  withManagers?: boolean
}

interface Page {
  items: KubeObject[] | null
  metadata: { resourceVersion: string; continue?: string }
}

const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json'

export async function listAll(
  api: Api,
  resource: Resource,
  scope: Scope,
  signal: AbortSignal,
  { metadataOnly, withManagers }: ListOptions = {},
): Promise<Listing> {
  const { labelSelector, fieldSelector } = scope
  const apiVersion = resource.group ? `${resource.group}/${resource.version}` : resource.version
  const items: KubeObject[] = []
  for (let next: string | undefined; ;) {
    const query = { labelSelector, fieldSelector, limit: '500', continue: next }
    const path = pathOf(resource, { namespace: scope.namespace }, query)
    const page = await api.json<Page>(
      { method: 'GET', path, accept: metadataOnly ? METADATA_ONLY : undefined },
      signal,
    )
    for (const item of page.items ?? []) {
      const object = { ...item, apiVersion, kind: resource.kind }
      items.push(withManagers ? object : lighten(object))
    }
    next = page.metadata.continue
    if (!next) return { items, resourceVersion: page.metadata.resourceVersion }
  }
}

/** Field ownership is often half of an object, and little reads it. */
export function lighten<T extends KubeObject>(object: T): T {
  object.metadata.managedFields = undefined
  return object
}
