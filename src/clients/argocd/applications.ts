import { lifetime, FINISHED } from '../../base/lifetime.js'
import { hasStatus, tolerate } from '../http/api-error.js'
import type { Listener } from '../kube/collection.js'
import type { Feed } from '../kube/feed.js'
import { versionOf, type KubeObject, type Ref, type Scope } from '../../model/objects.js'
import { APPLICATION_SET, isKind } from '../../model/kinds.js'
import { ApplicationSets } from './application-sets.js'
import type { Right } from './answers.js'
import type { Call, Query, ServerClient } from './client.js'
import { Poll, Stream } from './streams.js'

export interface Settings {
  /** Of its web interface. */
  url?: string
  /** Where Argo CD runs, and so where Applications are unless they say otherwise. */
  controllerNamespace?: string
  /** By `group/Kind`. */
  resourceOverrides?: Record<string, { 'health.lua'?: string; ignoreDifferences?: string }>
  kustomizeOptions?: { BuildOptions?: string }
}

type Application = KubeObject<
  { project?: string },
  { resourceHealthSource?: string; resources?: { health?: unknown }[] }
>

interface WatchEvent {
  type: string
  application: Application
}

type Place = Pick<Ref, 'namespace' | 'name'>

/** One stream and those who listen to it, by Application. */
interface Audience {
  stream: Stream<WatchEvent>
  listeners: Map<string, Set<(app: Application, deleted: boolean) => void>>
  life: AbortController
}

const MOMENT_MS = 20

/** Reads and watches the server's Applications, for all targets of a step. */
export class Applications {
  readonly sets: ApplicationSets
  readonly #amendments = new Map<string, (app: KubeObject) => void>()
  readonly #projects = new Map<string, string>()
  readonly #audiences = new Map<string, Audience>()
  readonly #reads = new Map<string, { app: KubeObject; askedAt: number; answeredAt: number }>()
  #settings?: Promise<Settings>
  #inventories?: Promise<KubeObject[]>
  #version?: Promise<{ Version: string }>

  constructor(
    readonly client: ServerClient,
    private readonly signal: AbortSignal,
  ) {
    this.sets = new ApplicationSets(client)
  }

