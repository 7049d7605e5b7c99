import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { assess } from '../../src/health/rules/assess.js'

const object = (status, { kind = 'example.com/Widget', spec = {} } = {}) => ({
  apiVersion: `${kind.split('/')[0]}/v1`,
  kind: kind.split('/')[1],
  metadata: { name: 'it', generation: 2 },
  spec,
  status,
})
/** Each is "Type=Status Reason message…". */
const conditions = (...lines) => ({
  conditions: lines.map((line) => {
    const [, type, status, reason, message] = /^(\S+)=(\S+) ?(\S*) ?(.*)$/.exec(line)
    return { type, status, reason, message }
  }),
})
const at = (observedGeneration, status) => ({
  conditions: status.conditions.map((condition) => ({ ...condition, observedGeneration })),
})
const parent = (name, status) => ({ parentRef: { name }, ...status })
const read = (...args) => {
  const health = assess(object(...args))
  return health?.certain ? 'certain' : health?.status
}

const ACCEPTED = conditions('Accepted=True', 'ResolvedRefs=True')
const REFUSED = conditions('Accepted=False NotAllowedByListeners', 'ResolvedRefs=True')

test.each([
  ['healthy', conditions('Ready=True')],
  ['healthy', conditions('Ready=True', 'BackupsEnabled=False', 'Degraded=False')],
  ['healthy', conditions('Available=True', 'Progressing=True NewReplicaSetAvailable')],
  ['healthy', conditions('Ready=True', 'Active=False ScalerNotActive')],
  ['healthy', conditions('DashboardSynchronized=True')],
  ['healthy', conditions('Error=True', 'Ready=True', 'Initializing=True', 'Ready=True')],
  ['healthy', { ...at(2, conditions('Ready=True')), phase: 'Pending' }],
  ['healthy', { ...conditions('Deployed=True', 'PartsHealthy=Unknown', 'Paused=True') }],
  ['healthy', { phase: 'Running' }],
  ['healthy', { phase: 'Cluster in healthy state' }],
  ['healthy', { health: 'green' }],
  ['healthy', { applicationState: { state: 'COMPLETED' } }],
  ['healthy', { ready: true }],
  ['healthy', { replicas: 3, readyReplicas: 3 }],
  ['healthy', { replicas: 3, readyReplicas: 2, ...conditions('ReplicasReady=True') }],
  ['healthy', { ingress: [conditions('Admitted=True')] }],
  ['healthy', conditions('Initializing=True', 'Ready=True')],
  ['healthy', conditions('Ready=True', 'ConflictsResolved=True')],
  [undefined, { state: 'Streaming' }],
  ['healthy', { phase: 'Ready', state: 'NotPaused', error: 'none' }],
  ['progressing', conditions('Ready=False StatefulSetNotReady')],
  ['progressing', conditions('Complete=False JobRunning')],
  ['progressing', conditions('Ready=True', 'ScalingUp=True')],
  ['progressing', conditions('Ready=False')],
  ['progressing', conditions('Ready=Unknown')],
  ['progressing', conditions('Ready=False Creating')],
  ['progressing', conditions('Ready=False DoesNotExist', 'Issuing=True')],
  ['progressing', conditions('Ready=True', 'Reconciling=True')],
  ['progressing', conditions('Ready=True', 'Synced=False')],
  ['progressing', conditions('Running=True Running')],
  ['progressing', conditions('Accepted=True', 'Programmed=False AddressNotAssigned')],
  ['progressing', conditions('Available=False  It does not have minimum availability.')],
  ['progressing', at(1, conditions('Ready=True'))],
  ['progressing', at(1, conditions('Degraded=True'))],
  ['progressing', { ...conditions('Ready=True'), observedGeneration: 1 }],
  ['progressing', { ...conditions('Ready=True'), observedGeneration: '1' }],
  ['progressing', { ...conditions('Stalled=True'), observedGeneration: 1 }],
  ['progressing', { phase: 'Provisioning' }],
  ['progressing', { state: 'NotReady' }],
  ['progressing', { ready: false }],
  ['progressing', { replicas: 3, readyReplicas: 2 }],
  ['progressing', { replicas: 3, readyReplicas: 3, updatedReplicas: 1 }],
  ['degraded', conditions('Ready=False SecretSyncedError')],
  ['degraded', conditions('Ready=False Migrating Error: checksum mismatch')],
  ['degraded', conditions('Ready=False NoCredentials')],
  ['degraded', conditions('Ready=True', 'Synced=False ReconcileError')],
  ['degraded', conditions('Ready=True', 'Degraded=True')],
  ['degraded', conditions('Ready=True', 'Degraded=True PartiallyAvailable')],
  ['degraded', conditions('Ready=True', 'HasErrors=True')],
  ['degraded', conditions('NotReady=True InvalidResourceException')],
  ['degraded', conditions('Available=True', 'Progressing=False ProgressDeadlineExceeded')],
  ['degraded', conditions('Ready=True', 'Initializing=True', 'Ready=True', 'Error=True')],
  ['degraded', { ...at(2, conditions('Ready=True')), phase: 'Failed' }],
  ['degraded', { phase: 'Failed', observedGeneration: 1 }],
  ['degraded', { state: 'CONFIG_ERROR' }],
  ['degraded', { health: { status: 'HEALTH_WARN' } }],
  ['degraded', { errorMessage: 'no such bucket' }],
  ['degraded', { state: 'Completed', pass: false }],
  ['degraded', { statuses: { east: { state: 'Accepted' }, west: { state: 'Rejected' } } }],
  ['degraded', { ancestors: [ACCEPTED, REFUSED] }],
  ['degraded', conditions('Complete=True JobFailed')],
  ['degraded', conditions('Ready=False SecretNotFound waiting for it')],
  ['degraded', conditions('NoMatchingInstance=True')],
  ['degraded', { state: 'Offline' }],
  ['degraded', { phase: 'Unavailable', message: 'rpc error' }],
  ['degraded', { lastOperation: { state: 'Failed' } }],
  ['degraded', { conditions: [{ type: 'Created' }, { type: 'Failed' }] }],
  ['certain', conditions('Stalled=True')],
  [undefined, undefined],
  [undefined, { observedGeneration: 2 }],
  [undefined, { phase: 'Lunar' }],
  [undefined, conditions('Lunar=True')],
  [undefined, { history: [{ phase: 'Failed' }] }],
])('a custom resource is %s with the status %j', (expected, status) => {
  expect(read(status)).toBe(expected)
})

