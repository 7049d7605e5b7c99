import { compact } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { hasStatus } from '../../clients/http/api-error.js'
import { short } from '../../model/revisions.js'
import type { Task } from '../../target/task.js'
import { isOpen, proved, type Check } from '../../verdict/check.js'
import type { Stage } from '../../verdict/prove.js'
import { isAccepted, matchRevision, refuseForeignCommit, revisionCheck } from '../../verdict/revision.js'
import type { FluxObject } from './objects.js'
import { comparisonOf, refuseUnprovable, wantedRevision } from './revisions.js'
import { Sources } from './sources.js'
import type { WatchedObject } from './watched-object.js'

/** The sources of one target: has them fetch in order, and says when they hold the wanted revision. */
export class Upstream {
  readonly wanted?: string
  readonly sources: Sources
  #lacking?: Check

  /** `links` ends with the target if that is itself a source. */
  constructor(
    private readonly task: Task,
    private readonly target: WatchedObject,
    readonly links: readonly WatchedObject[],
    shouldFetch: (link: WatchedObject) => boolean,
  ) {
    this.wanted = wantedRevision(task)
    this.sources = new Sources(task, target, links, shouldFetch, (link, error) => this.#refused(link, error))
    this.sources.check()
    const external = this.sources.all.find(
      (it) => it.ref.kind === 'ExternalArtifact' && it.inputs.length === 0,
    )
    if (external && !this.wanted)
      task.warn(
        `${external.label} takes no request, and what produces it is of another kind or cannot be read, so it may be behind. "revision" would prove a commit.`,
      )
    refuseUnprovable(this.wanted, [...this.objects, target.object])
  }

  get source(): FluxObject | undefined {
    return this.links[0]?.object
  }

  /** The artifact that the target must take. */
  get revision(): string | undefined {
    const nearest = this.links.at(-1)?.feed.current
    const { kind, status } = this.target.object
    const isUnrecorded =
      nearest?.kind === 'ExternalArtifact' && kind === 'HelmRelease' && !status?.lastAttemptedRevisionDigest
    return isUnrecorded ? undefined : nearest?.status?.artifact?.revision
  }

  get objects(): FluxObject[] {
    return this.links.flatMap(({ feed }) => feed.current ?? [])
  }

  readonly hasRevision: Stage = async () => {
    const sources = this.sources.check()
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

  reread(): Promise<unknown> {
    return Promise.all([this.target, ...this.sources.all].map(({ feed }) => feed.reread()))
  }

  /** All that Git may have configured. */
  get configuration(): FluxObject[] {
    return this.sources.all.flatMap(({ feed }) => feed.current ?? [])
  }

  #refused(link: WatchedObject, error: unknown): void {
    const { task } = this
    if (!hasStatus(error, 403) || task.settings.role !== 'await') throw error
    if (!this.wanted && !task.isChild)
      throw new Refusal(
        `without "patch" on ${link.label} it cannot be fetched, so it may be old. Set "revision".`,
      )
    if (task.isChild) task.warn(`${link.label} could not be asked to fetch, so its last artifact counts.`)
  }

  async #checkRevision(): Promise<Check | undefined> {
    const { task, links } = this
    const comparison = comparisonOf(task, this.wanted, this.objects)
    const [first] = links
    if (!first) return undefined
    if (!comparison)
      return this.wanted
        ? proved(`${first.label} has ${short(this.wanted)}`, { proves: ['revision'], isUnlisted: true })
        : undefined
    const { wanted, observed, repository } = comparison
    const match = await matchRevision(task, repository, wanted, observed)
    if (!isAccepted(match) && first.ref.kind === 'GitRepository')
      refuseForeignCommit(task.origin, wanted, repository)
    return revisionCheck(match, {
      label: this.target.label,
      where: first.label,
      // A plain wait is for what others have yet to publish.
      arrival: task.settings.role === 'await' && !task.isChild ? 'awaited' : 'due',
      fetch: first.handshake && this.sources.fetchAgain,
    })
  }
}
