import { filterAsync } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../base/errors.js'
import { hasStatus, tolerate } from '../../clients/http/api-error.js'
import { awaitGone } from '../../deletion/door.js'
import { applyRelease } from '../../drivers/release/apply.js'
import { withOptions, type ReleaseTask } from '../../drivers/release/options.js'
import { loadItems } from '../../drivers/release/plan.js'
import type { GitHub } from '../../forge/client.js'
import type { PullRequest } from '../../forge/context.js'
import { currentPullRequest } from '../../forge/pull-request.js'
import type { Goal } from '../../model/goal.js'
import { RELEASE } from '../../model/kinds.js'
import { annotationOf, type KubeObject, type Ref } from '../../model/objects.js'
import { succeeded, type Report, type Verdict } from '../../model/report.js'
import type { IntentTo, Request } from '../../model/request.js'
import { short, type Expectation } from '../../model/revisions.js'
import type { Plan } from '../../run/dispatch.js'
import type { Task } from '../../target/task.js'
import type { Outcome } from '../../verdict/prove.js'
import { admitTo } from './admit.js'
import { ANNOTATIONS, LABELS, type Preview } from './identity.js'
import { ownership, type Belongs } from './ownership.js'
import { tearDown } from './teardown.js'

/** A run that a later event has made pointless. It deployed nothing, so it is not green. */
class Outdated extends Error {}

/** One step for the whole life of a pull request's preview. */
export class PreviewRun {
  state: NonNullable<Report['preview']>['state']
  readonly #ref: Ref
  #ownership?: Belongs

  /**
   * `notes` are kept on the namespace, so that `sweep` finds the preview's comment and deployments.
   * `onCurrent` is called once the run is known not to be a late one.
   */
  constructor(
    private readonly intent: IntentTo<'preview'>,
    private readonly preview: Preview,
    private readonly github: GitHub,
    private readonly notes: { comment?: string; environment?: string },
    private readonly onCurrent: () => void,
  ) {
    this.state = preview.isClosing ? 'removed' : 'deployed'
    this.#ref = { group: '', kind: 'Namespace', namespace: '', name: preview.namespace }
  }

  plan({ goal }: Request): Plan {
    const { preview, intent } = this
    const { variables, images, namespace, release: name } = preview
    const options = {
      ...intent,
      variables,
      images,
      prune: true,
      isPreview: true,
      neverAdopts: 'a preview',
    } as const
    const own: Goal = {
      ...goal,
      level: preview.isClosing ? 'none' : goal.level,
      commits: this.#commits(),
    }
    const work = { start: (task: Task) => this.#start(withOptions(task, options)) }
    return { find: () => Promise.resolve([{ ref: { ...RELEASE, namespace, name }, goal: own, work }]) }
  }

  async #start(task: ReleaseTask): Promise<Outcome> {
    try {
      return await (this.preview.isClosing ? this.#close(task) : this.#deploy(task))
    } catch (error) {
      if (!(error instanceof Outdated)) throw error
      this.state = 'skipped'
      return { result: 'cancelled', proved: 'nothing', message: error.message }
    }
  }

  /** Whatever follows the pull request's branch must reach its head. */
  #commits(): Expectation[] {
    const { serverUrl, repository } = this.github.context
    const { number, head } = this.preview.pullRequest
    const commit = head.sha
    return [
      {
        repository: `${serverUrl}/${head.repo?.full_name ?? repository}`,
        branch: head.ref,
        commit,
        isStrict: true,
      },
      {
        repository: `${serverUrl}/${repository}`,
        branch: `refs/pull/${number}/head`,
        commit,
        isStrict: true,
      },
    ]
  }

