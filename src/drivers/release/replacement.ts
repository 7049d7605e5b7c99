import { ApiError, hasStatus } from '../../clients/http/api-error.js'
import type { DeletionPolicy } from '../../deletion/protection.js'
import { hasSyncOption } from '../../model/marks/argo.js'
import type { KubeObject } from '../../model/objects.js'
import { releasePolicy } from './deletion-policy.js'
import type { Item } from './items.js'
import type { ReleaseTask } from './options.js'
import { whyNotAdmitted } from './ownership.js'

interface ServiceSpec {
  clusterIP?: string
  clusterIPs?: string[]
  healthCheckNodePort?: number
  ports?: { nodePort?: number }[]
}

/** An item may replace whatever it may overwrite. */
export function replacementPolicy(task: ReleaseTask, item: Item): DeletionPolicy {
  return {
    ...releasePolicy(task, item.isHook ? 'tidy' : 'replace'),
    mayLose: [],
    whyNotOwn(object) {
      const why = whyNotAdmitted(task, item, object)
      return why && `it ${why}`
    },
  }
}

/** Throws what the server would say to the object once the old one has gone. */
export async function validateAnew(
  { cluster }: ReleaseTask,
  { object }: Item,
  old: KubeObject,
): Promise<void> {
  const options = { dryRun: true, validate: !hasSyncOption(object, 'Validate=false') }
  // Only an apply checks the keys of lists. What it says of values is about the old and the new one merged.
  const asApply = cluster.apply(object, options).catch((error: unknown) => {
    if (!hasStatus(error, 422, 403, 400, 409)) throw error
  })
  await Promise.all([asApply, validateCreation(cluster, object, old)])
}

/** The server notices that the name is taken only after validation and admission have passed. */
export async function validateCreation(
  cluster: ReleaseTask['cluster'],
  object: KubeObject,
  old: KubeObject,
): Promise<void> {
  const options = { dryRun: true, validate: !hasSyncOption(object, 'Validate=false') }
  try {
    await cluster.create(withoutAddressesOf(old, object), options)
  } catch (error) {
    // The old object still counts against the quota.
    if (!(error instanceof ApiError) || (error.code !== 409 && !/exceeded quota/.test(error.message)))
      throw error
  }
}

/** A Service's addresses are taken for as long as it exists. */
function withoutAddressesOf(old: KubeObject, object: KubeObject): KubeObject {
  if (object.kind !== 'Service' || object.apiVersion !== 'v1') return object
  const taken = new Set<unknown>(addressesOf(old))
  const free = <T>(address: T): T | undefined => (taken.has(address) ? undefined : address)
  const spec = (object.spec ?? {}) as ServiceSpec
  return {
    ...object,
    spec: {
      ...spec,
      clusterIP: free(spec.clusterIP),
      clusterIPs: spec.clusterIPs?.some((it) => taken.has(it)) ? undefined : spec.clusterIPs,
      healthCheckNodePort: free(spec.healthCheckNodePort),
      ports: spec.ports?.map((port) => ({ ...port, nodePort: free(port.nodePort) })),
    },
  }
}

/** The cluster IPs and node ports that a Service holds, or asks for. */
export function addressesOf(service: KubeObject): (string | number)[] {
  if (service.kind !== 'Service') return []
  const { clusterIP, clusterIPs, healthCheckNodePort, ports } = (service.spec ?? {}) as ServiceSpec
  const all = [
    clusterIP,
    clusterIPs,
    healthCheckNodePort,
    Array.isArray(ports) ? ports.map((it) => it?.nodePort) : [],
  ]
  return [...new Set(all.flat())].flatMap((it) => (it && it !== 'None' ? it : []))
}
