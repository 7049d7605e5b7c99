import type { KubeObject } from '../../model/objects.js'
import { customHealth } from './custom/conventions.js'
import { degraded, failed, healthy, NOT_YET_SEEN, progressing, suspended, type Health } from '../health.js'

export type Workflow = KubeObject<unknown, { phase?: string; message?: string }>

export type Rollout = KubeObject<
  {
    paused?: boolean
    strategy?: {
      canary?: { steps?: { pause?: { duration?: string | number } }[] }
      blueGreen?: { autoPromotionEnabled?: boolean; autoPromotionSeconds?: number }
    }
  },
  {
    observedGeneration?: string
    workloadObservedGeneration?: string
    phase?: string
    message?: string
    abort?: boolean
    currentStepIndex?: number
    currentPodHash?: string
  }
>

export function workflowHealth({ status }: Workflow): Health {
  const phase = status?.phase || 'Pending'
  if (phase === 'Succeeded') return healthy('completed')
  const message = status?.message ?? `the Workflow is ${phase}`
  return phase === 'Failed' || phase === 'Error' ? failed(message) : progressing(message)
}

export function rolloutHealth(rollout: Rollout): Health {
  const { metadata, status } = rollout
  // Before 1.0, a Rollout had conditions but no phase.
  if (status && !status.phase && !rollout.spec?.paused) return customHealth(rollout) ?? NOT_YET_SEEN
  const workload = metadata.annotations?.['rollout.argoproj.io/workload-generation']
  if (status?.observedGeneration !== String(metadata.generation)) return NOT_YET_SEEN
  if (workload && workload !== status.workloadObservedGeneration) return NOT_YET_SEEN
  const message = status.message || `the Rollout is ${status.phase ?? 'starting'}`
  if (status.phase === 'Healthy') return healthy()
  if (status.phase === 'Degraded') return status.abort ? failed(message) : degraded(message)
  if (status.phase !== 'Paused' || resumesByItself(rollout)) return progressing(message)
  return suspended(`the Rollout is paused until someone promotes it (${message})`)
}

function resumesByItself({ spec, status }: Rollout): boolean {
  if (spec?.paused) return false
  const { canary, blueGreen } = spec?.strategy ?? {}
  if (blueGreen) return blueGreen.autoPromotionEnabled !== false
  return canary?.steps?.[status?.currentStepIndex ?? -1]?.pause?.duration !== undefined
}
