import { isDeepStrictEqual } from 'node:util'

import { stringify } from 'yaml'
import type { KubeObject } from '../../src/model/objects.js'
import { everyTarget, isChange, type ResourceReport, type TargetReport } from '../../src/model/report.js'

/** By `Kind/name`. */
export type Snapshot = Map<string, KubeObject>

/** What the controller did. */
export interface Outcome {
  before: Snapshot
  after: Snapshot
  error?: string
}

export type Judgement = { is: 'right' } | { is: 'unanswered' | 'wrong'; why: string }

/** Keys that Kubernetes and the controllers keep for themselves. */
const BOOKKEEPING =
  /^(kubectl\.kubernetes\.io\/|deployment\.kubernetes\.io\/|batch\.kubernetes\.io\/|meta\.helm\.sh\/|lab\/|argocd\.argoproj\.io\/(tracking-id|refresh)|(kustomize|helm)\.toolkit\.fluxcd\.io\/name|app\.kubernetes\.io\/managed-by|controller-uid|job-name)/
/** Lines that the API server adds to what a manifest declares. */
const DEFAULTED =
  /^(scheme: HTTP|protocol: TCP|targetPort: |maxSurge: |maxUnavailable: |type: RollingUpdate|revisionHistoryLimit: 10|clusterIP: |10\.|imagePullPolicy: IfNotPresent)/
const MADE_UP = /(?<=:4222\/)\w{12}$/

export function judge(target: TargetReport, outcome: Outcome): Judgement {
  const { result, message } = target
  const rows = everyTarget([target]).flatMap(({ resources }) => resources)
  if (result === 'unknown') return { is: 'unanswered', why: message }
  if (outcome.error && result === 'failed') return { is: 'right' }
  if (outcome.error) {
    const untried = rows.find(({ name, unchecked }) => unchecked && outcome.error?.includes(`"${name}"`))
    if (untried)
      return {
        is: 'unanswered',
        why: `${untried.kind} ${untried.name} is refused, and had no dry run: ${untried.unchecked}`,
      }
    return { is: 'wrong', why: `the diff says "${message}", but the controller: ${outcome.error}` }
  }
  if (result !== 'succeeded')
    return { is: 'wrong', why: `the controller deployed it, but the diff says "${message}"` }

  const said = new Map(rows.filter(isChange).map((row) => [`${row.kind}/${row.name}`, row]))
  const keys = new Set([...said.keys(), ...outcome.before.keys(), ...outcome.after.keys()])
  const faults = [...keys].flatMap((key) => {
    const [row, before, after] = [said.get(key), outcome.before.get(key), outcome.after.get(key)]
    const [told, done] = [row?.action ?? 'unchanged', actionBetween(before, after)]
    const fault = told === done ? row && wrongValue(row, before, after) : `is ${done}, not ${told}`
    return fault ? `${key} ${fault}` : []
  })
  return faults.length > 0 ? { is: 'wrong', why: faults.join('; ') } : { is: 'right' }
}

function actionBetween(before: KubeObject | undefined, after: KubeObject | undefined): string {
  if (!before || !after) return before ? 'pruned' : after ? 'created' : 'unchanged'
  if (before.metadata.uid !== after.metadata.uid) return 'replaced'
  return isDeepStrictEqual(valuesOf(before), valuesOf(after)) ? 'unchanged' : 'configured'
}

/** Each line that the diff adds or removes must be so in the cluster, and each value that changed there must be shown. */
function wrongValue(
  { kind, diff = '' }: ResourceReport,
  before?: KubeObject,
  after?: KubeObject,
): string | undefined {
  if (diff.endsWith('…')) return undefined
  const [old, now] = [valuesOf(before), valuesOf(after)]
  const asShown = (line: string): string =>
    kind === 'Secret' ? line.replace(/^(password|token): .*/, '$1') : line
  const sides = [['+', now, old] as const, ['-', old, now] as const]
  for (const [sign, own, other] of sides) {
    const shown = plainLines(
      diff.split('\n').flatMap((line) => (line.startsWith(sign) ? line.slice(1) : [])),
    ).map(asShown)
    const untrue = shown.find((line) => !own.map(asShown).includes(line))
    if (untrue) return `never had "${sign} ${untrue}"`
    const changed = before && after ? own.filter((line) => !other.includes(line)) : []
    const unshown = changed.find((line) => !shown.includes(asShown(line)) && !DEFAULTED.test(line))
    if (unshown) return `also has "${sign} ${unshown}"`
  }
  return undefined
}

function valuesOf(object: KubeObject | undefined): string[] {
  if (!object) return []
  const { name, namespace, finalizers } = object.metadata
  const metadata = {
    name,
    namespace,
    labels: object.metadata.labels,
    annotations: object.metadata.annotations,
    finalizers: finalizers?.filter((it) => it.includes('argo')),
  }
  const declared = { ...object, metadata, status: undefined, operation: undefined }
  const text = stringify(
    declared,
    (key: string, value: unknown) => (BOOKKEEPING.test(key) ? undefined : value),
    { sortMapEntries: true, lineWidth: 0 },
  )
  return plainLines(text.split('\n'))
}

/** Those that hold a value, without their indent. */
function plainLines(lines: string[]): string[] {
  return lines
    .map((line) => line.replace(/^[ -]*/, '').replace(MADE_UP, '(random)'))
    .filter((line) => !/^$|:$|: (\{\}|\[\])$/.test(line))
}
