import type { OutgoingHttpHeaders } from 'node:http'
import { text } from 'node:stream/consumers'
import { abortable } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { ApiError, hasStatus } from '../http/api-error.js'
import { openRoute, type Route, type Send } from '../http/route.js'
import type { ApiRequest, ApiResponse } from '../http/transport.js'
import {
  BARE_DENIAL,
  isAction,
  denial,
  errorIn,
  redirected,
  subjectOf,
  unlessPage,
  type Right,
  type User,
} from './answers.js'
import { GRPC_WEB, outcomeOf } from './grpc-web.js'
import type { Token, Tokens } from './tokens.js'

export interface ServerRequest extends ApiRequest {
  /** Given for an Application that is known to exist, so that a bare denial can be explained. */
  needs?: Right
}

/** Sends through whatever stands in front of the server, and never to another origin. */
export function throughIngress(
  route: Route,
  extra: ReadonlyMap<string, string>,
  env: NodeJS.ProcessEnv,
): Send {
  const { server } = route
  const { origin } = new URL(server)
  const send = openRoute({ ...route, server: origin }, env)
  return async (request, own, signal) => {
    const headers = { ...own, ...Object.fromEntries(extra) }
    const sendUnder = (base: string): Promise<ApiResponse> =>
      send({ ...request, path: base.slice(origin.length) + request.path }, headers, signal)
    let response = await sendUnder(server)
    let redirect = redirectIn(response, server, request)
    if (redirect?.moved && redirect.to.origin === origin) {
      await text(response.body)
      response = await sendUnder(redirect.moved)
      redirect = redirectIn(response, server, request)
    }
    if (redirect) throw redirected(server, redirect.to, redirect.moved)
    if (request.contentType === GRPC_WEB) return outcomeOf(response)
    return { ...response, body: response.status < 300 ? unlessPage(response.body, server) : response.body }
  }
}

function redirectIn(
  { status, location }: ApiResponse,
  server: string,
  { path }: ApiRequest,
): { to: URL; moved?: string } | undefined {
  if (status < 300 || status >= 400 || !location || !URL.canParse(location, server)) return undefined
  const [asked, to] = [path.replace(/\?.*/, ''), new URL(location, server + path)]
  return {
    to,
    moved: to.pathname.endsWith(asked) ? to.origin + to.pathname.slice(0, -asked.length) : undefined,
  }
}

/** One attempt with the token. Anything but success is thrown. */
export function signedIn(
  send: Send,
  server: string,
  tokens: Tokens,
  extra: ReadonlyMap<string, string>,
): (request: ServerRequest, signal: AbortSignal) => Promise<ApiResponse> {
  // Where a proxy takes the Authorization header for itself, Argo CD reads this one first.
  const headersFor = ({ value }: Token): OutgoingHttpHeaders =>
    extra.has('authorization') ? { 'grpc-metadata-token': value } : { authorization: `Bearer ${value}` }

  async function attempt(request: ApiRequest, signal: AbortSignal, isRenewed = false): Promise<ApiResponse> {
    const token = await abortable(tokens.get(), signal)
    const response = await send(request, headersFor(token), signal)
    if (response.status < 300) return response
    const error = errorIn(response, await text(response.body), server)
    if (!hasStatus(error, 401)) throw error
    if (isRenewed) throw new Refusal(`Argo CD rejected the token (${error.message}). ${tokens.advice}`)
    tokens.reject(token)
    return attempt(request, signal, true)
  }

  return (request, signal) =>
    attempt(request, signal).catch(async (error: unknown) => {
      if (!request.needs || !hasStatus(error, 403) || error.message !== BARE_DENIAL) throw error
      const ask = async <T>(path: string): Promise<T> =>
        JSON.parse(await text((await attempt({ method: 'GET', path: `/api/v1/${path}` }, signal)).body)) as T
      const { value } = isAction(request.needs)
        ? { value: 'no' }
        : await ask<{ value?: string }>(`account/can-i/${encodeURI(request.needs.join('/'))}`)
      if (value !== 'yes') throw denial(request.needs, subjectOf(await ask<User>('session/userinfo')))
      throw new ApiError(503, { message: "Argo CD's server cannot read the Application from Kubernetes" })
    })
}
