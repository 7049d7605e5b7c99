import type { Condition, KubeObject } from './objects.js'

export interface Probe {
  initialDelaySeconds?: number
  periodSeconds?: number
  failureThreshold?: number
}

export interface ContainerSpec {
  name: string
  image: string
  restartPolicy?: string
  readinessProbe?: Probe
  startupProbe?: Probe
  livenessProbe?: Probe
  resources?: { limits?: { memory?: string } }
  env?: { name: string; value?: string; valueFrom?: { secretKeyRef?: { name: string } } }[]
  envFrom?: { secretRef?: { name: string } }[]
}

export interface Exit {
  exitCode: number
  reason?: string
  message?: string
  startedAt?: string
  finishedAt?: string
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string }
  running?: { startedAt?: string }
  terminated?: Exit
}

export interface ContainerStatus {
  name: string
  image?: string
  ready?: boolean
  started?: boolean
  restartCount?: number
  state?: ContainerState
  lastState?: ContainerState
}

export interface PodSpec {
  containers: ContainerSpec[]
  initContainers?: ContainerSpec[]
  restartPolicy?: string
  nodeSelector?: Record<string, string>
  volumes?: {
    name: string
    configMap?: { name: string }
    secret?: { secretName: string }
    csi?: { driver: string }
    projected?: { sources?: { secret?: { name: string } }[] }
    persistentVolumeClaim?: { claimName: string }
  }[]
}

export interface PodStatus {
  observedGeneration?: number
  phase?: string
  reason?: string
  message?: string
  conditions?: Condition[]
  containerStatuses?: ContainerStatus[]
  initContainerStatuses?: ContainerStatus[]
}

export type Pod = KubeObject<PodSpec, PodStatus>

export interface WarningEvent extends KubeObject {
  type?: string
  reason?: string
  message?: string
  involvedObject?: { fieldPath?: string }
  count?: number
  lastTimestamp?: string
}

export function isLivenessKill({ reason, message = '' }: WarningEvent): boolean {
  return reason === 'Killing' && message.includes('failed liveness probe')
}

/** Warnings, and the two normal events that say what no status does. */
export function bearsOnHealth(event: WarningEvent): boolean {
  return event.type === 'Warning' || event.reason === 'WaitForFirstConsumer' || isLivenessKill(event)
}
