import { systemClock } from '../base/clock.js'
import { Refusal } from '../base/errors.js'
import { lifetime } from '../base/lifetime.js'
import type { Secrets } from '../base/secrets.js'
import { Api } from '../clients/http/api.js'
import { openRoute } from '../clients/http/route.js'
import type { Peer, Transport } from '../clients/http/transport.js'

const TOKEN_SERVICE: Peer = {
  name: "GitHub's token service",
  trustAdvice: "Add its certificate authority to the system's trust store.",
  explain: (code, message) => `GitHub gave no OIDC token (${code}): ${message}`,
}

/** The job's OIDC token. The toolkit's getIDToken would print it on standard output, in a command to mask it. */
export async function mintOidcToken(
  audience: string,
  env: NodeJS.ProcessEnv,
  secrets: Secrets,
): Promise<string> {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: address, ACTIONS_ID_TOKEN_REQUEST_TOKEN: requestToken } = env
  if (!address) throw new Refusal('An OIDC token needs a GitHub job with the permission "id-token: write".')
  secrets.addCredential(requestToken)
  const url = new URL(address)
  url.searchParams.set('audience', audience)
  const send = openRoute({ server: url.origin }, env)
  const transport: Transport = (request, signal) =>
    send(request, { authorization: `Bearer ${requestToken}` }, signal)
  const { value } = await new Api(url.origin, transport, systemClock, TOKEN_SERVICE)
    .json<{ value?: string }>({ method: 'GET', path: url.pathname + url.search }, lifetime().signal)
    .catch((error: Error) => {
      // Its status must not pass for that of the server which the token is for.
      throw new Refusal(error.message)
    })
  if (!value) throw new Refusal("GitHub's token service answered without a token.")
  secrets.addCredential(value)
  return value
}
