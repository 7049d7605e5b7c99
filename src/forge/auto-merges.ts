import { messageOf } from '../base/errors.js'
import { short } from '../model/revisions.js'
import type { GitHub } from './client.js'
import { Merging, type PullAddress } from './merging.js'

/** The pull requests that a step is having merged. None may merge once the step has stopped watching it. */
export class AutoMerges {
  readonly #watched = new Set<PullAddress>()
  readonly #endings: Promise<string[]>[] = []

  constructor(
    private readonly github: GitHub,
    /** Keeps them where the post step finds them. */
    private readonly save: (pulls: PullAddress[]) => void,
  ) {}

  /** If `watch` throws, the pull request's auto-merge is turned off, unless `isOwn` says that it is another run's by now. */
  async during<T>(pull: PullAddress, watch: () => Promise<T>, isOwn: () => boolean): Promise<T> {
    this.save([...this.#watched.add(pull)])
    const watching = watch()
    const ending = watching.then(
      () => this.#forget(pull),
      () => (isOwn() ? this.turnOff(pull) : this.#forget(pull)),
    )
    this.#endings.push(ending)
    await ending
    return watching
  }

  /** Gives warnings. */
  async turnOff(pull: PullAddress): Promise<string[]> {
    try {
      const { mergeCommit } = await new Merging(this.github, pull).hold()
      this.#forget(pull)
      return mergeCommit
        ? [`${pull.url} was merged as the step ended, and ${short(mergeCommit)} is not proved.`]
        : []
    } catch (error) {
      return [
        `Auto-merge may still be on for ${pull.url}, which would then deploy unwatched: ${messageOf(error)}.`,
      ]
    }
  }

  /** For the end of the step, when every watch has been stopped. Gives warnings. */
  async ended(): Promise<string[]> {
    return (await Promise.all(this.#endings)).flat()
  }

  #forget(pull: PullAddress): string[] {
    this.#watched.delete(pull)
    this.save([...this.#watched])
    return []
  }
}
