import { isTrue } from '../../model/objects.js'
import type { Progress, SourceReport } from '../../model/report.js'
import { repositoryOf } from '../../model/revisions.js'
import { newestRelease, type FluxObject } from './objects.js'
import { liveRevision } from './revisions.js'

/** What a summary tells of a Kustomization or HelmRelease beside its verdict. `first` is the version from before this run. */
export function overviewOf(
  first: FluxObject,
  now: FluxObject,
  source: FluxObject | undefined,
  isApplied: boolean,
): Partial<Progress> {
  const from: SourceReport = {
    repository: repositoryOf(source?.spec.url ?? ''),
    chart: newestRelease(now)?.chartName,
    revision: liveRevision(now, source),
    previousRevision: liveRevision(first, source),
  }
  return { sync: isTrue(now, 'Drifted') ? 'drifted' : isApplied ? 'synced' : 'out-of-sync', sources: [from] }
}
