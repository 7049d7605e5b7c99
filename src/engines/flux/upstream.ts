import { compact } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { hasStatus } from '../../http/api-error.js'
import { isOpen, type Check } from '../../verdict/check.js'
import type { Stage } from '../../verdict/prove.js'
import { isAccepted, matchRevision, refuseForeignCommit, revisionCheck } from '../../verdict/revision.js'
import type { Task } from '../task.js'
import { sourcesReady, type SourcesSeen } from './gates/progress.js'
import { neverAcknowledges, type FluxObject } from './objects.js'
import { comparisonOf, refuseUnprovable, wantedRevision } from './revisions.js'
import type { WatchedObject } from './watched-object.js'

/** The sources of one target: has them fetch in order, and says when they hold the wanted revision. */
export class Upstream {
  readonly wanted?: string
  #fetches = 0
  #lacking?: Check

  /** `links` ends with the target if that is itself a source. */
  constructor(
    private readonly task: Task,
    private readonly target: WatchedObject,
    readonly links: readonly WatchedObject[],
    private shouldFetch: (link: WatchedObject) => boolean,
  ) {
    this.wanted = wantedRevision(task)
    this.#observe()
    const external = links.find(({ ref }) => ref.kind === 'ExternalArtifact')
    if (external && !this.wanted)
      task.warn(
        `${external.label} takes no request, so it may be behind its own source. "revision" would prove a commit.`,
      )
    refuseUnprovable(this.wanted, [...this.objects, target.object])
  }

  get source(): FluxObject | undefined {
    return this.links[0]?.object
  }

  /** The artifact that the target must take. */
  get revision(): string | undefined {
    const nearest = this.links.at(-1)?.feed.current
    const isUnrecorded = nearest?.kind === 'ExternalArtifact' && this.target.ref.kind === 'HelmRelease'
    return isUnrecorded ? undefined : nearest?.status?.artifact?.revision
  }

  get objects(): FluxObject[] {
    return this.links.flatMap(({ feed }) => feed.current ?? [])
  }

  readonly hasRevision: Stage = async () => {
    const sources = sourcesReady(this.#observe())
    const lacking = this.#lacking && isOpen(this.#lacking) ? this.#lacking : undefined
    // Fetching again must not start the grace period anew.
    if (sources.some(isOpen))
      return [
        ...sources,
        ...(lacking ? [{ ...lacking, is: 'pending', isRetrying: true, ask: undefined } as const] : []),
      ]
    this.#lacking = await this.#checkRevision()
    return compact([...sources, this.#lacking])
  }

  #observe(): SourcesSeen {
    const { task, target } = this
    const sources = this.links.map((link) => {
      const { ref, handshake, feed } = link
      const object = feed.current
      const isGenerated = link !== target && ref.kind === 'HelmChart'
      const isFetched = this.shouldFetch(link) && !(task.isChild && object?.spec.suspend)
      if (object || !isGenerated) link.requireActive(!isFetched)
      const isOwed = isFetched && !handshake && object && !neverAcknowledges(object)
      const fetch = isOwed
        ? { name: `fetch ${link.label} ${this.#fetches}`, send: () => this.#fetch(link) }
        : undefined
      return { ref, object, handshake, fetch, isGenerated }
    })
    return { target: target.object, sources }
  }

  async #fetch(link: WatchedObject): Promise<void> {
    const { task } = this
    try {
      await (this.#fetches > 0 ? link.request() : link.requestOnce())
    } catch (error) {
      if (!hasStatus(error, 403) || task.request.operation !== 'wait') throw error
      if (!this.wanted && !task.isChild)
        throw new Refusal(
          `without "patch" on ${link.label} it cannot be fetched, so it may be old. Set "revision".`,
        )
      if (task.isChild) task.warn(`${link.label} could not be asked to fetch, so its last artifact counts.`)
      this.shouldFetch = () => false
    }
  }

  async #checkRevision(): Promise<Check | undefined> {
    const { task, links } = this
    const comparison = comparisonOf(task, this.wanted, this.objects)
    const [first] = links
    if (!comparison || !first) return undefined
    const { wanted, observed, repository } = comparison
    const match = await matchRevision(task, repository, wanted, observed)
    if (!isAccepted(match) && first.ref.kind === 'GitRepository')
      refuseForeignCommit(task.origin, wanted, repository)
    const fetchAgain = (): Promise<void> => {
      this.#fetches++
      for (const link of links) link.handshake = undefined
      return Promise.resolve()
    }
    return revisionCheck(match, {
      label: this.target.label,
      where: first.label,
      // A plain wait is for what others have yet to publish.
      arrival: task.request.operation === 'wait' && !task.isChild ? 'awaited' : 'due',
      fetch: first.handshake && fetchAgain,
    })
  }
}
