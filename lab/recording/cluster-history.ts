import { setTimeout } from 'node:timers/promises'
import type { Cluster } from '../../src/clients/kube/cluster.js'
import type { KubeObject } from '../../src/model/objects.js'
import { placeOf, resourceOf } from './api-paths.js'

export interface ServedKind {
  group: string
  version: string
  plural: string
  kind: string
  namespaced: boolean
  hasStatus: boolean
  shortNames?: string[]
}

/** One version of one object, and when it was seen. */
export interface Version {
  at: number
  resourceVersion: number
  place: string
  object: KubeObject
  isGone: boolean
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs: string[]; shortNames?: string[] }[]
}

const UNWATCHED = /^(leases|endpoints|endpointslices|ipaddresses|events\.events|componentstatuses)(\.|$)/
const HOUR_MS = 3_600_000

/** Every version of every object, as an administrator's watches see them. */
export class ClusterHistory {
  readonly versions: Version[] = []
  /** Preferred versions first. */
  readonly kinds = new Map<string, ServedKind>()
  /** When each resource's watch lost versions for good. */
  readonly gaps: { resource: string; at: number }[] = []
  readonly #watched = new Set<string>()

  constructor(private readonly cluster: Cluster) {}

  async start(): Promise<this> {
    const { groups } = await this.#get<{ groups: { versions: { groupVersion: string }[] }[] }>('/apis')
    await Promise.all([
      this.#discover('v1'),
      ...groups.map(async ({ versions }) => {
        // An aggregated API may be down.
        for (const { groupVersion } of versions) await this.#discover(groupVersion).catch(() => {})
      }),
    ])
    return this
  }

  /** The cluster's newest resourceVersion, which all kinds share. */
  async position(): Promise<number> {
    const list = await this.#get<KubeObject>('/api/v1/namespaces?limit=1')
    return Number(list.metadata.resourceVersion)
  }

  async #discover(groupVersion: string): Promise<void> {
    const [version = '', group = ''] = groupVersion.split('/').reverse()
    const { resources } = await this.#get<ResourceList>(rootOf({ group, version }))
    const found = resources.filter(({ name }) => !name.includes('/'))
    await Promise.all(
      found.map(({ name: plural, kind, namespaced, shortNames, verbs }) => {
        const hasStatus = resources.some(({ name }) => name === `${plural}/status`)
        const served = { group, version, plural, kind, namespaced, hasStatus, shortNames }
        this.kinds.set(`${groupVersion}/${plural}`, served)
        return verbs.includes('watch') ? this.#follow(served) : Promise.resolve()
      }),
    )
  }

  async #follow(kind: ServedKind): Promise<void> {
    const resource = resourceOf(kind)
    if (UNWATCHED.test(resource) || this.#watched.has(resource)) return
    this.#watched.add(resource)
    const path = `${rootOf(kind)}/${kind.plural}`
    const list = await this.#get<KubeObject & { items: KubeObject[] }>(path)
    for (const item of list.items) this.#add(kind, { ...item, apiVersion: list.apiVersion, kind: kind.kind })
    void this.#watch(kind, path, list.metadata.resourceVersion)
  }

  async #watch(kind: ServedKind, path: string, from: string | undefined): Promise<void> {
    const { connection, signal } = this.cluster
    while (!signal.aborted && from) {
      let partial = ''
      const onChunk = (chunk: string): void => {
        const lines = (partial + chunk).split('\n')
        partial = lines.pop() ?? ''
        for (const line of lines) {
          const { type, object } = JSON.parse(line) as { type: string; object: KubeObject }
          from = object.metadata.resourceVersion
          if (type === 'ERROR') this.gaps.push({ resource: resourceOf(kind), at: Date.now() })
          else if (type !== 'BOOKMARK') this.#add(kind, object, type === 'DELETED')
          if (type === 'MODIFIED' && kind.kind === 'CustomResourceDefinition') void this.#followNew(object)
        }
      }
      const query = `?watch=true&allowWatchBookmarks=true&resourceVersion=${from}`
      await connection.api
        .stream({ method: 'GET', path: path + query }, HOUR_MS, signal, onChunk)
        .catch(() => setTimeout(1_000, undefined, { ref: false }))
    }
  }

  /** Discovery lists a new kind a moment after its CRD is established. */
  async #followNew(crd: KubeObject): Promise<void> {
    const { group, versions } = crd.spec as { group: string; versions: { name: string }[] }
    for (let tries = 0; tries < 100 && !this.#watched.has(crd.metadata.name); tries++) {
      await this.#discover(`${group}/${versions[0]?.name}`).catch(() => {})
      await setTimeout(20)
    }
  }

  #add(kind: ServedKind, object: KubeObject, isGone = false): void {
    const { namespace = '', name, resourceVersion } = object.metadata
    const place = placeOf({ ...kind, namespace, name })
    this.versions.push({ at: Date.now(), resourceVersion: Number(resourceVersion), place, object, isGone })
  }

  #get<T>(path: string): Promise<T> {
    const { connection, signal } = this.cluster
    return connection.api.text({ method: 'GET', path }, signal, false).then((text) => JSON.parse(text) as T)
  }
}

function rootOf({ group, version }: Pick<ServedKind, 'group' | 'version'>): string {
  return group ? `/apis/${group}/${version}` : `/api/${version}`
}
