import { compact } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { hasStatus, tolerate } from '../../http/api-error.js'
import { KUSTOMIZATION } from '../../model/kinds.js'
import { describe, isTrue, keyOf, versionOf, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import { short } from '../../model/revisions.js'
import { fluxApplierOf, warnIfArgoApplies } from '../appliers.js'
import { awaiting, type Task } from '../task.js'
import { readChain, readDependencies } from './chain.js'
import { isAcknowledged } from './handshake.js'
import { awaitedDependencies, type Hold } from './hold.js'
import { Link } from './link.js'
import { neverAcknowledges } from './objects.js'
import { hasApplied, isChecking, isUnhealthy } from './phase.js'
import { readSettings } from './settings.js'
import { mayHaveMissed, missedSetting } from './stale-settings.js'

export interface Lag {
  awaited: string
  /** The target may be the cause, as of a health check that does not end, so it is judged meanwhile. */
  holdsOnlyGreen: boolean
}

interface Supplier {
  link: Link
  source: Link
  settings: KubeObject[]
  /** What was upstream of it when it was last read. */
  readAt?: string
  hold?: Hold
}

/**
 * The Kustomizations that apply the target's own spec, its sources or its settings, and those that apply theirs.
 * Until they are up to date, the target would be judged on what an earlier commit gave it.
 */
export class Suppliers {
  /** Furthest first. */
  readonly #all: Supplier[] = []
  readonly #seen = new Set<string>()

  private constructor(
    private readonly task: Task,
    private readonly target: Link,
  ) {}

  /** `others` are its sources and settings. */
  static async of(task: Task, target: Link, others: readonly KubeObject[]): Promise<Suppliers> {
    const suppliers = new Suppliers(task, target)
    // A child's spec has come from its parent already, and one that applies its own shows that in its generation.
    const owner = supplierOf(target.object)
    const isCurrent = task.isChild || (owner && keyOf(owner) === keyOf(target.ref))
    const supplied = isCurrent ? others : [target.object, ...others]
    if (task.request.withSource && task.request.wait !== 'none') await suppliers.#add(supplied)
    return suppliers
  }

  get isEmpty(): boolean {
    return this.#all.length === 0
  }

  /** Fetches their sources, waits until the target can be judged, and reads it anew. */
  async catchUp(beforeFetch: () => Promise<unknown>): Promise<void> {
    const { task } = this
    if (this.isEmpty) return
    const fetching = this.#all
      .filter(({ source }) => !neverAcknowledges(source.object))
      .map(({ link, source }) =>
        source.requestOnce(beforeFetch).catch((error: unknown) => {
          if (!hasStatus(error, 403)) throw error
          this.#doubt(link.ref, `without "patch", ${source.label} cannot be fetched`)
        }),
      )
    await Promise.all(fetching)
    await task.wakeup.until(async () => {
      const lag = await this.check()
      return !lag || lag.holdsOnlyGreen || awaiting(task, lag.awaited)
    })
    await this.target.feed.reread()
  }

  /** Undefined once all are up to date. Throws if one cannot be. */
  async check(): Promise<Lag | undefined> {
    const revisions = this.#all.map(({ source }) => source.object.status?.artifact?.revision).join()
    const lags: Lag[] = []
    for (const supplier of this.#all) {
      const lag = await this.#lagOf(supplier, `${revisions} ${lags.length}`)
      if (lag && !lag.holdsOnlyGreen) return lag
      if (lag) lags.push(lag)
    }
    return lags[0]
  }

  async #add(supplied: readonly KubeObject[]): Promise<void> {
    for (const object of supplied) warnIfArgoApplies(this.task, object)
    for (const ref of compact(supplied.map(supplierOf))) {
      if (this.#seen.has(keyOf(ref)) || matchesAny(this.task.request.ignoreResources, ref)) continue
      this.#seen.add(keyOf(ref))
      const supplier = await this.#open(ref).catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error
        return this.#doubt(ref, 'it or its source is out of reach')
      })
      if (!supplier) continue
      await this.#add([supplier.link.object, supplier.source.object, ...supplier.settings])
      this.#all.push(supplier)
    }
  }

  async #open(ref: Ref): Promise<Supplier | undefined> {
    const { task } = this
    const link = await Link.open(task, ref, true)
    if (!link.feed.current || link.object.metadata.deletionTimestamp) return undefined
    if (link.object.spec.suspend) return this.#doubt(ref, 'it is suspended')
    const [[source], settings] = await Promise.all([
      readChain(task, link.object),
      readSettings(task, link.object),
    ])
    if (!source || source.object.spec.suspend) return this.#doubt(ref, 'its source is suspended')
    return { link, source, settings }
  }

  async #lagOf(supplier: Supplier, upstream: string): Promise<Lag | undefined> {
    const { task } = this
    const { link, source } = supplier
    const state = `${upstream} ${link.object.metadata.generation}`
    if (supplier.readAt !== state && hasTried(supplier)) {
      supplier.readAt = state
      await this.#renew(supplier)
    }

    const revision = source.object.status?.artifact?.revision
    const fetch = source.phase(undefined)
    const isFetched = fetch.is === 'ready'
    const isTarget = keyOf(link.ref) === keyOf(task.target)
    const lagging = (work: string): Lag => ({
      awaited: `${link.label}${isTarget ? '' : ', which configures it,'} to ${work}`,
      holdsOnlyGreen: isTarget || (isFetched && isChecking(link.object, revision)),
    })
    if (isFetched && isDone(link, revision)) {
      const missed = !link.handshake && (await missedSetting(task, link, supplier.settings))
      return missed ? lagging(`read the changed ${missed}`) : undefined
    }
    const [behind, phase] = isFetched ? [link, link.phase(revision)] : [source, fetch]
    if (phase.is === 'held' && !isTarget) await this.#whileHeld(supplier, revision)
    const why = phase.is === 'ready' ? '' : ` (${behind.label}: ${phase.why})`
    if (phase.is !== 'failed' || isTarget || isUnhealthy(behind.object))
      return lagging(`apply ${short(revision)}${why}`)
    throw new Refusal(
      `${describe(task.target)} is configured by ${link.label}, which is not up to date${why}. To go on without it, add it to "ignore-resources".`,
    )
  }

  /** Flux looks at dependencies only every 30 s, so it is asked again as soon as they are ready. */
  async #whileHeld(supplier: Supplier, revision: string | undefined): Promise<void> {
    const { task } = this
    const { link } = supplier
    supplier.hold ??= {
      held: link,
      since: task.clock.now(),
      dependencies: await readDependencies(task, link),
    }
    const awaited = awaitedDependencies(task, { ...supplier.hold, revision })
    if (awaited.length === 0 && task.request.operation !== 'status')
      await link.nudgeOnce(`${revision} ${supplier.readAt}`).catch(tolerate(403))
  }

  /** One fetch starts all of them at once, so this one may have been built just before its spec or variables changed. */
  async #renew(supplier: Supplier): Promise<void> {
    const { task } = this
    const { link } = supplier
    await Promise.all([link.feed.reread(), supplier.source.feed.reread()])
    const known = supplier.settings.length
    supplier.settings = await readSettings(task, link.object)
    const hasLostOne = supplier.settings.length < known
    if (task.request.operation === 'status' || !(hasLostOne || mayHaveMissed(link.object, supplier.settings)))
      return
    const occasion = supplier.settings.map(versionOf).join()
    await link.requestOnce(() => Promise.resolve(), occasion).catch(tolerate(403))
  }

  #doubt(supplier: Ref, why: string): undefined {
    this.task.warn(`${describe(supplier)} configures a target, and may be behind Git: ${why}.`)
    return undefined
  }
}

function hasTried({ link, source }: Supplier): boolean {
  const revision = source.object.status?.artifact?.revision
  if (source.phase(undefined).is !== 'ready') return false
  return hasApplied(link.object, revision) || link.phase(revision).is === 'failed'
}

/** After a request, an earlier pass at this revision is not enough, nor is one that a dependency cut short. */
function isDone({ handshake, object }: Link, revision: string | undefined): boolean {
  if (!hasApplied(object, revision)) return false
  const hasGotThrough = isTrue(object, 'Ready') || isChecking(object, revision) || isUnhealthy(object)
  return !handshake || (isAcknowledged(handshake, object) && hasGotThrough)
}

function supplierOf(object: KubeObject): Ref | undefined {
  return fluxApplierOf(object, KUSTOMIZATION)
}
