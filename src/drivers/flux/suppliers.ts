import { hasStatus, tolerate } from '../../clients/http/api-error.js'
import { RESOURCE_SET } from '../../model/kinds.js'
import { appliersOf } from '../../model/marks/owners.js'
import { keyOf, versionOf, type KubeObject, type Ref } from '../../model/objects.js'
import { findSuppliers, takeAsItIs, warnOfSupplier, type Supplier } from '../../target/suppliers.js'
import type { Task, Caller } from '../../target/task.js'
import { isOpen, type Check } from '../../verdict/check.js'
import type { Stage } from '../../verdict/prove.js'
import { activeObjects, readChain, readDependencies } from './chain.js'
import { hasGotThrough, setApplied, supplierApplied } from './gates/supplier.js'
import { neverAcknowledges } from './objects.js'
import { hasApplied } from './phase.js'
import { readSettings } from './settings.js'
import { Sources } from './sources.js'
import { mayHaveMissed, missedSetting } from './stale-settings.js'
import { SharedRequests, WatchedObject } from './watched-object.js'

export async function openSupplier(task: Task, ref: Ref): Promise<Supplier | undefined> {
  if (!(await task.cluster.find(ref))) return warnOfSupplier(task, ref, 'it is in another cluster')
  const supplier = await WatchedObject.open(task, ref, true)
  const { current } = supplier.feed
  if (!current || current.metadata.deletionTimestamp) return undefined
  if (supplier.isSuspended) return warnOfSupplier(task, ref, 'it is suspended')
  if (ref.kind === RESOURCE_SET.kind) return supplyingSet(supplier)
  const [chain, settings] = await Promise.all([readChain(task, current), readSettings(task, current)])
  const source = chain.at(-1)
  const sources = new Sources(
    task,
    supplier,
    chain,
    () => task.settings.role !== 'inspect',
    (link, error) => warnOfRefusal(task, ref, link, error),
  )
  if (!source || sources.all.some((it) => it.isSuspended))
    return warnOfSupplier(task, ref, 'its source is suspended')
  return new SupplyingKustomization(task, supplier, source, sources, settings)
}

function warnOfRefusal(task: Caller, supplier: Ref, source: WatchedObject, error: unknown): void {
  if (!hasStatus(error, 403)) throw error
  takeAsItIs(task, supplier, `without "patch", ${source.label} cannot be fetched`)
}

function supplyingSet(watched: WatchedObject): Supplier {
  let readAt: string | undefined
  return {
    configuration: [watched.object],
    get state() {
      return `${watched.object.metadata.generation} ${watched.phase().is}`
    },
    async isCurrent(upstream) {
      // The watch may have yet to show what has just been applied to it.
      if (readAt !== upstream) await watched.feed.reread()
      readAt = upstream
      return setApplied(watched.phase())
    },
  }
}

class SupplyingKustomization implements Supplier {
  #dependencies?: WatchedObject[]
  /** What was upstream of it when it was last read. */
  #readAt?: string

  constructor(
    private readonly task: Task,
    private readonly watched: WatchedObject,
    private readonly source: WatchedObject,
    private readonly sources: Sources,
    private settings: KubeObject[],
  ) {}

  get configuration(): KubeObject[] {
    return [
      this.watched.object,
      ...this.sources.all.flatMap(({ feed }) => feed.current ?? []),
      ...this.settings,
    ]
  }

  get state(): string {
    const { object, handshake } = this.watched
    return `${this.#revision} ${hasGotThrough(object, handshake, this.#revision)}`
  }

  async isCurrent(upstream: string): Promise<Check[]> {
    const { task, watched, source } = this
    const behind = source.inputs.length > 0 ? this.sources.check().filter(isOpen) : []
    if (behind.length > 0)
      return behind.map((it) => ({ ...it, awaited: `to get its source (${it.awaited})` }))
    await this.#renew(`${upstream} ${this.#revision} ${watched.object.metadata.generation}`)
    for (const it of [watched, source]) it.requireActive(true)
    if (watched.phase(this.#revision).is === 'held')
      this.#dependencies ??= await readDependencies(task, watched)
    const occasion = `nudge ${this.#readAt} ${this.#revision}`
    const seen = {
      held: watched.object,
      handshake: watched.handshake,
      revision: this.#revision,
      source: { label: source.label, phase: source.phase() },
      dependencies:
        this.#dependencies && watched.phase(this.#revision).is === 'held'
          ? activeObjects(this.#dependencies)
          : [],
      missed: watched.handshake
        ? undefined
        : await missedSetting(task, watched, watched.object, this.settings),
      isTarget: keyOf(watched.ref) === keyOf(task.target),
      nudge: {
        name: occasion,
        send: () => task.shared(SharedRequests).send(watched.ref, occasion).catch(tolerate(403)),
      },
    }
    return supplierApplied(seen)
  }

  get #revision(): string | undefined {
    return this.source.object.status?.artifact?.revision
  }

  async fetch(): Promise<void> {
    const { task, source, watched } = this
    if (task.settings.role === 'inspect' || neverAcknowledges(source.object) || source.inputs.length > 0)
      return
    await source.requestOnce().catch((error: unknown) => warnOfRefusal(task, watched.ref, source, error))
  }

  /** One fetch starts all consumers at once, so this one may have been built just before its spec or variables changed. */
  async #renew(state: string): Promise<void> {
    const { task, watched, source } = this
    const hasTried =
      hasApplied(watched.object, this.#revision) || watched.phase(this.#revision).is === 'failed'
    if (this.#readAt === state || source.phase().is !== 'ready' || !hasTried) return
    this.#readAt = state
    await Promise.all([watched.feed.reread(), source.feed.reread()])
    const known = this.settings.length
    this.settings = await readSettings(task, watched.object)
    const isStale =
      this.sources.isComposed || this.settings.length < known || mayHaveMissed(watched.object, this.settings)
    if (isStale && task.settings.role !== 'inspect')
      await watched
        .requestOnce([source.object.status?.artifact?.digest, ...this.settings.map(versionOf)].join())
        .catch(tolerate(403))
  }
}

/** `others` are the target's sources and settings. */
export function suppliersOf(
  task: Task,
  { object, ref }: WatchedObject,
  others: readonly KubeObject[],
): Promise<Stage[]> {
  // A child's spec has come from its parent already, and one that applies its own shows that in its generation.
  const isCurrent = task.isChild || appliersOf(object).some((it) => keyOf(it) === keyOf(ref))
  const isWanted = task.settings.withSource && task.goal.level !== 'none'
  return findSuppliers(task, !isWanted ? [] : isCurrent ? others : [object, ...others])
}
