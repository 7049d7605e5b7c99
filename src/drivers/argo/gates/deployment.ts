import { compact, uniqBy } from 'es-toolkit/array'
import { joinNames } from '../../../base/text.js'
import { hasBuiltInRule, isCustom } from '../../../health/rules/assess.js'
import type { Survey } from '../../../health/survey.js'
import type { Goal } from '../../../model/goal.js'
import { deploysOthers } from '../../../model/kinds.js'
import { describe, keyOf, type Ref } from '../../../model/objects.js'
import { isSelected } from '../../../model/patterns.js'
import type { Settings } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import { isSteered } from '../../../verdict/alterations.js'
import {
  failing,
  isOpen,
  pending,
  proved,
  unprovable,
  type Ask,
  type Check,
  type Failing,
  type Gate,
} from '../../../verdict/check.js'
import { intact, type IntactSeen } from '../../../verdict/intact.js'
import { resourcesHealthy } from '../../../verdict/resources.js'
import { refTo, resourcesOf, type Application, type Deployed } from '../application.js'
import { awaitingPrune, comparesSpec, comparisonError, isInSync, outOfSync } from '../comparison.js'
import type { Culprits } from '../culprits.js'
import { NOT_PRUNED, resultsOf } from '../operation-memory.js'

export interface DeploymentSeen {
  app: Application
  label: string
  goal: Goal
  settings: Settings
  deployed: Deployed
  resources: readonly Ref[]
  survey: Survey
  written: IntactSeen
  culprits: Culprits
  /** Whether the Application compares itself with what was deployed. Not after a rollback, or a pin behind the tip. */
  isComparable: boolean
  /** Whether its comparison is known to be later than the operation. */
  isFresh: boolean
  /** What would let its resources be read. */
  access: string
  refresh: Ask
  /** Has it compared after the operation. */
  barrier: () => Promise<unknown>
}

export const NOTHING_UNHEALTHY = 'Argo CD finds nothing unhealthy'

/** The controller compares again by itself after an operation, so a request is needed only if that shows nothing. */
const NUDGE_MS = 1_000
/** A controller that has not compared at all is busy, and more requests would only slow it. */
const BUSY_MS = 15_000

export const comparedSince: Gate<DeploymentSeen> = ({
  app,
  goal,
  deployed,
  isFresh,
  isComparable,
  barrier,
}) => {
  const what = 'Argo CD has compared it since the operation'
  if (isFresh) return deployed.operation ? [proved(what)] : []
  const hasCompared = (app.status?.reconciledAt ?? '') >= (deployed.operation?.finishedAt ?? '')
  const afterMs = !isComparable || isInSync(app, goal) ? 0 : hasCompared ? NUDGE_MS : BUSY_MS
  const ask = { name: `compare after ${deployed.operation?.startedAt}`, send: barrier, afterMs }
  return [pending(what, 'Argo CD to compare it again after the operation', { ask })]
}

/** Self-healing gets `grace` to put a change back. */
export const unaltered: Gate<DeploymentSeen> = ({ app, written, isComparable, settings }) =>
  intact(written).flatMap((check) => {
    if (!isComparable || check.is !== 'failing') return check
    // `matchesGit` words the drift that a `status` finds.
    if (settings.role === 'inspect') return []
    return app.spec.syncPolicy?.automated?.selfHeal ? { ...check, patienceMs: undefined } : check
  })

export const matchesGit: Gate<DeploymentSeen> = (seen) => {
  const { app, goal, settings, survey, deployed } = seen
  if (!seen.isFresh || !seen.isComparable) return []
  const what = 'it is in sync'
  const error = comparisonError(app)
  if (error) return [argoSays(seen, what, error, 'failed')]
  if (!comparesSpec(app)) return [argoSays(seen, what, 'it has not compared the current spec')]
  const differing = joinNames(
    outOfSync(app, goal)
      .filter((ref) => !hasExpired(survey, ref) && !differsByCanary(seen.written, ref))
      .map(describe),
  )
  if (!differing) return [proved(what)]
  if (missesLiveObjects(app, survey))
    return [argoSays(seen, what, `its cache is behind: it misses ${differing}`)]
  const why =
    settings.role === 'inspect'
      ? `${differing} has drifted from ${short(deployed.revisions.join())}`
      : `${differing} stays out of sync. If something else changes it, see ignoreDifferences or "ignore-resources"`
  return [argoSays(seen, what, why, 'failed')]
}