  settings(): Promise<Settings> {
    return (this.#settings ??= this.client.call<Settings>({ path: '/settings' }, this.signal))
  }

  async version(): Promise<string> {
    this.#version ??= this.client.api.json({ method: 'GET', path: '/api/version' }, this.signal)
    return (await this.#version).Version
  }

  async home(): Promise<string> {
    return (await this.settings()).controllerNamespace ?? 'argocd'
  }

  /** A call about one Application. With its project named, the server tells absence (404) from refusal. */
  async about(app: Place, action: string, call: Partial<Call> = {}): Promise<Call> {
    const project = this.#projects.get(placeOf(app))
    const address = { appNamespace: app.namespace, project }
    const isInBody = call.method === 'POST'
    return {
      ...call,
      path: `/applications/${encodeURIComponent(app.name)}${call.path ?? ''}`,
      ...(isInBody ? { body: { ...call.body, ...address } } : { query: { ...call.query, ...address } }),
      needs: project === undefined ? undefined : await this.rightTo(action, app, project),
    }
  }

  async rightTo(action: string, { namespace, name }: Place, project: string): Promise<Right> {
    const parts = namespace === (await this.home()) ? [project, name] : [project, namespace, name]
    return ['applications', action, parts.join('/')]
  }

  async allows(right: Right, signal: AbortSignal): Promise<boolean> {
    const path = `/account/can-i/${encodeURI(right.join('/'))}`
    return (await this.client.call<{ value?: string }>({ path }, signal)).value === 'yes'
  }

  /** As Kubernetes has it now. Undefined also for one that the token may not see. */
  async get<T extends KubeObject>(app: Place, signal: AbortSignal): Promise<T | undefined> {
    const { clock } = this.client.api
    const read = async (): Promise<T> => {
      const askedAt = clock.now()
      return this.acceptRead(await this.client.call<T>(await this.about(app, 'get'), signal), askedAt)
    }
    const isKnown = this.#projects.has(placeOf(app))
    try {
      return await read()
    } catch (error) {
      if (!hasStatus(error, isKnown ? 404 : 403)) throw error
    }
    // It is absent, or hidden, or has changed projects, or Kubernetes is down. The server's cache tells which.
    const [listed] = await this.list({ name: app.name, appNamespace: app.namespace }, signal)
    return listed && read().catch(tolerate(404))
  }

  /** As `accept`, for the answer to a request that the server does not take from its cache. */
  acceptRead<T extends KubeObject>(sent: T, askedAt: number): T {
    const app = this.accept(sent)
    this.#reads.set(placeOf(app.metadata), { app, askedAt, answeredAt: this.client.api.clock.now() })
    return app
  }

  /** Ahead of a write. A read that ended a moment ago will do: another would be no newer by the time that it was acted on. */
  async catchUp<T extends KubeObject>(feed: Pick<Feed<T>, 'ref' | 'accept' | 'reread'>): Promise<void> {
    const read = this.#reads.get(placeOf(feed.ref))
    if (read && this.client.api.clock.now() - read.answeredAt < MOMENT_MS) feed.accept(read.app as T)
    else await feed.reread()
  }

  /** From the server's cache, and only those that the token may see. */
  async list(query: Query, signal: AbortSignal): Promise<Application[]> {
    const { items } = await this.client.call<{ items: Application[] | null }>(
      { path: '/applications', query },
      signal,
    )
    return (items ?? []).map((app) => this.accept(app))
  }

  /** All that the token may see, with only where each deploys and what. One read serves the whole step. */
  inventories(): Promise<KubeObject[]> {
    const query = { fields: 'items.metadata.name,items.metadata.namespace,items.spec,items.status.resources' }
    return (this.#inventories ??= this.client
      .call<{ items?: KubeObject[] | null }>({ path: '/applications', query }, this.signal)
      .then(({ items }) => items ?? []))
  }

  /** Applications or ApplicationSets. */
  select(scope: Scope, signal: AbortSignal): Promise<KubeObject[]> {
    const { namespace, labelSelector: selector } = scope
    return isKind(scope, APPLICATION_SET)
      ? this.sets.list({ appsetNamespace: namespace || undefined, selector }, signal)
      : this.list({ appNamespace: namespace || undefined, selector }, signal)
  }

  /** Lets `change` add what the caller knows to each version of an Application that arrives from now on. */
  amend<T extends KubeObject>(app: Place, change: (version: T) => void): void {
    this.#amendments.set(placeOf(app), change as (version: KubeObject) => void)
  }

  /** Makes what the server sent the same as Kubernetes would have. */
  accept<T extends KubeObject>(sent: T): T {
    const app = { ...sent, apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' } as T & Application
    app.metadata.managedFields = undefined
    if (app.spec) this.#projects.set(placeOf(app.metadata), app.spec.project || 'default')
    // It fills these in from a cache that changes without a new version, so they would go stale here.
    if (app.status?.resourceHealthSource === 'appTree')
      for (const resource of app.status.resources ?? []) delete resource.health
    this.#amendments.get(placeOf(app.metadata))?.(app)
    return app
  }

  /** `shared` joins one stream for its whole project. */
  async watch(
    app: Place,
    shared: boolean,
    listener: Listener,
    signal: AbortSignal,
  ): Promise<Application | undefined> {
    let last = await this.get<Application>(app, signal)
    let isGone = !last
    const tell = (version: Application, deleted: boolean): boolean => {
      const isNews = versionOf(version) > versionOf(last) || (deleted && !isGone)
      if (isNews) [last, isGone] = [version, deleted]
      // An old version may be the only one to show an operation that a later one has replaced.
      listener.onEvent(version, deleted)
      return isNews
    }
    const project = shared ? this.#projects.get(placeOf(app)) : undefined
    // A resource version makes the server leave out the Applications that it has now.
    const query = project
      ? { project, resourceVersion: '1' }
      : { name: app.name, appNamespace: app.namespace }
    const stream = this.#join(
      query,
      app,
      signal,
      (version, deleted) => tell(version, deleted) && poll.heard(),
    )
    const look = async (): Promise<boolean> => {
      const read = this.#reads.get(placeOf(app))
      if (read && versionOf(read.app) <= versionOf(last) && stream.hasFlowedSince(read.askedAt)) return true
      const before = last
      const current = await this.get<Application>(app, signal)
      const wasMissed = current
        ? tell(current, false)
        : before && before === last && !isGone && tell(before, true)
      return stream.isWorking && !wasMissed
    }
    const poll: Poll = new Poll(this.client, signal, look, (error) => listener.onFailure(error), stream)
    return last
  }

  #join(
    query: Query,
    app: Place,
    signal: AbortSignal,
    listener: (app: Application, deleted: boolean) => void,
  ): Stream<WatchEvent> {
    signal.throwIfAborted()
    const key = JSON.stringify(query)
    const { stream, listeners, life } = this.#audiences.get(key) ?? this.#open(key, query)
    const group = listeners.get(placeOf(app)) ?? new Set()
    listeners.set(placeOf(app), group.add(listener))
    signal.addEventListener('abort', () => {
      if (group.delete(listener) && group.size === 0) listeners.delete(placeOf(app))
      if (listeners.size > 0) return
      life.abort(FINISHED)
      this.#audiences.delete(key)
    })
    return stream
  }

  #open(key: string, query: Query): Audience {
    const listeners: Audience['listeners'] = new Map()
    const stream = new Stream<WatchEvent>(
      this.client,
      { path: '/stream/applications', query },
      ({ type, application }) => {
        for (const listener of listeners.get(placeOf(application.metadata)) ?? [])
          listener(this.accept(application), type === 'DELETED')
      },
    )
    const audience = { stream, listeners, life: lifetime(this.signal) }
    this.#audiences.set(key, audience)
    stream.keepOpen(audience.life.signal)
    return audience
  }
}

function placeOf({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace}/${name}`
}
