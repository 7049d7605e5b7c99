import { compact, uniq } from 'es-toolkit/array'
import { clip } from '../../base/text.js'
import type { KubeObject, Ref } from '../../model/objects.js'

interface Measurement {
  phase?: string
  value?: string
  message?: string
  metadata?: Record<string, string>
}

interface MetricResult {
  name: string
  phase?: string
  message?: string
  dryRun?: boolean
  measurements?: Measurement[]
}

export type AnalysisRun = KubeObject<
  { metrics?: { name: string; successCondition?: string; failureCondition?: string }[] },
  { phase?: string; message?: string; metricResults?: MetricResult[] }
>

const MOST_VALUES = 5
const MOST_VALUE_LENGTH = 80
const OUTCOMES: Record<string, string> = {
  Successful: 'passed',
  Failed: 'failed',
  Error: 'could not be measured',
  Inconclusive: 'is inconclusive',
}

const isBad = ({ phase = '' }: { phase?: string }): boolean => phase in OUTCOMES && phase !== 'Successful'

/** Each metric so far, with its last values. */
export function metricsOf(run: AnalysisRun): string[] {
  return (run.status?.metricResults ?? []).map((result) => {
    const values = valuesOf(result)
    return `${result.name} ${OUTCOMES[result.phase ?? ''] ?? 'is running'}${values && ` (${values})`}`
  })
}

/** Why a run has not passed: each metric at fault, with what it read and what it should have. */
export function faultsOf(run: AnalysisRun): string[] {
  const results = (run.status?.metricResults ?? []).filter((it) => isBad(it) && !it.dryRun)
  return results.map((result) => {
    const { successCondition, failureCondition } =
      run.spec?.metrics?.find((it) => it.name === result.name) ?? {}
    const bad = (result.measurements ?? []).filter(isBad)
    const values = valuesOf(result)
    const facts = compact([
      values && `it read ${values}`,
      values && successCondition && `it passes if ${successCondition}`,
      values && failureCondition && `it fails if ${failureCondition}`,
      ...bad.slice(-1).map(({ metadata }) => metadata?.['job-name'] && `its Job is ${metadata['job-name']}`),
      ...uniq(bad.map(({ message }) => message)).slice(-1),
    ])
    const told = facts.join(', ') || result.message
    return `metric "${result.name}" ${OUTCOMES[result.phase ?? '']}${told ? `: ${told}` : ''}`
  })
}

/** The Job of the measurement that failed a metric, or else of one that is still being taken. */
export function jobOf({ metadata, status }: AnalysisRun): Ref | undefined {
  const results = status?.metricResults ?? []
  const failures = results.filter(isBad).flatMap(({ measurements = [] }) => measurements.filter(isBad))
  const open = results.flatMap(({ measurements = [] }) => measurements.filter((it) => it.phase === 'Running'))
  const job = [...open, ...failures].findLast((it) => it.metadata?.['job-name'])?.metadata
  const namespace = job?.['job-namespace'] ?? metadata.namespace ?? ''
  return job && { group: 'batch', version: 'v1', kind: 'Job', namespace, name: job['job-name'] ?? '' }
}

function valuesOf({ measurements = [] }: MetricResult): string {
  const values = compact(measurements.map(({ value }) => value)).slice(-MOST_VALUES)
  return values.map((value) => clip(value, MOST_VALUE_LENGTH)).join(', ')
}
