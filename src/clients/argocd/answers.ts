import { Refusal } from '../../base/errors.js'
import { ApiError } from '../http/api-error.js'
import type { ApiResponse, Peer } from '../http/transport.js'

export const ARGOCD_SERVER: Peer = {
  name: "Argo CD's server",
  trustAdvice: 'Give its certificate authority in "argocd-ca".',
  explain: (_, message) => message,
}

/** All that the server says both for no right and for no such Application, and when it cannot reach Kubernetes. */
export const BARE_DENIAL = 'permission denied'

/** The server gives every error that it has no code for as a 500. These will not pass. */
const LASTING =
  /error parsing|error applying patch|error generating manifests|Manifest generation error|` failed exit status|app path does not exist|Failed to unmarshal|unable to resolve '|unable to generate Applications|error validating ApplicationSets|ComparisonError|InvalidSpecError/
const ADD_HEADERS = 'If a proxy guards Argo CD, give the headers that it wants in "argocd-headers".'

/** What a policy line must allow: `applications`, `sync`, `default/shop`. */
export type Right = [resource: string, action: string, object: string]

/** The server's `can-i` cannot be asked about the right to a resource action, whose name has slashes. */
export function isAction([, action]: Right): boolean {
  return action.startsWith('action/')
}

/** The answer of /session/userinfo. */
export interface User {
  loggedIn?: boolean
  username?: string
  iss?: string
}

/** The policy knows a user of single sign-on by a claim that the server does not show. */
export function subjectOf({ iss, username }: User): string {
  return (iss === 'argocd' && username) || 'ROLE'
}

export function policyLine(subject: string, right: Right): string {
  return ['p', subject, ...right, 'allow'].join(', ')
}

export function denial(right: Right, subject: string): ApiError {
  const message = `Argo CD refused. This line in its policy would allow it: ${policyLine(subject, right)} (docs/reference/argocd-server.md).`
  return new ApiError(403, { message })
}

/** Turns a refusal into an error, whether it came from Argo CD or from something in front of it. */
export function errorIn({ status, retryAfter }: ApiResponse, body: string, server: string): Error {
  const message = messageIn(body)
  if (message === undefined) {
    if ([401, 403, 407].includes(status))
      return new Refusal(`Something in front of ${server} refused the request (${status}). ${ADD_HEADERS}`)
    if (status === 404)
      return new Refusal(
        `${server} does not serve Argo CD's API (404). Check "argocd-server", and its path prefix.`,
      )
    // Such a page may repeat the request's headers, so nothing of it is quoted.
    return ApiError.from(
      status,
      JSON.stringify({ message: `${server} answered with status ${status}` }),
      retryAfter,
    )
  }
  const [, resource = '', action = '', object = '', subject] =
    /permission denied: (\w+), (\S+), (\S+), sub: (.*?), iat/.exec(message) ?? []
  if (subject) return denial([resource, action, object], subject)
  return new ApiError(status === 500 && LASTING.test(message) ? 400 : status, { message })
}

/** A call's error has a gRPC code beside its message, and a stream's has both one level down. */
function messageIn(body: string): string | undefined {
  try {
    const { code, message, error } = JSON.parse(body.replace(/^data: /, '')) as {
      code?: number
      message?: string
      error?: { grpc_code?: number; message?: string }
    }
    return (code ?? error?.grpc_code ?? Infinity) <= 16 ? (message ?? error?.message) : undefined
  } catch {
    return undefined
  }
}

/** `moved` is the server's new address, if the redirect kept the path that was asked for. */
export function redirected(server: string, to: URL, moved: string | undefined): Refusal {
  return new Refusal(
    moved
      ? `${server} redirects to ${moved}, which is not sent the token. If that is Argo CD, put it in "argocd-server".`
      : `${server} redirects to ${to.origin}${to.pathname}, which looks like a sign-in page. ${ADD_HEADERS}`,
  )
}

/** Passes on JSON and streams of it, and refuses a web page. */
export async function* unlessPage(body: AsyncIterable<string>, server: string): AsyncIterable<string> {
  let hasBegun = false
  for await (const chunk of body) {
    if (!hasBegun && /^\s*(?![{:d])\S/.test(chunk)) {
      throw new Refusal(
        `${server} answered with a web page, such as a sign-in page, in place of JSON. ${ADD_HEADERS} Otherwise check the path in "argocd-server".`,
      )
    }
    hasBegun ||= /\S/.test(chunk)
    yield chunk
  }
}
