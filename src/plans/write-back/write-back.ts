import pLimit from 'p-limit'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Engine, Task } from '../../target/task.js'
import type { Branch } from '../../clients/git/repository.js'
import type { GitHub } from '../../forge/client.js'
import { asMisnamed } from '../../clients/kube/missing.js'
import { familyOf, isKind, APPLICATION_SET } from '../../model/kinds.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { succeeded, type CommitReport, type Verdict } from '../../model/report.js'
import { syncOfCommit, type Request } from '../../model/request.js'
import { repositoryOf, short } from '../../model/revisions.js'
import type { Planner } from '../../run/dispatch.js'
import { resolveTargets } from '../../run/resolve-targets.js'
import type { Services } from '../../run/run.js'
import { pending } from '../../verdict/check.js'
import { aside, during } from '../../verdict/prove.js'
import { argoTargets } from './argo.js'
import { deliver, pushDraft, type Send, type Sent } from './delivery.js'
import { planDeploy, type ImageOrder } from './deploy.js'
import { fluxTarget } from './flux.js'
import type { GitTarget } from './git-target.js'
import { about, type Author, type Plan } from './plan.js'
import { imagesLiveIn } from './promotion.js'
import { proveCommits } from './proof.js'
import { proposeDraft } from './pull-request.js'
import { changesFor, lastDeploy, planRevert, type Deploy, type Undoing } from './revert.js'

type Images = Pick<ImageOrder, 'images' | 'promotedFrom'>

/** One round of writing to Git. */
interface Writing {
  /** Grows as branches take their commits. */
  sent: Sent[]
  done: Promise<Plan>
}

/** `signal` ends with the step. */
export function planWriteBack(services: Services, github: GitHub, signal: AbortSignal): Planner {
  const known = new Set<string>()
  let images: Images | undefined
  return async (request, cluster, argoServer) => {
    // A selector is asked again at the end, and what it has gained gets a commit of its own.
    const refs = (await resolveTargets(request, cluster, argoServer, services)).filter(
      (ref) => !known.has(keyOf(ref)),
    )
    if (refs.length === 0) return []
    for (const ref of refs) known.add(keyOf(ref))
    images ??= request.imagesFrom ? await imagesLiveIn(request.imagesFrom, request, services) : request
    const { engine } = new WriteBack({ services, github, signal }, request, refs, images)
    return refs.map((ref) => ({ ref, engine, request: syncOfCommit(request) }))
  }
}

/** Writes once for all targets. Each then proves its commit, and takes its own part of it back. */
class WriteBack {
  readonly #members = new Map<string, GitTarget[]>()
  readonly #oneAtATime = pLimit(1)
  #writing?: Writing

  constructor(
    private readonly around: { services: Services; github: GitHub; signal: AbortSignal },
    private readonly request: Request,
    private readonly refs: readonly Ref[],
    private readonly images: Images,
  ) {}

