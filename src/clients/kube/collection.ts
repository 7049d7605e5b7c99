import { sleep } from '../../base/clock.js'
import { FINISHED, lifetime } from '../../base/lifetime.js'
import { ApiError, hasStatus, tolerate, type Status } from '../http/api-error.js'
import { backoff, type Api } from '../http/api.js'
import type { KubeObject, Scope } from '../../model/objects.js'
import { pathOf, type Resource } from './discovery.js'
import { lighten, listAll, type Listing } from './list.js'
import { ObjectStore } from './object-store.js'

export interface Listener {
  /** Only events about the object of this name. */
  name?: string
  onEvent(object: KubeObject, deleted: boolean): void
  onFailure(error: unknown): void
}

type WatchEvent =
  | { type: 'ERROR'; object: Status }
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: KubeObject }

/** The server ends each watch after this long, so one that stays open and quiet for longer is dead. */
const WATCH_SECONDS = 20
const SILENCE_MS = (WATCH_SECONDS + 5) * 1000
const POLL_MS = 1_000

/** The objects in one scope, kept current by the list-then-watch loop that serves every engine. */
export class Collection {
  readonly store = new ObjectStore()
  /** Settles with the first list. */
  readonly ready: Promise<void>
  readonly #listeners = new Map<string | undefined, Set<Listener>>()
  readonly #users = new Set<AbortSignal>()
  readonly #life: AbortController

  constructor(
    private readonly api: Api,
    private readonly resource: Resource,
    private readonly scope: Scope & { name?: string },
    signal: AbortSignal,
    keepCurrent: boolean,
  ) {
    this.#life = lifetime(signal)
    const listed = this.relist()
    this.ready = listed.then(() => {})
    if (!keepCurrent) return
    listed.then(
      (version) => this.#follow(version).catch((error: unknown) => this.#fail(error)),
      () => {}, // Subscribers learn of it through `ready`.
    )
  }

  get isOpen(): boolean {
    return !this.#life.signal.aborted
  }

  /** It closes with its last user, so that a fleet's finished targets cost nothing while a straggler is awaited. */
  keepFor(user: AbortSignal): void {
    if (this.#users.has(user)) return
    this.#users.add(user)
    user.addEventListener('abort', () => {
      this.#users.delete(user)
      if (this.#users.size === 0) this.#life.abort(FINISHED)
    })
  }

  /** A late subscriber starts from `store`. */
  subscribe(listener: Listener, signal: AbortSignal): void {
    const group = this.#listeners.get(listener.name) ?? new Set()
    this.#listeners.set(listener.name, group.add(listener))
    signal.addEventListener('abort', () => group.delete(listener))
  }

  /** Brings the store up to now, whatever the watch has yet to deliver. */
  async relist(): Promise<string> {
    const listing = await this.#list()
    for (const { object, deleted } of this.store.replace(listing)) this.#announce(object, deleted)
    return listing.resourceVersion
  }

  async #list(): Promise<Listing> {
    const { api, resource, scope } = this
    const { signal } = this.#life
    try {
      return await listAll(api, resource, { ...scope, fieldSelector: this.#fieldSelector }, signal)
    } catch (error) {
      // A kind goes with its CRD, and only after all of its objects.
      if (hasStatus(error, 404)) return { items: [], resourceVersion: '' }
      if (!hasStatus(error, 403) || scope.name === undefined) throw error
      const request = { method: 'GET', path: pathOf(resource, scope) } as const
      const object = await api.json<KubeObject>(request, signal).catch(tolerate(404))
      return { items: object ? [lighten(object)] : [], resourceVersion: '' }
    }
  }

  async #follow(listed: string): Promise<void> {
    const position = { version: listed }
    for (let failures = 0; ;) {
      const startedAt = this.api.clock.now()
      let failure: unknown
      try {
        await this.#watch(position)
      } catch (error) {
        this.#life.signal.throwIfAborted()
        failure = error
      }
      // A proxy that closes every watch at once must not make this spin.
      failures = this.api.clock.now() - startedAt > POLL_MS ? 0 : failures + 1
      const mustPoll = hasStatus(failure, 403, 405)
      if (failures > 0)
        await sleep(this.api.clock, mustPoll ? POLL_MS : backoff(failures - 1, failure), this.#life.signal)
      // A list also tells a passing fault from a lasting one, which it throws.
      if (mustPoll || hasStatus(failure, 410) || failures > 3 || !position.version)
        position.version = await this.relist()
    }
  }

  #watch(position: { version: string }): Promise<void> {
    const path = pathOf(
      this.resource,
      { namespace: this.scope.namespace },
      {
        labelSelector: this.scope.labelSelector,
        fieldSelector: this.#fieldSelector,
        watch: 'true',
        allowWatchBookmarks: 'true',
        timeoutSeconds: String(WATCH_SECONDS),
        resourceVersion: position.version,
      },
    )
    let partial = ''
    return this.api.stream({ method: 'GET', path }, SILENCE_MS, this.#life.signal, (chunk) => {
      const lines = (partial + chunk).split('\n')
      partial = lines.pop() ?? ''
      for (const line of lines) {
        const event = JSON.parse(line) as WatchEvent
        if (event.type === 'ERROR') throw new ApiError(event.object.code ?? 500, event.object)
        position.version = event.object.metadata.resourceVersion ?? position.version
        if (event.type === 'BOOKMARK') continue
        this.api.onRead(event.object)
        this.store.record(lighten(event.object), event.type === 'DELETED')
        this.#announce(event.object, event.type === 'DELETED')
      }
    })
  }

  get #fieldSelector(): string | undefined {
    const { name, fieldSelector } = this.scope
    return name === undefined ? fieldSelector : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`
  }

  #announce(object: KubeObject, deleted: boolean): void {
    for (const name of [undefined, object.metadata.name]) {
      for (const listener of this.#listeners.get(name) ?? []) listener.onEvent(object, deleted)
    }
  }

  #fail(error: unknown): void {
    if (this.#life.signal.aborted) return
    for (const group of this.#listeners.values()) for (const listener of group) listener.onFailure(error)
  }
}
