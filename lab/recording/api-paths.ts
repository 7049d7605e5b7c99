/** What a request to the Kubernetes API is about. */
export interface Address {
  group: string
  version: string
  plural: string
  namespace: string
  name: string
  subresource: string
  query: URLSearchParams
}

const RESOURCE_PATH =
  /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/(.+))?$/

/** Undefined for discovery, and for whatever else is no resource. */
export function addressOf(path: string): Address | undefined {
  const { pathname, searchParams: query } = new URL(path, 'https://api')
  const parts = RESOURCE_PATH.exec(pathname)?.map((part = '') => decodeURIComponent(part))
  if (!parts) return undefined
  const [, group = '', version = '', namespace = '', plural = '', name = '', subresource = ''] = parts
  return { group, version, plural, namespace, name, subresource, query }
}

export function isDiscovery(path: string): boolean {
  return /^\/(api(\/v1)?|apis(\/[^/]+){0,2})$/.test(path)
}

/** Such as `deployments.apps`. */
export function resourceOf({ group, plural }: Pick<Address, 'group' | 'plural'>): string {
  return group ? `${plural}.${group}` : plural
}

/** Such as `deployments.apps/shop/web`. */
export function placeOf(address: Pick<Address, 'group' | 'plural' | 'namespace' | 'name'>): string {
  return `${resourceOf(address)}/${address.namespace}/${address.name}`
}

/** Under this prefix, a path in a recording is one of argocd-server's. */
export const ARGOCD = '/argocd'
export const SERVER_SIDE_DIFF = `${ARGOCD}/application.ApplicationService/ServerSideDiff`

const SERVER_PATH =
  /^\/argocd\/api\/v1(?:\/stream)?\/(applications|applicationsets)(?:\/([^/]+))?(?:\/(.+))?$/

/** The Application or ApplicationSet that a request to argocd-server is about. */
export function serverAddressOf(path: string, body?: unknown): Address | undefined {
  const { pathname, searchParams: query } = new URL(path, 'https://api')
  const [, plural, name = '', subresource = ''] = SERVER_PATH.exec(decodeURIComponent(pathname)) ?? []
  const { appNamespace, metadata } = (body ?? {}) as { appNamespace?: string; metadata?: Partial<Address> }
  const namespace =
    query.get('appNamespace') ?? query.get('appsetNamespace') ?? appNamespace ?? metadata?.namespace ?? ''
  // To generate a set's Applications stores nothing, and the set need not exist.
  if (!plural || name === 'generate') return undefined
  const named = { namespace, name: name || (metadata?.name ?? '') }
  return { group: 'argoproj.io', version: 'v1alpha1', plural, ...named, subresource, query }
}

/** What a gRPC-web request for a dry run tries. Its copy of the live object is left out, as a recording trims that. */
export function dryRunIn(frame: Buffer): { application: string; object: unknown } {
  const fields = new Map<number, string>()
  for (let at = 5; at < frame.length;) {
    const number = frame.readUInt8(at++) >> 3
    let length = 0
    for (let shift = 0, byte = 128; byte >= 128; shift += 7)
      length |= ((byte = frame.readUInt8(at++)) & 127) << shift
    fields.set(number, frame.toString('utf8', at, (at += length)))
  }
  return { application: `${fields.get(2)}/${fields.get(1)}`, object: JSON.parse(fields.get(5) ?? 'null') }
}

type Place = Parameters<typeof placeOf>[0]

/** A timeline holds a resource tree, and a repository's refs, as if they were objects of the cluster. */
export function treeAddress({ namespace, name }: Pick<Address, 'namespace' | 'name'>): Place {
  return { group: 'argocd', plural: 'trees', namespace, name }
}

export function repositoryAddress(name: string): Place {
  return { group: 'git', plural: 'refs', namespace: '', name }
}
