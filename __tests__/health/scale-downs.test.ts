import { expect, test } from '@jest/globals'
import { ScaleDowns } from '../../src/health/diagnosis/scale-downs.js'

const APP = { group: 'argoproj.io', kind: 'Application' }
const WORKLOAD = { group: 'apps', kind: 'Deployment' }
const CRASH = { cause: 'crash', severity: 'may-heal', summary: 'it crashes' }
const owns = (manager, ...fields) => ({
  manager,
  fieldsV1: { 'f:spec': Object.fromEntries(fields.map((field) => [`f:${field}`, {}])) },
})
const web = (replicas, template = 'v1') => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web' },
  spec: { replicas, template },
})
const BY_HAND = [owns('argocd', 'template'), owns('kubectl-patch', 'replicas')]
const BY_COMMIT = [owns('argocd', 'template', 'replicas')]

// prettier-ignore
test.each([
  ['by hand is still a failure', APP, BY_HAND, {}, ['it was scaled to zero by kubectl-patch while it was failing: it crashes']],
  ['by the commit is what was asked for', APP, BY_COMMIT, {}, []],
  ['by its deployer is a failure where this run only waits for it', WORKLOAD, BY_COMMIT, {}, ['it was scaled to zero by argocd while it was failing: it crashes']],
  ['after it has healed is fine', APP, BY_HAND, { heals: true }, []],
  ['with a new template is fine', APP, BY_HAND, { template: 'v2' }, []],
])('a crashing workload that is scaled to zero %s', async (_, target, managedFields, { heals, template }, expected) => {
  const reads = []
  const task = { target, wakeup: { background: (read) => reads.push(read) } }
  const scaleDowns = new ScaleDowns(task, { get: () => Promise.resolve({ metadata: { managedFields } }) })
  scaleDowns.troublesOf(web(1), [CRASH], false)
  scaleDowns.troublesOf(web(1), [], Boolean(heals))
  scaleDowns.troublesOf(web(0, template), [], false)
  await Promise.all(reads)
  expect(scaleDowns.troublesOf(web(0, template), [], false).map(({ summary }) => summary)).toEqual(expected)
})
