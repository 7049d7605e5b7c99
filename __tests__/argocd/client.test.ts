import { afterAll, expect, test } from '@jest/globals'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { listen, LOOPBACK } from '../../lab/loopback.js'
import { systemClock } from '../../src/base/clock.js'
import { lifetime } from '../../src/base/lifetime.js'
import { Secrets } from '../../src/base/secrets.js'
import { ServerClient } from '../../src/clients/argocd/client.js'
import { Poll } from '../../src/clients/argocd/streams.js'
import { VirtualClock } from '../support/virtual-clock.js'

const life = lifetime()
const { signal } = life
afterAll(() => life.abort())

const PAGE = '\n<!DOCTYPE html><title>Sign in</title>'
const SHOP = { path: '/applications/shop' }
/** The forms in which argocd-server 3.4.3 gives the error of a call and of a stream. */
const refusal = (status, code, message) => [status, { error: message, code, message }]
const streamRefusal = (status, code, message) => [
  status,
  { error: { grpc_code: code, http_code: status, message } },
]

/** What stands at the server's address. `answer` gives a status, a body and headers. */
async function front(answer) {
  const seen = []
  const server = createServer(async (request, response) => {
    seen.push({ url: request.url, headers: request.headers, body: await text(request) })
    const [status, body = '', headers] = answer(request, seen.length) ?? []
    if (!status) return response.destroy()
    response.writeHead(status, { connection: 'close', ...headers })
    response.end(typeof body === 'string' ? body : JSON.stringify(body))
  })
  return { seen, url: `http://${LOOPBACK}:${await listen(server)}` }
}

function clientOf(server, access = {}, options = {}) {
  return new ServerClient(
    { server, login: { token: 'the.own.token' }, insecure: false, headers: new Map(), ...access },
    {
      env: {},
      clock: systemClock,
      secrets: new Secrets(),
      signal,
      mintToken: async () => 'oidc',
      ...options,
    },
  )
}

test.each([
  ['a sign-in page', [200, PAGE], /a sign-in page, in place of JSON.*"argocd-headers"/],
  [
    'a redirect to one',
    [302, '', { location: '/oauth2/start?rd=x' }],
    /\/oauth2\/start, which looks like a sign-in page.*"argocd-headers"/,
  ],
  ["a proxy's 401", [401, PAGE], /in front of .* refused the request \(401\).*"argocd-headers"/],
  ["a proxy's 403 in JSON", [403, { code: 403, message: 'no' }], /in front of .*"argocd-headers"/],
  ['a wrong prefix', [404, '404 page not found'], /Check "argocd-server", and its path prefix/],
  ['a wrong token', refusal(401, 16, 'no session information'), /rejected the token.*"argocd-token"/],
  ['a lasting 500', refusal(500, 2, 'error parsing the selector: no'), /error parsing the selector/],
  [
    'a missing right',
    refusal(403, 7, 'permission denied: applications, sync, default/shop, sub: proj:a:ci, iat: 2026'),
    'p, proj:a:ci, applications, sync, default/shop, allow',
  ],
  [
    "a stream's missing right",
    streamRefusal(403, 7, 'permission denied: logs, get, default/shop, sub: ci, iat: 2026'),
    'p, ci, logs, get, default/shop, allow',
  ],
])('%s is named, and not tried again', async (_, answer, message) => {
  const { url, seen } = await front(() => answer)
  await expect(clientOf(url).call(SHOP, signal)).rejects.toThrow(message)
  expect(seen.length).toBe(answer[1].code === 16 ? 2 : 1)
})

test.each([301, 302, 307, 308])('a %d to another origin is not followed', async (status) => {
  const other = await front(() => [200, {}])
  const { url } = await front((request) => [status, '', { location: `${other.url}/cd${request.url}` }])
  await expect(clientOf(url).call(SHOP, signal)).rejects.toThrow(
    `redirects to ${other.url}/cd, which is not sent the token`,
  )
  expect(other.seen).toEqual([])
})

test('a redirect of the API within its origin is followed, but not for ever', async () => {
  const { url } = await front((request) =>
    request.url.startsWith('/cd/') ? [200, { ok: true }] : [308, '', { location: `/cd${request.url}` }],
  )
  expect(await clientOf(url).call(SHOP, signal)).toEqual({ ok: true })
  const loop = await front((request) => [308, '', { location: `/cd${request.url}` }])
  await expect(clientOf(loop.url).call(SHOP, signal)).rejects.toThrow('redirects to')
})

