import { tolerate } from '../../clients/http/api-error.js'
import { Cluster } from '../../clients/kube/cluster.js'
import { refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { ClusterNeeds, noteUnseen, type Needs } from '../../target/needs.js'
import type { Task, Reach } from '../../target/task.js'
import { CHILDREN, FLUX, HEALTH, PROOF } from '../../target/uses.js'
import { readChain, readDependencies } from './chain.js'
import type { Wait } from '../../verdict/prove.js'
import { inventoryOf, placementOf, WORKLOADS } from './inventory.js'
import { hasInventory, type FluxObject } from './objects.js'
import { WatchedObject } from './watched-object.js'

export function needsToReach(
  task: Reach & Wait,
  needs: Needs,
  as: 'target' | 'child' | 'supplier',
): Promise<void> {
  return new ClusterNeeds(needs, task).toReach(task.target, as, FLUX)
}

export async function needsOf(task: Task, object: FluxObject, needs: Needs, isChild: boolean): Promise<void> {
  const { spec, metadata, kind } = object
  const { read, write } = FLUX
  const here = new ClusterNeeds(needs, task)
  const sources = await askedBy(task, (it) => readChain(it, object))
  const dependencies = await askedBy(task, async (it) =>
    readDependencies(it, await WatchedObject.open(it, refOf(object))),
  )
  for (const ref of [...sources, ...dependencies])
    await here.toFollow(isChild ? [CHILDREN] : [read, write], ref)
  for (const ref of task.settings.withSource && !isChild ? sources : [])
    await here.to([write], ['patch'], ref)
  if (!hasInventory(object)) return

  const repository = isChild ? undefined : sources.findLast((ref) => ref.kind === 'GitRepository')
  const url = repository && (await task.cluster.get<FluxObject>(repository).catch(tolerate(403)))?.spec.url
  if (url) needs.repositories.add(url)
  needs.programs.add('git').add(kind === 'HelmRelease' ? 'helm' : 'flux')
  const inventory = inventoryOf(object)
  if (!inventory && kind === 'Kustomization') noteUnseen(needs, object, 'Flux has not applied it yet')
  if (!placementOf(task, object).cluster) return
  const namespace = spec.targetNamespace ?? metadata.namespace ?? ''
  const labelled = kind === 'HelmRelease' ? WORKLOADS.map((it) => ({ ...it, namespace, name: '' })) : []
  const isCheckedByFlux = Boolean(spec.wait ?? spec.healthChecks?.length)
  await here.toDiff(isChild ? [] : (inventory ?? []))
  await here.toJudge(inventory ?? labelled, isCheckedByFlux ? HEALTH : PROOF)
}

/** The objects that a read of the driver's own asks for, up to the first that may not be read. */
async function askedBy(task: Task, read: (task: Task) => Promise<unknown>): Promise<Ref[]> {
  const cluster = new Unwatched(task.cluster.connection, task.cluster.signal)
  await read({ ...task, cluster }).catch(tolerate(403))
  return cluster.asked
}

/** Reads once where it is asked to watch. */
class Unwatched extends Cluster {
  readonly asked: Ref[] = []

  override watch(ref: Ref): Promise<KubeObject | undefined> {
    this.asked.push(ref)
    return this.get(ref)
  }
}
