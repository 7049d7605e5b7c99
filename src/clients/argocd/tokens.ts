import { text } from 'node:stream/consumers'
import { attempt } from 'es-toolkit/util'
import type { Clock } from '../../base/clock.js'
import { messageOf, Refusal } from '../../base/errors.js'
import { Api } from '../http/api.js'
import { Renewed } from '../http/renewed.js'
import type { Send } from '../http/route.js'
import type { Transport } from '../http/transport.js'
import { ARGOCD_SERVER, errorIn } from './answers.js'

export interface Token {
  value: string
  expiresAt?: number
}

export interface Tokens extends Pick<Renewed<Token>, 'get' | 'reject'> {
  /** What to check when the server rejects one. */
  advice: string
}

export function fixedToken(value: string): Tokens {
  return {
    get: () => Promise.resolve({ value }),
    reject: () => {},
    advice: 'Check "argocd-token": it may have expired or been revoked, or belong to another server.',
  }
}

/** The client that Argo CD registers with its Dex for its own command. It has no secret. */
const CLIENT = 'argo-cd-cli'

export interface Exchange {
  server: string
  connector: string
  send: Send
  /** Gives GitHub's OIDC token. */
  mintToken: (audience: string) => Promise<string>
  onToken: (token: string) => void
  clock: Clock
  signal: AbortSignal
}

/** https://argo-cd.readthedocs.io/en/stable/operator-manual/user-management/github-actions/ */
export function exchangedTokens({
  server,
  connector,
  send,
  mintToken,
  onToken,
  clock,
  signal,
}: Exchange): Tokens {
  const transport: Transport = async (request, attemptSignal) => {
    const response = await send(request, { authorization: `Basic ${btoa(`${CLIENT}:`)}` }, attemptSignal)
    if (response.status < 300) return response
    const body = await text(response.body)
    throw refusalIn(response.status, body) ?? errorIn(response, body, server)
  }
  const api = new Api(server, transport, clock, ARGOCD_SERVER)
  const renewed = new Renewed<Token>(clock, async () => {
    const form = new URLSearchParams({
      client_id: CLIENT,
      connector_id: connector,
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      scope: 'openid email profile groups federated:id',
      requested_token_type: 'urn:ietf:params:oauth:token-type:access_token',
      // Dex does not check the audience. Naming the server keeps the token from being of use elsewhere.
      subject_token: await mintToken(server),
      subject_token_type: 'urn:ietf:params:oauth:token-type:id_token',
    })
    const body = { body: form.toString(), contentType: 'application/x-www-form-urlencoded' }
    const { access_token: value, expires_in: seconds } = await api
      .json<{ access_token?: string; expires_in?: number }>(
        { method: 'POST', path: '/api/dex/token', ...body },
        signal,
      )
      .catch((error: unknown) => {
        throw new Refusal(`"argocd-dex-connector" got no token. ${messageOf(error)}`)
      })
    if (!value) throw new Refusal(`"argocd-dex-connector" got an answer from Dex without a token.`)
    onToken(value)
    return { value, expiresAt: seconds ? clock.now() + seconds * 1000 : undefined }
  })
  return {
    get: () => renewed.get(),
    reject: (token) => renewed.reject(token),
    advice: 'Dex issued it through "argocd-dex-connector", so check that argocd-cm has the right url.',
  }
}

function refusalIn(status: number, body: string): Refusal | undefined {
  if (status === 404 || status === 405) return new Refusal('The server runs no Dex at /api/dex.')
  const [, answer] = attempt(() => JSON.parse(body) as { error?: unknown; error_description?: string } | null)
  if (typeof answer?.error !== 'string' || status === 429 || status >= 500) return undefined
  if (answer.error !== 'access_denied')
    return new Refusal(`Dex says: ${answer.error_description ?? answer.error}`)
  return new Refusal("Dex did not accept GitHub's OIDC token. Check the connector's issuer in dex.config.")
}
