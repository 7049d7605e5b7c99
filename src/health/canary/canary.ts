import { groupKind, kindOf, type Kind, type KubeObject, type Ref } from '../../model/objects.js'
import type { Health } from '../health.js'

/** Something about a canary that the step could not see. */
export interface BlindSpot {
  /** A sentence without its full stop. */
  why: string
  /** What it would take to see it, to follow "That takes". */
  needs: string
  /** `note`: nothing suggests that it matters. `warning`: something else stands in. `unknown`: nothing does. */
  weight: 'note' | 'warning' | 'unknown'
}

/** A workload as its Flagger Canary or its Rollout shows it. */
export interface CanaryView {
  /** The Canary or the Rollout. */
  controller: KubeObject
  /** What holds the pod template: the Deployment in Git, or the Rollout itself. */
  workload?: KubeObject
  health: Health
  /** Of a Rollout: whether its status is about this version. */
  isObserved?: boolean
  /** The workload whose pods run this revision now, or are meant to. */
  running?: KubeObject
  /** The workload that has the pods once this revision is promoted. Flagger's own rests at zero. */
  serving?: KubeObject
  /** The Job of an analysis that has not passed, for its log. */
  job?: KubeObject
  blindSpot?: BlindSpot
  /** This step has retried the Rollout, for `reset`. */
  wasRetried?: boolean
}

/** Follows one Canary or Rollout. */
export interface CanaryWatch {
  /** Undefined once the Canary or the Rollout is gone. Each new `round` makes it read everything directly. */
  look(round: number): CanaryView | 'unread' | undefined
}

export function mayBeUnderCanary(kind: Kind): boolean {
  return ['apps/Deployment', 'apps/DaemonSet'].includes(groupKind(kind))
}

/** What a Canary's `targetRef` or a Rollout's `workloadRef` names. */
export function workloadOf({ spec, metadata }: KubeObject): Ref | undefined {
  type Named = { apiVersion?: string; kind: string; name: string }
  const { targetRef, workloadRef = targetRef } = (spec ?? {}) as Record<string, Named | undefined>
  if (!workloadRef) return undefined
  const { apiVersion = 'apps/v1', kind, name } = workloadRef
  return { ...kindOf({ apiVersion, kind }), namespace: metadata.namespace ?? '', name }
}

/** By their field managers. */
export function isCanaryController(manager: string | undefined): boolean {
  return manager === 'flagger' || manager === 'rollouts-controller'
}
