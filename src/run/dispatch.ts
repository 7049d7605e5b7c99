import type { Applications } from '../clients/argocd/applications.js'
import { abortable } from '../base/clock.js'
import { messageOf, Refusal } from '../base/errors.js'
import { count, joinNames } from '../base/text.js'
import type { Engine } from '../target/task.js'
import { compileRules } from '../health/rules/user-rules.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { asMisnamed } from '../clients/kube/missing.js'
import { describe, type Ref } from '../model/objects.js'
import { worstOf, type Report, type Result, type TargetReport, type Verification } from '../model/report.js'
import { findsTargets, type Request } from '../model/request.js'
import { placed } from './children.js'
import { ENGINES } from './engines.js'
import { expectImages } from './expect-images.js'
import type { Caller } from './from-repository.js'
import { resolveTargets } from './resolve-targets.js'
import { Interruption, Run, type Services } from './run.js'
import { TargetRun } from './target-run.js'

/** Decides what to run. Previews and `write-back` bring their own. */
export type Planner = (
  request: Request,
  cluster: Cluster,
  argoServer: Applications | undefined,
  caller: Caller,
) => Promise<{ ref: Ref; engine: Engine; request?: Request }[]>

/** The last word on a run whose targets have all succeeded. */
export type Verifier = (report: Report, signal: AbortSignal) => Promise<Verification>

export const planTargets: Planner = async (request, cluster, argoServer, caller) =>
  (await resolveTargets(request, cluster, argoServer, caller)).map((ref) => ({
    ref,
    engine: (task) =>
      ENGINES.for(ref)(task).catch(async (error: unknown) => {
        throw await asMisnamed(task.cluster, ref, error)
      }),
  }))

/** Runs every target under one deadline. `onChange` can ask for the latest reports at any time. */
export async function dispatch(
  request: Request,
  services: Services,
  onChange: (latest: () => TargetReport[]) => void,
  plan: Planner = planTargets,
  verify?: Verifier,
): Promise<Report> {
  const startedAt = services.clock.now()
  const running: TargetRun[] = []
  const latest = (): TargetReport[] => running.map((target) => target.report())
  const run = new Run(services, ENGINES)
  run.onChange(() => onChange(latest))
  const { signal, release } = run.deadline(request.timeout, true)
  const report = (result: Result, message: string): Report => ({
    ...emptyReport(request.operation, result, message),
    dryRun: request.dryRun || request.operation === 'diff',
    durationMs: services.clock.now() - startedAt,
    warnings: [...run.warnings],
    targets: latest(),
  })

  const runTargets = async (): Promise<void> => {
    const cluster = services.clusters.home
    const planNow = (): ReturnType<Planner> =>
      abortable(plan(request, cluster.within(signal), services.argoServer, services), signal)
    let planned = await planNow()
    do {
      const names = planned.map(({ ref }) => describe(ref))
      services.log(`${running.length === 0 ? 'Targets' : 'More targets'}: ${joinNames(names, 20) || 'none'}`)
      const inFleet = running.length + planned.length > 1
      running.push(
        ...planned.map(
          (it) => new TargetRun(run, { request, ...it, cluster, inFleet, targets: running }, signal),
        ),
      )
      await Promise.all(running.map((target) => target.done))
      const known = new Set(latest().map(describe))
      planned = mayHaveGrown(request, latest()) ? await planNow() : []
      planned = planned.filter(({ ref }) => !known.has(describe(ref)))
    } while (planned.length > 0)
  }

  try {
    run.userRules = await compileRules(request.healthRules)
    const { red, checks } = await expectImages(run, request, running, runTargets())
    const conclude = (): Report => {
      const targets = latest()
      const result = worstOf([...targets, ...(red ? [red] : [])].map((it) => it.result))
      return {
        ...report(result, red && targets.length !== 1 ? red.message : headline(targets, result)),
        checks,
      }
    }
    const deployed = conclude()
    if (!verify || deployed.result !== 'succeeded' || deployed.targets.length === 0) return deployed
    const verification = await verify(deployed, signal)
    await Promise.all(running.map((target) => target.answerFor(verification)))
    return { ...conclude(), verify: verification }
  } catch (error) {
    if (error instanceof Interruption)
      return report(error.result, `The step ended (${error.result}) while it was still finding its targets.`)
    return report(error instanceof Refusal ? error.result : 'failed', messageOf(error))
  } finally {
    release()
  }
}

/** What configures the targets has caught up with Git by now, and may have added more that the selector matches. */
function mayHaveGrown(request: Request, targets: TargetReport[]): boolean {
  const { operation, dryRun, wait } = request
  const deploys = ['sync', 'wait'].includes(operation) && !dryRun && wait !== 'none'
  return findsTargets(request) && deploys && targets.every(({ result }) => result === 'succeeded')
}

export function emptyReport(operation: string, result: Result, message: string): Report {
  return { version: 1, operation, result, message, dryRun: false, durationMs: 0, warnings: [], targets: [] }
}

/** More would push the cause out of a status or an annotation. The table of targets has all. */
const MOST_NAMED = 30

function headline(targets: TargetReport[], result: Result): string {
  const worst = targets.find((target) => target.result === result)
  if (!worst) return 'There was nothing to do.'
  if (targets.length === 1) return worst.message
  if (result === 'succeeded') return `All ${count(targets.length, 'target')} succeeded.`
  const red = targets.filter((target) => target.result !== 'succeeded')
  const isAmbiguous = new Set(targets.map(({ name }) => name)).size < targets.length
  const names = red.map((target) => (isAmbiguous ? describe(target) : target.name))
  const which = red.length > 1 ? ` (${joinNames(names, MOST_NAMED)})` : ''
  return `${red.length} of ${targets.length} targets did not succeed${which}. ${placed(describe(worst), worst.message)}`
}
