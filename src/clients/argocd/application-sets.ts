import { ApiError, tolerate } from '../http/api-error.js'
import type { Listener } from '../kube/collection.js'
import { lighten } from '../kube/list.js'
import type { KubeObject, Ref } from '../../model/objects.js'
import type { Query, ServerClient } from './client.js'
import { Poll } from './streams.js'

/** The server's ApplicationSets. Before 3.4 it has no stream of them. */
export class ApplicationSets {
  constructor(private readonly client: ServerClient) {}

  async get<T extends KubeObject>({ namespace, name }: Ref, signal: AbortSignal): Promise<T | undefined> {
    const call = {
      path: `/applicationsets/${encodeURIComponent(name)}`,
      query: { appsetNamespace: namespace },
    }
    const set = await this.client.call<T>(call, signal).catch(tolerate(404))
    return set && typed(set)
  }

  async list(query: Query, signal: AbortSignal): Promise<KubeObject[]> {
    const { items } = await this.client.call<{ items: KubeObject[] | null }>(
      { path: '/applicationsets', query },
      signal,
    )
    return (items ?? []).map(typed)
  }

  /** The server's only way to change one. It keeps the labels and annotations that `set` leaves out. */
  async upsert<T extends KubeObject>(
    set: KubeObject,
    signal: AbortSignal,
    landed: () => Promise<undefined>,
  ): Promise<T> {
    const { template } = set.spec as { template?: { spec?: { project?: string } } }
    if (template?.spec?.project?.includes('{{'))
      throw new ApiError(403, {
        message: "Argo CD's server changes no ApplicationSet whose project is a template.",
      })
    const body = { ...set, metadata: { ...set.metadata, resourceVersion: undefined } }
    const call = { method: 'POST', path: '/applicationsets', query: { upsert: 'true' }, body } as const
    return typed(await this.client.callOnce<T>(call, signal, landed))
  }

  /** It takes the right to create the set, though nothing is stored. */
  async generate(
    { metadata: { name, namespace }, spec }: KubeObject,
    signal: AbortSignal,
  ): Promise<KubeObject[]> {
    const body = { applicationSet: { metadata: { name, namespace }, spec } }
    const { applications } = await this.client.call<{ applications?: KubeObject[] | null }>(
      { method: 'POST', path: '/applicationsets/generate', body },
      signal,
    )
    return (applications ?? []).map((app) => ({
      ...app,
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Application',
    }))
  }

  async watch(ref: Ref, listener: Listener, signal: AbortSignal): Promise<KubeObject | undefined> {
    let last = await this.get(ref, signal)
    const look = async (): Promise<boolean> => {
      const current = await this.get(ref, signal)
      const changed = current ?? last
      if (changed) listener.onEvent(changed, !current)
      const isSame = current?.metadata.resourceVersion === last?.metadata.resourceVersion
      last = current
      return isSame
    }
    new Poll(this.client, signal, look, (error) => listener.onFailure(error))
    return last
  }
}

function typed<T extends KubeObject>(set: T): T {
  return lighten({ ...set, apiVersion: 'argoproj.io/v1alpha1', kind: 'ApplicationSet' })
}
