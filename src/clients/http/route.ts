import http from 'node:http'
import https from 'node:https'
import tls from 'node:tls'
import { urlToHttpOptions } from 'node:url'
import { codeOf, Refusal } from '../../base/errors.js'
import { hostOf, proxyFor } from './proxy.js'
import { Silence, type ApiRequest, type ApiResponse } from './transport.js'

/** How a server is reached and trusted. Certificates and keys are PEM text. */
export interface Route {
  /** With any path prefix, and no slash at its end. */
  server: string
  /** Absent: the one that the environment names. */
  proxy?: string
  /** Absent: the authorities that Node and the system trust. */
  ca?: string
  cert?: string
  key?: string
  /** The name to expect in the server's certificate, if not its host's. */
  serverName?: string
  insecure?: boolean
}

export type Send = (
  request: ApiRequest,
  headers: http.OutgoingHttpHeaders,
  signal: AbortSignal,
) => Promise<ApiResponse>

/** A pool of connections to one server. */
export function openRoute(route: Route, env: NodeJS.ProcessEnv): Send {
  const url = new URL(route.server)
  const isSecure = url.protocol === 'https:'
  const opening = agentFor(url, route.proxy || proxyFor(url, env))
  const { protocol, hostname, port, auth } = urlToHttpOptions(url)
  const common = { protocol, hostname, port, auth, ...(isSecure && trustOptions(route, url)) }
  const prefix = url.pathname.replace(/\/$/, '')
  return async (request, given, signal) => {
    const agent = await opening
    signal.throwIfAborted()
    const content = request.bytes ?? request.body
    const headers = {
      accept: request.accept ?? 'application/json',
      'user-agent': 'gitops-sync',
      ...(content !== undefined && {
        'content-type': request.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(content),
      }),
      ...given,
    }
    return new Promise((resolve, reject) => {
      const { method, path } = request
      const sent = (isSecure ? https : http).request({
        ...common,
        agent,
        method,
        path: prefix + path,
        headers,
      })
      // A proxy that never answers CONNECT leaves a request with no socket, and so with no error.
      const abort = (): void => {
        reject(signal.reason as Error)
        sent.destroy(signal.reason as Error)
        // What silenced one connection has probably silenced the idle ones, and each would cost as long a wait.
        if (signal.reason instanceof Silence)
          for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy()
      }
      signal.addEventListener('abort', abort)
      sent.on('close', () => signal.removeEventListener('abort', abort))
      sent.on('response', (response) => resolve(answerOf(response)))
      sent.on('error', reject).end(content)
    })
  }
}

function answerOf(response: http.IncomingMessage): ApiResponse {
  const { statusCode: status = 0, headers } = response
  const body = response.setEncoding('utf8')
  return { status, retryAfter: headers['retry-after'], location: headers.location, headers, body }
}

function agentFor(server: URL, proxy: string | undefined): http.Agent | Promise<http.Agent> {
  const options = { keepAlive: true }
  if (!proxy) return server.protocol === 'https:' ? new https.Agent(options) : new http.Agent(options)
  const address = proxy.includes('://') ? proxy : `http://${proxy}`
  // The address stays out of the message, since it may hold a password.
  if (!/^(https?|socks(4a?|5h?)?):/i.test(address) || !URL.canParse(address))
    throw new Refusal(`The proxy for ${server.origin} is not an http, https or socks5 address.`)
  // Go has a SOCKS proxy resolve the name, which is often known only behind it.
  return /^socks/i.test(address)
    ? import('socks-proxy-agent').then(
        (it) => new it.SocksProxyAgent(address.replace(/^socks5:/i, 'socks5h:'), options),
      )
    : import('https-proxy-agent').then((it) => new it.HttpsProxyAgent(address, options))
}

function trustOptions({ ca, cert, key, serverName, insecure }: Route, server: URL): tls.ConnectionOptions {
  try {
    return {
      // Parsing the certificates once, not for each connection, matters with hundreds of watches.
      secureContext: tls.createSecureContext({
        ca: ca ?? (insecure ? undefined : usualAuthorities()),
        cert,
        key,
        // Go trusts any certificate that it is given. OpenSSL would look for the root above an intermediate.
        allowPartialTrustChain: true,
      }),
      servername: serverName,
      rejectUnauthorized: !insecure,
      // Through a tunnel, Node would check an IP address's certificate against "localhost".
      checkServerIdentity: (_, certificate) =>
        tls.checkServerIdentity(serverName ?? hostOf(server), certificate),
    }
  } catch (error) {
    throw new Refusal(`The certificates for ${server.origin} cannot be used (${codeOf(error)}).`)
  }
}

/** Node reads the system's store from 22.15 on, and then only when asked. */
function usualAuthorities(): string[] | undefined {
  return tls.getCACertificates?.('default').concat(tls.getCACertificates('system'))
}
