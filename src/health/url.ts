import type { Kind, KubeObject } from '../model/objects.js'
import type { Exposed } from './rules/assess.js'

type Routed = KubeObject<{
  hostnames?: string[]
  rules?: { host?: string }[]
  tls?: { hosts?: string[] }[]
  ports?: { port: number }[]
}>

const HOST = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/i

const FINDERS = { Ingress: ingressUrl, HTTPRoute: routeUrl, Service: serviceUrl }

export function mayGiveUrl({ kind }: Kind): boolean {
  return kind in FINDERS
}

/** Where a browser finds these objects: the first Ingress, HTTPRoute or LoadBalancer Service that says. */
export function urlOf(objects: readonly KubeObject[]): string | undefined {
  return Object.entries(FINDERS)
    .flatMap(([kind, find]) =>
      objects.filter((object) => object.kind === kind).map((object) => find(object as Routed)),
    )
    .find(Boolean)
}

function ingressUrl(ingress: Routed): string | undefined {
  const host =
    ingress.spec?.rules?.map((rule) => rule.host ?? '').find((name) => HOST.test(name)) ?? addressOf(ingress)
  return host && `${ingress.spec?.tls?.length ? 'https' : 'http'}://${host}`
}

/** TLS is set on the Gateway, which usually lives out of reach in another namespace. */
function routeUrl({ spec }: Routed): string | undefined {
  const host = spec?.hostnames?.find((name) => HOST.test(name))
  return host && `https://${host}`
}

function serviceUrl(service: Routed): string | undefined {
  const host = addressOf(service)
  const ports = service.spec?.ports?.map(({ port }) => port) ?? []
  if (!host || ports.length === 0) return undefined
  if (ports.includes(443)) return `https://${host}`
  return ports.includes(80) ? `http://${host}` : `http://${host}:${ports[0]}`
}

function addressOf(object: KubeObject): string | undefined {
  const [first] = (object as Exposed).status?.loadBalancer?.ingress ?? []
  return [first?.hostname, first?.ip].find((address) => address && HOST.test(address))
}