  async #ask(task: Task): Promise<PullRequest | undefined> {
    try {
      return await currentPullRequest(this.github, this.preview.pullRequest.number)
    } catch (error) {
      task.warn(`Whether this run is still current could not be checked: ${messageOf(error)}.`)
      return undefined
    }
  }

  async #close(task: ReleaseTask): Promise<Verdict> {
    const { preview } = this
    const [current, namespace, renamed] = await Promise.all([
      this.#ask(task),
      task.cluster.get(this.#ref),
      this.#underOtherNames(task),
    ])
    if (current?.state === 'open' && !preview.isUnwanted)
      throw new Outdated('The pull request has been reopened, so its preview stays.')
    let verdict = succeeded('This pull request has no preview, so there was nothing to remove.')
    for (const old of renamed) {
      verdict = await tearDown(
        { ...task, target: { ...task.target, namespace: old.metadata.name } },
        this.github,
        old,
      )
      if (verdict.result !== 'succeeded') return verdict
    }
    if (!namespace) return verdict
    if (!(await this.#belongs(task, namespace))) {
      task.warn(`The namespace ${preview.namespace} is not this pull request's preview, and was left alone.`)
      return verdict
    }
    // A closed pull request's manifests may be gone or broken, which must not keep its preview alive.
    const admitted = async (): ReturnType<typeof loadItems> => {
      const items = preview.isUntrusted ? [] : await loadItems(task)
      items.forEach(admitTo(preview.namespace))
      return items
    }
    const manifests = await admitted().catch((error: unknown) => {
      task.log(`no delete hooks will run: ${messageOf(error)}`)
      return []
    })
    return tearDown(task, this.github, namespace, manifests)
  }

  /** What it was deployed as before its branch or repository was renamed, or "namespace" was edited. */
  async #underOtherNames(task: Task): Promise<KubeObject[]> {
    const labelSelector = Object.entries(this.preview.labels)
      .map(([name, value]) => (name === LABELS.repository ? name : `${name}=${value}`))
      .join()
    const { group, kind, name } = this.#ref
    const all = await task.cluster.list({ group, kind, namespace: '', labelSelector }).catch(tolerate(403))
    return filterAsync(all ?? [], async (it) => it.metadata.name !== name && this.#belongs(task, it))
  }

  #belongs(task: Task, namespace: KubeObject): Promise<boolean> {
    return (this.#ownership ??= ownership(this.github, this.preview.labels, task.warn))(namespace)
  }

  async #deploy(task: ReleaseTask): Promise<Outcome> {
    const { preview } = this
    const [current, namespace] = await Promise.all([this.#ask(task), task.cluster.get(this.#ref)])
    await this.#requireCurrent(task, current, namespace)
    this.onCurrent()
    if (namespace?.metadata.deletionTimestamp) await awaitGone(task, [namespace])

    const outcome = await applyRelease(task, {
      admit: admitTo(preview.namespace),
      provideNamespace: () => this.#provideNamespace(task),
    })
    if (!('stages' in outcome)) return outcome
    const { sha } = preview.pullRequest.head
    task.publish({ revision: sha })
    return { ...outcome, say: (state) => `The preview of ${short(sha)} in ${preview.namespace} is ${state}.` }
  }

  async #requireCurrent(
    task: Task,
    current: PullRequest | undefined,
    namespace: KubeObject | undefined,
  ): Promise<void> {
    const { pullRequest } = this.preview
    if (namespace && !(await this.#belongs(task, namespace))) {
      throw new Refusal(
        `the namespace ${this.#ref.name} exists, and is not this pull request's preview. Choose a "namespace" that differs for each pull request and release.`,
      )
    }
    if (current?.state === 'closed')
      throw new Outdated('The pull request has been closed, so this run deployed nothing.')
    const live = annotationOf(namespace, ANNOTATIONS.commit)
    // Without GitHub's word, the time of the event that the preview was last made from has to do.
    const isLiveNewer =
      live !== pullRequest.head.sha &&
      (annotationOf(namespace, ANNOTATIONS.eventAt) ?? '') > (pullRequest.updated_at ?? '~')
    const newer = current
      ? current.head.sha !== pullRequest.head.sha && current.head.sha
      : isLiveNewer && live
    if (newer)
      throw new Outdated(`The pull request has moved on to ${short(newer)}, so this run deployed nothing.`)
  }

  async #provideNamespace(task: Task): Promise<void> {
    const { preview, notes, github } = this
    const annotations = {
      [ANNOTATIONS.repository]: github.context.repository ?? '',
      [ANNOTATIONS.commit]: preview.pullRequest.head.sha,
      [ANNOTATIONS.eventAt]: preview.pullRequest.updated_at ?? '',
      [ANNOTATIONS.deployedAt]: new Date(task.clock.now()).toISOString(),
      ...(notes.comment && { [ANNOTATIONS.comment]: notes.comment }),
      ...(notes.environment && { [ANNOTATIONS.environment]: notes.environment }),
    }
    const existing = await task.cluster.get(this.#ref)
    try {
      const metadata = { name: preview.namespace, labels: preview.labels, annotations }
      if (!existing) await task.cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata })
    } catch (error) {
      if (!hasStatus(error, 409)) throw error
    }

    // Asked again now that the namespace exists: a close that came meanwhile found nothing to remove.
    const [current, namespace] = await Promise.all([this.#ask(task), existing ?? task.cluster.get(this.#ref)])
    if (!existing && current?.state === 'closed' && namespace && (await this.#belongs(task, namespace)))
      await tearDown(task, github, namespace)
    await this.#requireCurrent(task, current, namespace)
    if (existing)
      await task.cluster.patch(this.#ref, {
        metadata: { uid: existing.metadata.uid, labels: preview.labels, annotations },
      })
  }
}
