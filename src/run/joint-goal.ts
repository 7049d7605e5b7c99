import { compact } from 'es-toolkit/array'
import type { Verdict, Verification } from '../model/report.js'
import { proved, type Check, type Failing } from '../verdict/check.js'
import { imagesRunning, straysIn, type ImageFinding, type ImagesSeen } from '../verdict/images.js'
import { tryToEstablish, type Wait } from '../verdict/prove.js'
import type { Run } from './run.js'
import type { TargetRun } from './target-run.js'

/** What came of the parts of the goal that are about all targets together: `expect-images`, `health-rules` and `verify`. */
export type JointOutcome =
  /** More targets are red than the step tolerates, or it was ended. Each of the others stands as it has proved itself. */
  | { is: 'moot' }
  | { is: 'refuted'; red: Verdict & Pick<Failing, 'result'>; blames: (target: TargetRun) => boolean }
  /** `verification` is that of the last wave to be tried, whose targets are `verified`. */
  | { is: 'tried'; checks: Check[]; verification?: Verification; verified?: ReadonlySet<TargetRun> }

/** Where targets that have proved their own part wait for the joint one, ahead of their last look. */
export class JointGoal {
  readonly outcome: Promise<JointOutcome>
  /** Only the first call counts. */
  settle!: (outcome: JointOutcome) => void

  constructor() {
    this.outcome = new Promise((resolve) => (this.settle = resolve))
  }
}

/** The checks that a target's last look takes from the joint goal. */
export function jointChecks({ checks, verification }: JointOutcome & { is: 'tried' }): Check[] {
  const verified =
    verification?.result === 'succeeded' ? [proved('"verify" has passed', { proves: ['verify'] })] : []
  return [...checks, ...verified].map((check) => ({ ...check, isUnlisted: true }))
}

interface Progress {
  allReady: Promise<void>
  mayGrow: boolean
  isLastWave: boolean
  isStopped: () => boolean
}

/**
 * Holds all targets together to the goal's images, beside their own waits, which end with `allReady`.
 * If that is red, those that run another tag are to blame, or all if none does.
 */
export async function expectImages(
  wait: Wait,
  run: Run,
  started: readonly TargetRun[],
  { allReady, mayGrow, isLastWave, isStopped }: Progress,
): Promise<JointOutcome> {
  const expected = wait.goal.images
  let isOver = false
  let seen = new Map<TargetRun, ImageFinding[] | undefined>()
  wait.wakeup.background(allReady.then(() => (isOver = true)))
  const stopListening = run.onChange(wait.wakeup.ring)

  const observe = async (): Promise<ImagesSeen> => {
    const wasOver = isOver
    const targets = started.filter(({ hasRed }) => !hasRed)
    const isPartial = !isLastWave || targets.length < started.length
    const all = targets.flatMap((target) => target.family)
    seen = new Map(await Promise.all(all.map(async (it) => [it, await it.findings()] as const)))
    const each = compact([...seen.values()])
    const isApplied = each.length === seen.size && (wasOver || targets.length > 0)
    return { expected, findings: isApplied ? each.flat() : undefined, isOver: wasOver, mayGrow, isPartial }
  }
  const isIdle = (): boolean => expected.length === 0 || isStopped()
  const red = await tryToEstablish(wait, [async () => (isIdle() ? [] : imagesRunning(await observe()))])
  stopListening()
  if (!red) return isStopped() ? { is: 'moot' } : { is: 'tried', checks: [...wait.ledger.current] }
  const strays = ({ family }: TargetRun): boolean =>
    family.some((it) => seen.get(it)?.some((finding) => straysIn(finding, expected).length > 0))
  const hasCulprit = started.some(strays)
  return { is: 'refuted', red, blames: (target) => !hasCulprit || strays(target) }
}
