import http from 'node:http'
import https from 'node:https'
import { checkServerIdentity, createSecureContext } from 'node:tls'
import { getProxyForUrl } from 'proxy-from-env'
import { abortable } from '../base/clock.js'
import { codeOf, Refusal } from '../base/errors.js'
import { agentFor } from '../http/agent.js'
import type { ApiRequest, Transport } from '../http/transport.js'
import { Credentials, readPem, type Credential, type CredentialOptions } from './credentials.js'
import type { KubeContext, KubeUser } from './kubeconfig.js'

export function httpTransport(context: KubeContext, options: CredentialOptions): Transport {
  const credentials = new Credentials(context, options)
  const identity = impersonation(context.user)
  const { server } = context.cluster
  const client = server.startsWith('https:') ? https : http
  let pool: { cert?: string; options: https.RequestOptions } | undefined

  function send(
    request: ApiRequest,
    credential: Credential,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    // A connection keeps the certificate that opened it, so a renewed one needs a new pool.
    if (!pool || pool.cert !== credential.cert)
      pool = { cert: credential.cert, options: connect(context, credential) }
    const authorization = credential.token
      ? `Bearer ${credential.token}`
      : credential.basic && `Basic ${credential.basic}`
    const headers = {
      ...identity,
      accept: request.accept ?? 'application/json',
      'user-agent': 'gitops-sync',
      ...(authorization && { authorization }),
      ...(request.body !== undefined && {
        'content-type': request.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(request.body),
      }),
    }
    const all = { ...pool.options, method: request.method, headers }
    return new Promise((resolve, reject) => {
      const sent = client.request(server + request.path, all, resolve)
      const abort = (): void => void sent.destroy(signal.reason as Error)
      signal.addEventListener('abort', abort)
      sent.on('close', () => signal.removeEventListener('abort', abort))
      sent.on('error', reject).end(request.body)
    })
  }

  return async (request, signal) => {
    const credential = await abortable(credentials.get(), signal)
    // A proxy that never answers CONNECT leaves a request with no socket to destroy.
    let response = await abortable(send(request, credential, signal), signal)
    if (response.statusCode === 401) {
      response.resume()
      credentials.reject(credential)
      response = await abortable(send(request, await abortable(credentials.get(), signal), signal), signal)
    }
    return {
      status: response.statusCode ?? 0,
      retryAfter: response.headers['retry-after'],
      body: response.setEncoding('utf8'),
    }
  }
}

function connect({ cluster }: KubeContext, { cert, key }: Credential): https.RequestOptions {
  const ca = readPem(cluster.caData, cluster.caFile, 'certificate authority')
  const name = cluster.tlsServerName ?? new URL(cluster.server).hostname.replace(/^\[|\]$/g, '')
  try {
    return {
      agent: agentFor(cluster.server, cluster.proxyUrl || getProxyForUrl(cluster.server)),
      // Parsing the certificates once, not for each connection, matters with hundreds of watches.
      ...{ secureContext: createSecureContext({ ca, cert, key }) },
      servername: cluster.tlsServerName,
      rejectUnauthorized: !cluster.skipTLSVerify,
      // Through a tunnel, Node would check an IP address's certificate against "localhost".
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    }
  } catch (error) {
    throw new Refusal(`The kubeconfig's certificates or proxy cannot be used (${codeOf(error)}).`)
  }
}

function impersonation(user: KubeUser): http.OutgoingHttpHeaders {
  if (!user.impersonateUser) return {}
  const extras = Object.entries(user['as-user-extra'] ?? {})
  return {
    'impersonate-user': user.impersonateUser,
    ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
    ...(user['as-groups'] && { 'impersonate-group': user['as-groups'] }),
    ...Object.fromEntries(
      extras.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values]),
    ),
  }
}
