import pLimit from 'p-limit'
import { abortable } from '../../base/clock.js'
import { PushInDoubt } from '../../clients/git/push.js'
import type { Branch } from '../../clients/git/repository.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import type { Result } from '../../model/report.js'
import { goalFor, type IntentTo, type Request } from '../../model/request.js'
import type { Plan } from '../../run/dispatch.js'
import type { Services } from '../../run/run.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task, Work } from '../../target/task.js'
import { pending } from '../../verdict/check.js'
import { during, exempt, type Outcome } from '../../verdict/prove.js'
import { mayGrow } from '../deploy.js'
import { resolveTargets } from '../selection/resolve.js'
import { plannerOfDeploy, plannerOfRollback } from './planners.js'
import { deliver, type Delivered } from './delivery.js'
import { changesFor, type Deploy, type Undoing } from './deploys.js'
import { unlessHeld } from './holds.js'
import { imagesLiveIn, type LiveImages } from './live-images.js'
import { about, type Planner, type CommitPlan } from './plan.js'
import { planRevert } from './revert.js'
import { Sender, type SourceForge } from './sender.js'
import { seeThrough, wantedIn, Writing } from './writing.js'
import { WrittenTarget } from './written-target.js'

type WriteBackIntent = IntentTo<'commit' | 'revert'>

/** What the rounds of one step share. `task` ends with the step. */
interface Step {
  task: Task
  services: Services
  sender: Sender
  intent: WriteBackIntent
  /** What the target of `images-from` has. */
  source?: LiveImages
}

/** `signal` ends with the step. */
export function planWriteBack(
  request: Request,
  intent: WriteBackIntent,
  services: Services & SourceForge,
  signal: AbortSignal,
): Plan {
  const known = new Set<string>()
  let source: LiveImages | undefined
  return {
    mayGrow: mayGrow(request),
    undoesFailed: intent.is === 'commit' && intent.rollbackOnFailure,
    async find(task) {
      // A selector is asked again at the end, and what it has gained gets a commit of its own.
      const refs = (await resolveTargets(task, request.selection)).filter((ref) => !known.has(keyOf(ref)))
      if (refs.length === 0) return []
      for (const ref of refs) known.add(keyOf(ref))
      if (intent.is === 'commit' && intent.imagesFrom)
        source ??= await imagesLiveIn(intent.imagesFrom, request, services)
      const sender = new Sender({ ...services, signal }, intent, task)
      const writeBack = new WriteBack({ task, services, sender, intent, source }, refs)
      return refs.map((ref) => ({ ref, goal: goalFor(ref, request), work: writeBack.work() }))
    },
  }
}

