import { noop, once } from 'es-toolkit/function'
import { pick } from 'es-toolkit/object'
import { messageOf } from '../base/errors.js'
import { inline } from '../base/escape.js'
import { clip } from '../base/text.js'
import { closeCheck, MOST_CHECK_BYTES, openCheck, setStatus, stateOf, updateCheck } from '../forge/checks.js'
import type { GitHub, GitHubError } from '../forge/client.js'
import { commentKey, MOST_COMMENT_BYTES, writeComment } from '../forge/comment.js'
import {
  createDeployment,
  retireDeployments,
  setDeploymentState,
  type Environment,
} from '../forge/deployment.js'
import { findPullRequest, headCommit } from '../forge/pull-request.js'
import { deploysOthers, familyOf, findKind } from '../model/kinds.js'
import type { Report, Result, TargetReport } from '../model/report.js'
import type { Inputs } from '../model/inputs.js'
import { isFullCommit } from '../model/revisions.js'
import { renderMarkdown, titleOf } from './markdown.js'
import { outputsOf } from './outputs.js'
import { renderSoFar } from './waves.js'

/** What is pending on GitHub. Plain data, so that a post step can close it. */
export interface Pending {
  check?: number
  status?: { name: string; sha: string }
  deployment?: number
  /** Set once the verdict is known. */
  outcome?: Outcome
}

interface Outcome {
  result: Result
  title: string
  message: string
  isProvedHealthy: boolean
  url?: string
}

export interface ReporterOptions {
  inputs: Inputs
  /** For `true`. */
  defaultName?: string
  environment?: Environment
  save: (pending: Pending) => void
  warn: (message: string) => void
}

const NO_OUTCOME: Outcome = {
  result: 'cancelled',
  title: 'The step ended without a verdict',
  message: 'The step was cancelled or crashed before it had a verdict.',
  isProvedHealthy: false,
}

export function nameFor(choice: boolean | string, defaultName: string | undefined): string | undefined {
  return choice === true ? defaultName : choice || undefined
}

/** The opt-in views of a report on GitHub. None of them can change the verdict. */
export class Reporter {
  readonly #pending: Pending = {}
  /** Asked once, so that a push meanwhile is not given this run's verdict. */
  readonly #head = once(() => headCommit(this.github))

  constructor(
    private readonly github: GitHub,
    private readonly options: ReporterOptions,
  ) {}

