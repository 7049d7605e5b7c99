import { uniqBy } from 'es-toolkit/array'
import { hasStatus, tolerate } from '../http/api-error.js'
import type { Api } from '../http/api.js'
import { groupKind } from '../../model/objects.js'
import { apiRoot, type Resource } from './discovery.js'

interface GroupList {
  groups: { name: string; versions: { version: string }[] }[]
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[]
}

/** Every kind whose objects can be listed and deleted, as served now, and the groups that are down. */
export async function storedKinds(
  api: Api,
  signal: AbortSignal,
): Promise<{ kinds: Resource[]; unavailable: string[] }> {
  const unavailable = new Set<string>()
  const read = async (group: string, version: string): Promise<Resource[]> => {
    const request = { method: 'GET', path: apiRoot(group, version) } as const
    // An aggregated API that is down would be retried for minutes.
    const list = await api.text(request, signal, false).then(
      (text) => JSON.parse(text) as ResourceList,
      (error: unknown) =>
        hasStatus(error, 503) && group.includes('.')
          ? void unavailable.add(group)
          : api.json<ResourceList>(request, signal).catch(tolerate(404)),
    )
    return (list?.resources ?? [])
      .filter(
        ({ name, verbs = [] }) => !name.includes('/') && verbs.includes('list') && verbs.includes('delete'),
      )
      .map(({ kind, name, namespaced }) => ({ group, version, kind, plural: name, namespaced }))
  }
  const { groups } = await api.json<GroupList>({ method: 'GET', path: '/apis' }, signal)
  const served = groups.flatMap(({ name, versions }) => versions.map(({ version }) => read(name, version)))
  // A group lists its preferred version first.
  const kinds = uniqBy((await Promise.all([read('', 'v1'), ...served])).flat(), groupKind)
  return { kinds, unavailable: [...unavailable] }
}
