import { named, Refusal } from '../base/errors.js'
import { joinNames } from '../base/text.js'
import type { ByServer, Inputs, ServerAccess } from '../model/inputs.js'
import { parseToken } from './argocd-server.js'

/** How to reach each of Argo CD's servers that the step has. */
export function serverAccess(inputs: Inputs, env: NodeJS.ProcessEnv): ByServer<ServerAccess> {
  const { argocdServer: servers, argocdCa: ca, argocdInsecure: insecure } = inputs
  if (servers.size === 0) refuseIdle(inputs)
  if (ca && insecure)
    throw new Refusal('"argocd-ca" cannot go with "argocd-insecure", which would ignore it.')
  const usesHistory = inputs.operation === 'rollback' && !inputs.writeBack
  if (servers.size > 0 && usesHistory && (inputs.force || inputs.syncOptions.length > 0))
    throw new Refusal('A rollback through "argocd-server" takes neither "force" nor "sync-options".')
  const names = [...servers.keys()]
  const tokenOf = ownValue('argocd-token', inputs.argocdToken, names)
  const headersOf = ownValue('argocd-headers', inputs.argocdHeaders, names)
  // The variable does not say which of several servers it is for.
  const ambient = servers.size === 1 ? env.ARGOCD_AUTH_TOKEN?.trim() : undefined
  return new Map(
    [...servers].map(([name, server]) => {
      const login = loginFor(name, tokenOf(name), inputs.argocdDexConnector, ambient, env)
      return [name, { server, ca, insecure, headers: headersOf(name) ?? new Map(), login }]
    }),
  )
}

/** An expression that came to nothing must not send the step to whichever cluster a kubeconfig names. */
function refuseIdle(inputs: Inputs): void {
  const others = {
    'argocd-token': inputs.argocdToken.size,
    'argocd-dex-connector': inputs.argocdDexConnector,
    'argocd-ca': inputs.argocdCa,
    'argocd-insecure': inputs.argocdInsecure,
    'argocd-headers': inputs.argocdHeaders.size,
  }
  const [name] = Object.entries(others).find(([, value]) => value) ?? []
  if (name) throw new Refusal(`"${name}" needs "argocd-server", which is empty.`)
}

/** A credential goes to one server only. A stray name is not quoted, since it may be the start of a secret. */
function ownValue<T>(
  input: string,
  values: ByServer<T>,
  servers: readonly string[],
): (server: string) => T | undefined {
  if (values.has('') && servers.length > 1)
    throw new Refusal(
      `"${input}" takes name=value lines when there are several servers, so that each gets only its own.`,
    )
  if ([...values.keys()].some((name) => name && !servers.includes(name)))
    throw new Refusal(
      `"${input}" has a name that "argocd-server" does not have. Its names are: ${joinNames(servers.filter(Boolean)) || 'none'}.`,
    )
  return (server) => values.get(server) ?? values.get('')
}

function loginFor(
  server: string,
  token: string | undefined,
  connector: string | undefined,
  ambient: string | undefined,
  env: NodeJS.ProcessEnv,
): ServerAccess['login'] {
  if (connector && token)
    throw new Refusal('"argocd-token" cannot go with "argocd-dex-connector". Choose one.')
  if (connector && !env.ACTIONS_ID_TOKEN_REQUEST_URL)
    throw new Refusal('"argocd-dex-connector" needs a GitHub job with the permission "id-token: write".')
  if (connector) return { connector }
  if (token) return { token }
  if (ambient) return { token: named('ARGOCD_AUTH_TOKEN', () => parseToken(ambient)) }
  throw new Refusal(
    `"argocd-server" needs "argocd-token" or "argocd-dex-connector"${server && ` for ${server}`}. ` +
      "Check the secret's name. Pull requests from forks and from Dependabot get no secrets.",
  )
}
