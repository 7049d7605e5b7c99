import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import type { KeyPair } from './certificates.js'
import { listen, LOOPBACK } from './loopback.js'
import { publication, signToken, verifyToken } from './oidc-issuer.js'

export const DEX_CONNECTOR = 'github-actions'

const CLIENT = 'argo-cd-cli'

/**
 * Plays Dex's token exchange, since conda-forge has no Dex. The real argocd-server forwards to it, and checks what it
 * issues. A token lasts as long as the one that it was exchanged for. Returns its address.
 */
export async function startDex(issuer: string, pair: KeyPair): Promise<string> {
  const exchange = (form: URLSearchParams, authorization?: string): [number, object] => {
    if (authorization !== `Basic ${btoa(`${CLIENT}:`)}`)
      return [401, { error: 'invalid_client', error_description: 'Invalid client credentials.' }]
    if (
      form.get('grant_type') !== 'urn:ietf:params:oauth:grant-type:token-exchange' ||
      form.get('subject_token_type') !== 'urn:ietf:params:oauth:token-type:id_token'
    )
      return [400, { error: 'request_not_supported' }]
    if (form.get('connector_id') !== DEX_CONNECTOR)
      return [400, { error: 'invalid_request', error_description: 'Requested connector does not exist.' }]
    const { sub, exp } = verifyToken(pair.key, form.get('subject_token') ?? '') ?? {}
    const now = Math.floor(Date.now() / 1000)
    if (!exp || exp <= now) return [401, { error: 'access_denied' }]
    const token = signToken(pair.key, { iss: issuer, aud: CLIENT, sub, iat: now, exp })
    return [200, { access_token: token, token_type: 'bearer', expires_in: exp - now }]
  }
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const [status, answer] = request.url?.endsWith('/token')
        ? exchange(new URLSearchParams(body), request.headers.authorization)
        : [200, publication(issuer, pair, request.url)]
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer))
    })
  })
  return `http://${LOOPBACK}:${await listen(server)}`
}
