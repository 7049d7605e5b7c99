import { abortable, systemClock } from '../base/clock.js'
import { messageOf, Refusal } from '../base/errors.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import { clip } from '../base/text.js'
import { fillVariables } from '../base/variables.js'
import type { AutoMerges } from '../forge/auto-merges.js'
import type { GitHub } from '../forge/client.js'
import { commentKey } from '../forge/comment.js'
import { about, isFork, readContext, type GitHubContext } from '../forge/context.js'
import type { Environment } from '../forge/deployment.js'
import { parseInputs, partialInputs } from '../inputs/check.js'
import { requestOf } from '../inputs/intent.js'
import type { Inputs } from '../model/inputs.js'
import { nameAndPlace } from '../model/objects.js'
import type { Report } from '../model/report.js'
import type { Intent, Request } from '../model/request.js'
import { repositoryOf } from '../model/revisions.js'
import { planForDrivers } from '../plans/deploy.js'
import { awaitedPreview } from '../plans/preview/awaited.js'
import { previewOf, type Preview } from '../plans/preview/identity.js'
import { withPullRequest } from '../plans/preview/subject.js'
import { refusingFlagger } from '../plans/rollouts/flagger.js'
import type { SourceForge } from '../plans/write-back/sender.js'
import { resolveTargets } from '../plans/selection/resolve.js'
import { nameFor, Reporter, type Pending } from '../report/github-reporter.js'
import { ProgressLog } from '../report/progress.js'
import { redactReport } from '../report/redact.js'
import { dispatch, emptyReport, type Plan } from '../run/dispatch.js'
import type { Services } from '../run/run.js'
import { staleRevisionWarning } from './checkout.js'
import { githubFor, logTo, openServices, type Host } from './host.js'

/** After a cancel, what GitHub has not taken by now is left to the post step. */
const REPORTING_AFTER_CANCEL_MS = 6_500

/**
 * One whole step, from inputs to reports. `present` gets the redacted report as soon as there is a verdict,
 * and again if reporting to GitHub added warnings.
 */
export async function runStep(host: Host, present: (report: Report) => void): Promise<Report> {
  const warnings: string[] = []
  const life = lifetime()
  host.cancelled.addEventListener('abort', () =>
    systemClock.after(REPORTING_AFTER_CANCEL_MS, () => life.abort(FINISHED)),
  )
  const step = new Step(host, life.signal, (warning) => warnings.push(warning))

  const outcome = await step
    .run()
    .catch((error: unknown) =>
      emptyReport(step.operation, error instanceof Refusal ? error.result : 'failed', messageOf(error)),
    )
  const finished = (): Report =>
    redactReport({ ...outcome, warnings: [...outcome.warnings, ...warnings] }, host.secrets)
  let report = finished()
  present(report)

  const known = warnings.length
  await abortable(Promise.all([step.stopMerging(), step.report(report)]), life.signal).catch(
    (error: unknown) => {
      if (error !== FINISHED) warnings.push(`Reporting to GitHub failed: ${messageOf(error)}`)
    },
  )
  life.abort(FINISHED)
  if (warnings.length > known) present((report = finished()))
  return report
}

class Step {
  operation = 'step'
  #autoMerges?: AutoMerges
  #reporting?: { reporter: Reporter; begun: Promise<void> }

  constructor(
    private readonly host: Host,
    private readonly signal: AbortSignal,
    private readonly warn: (message: string) => void,
  ) {}

