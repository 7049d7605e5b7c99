import { causeIn } from '../../base/tool-errors.js'
import { explained } from '../../health/health.js'
import { conditionOf, isTrue, type Condition } from '../../model/objects.js'
import { short } from '../../model/revisions.js'
import { isAcknowledged, type Handshake } from './handshake.js'
import { newestRelease, plainVersion, type FluxObject } from './objects.js'

export type Phase =
  | { is: 'ready' }
  | { is: 'working' | 'held'; why: string }
  /** `failing` may heal, and counts once it has lasted. */
  | { is: 'failing' | 'failed'; why: string }

export interface Wanted {
  /** Absent when this run made no request. */
  handshake?: Handshake
  /** The artifact that the object must have taken from upstream. */
  revision?: string
}

const HELM_ACTION = /^(Install|Upgrade|Test|Rollback|Uninstall)/
const UNRENDERABLE =
  /template: |executing "|parse error|execution error|don't meet the specifications|unable to build kubernetes objects/

/** What one snapshot of a Flux object proves about the wanted revision. */
export function phaseOf(object: FluxObject, wanted: Wanted): Phase {
  const { handshake, revision } = wanted
  const isCurrent = (condition: Condition | undefined): condition is Condition =>
    condition !== undefined &&
    (condition.observedGeneration ?? object.status?.observedGeneration) === object.metadata.generation
  const ready = conditionOf(object, 'Ready')
  const isAnswered = !handshake || isAcknowledged(handshake, object)
  const working: Phase = { is: 'working', why: activityOf(object, revision) }
  if (!isCurrent(ready)) return working

  if (ready.status === 'False' && isHeld(ready))
    return isAnswered ? { is: 'held', why: explained(ready, '') } : working
  const stalled = conditionOf(object, 'Stalled')
  if (ready.status === 'False' || (stalled?.status === 'True' && isCurrent(stalled))) {
    // The pass before ours does the rollout. If its health check has just failed, ours would only repeat it.
    const isNews = isAnswered || (ready.reason === 'HealthCheckFailed' && handshake.sawProgress)
    return isNews && isAbout(object, revision) ? failureOf(object, ready) : working
  }
  const isSettled = ready.status === 'True' && !isTrue(object, 'Reconciling') && hasObserved(object)
  return isAnswered && isSettled && hasTaken(object, revision) ? { is: 'ready' } : working
}

export function isHeld({ reason }: Condition): boolean {
  return reason === 'DependencyNotReady' || reason === 'SourceNotReady'
}

/** An ExternalArtifact has no observedGeneration of its own. */
function hasObserved({ metadata, status }: FluxObject): boolean {
  return (status?.observedGeneration ?? metadata.generation) === metadata.generation
}

/** Even a pass that acknowledges the request can have read the previous artifact from a cache. */
export function hasTaken(object: FluxObject, revision: string | undefined): boolean {
  const release = newestRelease(object)
  if (object.kind === 'HelmRelease') {
    const { lastAttemptedRevision, lastAttemptedRevisionDigest } = object.status ?? {}
    // A rollback's snapshot has no digest. Flux finds it in sync once the same chart is wanted again.
    const isAttempted = release?.chartVersion === lastAttemptedRevision
    const digest = release?.ociDigest ?? (isAttempted ? lastAttemptedRevisionDigest : undefined)
    return release?.status === 'deployed' && (!revision || isChart(revision, release.chartVersion, digest))
  }
  if (!revision) return true
  if (object.kind === 'Kustomization') return object.status?.lastAppliedRevision === revision
  return (
    object.kind !== 'HelmChart' ||
    (object.status?.observedSourceArtifactRevision === revision && !isStoring(object))
  )
}

/** A HelmChart is Ready with its new version one write before its artifact is that version. */
function isStoring(chart: FluxObject): boolean {
  const built = / chart with version '([^']+)'/.exec(conditionOf(chart, 'Ready')?.message ?? '')?.[1]
  return isTrue(chart, 'Ready') && built !== undefined && built !== chart.status?.artifact?.revision
}

/** Under a tag that is no version, Flux records the tag with the digest. */
function isChart(revision: string, version = '', digest = ''): boolean {
  const digestIn = (text: string): string | undefined => /\w+:[0-9a-f]+$/.exec(text)?.[0]
  return digestIn(revision)
    ? digestIn(revision) === digestIn(digest)
    : plainVersion(revision) === plainVersion(version)
}

export function isAttemptAt({ kind, status = {} }: FluxObject, revision: string): boolean {
  return kind === 'HelmRelease'
    ? isChart(revision, status.lastAttemptedRevision, status.lastAttemptedRevisionDigest)
    : status.lastAttemptedRevision === revision
}

/** Whether the latest attempt was at the wanted revision, and not at the one before. */
export function isAbout(object: FluxObject, revision: string | undefined): boolean {
  if (!revision) return true
  if (object.kind === 'HelmChart')
    return conditionOf(object, 'Ready')?.reason === 'SourceUnavailable' || hasTaken(object, revision)
  if (object.kind === 'HelmRelease') {
    const reason = conditionOf(object, 'Ready')?.reason ?? ''
    const hasActed = reason === 'Progressing' || HELM_ACTION.test(reason)
    return !hasActed || isAttemptAt(object, revision)
  }
  // lastAttemptedRevision stays old when the path is missing, but this message names every attempt.
  const named = revisionInWork(object)
  return named === undefined || named === revision
}

