import { bearsOnHealth } from '../../src/model/pods.js'
import type { KubeObject } from '../../src/model/objects.js'
import type { Version } from './cluster-history.js'

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
/** Defaults and bookkeeping, on which no verdict rests. */
const DULL = new Set(
  `resourceVersion terminationMessagePath terminationMessagePolicy dnsPolicy schedulerName tolerations
  enableServiceLinks preemptionPolicy serviceAccount qosClass blockOwnerDeletion reportingComponent
  reportingInstance hostIPs podIPs fieldsType`.split(/\s+/),
)
/** Controllers make these, so no step asks who owns their fields. */
const UNOWNED = new Set(['Pod', 'ReplicaSet', 'ControllerRevision', 'Event'])
/** A larger Secret is a release of Helm's, or holds the lab's credentials. */
const MOST_SECRET_BYTES = 1_000
const FURNITURE =
  /^(configmaps\/.*\/kube-root-ca\.crt|serviceaccounts\/.*\/default|secrets\/.*\/sh\.helm\..*)$/

export function isFurniture({ place, object }: Version): boolean {
  return FURNITURE.test(place) || (object.kind === 'Event' && !bearsOnHealth(object))
}

export function trimmed(object: KubeObject, isDiffed = false): KubeObject {
  const isBigSecret =
    object.kind === 'Secret' &&
    JSON.stringify((object as { data?: object }).data ?? '').length > MOST_SECRET_BYTES
  return JSON.parse(JSON.stringify(object), function (this: Record<string, unknown>, key, value: unknown) {
    if (value === null || DULL.has(key) || (key === 'data' && isBigSecret)) return undefined
    if (key === 'managedFields' && UNOWNED.has(object.kind)) return undefined
    if (key === 'fieldsV1' && (this.subresource === 'status' || 'f:status' in (value as object)))
      return undefined
    // Only a diff reads it, and the question of what a parent gave a custom resource.
    if (key === LAST_APPLIED && !isDiffed && !object.apiVersion?.includes('.')) return '{}'
    if (key === 'volumes' || key === 'volumeMounts') return withoutTokenVolume(value as { name: string }[])
    return value
  }) as KubeObject
}

function withoutTokenVolume(volumes: { name: string }[]): object[] | undefined {
  const kept = volumes.filter(({ name }) => !name.startsWith('kube-api-access-'))
  return kept.length > 0 ? kept : undefined
}
