import {
  conditionOf,
  groupKind,
  isTrue,
  kindOf,
  type Condition,
  type Kind,
  type KubeObject,
} from '../../model/objects.js'
import { degraded, explained, failed, healthy, progressing, type Health } from '../health.js'
import { customHealth } from './custom/conventions.js'
import { rolloutHealth } from './rollout.js'
import type { UserRule } from './user-rules.js'
import { workflowHealth } from './workflow.js'
import * as workloads from './workloads.js'

export type Exposed = KubeObject<
  { type?: string },
  { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } }
>

export const UNBOUND = progressing('the claim is not bound to a volume')

const RULES: Record<string, (object: never) => Health> = {
  'apps/Deployment': workloads.deploymentHealth,
  'apps/StatefulSet': workloads.statefulSetHealth,
  'apps/DaemonSet': workloads.daemonSetHealth,
  'apps/ReplicaSet': workloads.replicaSetHealth,
  '/Pod': workloads.podHealth,
  'batch/Job': workloads.jobHealth,
  '/PersistentVolumeClaim': claimHealth,
  '/Service': (service: Exposed) =>
    service.spec?.type === 'LoadBalancer' ? addressHealth(service) : healthy(),
  'networking.k8s.io/Ingress': addressHealth,
  'autoscaling/HorizontalPodAutoscaler': autoscalerHealth,
  'apiregistration.k8s.io/APIService': apiServiceHealth,
  'apiextensions.k8s.io/CustomResourceDefinition': definitionHealth,
  'argoproj.io/Workflow': workflowHealth,
  'argoproj.io/Rollout': rolloutHealth,
}

const BUILT_IN =
  /^(\w*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/

export function isCustom({ group }: Kind): boolean {
  return !BUILT_IN.test(group)
}

export function hasBuiltInRule(kind: Kind): boolean {
  return groupKind(kind) in RULES
}

/** Kinds for which this is false, such as Secrets, are never read for health. */
export function mayHaveHealth(kind: Kind): boolean {
  return hasBuiltInRule(kind) || isCustom(kind)
}

/** Kinds that end, and whose outcome outlives them. */
export function runsToCompletion(kind: Kind): boolean {
  return ['batch/Job', 'argoproj.io/Workflow'].includes(groupKind(kind))
}

/** Undefined when the object has no notion of health. */
export function assess(object: KubeObject, rule?: UserRule): Health | undefined {
  const kind = kindOf(object)
  const health =
    (rule ?? RULES[groupKind(kind)])?.(object as never) ?? (isCustom(kind) ? customHealth(object) : undefined)
  const hasEnded = runsToCompletion(kind) && (health?.status === 'healthy' || health?.certain)
  return health && object.metadata.deletionTimestamp && !hasEnded
    ? progressing('it is being deleted')
    : health
}

function claimHealth({ status }: KubeObject<unknown, { phase?: string }>): Health {
  if (status?.phase === 'Lost') return failed('the claim has lost its volume')
  if (status?.phase === 'Bound') return healthy('bound')
  return UNBOUND
}

function addressHealth({ status }: Exposed): Health {
  return status?.loadBalancer?.ingress?.length
    ? healthy()
    : progressing('no load balancer has given it an address; if none will, see "ignore-resources"')
}

function autoscalerHealth(autoscaler: KubeObject<unknown, { conditions?: Condition[] }>): Health {
  const conditions = autoscaler.status?.conditions ?? []
  const failure = conditions.find(({ reason = '' }) =>
    /^(FailedGetScale|FailedUpdateScale|InvalidSelector)$/.test(reason),
  )
  if (failure) return degraded(explained(failure, ''))
  // Metrics for new pods take a minute or two to arrive, so their absence never ends a deploy early.
  const noMetrics = conditions.find(({ reason = '' }) =>
    /^Failed(Get\w+Metric|ComputeMetricsReplicas)$/.test(reason),
  )
  if (noMetrics) return progressing(explained(noMetrics, ''))
  return isTrue(autoscaler, 'AbleToScale') || isTrue(autoscaler, 'ScalingLimited')
    ? healthy()
    : progressing('it cannot scale yet')
}

function apiServiceHealth(service: KubeObject): Health {
  return isTrue(service, 'Available')
    ? healthy()
    : progressing(explained(conditionOf(service, 'Available'), 'not available yet'))
}

function definitionHealth(definition: KubeObject): Health {
  const names = conditionOf(definition, 'NamesAccepted')
  if (names?.status === 'False') return failed(explained(names, 'its names were refused'))
  return isTrue(definition, 'Established') ? healthy('established') : progressing('not established yet')
}

/** Whether an object's status says which generation it is about. */
export function reportsGeneration({ status }: KubeObject): boolean {
  const { observedGeneration, conditions } = (status ?? {}) as {
    observedGeneration?: unknown
    conditions?: unknown
  }
  return (
    observedGeneration !== undefined ||
    (Array.isArray(conditions) && conditions.some((it?: Condition) => it?.observedGeneration))
  )
}