/** Whether a Kustomization has applied this revision, and now waits for its health. */
export function isChecking(object: FluxObject, revision: string | undefined): boolean {
  const { observedGeneration, message = '' } = conditionOf(object, 'Reconciling') ?? {}
  return (
    observedGeneration === object.metadata.generation &&
    message.startsWith('Running health checks') &&
    isAbout(object, revision)
  )
}

/** Whether Flux itself is now waiting for all that the object deploys. */
export function awaitsWorkloads(object: FluxObject): boolean {
  if (object.kind === 'Kustomization') return Boolean(object.spec.wait) && isChecking(object, undefined)
  return isReleasing(object)
}

/** Whether Helm is installing, upgrading, testing or undoing. */
export function isActing(release: FluxObject): boolean {
  const { reason, message = '' } = conditionOf(release, 'Reconciling') ?? {}
  return reason === 'Progressing' && message.startsWith("Running '")
}

export function isReleasing(release: FluxObject): boolean {
  return /^Running '(install|upgrade)'/.test(conditionOf(release, 'Reconciling')?.message ?? '')
}

/** Whether a Kustomization's objects are of this revision and its present spec, healthy or not. */
export function hasApplied(object: FluxObject, revision: string | undefined): boolean {
  return (
    (hasTaken(object, revision) && hasObserved(object)) ||
    isChecking(object, revision) ||
    (isUnhealthy(object) && object.status?.lastAttemptedRevision === revision)
  )
}

export function isUnhealthy(kustomization: FluxObject): boolean {
  const { reason, observedGeneration } = conditionOf(kustomization, 'Ready') ?? {}
  return reason === 'HealthCheckFailed' && observedGeneration === kustomization.metadata.generation
}

function revisionInWork(object: FluxObject): string | undefined {
  return /for revision (\S+)/.exec(conditionOf(object, 'Reconciling')?.message ?? '')?.[1]
}

function activityOf(object: FluxObject, revision: string | undefined): string {
  const reconciling = conditionOf(object, 'Reconciling')
  if (reconciling?.reason !== 'Progressing') return 'its controller has yet to answer'
  const message = short(reconciling.message)
  return isAbout(object, revision) ? message : `queued behind an earlier revision: ${message}`
}

function failureOf(object: FluxObject, ready: Condition): Phase {
  const why = ready.reason === 'BuildFailed' ? buildFailureOf(ready) : explained(ready, 'it is not ready')
  if (ready.reason === 'HealthCheckCanceled' && !isTrue(object, 'Stalled')) return { is: 'working', why }
  if (object.kind === 'HelmRelease') return releaseFailure(object, ready)
  if (isTrue(object, 'Stalled')) return { is: 'failed', why }
  if (object.kind !== 'Kustomization') return { is: 'failing', why }
  if (ready.reason === 'ArtifactFailed' && !ready.message?.includes('path not found'))
    return { is: 'failing', why }
  return { is: 'failed', why }
}

function buildFailureOf({ message = '' }: Condition): string {
  return `Flux could not build it: ${causeIn(message.replace(/^kustomize build failed: /, ''))}`
}

function releaseFailure(release: FluxObject, ready: Condition): Phase {
  const why = helmFailureOf(release, ready)
  const stalled = conditionOf(release, 'Stalled')
  if (stalled?.status === 'True') {
    const { namespace, name } = release.metadata
    // `reset` goes only with `sync`, and only with the release itself as a target.
    const advice = `Flux has stopped trying. Push a fix, or sync "hr/${namespace}/${name}" with "reset: true".`
    const end = stalled.reason === 'RetriesExceeded' ? advice : `${explained(stalled, 'It is stalled')}.`
    return { is: 'failed', why: stalled.message === ready.message ? why : `${why}. ${end}` }
  }
  if (
    UNRENDERABLE.test(ready.message ?? '') ||
    conditionOf(release, 'Reconciling')?.message?.startsWith('retrying after')
  ) {
    return { is: 'failed', why }
  }
  // Only failures that stored a release are counted, and only those run out.
  const { installFailures = 0, upgradeFailures = 0 } = release.status ?? {}
  const retries =
    (upgradeFailures > 0 ? release.spec.upgrade : release.spec.install)?.remediation?.retries ?? 0
  const isCounted = installFailures + upgradeFailures > 0 && HELM_ACTION.test(ready.reason ?? '')
  return isCounted && retries >= 0 ? { is: 'working', why: `retrying after: ${why}` } : { is: 'failing', why }
}

/** What failed and what Flux did about it come first, since the cause can be long. */
function helmFailureOf(release: FluxObject, ready: Condition): string {
  const [released, tested] = [conditionOf(release, 'Released'), conditionOf(release, 'TestSuccess')]
  const isAftermath = /^(Rollback|Uninstall|HealthCheckCanceled)/.test(ready.reason ?? '')
  const failure = (isAftermath && [released, tested].find((it) => it?.status === 'False')) || ready
  const [, action, chart, cause] =
    /^Helm (\w+) failed for release \S+ with chart (\S+): (.*)$/s.exec(failure.message ?? '') ?? []
  const what = `Helm's ${action} of ${chart} failed`
  const restored = / with chart (\S+) succeeded$/.exec(ready.message ?? '')?.[1]
  if (cause && failure === ready) return `${what}: ${cause}`
  if (cause && ready.reason === 'RollbackSucceeded')
    return `${what}, and Flux rolled back to ${restored}: ${cause}`
  if (cause && ready.reason === 'UninstallSucceeded') return `${what}, and Flux uninstalled it: ${cause}`
  return [...new Set([failure, ready])].map((it) => explained(it, 'it is not ready')).join('. ')
}
