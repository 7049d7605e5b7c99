import type { Check } from '../../verdict/check.js'
import type { Task } from '../../target/task.js'
import { withInputs } from './chain.js'
import { sourcesReady } from './gates/progress.js'
import { neverAcknowledges } from './objects.js'
import type { WatchedObject } from './watched-object.js'

/** Has a chain of sources fetch, each after its inputs. */
export class Sources {
  readonly all: WatchedObject[]
  #round = 0

  /** `onRefused` gets the error of a request, and throws if there is no going on without it. */
  constructor(
    private readonly task: Task,
    private readonly consumer: WatchedObject,
    private readonly chain: readonly WatchedObject[],
    private shouldFetch: (link: WatchedObject) => boolean,
    private readonly onRefused: (link: WatchedObject, error: unknown) => void,
  ) {
    this.all = withInputs(chain)
  }

  /** Its content can then change while its revision stays, which starts no consumer. */
  get isComposed(): boolean {
    return this.all.length > this.chain.length
  }

  check(): Check[] {
    const { task, consumer } = this
    const sources = this.all.map((link) => {
      const { ref, handshake, feed, label } = link
      const object = feed.current
      const isGenerated = link !== consumer && ref.kind === 'HelmChart'
      const isFetched = this.shouldFetch(link) && !(task.isChild && link.isSuspended)
      if (object || !isGenerated) link.requireActive(!isFetched)
      const isOwed =
        isFetched && !handshake && object && !neverAcknowledges(object) && !this.#isUnderWay(link)
      const send = (): Promise<void> =>
        (this.#round > 0 || handshake ? link.request() : link.requestOnce()).catch((error: unknown) => {
          this.onRefused(link, error)
          this.shouldFetch = () => false
        })
      return {
        ref,
        object,
        handshake,
        isGenerated,
        inputs: link.inputs.flatMap((input) => input.feed.current ?? []),
        fetch: isOwed ? { name: `fetch ${label} ${this.#round}`, send } : undefined,
        again: handshake && { name: `fetch ${label} again`, send, afterMs: 1_000, backoff: 2 },
      }
    })
    return sourcesReady({ target: consumer.object, sources })
  }

  /**
   * A HelmChart follows its source by itself. Asking it also wakes its release, which under the feature gate
   * CancelHealthCheckOnNewRevision fails an upgrade, so that waits until both have come to rest.
   */
  #isUnderWay(link: WatchedObject): boolean {
    const revisionOf = (it: WatchedObject | undefined): string | undefined =>
      it?.feed.current?.status?.artifact?.revision
    const given = revisionOf(link.inputs[0])
    if (link.ref.kind !== 'HelmChart' || this.consumer.ref.kind !== 'HelmRelease' || !given) return false
    return [link.phase(given), this.consumer.phase(revisionOf(link))].some(({ is }) => is === 'working')
  }

  readonly fetchAgain = (): Promise<void> => {
    this.#round++
    for (const link of this.all) link.handshake = undefined
    return Promise.resolve()
  }
}
