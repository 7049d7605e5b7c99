import { compact, uniq, uniqBy } from 'es-toolkit/array'
import { joinNames } from '../../base/text.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import { mayHaveHealth } from '../../health/rules/assess.js'
import type { Survey } from '../../health/survey.js'
import { awaitsHealth } from '../../model/goal.js'
import { imagesOf } from '../../model/images.js'
import { describe, identityOf, isTrue, keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { isSelected, matchesAny, requireMatches } from '../../model/patterns.js'
import { isChange, type Action, type ResourceReport, type Verdict } from '../../model/report.js'
import type { Expectation } from '../../model/revisions.js'
import type { Task } from '../../target/task.js'
import { followChildren } from '../../target/walk.js'
import { Written } from '../../verdict/written.js'
import { FLUX_DEPLOYER } from './deployer.js'
import { whyAllStay } from './fate.js'
import { HelmHooks } from './helm-hooks.js'
import {
  actionSince,
  fingerprintOf,
  fingerprintsOf,
  inventoryOf,
  placementOf,
  readOwned,
  WORKLOADS,
  type Fingerprints,
  type Owned,
} from './inventory.js'
import { Labelled } from './labelled.js'
import { isSuspended, newestRelease, progressOf, type FluxObject } from './objects.js'
import { NEVER_MADE, readPaused, readSkipped, readSurvivors, type Paused } from './passed-over.js'
import { hasTaken } from './phase.js'
import { SharedRequests, type WatchedObject } from './watched-object.js'

interface Destination {
  /** Undefined where it is out of reach. */
  cluster?: Cluster
  monitor: HealthMonitor
  written: Written
  workloads: Labelled
  hooks: HelmHooks
}

/** What a Kustomization or HelmRelease deploys: its rows, their health, and what changed during this run. */
export class Contents {
  /** The owner as this run first read it. */
  readonly first: FluxObject
  paused: Paused[] = []
  readonly #startedAt: number
  readonly #destinations = new Map<string, Destination>()
  #skipped = new Map<string, string>()
  #before: Fingerprints = new Map()
  #after?: Owned
  #survivors = new Set<string>()
  /** A child is first read after its parent's fetch has already started it. */
  #isLate = false

  constructor(
    private readonly task: Task,
    readonly owner: WatchedObject,
  ) {
    this.first = owner.object
    this.#startedAt = task.clock.now()
  }

  /** Follows the spec, which this very commit may change. */
  get place(): Destination {
    const { task } = this
    const { object } = this.owner
    const { cluster } = placementOf(task, object)
    const key = cluster ? `here, in ${object.spec.targetNamespace}` : 'elsewhere'
    const reader = cluster && clusterReader(cluster)
    const place = this.#destinations.get(key) ?? {
      cluster,
      monitor: new HealthMonitor(task, reader),
      written: new Written(task, reader, FLUX_DEPLOYER),
      workloads: new Labelled(task, cluster, object, WORKLOADS),
      hooks: new HelmHooks(task, cluster, object),
    }
    this.#destinations.set(key, place)
    return place
  }

  /** Must end before the source is asked to fetch: the rollout starts by itself, ahead of this run's own pass. */
  noteBefore(): Promise<void> {
    const shared = this.task.shared(SharedRequests)
    this.#isLate = shared.firstSentAt !== undefined || this.task.isChild
    const note = async (): Promise<void> => {
      if (this.first.kind === 'HelmRelease' && !inventoryOf(this.first)) await this.place.workloads.watch()
      const owned = await readOwned(this.place.cluster, this.first, this.refs, true)
      this.#before = fingerprintsOf(owned)
      this.task.publish({ previousImages: uniq(compact([...owned.values()]).flatMap(imagesOf)) })
    }
    const noting = note()
    shared.holdUntil(noting)
    return noting
  }

  get refs(): Ref[] {
    return (
      inventoryOf(this.owner.object) ??
      this.place.workloads.all.map((workload) => identityOf(refOf(workload)))
    )
  }

  /** What Flux has applied, of the resources that count. */
  get applied(): Ref[] {
    const paused = new Set(this.paused.map(({ ref }) => keyOf(ref)))
    return this.#counted(this.refs).filter((ref) => !paused.has(keyOf(ref)))
  }

  /** The workloads that Helm has touched so far. The others may still be an earlier release's broken ones. */
  get touched(): Ref[] {
    const wasUnderWay =
      isTrue(this.first, 'Reconciling') &&
      this.first.status?.lastAttemptedRevision === this.owner.object.status?.lastAttemptedRevision
    const isTouched = (workload: KubeObject): boolean =>
      this.#before.get(keyOf(refOf(workload))) !== fingerprintOf(workload)
    return this.place.workloads.all
      .filter((workload) => wasUnderWay || isTouched(workload))
      .map((workload) => identityOf(refOf(workload)))
  }

  /** After Flux has finished: reads everything anew, and what changed. `isFresh`: it has applied during this run. */
  async noteAfter(isFresh: boolean): Promise<void> {
    const { object } = this.owner
    if (object.kind === 'HelmRelease' && !inventoryOf(object)) await this.place.workloads.relist()
    requireMatches(this.task.goal.resources, this.refs)
    const rereading = this.place.monitor.reread()
    this.track(this.refs)
    const owned = readOwned(this.place.cluster, object, this.refs)
    const isStatus = this.task.settings.role === 'inspect'
    await Promise.all([
      isStatus || this.noteChanges(owned),
      this.noteSkipped(isFresh, owned),
      this.#notePaused(),
      rereading,
    ])
    this.track(this.refs)
    for (const ref of this.refs.filter((it) => this.#skipped.get(keyOf(it)) === NEVER_MADE))
      this.task.warn(`${describe(ref)} was not awaited: ${NEVER_MADE}.`)
  }

  async noteSkipped(isFresh: boolean, owned?: Promise<Owned>): Promise<void> {
    const { cluster } = this.place
    const { refs, owner } = this
    const now = await (owned ?? readOwned(cluster, owner.object, refs.filter(mayHaveHealth)))
    const isStatus = this.task.settings.role === 'inspect'
    const existed = (ref: Ref): boolean => isStatus || Boolean(this.#before.get(keyOf(ref)))
    const skips = cluster && owner.ref.kind === 'Kustomization'
    this.#skipped = skips
      ? await readSkipped(cluster, refs, { now, existed, isFresh })
      : new Map<string, string>()
  }

  async #notePaused(): Promise<void> {
    const { owner } = this
    const { cluster } = this.place
    if (!cluster || owner.ref.kind !== 'Kustomization') return
    const { resources, ignoreResources } = this.task.goal
    const paused = await readPaused(cluster, owner.object, [...this.refs, ...this.#departed])
    this.paused = paused.filter(({ ref }) => isSelected(resources, ref) && !matchesAny(ignoreResources, ref))
  }

  get #departed(): Ref[] {
    const now = new Set(this.refs.map(keyOf))
    return (inventoryOf(this.first) ?? []).filter((ref) => !now.has(keyOf(ref)))
  }

  #counted(refs: readonly Ref[]): Ref[] {
    return refs.filter((ref) => isSelected(this.task.goal.resources, ref) && !this.#skipped.has(keyOf(ref)))
  }

  track(refs: readonly Ref[]): void {
    const { goal, settings } = this.task
    const counted = awaitsHealth(goal) || settings.role === 'inspect' ? this.#counted(refs) : []
    this.place.monitor.keepOnly(counted)
    for (const ref of counted) this.place.monitor.track(ref)
  }

  followChildren(commits: Expectation[], refs = this.refs): Promise<Verdict>[] {
    const { task, owner } = this
    return followChildren(task, placementOf(task, owner.object), this.#counted(refs), {
      commits: [...commits, ...task.goal.commits],
    })
  }

  publish(survey: Survey, isApplied: boolean, revision: string | undefined): void {
    const { object } = this.owner
    const mayHaveMissed =
      this.#isLate && (hasTaken(this.first, revision) || isTrue(this.first, 'Reconciling'))
    const known = inventoryOf(this.first) && new Set(inventoryOf(this.first)?.map(keyOf))
    const refs = new Map([...this.refs, ...(isApplied ? [] : this.touched)].map((ref) => [keyOf(ref), ref]))
    const all: ResourceReport[] = [
      ...this.paused.map(({ ref, mark }) => skipped(ref, `Flux does not apply it: it has ${mark}`)),
      ...[...refs].map(([key, ref]) => {
        const why = this.#skipped.get(key)
        return why ? skipped(ref, why) : { ...ref, action: this.#actionOn(ref, known, mayHaveMissed) }
      }),
      ...this.place.hooks.all.map((hook): ResourceReport => ({
        ...hook,
        action: survey.of(hook)?.certain ? 'failed' : 'created',
      })),
      ...(isApplied ? this.#departed : []).map((ref) => this.#departedRow(ref)),
    ]
    const resources = uniqBy(all, keyOf)
      .filter((row) => isSelected(this.task.goal.resources, row))
      .map((row) => survey.fill(row))
    const isUnclear = resources.some(({ action }) => action === 'unknown') && this.#hasMoved()
    const changed =
      resources.some((row) => !row.hook && isChange(row)) ||
      isUnclear ||
      (isSuspended(this.first) && !isSuspended(object)) ||
      newestRelease(object)?.version !== newestRelease(this.first)?.version
    this.task.publish({ resources, changed, url: survey.url })
  }

  /** For the action column, also of a failed run as far as it can be told. */
  async noteChanges(owned?: Promise<Owned>): Promise<void> {
    const { owner } = this
    const { cluster } = this.place
    const [after, survivors = []] = await Promise.all([
      owned ?? readOwned(cluster, owner.object, this.refs),
      cluster && readSurvivors(cluster, this.#departed),
    ])
    this.#after = after
    this.#survivors = new Set(survivors.map(keyOf))
    if (survivors.length > 0)
      this.task.warn(
        `${owner.label} no longer tracks, and has left in place: ${joinNames(survivors.map(describe))}.`,
      )
  }

  #departedRow(ref: Ref): ResourceReport {
    if (whyAllStay(this.owner.object, 'prune'))
      return skipped(ref, 'no longer tracked, and spec.prune is off')
    return this.#survivors.has(keyOf(ref))
      ? skipped(ref, 'no longer tracked, and left in place')
      : { ...ref, action: 'pruned' }
  }

  #actionOn(ref: Ref, known: Set<string> | undefined, mayHaveMissed: boolean): Action {
    if (this.task.settings.role === 'inspect') return 'unchanged'
    const [before, after] = [this.#before.get(keyOf(ref)), this.#after?.get(keyOf(ref))]
    if (before === undefined && (after || (known && !known.has(keyOf(ref))) || !this.first.status?.inventory))
      return 'created'
    if (!before || !after) return this.#after && !this.#hasMoved() && !mayHaveMissed ? 'unchanged' : 'unknown'
    if (before !== fingerprintOf(after)) return 'configured'
    const { firstSentAt } = this.task.shared(SharedRequests)
    return mayHaveMissed ? actionSince(firstSentAt ?? this.#startedAt, after) : 'unchanged'
  }

  #hasMoved(): boolean {
    return progressOf(this.first) !== progressOf(this.owner.object)
  }
}

function skipped(ref: Ref, message: string): ResourceReport {
  return { ...ref, action: 'skipped', message }
}
