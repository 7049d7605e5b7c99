import { emptyReport } from '../../src/run/dispatch.js'

export const row = (name, more = {}) => ({
  group: 'apps',
  kind: 'Deployment',
  namespace: 'shop',
  name,
  action: 'configured',
  ...more,
})

export const target = (more = {}) => ({
  kind: 'Application',
  namespace: 'argocd',
  name: 'shop',
  result: 'failed',
  message: 'm',
  proved: 'nothing',
  changed: true,
  durationMs: 1,
  resources: [],
  awaiting: [],
  checks: [],
  children: [],
  ...more,
})

export const report = (targets, more = {}) => ({ ...emptyReport('sync', 'failed', 'm'), targets, ...more })
