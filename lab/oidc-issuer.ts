import { createPublicKey, sign } from 'node:crypto'
import { createServer } from 'node:https'
import type { KeyPair } from './certificates.js'
import { listen, LOOPBACK } from './loopback.js'

export const OIDC_AUDIENCE = 'gitops-sync-lab'

/** Publishes the key that the API server checks OIDC tokens with. */
export async function startOidcIssuer(pair: KeyPair): Promise<string> {
  const keys = [
    { ...createPublicKey(pair.key).export({ format: 'jwk' }), kid: 'lab', alg: 'RS256', use: 'sig' },
  ]
  const server = createServer(pair, (request, response) => {
    const about = { issuer, jwks_uri: `${issuer}/keys`, id_token_signing_alg_values_supported: ['RS256'] }
    response.setHeader('content-type', 'application/json')
    response.end(JSON.stringify(request.url === '/keys' ? { keys } : about))
  })
  const issuer: string = `https://${LOOPBACK}:${await listen(server)}`
  return issuer
}

export function signToken(key: string, claims: object): string {
  const parts = [{ alg: 'RS256', kid: 'lab', typ: 'JWT' }, claims]
  const payload = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')
  return `${payload}.${sign('sha256', Buffer.from(payload), key).toString('base64url')}`
}
