import { annotationOf, conditionOf, type KubeObject, type Ref } from '../../model/objects.js'
import { degraded, failed, healthy, NOT_YET_SEEN, progressing, suspended, type Health } from '../health.js'
import { customHealth } from './custom/conventions.js'

export interface CanaryStep {
  setWeight?: number
  pause?: { duration?: string | number }
}

interface RunStatus {
  name: string
  status?: string
}

export type Rollout = KubeObject<
  {
    paused?: boolean
    replicas?: number
    template?: object
    workloadRef?: { apiVersion: string; kind: string; name: string }
    strategy?: {
      canary?: { steps?: CanaryStep[]; trafficRouting?: object }
      blueGreen?: { autoPromotionEnabled?: boolean; abortScaleDownDelaySeconds?: number }
    }
  },
  {
    observedGeneration?: string
    workloadObservedGeneration?: string
    phase?: string
    message?: string
    abort?: boolean
    abortedAt?: string
    promoteFull?: boolean
    controllerPause?: boolean
    pauseConditions?: { reason: string; startTime?: string }[]
    currentStepIndex?: number
    currentPodHash?: string
    stableRS?: string
    updatedReplicas?: number
    canary?: {
      currentStepAnalysisRunStatus?: RunStatus
      currentBackgroundAnalysisRunStatus?: RunStatus
      weights?: { canary?: { weight?: number } }
    }
    blueGreen?: {
      activeSelector?: string
      prePromotionAnalysisRunStatus?: RunStatus
      postPromotionAnalysisRunStatus?: RunStatus
    }
  }
>

/** `planned`: a step without a duration, or a blue-green one that awaits its promotion. `manual`: by `spec.paused`. */
export type Pause = 'planned' | 'timed' | 'inconclusive' | 'manual'

const PAUSES: Record<Exclude<Pause, 'timed'>, string> = {
  planned: 'the Rollout is paused until someone promotes it',
  inconclusive: 'its analysis is inconclusive, so the Rollout is paused until someone promotes or aborts it',
  manual: 'someone has paused the Rollout (spec.paused)',
}

/** What tells whether a Rollout's status is current, as far as it could be read. */
export interface Beside {
  /** What `spec.workloadRef` names. */
  workload?: KubeObject
  /** The ReplicaSet that `status.currentPodHash` names. */
  currentSet?: KubeObject
}

export const ROLLOUT_REVISION = 'rollout.argoproj.io/revision'

export function rolloutHealth(rollout: Rollout, beside?: Beside): Health {
  const { status } = rollout
  // Before 1.0, a Rollout had conditions but no phase.
  if (status && !status.phase && !rollout.spec?.paused) return customHealth(rollout) ?? NOT_YET_SEEN
  if (!status || !isObserved(rollout, beside)) return NOT_YET_SEEN
  const message = status.message || `the Rollout is ${status.phase ?? 'starting'}`
  if (status.phase === 'Healthy') return isPromoted(rollout) ? healthy() : progressing('it is not stable yet')
  // Promotions, aborts and retries are written to the status, so the phase beside them may be from before.
  if (status.promoteFull) return progressing('it is being promoted in full')
  if (status.abort) return isAborted(rollout) ? failed(message) : progressing('it is being aborted')
  if (status.phase === 'Degraded')
    return message.startsWith('RolloutAborted') ? progressing('it is starting again') : degraded(message)
  const pause = pauseOf(rollout)
  if (pause && pause !== 'timed') return suspended(PAUSES[pause])
  if (status.phase !== 'Paused') return progressing(message)
  return progressing(pause ? 'it pauses for a set time' : 'it is being promoted')
}

/**
 * Whether the status is about this version. On a new one, the controller may first raise `observedGeneration` beside the
 * hash and the phase of the version before. By then it has raised the Rollout's revision, which that hash's ReplicaSet lacks.
 */
export function isObserved(rollout: Rollout, { workload, currentSet }: Beside = {}): boolean {
  const { metadata, status } = rollout
  // The annotation is the controller's own copy of the workload's generation, so the workload itself outranks it.
  const generation =
    workload?.metadata.generation ?? annotationOf(rollout, 'rollout.argoproj.io/workload-generation')
  const hasNewSet = currentSet
    ? annotationOf(currentSet, ROLLOUT_REVISION) !== annotationOf(rollout, ROLLOUT_REVISION)
    : status?.phase === 'Healthy' && conditionOf(rollout, 'Progressing')?.reason === 'NewReplicaSetCreated'
  return (
    status?.observedGeneration === String(metadata.generation) &&
    (!generation || String(generation) === status.workloadObservedGeneration) &&
    !hasNewSet
  )
}

export function replicaSetOf({ metadata, status }: Rollout, hash: 'currentPodHash' | 'stableRS'): Ref {
  const name = `${metadata.name}-${status?.[hash]}`
  return { group: 'apps', version: 'v1', kind: 'ReplicaSet', namespace: metadata.namespace ?? '', name }
}

export function isPromoted({ status }: Rollout): boolean {
  return status?.stableRS === status?.currentPodHash
}

/** The controller has carried out the abort, and has not merely been asked for it. */
export function isAborted({ status }: Rollout): boolean {
  return Boolean(status?.abort && status.phase === 'Degraded')
}

/** A `workloadRef` may name a PodTemplate, which has no spec. */
export function templateIn(holder: KubeObject & { template?: object }): object | undefined {
  return holder.template ?? (holder as Rollout).spec?.template
}

export function pauseOf({ spec, status }: Rollout): Pause | undefined {
  if (spec?.paused) return 'manual'
  const reasons = (status?.pauseConditions ?? []).map(({ reason }) => reason)
  if (reasons.length === 0) return undefined
  if (reasons.some((it) => it.startsWith('Inconclusive'))) return 'inconclusive'
  const { canary, blueGreen } = spec?.strategy ?? {}
  const isTimed = blueGreen
    ? blueGreen.autoPromotionEnabled !== false
    : canary?.steps?.[status?.currentStepIndex ?? -1]?.pause?.duration !== undefined
  return isTimed ? 'timed' : 'planned'
}
