import { memoize } from 'es-toolkit/function'
import { abortable } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { PushInDoubt } from '../../clients/git/push.js'
import type { Branch } from '../../clients/git/repository.js'
import { Tips } from '../../edit/tips.js'
import { isImage } from '../../model/images.js'
import { describe, type Ref } from '../../model/objects.js'
import { isFailure, type Result } from '../../model/report.js'
import type { Task, UndoTerms, Work } from '../../target/task.js'
import { pending } from '../../verdict/check.js'
import { during, exempt, type Outcome } from '../../verdict/prove.js'
import { whyEachIsUnreachable } from '../selection/places.js'
import { changesFor, lastDeploy, type Undoing } from './deploys.js'
import type { Planner } from './plan.js'
import { planRevert } from './revert.js'
import { wantedIn, type Writing } from './writing.js'
import type { WrittenTarget } from './written-target.js'

/** What a round lends to its undo. `targets` are by their labels. */
interface Writer {
  targets: ReadonlyMap<string, WrittenTarget>
  write(task: Task, refs: readonly Ref[], planner: Planner): Writing
  seeThrough(task: Task, writing: Writing): Promise<Outcome>
}

/** One target's part in the round's commits. `merged` has those that a pull request brought to their branches. */
interface Part {
  ref: Ref
  writing: Writing
  merged: ReadonlyMap<Branch, string>
  result: Promise<Result>
}

/** Reverts a round's commits: for one target that has failed, or for the whole wave. */
export class RoundUndo {
  readonly #parts = new Map<string, Part>()
  #earlier?: Promise<(Undoing[] | Refusal)[]>
  #together?: Promise<Writing | undefined>

  constructor(
    private readonly stepTask: Task,
    private readonly writer: Writer,
  ) {}

  cover(task: Task, writing: Writing, merged: Part['merged']): void {
    const result = new Promise<Result>((resolve) =>
      task.onVerdict((it) => Promise.resolve(resolve(it.result))),
    )
    this.#parts.set(describe(task.target), { ref: task.target, writing, merged, result })
  }

  work(ref: Ref, terms: UndoTerms): Work | undefined {
    const part = this.#parts.get(describe(ref))
    // The deadline may have come in the middle of a push.
    const mayHaveCommit = part && (!part.writing.hasEnded || this.#ownUndoings(part).length > 0)
    if (!part || !(mayHaveCommit || terms.mayResume)) return undefined
    return {
      start: async (task) => {
        const ended = part.writing.done.catch((error: unknown) => {
          if (error instanceof PushInDoubt) throw error
        })
        await during(
          task,
          pending('the push has ended', "Git's host to tell whether the push has landed"),
          ended,
        )
        return this.#revert(task, part, terms)
      },
    }
  }

  async #revert(task: Task, part: Part, terms: UndoTerms): Promise<Outcome> {
    const parts = [...this.#parts.values()]
    const failures = await this.#whyUnreachable(terms.withWave)
    const tips = new Tips(task.renderer.tools.git)
    // Once, since the history soon has the reverts of the others.
    const earlier = await (this.#earlier ??= Promise.all(
      parts.map((it) => this.#earlierUndoings(it, terms, tips).catch(asRefusal)),
    ))
    const undoingsOf = (it: Part): Undoing[] => {
      const found = earlier[parts.indexOf(it)]
      const resumed = Array.isArray(found) ? found.filter(({ deploy }) => terms.resumes(deploy.runUrl)) : []
      return [...this.#ownUndoings(it), ...resumed]
    }
    const history = earlier[parts.indexOf(part)]
    if (history instanceof Refusal) throw history
    if (undoingsOf(part).length === 0) return exempt('Nothing had been committed.')
    const failure = failures[parts.indexOf(part)]
    if (failure) throw failure
    const write = (some: readonly Part[], named: readonly Part[]): Writing => {
      const order = { ...task.origin, undoings: some.flatMap(undoingsOf) }
      const refs = named.map(({ ref }) => ref)
      return this.writer.write(task, refs, (now) => planRevert(this.stepTask, order, now))
    }
    if (terms.withWave) {
      const due = parts.filter((it, index) => undoingsOf(it).length > 0 && !failures[index])
      this.#together ??= unlessFailed(write(due, due))
      const check = pending('the revert is drafted', 'the revert of its wave to be pushed')
      await during(task, check, abortable(this.#together, task.signal))
      const together = await this.#together
      if (together) return this.writer.seeThrough(task, together)
    }
    const others = await this.#sharersOf(task, part, undoingsOf, terms)
    return this.writer.seeThrough(task, write([part, ...others], [part]))
  }

  /** For each part. Asked anew for the wave's turn, since a place may have gone down or come back by then. */
  readonly #whyUnreachable: (withWave: boolean) => Promise<(Refusal | undefined)[]> = memoize(() =>
    whyEachIsUnreachable(
      this.stepTask,
      [...this.#parts.values()].map(({ ref }) => ref),
    ),
  )

  /** A value that several targets share goes back only if it is to go back in each. */
  async #sharersOf(
    task: Task,
    part: Part,
    undoingsOf: (part: Part) => Undoing[],
    { withWave }: UndoTerms,
  ): Promise<Part[]> {
    const placesOf = (it: Part): string[] =>
      undoingsOf(it).flatMap(({ target, deploy }) =>
        changesFor(target, deploy.changes).flatMap(({ isGiven, places }) => (isGiven ? [] : places)),
      )
    const own = new Set(placesOf(part))
    const sharers = [...this.#parts.values()].filter(
      (it) => it !== part && placesOf(it).some((at) => own.has(at)),
    )
    const ending = abortable(Promise.all(sharers.map(({ result }) => result)), task.signal)
    await during(
      task,
      pending('all that share its value have ended', 'the targets that share its value'),
      ending,
    )
    const results = await ending
    return sharers.filter((_, index) => withWave || isFailure(results[index] ?? 'unknown'))
  }

  #ownUndoings({ ref, writing, merged }: Part): Undoing[] {
    return (this.writer.targets.get(describe(ref))?.all ?? []).flatMap((target) =>
      writing.sentFor([target]).flatMap(({ branch, commit, changes, pullRequest }) => {
        const landed = pullRequest ? merged.get(branch) : commit
        return landed ? { target, deploy: { branch, commit: landed, proposed: commit, changes } } : []
      }),
    )
  }

  /** Where this run had nothing to commit: the commit with which an earlier run set the same images. */
  async #earlierUndoings(part: Part, { mayResume }: UndoTerms, tips: Tips): Promise<Undoing[]> {
    const target = this.writer.targets.get(describe(part.ref))
    const plan = await part.writing.done.catch(() => undefined)
    if (!mayResume || !target || !plan || part.writing.sentFor(target.all).length > 0) return []
    const wanted = wantedIn(plan, target.all).flatMap(({ images }) => images)
    const last = wanted.length > 0 ? await lastDeploy(target, tips) : []
    return last.filter(({ target, deploy }) => {
      const set = changesFor(target, deploy.changes).flatMap(({ to }) => to)
      return set.every((it) => wanted.some((image) => isImage(image, it)))
    })
  }
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  throw error
}

/** One target that cannot go back must not keep the others from it, so each then tries alone. */
async function unlessFailed(writing: Writing): Promise<Writing | undefined> {
  return writing.done.then(
    () => writing,
    (error: unknown) => (error instanceof PushInDoubt ? writing : undefined),
  )
}