const ROUTE = 'gateway.networking.k8s.io/HTTPRoute'
const SUBSCRIPTION = 'operators.coreos.com/Subscription'
const UNAPPROVED = conditions('InstallPlanPending=True RequiresApproval')

test.each([
  [ROUTE, 'progressing', undefined],
  [ROUTE, 'degraded', { parents: [parent('a', ACCEPTED), parent('b', REFUSED)] }],
  [ROUTE, 'healthy', { parents: [parent('a', at(1, REFUSED)), parent('a', at(2, ACCEPTED))] }],
  [ROUTE, 'progressing', { parents: [parent('a', at(1, ACCEPTED)), parent('b', at(2, ACCEPTED))] }],
  ['gateway.networking.k8s.io/ReferenceGrant', undefined, undefined],
  ['cert-manager.io/Certificate', 'progressing', undefined],
  ['monitoring.coreos.com/ServiceMonitor', undefined, undefined],
  ['example.com/Backup', 'progressing', { phase: 'Running' }],
  ['gloo.solo.io/Upstream', 'healthy', { state: 1 }],
  ['gloo.solo.io/Upstream', 'degraded', { state: 2 }],
  ['minio.min.io/Tenant', 'healthy', { currentState: 'Initialized' }],
  ['minio.min.io/Tenant', 'progressing', { currentState: 'Waiting for pods' }],
  ['minio.min.io/Tenant', 'degraded', { currentState: 'Pools differ' }],
  [SUBSCRIPTION, 'progressing', UNAPPROVED],
  [SUBSCRIPTION, 'healthy', { ...UNAPPROVED, installedCSV: 'shop.v1' }],
  ['promoter.argoproj.io/CommitStatus', 'healthy', { ...conditions('Ready=True'), phase: 'failure' }],
  [
    'promoter.argoproj.io/TimedCommitStatus',
    'degraded',
    { ...conditions('Ready=True'), environments: [{ phase: 'failure' }] },
  ],
])('a %s is %s with the status %j', (kind, expected, status) => {
  expect(read(status, { kind })).toBe(expected)
})

test("a failure is told in its controller's words", () => {
  const messageOf = (status) => assess(object(status)).message
  expect(messageOf(conditions('Ready=False AuthFailed bad token'))).toBe('AuthFailed: bad token')
  expect(messageOf({ phase: 'Failed', message: 'disk full' })).toBe('its phase is Failed: disk full')
})

test('a status of any shape is read without an error, and no guess is certain', () => {
  const key = fc.constantFrom(
    ...'conditions type status reason phase state parents errors replicas observedGeneration x'.split(' '),
  )
  const values = [fc.constantFrom(null, true, 0, 3, '', 'Ready', 'True', 'False', 'Failed')]
  const kinds = fc.constantFrom('example.com/Widget', ROUTE, SUBSCRIPTION, 'gloo.solo.io/Upstream')
  fc.assert(
    fc.property(fc.anything({ key, values }), kinds, (status, kind) => read(status, { kind }) !== 'certain'),
    { seed: 1, numRuns: 2000 },
  )
})
