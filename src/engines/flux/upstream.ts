import { Refusal } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { hasStatus } from '../../http/api-error.js'
import { conditionOf, isTrue } from '../../model/objects.js'
import { short } from '../../model/revisions.js'
import { foreignCommitMessage, matchRevision, overtakenMessage, unprovenMessage } from '../revision-match.js'
import type { Task } from '../task.js'
import { followsTemplate } from './chain.js'
import type { Link } from './link.js'
import { neverAcknowledges, type FluxObject } from './objects.js'
import { comparisonOf, refuseUnprovable, wantedRevision } from './revisions.js'

/** A host may serve a push a moment after it accepted it. */
const REFETCH_MS = 10_000

/** The sources of one target: fetches them in order, and says when they hold the wanted revision. */
export class Upstream {
  readonly wanted?: string
  readonly #lasting: Lasting
  #fetchedAt = 0
  #fetchAgain = false

  /** `links` ends with the target if that is itself a source. `beforeFetch` is awaited ahead of the first write. */
  constructor(
    private readonly task: Task,
    private readonly target: Link,
    readonly links: readonly Link[],
    private shouldFetch: (link: Link) => boolean,
    private readonly beforeFetch: () => Promise<unknown> = () => Promise.resolve(),
  ) {
    this.wanted = wantedRevision(task)
    this.#lasting = new Lasting(task.wakeup, task.clock)
    for (const link of links) if (link.feed.current) link.requireActive(!shouldFetch(link) || task.isChild)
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

  /** What is still awaited, if anything. Throws once a source has failed for certain. */
  async check(): Promise<string | undefined> {
    let revision: string | undefined
    for (const link of this.links) {
      const awaited = await this.#checkLink(link, revision)
      if (awaited) return awaited
      revision = link.object.status?.artifact?.revision
    }
    return this.#checkRevision()
  }

  async #checkLink(link: Link, revision: string | undefined): Promise<string | undefined> {
    const { target, task } = this
    if (
      link !== target &&
      link.ref.kind === 'HelmChart' &&
      !followsTemplate(link.feed.current, target.object)
    ) {
      if (isTrue(target.object, 'Stalled'))
        throw new Refusal(conditionOf(target.object, 'Stalled')?.message ?? 'it is stalled.')
      return `helm-controller to bring ${link.label} up to date`
    }
    const isFetched = this.shouldFetch(link) && !(task.isChild && link.object.spec.suspend)
    link.requireActive(!isFetched)
    if (
      neverAcknowledges(link.object) &&
      (link.ref.kind !== 'ExternalArtifact' || !link.object.status?.artifact)
    ) {
      return link.ref.kind === 'ExternalArtifact' ? `${link.label} to have an artifact` : undefined
    }
    if (link.object.spec.suspend) return undefined
    if (isFetched && !link.handshake && !neverAcknowledges(link.object)) await this.#fetch(link)

    const phase = link.phase(revision)
    if (phase.is === 'failed') throw new Refusal(`${link.label}: ${phase.why}`)
    return phase.is === 'ready' ? undefined : `${link.label} (${phase.why})`
  }

  async #fetch(link: Link): Promise<void> {
    const { task } = this
    try {
      await (this.#fetchAgain ? link.request() : link.requestOnce(this.beforeFetch))
      this.#fetchedAt = task.clock.now()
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

  async #checkRevision(): Promise<string | undefined> {
    const { task, links, target } = this
    const comparison = comparisonOf(task, this.wanted, this.objects)
    if (!comparison) return undefined
    const { wanted, observed, repository } = comparison
    const match = await matchRevision(task, repository, wanted, observed)
    if (match.is === 'contained')
      task.warn(
        `${target.label}: its source is at the later commit ${short(observed)}, which contains ${short(wanted)}.`,
      )
    if (match.is === 'same' || match.is === 'contained') return undefined
    if (match.is === 'overtaken') throw new Refusal(overtakenMessage(wanted, observed))
    const foreign = this.source?.kind === 'GitRepository' && foreignCommitMessage(task, wanted, repository)
    if (foreign) throw new Refusal(foreign)

    const [first] = links
    const isFresh = first?.handshake !== undefined
    // A plain wait is for what others have yet to publish.
    const mustBeThere = task.request.operation !== 'wait' || task.isChild
    const isDue = this.#lasting.hasLasted(
      'elsewhere',
      true,
      task.request.operation === 'status' ? 0 : task.request.grace,
    )
    if (match.is === 'unproven' && (isFresh ? mustBeThere || isDue : mustBeThere && isDue)) {
      throw new Refusal(unprovenMessage(wanted, observed, match.why), 'unknown')
    }
    const lacking = `${first?.label} is at ${short(observed)}, and does not have ${short(wanted)}`
    if (mustBeThere && isDue) throw new Refusal(`${lacking}. Was that published where it looks?`)
    if (mustBeThere && isFresh && task.wakeup.reached(this.#fetchedAt + REFETCH_MS)) {
      this.#fetchAgain = true
      for (const link of links) link.handshake = undefined
      task.wakeup.ring()
    }
    return `the revision (${lacking})`
  }
}
