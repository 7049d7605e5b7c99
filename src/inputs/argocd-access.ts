import { named, Refusal } from '../base/errors.js'
import type { Inputs, ServerAccess } from '../model/inputs.js'
import { parseToken } from './argocd-server.js'

/** How to reach Argo CD's server, if the request is to. */
export function serverAccess(inputs: Inputs, env: NodeJS.ProcessEnv): ServerAccess | undefined {
  const { argocdServer: server, argocdCa: ca, argocdInsecure: insecure, argocdHeaders: headers } = inputs
  if (server) {
    if (ca && insecure)
      throw new Refusal('"argocd-ca" cannot go with "argocd-insecure", which would ignore it.')
    if (inputs.operation === 'rollback' && (inputs.force || inputs.syncOptions.length > 0))
      throw new Refusal('A rollback through "argocd-server" takes neither "force" nor "sync-options".')
    return { server, ca, insecure, headers, login: loginFor(inputs, env) }
  }
  const others = {
    'argocd-token': inputs.argocdToken,
    'argocd-dex-connector': inputs.argocdDexConnector,
    'argocd-ca': ca,
    'argocd-insecure': insecure,
    'argocd-headers': headers.size,
  }
  const [name] = Object.entries(others).find(([, value]) => value) ?? []
  // An expression that came to nothing must not send the step to whichever cluster a kubeconfig names.
  if (name) throw new Refusal(`"${name}" needs "argocd-server", which is empty.`)
  return undefined
}

function loginFor(
  { argocdToken, argocdDexConnector: connector }: Inputs,
  env: NodeJS.ProcessEnv,
): ServerAccess['login'] {
  if (connector && argocdToken)
    throw new Refusal('"argocd-token" cannot go with "argocd-dex-connector". Choose one.')
  if (connector && !env.ACTIONS_ID_TOKEN_REQUEST_URL)
    throw new Refusal('"argocd-dex-connector" needs a GitHub job with the permission "id-token: write".')
  if (connector) return { connector }
  if (argocdToken) return { token: argocdToken }
  const ambient = env.ARGOCD_AUTH_TOKEN?.trim()
  if (ambient) return { token: named('ARGOCD_AUTH_TOKEN', () => parseToken(ambient)) }
  throw new Refusal(
    '"argocd-server" needs "argocd-token" or "argocd-dex-connector". ' +
      "Check the secret's name. Pull requests from forks and from Dependabot get no secrets.",
  )
}
