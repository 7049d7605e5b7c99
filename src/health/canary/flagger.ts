import { compact } from 'es-toolkit/array'
import { count, joinNames } from '../../base/text.js'
import { describe, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { WarningEvent } from '../../model/pods.js'
import { timeOf } from '../diagnosis/cause.js'
import { failed, healthy, progressing, suspended } from '../health.js'
import { assess } from '../rules/assess.js'
import type { BlindSpot, CanaryView } from './canary.js'
import { differenceFrom } from './primary.js'

export interface CanaryAnalysis {
  interval?: string
  iterations?: number
  threshold?: number
  webhooks?: { name: string; type?: string }[]
}

export type Canary = KubeObject<
  { suspend?: boolean; analysis?: CanaryAnalysis },
  {
    phase?: string
    canaryWeight?: number
    iterations?: number
    failedChecks?: number
    lastAppliedSpec?: string
    trackedConfigs?: Record<string, string>
    lastTransitionTime?: string
    conditions?: { lastUpdateTime?: string }[]
  }
>

export interface FlaggerSeen {
  canary: Canary
  workload: KubeObject
  primary?: KubeObject
  /** The ConfigMaps and Secrets whose copies differ from them, and those that cannot be compared. */
  configs: { differing: Ref[]; hidden: Ref[] }
  /** About the Canary, oldest first. */
  warnings: readonly WarningEvent[]
  /** The phases in which Flagger is known to have looked at this revision, before the status that it has now. */
  phasesBefore: readonly string[]
  /** Flagger has had a whole interval to change the status, and has not. */
  isStill: boolean
}

const ANALYSING = ['Progressing', 'WaitingPromotion']
const AT_REST = ['Initialized', 'Succeeded', 'Failed', 'Waiting']

export const FLAGGER_GATES =
  'Flagger takes no commands: only its webhooks (confirm-rollout, confirm-traffic-increase, confirm-promotion and rollback) hold or end an analysis'

type Judged = Omit<CanaryView, 'controller' | 'workload' | 'serving'>

/** The status names no revision, so only the primary proves a promotion, and only `phasesBefore` a failure. */
export function flaggerView(seen: FlaggerSeen): CanaryView {
  return { controller: seen.canary, workload: seen.workload, serving: seen.primary, ...judge(seen) }
}

function judge(seen: FlaggerSeen): Judged {
  const { canary, workload, primary, configs } = seen
  const { phase = 'Initializing' } = canary.status ?? {}
  const name = `Canary ${canary.metadata.name}`
  const difference = primary && (differenceFrom(workload, primary) ?? configs.differing.map(describe)[0])
  const isCopied = primary !== undefined && difference === undefined
  const running = isCopied ? primary : workload
  const waiting = (message: string): Judged => ({ health: progressing(message), running })

  if (isCopied && AT_REST.includes(phase)) return promoted(seen, primary)
  if (canary.spec?.suspend)
    return { health: suspended(`${name} is suspended (spec.suspend), so Flagger promotes nothing`), running }
  if (phase === 'Initializing' || !primary) return waiting(`${name} is initializing its primary`)
  const gate = shutGate(seen)
  if (gate) {
    const progress = ANALYSING.includes(phase) ? `; ${progressOf(seen)}` : ''
    return {
      health: { ...suspended(`${name} ${gate}${progress}. ${FLAGGER_GATES}`), mayResume: true },
      running,
    }
  }
  if (phase === 'Failed' && seen.phasesBefore.length > 0) return { ...failure(seen), running }
  if (ANALYSING.includes(phase)) return waiting(`${name} is analysing: ${progressOf(seen)}`)
  if (!AT_REST.includes(phase))
    return waiting(`${name} is promoting ${isCopied ? 'it' : 'an earlier revision'} (${phase})`)
  const held = assess(primary)
  const hindrance = held?.status === 'healthy' ? '' : `, and is not ready for one: ${held?.message}`
  return waiting(`${name} has begun no analysis of it; its primary differs in ${difference}${hindrance}`)
}

function promoted(seen: FlaggerSeen, primary: KubeObject): Judged {
  const { canary, configs, phasesBefore, isStill } = seen
  const own = assess(primary) ?? healthy()
  const wasAnalysed = phasesBefore.some((phase) => ANALYSING.includes(phase))
  const message = `${wasAnalysed ? 'promoted' : 'served'} by Flagger's ${describe(refOf(primary))}: ${own.message}`
  const judged = { health: { ...own, message }, running: primary }
  if (configs.hidden.length === 0) return judged

  // Only Flagger can tell whether a configuration that the step cannot read has changed.
  const hidden = joinNames(configs.hidden.map(describe))
  const { phase } = canary.status ?? {}
  if (wasAnalysed) return phase === 'Failed' ? failure(seen) : judged
  if (!isStill && phasesBefore.length === 0)
    return { ...judged, health: progressing(`Flagger has an interval to notice a change in ${hidden}`) }
  const blindSpot = (weight: BlindSpot['weight'], so: string): BlindSpot => ({
    why: `${hidden} could not be compared with Flagger's copy, ${so}`,
    needs: `a kubeconfig with "get" on ${hidden} and its copy`,
    weight,
  })
  return phase === 'Failed' || phase === 'Waiting' || canary.spec?.suspend
    ? { ...judged, blindSpot: blindSpot('unknown', 'and Flagger may have held back a change in it') }
    : { ...judged, blindSpot: blindSpot('warning', 'so it counts as promoted because no analysis began') }
}

function shutGate({ canary, warnings, phasesBefore, isStill }: FlaggerSeen): string | undefined {
  const { phase, iterations = 0, lastTransitionTime = '' } = canary.status ?? {}
  const { webhooks = [], iterations: planned = Infinity } = canary.spec?.analysis ?? {}
  const last = warnings.at(-1)
  const isShut = {
    'confirm-rollout': phase === 'Waiting' && isStill,
    // The phase outlasts the opening of this gate by one interval, in which the count passes its end.
    'confirm-promotion':
      phase === 'WaitingPromotion' && phasesBefore.includes(phase) && iterations <= planned,
    'confirm-traffic-increase':
      phase === 'Progressing' &&
      isStill &&
      last?.message?.includes('traffic increase approval') &&
      (last.lastTimestamp ?? '') >= lastTransitionTime,
  }
  const [type] = Object.entries(isShut).find(([, holds]) => holds) ?? []
  const names = webhooks.filter((it) => it.type === type).map(({ name }) => `"${name}"`)
  return type && `waits for its ${type} webhook ${names.join(' or ')} to approve`
}

function progressOf({ canary, warnings }: FlaggerSeen): string {
  const { iterations = 0, canaryWeight = 0, failedChecks = 0 } = canary.status ?? {}
  const { iterations: planned, threshold = 1 } = canary.spec?.analysis ?? {}
  const halts = failedChecksIn(warnings, failedChecks)
  return compact([
    planned && `iteration ${Math.min(iterations, planned)} of ${planned}`,
    (!planned || canaryWeight > 0) && `weight ${canaryWeight}%`,
    `${failedChecks} of ${count(threshold, 'failed check')}${halts.length > 0 ? ` (${halts.join('; ')})` : ''}`,
  ]).join(', ')
}

/** Flagger's events come this long before the status that they explain, at the most. */
const EVENT_LEAD_MS = 10_000

function failure({ canary, warnings, phasesBefore }: FlaggerSeen): Judged {
  const failedAt = timeOf(canary.status?.conditions?.[0]?.lastUpdateTime)
  const last = warnings.findLast(({ message = '' }) => !/Canary failed!|Post-rollout hook/.test(message))
  // Kubernetes drops events after an hour, and the client drops those that come too often.
  const isTold = last !== undefined && timeOf(last.lastTimestamp) >= failedAt - EVENT_LEAD_MS
  const events = !isTold
    ? []
    : last.message?.includes('failed checks threshold reached')
      ? failedChecksIn(warnings, canary.spec?.analysis?.threshold ?? 1)
      : [wordsOf(last)]
  const why = events.join('; ') || "its events do not say why, but Flagger's log does"
  const again = phasesBefore.some((phase) => ANALYSING.includes(phase))
    ? ''
    : '. Flagger tries again only when the pod template or its configuration changes'
  return { health: failed(`Canary ${canary.metadata.name} has failed: ${why}${again}`) }
}

/** What the last `amount` failed checks found. A metric's value is in nothing but these events. */
function failedChecksIn(warnings: readonly WarningEvent[], amount: number): string[] {
  const halts = warnings.filter(({ message = '' }) => FAILED_CHECK.test(message) && !/approval/.test(message))
  const each = halts.flatMap((event) =>
    Array<string>(Math.min(event.count ?? 1, amount)).fill(wordsOf(event)),
  )
  return amount > 0 ? [...new Set(each.slice(-amount))] : []
}

const FAILED_CHECK = /Halt |query failed|Metric template /

function wordsOf({ message = '' }: WarningEvent): string {
  return message.replace(/^(\(combined from similar events\): )?(Halt (\S+ )?advancement )?/, '').trim()
}
