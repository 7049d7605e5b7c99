import { isDeepStrictEqual } from 'node:util'
import { messageOf, Refusal } from '../../../base/errors.js'
import { manifestSetOf, type ManifestSet } from '../../../diff/manifest-set.js'
import type { Destination, Listed, Rules } from '../../../diff/sides.js'
import { keyOf, refOf, type KubeObject } from '../../../model/objects.js'
import { movedTo } from '../../../model/proposal.js'
import { Unrenderable } from '../../../render/errors.js'
import { NOTHING, type DiffQuery, type ProposedChange } from '../../../target/change.js'
import { placementIn } from '../../../target/walk.js'
import { gitGeneratorsIn, revisionOf, type ApplicationSet } from '../application-set.js'
import { sourcesOf, type Application } from '../application.js'
import { fateUnderSet } from '../fate.js'
import { ignoredIn, rulesOfSet } from '../ignored-differences.js'
import { membersOf } from '../members.js'
import { findingsOf, generate, type Checkout } from './generators.js'

/** A set's objects are its Applications. */
export async function setChange({ task, proposal, ...query }: DiffQuery): Promise<ProposedChange> {
  const [live, proposed] = [query.live, query.proposed] as (ApplicationSet | undefined)[]
  const target = (proposed ?? live) as ApplicationSet
  const members = await setOf(live ? await membersOf(task, live, true) : [])
  const destination: Destination = {
    read: (ref) => Promise.resolve(members.get(keyOf(ref))),
    dryRun: () => Promise.resolve({ is: 'accepted' }),
  }
  const listed = new Map(
    [...members].map(([key, app]): [string, Listed] => [key, { ref: refOf(app), state: 'synced' }]),
  )
  const common = {
    listed,
    destination,
    rules: rulesOf(target, !proposed),
    placement: placementIn(task.cluster),
  }
  const untouched = { ...common, isTouched: false, before: NOTHING, after: NOTHING }
  if (!proposed)
    return {
      ...common,
      isTouched: true,
      before: await setOf([...members.values()].map(bare)),
      after: NOTHING,
    }

  const { tools } = task.renderer
  const now: Checkout = (git) => tools.checkout(git)
  const then: Checkout = (git) => tools.checkout({ ...git, revision: movedTo(proposal, git) ?? git.revision })
  try {
    const moved = gitGeneratorsIn(proposed.spec?.generators).filter((git) =>
      movedTo(proposal, revisionOf(git)),
    )
    const findings = (checkout: Checkout): Promise<unknown> =>
      Promise.all(moved.map((git) => findingsOf(anyValueIn(git), checkout)))
    if (isDeepStrictEqual([live?.spec, await findings(now)], [proposed.spec, await findings(then)]))
      return untouched

    const before = live ? await setOf(await generate(live, now)) : NOTHING
    if (!isDeepStrictEqual(outlineOf(before), outlineOf(members)))
      throw new Unrenderable('the Applications that it has are not those that its template gives')
    return { ...common, isTouched: true, before, after: await setOf(await generate(proposed, then)) }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    return {
      ...untouched,
      doubt: `its Applications may change, but only Argo CD can tell how (${messageOf(error)}).`,
    }
  }
}

function rulesOf(set: ApplicationSet, isDeleted: boolean): Rules {
  const { spec } = set
  const fate = fateUnderSet(set, isDeleted ? 'delete' : 'prune')
  const policy = spec?.syncPolicy?.applicationsSync ?? 'sync'
  const why = (...policies: string[]): string | undefined =>
    policies.includes(policy) ? `the set's policy is ${policy}` : undefined
  const ignored = rulesOfSet(spec?.ignoreApplicationDifferences)
  return {
    manager: 'argocd-applicationset-controller',
    hookOf: () => undefined,
    whyKept: () => (fate.is === 'goes' ? undefined : fate.why),
    whyUntouched: () => why('create-only', 'create-delete'),
    replaces: () => false,
    validates: () => true,
    ignoredIn: (object, live) => ignoredIn(ignored, object, live),
  }
}

/** Inside a matrix, a pattern may take a value from the other generator. */
function anyValueIn<T>(generator: T): T {
  return JSON.parse(JSON.stringify(generator).replace(/\{\{.*?\}\}/g, '*')) as T
}

function setOf(apps: readonly KubeObject[]): Promise<ManifestSet> {
  return manifestSetOf(apps, '', () => Promise.resolve(true))
}

function bare({ apiVersion, kind, metadata: { name, namespace }, spec }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace }, spec }
}

/** Without what others may override on an Application. */
function outlineOf(apps: ManifestSet): Map<string, unknown> {
  const outline = (app: Application): unknown => [
    app.spec.destination.namespace || '',
    sourcesOf(app).map(({ repoURL, path, chart }) => [repoURL, path || chart]),
  ]
  return new Map([...apps].map(([key, app]) => [key, outline(app as Application)]))
}
