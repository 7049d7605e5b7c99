import type { Clock } from '../../../base/clock.js'
import type { Wakeup } from '../../../base/wakeup.js'
import { newestPodsOf, usesReplicaSets } from '../../../health/diagnosis/troubles.js'
import type { Neighbours, RelatedWatch } from '../../../health/resource-reader.js'
import { assess } from '../../../health/rules/assess.js'
import { isTrue, keyOf, kindOf, refOf, versionOf, type KubeObject, type Ref } from '../../../model/objects.js'
import type { Pod, WarningEvent } from '../../../model/pods.js'
import { refTo } from '../application.js'
import { isMereLink, linkFor, membersOf } from './members.js'
import { isDue, TREE_LAG_MS, type Depth, type Tree, type TreeWatch } from './tree.js'

interface Reader {
  get(ref: Ref): Promise<KubeObject | undefined>
  warningsAbout(object: KubeObject): Promise<WarningEvent[]>
}

/** A workload, and what it owns. */
interface Family {
  workload: KubeObject
  members: Map<string | undefined, KubeObject>
  warnings: Map<string | undefined, WarningEvent[]>
  wanted: Set<Neighbours>
  answered: Set<Neighbours>
  shortSince?: number
}

/** The ReplicaSets, pods and events of workloads: found in the tree, and read one by one. */
export class RelatedInTree implements RelatedWatch {
  readonly #families = new Map<string, Family>()

  constructor(
    private readonly tree: TreeWatch,
    private readonly reader: Reader,
    private readonly wakeup: Wakeup,
    private readonly clock: Clock,
  ) {
    tree.follow(
      async (now, depth) =>
        (await Promise.all([...this.#families.values()].map((it) => this.#update(it, now, depth)))).includes(
          true,
        ),
      (error) => wakeup.background(Promise.reject(error as Error)),
    )
  }

  get denied(): Neighbours[] {
    const isHidden = ({ shortSince = Infinity }: Family): boolean =>
      this.clock.now() >= shortSince + TREE_LAG_MS
    return [...this.#families.values()].some(isHidden) ? ['pods'] : []
  }

  open(workload: KubeObject, ...wanted: Neighbours[]): boolean {
    const family = this.#familyOf(workload)
    if (!wanted.every((it) => family.wanted.has(it))) {
      for (const it of wanted) family.wanted.add(it)
      this.wakeup.background(this.tree.catchUp('changed'))
    }
    return wanted.every((it) => family.answered.has(it)) && this.#hasItsPods(family)
  }

  async relist(): Promise<void> {
    await this.tree.catchUp('all')
  }

  podsOf(owner: KubeObject): Pod[] {
    return this.#ownedBy(owner, 'Pod') as Pod[]
  }

  replicaSetsOf(owner: KubeObject): KubeObject[] {
    return this.#ownedBy(owner, 'ReplicaSet')
  }

  eventsAbout({ metadata }: KubeObject): WarningEvent[] {
    const events = [...this.#families.values()].flatMap(({ warnings }) => warnings.get(metadata.uid) ?? [])
    return events.sort((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? ''))
  }

  #ownedBy(owner: KubeObject, kind: string): KubeObject[] {
    return [...this.#families.values()]
      .flatMap(({ members }) => [...members.values()])
      .filter(
        (it) =>
          it.kind === kind && it.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid),
      )
  }

  #familyOf(workload: KubeObject): Family {
    const key = keyOf(refOf(workload))
    const known = this.#families.get(key)
    const family: Family =
      known && known.workload.metadata.uid === workload.metadata.uid
        ? Object.assign(known, { workload })
        : { workload, members: new Map(), warnings: new Map(), wanted: new Set(), answered: new Set() }
    this.#families.set(key, family)
    return family
  }

  /** A live read of a workload can be ahead of the tree. Its pods must not pass for fine because they are unknown. */
  #hasItsPods(family: Family): boolean {
    const ready = newestPodsOf(family.workload, this).filter((pod) => isTrue(pod, 'Ready'))
    if (ready.length >= readyPodsClaimedBy(family.workload)) {
      family.shortSince = undefined
      return true
    }
    if (family.shortSince === undefined) this.wakeup.background(this.tree.catchUp('unsettled'))
    family.shortSince ??= this.clock.now()
    return this.wakeup.reached(family.shortSince + TREE_LAG_MS)
  }

  async #update(family: Family, tree: Tree, depth: Depth): Promise<boolean> {
    const { workload, members: before } = family
    const wanted = new Set(family.wanted)
    const read = await Promise.all(
      membersOf(workload, tree).map(async (node) => {
        if (isMereLink(node, workload, depth)) return linkFor(node, workload)
        const known = before.get(node.uid)
        return isDue(node, known, depth) ? this.reader.get(refTo(node)) : known
      }),
    )
    const members = read.filter((it) => it !== undefined)
    const hasChanged =
      members.length !== before.size ||
      members.some((it) => versionOf(it) !== versionOf(before.get(it.metadata.uid)))
    const stateOfEvents = (): string => JSON.stringify([...family.warnings.values()])
    const earlier = stateOfEvents()
    // Pods first: a failed hook may be deleted at any moment, and its log with it.
    family.members = new Map(members.map((it) => [it.metadata.uid, it]))
    this.wakeup.ring()
    const events = [...wanted].find((it) => it.endsWith('events'))
    if (events && (hasChanged || depth !== 'changed' || !family.answered.has(events)))
      family.warnings = await this.#warningsAbout([workload, ...members].filter(mayHaveWarnings))
    family.answered = wanted
    this.wakeup.ring()
    return hasChanged || stateOfEvents() !== earlier
  }

  async #warningsAbout(objects: KubeObject[]): Promise<Family['warnings']> {
    return new Map(
      await Promise.all(
        objects.map(async (it) => [it.metadata.uid, await this.reader.warningsAbout(it)] as const),
      ),
    )
  }
}

/** To read one object's events, the cluster goes through all of its namespace's. */
function mayHaveWarnings(object: KubeObject): boolean {
  if (usesReplicaSets(kindOf(object))) return false
  if (object.kind === 'ReplicaSet') return isTrue(object, 'ReplicaFailure')
  // A pod stays Ready while its liveness probe fails.
  const isProbed = object.kind === 'Pod' && (object as Pod).spec?.containers.some((it) => it.livenessProbe)
  return Boolean(isProbed) || assess(object)?.status !== 'healthy'
}

function readyPodsClaimedBy(workload: KubeObject): number {
  if (assess(workload)?.status !== 'healthy') return 0
  const status = (workload.status ?? {}) as Record<string, number | undefined>
  return Math.min(
    status.readyReplicas ?? status.numberReady ?? 0,
    status.updatedReplicas ?? status.updatedNumberScheduled ?? 0,
  )
}
