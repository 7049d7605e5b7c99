import { APPLICATION, APPLICATION_SET } from '../../../model/kinds.js'
import { applicationOf, applicationSetOf } from '../../../model/marks/argo.js'
import type { KubeObject } from '../../../model/objects.js'
import { isVersion, type Move } from '../../../model/proposal.js'
import { isSameRepository } from '../../../model/revisions.js'
import { gitRevisionOf } from '../../../model/source.js'
import type { Diffable } from '../../../target/diffable.js'
import type { Task } from '../../../target/task.js'
import { refuseForeignCommit } from '../../../verdict/revision.js'
import { gitGeneratorsIn, revisionOf, type ApplicationSet } from '../application-set.js'
import type { Application } from '../application.js'
import { pinsFor } from '../pins.js'
import { membersOf, setChange } from './application-set.js'
import { addressOf, applicationChange, partsOf } from './application.js'
import { insightOf } from './ways-in.js'

const applications: Diffable = {
  kind: APPLICATION,
  read: (reach, ref) => insightOf(reach).get(ref),
  list: (reach, scope) => insightOf(reach).list(scope),
  applierOf: (object) => (applicationSetOf(object) ? undefined : applicationOf(object)),
  movesFor: (task, live) => Promise.resolve(movesOf(task, live as Application)),
  repositoriesOf: (_, live) => Promise.resolve(partsOf(live as Application).map(({ repoURL }) => repoURL)),
  change: applicationChange,
}

const sets: Diffable = {
  ...applications,
  kind: APPLICATION_SET,
  applierOf: applicationSetOf,
  change: setChange,

  async movesFor(task, live) {
    const moves = (await membersOf(task, live)).flatMap((app) => movesOf(task, app))
    const bare = task.request.revision.find(({ source }) => !source)?.revision
    const own = generatorsOf(live).flatMap(({ url, revision }) => {
      const to = moves.length > 0 ? moves.find((move) => isSameRepository(url, move.url))?.to : bare
      return to ? { url, from: [revision], to } : []
    })
    return [...moves, ...own]
  },

  async repositoriesOf(task, live) {
    const parts =
      task.request.kind.kind === APPLICATION_SET.kind ? (await membersOf(task, live)).flatMap(partsOf) : []
    return [...generatorsOf(live).map(({ url }) => url), ...parts.map(({ repoURL }) => repoURL)]
  },
}

export const ARGO_DIFFABLES = [applications, sets]

function generatorsOf(set: KubeObject): ReturnType<typeof revisionOf>[] {
  return gitGeneratorsIn((set as ApplicationSet).spec?.generators).map(revisionOf)
}

function movesOf(task: Task, app: Application): Move[] {
  const { revision: asked, fromRepository } = task.request
  const parts = partsOf(app)
  const bare = asked.length === 1 && !asked[0]?.source ? asked[0]?.revision : undefined
  // A commit reaches an Application of charts only through what applies it.
  if (bare && !isVersion(bare) && !parts.some(gitRevisionOf)) return []
  const repository = fromRepository === true ? task.origin.repository : fromRepository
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
