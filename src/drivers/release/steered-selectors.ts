import { isDeepStrictEqual } from 'node:util'
import { omit } from 'es-toolkit/object'
import type { Cluster } from '../../clients/kube/cluster.js'
import { isCanaryController } from '../../health/canary/canary.js'
import { PRIMARY } from '../../health/canary/primary.js'
import { ROLLOUT_HASH } from '../../health/diagnosis/troubles.js'
import { owns } from '../../model/fields.js'
import { groupKind, keyOf, type KubeObject } from '../../model/objects.js'
import { withManagers } from './field-owners.js'
import type { Item } from './items.js'

type Selector = Record<string, string>
type Service = KubeObject<{ selector?: Selector }>

/**
 * Leaves a Service's selector to Flagger or Argo Rollouts, while theirs is the manifest's own, narrowed to the pods
 * that serve. An apply replaces a selector whole. That would send the traffic to pods that have passed no analysis,
 * and a blue-green Rollout whose active Service has lost its hash promotes itself without its pause.
 */
export function withoutSteeredSelectors(
  cluster: Cluster,
  items: readonly Item[],
  live: ReadonlyMap<string, KubeObject>,
): Promise<Item[]> {
  const leaveSelector = async (item: Item): Promise<Item> => {
    const [{ spec }, now] = [item.object as Service, live.get(keyOf(item.ref)) as Service | undefined]
    if (groupKind(item.ref) !== '/Service' || !spec?.selector || !now?.spec?.selector) return item
    if (!isNarrowed(spec.selector, now.spec.selector)) return item
    const { managedFields = [] } = (await withManagers(cluster, now)).metadata
    const isTheirs = managedFields.some(
      (it) => isCanaryController(it.manager) && owns(it, ['spec', 'selector']),
    )
    return isTheirs ? { ...item, object: { ...item.object, spec: omit(spec, ['selector']) } } : item
  }
  return Promise.all(items.map(leaveSelector))
}

function isNarrowed(declared: Selector, live: Selector): boolean {
  if (ROLLOUT_HASH in live) return isDeepStrictEqual(declared, omit(live, [ROLLOUT_HASH]))
  return Object.entries(live).every(([label, value]) => value === `${declared[label]}${PRIMARY}`)
}
