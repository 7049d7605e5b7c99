import { toMerged } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { FIELD_MANAGER, type Cluster } from '../../clients/kube/cluster.js'
import { fieldsOf, ownsLastApplied, stepOf, type Fields, type Manager } from '../../model/fields.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import { leadsTo } from '../../model/paths.js'

/** Which fields change hands before an apply, which removes all that is ours and not in the manifest. */
export interface Handover {
  /** Whose fields become ours: those of `kubectl apply`, or also those of the tool that the object is taken from. */
  inherits?: 'client-side' | 'all'
  /** The count of replicas is left to an autoscaler. */
  leavesReplicas?: boolean
}

const REPLICAS: Fields = { 'f:spec': { 'f:replicas': {} } }
const DEPLOYERS = /^(helm|helm-controller|kustomize-controller|argocd-.*)$/

export function isOurs({ manager, operation }: Manager): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply'
}

function isInherited(entry: Manager, { inherits }: Handover): boolean {
  if (!inherits || entry.subresource || isOurs(entry)) return false
  const isClientSide =
    entry.manager === 'kubectl-client-side-apply' || (entry.operation === 'Update' && ownsLastApplied(entry))
  return isClientSide || (inherits === 'all' && DEPLOYERS.test(entry.manager ?? ''))
}

/** Lists come without them. The version stays the one that was read, so a write that names it is still checked. */
export async function withManagers(cluster: Cluster, live: KubeObject): Promise<KubeObject> {
  const { managedFields } = live.metadata.managedFields
    ? live.metadata
    : ((await cluster.get(refOf(live)))?.metadata ?? {})
  return { ...live, metadata: { ...live.metadata, managedFields } }
}

/** The `managedFields` after the handover, or undefined if they need no change. */
export function handOver({ apiVersion, metadata }: KubeObject, handover: Handover): Manager[] | undefined {
  const { managedFields = [] } = metadata
  const givers = managedFields.filter((entry) => isOurs(entry) || isInherited(entry, handover))
  const all = givers.reduce((sum: Fields, entry) => toMerged(sum, fieldsOf(entry) ?? {}), {})
  const dropsReplicas = handover.leavesReplicas && all['f:spec']?.['f:replicas']
  if (givers.every(isOurs) && !dropsReplicas) return undefined
  const ours = {
    apiVersion,
    ...(givers.find(isOurs) ?? givers[0]),
    manager: FIELD_MANAGER,
    operation: 'Apply',
    fieldsType: 'FieldsV1',
    fieldsV1: dropsReplicas ? without(all, REPLICAS) : all,
  }
  return [...managedFields.filter((entry) => !givers.includes(entry)), ours]
}

export function without(theirs: Fields | undefined, ours: Fields | undefined): Fields | undefined {
  if (!ours || !theirs) return theirs
  const left = Object.entries(theirs).flatMap(([field, children]) => {
    const rest = without(children, ours[field])
    return rest ? [[field, rest] as const] : []
  })
  return left.length > 0 ? Object.fromEntries(left) : undefined
}

/**
 * What an apply would leave after the handover, given what it would leave without one: a dry run cannot do both.
 * Undefined if that is the same.
 */
export function withoutInherited(applied: KubeObject, handover: Handover): KubeObject | undefined {
  if (!handover.inherits) return undefined
  const { managedFields = [] } = applied.metadata
  const [inherited, others] = [true, false].map((side) =>
    managedFields
      .filter((entry) => isInherited(entry, handover) === side)
      .reduce((sum: Fields, entry) => toMerged(sum, fieldsOf(entry) ?? {}), {}),
  )
  const stale = without(inherited, others)
  return stale && (strip(applied, stale) as KubeObject)
}

function strip(value: unknown, stale: Fields): unknown {
  if (Array.isArray(value)) {
    return value.flatMap((item: unknown) => {
      const [, fields] =
        Object.entries(stale).find(([field]) => field !== '.' && leadsTo(stepOf(field), -1, item)) ?? []
      if (!fields) return [item]
      return fields['.'] || isLeaf(fields) ? [] : [strip(item, fields)]
    })
  }
  if (!isPlainObject(value)) return value
  const kept = Object.entries(value).flatMap(([name, child]: [string, unknown]) => {
    const fields = stale[`f:${name}`]
    if (!fields) return [[name, child] as const]
    const rest = isLeaf(fields) ? {} : strip(child, fields)
    return Object.keys(rest ?? {}).length === 0 ? [] : [[name, rest] as const]
  })
  return Object.fromEntries(kept)
}

function isLeaf(fields: Fields): boolean {
  return Object.keys(fields).length === 0
}
