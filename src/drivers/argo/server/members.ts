import { REVISION, ROLLOUT_HASH } from '../../../health/diagnosis/troubles.js'
import { annotationOf, isTrue, type KubeObject } from '../../../model/objects.js'
import type { Depth, Tree, TreeNode } from './tree.js'

/** Each read costs the server several of its own, and only a workload's newest ReplicaSet is judged. */
export function membersOf(workload: KubeObject, tree: Tree): TreeNode[] {
  const { uid } = workload.metadata
  const { revision, hash } = newestOf(workload)
  const sets = tree
    .ownedBy(uid, 'ReplicaSet')
    .filter(({ name, info = [] }) =>
      hash ? name.endsWith(hash) : info.some(({ value }) => value === `Rev:${revision}`),
    )
  return [...sets, ...[uid, ...sets.map((set) => set.uid)].flatMap((owner) => tree.ownedBy(owner, 'Pod'))]
}

/** A ReplicaSet only leads from a workload to its pods, unless they are refused. The tree has enough for that. */
export function isMereLink({ kind, health }: TreeNode, workload: KubeObject, depth: Depth): boolean {
  const isRefused = health?.status === 'Degraded' || isTrue(workload, 'ReplicaFailure')
  return kind === 'ReplicaSet' && !isRefused && depth !== 'all'
}

export function linkFor({ name, namespace, uid }: TreeNode, workload: KubeObject): KubeObject {
  const { apiVersion, kind, metadata: owner } = workload
  const { revision, hash } = newestOf(workload)
  const metadata = {
    name,
    namespace,
    uid,
    annotations: { [REVISION]: revision },
    labels: { [ROLLOUT_HASH]: hash },
    ownerReferences: [{ apiVersion, kind, name: owner.name, uid: owner.uid ?? '' }],
  }
  return { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata }
}

function newestOf(workload: KubeObject): { revision: string; hash: string } {
  const { currentPodHash = '' } = (workload.status ?? {}) as { currentPodHash?: string }
  return { revision: annotationOf(workload, REVISION) ?? '', hash: currentPodHash }
}