test('a bare denial is a missing right only if the server says that it is', async () => {
  const needs = ['applications', 'sync', 'default/shop']
  const serverThat = (value) =>
    front(({ url }, nth) =>
      url.endsWith('/can-i/applications/sync/default/shop')
        ? [200, { value }]
        : nth === 1
          ? refusal(403, 7, 'permission denied')
          : [200, { ok: true }],
    )
  await expect(clientOf((await serverThat('no')).url).call({ ...SHOP, needs }, signal)).rejects.toThrow(
    'applications, sync, default/shop, allow',
  )
  expect(await clientOf((await serverThat('yes')).url).call({ ...SHOP, needs }, signal)).toEqual({ ok: true })
})

test.each([
  ['took effect is not sent again', { landed: true }, 1],
  ['did not is sent again', undefined, 2],
])('a write whose reply is lost, and that %s', async (_, landed, sent) => {
  const { url, seen } = await front((_, nth) => (nth === 1 ? undefined : [200, { landed: false }]))
  const answer = await clientOf(url).callOnce({ ...SHOP, method: 'POST' }, signal, async () => landed)
  expect([answer, seen.length]).toEqual([landed ?? { landed: false }, sent])
})

test('the token and the headers go with the prefix, and are hidden', async () => {
  const { url, seen } = await front(() => [200, {}])
  const secrets = new Secrets()
  const headers = new Map([['cookie', 'session=0123456789abcdef']])
  await clientOf(`${url}/cd`, { headers }, { secrets }).call({ ...SHOP, query: { a: 'b&c' } }, signal)
  expect(seen).toMatchObject([
    {
      url: '/cd/api/v1/applications/shop?a=b%26c',
      headers: { authorization: 'Bearer the.own.token', cookie: 'session=0123456789abcdef' },
    },
  ])
  expect(secrets.redact('the.own.token 0123456789abcdef')).toBe('*** ***')
})

test('requests share one exchanged token, until it expires or is rejected', async () => {
  const clock = new VirtualClock()
  let [issued, revoked] = [0, '']
  const { url } = await front(({ url, headers }) => {
    if (url === '/api/dex/token') return [200, { access_token: `token-${++issued}`, expires_in: 600 }]
    return headers.authorization === revoked
      ? refusal(401, 16, 'invalid session')
      : [200, { by: headers.authorization }]
  })
  const client = clientOf(url, { login: { connector: 'github' } }, { clock })
  const bearer = async () => (await client.call(SHOP, signal)).by
  expect(await Promise.all([bearer(), bearer()])).toEqual(['Bearer token-1', 'Bearer token-1'])
  await clock.advanceTo(590_000)
  expect((revoked = await bearer())).toBe('Bearer token-2')
  expect(await bearer()).toBe('Bearer token-3')
})

test.each([
  [[401, { error: 'access_denied' }], /did not accept GitHub's OIDC token/],
  [[404, 'Not Found'], /runs no Dex/],
  [[200, PAGE], /"argocd-headers"/],
])('a failed exchange (%j) names its input and its cause', async (answer, message) => {
  const { url } = await front(() => answer)
  const calling = clientOf(url, { login: { connector: 'github' } }).call(SHOP, signal)
  await expect(calling).rejects.toThrow('"argocd-dex-connector" got no token')
  await expect(calling).rejects.toThrow(message)
})

test.each([
  ['less and less often while the stream is enough', true, [1, 3, 7, 15, 23]],
  ['each second while it is not', false, [1, 2, 3, 4, 5]],
])('a poll looks %s, and soon after each event', async (_, isEnough, seconds) => {
  const clock = new VirtualClock()
  const looks = []
  const poll = new Poll(
    { api: { clock }, polls: 0 },
    signal,
    async () => (looks.push(clock.now() / 1000), isEnough),
    console.error,
  )
  await clock.advanceTo(seconds.at(-1) * 1000)
  poll.heard()
  await clock.advanceTo(clock.now() + 1_000)
  expect(looks).toEqual([...seconds, seconds.at(-1) + 1])
})

test.each([
  [2, true, 1],
  [20, true, 5],
  [50, true, 8],
  [50, false, 1],
])('each of %d polls (streams working: %s) first looks after %d s', async (amount, isWorking, seconds) => {
  const clock = new VirtualClock()
  const [client, stream] = [{ api: { clock }, polls: 0 }, { isWorking: false }]
  const looks = []
  const look = async () => looks.push(clock.now() / 1000)
  const ended = lifetime()
  for (const own of [signal, ended.signal])
    for (let made = 0; made < amount; made++) new Poll(client, own, look, console.error, stream)
  ended.abort()
  stream.isWorking = isWorking
  await clock.advanceTo(seconds * 1000)
  expect(looks).toEqual(Array(amount).fill(seconds))
})
