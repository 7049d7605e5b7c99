import { abortable, type Clock } from '../../base/clock.js'
import {
  groupKind,
  refOf,
  type ClusterId,
  type Kind,
  type KubeObject,
  type Ref,
  type Scope,
} from '../../model/objects.js'
import { tolerate } from '../http/api-error.js'
import { Api } from '../http/api.js'
import type { Peer, Transport } from '../http/transport.js'
import { Collection, type Listener } from './collection.js'
import { Discovery, NotServed, pathOf, type Resource } from './discovery.js'
import { listAll, type ListOptions } from './list.js'

export const FIELD_MANAGER = 'gitops-sync'

/** Only a dry run may go under another's name. */
type WriteOptions = { validate?: boolean } & (
  { dryRun?: boolean; manager?: never } | { dryRun: true; manager: string }
)

export interface DeleteOptions {
  uid?: string
  resourceVersion?: string
  propagation: 'Foreground' | 'Background' | 'Orphan'
}

/** What all targets on one cluster share. */
export interface Connection {
  api: Api
  discovery: Discovery
  collections: Map<string, Collection>
  /** The context's namespace. */
  namespace: string
  signal: AbortSignal
  /** False for a run that only looks once, and so opens no watch. */
  keepCurrent: boolean
}

const KUBERNETES: Peer = {
  name: 'the Kubernetes API',
  trustAdvice: "Check the kubeconfig's certificate-authority and tls-server-name.",
  explain(code, message) {
    if (code === 401)
      return 'The cluster rejected the credentials (401). They may have expired, or belong to another cluster.'
    return code === 403 && / cannot \w+ (resource|path)/.test(message)
      ? `${message}. Grant this permission to the kubeconfig's user (docs/reference/permissions.md).`
      : message
  },
}

export function connect(options: {
  server: string
  namespace: string
  transport: Transport
  clock: Clock
  signal: AbortSignal
  keepCurrent: boolean
  onRead?: (value: unknown) => void
}): Cluster {
  const { server, transport, clock, signal, namespace, keepCurrent } = options
  const api = new Api(server, transport, clock, KUBERNETES, options.onRead)
  const discovery = new Discovery(api, signal)
  return new Cluster({ api, discovery, collections: new Map(), namespace, signal, keepCurrent }, signal)
}

/** Raw JSON objects in one cluster, for as long as the signal lasts. */
export class Cluster {
  constructor(
    readonly connection: Connection,
    readonly signal: AbortSignal,
  ) {}

  get id(): ClusterId {
    return this.connection.api.server
  }

  within(signal: AbortSignal): Cluster {
    return new Cluster(this.connection, signal)
  }

  find(kind: Kind): Promise<Resource | undefined> {
    return abortable(this.connection.discovery.find(kind), this.signal)
  }

  async resource(kind: Kind): Promise<Resource> {
    const resource = await this.find(kind)
    if (!resource) throw new NotServed(kind)
    return resource
  }

  /** Undefined also when its kind is not served. */
  async get<T extends KubeObject>(ref: Ref): Promise<T | undefined> {
    const resource = await this.find(ref)
    if (!resource) return undefined
    return this.connection.api
      .json<T>({ method: 'GET', path: pathOf(resource, ref) }, this.signal)
      .catch(tolerate(404))
  }

  async list<T extends KubeObject>(scope: Scope, options?: ListOptions): Promise<T[]> {
    const resource = await this.resource(scope)
    return (await listAll(this.connection.api, resource, scope, this.signal, options)).items as T[]
  }

  /** Shared by everyone who asks for the same scope. Resolves once it has been listed. */
  async collection(scope: Scope & { name?: string }): Promise<Collection> {
    const { api, collections, signal, keepCurrent } = this.connection
    const resource = await this.resource(scope)
    const namespace = resource.namespaced ? scope.namespace : ''
    const key = JSON.stringify([
      groupKind(resource),
      namespace,
      scope.name,
      scope.labelSelector,
      scope.fieldSelector,
    ])
    const known = collections.get(key)
    const collection = known?.isOpen ? known : new Collection(api, resource, scope, signal, keepCurrent)
    collections.set(key, collection)
    collection.keepFor(this.signal)
    await abortable(collection.ready, this.signal)
    return collection
  }

