import { expect, test } from '@jest/globals'
import { PassThrough, Readable } from 'node:stream'
import { lifetime } from '../../src/base/lifetime.js'
import { MOST_REQUESTS } from '../../src/clients/http/api.js'
import { connect } from '../../src/clients/kube/cluster.js'
import { settle, VirtualClock } from '../support/virtual-clock.js'

const PODS = { group: '', kind: 'Pod', namespace: 'shop' }
const pod = (name, version) => ({ metadata: { name, namespace: 'shop', resourceVersion: String(version) } })
const json = (status, body, more = {}) => ({ status, body: Readable.from([JSON.stringify(body)]), ...more })

function clusterOver(transport) {
  const clock = new VirtualClock()
  return {
    clock,
    cluster: connect({
      server: 'test',
      namespace: 'shop',
      transport,
      clock,
      signal: lifetime().signal,
      keepCurrent: true,
    }),
  }
}

async function watched(watchStatus = 200) {
  const server = { items: [pod('a', 1)], version: 1, lists: 0, watches: [] }
  const { clock, cluster } = clusterOver(async ({ path }, signal) => {
    if (!path.includes('watch=true'))
      return (
        server.lists++,
        json(200, { items: server.items, metadata: { resourceVersion: String(server.version) } })
      )
    if (watchStatus !== 200) return json(watchStatus, {})
    const body = new PassThrough({ encoding: 'utf8' })
    signal.addEventListener('abort', () => body.end())
    server.watches.push({ from: /resourceVersion=(\d+)/.exec(path)[1], body })
    return { status: 200, body }
  })
  const collection = await cluster.collection(PODS)
  const seen = []
  collection.subscribe(
    {
      onEvent: ({ metadata }, deleted) =>
        seen.push(`${deleted ? '-' : ''}${metadata.name}${metadata.resourceVersion}`),
    },
    cluster.signal,
  )
  await settle()
  const send = (type, object) => (
    server.watches.at(-1).body.write(`${JSON.stringify({ type, object })}\n`),
    settle()
  )
  return { server, clock, cluster, collection, seen, send }
}

test('a silent watch is replaced within 25 s, resuming from the last version', async () => {
  const { server, clock, seen, send } = await watched()
  await send('MODIFIED', pod('a', 2))
  await send('BOOKMARK', pod('', 7))
  await clock.advanceTo(25_000)
  expect([seen, server.watches.map(({ from }) => from), server.lists]).toEqual([['a2'], ['1', '7'], 1])
})

test('after a 410 it lists again, and announces what changed meanwhile', async () => {
  const { server, clock, seen, send } = await watched()
  Object.assign(server, { items: [pod('b', 8)], version: 9 })
  await send('ERROR', { code: 410 })
  await clock.advanceTo(1_000)
  expect([seen, server.watches.at(-1).from]).toEqual([['-a1', 'b8'], '9'])
})

test('it polls when watch is forbidden', async () => {
  const { server, clock, seen } = await watched(403)
  Object.assign(server, { items: [pod('a', 5)], version: 5 })
  await clock.advanceTo(3_500)
  expect([seen, server.lists]).toEqual([['a5'], 4])
})

test('a late subscriber shares the watch, and a lagging event does not undo a newer list', async () => {
  const { server, cluster, collection, seen, send } = await watched()
  Object.assign(server, { items: [pod('a', 5)], version: 5 })
  await collection.relist()
  await send('MODIFIED', pod('a', 3))
  expect((await cluster.collection(PODS)).store.all()).toMatchObject([pod('a', 5)])
  expect([seen, server.watches.length]).toEqual([['a5', 'a3'], 1])
})

test('transient errors are retried after Retry-After, and permanent ones are not', async () => {
  const answers = [
    json(429, {}, { retryAfter: '7' }),
    json(503, {}),
    json(200, pod('a', 1)),
    json(500, { message: 'failed to create typed patch object' }),
  ]
  const { clock, cluster } = clusterOver(async () => answers.shift())
  expect(await clock.through(cluster.get({ ...PODS, name: 'a' }))).toEqual(pod('a', 1))
  expect(clock.now()).toBe(7_200)
  await expect(clock.through(cluster.get({ ...PODS, name: 'a' }))).rejects.toThrow('typed patch')
})

test.each([
  [
    'one 500 after a minute of outage is retried',
    (second) => (second < 60 ? 503 : second < 62 ? 500 : 200),
    'a',
    62,
  ],
  ['nothing but 500s fails after 30 s', () => 500, 'broken', 30],
  ['500s amid an outage fail after 2 minutes', (second) => (second % 20 < 10 ? 500 : 503), 'broken', 120],
])('%s', async (_, statusAt, outcome, seconds) => {
  const { clock, cluster } = clusterOver(async () => {
    const status = statusAt(clock.now() / 1000)
    return json(status, status === 200 ? pod('a', 1) : { message: 'broken' })
  })
  const read = cluster.get({ ...PODS, name: 'a' }).then(
    ({ metadata }) => metadata.name,
    ({ message }) => message,
  )
  expect(await clock.through(read)).toBe(outcome)
  expect(Math.floor(clock.now() / 2000) * 2).toBe(seconds)
})

test('requests are bounded, however many are asked for', async () => {
  let open = 0
  const { cluster } = clusterOver(() => new Promise(() => open++))
  for (let index = 0; index < 500; index++) void cluster.get({ ...PODS, name: `p${index}` })
  await settle()
  expect(open).toBe(MOST_REQUESTS)
})

test('a cluster without Argo CD is told so', async () => {
  const { cluster } = clusterOver(async () => json(404, {}))
  await expect(
    cluster.collection({ group: 'argoproj.io', kind: 'Application', namespace: 'argocd' }),
  ).rejects.toThrow('Is Argo CD installed')
})
