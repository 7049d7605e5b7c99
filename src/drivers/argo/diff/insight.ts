import { omitBy } from 'es-toolkit/object'
import { attempt } from 'es-toolkit/util'
import { parse } from 'yaml'
import type { Cluster } from '../../../clients/kube/cluster.js'
import type { Destination } from '../../../diff/sides.js'
import type { Kind, KubeObject, Ref, Scope } from '../../../model/objects.js'
import type { Application } from '../application.js'
import type { IgnoredDifference } from '../ignored-differences.js'

export interface ArgoSettings {
  buildOptions?: string
  ignoredEverywhere: IgnoredDifference[]
}

/** What a way into Argo CD offers a diff. */
export interface Insight {
  get(ref: Ref): Promise<KubeObject | undefined>
  /** The whole objects. */
  list(scope: Scope): Promise<KubeObject[]>
  /** Empty where they cannot be read. */
  settings(app: Application): Promise<ArgoSettings>
  /** `cluster` is where it deploys to, if the kubeconfig reaches that. */
  destinationOf(live: Application | undefined, cluster: Cluster | undefined): Destination
  /** Has the repo-server render the live Application at a revision for each source. A Secret's values are masked. */
  manifests?: (
    app: Application,
    revisions: readonly string[],
    options?: { noCache: boolean },
  ) => Promise<KubeObject[]>
}

/** `text` is the YAML that Argo CD's settings hold for a kind. */
export function ignoredFrom({ group, kind }: Kind, text: string): IgnoredDifference {
  const [, fields] = attempt(() => parse(text) as Record<string, unknown> | null)
  return { ...omitBy(fields ?? {}, (list) => !Array.isArray(list)), group, kind }
}
