import { escapeRegExp } from 'es-toolkit/string'
import type { Ref } from '../../../model/objects.js'

type Kinds = { group?: string; kind?: string; name?: string }[]

/** Of a cluster, only the name or the address may be known. */
export interface Place {
  server?: string
  name?: string
  namespace?: string
}

/** The lists of an AppProject. Those of several projects add up. */
export interface Permits {
  sourceRepos?: string[]
  destinations?: Place[]
  clusterResourceWhitelist?: Kinds
  clusterResourceBlacklist?: Kinds
  namespaceResourceWhitelist?: Kinds
  namespaceResourceBlacklist?: Kinds
}

/** A further project can permit what is `unlisted`, but not what is `denied`. */
export type Objection = 'denied' | 'unlisted' | undefined

export function objectionToKind(permits: Permits[], { group, kind, namespace, name }: Ref): Objection {
  const scope = namespace ? 'namespace' : 'cluster'
  const among = (list: Kinds): (boolean | undefined)[] =>
    list.map(
      (it) => matches(it.kind, kind) && matches(it.group, group) && (!it.name || matches(it.name, name)),
    )
  if (among(permits.flatMap((it) => it[`${scope}ResourceBlacklist`] ?? [])).includes(true)) return 'denied'
  const allowed = among(permits.flatMap((it) => it[`${scope}ResourceWhitelist`] ?? []))
  return allowed.every((it) => it === false) && (allowed.length > 0 || !namespace) ? 'unlisted' : undefined
}

export function objectionToRepository(permits: Permits[], url: string): Objection {
  const normal = (text: string): string =>
    text
      .trim()
      .toLowerCase()
      .replace(/^(!?[^/:@]+@[^/:]+):/, '$1/')
      .replace(/^(!?)ssh:\/\//, '$1')
      .replace(/\.git$/, '')
  const patterns = permits.flatMap((it) => it.sourceRepos ?? []).map(normal)
  const admitted = patterns.map((it) => it === '*' || admits(it, normal(url), '[^/]'))
  if (patterns.some((it, index) => isDenial(it) && admitted[index] === false)) return 'denied'
  return admitted.every((it) => it === false) ? 'unlisted' : undefined
}

export function objectionToPlace(permits: Permits[], place: Place): Objection {
  const objections = permits
    .flatMap((it) => it.destinations ?? [])
    .map((item): Objection => {
      const [server, name] = (['server', 'name'] as const).map((key) =>
        place[key] ? admits(item[key], place[key]) : item[key] ? item[key] === '*' || undefined : false,
      )
      const namespace = admits(item.namespace, place.namespace ?? '')
      if ((server !== false || name !== false) && namespace !== false) return undefined
      const isDenied =
        (name === false && isDenial(item.name)) ||
        (server === false && isDenial(item.server) && namespace) ||
        (namespace === false && isDenial(item.namespace) && server)
      return isDenied ? 'denied' : 'unlisted'
    })
  if (objections.includes('denied')) return 'denied'
  return objections.includes(undefined) ? undefined : 'unlisted'
}

function isDenial(pattern = ''): boolean {
  return pattern.startsWith('!')
}

function admits(pattern = '', text: string, letter?: string): boolean | undefined {
  const isMatch = matches(pattern.replace(/^!/, ''), text, letter)
  return isMatch === undefined ? undefined : isMatch !== isDenial(pattern)
}

/** Undefined for a pattern with classes, alternatives or escapes, which is then no ground for an objection. */
function matches(pattern = '', text: string, letter = '.'): boolean | undefined {
  if (/[[{\\]/.test(pattern)) return undefined
  const source = pattern.replace(/\*+|[^*]/g, (it) =>
    it === '?' ? letter : it === '*' ? `${letter}*` : it.startsWith('*') ? '.*' : escapeRegExp(it),
  )
  return new RegExp(`^${source}$`).test(text)
}
