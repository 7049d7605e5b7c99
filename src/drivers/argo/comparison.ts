import type { Goal } from '../../model/goal.js'
import { keyOf, type Ref } from '../../model/objects.js'
import { isSelected, matchesAny } from '../../model/patterns.js'
import { sameRevision } from '../../model/revisions.js'
import {
  refTo,
  resourcesOf,
  revisionsIn,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type Deployment,
  type Pinned,
  type ResourceStatus,
} from './application.js'
import { plainMessage } from './messages.js'

const UNUSABLE = ['ComparisonError', 'InvalidSpecError', 'UnknownError']

export function sameRevisions(a: readonly string[], b: readonly string[]): boolean {
  return a.length === b.length && a.every((revision, index) => sameRevision(revision, b[index] ?? ''))
}

export function isSameDeployment(a: Pinned, b: Pinned | undefined): boolean {
  return sameRevisions(revisionsIn(a), revisionsIn(b)) && sameSources(sourcesIn(a), sourcesIn(b))
}

/** The oldest entry of the history since which nothing else has been deployed. */
export function firstOfLatest({ status }: Application): Deployment | undefined {
  const history = status?.history ?? []
  return history[history.findLastIndex((it) => !isSameDeployment(it, history.at(-1))) + 1]
}

/** Argo CD's own words for why it has no comparison. */
export function comparisonError(app: Application, types = UNUSABLE): string | undefined {
  const condition = app.status?.conditions?.find(({ type }) => types.includes(type))
  return condition && plainMessage(`${condition.type}: ${condition.message}`)
}

export function comparesSpec(app: Application): boolean {
  const { comparedTo, status } = app.status?.sync ?? {}
  if (!comparedTo || status === 'Unknown' || comparisonError(app)) return false
  const sameNamespace = (comparedTo.destination?.namespace ?? '') === (app.spec.destination.namespace ?? '')
  return (
    sameNamespace && (Boolean(app.spec.sourceHydrator) || sameSources(sourcesIn(comparedTo), sourcesOf(app)))
  )
}

/** The resources that count and differ from Git. One that merely awaits pruning does not count. */
export function outOfSync(app: Application, { resources, ignoreResources }: Goal): Ref[] {
  return resourcesOf(app)
    .filter((resource) => resource.status !== 'Synced' && !resource.requiresPruning)
    .map(refTo)
    .filter((ref) => isSelected(resources, ref) && !matchesAny(ignoreResources, ref))
}

/** Also the evidence that the controller's cache holds the applied objects, and so that its health is about them. */
export function isInSync(app: Application, goal: Goal): boolean {
  return comparesSpec(app) && outOfSync(app, goal).length === 0
}

export function awaitingPrune(app: Application): Ref[] {
  return resourcesOf(app)
    .filter((resource) => resource.requiresPruning)
    .map(refTo)
}

export function entryOf(parent: Application, ref: Ref): ResourceStatus | undefined {
  return resourcesOf(parent).find((resource) => keyOf(refTo(resource)) === keyOf(ref))
}

export function liveRevisions(app: Application, goal: Goal): string[] {
  return isInSync(app, goal) ? tipOf(app) : revisionsIn(app.status?.history?.at(-1))
}
