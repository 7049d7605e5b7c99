import { APPLICATION } from '../../model/kinds.js'
import type { KubeObject } from '../../model/objects.js'
import type { Task } from '../../target/task.js'
import type { Application } from './application.js'
import { argoOf } from './watched-app.js'

/** The Applications that a set owns, without those that are being deleted. Unless `isWhole`, only their metadata is sure. */
export async function membersOf(task: Task, set: KubeObject, isWhole = false): Promise<Application[]> {
  const all = await argoOf(task).list({ ...APPLICATION, namespace: set.metadata.namespace ?? '' }, isWhole)
  return (all as Application[]).filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp && metadata.ownerReferences?.some(({ uid }) => uid === set.metadata.uid),
  )
}