/** Writes once for all targets. Each then proves its commit, and takes its own part of it back. */
class WriteBack {
  readonly #targets = new Map<string, WrittenTarget>()
  readonly #results = new Map<string, Promise<Result>>()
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
      writing.sentFor(this.#sourcesOf(task.target)).flatMap(({ branch, commit, changes, pullRequest }) => {
        const landed = pullRequest ? merged.get(branch) : commit
        return landed ? { branch, commit: landed, proposed: commit, changes } : []
      })
    return {
      start: (task) => {
        const result = new Promise<Result>((resolve) =>
          task.onVerdict((it) => Promise.resolve(resolve(it.result))),
        )
        this.#results.set(keyOf(task.target), result)
        // No target ends before the writing does, except at the deadline, so the first one's task serves all.
        const writing = (this.#writing ??= this.#write(task, this.refs, this.#planner()))
        deploying = { task, writing }
        return this.#seeThrough(task, writing, merged)
      },
      undo: () => {
        const undone = deploying
        // The deadline may have come in the middle of a push.
        if (!undone || (undone.writing.hasEnded && deploys(undone).length === 0)) return undefined
        return {
          start: async (task) => {
            const ended = undone.writing.done.catch((error: unknown) => {
              if (error instanceof PushInDoubt) throw error
            })
            await during(
              task,
              pending('the push has ended', "Git's host to tell whether the push has landed"),
              ended,
            )
            return this.#revert(task, deploys(undone))
          },
        }
      },
    }
  }

  async #planner(): Promise<Planner> {
    const { task, intent, source } = this.step
    const targets = await Promise.all(
      this.refs.map((ref) => about({ ref }, WrittenTarget.read(task.beside(ref)))),
    )
    for (const target of targets) this.#targets.set(keyOf(target.ref), target)
    if (intent.is === 'revert') return plannerOfRollback(task, targets, intent)

    const preflight = async (ref: Ref): Promise<void> =>
      (await task.drivers.for(ref)).preflight?.(task.beside(ref), intent.sync)
    await Promise.all(this.refs.map((ref) => about({ ref }, preflight(ref))))
    const planner = plannerOfDeploy(task, targets, intent, source)
    return async (tips) => {
      const plan = await planner(tips)
      for (const { ref, all } of targets)
        if (wantedIn(plan, all).every(({ images }) => images.length === 0))
          task.warn(`${describe(ref)} uses none of the images, so it is only synced.`)
      return plan
    }
  }

  #sourcesOf(ref: Ref): GitSources[] {
    return this.#targets.get(keyOf(ref))?.all ?? []
  }

  #write(task: Task, refs: readonly Ref[], planner: Planner | Promise<Planner>, isRevert = false): Writing {
    const { intent, services, sender } = this.step
    const send = sender.sendFor(() => {
      const purpose = isRevert || intent.is === 'revert' ? 'revert' : 'deploy'
      const targets = refs.flatMap((ref) => this.#sourcesOf(ref).map(({ scope }) => `${keyOf(ref)} ${scope}`))
      const name = [purpose, ...refs.map((ref) => ref.name).sort()].join('-')
      return { name, identity: targets.sort().join() }
    })
    const deliverAll = async (onChange: (delivered: Delivered) => void): Promise<CommitPlan> => {
      const planning = sender.unlessUnsendable(await planner)
      const own = refs.flatMap((ref) => this.#targets.get(keyOf(ref))?.own ?? [])
      return deliver(task, services.git, unlessHeld(planning, own, intent.writeBack), send, onChange)
    }
    return new Writing((onChange) => this.#oneAtATime(deliverAll, onChange))
  }

  #seeThrough(task: Task, writing: Writing, landed: Map<Branch, string>): Promise<Outcome> {
    return seeThrough(task, this.step.intent, writing, () => this.#sourcesOf(task.target), landed)
  }

  async #revert(task: Task, deploys: readonly Deploy[]): Promise<Outcome> {
    const undoingsOf = (ref: Ref): Undoing[] =>
      deploys.flatMap((deploy) =>
        this.#sourcesOf(ref)
          .filter((it) => changesFor(it, deploy.changes).length > 0)
          .map((target) => ({ target, deploy })),
      )
    const placesOf = (ref: Ref): string[] =>
      undoingsOf(ref).flatMap(({ target, deploy }) =>
        changesFor(target, deploy.changes).flatMap((it) => (it.isGiven ? [] : it.places)),
      )
    if (undoingsOf(task.target).length === 0) return exempt('Nothing had been committed.')

    // A value that several targets share goes back only if it has failed in each.
    const own = new Set(placesOf(task.target))
    const sharers = this.refs.filter(
      (ref) => keyOf(ref) !== keyOf(task.target) && placesOf(ref).some((it) => own.has(it)),
    )
    const ending = abortable(
      Promise.all(sharers.map(async (ref) => this.#results.get(keyOf(ref)))),
      task.signal,
    )
    await during(
      task,
      pending('all that share its value have ended', 'the targets that share its value'),
      ending,
    )
    const results = await ending
    const failed = sharers.filter((_, index) => results[index] === 'failed' || results[index] === 'timed-out')

    const order = { ...task.origin, undoings: [task.target, ...failed].flatMap(undoingsOf) }
    const writing = this.#write(task, [task.target], (tips) => planRevert(this.step.task, order, tips), true)
    return this.#seeThrough(task, writing, new Map())
  }
}
