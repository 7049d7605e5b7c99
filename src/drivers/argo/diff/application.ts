import { isDeepStrictEqual } from 'node:util'
import { omit } from 'es-toolkit/object'
import { isAbsent } from '../../../clients/kube/absent.js'
import { isLocalDestination } from '../../../clients/kube/clusters.js'
import type { ManifestSet } from '../../../diff/manifest-set.js'
import { requireModelled } from '../../../diff/modelled.js'
import type { Listed, Rules } from '../../../diff/sides.js'
import { keyOf } from '../../../model/objects.js'
import { movedTo, revisionUnder } from '../../../model/proposal.js'
import {
  gitRevisionOf,
  type ApplicationSource,
  type ArgoSource,
  type GitRevision,
} from '../../../model/source.js'
import { BrokenSource, Unrenderable } from '../../../render/errors.js'
import { NOTHING, type DiffQuery, type ProposedChange } from '../../../target/change.js'
import { placementOf } from '../api.js'
import {
  isAutomated,
  refTo,
  resourcesOf,
  revisionsIn,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
} from '../application.js'
import { declaredSourcesOf, sourceOfApplication } from '../source.js'
import { argoOf } from '../watched-app.js'
import { APPLICATION_ON_RUNNER, APPLICATION_ON_SERVER } from './fields.js'
import { doubtAboutProject } from './project.js'
import { renderHere, renderOnServer } from './renders.js'
import { commitFollowed } from './revisions.js'
import { applicationRules } from './rules.js'

const TOOLS = ['helm', 'kustomize', 'directory'] as const

export async function applicationChange(query: DiffQuery): Promise<ProposedChange> {
  const { task, proposal, isTarget } = query
  const prunes = isTarget && query.prunes
  const [live, proposed] = [query.live, query.proposed] as (Application | undefined)[]
  const target = (proposed ?? live) as Application
  const argo = argoOf(task)
  const settings = await argo.settings(live ?? target)
  const placement = placementOf(task, target)
  const cluster = placement.cluster && !isAbsent(placement.cluster) ? placement.cluster : undefined
  const isSure = live !== undefined && isCompared(live)
  const listed = listedBy(live, isSure)
  const common = {
    listed,
    rules: applicationRules(target, { isDeleted: !proposed, prunes, settings }),
    destination: await argo.destinationOf(live, cluster),
    placement,
  }

  const current = live ? declaredSourcesOf(live) : []
  const at = live ? deployedRevisionsOf(live, isSure) : []
  const sourceAt = (app: Application, revisions: string[]): ApplicationSource => ({
    ...sourceOfApplication(app, settings.buildOptions),
    parts: normalizedSourcesOf(app).map((part, index) => ({ ...part, targetRevision: revisions[index] })),
  })
  const wanted = (proposed ? declaredSourcesOf(proposed) : []).map(async (part) => {
    const follows = addressOf(part)
    const deployed = at[current.findIndex((it) => isDeepStrictEqual(addressOf(it), follows))]
    const revision = revisionUnder(proposal, follows, deployed)
    const git = gitRevisionOf(part) && commitFollowed(task.renderer.tools, { ...follows, revision })
    // argocd-server can resolve a name in a repository that this run cannot read, though from a cache.
    return (await (argo.manifests ? git?.catch(() => undefined) : git)) ?? revision
  })
  const next = await Promise.all(wanted)
  const before = live && at.length === current.length ? sourceAt(live, at) : undefined
  const after = proposed && sourceAt(proposed, next)
  const moved = Math.max(
    0,
    next.findIndex((revision, index) => revision !== at[index]),
  )
  const revisions = { revision: next[moved], previousRevision: at[moved] }

  // What a pull request does not reach has no place in its comment, even if it is out of sync.
  const isAsked =
    proposal.length === 0 ||
    (isTarget && !query.isFound) ||
    current.some((part) => movedTo(proposal, addressOf(part)))
  const isBehind = [...listed.values()].some(({ state }) => state !== 'synced')
  if (isDeepStrictEqual([before, live?.spec], [after, proposed?.spec]) && !(isAsked && isBehind))
    return { ...common, ...revisions, isTouched: false, before: NOTHING, after: NOTHING }
  if (live && clusterOf(live) !== clusterOf(target))
    throw new Unrenderable('it moves to another cluster, and leaves its objects behind in the old one.')
  for (const part of after?.parts ?? []) requireOneTool(part)

  const sides = { ...common, query, cluster, before, after, isSure }
  const { manifests } = argo
  const isServed =
    live && !live.spec.sourceHydrator && (!after || differsOnlyInRevisions(sourceAt(live, next), after))
  const onServer = manifests && isServed
  const advice = manifests ? '' : ' With "argocd-server", Argo CD renders its sources.'
  for (const app of [live, proposed])
    requireModelled(app?.spec, onServer ? APPLICATION_ON_SERVER : APPLICATION_ON_RUNNER, 'it', advice)
  const renders = await (onServer ? renderOnServer(sides, live, manifests) : renderHere(sides))
  const rules = proposed && !prunes ? unlessEmptied(common.rules, proposed, renders.after) : common.rules
  const change = { ...common, ...revisions, ...renders, rules, isTouched: true }
  // Through the server, the step cannot see what the same proposal makes of the project.
  const doubt = manifests ? undefined : await doubtAboutProject(query, change, settings.globalProjects)
  return { ...change, doubt: doubt ?? doubtAbout(live, proposed) }
}

