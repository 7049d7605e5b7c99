import { isVersion, type Move } from '../../../model/proposal.js'
import { isSameRepository } from '../../../model/revisions.js'
import { gitRevisionOf } from '../../../model/source.js'
import type { Task, Caller, Lineage } from '../../../target/task.js'
import { refuseForeignCommit } from '../../../verdict/revision.js'
import { gitGeneratorsIn, isTemplated, revisionOf, type ApplicationSet } from '../application-set.js'
import type { Application } from '../application.js'
import { pinsFor } from '../pins.js'
import { declaredSourcesOf } from '../source.js'
import { membersOf } from '../members.js'
import { addressOf } from './application.js'

export async function movesOfSet(
  task: Task,
  set: ApplicationSet,
  repository: string | undefined,
): Promise<Move[]> {
  const moves = (await membersOf(task, set, true)).flatMap((app) => movesOf(task, app, repository))
  const bare = task.goal.revisions.find(({ source }) => !source)?.revision
  const own = gitGeneratorsIn(set.spec?.generators)
    .filter((git) => !isTemplated(git))
    .map(revisionOf)
    .flatMap(({ url, revision }) => {
      const to = moves.length > 0 ? moves.find((move) => isSameRepository(url, move.url))?.to : bare
      return to ? { url, from: [revision], to } : []
    })
  return [...moves, ...own]
}

/** With a `repository`, a bare revision is one of that. */
export function movesOf(task: Caller & Lineage, app: Application, repository: string | undefined): Move[] {
  const asked = task.goal.revisions
  const parts = declaredSourcesOf(app)
  const bare = asked.length === 1 && !asked[0]?.source ? asked[0]?.revision : undefined
  // A commit reaches an Application of charts only through what applies it.
  if (bare && !isVersion(bare) && !parts.some(gitRevisionOf)) return []

  const pins =
    bare && repository
      ? parts.map(({ repoURL }) => (isSameRepository(repoURL, repository) ? bare : undefined))
      : pinsFor(task, app)
  return parts.flatMap((part, index) => {
    const [to, { url, revision }] = [pins[index], addressOf(part)]
    if (to && gitRevisionOf(part)) refuseForeignCommit(task.origin, to, url)
    return to ? { url, from: [revision], to } : []
  })
}
