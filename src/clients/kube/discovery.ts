import { Refusal } from '../../base/errors.js'
import { tolerate } from '../http/api-error.js'
import type { Api } from '../http/api.js'
import { groupKind, type Kind } from '../../model/objects.js'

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
  readonly kind: Kind

  constructor(wanted: Kind) {
    const { group, kind, version } = wanted
    const product =
      kind.startsWith('App') && group === 'argoproj.io' ? 'Argo CD' : group.endsWith('.fluxcd.io') && 'Flux'
    const advice = product
      ? `Is ${product} installed, and is this the right context?`
      : 'Is its CRD installed?'
    super(
      `The cluster does not serve ${kind} in ${[group, version].filter(Boolean).join('/') || 'v1'}. ${advice}`,
    )
    this.kind = wanted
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

/** By path. */
type Answers = Map<string, Promise<unknown>>

/** Asks only about the groups that a run uses, so that a broken unrelated API does not matter. */
export class Discovery {
  readonly #groups = new Map<string, Answers>()

  constructor(
    private readonly api: Api,
    private readonly signal: AbortSignal,
  ) {}

  /** `kind` may also be spelt as kubectl takes it: in lower case, as a plural or a short name. */
  async find(wanted: Kind): Promise<Resource | undefined> {
    const stable = STABLE.get(groupKind(wanted))
    if (stable && (wanted.version ?? 'v1') === 'v1') return stable
    const known = this.#groups.get(wanted.group)
    const found = known && (await this.#lookUp(wanted, known))
    if (found) return found
    // A deploy may add a CRD at any moment, so only a new answer can say that a kind is not served.
    const latest = this.#groups.get(wanted.group)
    const fresh = latest && latest !== known ? latest : new Map<string, Promise<unknown>>()
    this.#groups.set(wanted.group, fresh)
    return this.#lookUp(wanted, fresh)
  }

  async #lookUp({ group, kind, version }: Kind, answers: Answers): Promise<Resource | undefined> {
    for (const served of version ? [version] : await this.#versions(group, answers)) {
      const list = await this.#ask<ResourceList>(apiRoot(group, served), answers)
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
    this.#groups.delete(group)
  }

  async #versions(group: string, answers: Answers): Promise<string[]> {
    if (group === '') return ['v1']
    const found = await this.#ask<ApiGroup>(`/apis/${encodeURIComponent(group)}`, answers)
    const versions = [found?.preferredVersion, ...(found?.versions ?? [])].flatMap((it) => it?.version ?? [])
    return [...new Set(versions)]
  }

  #ask<T>(path: string, answers: Answers): Promise<T | undefined> {
    const answer =
      answers.get(path) ?? this.api.json({ method: 'GET', path }, this.signal).catch(tolerate(404))
    answers.set(path, answer)
    return answer as Promise<T | undefined>
  }
}

export function pathOf(
  resource: Resource,
  place: { namespace: string; name?: string; subresource?: string },
  query: Record<string, string | undefined> = {},
): string {
  const namespace =
    resource.namespaced && place.namespace ? `/namespaces/${encodeURIComponent(place.namespace)}` : ''
  const name = place.name === undefined ? '' : `/${encodeURIComponent(place.name)}`
  const subresource = place.subresource ? `/${place.subresource}` : ''
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]))
  const search = given.length > 0 ? `?${new URLSearchParams(given).toString()}` : ''
  return `${apiRoot(resource.group, resource.version)}${namespace}/${resource.plural}${name}${subresource}${search}`
}

export function apiRoot(group: string, version: string): string {
  return `${group ? `/apis/${encodeURIComponent(group)}` : '/api'}/${encodeURIComponent(version)}`
}
