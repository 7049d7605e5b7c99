import type { Clock } from '../../base/clock.js'
import type { Secrets } from '../../base/secrets.js'
import { ApiError } from '../http/api-error.js'
import { Api } from '../http/api.js'
import type { ApiRequest } from '../http/transport.js'
import type { ServerAccess } from '../../model/inputs.js'
import { ARGOCD_SERVER } from './answers.js'
import { exchangedTokens, fixedToken } from './tokens.js'
import { signedIn, throughIngress, type ServerRequest } from './transport.js'

export interface ClientOptions {
  env: NodeJS.ProcessEnv
  clock: Clock
  secrets: Secrets
  /** Lasts as long as the step. */
  signal: AbortSignal
  mintToken: (audience: string) => Promise<string>
}

export type Query = Record<string, string | string[] | undefined>

export interface Call extends Pick<ServerRequest, 'needs'> {
  method?: ApiRequest['method']
  /** Below /api/v1. */
  path: string
  query?: Query
  body?: object
  /** A body that is one JSON string. */
  word?: string
}

/** A stream has no heartbeat before its first event, so silence proves little. */
const STREAM_SILENCE_MS = 120_000
const DELIVERY_MS = 2_000

/** Calls to argocd-server's REST API. */
export class ServerClient {
  readonly api: Api
  /** Whether a stream has been seen to get through. Some ingresses hold one back until it ends. */
  passesStreams = false
  /** How many are under way. */
  polls = 0

  constructor({ server, login, ca, insecure, headers }: ServerAccess, options: ClientOptions) {
    const { env, clock, secrets } = options
    // A value such as "Bearer x" or "session=x" may be quoted by its last part alone.
    for (const value of headers.values())
      for (const secret of [value, ...(value.match(/[^\s;=,]{12,}/g) ?? [])]) secrets.addCredential(secret)
    const send = throughIngress({ server, ca, insecure }, headers, env)
    const onToken = (token: string): void => secrets.addCredential(token)
    if ('token' in login) onToken(login.token)
    const tokens =
      'token' in login
        ? fixedToken(login.token)
        : exchangedTokens({ ...options, ...login, server, send, onToken })
    this.api = new Api(server, signedIn(send, server, tokens, headers), clock, ARGOCD_SERVER)
  }

  /** For calls that are safe to repeat. */
  call<T>(call: Call, signal: AbortSignal): Promise<T> {
    return this.api.json<T>(requestFor(call), signal)
  }

  /** For those that are not. After a failure, `landed` gives the answer if the call took effect all the same. */
  async callOnce<T>(call: Call, signal: AbortSignal, landed: () => Promise<T | undefined>): Promise<T> {
    const recover = async (): Promise<string | undefined> => JSON.stringify(await landed())
    return JSON.parse(await this.api.text(requestFor(call), signal, recover)) as T
  }

  /** One attempt, whose answer is of no interest. */
  async send(call: Call, signal: AbortSignal): Promise<void> {
    await this.api.stream(requestFor(call), DELIVERY_MS, signal, () => {}).catch(() => {})
  }

  /** One attempt, until the server ends it. */
  stream<T>(call: Call, signal: AbortSignal, onResult: (result: T) => void): Promise<void> {
    // Ingresses know not to buffer or compress server-sent events.
    const request = { ...requestFor(call), accept: 'text/event-stream' }
    let partial = ''
    return this.api.stream(request, STREAM_SILENCE_MS, signal, (chunk) => {
      const lines = (partial + chunk).split('\n')
      partial = lines.pop() ?? ''
      for (const line of lines.map((it) => it.replace(/^data: /, '')).filter((it) => it.startsWith('{'))) {
        const { result, error } = JSON.parse(line) as {
          result: T
          error?: { http_code?: number; message?: string }
        }
        if (error) throw new ApiError(error.http_code ?? 500, { message: error.message })
        onResult(result)
      }
    })
  }
}

function requestFor({ method = 'GET', path, query = {}, body, word, needs }: Call): ServerRequest {
  const pairs = Object.entries(query).flatMap(([name, values = []]) =>
    [values].flat().map((it): [string, string] => [name, it]),
  )
  const search = pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : ''
  // The server refuses a write of any other content type, even one without a body.
  const content = method === 'GET' ? undefined : JSON.stringify(word ?? body ?? {})
  return { method, path: `/api/v1${path}${search}`, body: content, needs }
}
