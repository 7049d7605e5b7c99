import { expect, test } from '@jest/globals'
import { lifetime } from '../../src/base/lifetime.js'
import { Wakeup } from '../../src/base/wakeup.js'
import { RelatedInTree } from '../../src/drivers/argo/server/related.js'
import { Tree } from '../../src/drivers/argo/server/tree.js'
import { troublesOf } from '../../src/health/diagnosis/troubles.js'
import { settle, VirtualClock } from '../support/virtual-clock.js'

const REFUSED = { conditions: [{ type: 'ReplicaFailure', status: 'True', message: 'exceeded quota: pods' }] }
const annotations = { 'deployment.kubernetes.io/revision': '2' }
const object = (apiVersion, kind, name, owner, status) => ({
  apiVersion,
  kind,
  metadata: {
    name,
    uid: name,
    resourceVersion: '1',
    generation: 1,
    annotations,
    ownerReferences: [{ uid: owner }],
  },
  spec: { containers: [{ name: 'app' }] },
  status,
})
const deployment = (status) =>
  object('apps/v1', 'Deployment', 'web', '', { observedGeneration: 1, ...status })
const ROLLOUT = object('argoproj.io/v1alpha1', 'Rollout', 'web', '', {
  observedGeneration: '1',
  currentPodHash: 'new',
})
const waiting = { reason: 'InvalidImageName', message: 'no such name' }
const LIVE = [
  object('apps/v1', 'ReplicaSet', 'web-new', 'web', REFUSED),
  object('v1', 'Pod', 'new-pod', 'web-new', {
    phase: 'Pending',
    containerStatuses: [{ name: 'app', state: { waiting } }],
  }),
]
const node = (kind, name, owner, more) => ({
  kind,
  name,
  uid: name,
  resourceVersion: '1',
  parentRefs: [{ uid: owner }],
  ...more,
})
const POD_ONLY = [['new-pod', 'events of new-pod'], [/InvalidImageName/]]
const BOTH = [
  ['web-new', 'new-pod', 'events of web-new', 'events of new-pod'],
  [/InvalidImageName/, /exceeded quota/],
]

test.each([
  ["a Deployment's pods alone", deployment(), 'Progressing', ...POD_ONLY],
  ["a Rollout's pods alone", ROLLOUT, 'Progressing', ...POD_ONLY],
  ['the ReplicaSet too if the tree calls it degraded', deployment(), 'Degraded', ...BOTH],
  ['the ReplicaSet too if the workload tells of a refusal', deployment(REFUSED), 'Progressing', ...BOTH],
])('through the server, a diagnosis reads %s', async (_, workload, status, expectedReads, causes) => {
  const tree = new Tree([
    node('ReplicaSet', 'web-old', 'web', { info: [{ value: 'Rev:1' }] }),
    node('ReplicaSet', 'web-new', 'web', { info: [{ value: 'Rev:2' }], health: { status } }),
    node('Pod', 'old-pod', 'web-old'),
    node('Pod', 'new-pod', 'web-new'),
  ])
  let follower
  const watch = { follow: (it) => (follower = it), catchUp: (depth) => follower(tree, depth) }
  const reads = []
  const reader = {
    get: async ({ name }) => (reads.push(name), LIVE.find((it) => it.metadata.name === name)),
    warningsAbout: async ({ metadata }) => (reads.push(`events of ${metadata.name}`), []),
  }
  const clock = new VirtualClock()
  const around = new RelatedInTree(watch, reader, new Wakeup(clock, lifetime().signal), clock)
  around.open(workload, 'pods', 'replicasets', 'events')
  await settle()
  expect(reads).toEqual(expectedReads)
  expect(troublesOf(workload, around, 0).map(({ summary }) => summary)).toEqual(
    causes.map((cause) => expect.stringMatching(cause)),
  )
})
