import { uniq } from 'es-toolkit/array'
import { refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Progress } from '../../model/report.js'
import type { Request } from '../../model/request.js'
import { repositoryOf } from '../../model/revisions.js'
import type { Task } from '../../target/task.js'
import { isOfSpec, revisionsIn, sourcesOf, tipOf, type Application } from './application.js'
import { liveRevisions, outOfSync, sameRevisions } from './comparison.js'
import { suspensionOf } from './marks.js'
import { isSelective, lastAttempt, resultsOf } from './operation-memory.js'

/** What a summary tells of an Application beside its verdict. `first` is the version from before this run. */
export function overviewOf(first: Application, now: Application, request: Request): Partial<Progress> {
  const [before, after] = [liveRevisions(first, request), liveRevisions(now, request)]
  const earlier = sourcesOf(first)
  return {
    sync: syncOf(now, request),
    suspension: suspensionOf(now),
    previousImages: imagesOf(first),
    sources: sourcesOf(now).map(({ repoURL, chart }, index) => ({
      repository: repositoryOf(repoURL),
      chart,
      revision: after[index],
      previousRevision:
        earlier[index]?.repoURL === repoURL && earlier[index].chart === chart ? before[index] : undefined,
    })),
  }
}

/** What its last sync declared, if that tells. Its pods' images also hold injected sidecars, and a rollout's old ones. */
function imagesOf(app: Application): string[] | undefined {
  const last = lastAttempt(app)
  const isWhole =
    last?.phase === 'Succeeded' &&
    !isSelective(last) &&
    !last.operation.sync?.syncOptions?.includes('ApplyOutOfSyncOnly=true')
  const declared = resultsOf(app, isWhole ? last : undefined).flatMap(({ hookType, status, images = [] }) =>
    !hookType && status === 'Synced' ? images : [],
  )
  return declared.length > 0 ? uniq(declared) : app.status?.summary?.images
}

export function syncOf(app: Application, request: Request): Progress['sync'] {
  const status = app.status?.sync?.status
  if (status !== 'OutOfSync') return status === 'Synced' ? 'synced' : 'unknown'
  const last = app.status?.history?.at(-1)
  const isTipDeployed = !app.operation && isOfSpec(app, last) && sameRevisions(revisionsIn(last), tipOf(app))
  return isTipDeployed && outOfSync(app, request).length > 0 ? 'drifted' : 'out-of-sync'
}

type Settings = KubeObject & { data?: { url?: string } }

/** The addresses of Applications in Argo CD's web interface, if its settings may be read and name one. */
export class Pages {
  readonly #homes = new Map<string, Promise<string | undefined>>()

  constructor(private readonly taskFor: (target: Ref) => Task) {}

  async of(app: Application): Promise<string | undefined> {
    const { metadata, status } = app
    const namespace = status?.controllerNamespace ?? metadata.namespace ?? ''
    const asking =
      this.#homes.get(namespace) ?? homeOf(this.taskFor(refOf(app)), namespace).catch(() => undefined)
    this.#homes.set(namespace, asking)
    const home = (await asking)?.replace(/\/+$/, '')
    return home && `${home}/applications/${metadata.namespace}/${metadata.name}`
  }
}

async function homeOf({ argoServer, cluster }: Task, namespace: string): Promise<string | undefined> {
  if (argoServer) return (await argoServer.settings()).url || argoServer.client.api.server
  return (await cluster.get<Settings>({ group: '', kind: 'ConfigMap', namespace, name: 'argocd-cm' }))?.data
    ?.url
}
