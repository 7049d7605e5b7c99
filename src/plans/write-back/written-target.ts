import { compact } from 'es-toolkit/array'
import { once } from 'es-toolkit/function'
import { Refusal } from '../../base/errors.js'
import { asMisnamed } from '../../clients/kube/missing.js'
import { describe, keyOf, type Ref } from '../../model/objects.js'
import type { GitSources } from '../../target/git-sources.js'
import { readController, type ControllerTarget, type Target } from '../../target/target.js'
import type { Caller, Task } from '../../target/task.js'
import { targetsBelow } from '../../target/walk.js'

/** One of a step's targets, with all below it whose images a commit may set. */
export class WrittenTarget {
  /** Those of its children's that a plan has looked at. */
  #ofChildren: GitSources[] = []

  /** `own` are its sources, or for a set those of its members. */
  private constructor(
    private readonly task: Task,
    private readonly target: ControllerTarget,
    readonly own: readonly GitSources[],
  ) {}

  static async read(task: Task): Promise<WrittenTarget> {
    const target = await readController(task).catch(async (error: unknown) => {
      throw await asMisnamed(task.cluster, task.target, error)
    })
    const all = [target, ...(await targetsBelow(task, target, 'member'))]
    const own = compact(await Promise.all(all.map((it) => it.gitSources())))
    if (own.length === 0 && task.settings.ifNoTargets === 'fail')
      throw new Refusal('it generates no Application.')
    return new WrittenTarget(task, target, own)
  }

  get ref(): Ref {
    return this.task.target
  }

  get all(): GitSources[] {
    return [...this.own, ...this.#ofChildren]
  }

  /** Its children's, at any depth. One that no commit can reach, or that cannot be read, is only warned of. */
  readonly ofChildren = once(async (): Promise<GitSources[]> => {
    const { task, target, own } = this
    const isOwn = ({ address }: Target): boolean => own.some(({ ref }) => keyOf(ref) === keyOf(address))
    const children = (await targetsBelow(task, target, 'member', 'child')).filter((it) => !isOwn(it))
    const reading = children.map((child) =>
      child.gitSources().catch((error: unknown) => warnOfUnsearched(task, child.address, error)),
    )
    return (this.#ofChildren = compact(await Promise.all(reading)))
  })
}

export function warnOfUnsearched({ warn }: Pick<Caller, 'warn'>, child: Ref, error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error
  warn(`The child ${describe(child)} was not searched for the image: ${error.message}`)
  return undefined
}
