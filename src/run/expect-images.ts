import { Wakeup } from '../base/wakeup.js'
import type { Finding } from '../health/survey.js'
import { RELEASE } from '../model/kinds.js'
import type { CheckReport, Verdict } from '../model/report.js'
import { findsTargets, type Request } from '../model/request.js'
import { imagesRunning, straysIn, type ImagesSeen } from '../verdict/images.js'
import { Ledger } from '../verdict/ledger.js'
import { tryToEstablish } from '../verdict/prove.js'
import type { Run } from './run.js'
import type { TargetRun } from './target-run.js'

/**
 * Holds all targets together to `expect-images`, beside their own waits, which end with `work`.
 * If that is red, those that run another tag fail, or all if none does.
 */
export async function expectImages(
  run: Run,
  request: Request,
  targets: readonly TargetRun[],
  work: Promise<void>,
): Promise<{ red?: Verdict; checks?: CheckReport[] }> {
  const expected = request.expectImages
  // The deadline ends the targets, and so this too.
  const { signal } = new AbortController()
  const wakeup = new Wakeup(run.clock, signal)
  let isOver = false
  const ending = work.then(() => (isOver = true))
  wakeup.background(ending)
  // `status` looks only once, and a rollback must not depend on who was still at work.
  if (expected.length === 0 || request.operation === 'status' || request.rollbackOnFailure) await ending
  if (expected.length === 0) return {}
  run.onChange(wakeup.ring)

  const observe = (): ImagesSeen => {
    const each = targets.map((target) => target.findings)
    const isApplied = each.every((it) => it !== undefined) && (isOver || targets.length > 0)
    const findings = isApplied ? each.flatMap((it) => it ?? []) : undefined
    return { expected, findings, isOver, mayGrow: findsTargets(request) }
  }
  const ledger = new Ledger()
  const target = { ...RELEASE, namespace: '', name: '' }
  const wait = { target, request, clock: run.clock, signal, wakeup, ledger, warn() {}, publish() {} }
  const red = await tryToEstablish(wait, [
    () => (targets.some((it) => it.isRed) ? [] : imagesRunning(observe())),
  ])
  if (red) {
    const isStray = (finding: Finding): boolean => straysIn(finding, expected).length > 0
    const hasCulprit = observe().findings?.some(isStray)
    const isBlamed = ({ findings = [] }: TargetRun): boolean => !hasCulprit || findings.some(isStray)
    await Promise.all(targets.map((it) => it.overrule(red, isBlamed)))
  }
  await work
  return { red, checks: ledger.report }
}
