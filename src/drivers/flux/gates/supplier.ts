import { describe, isTrue, refOf } from '../../../model/objects.js'
import { short } from '../../../model/revisions.js'
import { failing, isOpen, pending, proved, refuted, type Ask, type Gate } from '../../../verdict/check.js'
import { isAcknowledged, type Handshake } from '../handshake.js'
import type { FluxObject } from '../objects.js'
import { hasApplied, isChecking, isUnhealthy, phaseOf, type Phase } from '../phase.js'
import { settingRefsOf } from '../settings.js'
import { dependenciesReady, type HoldSeen } from './progress.js'

export interface SupplierSeen extends HoldSeen {
  handshake?: Handshake
  source: { label: string; phase: Phase }
  /** A setting that changed after its last pass began. */
  missed?: string
  /** It applies its own source or settings, and its failures are then the target's own. */
  isTarget: boolean
  nudge: Ask
}

/** A Kustomization that configures the target has applied its source's revision. It need not be healthy. */
export const supplierApplied: Gate<SupplierSeen> = (seen) => {
  const { held, handshake, source, revision, missed, isTarget } = seen
  const what = 'it has applied its source'
  const isFetched = source.phase.is === 'ready'
  // The target may be the cause, as of a health check that does not end, so it is judged meanwhile.
  const holdsOnlyGreen = isTarget || (isFetched && isChecking(held, revision))
  if (isFetched && hasGotThrough(held, handshake, revision))
    return [missed ? pending(what, `to read the changed ${missed}`, { holdsOnlyGreen }) : proved(what)]

  const label = isFetched ? describe(refOf(held)) : source.label
  const phase = isFetched ? phaseOf(held, { handshake, revision }) : source.phase
  const why = phase.is === 'ready' ? label : `${label}: ${phase.why}`
  const options = { awaited: `to apply ${short(revision)} (${why})`, holdsOnlyGreen }
  if (phase.is === 'held' && !isTarget) {
    const awaited = dependenciesReady(seen).filter(isOpen)
    const broken = awaited.find(({ is }) => is === 'failing')
    if (broken) return [failing(what, broken.why, options)]
    return [
      pending(what, options.awaited, { isRetrying: true, ask: awaited.length > 0 ? undefined : seen.nudge }),
    ]
  }
  if (!phase.is.startsWith('fail') || isTarget || (isFetched && isUnhealthy(held)))
    return [pending(what, options.awaited, { holdsOnlyGreen, isRetrying: true })]
  return [(phase.is === 'failed' ? refuted : failing)(what, why, options)]
}

/** A ResourceSet that configures the target has applied its spec. It need not be healthy. */
export const setApplied: Gate<Phase> = (phase) => {
  const what = 'it has applied its spec'
  // Only its health check, which follows the apply, lists objects with their status.
  if (phase.is === 'ready' || phase.why.includes(" status: '")) return [proved(what)]
  const options = { awaited: `to apply its spec (${phase.why})` }
  if (phase.is === 'working' || phase.is === 'held')
    return [pending(what, options.awaited, { isRetrying: true })]
  return [(phase.is === 'failed' ? refuted : failing)(what, phase.why, options)]
}

/** After a request, an earlier pass at this revision is not enough, nor is one that a dependency cut short. */
export function hasGotThrough(
  object: FluxObject,
  handshake: Handshake | undefined,
  revision: string | undefined,
): boolean {
  if (!hasApplied(object, revision)) return false
  const isWhole = isTrue(object, 'Ready') || isChecking(object, revision) || isUnhealthy(object)
  if (handshake) return isAcknowledged(handshake, object) && isWhole
  // With other variables, the same revision gives other objects, which a failed pass has not applied.
  return isWhole || settingRefsOf(object).length === 0 || phaseOf(object, { revision }).is !== 'failed'
}
