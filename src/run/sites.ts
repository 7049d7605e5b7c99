import type { Applications } from '../clients/argocd/applications.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { isLocalDestination, type Clusters, type Destination } from '../clients/kube/clusters.js'

/** What the inputs call a place: a kubeconfig context, an Argo CD server, or both under one name. */
export interface Site {
  /** Absent where no target needs telling from a namesake. */
  place?: string
  cluster: Cluster
  /** The Argo CD that runs in that cluster. */
  argoServer?: Applications
}

/** Where a step's targets can be. */
export class Sites {
  /** `chosen` have the selector, and each target that names no place. `named` has every site that a place stands for. */
  constructor(
    readonly chosen: readonly [Site, ...Site[]],
    private readonly named: ReadonlyMap<string, Site> = new Map(),
    private readonly clusters?: Pick<Clusters, 'forDestination'>,
  ) {}

  get home(): Site {
    return this.chosen[0]
  }

  at(place: string | undefined): Site | undefined {
    return place === undefined ? undefined : this.named.get(place)
  }

  of({ connection }: Cluster): Site | undefined {
    return [...this.chosen, ...this.named.values()].find((it) => it.cluster.connection === connection)
  }

  /** `local` is the cluster in which the Application lives. */
  forDestination(destination: Destination, local: Cluster): Cluster | undefined {
    return isLocalDestination(destination) ? local : this.clusters?.forDestination(destination, local)
  }
}
