import { annotationOf, listIn, type KubeObject } from '../objects.js'
import { helmHooksOf } from './helm.js'

// Hooks and waves as Argo CD reads them, Helm's included. Releases of manifests follow the same rules.

export const HOOK_PHASES = ['PreSync', 'Sync', 'PostSync', 'SyncFail', 'PreDelete', 'PostDelete'] as const
export type Phase = (typeof HOOK_PHASES)[number]
export type DeletePolicy = 'BeforeHookCreation' | 'HookSucceeded' | 'HookFailed'

const ARGO = 'argocd.argoproj.io/'
export const ARGO_HOOK = `${ARGO}hook`
const HELM_PHASES: Record<string, Phase> = {
  'pre-install': 'PreSync',
  'pre-upgrade': 'PreSync',
  'post-install': 'PostSync',
  'post-upgrade': 'PostSync',
  'pre-delete': 'PreDelete',
  'post-delete': 'PostDelete',
}
const HELM_POLICIES: Record<string, DeletePolicy> = {
  'before-hook-creation': 'BeforeHookCreation',
  'hook-succeeded': 'HookSucceeded',
  'hook-failed': 'HookFailed',
}

export function isHook(object: KubeObject): boolean {
  return listIn(object, ARGO_HOOK).length > 0 || helmHooksOf(object).length > 0
}

/** Argo CD's annotation outranks Helm's. */
export function hookPhasesOf(object: KubeObject): Phase[] {
  const own = listIn(object, ARGO_HOOK)
  const named = own.length > 0 ? own : helmHooksOf(object).map((hook) => HELM_PHASES[hook])
  return HOOK_PHASES.filter((phase) => named.includes(phase))
}

export function unknownHookOf(object: KubeObject): string | undefined {
  return listIn(object, ARGO_HOOK).find((hook) => hook !== 'Skip' && !HOOK_PHASES.includes(hook as Phase))
}

/** Skip, and Helm's test and rollback hooks. */
export function isSkipped(object: KubeObject): boolean {
  return isHook(object) && hookPhasesOf(object).length === 0 && !unknownHookOf(object)
}

export function deletePoliciesOf(object: KubeObject): DeletePolicy[] {
  const named = [
    ...listIn(object, `${ARGO}hook-delete-policy`),
    ...listIn(object, 'helm.sh/hook-delete-policy').map((it) => HELM_POLICIES[it]),
  ]
  const policies = Object.values(HELM_POLICIES).filter((policy) => named.includes(policy))
  return policies.length > 0 ? policies : ['BeforeHookCreation']
}

/** NaN when the annotation is not a whole number. */
export function waveOf(object: KubeObject): number {
  const text = (
    annotationOf(object, `${ARGO}sync-wave`) ??
    annotationOf(object, 'helm.sh/hook-weight') ??
    '0'
  ).trim()
  return /^[-+]?\d+$/.test(text) ? Number(text) : NaN
}