  async begin(): Promise<void> {
    const { github } = this
    const { inputs, defaultName, warn } = this.options
    const [check, name] = [nameFor(inputs.check, defaultName), nameFor(inputs.commitStatus, defaultName)]
    if (check)
      await attempt('The check was not created', warn, async () =>
        this.#note({ check: await openCheck(github, check, await this.#head()) }),
      )
    if (name) {
      await attempt('The commit status was not set', warn, async () => {
        const status = { name, sha: await this.#head() }
        // Noted first: unlike the others it has no id to wait for, and may land just as the job is cancelled.
        this.#note({ status })
        await setStatus(github, status, 'pending', `Running ${inputs.operation}`)
      })
    }
  }

  async beginDeployment(): Promise<void> {
    const { inputs, environment } = this.options
    // Which commit a rollback deploys is known only at its end.
    if (!environment || inputs.operation === 'rollback') return
    const named = inputs.revision.find(({ source, revision }) => !source && isFullCommit(revision))?.revision
    await this.#openDeployment(environment, named, this.#head)
  }

  /** Shows how far the waves have got. */
  async update(soFar: () => Report): Promise<void> {
    const { github } = this
    const { check, outcome } = this.#pending
    // Updates that have queued up behind a slow GitHub must not delay the verdict.
    if (outcome || !(check ?? this.options.inputs.comment)) return
    const output = renderSoFar(soFar(), { details: false, ...pick(github.context, ['runUrl', 'serverUrl']) })
    // The last write tries both again, and warns if it fails too.
    if (check) await updateCheck(github, check, output).catch(noop)
    await this.#comment(output.summary, true, noop)
  }

  /** Lets a post step report the real verdict even if `finish` is cut short. */
  decided(report: Report): void {
    const targets = report.targets.filter(({ isSkipped }) => !isSkipped)
    const isProvedHealthy = targets.some(deploys) && targets.every(({ proved }) => proved === 'healthy')
    const { result, message } = report
    this.#note({
      outcome: {
        result,
        title: titleOf(report),
        message: clip(message, 1500),
        isProvedHealthy,
        url: outputsOf(report).url,
      },
    })
  }

  async finish(report: Report): Promise<void> {
    const { github } = this
    const { inputs, environment, save, warn } = this.options
    const view = { details: inputs.commentDetails, ...pick(github.context, ['runUrl', 'serverUrl']) }
    const { revision } = outputsOf(report)
    if (environment && inputs.operation === 'rollback' && isFullCommit(revision))
      await this.#openDeployment(environment, revision)

    const { deployment } = this.#pending
    await closePending(github, this.#pending, {
      save,
      warn,
      summary: renderMarkdown(report, { ...view, mostBytes: MOST_CHECK_BYTES }),
    })
    const preview = environment?.preview
    if (preview && deployment && report.result === 'succeeded') {
      await attempt('Earlier deployments were not marked inactive', warn, () =>
        retireDeployments(github, preview, 'Replaced', deployment),
      )
    }
    const { state } = report.preview ?? {}
    if (state === 'skipped' || !inputs.comment) return
    await this.#comment(
      renderMarkdown(report, { ...view, mostBytes: MOST_COMMENT_BYTES }),
      state !== 'removed',
      warn,
    )
  }

  async #comment(markdown: string, mayCreate: boolean, warn: ReporterOptions['warn']): Promise<void> {
    const { github } = this
    const name = nameFor(this.options.inputs.comment, this.options.defaultName)
    if (!name) return
    await attempt('The comment was not written', warn, async () => {
      const pullRequest = await findPullRequest(github)
      if (!pullRequest) return warn('No comment was written, since this commit belongs to no pull request.')
      await writeComment(github, pullRequest, commentKey(name), markdown, mayCreate)
    })
  }

  /** `otherwise` is for a commit of a separate config repository, which this one does not have. */
  #openDeployment(
    environment: Environment,
    named?: string,
    otherwise?: () => Promise<string>,
  ): Promise<boolean> {
    return attempt('The deployment was not recorded', this.options.warn, async () => {
      const create = (ref: string): Promise<number> => createDeployment(this.github, environment, ref)
      const deployment = await create(named ?? (await this.#head())).catch(async (error: GitHubError) => {
        if (error.status !== 422 || !named || !otherwise) throw error
        return create(await otherwise())
      })
      this.#note({ deployment })
      await setDeploymentState(
        this.github,
        deployment,
        'in_progress',
        `Running ${this.options.inputs.operation}`,
      )
    })
  }

  #note(more: Pending): void {
    this.options.save(Object.assign(this.#pending, more))
  }
}

/** A source that has fetched has deployed nothing. */
function deploys({ kind }: TargetReport): boolean {
  const known = findKind(kind)
  return !known || familyOf(known) !== 'flux' || deploysOthers(known)
}

/** Takes each item off `pending` as it is closed. */
export async function closePending(
  github: GitHub,
  pending: Pending,
  { save, warn, summary }: Pick<ReporterOptions, 'save' | 'warn'> & { summary?: string },
): Promise<void> {
  const {
    check,
    status,
    deployment,
    outcome: { result, title, message, isProvedHealthy, url } = NO_OUTCOME,
  } = pending
  const close = async (item: keyof Pending, what: string, work: () => Promise<void>): Promise<void> => {
    if (pending[item] === undefined || !(await attempt(`The ${what} was not completed`, warn, work))) return
    delete pending[item]
    save(pending)
  }
  await close('check', 'check', () =>
    closeCheck(github, check ?? 0, result, { title, summary: summary ?? inline(message, 1500) }),
  )
  if (status) await close('status', 'commit status', () => setStatus(github, status, result, message))
  const state = result === 'succeeded' && !isProvedHealthy ? 'inactive' : stateOf(result)
  await close('deployment', 'deployment', () =>
    setDeploymentState(github, deployment ?? 0, state, message, url),
  )
}

export async function attempt(
  failure: string,
  warn: (message: string) => void,
  work: () => Promise<void>,
): Promise<boolean> {
  try {
    await work()
    return true
  } catch (error) {
    warn(`${failure}: ${messageOf(error)}.`)
    return false
  }
}
