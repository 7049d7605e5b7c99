import type { Survey } from '../../health/survey.js'
import type { Ref } from '../../model/objects.js'
import { isChange } from '../../model/report.js'
import type { Expectation } from '../../model/revisions.js'
import { followChildren } from '../children.js'
import { isGit, sourcesOf, type Application, type OperationState } from './application.js'
import { rowsOf } from './rows.js'
import type { WatchedApp } from './watched-app.js'

export function publishRows(app: WatchedApp, state: OperationState | undefined, survey?: Survey): void {
  // A hook that has ended is as Argo CD found it, even if it has since been deleted.
  const resources = rowsOf(app, state).map((row) =>
    !survey || (row.hook && row.health === 'healthy') ? row : survey.fill(row),
  )
  const changed = resources.some((row) => !row.hook && isChange(row))
  const url = survey?.url ?? app.existing.status?.summary?.externalURLs?.find((it) => /^https?:\/\//.test(it))
  app.task.publish({ resources, url, ...(changed && { changed }) })
}

/** Children live in the destination cluster, and those on the parent's branch must reach its commit. */
export function followChildrenOf(
  app: WatchedApp,
  resources: readonly Ref[],
  revisions: readonly string[],
): void {
  void followChildren(app.task, resources, {
    expectations: [...commitsOf(app.existing, revisions), ...app.task.expectations],
    cluster: app.destination ?? null,
  })
}

export function commitsOf(app: Application, revisions: readonly string[]): Expectation[] {
  return sourcesOf(app).flatMap((source, index) => {
    const commit = revisions[index]
    return commit && isGit(source)
      ? [{ repository: source.repoURL, branch: source.targetRevision ?? '', commit }]
      : []
  })
}
