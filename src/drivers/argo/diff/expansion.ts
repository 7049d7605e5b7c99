import { isDeepStrictEqual } from 'node:util'
import { once } from 'es-toolkit/function'
import { omit } from 'es-toolkit/object'
import { ifRefused } from '../../../base/errors.js'
import { withoutQuotations } from '../../../base/quotations.js'
import { clip } from '../../../base/text.js'
import { hasStatus } from '../../../clients/http/api-error.js'
import type { KubeObject } from '../../../model/objects.js'
import { movedTo, type Proposal } from '../../../model/proposal.js'
import type { GitRevision } from '../../../model/source.js'
import { BrokenSource, Unrenderable } from '../../../render/errors.js'
import type { Tree } from '../../../render/tree.js'
import type { Task } from '../../../target/task.js'
import {
  gitGeneratorsIn,
  isTemplated,
  revisionOf,
  type ApplicationSet,
  type SetGenerator,
} from '../application-set.js'
import { sourcesOf, type Application } from '../application.js'
import { argoOf } from '../watched-app.js'
import { generate } from './generators.js'
import { findingsIn } from './git-generator.js'
import { commitFollowed } from './revisions.js'

export interface SetQuery {
  task: Task
  proposal: Proposal
  live: ApplicationSet | undefined
  proposed: ApplicationSet
  members: Application[]
}

/** The Applications that a set gives now, and those that it would give. */
type Expanded = [before: KubeObject[], after: KubeObject[]]

/** False if neither the set nor anything that its Git generators find would change. */
export async function mayChange({ task, proposal, live, proposed }: SetQuery): Promise<boolean> {
  if (!isDeepStrictEqual(live?.spec, proposed.spec)) return true
  const generators = gitGeneratorsIn(proposed.spec?.generators)
  if (proposal.length > 0 && generators.some(isTemplated)) return true
  const moved = generators.filter((git) => movedTo(proposal, revisionOf(git)))
  // Inside a matrix, a pattern may take any value from the other generator.
  if (moved.some(({ directories, files }) => JSON.stringify([directories, files]).includes('{{'))) return true
  const findings = (under: Proposal): Promise<unknown> =>
    Promise.all(moved.map(async (git) => findingsIn(await checkout(task, under, revisionOf(git)), git)))
  return !isDeepStrictEqual(
    await findings([]).catch(ifRefused(1)),
    await findings(proposal).catch(ifRefused(2)),
  )
}

export async function expand(query: SetQuery): Promise<Expanded> {
  return (await expandOnServer(query)) ?? expandHere(query)
}

/** Undefined if the server will not expand this set for this token. */
async function expandOnServer({ task, proposal, live, proposed }: SetQuery): Promise<Expanded | undefined> {
  const ask = argoOf(task).generate
  // A revision is given to the server in the generator, so that has to name its repository itself.
  if (!ask || gitGeneratorsIn(proposed.spec?.generators).some(isTemplated)) return undefined
  if (!reachesNoFurther(proposed, live)) return undefined
  const moved = structuredClone(proposed)
  for (const git of gitGeneratorsIn(moved.spec?.generators)) {
    const revision = movedTo(proposal, revisionOf(git))
    // The server would resolve a name from its cache.
    if (revision)
      git.revision = await commitFollowed(task.renderer.tools, { url: git.repoURL, revision }).catch(
        ifRefused(revision),
      )
  }
  const declined = (error: unknown): undefined => {
    if (![400, 403, 404, 405, 501].some((status) => hasStatus(error, status))) throw error
  }
  const before = live ? await ask(live).catch(declined) : []
  const after = await (before &&
    ask(moved).catch((error: unknown) => {
      const [, cause] = /error generating applications: (.*)/.exec((error as Error).message) ?? []
      if (!cause || !live) return declined(error)
      throw new BrokenSource(
        `Argo CD cannot generate its Applications: ${clip(withoutQuotations(cause), 600)}`,
      )
    }))
  return before && after && [before, after]
}

/** The server runs generators with Argo CD's credentials, so a proposal must not choose where those are sent. */
export function reachesNoFurther(proposed: ApplicationSet, live: ApplicationSet | undefined): boolean {
  const reachOf = (generators: readonly SetGenerator[] = []): string[] =>
    generators.flatMap(({ git, matrix, merge, ...rest }) => [
      ...(git ? [git.repoURL] : reachOf((matrix ?? merge)?.generators)),
      ...Object.values(omit(rest, ['list', 'clusters', 'selector'])).map((it) => JSON.stringify(it)),
    ])
  const known = reachOf(live?.spec?.generators)
  return reachOf(proposed.spec?.generators).every(
    (it) => known.includes(it) && !/"(api|url|secretName|appSecretName)":"[^"]*\{\{/.test(it),
  )
}

/** The runner's expansion is trusted only if it gives the Applications that the set has. */
async function expandHere({ task, proposal, live, proposed, members }: SetQuery): Promise<Expanded> {
  const clusters = once(() => argoOf(task).clusters(proposed))
  const under = (set: ApplicationSet, moves: Proposal): Promise<KubeObject[]> =>
    generate(set, { tools: task.renderer.tools, clusters, checkout: (git) => checkout(task, moves, git) })
  const before = await (live ? under(live, []) : Promise.resolve([])).catch((error: unknown) => {
    if (!(error instanceof BrokenSource)) throw error
    throw new Unrenderable(`as it is now, ${error.message}`)
  })
  if (!isDeepStrictEqual(outlineOf(before), outlineOf(members)))
    throw new Unrenderable('the Applications that it has are not those that its template gives')
  return [before, await under(proposed, proposal)]
}

async function checkout({ renderer: { tools } }: Task, proposal: Proposal, git: GitRevision): Promise<Tree> {
  const revision = await commitFollowed(tools, { ...git, revision: movedTo(proposal, git) ?? git.revision })
  return tools.checkout({ ...git, revision })
}

/** Without what others may override on an Application. */
function outlineOf(apps: readonly KubeObject[]): Map<string, unknown> {
  const outline = (app: Application): unknown => [
    app.spec.destination.namespace || '',
    sourcesOf(app).map(({ repoURL, path, chart }) => [repoURL, path || chart]),
  ]
  return new Map(apps.map((app) => [app.metadata.name, outline(app as Application)]))
}