  async watch(
    { name, group, kind, namespace }: Ref,
    shared: boolean,
    listener: Listener,
  ): Promise<KubeObject | undefined> {
    const scope = { group, kind, namespace }
    const wide = shared ? await this.collection(scope).catch(tolerate(403)) : undefined
    const collection = wide ?? (await this.collection({ ...scope, name }))
    collection.subscribe({ ...listener, name }, this.signal)
    return collection.store.get(namespace, name)
  }

  async patch<T extends KubeObject>(
    ref: Ref,
    mergePatch: object,
    options?: WriteOptions & { subresource?: 'status' },
  ): Promise<T> {
    const query = {
      fieldManager: options?.manager ?? FIELD_MANAGER,
      fieldValidation: options?.validate ? 'Strict' : undefined,
      dryRun: options?.dryRun ? 'All' : undefined,
    }
    const path = pathOf(await this.resource(ref), { ...ref, subresource: options?.subresource }, query)
    return this.#write('PATCH', path, mergePatch, 'application/merge-patch+json')
  }

  async apply<T extends KubeObject>(object: KubeObject, options?: WriteOptions): Promise<T> {
    const ref = refOf(object)
    const path = pathOf(await this.resource(ref), ref, {
      fieldManager: options?.manager ?? FIELD_MANAGER,
      force: 'true',
      fieldValidation: options?.validate === false ? 'Ignore' : 'Strict',
      dryRun: options?.dryRun ? 'All' : undefined,
    })
    return this.#write('PATCH', path, object, 'application/apply-patch+yaml')
  }

  async create<T extends KubeObject>(
    object: KubeObject,
    options?: { dryRun?: boolean; validate?: boolean },
  ): Promise<T> {
    const ref = refOf(object)
    const query = {
      fieldManager: FIELD_MANAGER,
      fieldValidation: options?.validate === false ? 'Ignore' : 'Strict',
      dryRun: options?.dryRun ? 'All' : undefined,
    }
    return this.#write('POST', pathOf(await this.resource(ref), { namespace: ref.namespace }, query), object)
  }

  /** An object that is already gone is no error. */
  async delete(ref: Ref, { uid, resourceVersion, propagation }: DeleteOptions): Promise<void> {
    const options = { preconditions: { uid, resourceVersion }, propagationPolicy: propagation }
    await this.#write('DELETE', pathOf(await this.resource(ref), ref), options).catch(tolerate(404))
  }

  async log(pod: Ref, options: { container: string; previous: boolean; lines: number }): Promise<string> {
    const query = new URLSearchParams({
      container: options.container,
      previous: String(options.previous),
      tailLines: String(options.lines),
      limitBytes: String(256 * 1024),
    })
    const path = `${pathOf(await this.resource(pod), pod)}/log?${query.toString()}`
    // A node that cannot be reached must not hold up the verdict.
    return this.connection.api.text({ method: 'GET', path, accept: '*/*' }, this.signal, false)
  }

  #write<T>(
    method: 'PATCH' | 'POST' | 'DELETE',
    path: string,
    value: object,
    contentType?: string,
  ): Promise<T> {
    return this.connection.api.json<T>({ method, path, body: serialise(value), contentType }, this.signal)
  }
}

/** Manifests keep integers beyond 2^53 as BigInt, which JSON.stringify refuses. */
function serialise(value: object): string {
  const marked = JSON.stringify(value, (_, it: unknown) =>
    typeof it === 'bigint' ? { '\0integer': `${it}` } : it,
  )
  return marked.replace(/\{"\\u0000integer":"(-?\d+)"\}/g, '$1')
}
