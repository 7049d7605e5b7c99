import { expect, test } from '@jest/globals'
import { assess } from '../../src/health/rules/assess.js'
import { urlOf } from '../../src/health/url.js'

const API_VERSIONS = {
  Pod: 'v1',
  Service: 'v1',
  PersistentVolumeClaim: 'v1',
  ConfigMap: 'v1',
  Job: 'batch/v1',
  Ingress: 'networking.k8s.io/v1',
  HorizontalPodAutoscaler: 'autoscaling/v2',
  APIService: 'apiregistration.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  Workflow: 'argoproj.io/v1alpha1',
  Rollout: 'argoproj.io/v1alpha1',
  GitRepository: 'source.toolkit.fluxcd.io/v1',
}
const object = (kind, spec, status, metadata = {}) => ({
  apiVersion: API_VERSIONS[kind] ?? 'apps/v1',
  kind,
  metadata: { name: 'it', generation: 2, ...metadata },
  spec,
  status: { observedGeneration: kind === 'Rollout' ? '2' : 2, ...status },
})
const has = (type, status = 'True', more = {}) => ({ conditions: [{ type, status, ...more }] })
const two = { replicas: 2 }
const rolledOut = { replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 }
const rolling = (partition) => ({
  ...two,
  updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition } },
})
const nodes = { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 }
const address = { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } }
const canary = (pause) => ({ strategy: { canary: { steps: [{ pause }] } } })
const paused = { phase: 'Paused', pauseConditions: [{ reason: 'CanaryPauseStep' }], currentStepIndex: 0 }

