import { expect, test } from '@jest/globals'
import { PassThrough, Readable } from 'node:stream'
import { lifetime } from '../../src/base/lifetime.js'
import { Wakeup } from '../../src/base/wakeup.js'
import { NamespaceWatch } from '../../src/health/diagnosis/namespace-watch.js'
import { connect } from '../../src/clients/kube/cluster.js'
import { settle, VirtualClock } from '../support/virtual-clock.js'

const OWNER = { metadata: { uid: 'ours' } }
const pod = (name, owner, version) => ({
  metadata: { name, uid: name, resourceVersion: `${version}`, ownerReferences: owner && [{ uid: owner }] },
})

test.each([
  ['a new pod of its own', pod('new', 'ours', 2), [1, 2]],
  ['a change to one', pod('known', 'ours', 2), [1, 1]],
  ['one that its owner lets go', pod('known', undefined, 2), [1, 0]],
  ["no other workload's", pod('new', 'theirs', 2), [1]],
])('a target wakes for %s', async (_, object, podsSeen) => {
  const [clock, { signal }, watch] = [new VirtualClock(), lifetime(), new PassThrough({ encoding: 'utf8' })]
  const list = JSON.stringify({ items: [pod('known', 'ours', 1)], metadata: { resourceVersion: '1' } })
  const transport = async ({ path }) => ({
    status: 200,
    body: path.includes('watch=true') ? watch : Readable.from([list]),
  })
  const cluster = connect({ server: 'test', namespace: '', transport, clock, signal, keepCurrent: true })
  const wakeup = new Wakeup(clock, signal)
  const around = new NamespaceWatch(cluster, 'shop', wakeup)
  const seen = []
  void wakeup.until(() => void (around.open(OWNER, 'pods') && seen.push(around.podsOf(OWNER).length)))
  await settle()
  watch.write(`${JSON.stringify({ type: 'MODIFIED', object })}\n`)
  await settle()
  expect(seen).toEqual(podsSeen)
})
