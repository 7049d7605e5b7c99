import { once } from 'es-toolkit/function'
import type { LimitFunction } from 'p-limit'
import type { Branch } from '../../clients/git/repository.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import type { IntentTo } from '../../model/request.js'
import type { Services } from '../../run/run.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task, Work } from '../../target/task.js'
import { whyEachIsUnreachable } from '../selection/places.js'
import { deliver, type Delivered } from './delivery.js'
import { unlessHeld } from './holds.js'
import type { LiveImages } from './live-images.js'
import { about, type CommitPlan, type Planner } from './plan.js'
import { plannerOfDeploy, plannerOfRollback } from './planners.js'
import { RoundUndo } from './round-undo.js'
import type { Sender } from './sender.js'
import type { WavePlanner } from './waves.js'
import { seeThrough, wantedIn, Writing } from './writing.js'
import { WrittenTarget } from './written-target.js'

export type WriteBackIntent = IntentTo<'commit' | 'revert'>

/** What the rounds of one step share. `task` ends with the step. */
interface Step {
  task: Task
  services: Services
  sender: Sender
  intent: WriteBackIntent
  /** What the target of `images-from` has. */
  source?: LiveImages
  /** So that the step's own commits do not race each other. */
  oneAtATime: LimitFunction
}

/** Writes once for the targets of one wave. Each then proves its commit, and can take its own part of it back. */
export class Round {
  readonly #targets = new Map<string, WrittenTarget>()
  readonly #undo: RoundUndo
  #writing?: Writing

  constructor(
    private readonly step: Step,
    private readonly refs: readonly Ref[],
    private readonly ofWave?: WavePlanner,
  ) {
    this.#undo = new RoundUndo(step.task, {
      targets: this.#targets,
      write: (task, own, planner) => this.#write(task, own, planner, true),
      seeThrough: (task, writing) =>
        seeThrough(task, step.intent, writing, () => this.#sourcesOf(task.target), new Map()),
    })
  }

  work(): Work {
    const merged = new Map<Branch, string>()
    let ref: Ref | undefined
    return {
      start: async (task) => {
        const failure = (await this.#failures())[
          this.refs.findIndex(({ place }) => place === task.target.place)
        ]
        if (failure) throw failure
        // No target ends before the writing does, except at the deadline, so the first one's task serves all.
        const writing = (this.#writing ??= this.#write(task, this.refs, this.#planner()))
        ref = task.target
        this.#undo.cover(task, writing, merged)
        return seeThrough(task, this.step.intent, writing, () => this.#sourcesOf(task.target), merged)
      },
      undo: (terms) => ref && this.#undo.work(ref, terms),
    }
  }

  readonly #failures = once(() => whyEachIsUnreachable(this.step.task, this.refs))

  async #planner(): Promise<Planner> {
    const { task, intent, source } = this.step
    const failures = await this.#failures()
    const refs = this.refs.filter((_, index) => !failures[index])
    const targets = await Promise.all(refs.map((ref) => about({ ref }, WrittenTarget.read(task.beside(ref)))))
    for (const target of targets) this.#targets.set(describe(target.ref), target)
    this.step.services.git.anticipate(targets.flatMap(({ own }) => own).flatMap(({ homes }) => homes))
    if (intent.is === 'revert') return plannerOfRollback(task, targets, intent)

    const preflight = async (ref: Ref): Promise<void> =>
      (await task.drivers.for(ref)).preflight?.(task.beside(ref), intent.sync)
    await Promise.all(refs.map((ref) => about({ ref }, preflight(ref))))
    const planner = this.ofWave?.(targets) ?? plannerOfDeploy(task, targets, intent, source)
    return async (tips) => {
      const plan = await planner(tips)
      for (const { ref, all } of intent.sync.onlyChanged ? [] : targets)
        if (wantedIn(plan, all).every(({ images }) => images.length === 0))
          task.warn(`${describe(ref)} uses none of the images, so it is only synced.`)
      return plan
    }
  }

  #sourcesOf(ref: Ref): GitSources[] {
    return this.#targets.get(describe(ref))?.all ?? []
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
      const own = refs.flatMap((ref) => this.#targets.get(describe(ref))?.own ?? [])
      return deliver(task, services.git, unlessHeld(planning, own, intent.writeBack), send, onChange)
    }
    return new Writing((onChange) => this.step.oneAtATime(deliverAll, onChange))
  }
}