test.each([
  ['Deployment', 'rolled out', two, rolledOut, 'healthy'],
  ['Deployment', 'scaled to zero', { replicas: 0 }, {}, 'healthy'],
  [
    'Deployment',
    'healthy at an older generation',
    two,
    { ...rolledOut, observedGeneration: 1 },
    'progressing',
  ],
  ['Deployment', 'with old replicas left', two, { ...rolledOut, replicas: 3 }, 'progressing'],
  ['Deployment', 'partly updated', two, { ...rolledOut, updatedReplicas: 1 }, 'progressing'],
  ['Deployment', 'partly available', two, { ...rolledOut, availableReplicas: 1 }, 'progressing'],
  [
    'Deployment',
    'past its deadline',
    two,
    has('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }),
    'degraded',
  ],
  [
    'Deployment',
    "past an older generation's deadline",
    two,
    { ...has('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }), observedGeneration: 1 },
    'progressing',
  ],
  ['Deployment', 'paused', { paused: true }, rolledOut, 'suspended'],
  ['StatefulSet', 'rolled out', rolling(0), rolledOut, 'healthy'],
  ['StatefulSet', 'ready but not updated', rolling(0), { ...rolledOut, updatedReplicas: 1 }, 'progressing'],
  ['StatefulSet', 'updated up to its partition', rolling(1), { ...rolledOut, updatedReplicas: 1 }, 'healthy'],
  [
    'StatefulSet',
    'ready for less than minReadySeconds',
    { ...rolling(0), minReadySeconds: 30 },
    { ...rolledOut, availableReplicas: 1 },
    'progressing',
  ],
  [
    'StatefulSet',
    'with every pod behind its partition',
    rolling(2),
    { ...rolledOut, updatedReplicas: 0, currentRevision: 'a', updateRevision: 'b' },
    'suspended',
  ],
  ['StatefulSet', 'created behind its partition', rolling(5), rolledOut, 'healthy'],
  ['StatefulSet', 'scaling down', rolling(0), { ...rolledOut, replicas: 3 }, 'progressing'],
  ['StatefulSet', 'not ready', rolling(0), { ...rolledOut, readyReplicas: 1 }, 'progressing'],
  [
    'StatefulSet',
    'between revisions',
    two,
    { ...rolledOut, currentRevision: 'a', updateRevision: 'b' },
    'progressing',
  ],
  [
    'StatefulSet',
    'updated on delete',
    { ...two, updateStrategy: { type: 'OnDelete' } },
    { readyReplicas: 2 },
    'healthy',
  ],
  ['DaemonSet', 'rolled out', {}, nodes, 'healthy'],
  ['DaemonSet', 'partly updated', {}, { ...nodes, updatedNumberScheduled: 1 }, 'progressing'],
  ['DaemonSet', 'partly available', {}, { ...nodes, numberAvailable: 1 }, 'progressing'],
  [
    'DaemonSet',
    'updated on delete',
    { updateStrategy: { type: 'OnDelete' } },
    { ...nodes, updatedNumberScheduled: 0 },
    'healthy',
  ],
  [
    'DaemonSet',
    'updated on delete, and down',
    { updateStrategy: { type: 'OnDelete' } },
    { ...nodes, numberAvailable: 0 },
    'progressing',
  ],
  ['DaemonSet', 'not yet observed', {}, { observedGeneration: 1 }, 'progressing'],
  ['ReplicaSet', 'available', two, rolledOut, 'healthy'],
  ['ReplicaSet', 'short of replicas', two, {}, 'progressing'],
  ['ReplicaSet', 'refused its pods', two, has('ReplicaFailure'), 'degraded'],
  ['Pod', 'ready', {}, { phase: 'Running', ...has('Ready') }, 'healthy'],
  [
    'Pod',
    'ready at an older generation',
    {},
    { phase: 'Running', ...has('Ready'), observedGeneration: 1 },
    'progressing',
  ],
  ['Pod', 'pending', {}, { phase: 'Pending' }, 'progressing'],
  [
    'Pod',
    'backing off',
    {},
    { phase: 'Running', containerStatuses: [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }] },
    'degraded',
  ],
  ['Pod', 'running once', { restartPolicy: 'Never' }, { phase: 'Running', ...has('Ready') }, 'progressing'],
  ['Pod', 'completed', {}, { phase: 'Succeeded' }, 'healthy'],
  ['Pod', 'failed', {}, { phase: 'Failed' }, 'certain'],
  ['Job', 'running', {}, {}, 'progressing'],
  ['Job', 'complete', {}, has('Complete'), 'healthy'],
  ['Job', 'failed', {}, has('Failed'), 'certain'],
  ['Job', 'suspended', {}, has('Suspended'), 'suspended'],
  ['Job', 'resumed', {}, has('Suspended', 'False'), 'progressing'],
  ['PersistentVolumeClaim', 'bound', {}, { phase: 'Bound' }, 'healthy'],
  ['PersistentVolumeClaim', 'pending', {}, { phase: 'Pending' }, 'progressing'],
  ['PersistentVolumeClaim', 'lost', {}, { phase: 'Lost' }, 'certain'],
  ['Service', 'inside the cluster', {}, {}, 'healthy'],
  ['Service', 'without its load balancer', { type: 'LoadBalancer' }, {}, 'progressing'],
  ['Service', 'with its load balancer', { type: 'LoadBalancer' }, address, 'healthy'],
  ['Ingress', 'without an address', {}, {}, 'progressing'],
  ['Ingress', 'with an address', {}, address, 'healthy'],
  ['HorizontalPodAutoscaler', 'able to scale', {}, has('AbleToScale'), 'healthy'],
  [
    'HorizontalPodAutoscaler',
    'without its target',
    {},
    has('AbleToScale', 'False', { reason: 'FailedGetScale' }),
    'degraded',
  ],
  [
    'HorizontalPodAutoscaler',
    'without metrics yet',
    {},
    has('ScalingActive', 'False', { reason: 'FailedGetResourceMetric' }),
    'progressing',
  ],
  ['APIService', 'available', {}, has('Available'), 'healthy'],
  ['APIService', 'unavailable', {}, has('Available', 'False'), 'progressing'],
  ['CustomResourceDefinition', 'established', {}, has('Established'), 'healthy'],
  ['CustomResourceDefinition', 'new', {}, { conditions: null }, 'progressing'],
  ['CustomResourceDefinition', 'with a name that is taken', {}, has('NamesAccepted', 'False'), 'certain'],
  ['Workflow', 'new', {}, {}, 'progressing'],
  ['Workflow', 'succeeded', {}, { phase: 'Succeeded' }, 'healthy'],
  ['Workflow', 'in error', {}, { phase: 'Error' }, 'certain'],
  ['Rollout', 'healthy', {}, { phase: 'Healthy' }, 'healthy'],
  [
    'Rollout',
    'healthy at an older generation',
    {},
    { phase: 'Healthy', observedGeneration: '1' },
    'progressing',
  ],
  ['Rollout', 'paused for a person', canary({}), paused, 'suspended'],
  ['Rollout', 'paused for a time', canary({ duration: '1m' }), paused, 'progressing'],
  [
    'Rollout',
    'awaiting promotion',
    { strategy: { blueGreen: { autoPromotionEnabled: false } } },
    paused,
    'suspended',
  ],
  ['Rollout', 'from before phases', {}, has('Available'), 'healthy'],
  ['Rollout', 'aborted', {}, { phase: 'Degraded', abort: true }, 'certain'],
  ['GitRepository', 'suspended', { suspend: true }, { observedGeneration: -1 }, undefined],
  ['ConfigMap', 'of any sort', {}, {}, undefined],
])('a %s %s', (kind, _, spec, status, expected) => {
  const health = assess(object(kind, spec, status))
  expect(health?.certain ? 'certain' : health?.status).toBe(expected)
})

test("a StatefulSet's partition is named", () => {
  const { message } = assess(object('StatefulSet', rolling(1), { ...rolledOut, updatedReplicas: 1 }))
  expect(message).toMatch(/with its partition of 1, 1 of 2 run this version/)
})

test('an object that is being deleted is not healthy, but a Job keeps its outcome', () => {
  const deleting = { deletionTimestamp: '2026-01-01T00:00:00Z' }
  expect(assess(object('Deployment', two, rolledOut, deleting)).status).toBe('progressing')
  expect(assess(object('Job', {}, has('Complete'), deleting)).status).toBe('healthy')
})

test.each([
  [
    [object('Ingress', { rules: [{ host: '*.example.com' }, { host: 'a.example.com' }], tls: [{}] })],
    'https://a.example.com',
  ],
  [[object('Ingress', {}, address)], 'http://192.0.2.1'],
  [
    [
      object('Service', { ports: [{ port: 8080 }] }, address),
      object('HTTPRoute', { hostnames: ['b.example.com'] }),
    ],
    'https://b.example.com',
  ],
  [[object('Service', { ports: [{ port: 8080 }] }, address)], 'http://192.0.2.1:8080'],
  [[object('Service', { ports: [{ port: 80 }] }), object('HTTPRoute', { hostnames: ['a)b'] })], undefined],
])('the URL of case %# is found', (objects, url) => {
  expect(urlOf(objects)).toBe(url)
})
