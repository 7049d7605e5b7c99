import { uniqBy } from 'es-toolkit/array'
import { joinNames } from '../../base/text.js'
import { hasBuiltInRule, isCustom } from '../../health/rules/assess.js'
import type { Survey } from '../../health/survey.js'
import { deploysOthers } from '../../model/kinds.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { refTo, resourcesOf, type Application } from './application.js'
import { awaitingPrune, comparesSpec, comparisonError, outOfSync } from './comparison.js'
import type { WatchedApp } from './watched-app.js'

export type HealthProof =
  | { is: 'proved' }
  | { is: 'awaited' | 'unprovable'; why: string }
  /** The result if it lasts. */
  | { is: 'failing'; why: string; result: 'failed' | 'blocked' | 'unknown' }

/** What a fresh comparison adds to the survey of live objects. */
export function proofOfHealth(
  app: WatchedApp,
  now: Application,
  survey: Survey,
  resources: readonly Ref[],
  isComparable: boolean,
): HealthProof {
  const { request } = app.task
  const unreadable = survey.that('unreadable').map(({ ref }) => ref)
  const custom = resources.filter(
    (ref) => isCustom(ref) && !hasBuiltInRule(ref) && !deploysOthers(ref) && survey.of(ref)?.hasStatus,
  )
  if (!isComparable && unreadable.length > 0) {
    const why =
      'it was synced, but Argo CD compares it with another revision, so its health may predate the sync. ' +
      `Permission to read ${survey.unreadableKinds} in the destination would prove it; "wait: applied" asks for less.`
    return { is: 'unprovable', why }
  }
  // A Job that was seen to complete may since have deleted itself.
  const hasExpired = (ref: Ref): boolean =>
    Boolean(survey.of(ref)?.isGone) && survey.of(ref)?.health === 'healthy'
  if (isComparable) {
    const error = comparisonError(now)
    if (error) return { is: 'failing', why: error, result: 'failed' }
    if (!comparesSpec(now)) return { is: 'awaited', why: 'it has not compared the current spec' }
    const differing = outOfSync(now, request).filter((ref) => !hasExpired(ref))
    if (differing.length > 0 && missesLiveObjects(now, survey))
      return { is: 'awaited', why: `its cache is behind: it misses ${joinNames(differing.map(describe))}` }
    if (differing.length > 0) {
      const why = `${joinNames(differing.map(describe))} stays out of sync. If something else changes it, see ignoreDifferences or "ignore-resources"`
      return { is: 'failing', why, result: 'failed' }
    }
  }

  // Argo CD's overall health also counts what this run does not.
  const countsMore =
    !isComparable ||
    request.resources.length > 0 ||
    survey.that('ignored').length > 0 ||
    resources.some(hasExpired) ||
    awaitingPrune(now).length > 0
  const inline = new Map(
    resourcesOf(now).map((resource) => [keyOf(refTo(resource)), resource.health?.status ?? 'Healthy']),
  )
  const hasInlineHealth = resourcesOf(now).some((resource) => resource.health)
  const unjudged = uniqBy([...unreadable, ...custom], keyOf)
  const { status = 'Unknown', message } = now.status?.health ?? {}
  if (status === 'Healthy') return { is: 'proved' }
  if (countsMore && unjudged.every((ref) => hasInlineHealth && inline.get(keyOf(ref)) === 'Healthy'))
    return { is: 'proved' }
  if (countsMore && unreadable.length === 0 && custom.every((ref) => survey.of(ref)?.health === 'healthy'))
    return { is: 'proved' }

  const suspects = unjudged.filter((ref) => !hasInlineHealth || inline.get(keyOf(ref)) !== 'Healthy')
  const where =
    suspects.length > 0
      ? `, which comes from ${suspects.length > 1 ? 'one of ' : ''}${joinNames(suspects.map(describe))}`
      : ''
  const why = `its health is ${status}${message ? `: ${message}` : ''}${where}`
  if (status === 'Progressing') return { is: 'awaited', why }
  if (countsMore && !hasInlineHealth)
    return { is: 'failing', why: `${why} or from a resource that does not count`, result: 'unknown' }
  return { is: 'failing', why, result: status === 'Suspended' ? 'blocked' : 'failed' }
}

/** Argo CD reads a cache even on a refresh, and under load that can be minutes behind the cluster. */
function missesLiveObjects(now: Application, survey: Survey): boolean {
  const isLive = (ref: Ref): boolean => survey.of(ref)?.is === 'fine' && !survey.of(ref)?.isGone
  return (
    now.status?.health?.status === 'Missing' &&
    resourcesOf(now).every((resource) => resource.requiresPruning || isLive(refTo(resource)))
  )
}
