import { noop } from 'es-toolkit/function'
import pLimit from 'p-limit'
import { joinNames } from '../../base/text.js'
import type { Branch } from '../../clients/git/repository.js'
import type { GitHub } from '../../forge/client.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import { succeeded, type CommitReport } from '../../model/report.js'
import { goalFor, type IntentTo, type Request } from '../../model/request.js'
import { repositoryOf, short } from '../../model/revisions.js'
import type { Plan } from '../../run/dispatch.js'
import type { Services } from '../../run/run.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task, Work } from '../../target/task.js'
import { pending } from '../../verdict/check.js'
import { during, exempt, type Outcome } from '../../verdict/prove.js'
import { mayGrow } from '../deploy.js'
import { resolveTargets } from '../selection/resolve.js'
import { deliver, pushDraft, type Send, type Sent } from './delivery.js'
import { planDeploy, type ImageOrder } from './deploy.js'
import { about, type Author, type CommitPlan, type WantedImages } from './plan.js'
import { imageOrderOf } from './promotion.js'
import { syncCommits } from './proof.js'
import { proposeDraft } from './pull-request.js'
import { changesFor, lastDeploy, planRevert, type Deploy, type Undoing } from './revert.js'
import { WrittenTarget } from './written-target.js'

type WriteBackIntent = IntentTo<'commit' | 'revert'>

/** What the rounds of one step share. `task` and `signal` end with the step. */
interface Step {
  task: Task
  services: Services
  github: GitHub
  signal: AbortSignal
  intent: WriteBackIntent
  /** Absent for a rollback. */
  order?: ImageOrder
}

/** One round of writing to Git. */
interface Writing {
  /** Grows as branches take their commits. */
  sent: Sent[]
  done: Promise<CommitPlan>
  hasEnded: boolean
}

/** `signal` ends with the step. */
export function planWriteBack(
  request: Request,
  intent: WriteBackIntent,
  services: Services & { sourceGitHub: GitHub },
  signal: AbortSignal,
): Plan {
  const known = new Set<string>()
  let order: ImageOrder | undefined
  return {
    mayGrow: mayGrow(request),
    undoesFailed: intent.is === 'commit' && intent.rollbackOnFailure,
    async find(task) {
      // A selector is asked again at the end, and what it has gained gets a commit of its own.
      const refs = (await resolveTargets(task, request.selection)).filter((ref) => !known.has(keyOf(ref)))
      if (refs.length === 0) return []
      for (const ref of refs) known.add(keyOf(ref))
      if (intent.is === 'commit') order ??= await imageOrderOf(task, request, intent, services)
      const writeBack = new WriteBack(
        { task, services, github: services.sourceGitHub, signal, intent, order },
        refs,
      )
      return refs.map((ref) => ({ ref, goal: goalFor(ref, request), work: writeBack.work() }))
    },
  }
}

/** Writes once for all targets. Each then proves its commit, and takes its own part of it back. */
class WriteBack {
  readonly #targets = new Map<string, WrittenTarget>()
  readonly #oneAtATime = pLimit(1)
  #writing?: Writing

  constructor(
    private readonly step: Step,
    private readonly refs: readonly Ref[],
  ) {}

