import { connect, type Cluster } from './cluster.js'
import type { CredentialOptions } from './credentials.js'
import type { Kubeconfig, KubeContext } from './kubeconfig.js'
import { httpTransport } from './transport.js'

export interface ClustersOptions extends CredentialOptions {
  context?: string
  signal: AbortSignal
  keepCurrent: boolean
}

/** The chosen cluster, and the others in the kubeconfig that Applications may deploy to. */
export class Clusters {
  readonly context: KubeContext
  readonly home: Cluster
  readonly #byContext = new Map<string, Cluster>()

  constructor(
    private readonly kubeconfig: Kubeconfig,
    private readonly options: ClustersOptions,
  ) {
    this.context = kubeconfig.context(options.context)
    this.home = this.#open(this.context.name)
  }

  /** `local` is the cluster in which the Application lives. */
  forDestination(destination: { server?: string; name?: string }, local: Cluster): Cluster | undefined {
    if (isLocalDestination(destination)) return local
    const context = this.kubeconfig.contextFor(destination, this.context.name)
    return context === undefined ? undefined : this.#open(context)
  }

  #open(name: string): Cluster {
    const known = this.#byContext.get(name)
    if (known) return known
    const context = this.kubeconfig.context(name)
    const { clock, signal, keepCurrent, mintToken } = this.options
    // The OIDC token is meant for one cluster, and goes to no other.
    const transport = httpTransport(context, {
      ...this.options,
      mintToken: name === this.context.name ? mintToken : undefined,
    })
    const cluster = connect({
      server: context.cluster.server,
      namespace: context.namespace,
      transport,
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
export function isLocalDestination({ server, name }: { server?: string; name?: string }): boolean {
  return server
    ? /^https:\/\/kubernetes\.default\.svc(\.cluster\.local)?(:443)?\/?$/.test(server)
    : name === 'in-cluster'
}