/** What a fresh comparison adds to the survey of live objects. */
export const healthyToArgoCd: Gate<DeploymentSeen> = (seen) => {
  const { app, goal, survey, resources, isComparable } = seen
  if (!seen.isFresh || matchesGit(seen).some(isOpen)) return []
  const what = NOTHING_UNHEALTHY
  const unreadable = survey.that('unreadable').map(({ ref }) => ref)
  if (!isComparable && unreadable.length > 0) {
    const why =
      'it was synced, but Argo CD compares it with another revision, so its health may predate the sync.'
    return [
      unprovable(
        what,
        why,
        `Permission to read ${survey.unreadableKinds} in the destination would prove it; "wait: applied" asks for less.`,
      ),
    ]
  }
  const custom = resources.filter(
    (ref) =>
      isCustom(ref) &&
      !hasBuiltInRule(ref) &&
      !deploysOthers(ref) &&
      survey.of(ref)?.hasStatus &&
      !survey.of(ref)?.hasUserRule &&
      !survey.of(ref)?.canary,
  )
  // Argo CD's overall health also counts what this run does not.
  const countsMore =
    !isComparable ||
    goal.resources.length > 0 ||
    survey.all.some(({ is, hasUserRule, canary }) => is === 'ignored' || hasUserRule || canary) ||
    resources.some((ref) => hasExpired(survey, ref)) ||
    awaitingPrune(app).length > 0
  const hasInlineHealth = resourcesOf(app).some(({ health }) => health)
  const inline = new Map(resourcesOf(app).map((it) => [keyOf(refTo(it)), it.health?.status ?? 'Healthy']))
  const suspects = uniqBy([...unreadable, ...custom], keyOf).filter(
    (ref) => !hasInlineHealth || inline.get(keyOf(ref)) !== 'Healthy',
  )
  const areAllSeenHealthy =
    unreadable.length === 0 && custom.every((ref) => survey.of(ref)?.health === 'healthy')
  const { status = 'Unknown', message } = app.status?.health ?? {}
  if (status === 'Healthy' || (countsMore && (suspects.length === 0 || areAllSeenHealthy))) {
    const warning = `Resource health could not be read, so Argo CD's overall health stands for it. With ${seen.access}, each resource would show its health, and a failure its cause.`
    return [proved(what, { proves: ['healthy'], ...(unreadable.length > 0 && { warning }) })]
  }

  const result = status === 'Suspended' ? 'blocked' : 'failed'
  const [culprit, ...others] = seen.culprits.found
  const age = ageOf(seen, culprit?.since)
  if (culprit) {
    const more = others.length > 0 ? `, as it does ${joinNames(others.map(({ ref }) => describe(ref)))}` : ''
    const why = `${culprit.message?.replace(/\.$/, '').concat(', so ') ?? ''}Argo CD calls it ${status}${more}${age}`
    return [{ ...argoSays(seen, what, why, result), about: describe(culprit.ref) }]
  }
  const possible = uniqBy([...suspects, ...seen.culprits.unseen], keyOf)
  const where =
    possible.length > 0
      ? `, which comes from ${possible.length > 1 ? 'one of ' : ''}${joinNames(possible.map(describe))}`
      : ''
  const why = `its health is ${status}${message ? `: ${message}` : ''}${where}`
  if (status === 'Progressing') return [argoSays(seen, what, why)]
  if (countsMore && !hasInlineHealth)
    return [argoSays(seen, what, `${why} or from a resource that does not count`, 'unknown')]
  return [argoSays(seen, what, why + age, result)]
}

/** Says so if the health was as bad before what is live began to be deployed. */
function ageOf({ app, deployed }: DeploymentSeen, failedAt: string | undefined): string {
  const since = failedAt ?? app.status?.health?.lastTransitionTime
  const deployedAt = deployed.operation?.startedAt ?? app.status?.history?.at(-1)?.deployStartedAt ?? ''
  if (!since || since >= deployedAt) return ''
  return `. The failure is older than this deploy${failedAt ? '' : ` (since ${since})`}; "ignore-resources" would leave it out`
}

/** Argo CD's caches can lag or miss a change, so where its word stands alone it compares again: soon, and before red. */
function argoSays(
  { survey, refresh, settings }: DeploymentSeen,
  what: string,
  why: string,
  result?: Failing['result'],
): Check {
  const standsAlone = settings.role === 'inspect' || !resourcesHealthy({ survey }).some(isOpen)
  const options = { why: `${why}.`, awaited: `Argo CD (${why})`, ask: standsAlone ? refresh : undefined }
  if (!result || !standsAlone) return pending(what, options.awaited, options)
  return failing(what, options.why, {
    ...options,
    result,
    confirm: { name: 'compare once more', send: refresh.send },
  })
}

export const nothingLeftOver: Gate<Pick<DeploymentSeen, 'app' | 'label' | 'goal' | 'deployed'>> = ({
  app,
  label,
  goal,
  deployed,
}) => {
  const results = resultsOf(app, deployed.operation)
  const handled = new Set(results.map(({ ref }) => keyOf(ref)))
  const left = [
    ...results.flatMap(({ status, ref }) => (status === 'PruneSkipped' ? ref : [])),
    ...awaitingPrune(app).filter((ref) => !handled.has(keyOf(ref))),
  ].filter((ref) => isSelected(goal.resources, ref))
  const warning = `${label}: ${NOT_PRUNED}: ${joinNames(left.map(describe))}. See "prune".`
  return left.length > 0 ? [proved('what is left over need not be pruned', { warning })] : []
}

/** A Job that was seen to complete may since have deleted itself. */
function hasExpired(survey: Survey, ref: Ref): boolean {
  return Boolean(survey.of(ref)?.isGone) && survey.of(ref)?.health === 'healthy'
}

/** Without `ignoreDifferences`, Argo CD calls a workload that Flagger has scaled down out of sync. */
function differsByCanary({ samples, deployer }: IntactSeen, ref: Ref): boolean {
  const sample = samples.find((it) => keyOf(it.ref) === keyOf(ref))
  return (
    Boolean(sample?.live && isSteered(sample.live)) &&
    !intact({ deployer, samples: compact([sample]) }).some(isOpen)
  )
}

/** Argo CD reads a cache even on a refresh, and under load that can be minutes behind the cluster. */
function missesLiveObjects(app: Application, survey: Survey): boolean {
  const isLive = (ref: Ref): boolean => survey.of(ref)?.is === 'fine' && !survey.of(ref)?.isGone
  return (
    app.status?.health?.status === 'Missing' &&
    resourcesOf(app).every((it) => it.requiresPruning || isLive(refTo(it)))
  )
}