  work(): Work {
    const merged = new Map<Branch, string>()
    let deploying: { task: Task; writing: Writing } | undefined
    const deploys = ({ task, writing }: NonNullable<typeof deploying>): Deploy[] =>
      this.#own(task, writing).flatMap(({ branch, commit, changes, pullRequest }) => {
        const landed = pullRequest ? merged.get(branch) : commit
        return landed ? { branch, commit: landed, proposed: commit, changes } : []
      })
    return {
      start: (task) => {
        // No target ends before the writing does, except at the deadline, so the first one's task serves all.
        const writing = (this.#writing ??= this.#write(task, this.refs, this.#author()))
        deploying = { task, writing }
        return this.#seeThrough(task, writing, merged)
      },
      undo: () => {
        const undone = deploying
        // The deadline may have come in the middle of a push.
        if (!undone || (undone.writing.hasEnded && deploys(undone).length === 0)) return undefined
        return {
          start: (task) => undone.writing.done.catch(noop).then(() => this.#revert(task, deploys(undone))),
        }
      },
    }
  }

  async #author(): Promise<Author> {
    const { task, intent, order } = this.step
    const targets = await Promise.all(
      this.refs.map((ref) => about({ ref }, WrittenTarget.read(task.beside(ref)))),
    )
    for (const target of targets) this.#targets.set(keyOf(target.ref), target)
    if (!order) {
      const wording = { commitMessage: intent.commitMessage, runUrl: task.origin.runUrl }
      let undoings: Promise<Undoing[][]> | undefined
      return async (tips) => {
        // Chosen once: if another run's rollback wins the race, this one must not go a step further back.
        undoings ??= Promise.all(targets.map((target) => about(target, lastDeploy(target, tips))))
        return planRevert((await undoings).flat(), wording, tips)
      }
    }
    return async (tips) => {
      const plan = await planDeploy(targets, order, tips)
      for (const { ref } of targets.filter((it) =>
        wantedIn(plan, it.all).every(({ images }) => images.length === 0),
      ))
        task.warn(`${describe(ref)} uses none of the images, so it is only synced.`)
      return { ...plan, promotedFrom: order.promotedFrom }
    }
  }

  #sourcesOf(ref: Ref): GitSources[] {
    return this.#targets.get(keyOf(ref))?.all ?? []
  }

  #write(task: Task, refs: readonly Ref[], author: Author | Promise<Author>, isRevert = false): Writing {
    const { intent, services, github, signal } = this.step
    const { git, clock } = services
    const propose: Send = (draft) => {
      const purpose = isRevert || intent.is === 'revert' ? 'revert' : 'deploy'
      const targets = refs.flatMap((ref) => this.#sourcesOf(ref).map(({ scope }) => `${keyOf(ref)} ${scope}`))
      const name = [purpose, ...refs.map((ref) => ref.name).sort()].join('-')
      return proposeDraft({ github, signal, clock }, { name, identity: targets.sort().join() })(draft)
    }
    const send: Send = intent.dryRun
      ? (draft) => Promise.resolve(draft)
      : { commit: pushDraft, 'pull-request': propose }[intent.writeBack ?? 'commit']
    const sent: Sent[] = []
    const done = this.#oneAtATime(async () => deliver(task, git, await author, send, (it) => sent.push(it)))
    const writing = { sent, done, hasEnded: false }
    void done.catch(noop).then(() => (writing.hasEnded = true))
    return writing
  }

  #own(task: Task, { sent }: Writing): Sent[] {
    const members = this.#sourcesOf(task.target)
    return sent.filter(({ changes }) => members.some((it) => changesFor(it, changes).length > 0))
  }

  /** `landed` takes each commit that is on its branch. */
  async #seeThrough(task: Task, writing: Writing, landed: Map<Branch, string>): Promise<Outcome> {
    const { dryRun, sync } = this.step.intent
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
    const wantedImages = wantedIn(plan, this.#sourcesOf(task.target))
    const images = joinNames([...new Set(wantedImages.flatMap((wanted) => wanted.images))]) || 'the change'
    const urls = own.flatMap(({ pullRequest }) => pullRequest?.url ?? [])
    if (dryRun)
      return succeeded(
        `${label}: ${own.length > 0 ? `a commit would set ${images}` : 'there is nothing to commit'}.`,
      )
    if (urls.length > 0 && task.goal.level === 'none')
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
    const outcome = await syncCommits(task, sync, wantedImages, plan.tips, landed)
    const origin = plan.promotedFrom ? `, promoted from ${plan.promotedFrom}` : ''
    const said = commits
      ? `Commit ${commits} ${isRevert ? 'went back to' : 'set'} ${images}${origin}.`
      : 'Git needed no change.'
    if ('stages' in outcome) return { ...outcome, say: (state) => `${said} ${outcome.say(state)}` }
    return outcome.result === 'succeeded' ? succeeded(`${said} ${outcome.message}`) : outcome
  }

  async #revert(task: Task, deploys: readonly Deploy[]): Promise<Outcome> {
    const members = this.#sourcesOf(task.target)
    const undoings = deploys.flatMap((deploy) =>
      members.filter((it) => changesFor(it, deploy.changes).length > 0).map((target) => ({ target, deploy })),
    )
    if (undoings.length === 0) return exempt('Nothing had been committed.')
    const { runUrl } = task.origin
    const writing = this.#write(task, [task.target], (tips) => planRevert(undoings, { runUrl }, tips), true)
    return this.#seeThrough(task, writing, new Map())
  }
}

function reportOf({ branch, diff, pullRequest }: Sent, commit: string | undefined): CommitReport {
  const repository = repositoryOf(branch.repository.remote.url)
  return { repository, branch: branch.name, commit, pullRequest: pullRequest?.url, diff }
}

/** Two targets may share a child, and each has read it for itself. */
function wantedIn({ wantedImages }: CommitPlan, sources: readonly GitSources[]): WantedImages[] {
  return wantedImages.filter(({ target }) =>
    sources.some(({ ref, scope }) => keyOf(ref) === keyOf(target.ref) && scope === target.scope),
  )
}
