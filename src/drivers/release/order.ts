import { groupBy } from 'es-toolkit/array'
import { deploysOthers } from '../../model/kinds.js'
import { HOOK_PHASES, type Phase } from '../../model/marks/hooks.js'
import { groupKind, type Ref } from '../../model/objects.js'
import { definedBy, isDefinition, isNamespace, type Item } from './items.js'

/** Argo CD's order. Other kinds come last. */
const KINDS =
  `Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret
  ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding
  Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet
  Job CronJob IngressClass Ingress APIService`.split(/\s+/)

/** What deploys others comes after its sources, and so is deleted before them. */
function rankOf(ref: Ref): number {
  const rank = KINDS.indexOf(ref.kind)
  return rank >= 0 ? rank : KINDS.length + Number(deploysOthers(ref))
}

function sortedGroups<T>(things: readonly T[], numberOf: (thing: T) => number): T[][] {
  return Object.entries(groupBy(things, numberOf))
    .sort(([a], [b]) => Number(a) - Number(b))
    .map(([, group]) => group)
}

export function byKind<T extends { ref: Ref }>(things: readonly T[]): T[][] {
  return sortedGroups(things, ({ ref }) => rankOf(ref))
}

export function byWave<T extends { wave: number }>(things: readonly T[]): T[][] {
  return sortedGroups(things, ({ wave }) => wave)
}

/** The waves of these phases, in order. */
export function stepsOf<T extends Item>(items: readonly T[], phases: readonly Phase[]): T[][] {
  return phases.flatMap((phase) => byWave(items.filter((item) => item.phase === phase)))
}

/** Moves each Namespace and CRD up to the first step that needs it. */
export function hoistPrerequisites(items: readonly Item[]): Item[] {
  const isEarlier = (a: Item, b: Item): boolean =>
    (HOOK_PHASES.indexOf(a.phase) - HOOK_PHASES.indexOf(b.phase) || a.wave - b.wave) < 0
  const firstUse = new Map<string, Item>()
  for (const item of items) {
    for (const need of [item.ref.namespace, groupKind(item.ref)]) {
      const first = firstUse.get(need)
      if (!first || isEarlier(item, first)) firstUse.set(need, item)
    }
  }
  return items.map((item) => {
    const provides = isNamespace(item.ref) ? item.ref.name : isDefinition(item.ref) && definedBy(item.object)
    const user = provides ? firstUse.get(provides) : undefined
    return user && !item.isHook && isEarlier(user, item)
      ? { ...item, phase: user.phase, wave: user.wave }
      : item
  })
}
