import { compact } from 'es-toolkit/array'
import { NOT_YET_SEEN, type Health } from '../health.js'
import { isPromoted, pauseOf, rolloutHealth, type Beside, type Rollout } from '../rules/rollout.js'
import { faultsOf, metricsOf, type AnalysisRun } from './analysis.js'

export interface RolloutSeen extends Beside {
  rollout: Rollout
  /** Of this revision, oldest first. */
  runs: readonly AnalysisRun[]
}

/** The names of the AnalysisRuns that the Rollout goes by now. */
export function currentRuns({ status }: Rollout): string[] {
  const runs = [
    status?.canary?.currentStepAnalysisRunStatus,
    status?.canary?.currentBackgroundAnalysisRunStatus,
    status?.blueGreen?.prePromotionAnalysisRunStatus,
    status?.blueGreen?.postPromotionAnalysisRunStatus,
  ]
  return compact(runs).map(({ name }) => name)
}

/** A Rollout's health, with how far it has come or with the metrics that stopped it. */
export function rolloutProgress({ rollout, runs, ...beside }: RolloutSeen): Health {
  const health = rolloutHealth(rollout, beside)
  if (health === NOT_YET_SEEN) return health
  const isStopped = health.certain ?? pauseOf(rollout) === 'inconclusive'
  const current = runs.filter(({ metadata }) => currentRuns(rollout).includes(metadata.name))
  const faults = isStopped ? current.flatMap(faultsOf).join('; ') : ''
  if (faults)
    return { ...health, message: `${health.certain ? 'the Rollout is aborted' : health.message}: ${faults}` }
  const metrics = runs.flatMap(metricsOf).join(', ')
  const parts = [
    health.status === 'healthy' ? 'fully promoted' : health.message,
    !health.certain && !isPromoted(rollout) && positionOf(rollout),
    metrics && `analyses: ${metrics}`,
  ]
  return { ...health, message: compact(parts).join('; ') }
}

function positionOf({ spec, status }: Rollout): string {
  const { canary, blueGreen } = spec?.strategy ?? {}
  if (blueGreen)
    return status?.blueGreen?.activeSelector === status?.currentPodHash
      ? 'the active Service has this version'
      : 'the active Service still has the stable version'
  const [steps, index] = [canary?.steps ?? [], status?.currentStepIndex ?? 0]
  const step = steps[index]
  if (!step) return ''
  const planned = steps.slice(0, index + 1).findLast((it) => it.setWeight !== undefined)?.setWeight ?? 0
  const weight = status?.canary?.weights?.canary?.weight ?? planned
  return `step ${index + 1} of ${steps.length} (${Object.keys(step).join()}), weight ${weight}%`
}
