import { Applications } from '../clients/argocd/applications.js'
import { ServerClient, type ClientOptions } from '../clients/argocd/client.js'
import { Refusal } from '../base/errors.js'
import { serverAccess } from '../inputs/argocd-access.js'
import { kindsOf } from '../inputs/check.js'
import { absentClusters } from '../clients/kube/absent.js'
import { Clusters } from '../clients/kube/clusters.js'
import { findKubeconfig } from '../clients/kube/kubeconfig-source.js'
import { Kubeconfig } from '../clients/kube/kubeconfig.js'
import { familyOf } from '../model/kinds.js'
import type { Inputs, ServerAccess } from '../model/inputs.js'
import type { Services } from '../run/run.js'

export interface Connections extends Pick<Services, 'clusters' | 'argoServer'> {
  reached: {
    /** Tells the jobs of a matrix apart. */
    name: string
    /** For the log. */
    lines: string[]
    warnings: string[]
  }
}

export function openConnections(inputs: Inputs, options: ClientOptions): Connections {
  const access = serverAccess(inputs, options.env)
  const argoServer = access && new Applications(new ServerClient(access, options), options.signal)
  const [lines, warnings] = access ? [[`Argo CD: ${access.server}`], warningsAbout(access)] : [[], []]
  if (access && !wantsKubeconfig(inputs)) {
    const reached = { name: access.server.replace(/^https?:\/\//, ''), lines, warnings }
    return { clusters: absentClusters(options.clock, options.signal), argoServer, reached }
  }
  const clusters = openClusters(inputs, options)
  const { name, cluster } = clusters.context
  return {
    clusters,
    argoServer,
    reached: { name, lines: [`Cluster: ${cluster.server} (context ${name})`, ...lines], warnings },
  }
}

/** One that merely lies about on the runner may be of any cluster. */
function wantsKubeconfig(inputs: Inputs): boolean {
  const { kubeconfig, context, oidcAudience } = inputs
  return (
    Boolean(kubeconfig ?? context ?? oidcAudience) ||
    kindsOf(inputs).some((kind) => familyOf(kind) !== 'argo')
  )
}

function openClusters(inputs: Inputs, options: ClientOptions): Clusters {
  const { env, secrets } = options
  const { oidcAudience } = inputs
  if (oidcAudience && !env.ACTIONS_ID_TOKEN_REQUEST_URL)
    throw new Refusal('"oidc-audience" needs a GitHub job with the permission "id-token: write".')
  return new Clusters(new Kubeconfig(findKubeconfig(inputs.kubeconfig, env, secrets), secrets), {
    ...options,
    context: inputs.context,
    keepCurrent: inputs.operation !== 'status',
    mintToken: oidcAudience ? () => options.mintToken(oidcAudience) : undefined,
  })
}

function warningsAbout({ server, insecure }: ServerAccess): string[] {
  if (/^http:\/\/(?!(localhost|127\.[\d.]+|\[::1\])([:/]|$))/.test(server))
    return ['"argocd-server" starts with http://, so the token travels unencrypted.']
  return insecure
    ? ['With "argocd-insecure", whoever is on the way to the server can take the token. Prefer "argocd-ca".']
    : []
}
