import { createPublicKey, sign, verify } from 'node:crypto'
import { createServer } from 'node:https'
import type { KeyPair } from './certificates.js'
import { listen, LOOPBACK } from './loopback.js'

export const OIDC_AUDIENCE = 'gitops-sync-lab'

/** Publishes the key that the API server checks OIDC tokens with. */
export async function startOidcIssuer(pair: KeyPair): Promise<string> {
  const server = createServer(pair, (request, response) => {
    response.setHeader('content-type', 'application/json')
    response.end(JSON.stringify(publication(issuer, pair, request.url)))
  })
  const issuer: string = `https://${LOOPBACK}:${await listen(server)}`
  return issuer
}

/** An issuer's keys, or the document that says where they are. */
export function publication(issuer: string, pair: KeyPair, path = ''): object {
  const key = { ...createPublicKey(pair.key).export({ format: 'jwk' }), kid: 'lab', alg: 'RS256', use: 'sig' }
  if (path.endsWith('/keys')) return { keys: [key] }
  return { issuer, jwks_uri: `${issuer}/keys`, id_token_signing_alg_values_supported: ['RS256'] }
}

export function signToken(key: string, claims: object): string {
  const parts = [{ alg: 'RS256', kid: 'lab', typ: 'JWT' }, claims]
  const payload = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')
  return `${payload}.${sign('sha256', Buffer.from(payload), key).toString('base64url')}`
}

export function verifyToken(key: string, token: string): { sub?: string; exp?: number } | undefined {
  const [header, claims = '', signature = ''] = token.split('.')
  if (!verify('sha256', Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, 'base64url')))
    return undefined
  return JSON.parse(Buffer.from(claims, 'base64url').toString()) as object
}
