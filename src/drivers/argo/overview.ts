import { uniq } from 'es-toolkit/array'
import type { Goal } from '../../model/goal.js'
import type { Progress } from '../../model/report.js'
import { repositoryOf } from '../../model/revisions.js'
import type { ArgoApi } from './api.js'
import { isOfSpec, revisionsIn, sourcesOf, tipOf, type Application } from './application.js'
import { liveRevisions, outOfSync, sameRevisions } from './comparison.js'
import { suspensionOf } from './marks.js'
import { isSelective, lastAttempt, resultsOf } from './operation-memory.js'

/** What a summary tells of an Application beside its verdict. `first` is the version from before this run. */
export function overviewOf(first: Application, now: Application, goal: Goal): Partial<Progress> {
  const [before, after] = [liveRevisions(first, goal), liveRevisions(now, goal)]
  const earlier = sourcesOf(first)
  return {
    sync: syncOf(now, goal),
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

export function syncOf(app: Application, goal: Goal): Progress['sync'] {
  const status = app.status?.sync?.status
  if (status !== 'OutOfSync') return status === 'Synced' ? 'synced' : 'unknown'
  const last = app.status?.history?.at(-1)
  const isTipDeployed = !app.operation && isOfSpec(app, last) && sameRevisions(revisionsIn(last), tipOf(app))
  return isTipDeployed && outOfSync(app, goal).length > 0 ? 'drifted' : 'out-of-sync'
}

/** Its address in Argo CD's web interface, if the settings may be read and name one. */
export async function pageOf(argo: ArgoApi, app: Application): Promise<string | undefined> {
  const settings = await argo.settings(app).catch(() => undefined)
  const home = settings?.url?.replace(/\/+$/, '')
  return home && `${home}/applications/${app.metadata.namespace}/${app.metadata.name}`
}