/** Argo CD drops a tool's empty options, such as `recurse: false`, from `source`. It leaves `sources` as they are. */
export function normalizedSourcesOf(app: Application): ArgoSource[] {
  const { sources, sourceHydrator } = app.spec
  if (sources?.length || sourceHydrator) return declaredSourcesOf(app)
  const emptyIn = (part: ArgoSource): (typeof TOOLS)[number][] =>
    TOOLS.filter((tool) => renderAlike([part], [omit(part, [tool])]))
  return declaredSourcesOf(app).map((part) => omit(part, emptyIn(part)))
}

export function requireOneTool(part: ArgoSource): void {
  const [one, another] = [...TOOLS, 'plugin' as const].filter((tool) => part[tool])
  if (another)
    throw new BrokenSource(`a source has both "${one}" and "${another}", and Argo CD takes only one.`)
}

function unlessEmptied(rules: Rules, app: Application, after: ManifestSet): Rules {
  const { prune, allowEmpty } = app.spec.syncPolicy?.automated ?? {}
  const isEmpty = [...after.values()].every((object) => rules.hookOf(object) !== undefined)
  if (!isEmpty || !isAutomated(app) || !prune || allowEmpty) return rules
  return {
    ...rules,
    whyKept: () => ({ why: 'auto-sync prunes all of an Application only under allowEmpty' }),
  }
}

export function doubtAbout(
  live: Application | undefined,
  proposed: Application | undefined,
): string | undefined {
  if (!live || !proposed) return undefined
  const changes = (read: (app: Application) => unknown): boolean =>
    !isDeepStrictEqual(read(live), read(proposed))
  if (changes((app) => app.spec.syncPolicy?.managedNamespaceMetadata))
    return 'its "managedNamespaceMetadata" changes, and what that does to its namespace is not modelled.'
  // argocd-server is given a commit in the place of the name.
  const variable = 'ARGOCD_APP_SOURCE_TARGET_REVISION'
  const users = declaredSourcesOf(proposed).map((part) => JSON.stringify(part).includes(variable))
  if (
    changes((app) => declaredSourcesOf(app).flatMap((it, index) => (users[index] ? [it.targetRevision] : [])))
  )
    return `its "targetRevision" changes, and what that does through $${variable} is not modelled.`
  return undefined
}

/** What stands for this source in a proposal. */
export function addressOf(part: ArgoSource): GitRevision {
  return (
    gitRevisionOf(part) ?? {
      url: `${part.repoURL}/${part.chart ?? ''}`,
      revision: part.targetRevision || '*',
    }
  )
}

/** Whether its list of resources is what its sources render to at `status.sync`. */
function isCompared(app: Application): boolean {
  const { status, comparedTo } = app.status?.sync ?? {}
  return (status === 'Synced' || status === 'OutOfSync') && sameSources(sourcesIn(comparedTo), sourcesOf(app))
}

function deployedRevisionsOf(app: Application, isSure: boolean): string[] {
  const { sourceHydrator, history } = app.status ?? {}
  if (app.spec.sourceHydrator)
    return revisionsIn({ revision: sourceHydrator?.lastSuccessfulOperation?.drySHA })
  return isSure ? tipOf(app) : revisionsIn(history?.at(-1))
}

function listedBy(app: Application | undefined, isSure: boolean): Map<string, Listed> {
  const wasNeverSynced = app?.status?.health?.status === 'Missing' && !app.status.operationState
  const entries = (app ? resourcesOf(app) : []).map((resource): [string, Listed] => {
    const { status, requiresPruning, health } = resource
    const isMissing = wasNeverSynced || health?.status === 'Missing'
    const sure = requiresPruning ? 'extra' : status === 'Synced' ? 'synced' : isMissing ? 'absent' : 'drifted'
    return [keyOf(refTo(resource)), { ref: refTo(resource), state: isSure ? sure : 'unsure' }]
  })
  // Argo CD adds this one itself, for managedNamespaceMetadata.
  const isAdded = ({ ref }: Listed): boolean =>
    Boolean(app?.spec.syncPolicy?.managedNamespaceMetadata) &&
    ref.kind === 'Namespace' &&
    ref.name === app?.spec.destination.namespace
  return new Map(entries.filter(([, entry]) => !isAdded(entry)))
}

function clusterOf({ spec: { destination } }: Application): string | undefined {
  return isLocalDestination(destination) ? undefined : (destination.server ?? destination.name)
}

/** The server renders only the Application that it has, at any revision. */
export function differsOnlyInRevisions(live: ApplicationSource, proposed: ApplicationSource): boolean {
  return live.namespace === proposed.namespace && renderAlike(live.parts, proposed.parts)
}

/** Among Helm's values, even a null or an empty map counts. */
function renderAlike(one: ArgoSource[], other: ArgoSource[]): boolean {
  const [ones, others] = [one, other].map((parts) => parts.map(({ helm }) => helm?.valuesObject ?? {}))
  return sameSources(one, other) && isDeepStrictEqual(ones, others)
}
