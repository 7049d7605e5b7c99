import { uniqBy } from 'es-toolkit/array'
import { messageOf } from '../../base/errors.js'
import { refTo, resourcesOf, type Application } from '../../drivers/argo/application.js'
import { readChain, readDependencies } from '../../drivers/flux/chain.js'
import { inventoryOf, WORKLOADS as WORKLOAD_KINDS } from '../../drivers/flux/inventory.js'
import { hasInventory, type FluxObject } from '../../drivers/flux/objects.js'
import { WatchedObject } from '../../drivers/flux/watched-object.js'
import type { Task } from '../../target/task.js'
import { runsPods, usesReplicaSets } from '../../health/diagnosis/troubles.js'
import { mayHaveHealth } from '../../health/rules/assess.js'
import { tolerate } from '../../clients/http/api-error.js'
import { Cluster } from '../../clients/kube/cluster.js'
import { missing } from '../../clients/kube/missing.js'
import { APPLICATION, APPLICATION_SET, deploysOthers, familyOf, isKind } from '../../model/kinds.js'
import { keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import { examineApplication, noteUnseen } from './application.js'
import type { Checkup } from './checkup.js'
import { need, type Place } from './rights.js'
import { examineThroughServer } from './server.js'
import * as uses from './uses.js'
import type { Use } from './uses.js'

const READ = ['get', 'list']

/** Walks from a target to all that a deploy of it would touch in Kubernetes, and notes the rights that this takes. */
export class Walk {
  constructor(
    private readonly checkup: Checkup,
    private readonly task: Task,
    private readonly cluster = task.cluster,
    private readonly seen = new Set<string>(),
  ) {}

  need(wanted: Use[], verbs: string[], place: Place): Promise<void> {
    return need(this.checkup, this.cluster, wanted, verbs, place)
  }

  async follows(wanted: Use[], place: Place): Promise<void> {
    await this.need(wanted, READ, place)
    await this.need([uses.WATCHING], ['watch'], place)
  }

  /** Throws if it does not exist, or may not be read. */
  async target(ref: Ref): Promise<void> {
    const { cluster } = this
    if (this.#isOnServer(ref)) return examineThroughServer(this.checkup, this.task, ref, false, this.seen)
    await cluster.resource(ref)
    const family = familyOf(ref)
    if (family === 'workload') {
      await this.follows([uses.WORKLOADS], ref)
      await this.#causes(ref)
    } else {
      const { read, write, delete: remove } = family === 'argo' ? uses.ARGO : uses.FLUX
      await this.follows([read, write], ref)
      await this.need([write], ['patch'], ref)
      // Deleting a set's Applications is asked of each of them.
      if (!isKind(ref, APPLICATION_SET)) await this.need([remove], ['get', 'patch', 'delete'], ref)
    }
    const object = await cluster.get(ref)
    if (!object) throw await missing(cluster, ref)
    await this.#inside(object, false)
  }

  /** What something deploys. `health` is what reading them is good for. */
  async resources(refs: readonly Ref[], health: Use): Promise<void> {
    const { recursive, ignoreResources } = this.task.request
    const counted = refs.filter((ref) => !matchesAny(ignoreResources, ref))
    const kinds = uniqBy(
      counted.map((ref) => ({ ...ref, name: '' })),
      keyOf,
    )
    for (const { group, kind, namespace } of kinds.filter((it) => mayHaveHealth(it) && !deploysOthers(it))) {
      await this.follows([health], { group, kind, namespace })
      await this.#causes({ group, kind, namespace })
    }
    if (recursive) await Promise.all(counted.filter(deploysOthers).map((ref) => this.#child(ref)))
  }

  #isOnServer(ref: Ref): boolean {
    const { argoServer, cluster } = this.task
    return Boolean(argoServer) && familyOf(ref) === 'argo' && this.cluster.connection === cluster.connection
  }

  async #child(ref: Ref): Promise<void> {
    if (this.#isOnServer(ref)) return examineThroughServer(this.checkup, this.task, ref, true, this.seen)
    await this.follows([uses.CHILDREN], ref)
    await this.need([uses.REFRESHING], ['patch'], ref)
    const object = await this.cluster.get(ref).catch(tolerate(403))
    if (object) await this.#inside(object, true)
  }

  /** Reading Secrets is never suggested. */
  async #diffs(refs: readonly Ref[]): Promise<void> {
    for (const { group, kind, namespace } of uniqBy(refs, (ref) => keyOf({ ...ref, name: '' })))
      if (kind !== 'Secret') await this.need([uses.DIFFING], ['get'], { group, kind, namespace })
  }

  async #causes(workload: Place): Promise<void> {
    if (!runsPods(workload)) return
    const { namespace } = workload
    const pods = { group: '', kind: 'Pod', namespace }
    const replicaSets = usesReplicaSets(workload) ? [{ group: 'apps', kind: 'ReplicaSet', namespace }] : []
    for (const place of [pods, { group: '', kind: 'Event', namespace }, ...replicaSets]) {
      await this.need([uses.CAUSES], ['list'], place)
      await this.need([uses.WATCHING], ['watch'], place)
    }
    if (this.task.request.logs) await this.need([uses.LOGS], ['get'], { ...pods, subresource: 'log' })
  }

  async #inside(object: KubeObject, isChild: boolean): Promise<void> {
    const ref = refOf(object)
    const key = `${this.cluster.connection.api.server} ${keyOf(ref)} ${isChild}`
    if (this.seen.has(key) || familyOf(ref) === 'workload') return
    this.seen.add(key)
    for (const supplier of this.task.supplierKinds.flatMap((kind) =>
      isChild ? [] : (kind.applierOf(object) ?? []),
    ))
      if (supplier.namespace && !this.#isOnServer(supplier)) await this.follows([uses.SUPPLIERS], supplier)
    if (isKind(ref, APPLICATION_SET)) await this.#members(object, isChild)
    else if (isKind(ref, APPLICATION)) await this.#application(object as Application, isChild)
    else await this.#flux(object as FluxObject, isChild)
  }

  async #members({ metadata: { namespace = '', uid } }: KubeObject, isChild: boolean): Promise<void> {
    const scope = { ...APPLICATION, namespace }
    await this.need([uses.SELECTING], ['list'], scope)
    const all = (await this.cluster.list(scope, { metadataOnly: true }).catch(tolerate(403))) ?? []
    const own = all.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid))
    await Promise.all(
      own.map(refOf).map((ref) => (isChild ? this.#child(ref) : this.target(ref).catch(tolerate(403)))),
    )
  }

  async #application(app: Application, isChild: boolean): Promise<void> {
    const { checkup, task } = this
    examineApplication(checkup, app, isChild)
    const destination = task.clusterFor(app.spec.destination)
    const { server, name = server } = app.spec.destination
    const outOfReach = (why: string): void =>
      checkup.note(`Destination ${name}`, 'limited', `only Argo CD's own health counts. ${why}`)
    if (!destination) return outOfReach('The kubeconfig has no context for it.')
    const hooks = app.status?.operationState?.syncResult?.resources?.filter(({ hookType }) => hookType) ?? []
    const there = new Walk(checkup, task, destination, this.seen)
    await Promise.all([
      there.resources([...resourcesOf(app), ...hooks].map(refTo), uses.HEALTH),
      there.#diffs(isChild ? [] : resourcesOf(app).map(refTo)),
    ]).catch((error: unknown) => {
      if (destination.connection === this.cluster.connection) throw error
      outOfReach(messageOf(error))
    })
  }

  async #flux(object: FluxObject, isChild: boolean): Promise<void> {
    const { checkup, task } = this
    const { spec, metadata, kind } = object
    const { read, write } = uses.FLUX
    const sources = await this.#asked((it) => readChain(it, object))
    const dependencies = await this.#asked(async (it) =>
      readDependencies(it, await WatchedObject.open(it, refOf(object))),
    )
    for (const ref of [...sources, ...dependencies])
      await this.follows(isChild ? [uses.CHILDREN] : [read, write], ref)
    for (const ref of task.request.withSource && !isChild ? sources : [])
      await this.need([write], ['patch'], ref)
    if (!hasInventory(object)) return

    const repository = isChild ? undefined : sources.findLast((ref) => ref.kind === 'GitRepository')
    const url = repository && (await this.cluster.get<FluxObject>(repository).catch(tolerate(403)))?.spec.url
    if (url) checkup.repositories.add(url)
    checkup.programs.add('git').add(kind === 'HelmRelease' ? 'helm' : 'flux')
    const inventory = inventoryOf(object)
    if (!inventory && kind === 'Kustomization') noteUnseen(checkup, object, 'Flux has not applied it yet')
    const namespace = spec.targetNamespace ?? metadata.namespace ?? ''
    const labelled =
      kind === 'HelmRelease' ? WORKLOAD_KINDS.map((it) => ({ ...it, namespace, name: '' })) : []
    const isCheckedByFlux = Boolean(spec.wait ?? spec.healthChecks?.length)
    if (spec.kubeConfig) return
    await this.#diffs(isChild ? [] : (inventory ?? []))
    await this.resources(inventory ?? labelled, isCheckedByFlux ? uses.HEALTH : uses.PROOF)
  }

  /** The objects that one of the engine's own walks asks for, up to the first that may not be read. */
  async #asked(walk: (task: Task) => Promise<unknown>): Promise<Ref[]> {
    const cluster = new Unwatched(this.cluster.connection, this.cluster.signal)
    await walk({ ...this.task, cluster }).catch(tolerate(403))
    return cluster.asked
  }
}

/** Reads once where it is asked to watch. */
class Unwatched extends Cluster {
  readonly asked: Ref[] = []

  override watch(ref: Ref): Promise<KubeObject | undefined> {
    this.asked.push(ref)
    return this.get(ref)
  }
}
