import { attempt } from 'es-toolkit/util'

export interface Condition {
  type: string
  status?: string
  reason?: string
  message?: string
  observedGeneration?: number
  lastTransitionTime?: string
}

export interface Metadata {
  name: string
  namespace?: string
  generateName?: string
  uid?: string
  resourceVersion?: string
  generation?: number
  creationTimestamp?: string
  deletionTimestamp?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
  finalizers?: string[]
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[]
  managedFields?: {
    manager?: string
    operation?: string
    subresource?: string
    time?: string
    fieldsV1?: unknown
  }[]
}

export interface KubeObject<Spec = unknown, Status = unknown> {
  apiVersion: string
  kind: string
  metadata: Metadata
  spec?: Spec
  status?: Status
}

export interface Kind {
  group: string
  kind: string
  /** Absent: the version that the server prefers. */
  version?: string
}

/** Cluster-scoped objects have an empty namespace. */
export interface Ref extends Kind {
  namespace: string
  name: string
  /** Only of a target, in a step that has several: its kubeconfig context, or its Argo CD server's name. */
  place?: string
}

export interface Scope extends Kind {
  namespace: string
  labelSelector?: string
  fieldSelector?: string
}

export function kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): Required<Kind> {
  const slash = apiVersion.lastIndexOf('/')
  return { group: apiVersion.slice(0, Math.max(0, slash)), version: apiVersion.slice(slash + 1), kind }
}

export function refOf(object: KubeObject): Ref {
  return { ...kindOf(object), namespace: object.metadata.namespace ?? '', name: object.metadata.name }
}

export function identityOf({ group, kind, namespace, name }: Ref): Ref {
  return { group, kind, namespace, name }
}

export function groupKind({ group, kind }: Kind): string {
  return `${group}/${kind}`
}

/** The same for every API version of an object. */
export function keyOf(ref: Ref): string {
  return `${groupKind(ref)}/${ref.namespace}/${ref.name}`
}

export function describe(ref: Pick<Ref, 'kind' | 'namespace' | 'name' | 'place'>): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ''}${nameAndPlace(ref)}`
}

export function nameAndPlace({ name, place }: Pick<Ref, 'name' | 'place'>): string {
  return place === undefined ? name : `${name}@${place}`
}

export function conditionOf(object: KubeObject | undefined, type: string): Condition | undefined {
  const conditions = (object?.status as { conditions?: unknown } | undefined)?.conditions
  return Array.isArray(conditions)
    ? (conditions as (Condition | undefined)[]).find((it) => it?.type === type)
    : undefined
}

export function isTrue(object: KubeObject | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'True'
}

export function annotationOf(object: KubeObject | undefined, name: string): string | undefined {
  return object?.metadata.annotations?.[name]
}

/** Undefined for an annotation that is absent, or no JSON. */
export function jsonIn(object: KubeObject, annotation: string): unknown {
  return attempt(() => JSON.parse(annotationOf(object, annotation) ?? '') as unknown)[1] ?? undefined
}

/** The values of an annotation that separates them with commas. */
export function listIn(object: KubeObject, annotation: string): string[] {
  return String(annotationOf(object, annotation) ?? '')
    .split(',')
    .map((value) => value.trim())
    .filter(Boolean)
}

/** Versions of one resource type are ordered integers. */
export function versionOf(object: { metadata: { resourceVersion?: string } } | undefined): number {
  return Number(object?.metadata.resourceVersion ?? 0)
}

/** A cluster, by its API server's URL. One that is out of reach goes by the name that its controller has for it. */
export type ClusterId = string

/** Namesakes in two clusters are two objects. */
export interface Address extends Ref {
  cluster: ClusterId
}

export function keyOfAddress(address: Address): string {
  return `${address.cluster} ${keyOf(address)}`
}
