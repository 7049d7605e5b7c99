import { connect, type Cluster } from './cluster.js'
import type { CredentialOptions } from './credentials.js'
import type { Kubeconfig } from './kubeconfig.js'
import { httpTransport } from './transport.js'

export interface ClustersOptions extends CredentialOptions {
  signal: AbortSignal
  keepCurrent: boolean
  /** Those that `context` selects. */
  chosen: readonly string[]
}

export interface Destination {
  server?: string
  name?: string
}

/** The clusters of a kubeconfig: the step's own, and those that Applications deploy to. Each is opened once. */
export class Clusters {
  readonly #byContext = new Map<string, Cluster>()

  constructor(
    private readonly kubeconfig: Kubeconfig,
    private readonly options: ClustersOptions,
  ) {}

  /** `local` is the cluster in which the Application lives. */
  forDestination(destination: Destination, local: Cluster): Cluster | undefined {
    if (isLocalDestination(destination)) return local
    const [own = ''] = [...this.#byContext].find(([, it]) => it.connection === local.connection) ?? []
    const context = this.kubeconfig.contextFor(destination, own)
    return context === undefined ? undefined : this.open(context)
  }

  open(name: string): Cluster {
    const known = this.#byContext.get(name)
    if (known) return known
    const context = this.kubeconfig.context(name)
    const { clock, signal, keepCurrent, mintToken, chosen } = this.options
    // The OIDC token goes to no cluster that was not chosen, nor among several to one with a user of its own.
    const hasUser = Object.entries(context.user).some(([key, value]) => key !== 'name' && value)
    const takesOidc = chosen.includes(name) && (chosen.length === 1 || !hasUser)
    const cluster = connect({
      server: context.cluster.server,
      namespace: context.namespace,
      transport: httpTransport(context, { ...this.options, mintToken: takesOidc ? mintToken : undefined }),
      clock,
      signal,
      keepCurrent,
      onRead: this.options.secrets.learnFrom,
    })
    this.#byContext.set(name, cluster)
    return cluster
  }
}

/** Argo CD's two names for the cluster that it runs in. */
export function isLocalDestination({ server, name }: Destination): boolean {
  return server
    ? /^https:\/\/kubernetes\.default\.svc(\.cluster\.local)?(:443)?\/?$/.test(server)
    : name === 'in-cluster'
}
