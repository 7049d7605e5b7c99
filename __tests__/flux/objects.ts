export const [OLD, NEW] = ['a', 'b'].map((digit) => `main@sha1:${digit.repeat(40)}`)

const GROUPS = { Kustomization: 'kustomize', HelmRelease: 'helm' }

/** Of generation 2, which the status and each condition are about unless they say otherwise. */
export function flux(kind, conditions = [], status = {}, spec = {}, name = 'web') {
  return {
    apiVersion: `${GROUPS[kind] ?? 'source'}.toolkit.fluxcd.io/v1`,
    kind,
    metadata: { name, namespace: 'shop', generation: 2 },
    spec,
    status: { observedGeneration: 2, conditions, ...status },
  }
}

export const condition = (type, status, reason = '', message = '', observedGeneration = 2) => ({
  type,
  status,
  reason,
  message,
  observedGeneration,
})
export const READY = condition('Ready', 'True')
export const notReady = (reason, message = 'it broke') => condition('Ready', 'False', reason, message)
export const busy = (message) => [
  condition('Ready', 'Unknown', 'Progressing'),
  condition('Reconciling', 'True', 'Progressing', message),
]
export const checking = (revision) =>
  busy(`Running health checks for revision ${revision} with a timeout of 1m`)
export const failedAt = (revision, reason, message = undefined) => [
  notReady(reason, message),
  condition('Reconciling', 'True', 'ProgressingWithRetry', `Fetching manifests for revision ${revision}`),
]

export const ks = (conditions, status = {}, spec = {}, name = undefined) =>
  flux(
    'Kustomization',
    conditions,
    { lastAppliedRevision: NEW, lastAttemptedRevision: NEW, ...status },
    spec,
    name,
  )

export const hr = (conditions, release = {}, status = {}, spec = {}) => {
  const history = [{ version: 2, status: 'deployed', chartVersion: '1.1.0', ...release }]
  return flux('HelmRelease', conditions, { history, lastAttemptedRevision: '1.1.0', ...status }, spec)
}

export const ASKED = { writtenAt: 1, tokens: new Set(['ours']), sawProgress: false }
export const ANSWERED = { lastHandledReconcileAt: 'ours' }
