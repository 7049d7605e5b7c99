import { abortable, systemClock } from '../base/clock.js'
import { messageOf, Refusal } from '../base/errors.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import { clip } from '../base/text.js'
import { fillVariables } from '../base/variables.js'
import type { GitHub } from '../forge/client.js'
import { commentKey } from '../forge/comment.js'
import { about, isFork, readContext, type GitHubContext } from '../forge/context.js'
import type { Environment } from '../forge/deployment.js'
import { parseRequest, partialRequest } from '../inputs/request.js'
import { RELEASE } from '../model/kinds.js'
import type { Report } from '../model/report.js'
import type { Request } from '../model/request.js'
import { repositoryOf } from '../model/revisions.js'
import { nameFor, Reporter, type Pending } from '../report/github-reporter.js'
import { ProgressLog } from '../report/progress.js'
import { redactReport } from '../report/redact.js'
import { dispatch, emptyReport, type Planner, type Verifier } from '../run/dispatch.js'
import { previewOf, type Preview } from '../plans/preview/identity.js'
import type { PreviewRun } from '../plans/preview/preview.js'
import { withPullRequest } from '../plans/preview/subject.js'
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
  await abortable(step.report(report), life.signal).catch((error: unknown) => {
    if (error !== FINISHED) warnings.push(`Reporting to GitHub failed: ${messageOf(error)}`)
  })
  life.abort(FINISHED)
  if (warnings.length > known) present((report = finished()))
  return report
}

class Step {
  operation = 'step'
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
    const request = parseRequest(host.read)
    this.operation = request.operation
    const services = openServices(host, request, context, this.signal)
    const { name, lines, warnings } = services.reached
    for (const line of lines) services.log(line)
    for (const warning of warnings) this.warn(warning)

    const { github, preview } = await this.#subjectOf(request, about(context, request.pullRequest))
    if (request.operation === 'doctor')
      return (await import('../plans/doctor/doctor.js')).doctor(request, services, github, host.env)
    const fill = (template: string | undefined): string | undefined =>
      template && fillVariables(template, preview?.variables ?? new Map())
    const defaultName = defaultNameOf(request, name)
    const environment = this.#environmentOf(request, fill(request.githubEnvironment), preview)
    const save = (pending: Pending): void => host.save({ pending })
    const reporter = new Reporter(github, { request, defaultName, environment, save, warn: this.warn })
    // Beside the deploy, so that GitHub's pace does not slow it.
    const reporting = (this.#reporting = { reporter, begun: reporter.begin() })
    const beginDeployment = (): void =>
      void (reporting.begun = reporting.begun.then(() => reporter.beginDeployment()))
    if (!preview) beginDeployment()

    const comment = nameFor(request.comment, defaultName)
    const previewRun =
      preview &&
      new (await import('../plans/preview/preview.js')).PreviewRun(
        preview,
        github,
        {
          comment: comment && commentKey(comment),
          environment: environment?.name,
        },
        beginDeployment,
      )
    const progress = host.progress ?? new ProgressLog(systemClock, logTo(host))
    const completed = (report: Report): Report => ({
      ...report,
      url: !previewRun || previewRun.state === 'deployed' ? fill(request.environmentUrl) : undefined,
      preview: preview && previewRun && { namespace: preview.namespace, state: previewRun.state },
    })
    const script = preview?.isClosing ? undefined : request.verify
    const verifier: Verifier | undefined = script
      ? async (report, signal) =>
          (await import('../plans/verify/verify.js')).verify(script, completed(report), signal, host)
      : undefined
    const { expectImages } = preview ?? request
    const planner = request.writeBack
      ? (await import('../plans/write-back/write-back.js')).planWriteBack(
          services,
          services.sourceGitHub,
          this.signal,
        )
      : (host.plan ?? (await plannerFor(request, github, this.warn, preview, previewRun)))
    const [report, stale] = await Promise.all([
      dispatch({ ...request, expectImages }, services, progress.changed, planner, verifier).finally(() =>
        progress.close(),
      ),
      staleRevisionWarning(request, host.env, this.signal),
    ])
    if (stale) this.warn(stale)
    return completed(report)
  }

  async #subjectOf(request: Request, named: GitHubContext): Promise<{ github: GitHub; preview?: Preview }> {
    const github = githubFor(this.host, named, request.githubToken)
    if (request.operation !== 'preview') return { github }
    const context = await abortable(withPullRequest(github), this.signal)
    return {
      github: githubFor(this.host, context, request.githubToken),
      preview: previewOf(request, context, named.pullRequest !== undefined),
    }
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
    const request = partialRequest(host.read, ['comment', 'check', 'commitStatus', 'githubToken'])
    const save = (pending: Pending): void => host.save({ pending })
    const reporter = new Reporter(githubFor(host, context, request.githubToken), { request, save, warn })
    this.#reporting = { reporter, begun: reporter.begin() }
    const message =
      "An input or the kubeconfig is wrong, so nothing was changed. The run's summary says which."
    await this.report(emptyReport(this.operation, 'failed', message))
  }

  #environmentOf(
    request: Request,
    name: string | undefined,
    preview: Preview | undefined,
  ): Environment | undefined {
    if (!name || preview?.isClosing) return undefined
    const deploys =
      ['sync', 'wait', 'rollback', 'apply', 'preview'].includes(request.operation) && !request.dryRun
    if (deploys && request.wait === 'healthy') return { name, preview: preview?.namespace }
    this.warn('No GitHub Deployment is recorded, since this step proves no healthy deploy.')
    return undefined
  }
}

async function plannerFor(
  request: Request,
  github: GitHub,
  warn: (message: string) => void,
  preview?: Preview,
  run?: PreviewRun,
): Promise<Planner | undefined> {
  if (request.operation === 'sweep')
    return (await import('../plans/preview/sweep.js')).planSweep(github, warn)
  if (!preview || !run) return undefined
  return () =>
    Promise.resolve([
      { ref: { ...RELEASE, namespace: preview.namespace, name: preview.release }, engine: run.engine },
    ])
}

/** From the inputs alone, so that it is the same on every run, and differs between the jobs of a matrix. */
function defaultNameOf(
  { operation, targets, selector, fromRepository, kind, release, namespace }: Request,
  context: string,
): string {
  const named = targets.map((target) =>
    [target.kind?.kind.toLowerCase(), target.namespace, target.name].filter(Boolean).join('/'),
  )
  const found =
    fromRepository &&
    `${kind.kind}s of ${fromRepository === true ? 'this repository' : repositoryOf(fromRepository)}`
  const what = [...named, found, selector, release].filter(Boolean).join(', ')
  const name = `${['gitops-sync', operation, what, namespace && `in ${namespace}`].filter(Boolean).join(' ')} (${context})`
  return name.length > 200 ? `${clip(name, 180)} ${commentKey(name)}` : name
}
