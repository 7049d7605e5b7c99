import type { OutgoingHttpHeaders } from 'node:http'
import { text } from 'node:stream/consumers'
import { abortable } from '../../base/clock.js'
import { openRoute, type Send } from '../http/route.js'
import type { ApiRequest, ApiResponse, Transport } from '../http/transport.js'
import { Credentials, type CredentialOptions } from './credentials.js'
import type { KubeContext, KubeUser } from './kubeconfig.js'
import { authorityOf, type Credential } from './key-material.js'

/** Sends requests as the context's user. */
export function httpTransport(context: KubeContext, options: CredentialOptions): Transport {
  const credentials = new Credentials(context, options)
  const identity = impersonation(context.user)
  const { cluster } = context
  let pool: { cert?: string; send: Send } | undefined

  function send(request: ApiRequest, credential: Credential, signal: AbortSignal): Promise<ApiResponse> {
    const { cert, key, token, basic } = credential
    // A connection keeps the certificate that opened it, so a renewed one needs a new pool.
    if (!pool || pool.cert !== cert) {
      const { server, proxyUrl: proxy, tlsServerName: serverName, skipTLSVerify: insecure } = cluster
      const route = { server, proxy, serverName, insecure, cert, key, ca: authorityOf(cluster) }
      pool = { cert, send: openRoute(route, options.env) }
    }
    const authorization = token ? `Bearer ${token}` : basic && `Basic ${basic}`
    return pool.send(request, { ...identity, ...(authorization && { authorization }) }, signal)
  }

  return async (request, signal) => {
    const credential = await abortable(credentials.get(), signal)
    const response = await send(request, credential, signal)
    if (response.status !== 401) return response
    await text(response.body)
    credentials.reject(credential)
    return send(request, await abortable(credentials.get(), signal), signal)
  }
}

function impersonation(user: KubeUser): OutgoingHttpHeaders {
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