  async run(): Promise<Report> {
    const { host } = this
    const context = readContext(host.env)
    if (isFork(context) && host.read('kubeconfig')?.trim() === '') {
      throw new Refusal(
        '"kubeconfig" is empty because this pull request comes from a fork, and forks get no secrets. Skip this step for them.',
      )
    }
    const inputs = parseInputs(host.read)
    this.operation = inputs.operation
    const services = openServices(host, inputs, context, this.signal)
    this.#autoMerges = services.autoMerges
    const { name, lines, warnings } = services.reached
    for (const line of lines) services.log(line)
    for (const warning of warnings) this.warn(warning)

    const request = requestOf(inputs)
    const { intent } = request
    const { github, preview } = await this.#subjectOf(inputs, intent, about(context, inputs.pullRequest))
    if (intent.is === 'doctor')
      return (await import('../plans/doctor/doctor.js')).doctor(request, intent, services, github, host.env)
    const fill = (template: string | undefined): string | undefined =>
      template && fillVariables(template, preview?.variables ?? new Map())
    const defaultName = defaultNameOf(inputs, name)
    const environment = this.#environmentOf(inputs, fill(inputs.githubEnvironment), preview)
    const save = (pending: Pending): void => host.save({ pending })
    const reporter = new Reporter(github, { inputs, defaultName, environment, save, warn: this.warn })
    // Beside the deploy, so that GitHub's pace does not slow it.
    const reporting = (this.#reporting = { reporter, begun: reporter.begin() })
    const beginDeployment = (): void =>
      void (reporting.begun = reporting.begun.then(() => reporter.beginDeployment()))
    if (!preview) beginDeployment()

    const comment = nameFor(inputs.comment, defaultName)
    const previewRun =
      preview && intent.is === 'preview'
        ? new (await import('../plans/preview/preview.js')).PreviewRun(
            intent,
            preview,
            github,
            {
              comment: comment && commentKey(comment),
              environment: environment?.name,
            },
            beginDeployment,
          )
        : undefined
    const progress = host.progress ?? new ProgressLog(systemClock, logTo(host))
    const completed = (report: Report): Report => ({
      ...report,
      url: !previewRun || previewRun.state === 'deployed' ? fill(inputs.environmentUrl) : undefined,
      preview:
        preview && previewRun
          ? { namespace: preview.namespace, state: previewRun.state }
          : awaitedPreview(request, context, report),
    })
    const script = preview?.isClosing ? undefined : inputs.verify
    const verify: Plan['verify'] = script
      ? async (report, signal) =>
          (await import('../plans/verify/verify.js')).verify(script, completed(report), signal, host)
      : undefined
    const onWave = (soFar: () => Report): void =>
      void (reporting.begun = reporting.begun.then(() =>
        reporter.update(() => redactReport(soFar(), host.secrets)),
      ))
    const whole = {
      ...request,
      goal: { ...request.goal, images: preview?.expectImages ?? request.goal.images, verify: script },
    }
    const plan = previewRun?.plan(whole) ?? (await this.#planOf(whole, services, github))
    const [{ report }, stale] = await Promise.all([
      dispatch(
        whole,
        services,
        { ...refusingFlagger(plan, whole), verify },
        { onChange: progress.changed, onWave },
      ).finally(() => progress.close()),
      staleRevisionWarning(inputs, host.env, this.signal),
    ])
    if (stale) this.warn(stale)
    return completed(report)
  }

  async #planOf(request: Request, services: Services & SourceForge, github: GitHub): Promise<Plan> {
    const { intent, selection } = request
    const { findTargets } = this.host
    if (intent.is === 'commit' || intent.is === 'revert')
      return (await import('../plans/write-back/write-back.js')).planWriteBack(
        request,
        intent,
        services,
        this.signal,
      )
    if (intent.is === 'sweep')
      return (await import('../plans/preview/sweep.js')).planSweep(request, intent, github)
    if (intent.is === 'diff' && !selection.isRelease)
      return (await import('../plans/diff/diff.js')).planDiff(request, intent)
    if (intent.is === 'promote' || intent.is === 'abort')
      return (await import('../plans/rollouts/plan.js')).planSteering(request, intent, services)
    return planForDrivers(request, (task) => resolveTargets(task, selection, findTargets))
  }

  async #subjectOf(
    inputs: Inputs,
    intent: Intent,
    named: GitHubContext,
  ): Promise<{ github: GitHub; preview?: Preview }> {
    const github = githubFor(this.host, named, inputs.githubToken)
    if (intent.is !== 'preview') return { github }
    const context = await abortable(withPullRequest(github), this.signal)
    return {
      github: githubFor(this.host, context, inputs.githubToken),
      preview: previewOf(intent, context, named.pullRequest !== undefined),
    }
  }

  async stopMerging(): Promise<void> {
    for (const warning of (await this.#autoMerges?.ended()) ?? []) this.warn(warning)
  }

  async report(report: Report): Promise<void> {
    // It only asks whether it could report. Its green must never stand under a deploy's name.
    if (this.host.read('operation')?.trim().toLowerCase() === 'doctor') return
    if (!this.#reporting) return this.#reportRefusal()
    const { reporter, begun } = this.#reporting
    reporter.decided(report)
    await begun
    await reporter.finish(report)
  }

  /** Bad input must not leave an earlier run's green standing. Its error may quote a secret that only the runner masks. */
  async #reportRefusal(): Promise<void> {
    const { host, warn } = this
    const context = readContext(host.env)
    if (isFork(context)) return
    const inputs = partialInputs(host.read, ['comment', 'check', 'commitStatus', 'githubToken'])
    const save = (pending: Pending): void => host.save({ pending })
    const reporter = new Reporter(githubFor(host, context, inputs.githubToken), { inputs, save, warn })
    this.#reporting = { reporter, begun: reporter.begin() }
    const message =
      "An input or the kubeconfig is wrong, so nothing was changed. The run's summary says which."
    await this.report(emptyReport(this.operation, 'failed', message))
  }

  #environmentOf(
    inputs: Inputs,
    name: string | undefined,
    preview: Preview | undefined,
  ): Environment | undefined {
    if (!name || preview?.isClosing) return undefined
    const deploys =
      ['sync', 'wait', 'rollback', 'promote', 'apply', 'preview'].includes(inputs.operation) && !inputs.dryRun
    if (deploys && inputs.wait === 'healthy') return { name, preview: preview?.namespace }
    this.warn('No GitHub Deployment is recorded, since this step proves no healthy deploy.')
    return undefined
  }
}

/** From the inputs alone, so that it is the same on every run, and differs between the jobs of a matrix. */
function defaultNameOf(
  { operation, targets, selector, fromRepository, kind, release, namespace }: Inputs,
  context: string,
): string {
  const named = targets.map((target) =>
    [target.kind?.kind.toLowerCase(), target.namespace, nameAndPlace(target)].filter(Boolean).join('/'),
  )
  const found =
    fromRepository &&
    `${kind.kind}s of ${fromRepository === true ? 'this repository' : repositoryOf(fromRepository)}`
  const what = [...named, found, selector, release].filter(Boolean).join(', ')
  const name = `${['gitops-sync', operation, what, namespace && `in ${namespace}`].filter(Boolean).join(' ')} (${context})`
  return name.length > 200 ? `${clip(name, 180)} ${commentKey(name)}` : name
}
