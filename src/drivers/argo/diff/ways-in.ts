import type { Reach } from '../../../target/diffable.js'
import type { Insight } from './insight.js'
import { kubernetesInsight } from './kubernetes.js'
import { serverInsight } from './server.js'

export function insightOf({ cluster, argoServer }: Reach): Insight {
  return argoServer ? serverInsight(argoServer, cluster.signal) : kubernetesInsight(cluster)
}
