import { compact, sortBy, uniq } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import { awaitsHealth } from '../../model/goal.js'
import { containersOf } from '../../model/images.js'
import { annotationOf, kindOf, versionOf, type KubeObject } from '../../model/objects.js'
import type { ContainerSpec, WarningEvent } from '../../model/pods.js'
import type { RelatedWatch, ResourceReader, Watcher } from '../resource-reader.js'
import { runsToCompletion } from '../rules/assess.js'
import type { Workload } from '../rules/workloads.js'
import { Lookups } from './lookups.js'
import { ScaleDowns } from './scale-downs.js'
import { Soak } from './soak.js'
import { newestPodsOf, troublesOf, usesReplicaSets, type Trouble } from './troubles.js'

export interface PodsSeen {
  troubles: Trouble[]
  /** False while something that was asked for has yet to answer. */
  isWhole: boolean
  /** What a soak that is due lacks. */
  soakNeeds?: string
}

const STORAGE_CLASS = { group: 'storage.k8s.io', kind: 'StorageClass', namespace: '' }

const LAST_LOOK: Trouble = {
  cause: 'soak',
  severity: 'soaking',
  summary: 'its pods are being read once more',
  pods: [],
  events: [],
}

/** Watches the pods of a target's workloads, and what else surrounds them. */
export class PodWatch {
  readonly #related = new Map<string, RelatedWatch>()
  readonly #relisting = new Map<RelatedWatch, Promise<void>>()
  /** By workload: the direct read that ends its soak. */
  readonly #lastLooks = new Map<string | undefined, { generation?: number; isDone: boolean }>()
  readonly #soak: Soak
  readonly #scaleDowns: ScaleDowns
  readonly #classes: Lookups<(KubeObject & { volumeBindingMode?: string }) | undefined>

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader,
  ) {
    const { goal, settings } = task
    this.#soak = new Soak(awaitsHealth(goal) && settings.role !== 'inspect' ? goal.soak : 0)
    this.#scaleDowns = new ScaleDowns(task, reader)
    this.#classes = new Lookups(task.wakeup)
  }

  /** Undefined until its pods are read. */
  look(workload: KubeObject, isHealthy: boolean, wantsEvents: boolean): PodsSeen | undefined {
    const kind = kindOf(workload)
    if (runsToCompletion(kind) && isHealthy) return { troubles: [], isWhole: true }
    const { namespace = '' } = workload.metadata
    const around = this.#around(namespace)
    if (!around.open(workload, 'pods', ...(usesReplicaSets(kind) ? (['replicasets'] as const) : [])))
      return undefined

    const containers = containersOf(workload.spec) as ContainerSpec[]
    const isSoaked = !runsToCompletion(kind) && this.#soak.covers(workload as Workload)
    // Only events tell of a liveness probe that is about to kill.
    const mayBeKilled = isSoaked && containers.some((it) => it.livenessProbe)
    const needsEvents = isHealthy ? mayBeKilled : wantsEvents
    const isWhole =
      !needsEvents || around.open(workload, 'events', ...(mayBeKilled ? (['kill events'] as const) : []))
    if (!isWhole && isHealthy) return undefined
    const needs = this.reader.needs(around.denied, namespace)
    if (needsEvents && around.denied.length > 0)
      this.task.warn(`With ${needs}, a failure would show its cause, and sooner.`)

    const present = troublesOf(workload, around, this.task.clock.now(), this.#soak).filter(
      ({ isTrace }) => !isTrace || !isHealthy,
    )
    const hasHealthyPods = isHealthy && newestPodsOf(workload, around).length > 0
    const troubles = this.#scaleDowns.troublesOf(workload as Workload, present, hasHealthyPods)
    if (!troubles) return undefined
    if (!isSoaked) return { troubles, isWhole }
    if (around.denied.some((it) => it === 'pods' || it === 'replicasets'))
      return { troubles, isWhole, soakNeeds: needs }
    const seemsOver = isHealthy && troubles.every(({ severity }) => severity === 'waiting')
    if (!seemsOver) this.#lastLooks.delete(workload.metadata.uid)
    const isLooking = seemsOver && !this.#hasLookedLast(workload, around)
    return isLooking ? { troubles: [LAST_LOOK], isWhole: false } : { troubles, isWhole }
  }

  /** Whether a claim is bound only once a pod uses it, and none does yet. Undefined until that is read. */
  awaitsConsumer(claim: KubeObject): boolean | undefined {
    const { storageClassName: name, volumeName } = (claim.spec ?? {}) as Record<string, string | undefined>
    if (!name || volumeName || annotationOf(claim, 'volume.kubernetes.io/selected-node')) return false
    const read = this.#classes.get(name, () =>
      this.reader.get({ ...STORAGE_CLASS, name }).catch(tolerate(403)),
    )
    if (!read) return undefined
    if (read.answer) return read.answer.volumeBindingMode === 'WaitForFirstConsumer'
    // Credentials for one namespace cannot read a class, but the claim's events say the same.
    const around = this.#around(claim.metadata.namespace ?? '')
    if (!around.open(claim, 'claim events')) return undefined
    return around.eventsAbout(claim).some(({ reason }) => reason === 'WaitForFirstConsumer')
  }

  /** Oldest first. Undefined until they are read. */
  warningsAbout(object: KubeObject): WarningEvent[] | undefined {
    const { namespace = '' } = object.metadata
    const around = this.#around(namespace)
    if (!around.open(object, 'events')) return undefined
    if (around.denied.includes('events'))
      this.task.warnIfRed(`With ${this.reader.needs(['events'], namespace)}, a failure would show its cause.`)
    // Their timestamps are whole seconds, and several come within one.
    return sortBy(around.eventsAbout(object), [versionOf])
  }

  async relist(namespaces = [...this.#related.keys()]): Promise<void> {
    const watches = compact(uniq(namespaces).map((namespace) => this.#related.get(namespace)))
    await Promise.all(watches.map((around) => this.#relist(around)))
  }

  /** A watch that lags may not show the new pods yet, or not their death. */
  #hasLookedLast({ metadata: { uid, generation } }: KubeObject, around: RelatedWatch): boolean {
    const known = this.#lastLooks.get(uid)
    if (known && known.generation === generation) return known.isDone
    const look = { generation, isDone: false }
    this.#lastLooks.set(uid, look)
    this.task.wakeup.background(this.#relist(around).then(() => (look.isDone = true)))
    return false
  }

  /** The workloads of one survey share a read. */
  #relist(around: RelatedWatch): Promise<void> {
    const begin = (): Promise<void> => (this.#relisting.delete(around), around.relist())
    const relisting = this.#relisting.get(around) ?? Promise.resolve().then(begin)
    this.#relisting.set(around, relisting)
    return relisting
  }

  #around(namespace: string): RelatedWatch {
    const around = this.#related.get(namespace) ?? this.reader.related(namespace, this.task.wakeup)
    this.#related.set(namespace, around)
    return around
  }
}