  readonly engine: Engine = async (task) => {
    // No target ends before the writing does, except at the deadline, so the first one's task serves all.
    const writing = (this.#writing ??= this.#write(task, this.refs, this.#author(aside(task))))
    const merged = new Map<Branch, string>()
    const deploys = (): Deploy[] =>
      this.#own(task, writing).flatMap(({ branch, commit, changes, pullRequest }) => {
        const landed = pullRequest ? merged.get(branch) : commit
        return landed ? { branch, commit: landed, proposed: commit, changes } : []
      })
    const revert: Engine = async (later) => {
      // The deadline may have come in the middle of a push.
      await writing.done.catch(() => {})
      return this.#revert(later, deploys())
    }
    if (this.request.rollbackOnFailure) task.onFailure(revert)
    try {
      return await this.#seeThrough(task, writing, merged)
    } finally {
      if (deploys().length === 0 && !task.signal.aborted) task.onFailure(undefined)
    }
  }

  async #author(task: Task): Promise<Author> {
    const { request, refs, images, around } = this
    const groups = await Promise.all(refs.map((ref) => about({ ref }, readTargets(task, ref))))
    for (const [index, ref] of refs.entries()) this.#members.set(keyOf(ref), groups[index] ?? [])
    const wording = { commitMessage: request.commitMessage, runUrl: around.services.origin.runUrl }
    if (request.operation === 'rollback') {
      let undoings: Promise<Undoing[][]> | undefined
      return async (tips) => {
        // Chosen once: if another run's rollback wins the race, this one must not go a step further back.
        undoings ??= Promise.all(refs.map((ref) => about({ ref }, lastDeploy(this.#membersOf(ref), tips))))
        return planRevert((await undoings).flat(), wording, tips)
      }
    }
    const order = {
      ...wording,
      images: images.images,
      promotedFrom: images.promotedFrom,
      places: request.writeTo,
      warn: task.warn,
    }
    return async (tips) => {
      const plan = await planDeploy(groups.flat(), order, tips)
      const isIdle = (ref: Ref): boolean =>
        !plan.wantedImages.some(
          ({ target, images }) => this.#membersOf(ref).includes(target) && images.length > 0,
        )
      for (const ref of refs.filter(isIdle))
        task.warn(`${describe(ref)} uses none of the images, so it is only synced.`)
      return { ...plan, promotedFrom: images.promotedFrom }
    }
  }

  #membersOf(ref: Ref): GitTarget[] {
    return this.#members.get(keyOf(ref)) ?? []
  }

  #write(task: Task, refs: readonly Ref[], author: Author | Promise<Author>, isRevert = false): Writing {
    const { request, around } = this
    const { git, clock } = around.services
    const propose: Send = (draft) => {
      const purpose = isRevert || request.operation === 'rollback' ? 'revert' : 'deploy'
      const targets = refs.flatMap((ref) => this.#membersOf(ref).map(({ scope }) => `${keyOf(ref)} ${scope}`))
      const name = [purpose, ...refs.map((ref) => ref.name).sort()].join('-')
      return proposeDraft({ ...around, clock }, { name, identity: targets.sort().join() })(draft)
    }
    const send: Send = request.dryRun
      ? (draft) => Promise.resolve(draft)
      : { commit: pushDraft, 'pull-request': propose }[request.writeBack ?? 'commit']
    const sent: Sent[] = []
    const done = this.#oneAtATime(async () => deliver(task, git, await author, send, (it) => sent.push(it)))
    return { sent, done }
  }

  #own(task: Task, { sent }: Writing): Sent[] {
    const members = this.#membersOf(task.target)
    return sent.filter(({ changes }) => members.some((it) => changesFor(it, changes).length > 0))
  }

  /** `landed` takes each commit that is on its branch. */
  async #seeThrough(task: Task, writing: Writing, landed: Map<Branch, string>): Promise<Verdict> {
    const { dryRun, wait } = this.request
    const label = describe(task.target)
    const publish = (): void => {
      const own = this.#own(task, writing)
      for (const { branch, commit, pullRequest } of own)
        if (!pullRequest && !dryRun) landed.set(branch, commit)
      task.publish({ commits: own.map((it) => reportOf(it, landed.get(it.branch))), changed: own.length > 0 })
    }
    const written = pending(
      dryRun ? 'the change is drafted' : 'Git has the change',
      'the change to be rendered and pushed',
    )
    await during(task, written, writing.done).finally(publish)
    const [plan, own] = [await writing.done, this.#own(task, writing)]
    const wantedImages = plan.wantedImages.filter(({ target }) =>
      this.#membersOf(task.target).includes(target),
    )
    const images = joinNames([...new Set(wantedImages.flatMap((wanted) => wanted.images))]) || 'the change'
    const urls = own.flatMap(({ pullRequest }) => pullRequest?.url ?? [])
    if (dryRun)
      return succeeded(
        `${label}: ${own.length > 0 ? `a commit would set ${images}` : 'there is nothing to commit'}.`,
      )
    if (urls.length > 0 && wait === 'none')
      return succeeded(`${label}: ${joinNames(urls)} proposes ${images}.`)

    for (const { branch, pullRequest } of own) {
      if (!pullRequest) continue
      const merging = pullRequest.merged().then((commit) => landed.set(branch, commit))
      const check = pending('its pull request is merged', `${pullRequest.url} to be merged`, {
        awaitsPerson: true,
      })
      await during(task, check, merging).then(publish)
    }
    const isRevert = plan.reverted.length > 0
    if (isRevert)
      await Promise.all(wantedImages.map(async ({ target }) => target.abandon?.(task, plan.reverted)))
    const commits = joinNames([...landed.values()].map(short))
    task.log(commits ? `${commits} sets ${images}` : 'there is nothing to commit')
    const verdict = await proveCommits(task, wantedImages, plan.tips, landed)
    if (verdict.result !== 'succeeded') return verdict
    const origin = plan.promotedFrom ? `, promoted from ${plan.promotedFrom}` : ''
    const said = commits
      ? `Commit ${commits} ${isRevert ? 'went back to' : 'set'} ${images}${origin}.`
      : 'Git needed no change.'
    return { ...verdict, message: `${said} ${verdict.message}` }
  }

  async #revert(task: Task, deploys: readonly Deploy[]): Promise<Verdict> {
    const members = this.#membersOf(task.target)
    const undoings = deploys.flatMap((deploy) =>
      members.filter((it) => changesFor(it, deploy.changes).length > 0).map((target) => ({ target, deploy })),
    )
    if (undoings.length === 0) return succeeded('Nothing had been committed.')
    const { runUrl } = this.around.services.origin
    const writing = this.#write(task, [task.target], (tips) => planRevert(undoings, { runUrl }, tips), true)
    return this.#seeThrough(task, writing, new Map())
  }
}

export async function readTargets(task: Task, ref: Ref): Promise<GitTarget[]> {
  const reading = async (): Promise<GitTarget[]> =>
    familyOf(ref) === 'argo' ? argoTargets(task, ref) : [await fluxTarget({ ...task, target: ref }, ref)]
  const targets = await reading().catch(async (error: unknown) => {
    throw await asMisnamed(task.cluster, ref, error)
  })
  if (targets.length === 0 && isKind(ref, APPLICATION_SET) && task.request.ifNoTargets === 'fail')
    throw new Refusal('it generates no Application.')
  return targets
}

function reportOf({ branch, diff, pullRequest }: Sent, commit: string | undefined): CommitReport {
  const repository = repositoryOf(branch.repository.remote.url)
  return { repository, branch: branch.name, commit, pullRequest: pullRequest?.url, diff }
}
