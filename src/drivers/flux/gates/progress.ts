import { isDeepStrictEqual } from 'node:util'
import type { Survey } from '../../../health/survey.js'
import { conditionOf, describe, isTrue, refOf, type Ref } from '../../../model/objects.js'
import {
  failing,
  isOpen,
  pending,
  proved,
  refuted,
  type Ask,
  type Check,
  type Gate,
} from '../../../verdict/check.js'
import { holdsItsInputs } from '../composed.js'
import type { Handshake } from '../handshake.js'
import { followsTemplate, isSuspended, neverAcknowledges, type FluxObject } from '../objects.js'
import type { Paused } from '../passed-over.js'
import { phaseOf, type Phase } from '../phase.js'

/** Ready flickers on each retry, so only success starts the grace period anew. */
function phaseCheck(what: string, phase: Phase, subject: string, blamed = subject): Check {
  if (phase.is === 'ready') return proved(what)
  const awaited = `${subject} (${phase.why})`
  if (phase.is === 'working' || phase.is === 'held') return pending(what, awaited, { isRetrying: true })
  return (phase.is === 'failed' ? refuted : failing)(what, `${blamed}: ${phase.why}`, { awaited })
}

export interface SourceSeen {
  ref: Ref
  object?: FluxObject
  /** What it is made from. */
  inputs: readonly FluxObject[]
  isGenerated: boolean
  handshake?: Handshake
  /** There while this run has yet to ask. */
  fetch?: Ask
  /** There once it has. */
  again?: Ask
}

export interface SourcesSeen {
  target: FluxObject
  /** Each after its inputs. */
  sources: SourceSeen[]
}

/** Each source in turn, since it must hold the artifacts of those before. */
export const sourcesReady: Gate<SourcesSeen> = ({ target, sources }) => {
  const checks = sources.flatMap((source) => sourceCheck(source, target) ?? [])
  return checks.slice(0, checks.findIndex(isOpen) + 1 || undefined)
}

function sourceCheck(source: SourceSeen, target: FluxObject): Check | undefined {
  const { ref, object, inputs, isGenerated, handshake, fetch, again } = source
  const label = describe(ref)
  const what = `${label} is ready`
  if (!object || (isGenerated && !followsTemplate(object, target))) {
    const stalled = isTrue(target, 'Stalled') && (conditionOf(target, 'Stalled')?.message ?? 'it is stalled.')
    return stalled ? refuted(what, stalled) : pending(what, `helm-controller to bring ${label} up to date`)
  }
  const isExternal = ref.kind === 'ExternalArtifact'
  if (isExternal && !object.status?.artifact) return pending(what, `${label} to have an artifact`)
  if (fetch) return pending(what, `${label} to be asked to fetch`, { ask: fetch })
  if (isSuspended(object) || (neverAcknowledges(object) && !isExternal)) return undefined

  const revision = ref.kind === 'HelmChart' ? inputs[0]?.status?.artifact?.revision : undefined
  const phase = phaseOf(object, { handshake, revision })
  // Unless it is asked, a GitRepository looks at what it includes only at its interval.
  const isDue = ref.kind !== 'GitRepository' || handshake
  return phase.is === 'ready' && isDue && !holdsItsInputs(object, inputs)
    ? pending(what, `${label} to take in what its own sources hold`, { ask: again })
    : phaseCheck(what, phase, label)
}

export interface HoldSeen {
  held: FluxObject
  dependencies: readonly FluxObject[]
  /** What those on the same source must reach too. */
  revision?: string
}

/** A dependency's failure may be older than this run, so none is certain. */
export const dependenciesReady: Gate<HoldSeen> = ({ held, dependencies, revision }) =>
  dependencies.map((dependency) => {
    const sharesSource =
      held.spec.sourceRef !== undefined &&
      isDeepStrictEqual(dependency.spec.sourceRef, held.spec.sourceRef) &&
      dependency.metadata.namespace === held.metadata.namespace
    const phase = phaseOf(dependency, { revision: sharesSource ? revision : undefined })
    const label = describe(refOf(dependency))
    return phaseCheck(
      `its dependency ${label} is ready`,
      phase.is === 'failed' ? { ...phase, is: 'failing' } : phase,
      `its dependency ${label}`,
      `${describe(refOf(held))} depends on ${label}`,
    )
  })

export interface PassSeen extends HoldSeen {
  phase: Phase
  isApplied: boolean
  survey: Survey
  /** A setting that changed after the last pass began. */
  missed?: string
  paused: readonly Paused[]
  nudge?: Ask
}

const READY = 'Flux reports it ready'

export const passEnded: Gate<PassSeen> = (seen) => {
  const { held, phase, survey, missed, nudge } = seen
  const label = describe(refOf(held))
  if (missed) return [pending(READY, `Flux to read the changed ${missed}, which "sync" would ask for`)]
  if (phase.is === 'held') {
    const awaited = dependenciesReady(seen).filter(isOpen)
    // Flux looks at dependencies only every 30 s, so it is asked again as soon as they are ready.
    return awaited.length > 0 ? awaited : [pending(READY, `Flux (${phase.why})`, { ask: nudge })]
  }
  const culprit = phase.is === 'failed' && survey.all.find(({ is, diagnosis }) => is !== 'fine' && diagnosis)
  if (!culprit) return [phaseCheck(READY, phase, 'Flux', label)]
  return [refuted(READY, `${culprit.message}. ${label}: ${phase.why}`, { about: describe(culprit.ref) })]
}

/** The revision is not live where Flux has been told to keep its hands off. */
export const revisionApplied: Gate<PassSeen> = ({ isApplied, missed, paused: [paused] }) => {
  const what = 'Flux has applied it'
  if (!paused) return isApplied && !missed ? [proved(what, { proves: ['applied'] })] : []
  const why = `Flux does not apply it while it has ${paused.mark}. Remove that, or add it to "ignore-resources".`
  return [refuted(what, why, { about: describe(paused.ref), result: 'blocked' })]
}
