import { Refusal } from '../base/errors.js'
import { tolerate } from '../http/api-error.js'
import type { Api } from '../http/api.js'
import { groupKind, type Kind } from '../model/objects.js'

export interface Resource extends Required<Kind> {
  plural: string
  namespaced: boolean
  /** It has a status subresource, so a controller is expected to report on it. */
  hasStatus?: boolean
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; shortNames?: string[] }[]
}

interface ApiGroup {
  preferredVersion?: { version: string }
  versions: { version: string }[]
}

export class NotServed extends Refusal {
  constructor({ group, kind, version }: Kind) {
    const product =
      kind.startsWith('App') && group === 'argoproj.io' ? 'Argo CD' : group.endsWith('.fluxcd.io') && 'Flux'
    const advice = product
      ? `Is ${product} installed, and is this the right context?`
      : 'Is its CRD installed?'
    super(
      `The cluster does not serve ${kind} in ${[group, version].filter(Boolean).join('/') || 'v1'}. ${advice}`,
    )
  }
}

/** Asking about these would cost every run a round trip or two, and their paths cannot change. */
const STABLE = new Map(
  Object.entries({
    '': ['Pod', 'Event', 'Service', 'ConfigMap', 'Secret', 'PersistentVolumeClaim'],
    apps: ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'],
    batch: ['Job'],
  }).flatMap(([group, kinds]) =>
    kinds.map((kind): [string, Resource] => [
      groupKind({ group, kind }),
      { group, kind, version: 'v1', plural: `${kind.toLowerCase()}s`, namespaced: true },
    ]),
  ),
)

/** Asks only about the groups that a run uses, so that a broken unrelated API does not matter. */
export class Discovery {
  readonly #answers = new Map<string, Promise<unknown>>()

  constructor(
    private readonly api: Api,
    private readonly signal: AbortSignal,
  ) {}

  /** `kind` may also be spelt as kubectl takes it: in lower case, as a plural or a short name. */
  async find({ group, kind, version }: Kind): Promise<Resource | undefined> {
    const stable = STABLE.get(groupKind({ group, kind }))
    if (stable && (version ?? 'v1') === 'v1') return stable
    for (const served of version ? [version] : await this.#versions(group)) {
      const list = await this.#ask<ResourceList>(apiRoot(group, served))
      const found = list?.resources.find(
        (it) =>
          !it.name.includes('/') &&
          (it.kind === kind || [it.kind.toLowerCase(), it.name, ...(it.shortNames ?? [])].includes(kind)),
      )
      if (!found) continue
      const hasStatus = list?.resources.some((it) => it.name === `${found.name}/status`)
      return {
        group,
        version: served,
        kind: found.kind,
        plural: found.name,
        namespaced: found.namespaced,
        hasStatus,
      }
    }
    return undefined
  }

  /** For after a CRD arrives. */
  forget(group: string): void {
    for (const path of this.#answers.keys()) {
      if (`${path}/`.startsWith(`/apis/${group}/`)) this.#answers.delete(path)
    }
  }

  async #versions(group: string): Promise<string[]> {
    if (group === '') return ['v1']
    const found = await this.#ask<ApiGroup>(`/apis/${encodeURIComponent(group)}`)
    const versions = [found?.preferredVersion, ...(found?.versions ?? [])].flatMap((it) => it?.version ?? [])
    return [...new Set(versions)]
  }

  #ask<T>(path: string): Promise<T | undefined> {
    const answer =
      this.#answers.get(path) ?? this.api.json({ method: 'GET', path }, this.signal).catch(tolerate(404))
    this.#answers.set(path, answer)
    return answer as Promise<T | undefined>
  }
}

export function pathOf(
  resource: Resource,
  place: { namespace: string; name?: string },
  query: Record<string, string | undefined> = {},
): string {
  const namespace =
    resource.namespaced && place.namespace ? `/namespaces/${encodeURIComponent(place.namespace)}` : ''
  const name = place.name === undefined ? '' : `/${encodeURIComponent(place.name)}`
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]))
  const search = given.length > 0 ? `?${new URLSearchParams(given).toString()}` : ''
  return `${apiRoot(resource.group, resource.version)}${namespace}/${resource.plural}${name}${search}`
}

function apiRoot(group: string, version: string): string {
  return `${group ? `/apis/${encodeURIComponent(group)}` : '/api'}/${encodeURIComponent(version)}`
}
