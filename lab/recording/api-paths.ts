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
