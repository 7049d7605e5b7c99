import { BlockList, isIP } from 'node:net'

/**
 * The proxy that the environment names for a server, by the rules of Go and so of kubectl:
 * https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config
 */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string | undefined => env[name.toUpperCase()] || env[name] || undefined
  const scheme = server.protocol.slice(0, -1)
  const proxy = variable(`${scheme}_proxy`) ?? variable('all_proxy')
  if (!proxy) return undefined
  const [host, port] = [hostOf(server), server.port || (scheme === 'https' ? '443' : '80')]
  const exceptions = (variable('no_proxy') ?? '').toLowerCase().match(/[^\s,]+/g) ?? []
  return [...LOOPBACK, ...exceptions].some((exception) => covers(exception, host, port)) ? undefined : proxy
}

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1']

/** Without the brackets of an IPv6 address. */
export function hostOf(server: URL): string {
  return server.hostname.replace(/^\[|\]$/g, '')
}

function covers(exception: string, host: string, port: string): boolean {
  if (exception === '*') return true
  const [, name = exception, onlyPort = port] =
    /^\[(.*)\](?::(\d+))?$/.exec(exception) ?? /^([^:]*):(\d+)$/.exec(exception) ?? []
  if (onlyPort !== port) return false
  if (isIP(host)) return isInRange(host, name)
  const domain = name.replace(/^\*/, '')
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`)
}

/** `range` is an address or a CIDR. Anything else holds no address. */
function isInRange(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const)
  const [, network = '', bits = width] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? []
  if (isIP(network) !== isIP(address) || Number(bits) > width) return false
  const list = new BlockList()
  list.addSubnet(network, Number(bits), family)
  return list.check(address, family)
}
