import { expect, test } from '@jest/globals'
import { createServer as httpServer } from 'node:http'
import { createServer } from 'node:https'
import { connect, createServer as tcpServer } from 'node:net'
import { text } from 'node:stream/consumers'
import { generate } from 'selfsigned'
import { makeAuthority, SERVER_NAME } from '../../lab/certificates.js'
import { listen, LOOPBACK } from '../../lab/loopback.js'
import { proxyFor } from '../../src/clients/http/proxy.js'
import { openRoute } from '../../src/clients/http/route.js'
import { Silence } from '../../src/clients/http/transport.js'

const root = await makeAuthority()
const serve = (pair) =>
  listen(createServer(pair, (_, response) => response.setHeader('connection', 'close').end('hello')))
const get = async (route, env = {}) =>
  text((await openRoute(route, env)({ method: 'GET', path: '/' }, {}, new AbortController().signal)).body)

function splice(socket, port) {
  const upstream = connect(port, LOOPBACK)
  socket.on('error', () => upstream.destroy()).pipe(upstream)
  upstream.on('error', () => socket.destroy()).pipe(socket)
}

test.each([
  ['https://api.corp.example', 'corp.example', false],
  ['https://corp.example', 'other, CORP.example', false],
  ['https://notcorp.example', 'corp.example', true],
  ['https://api.corp.example', '.corp.example', false],
  ['https://api.corp.example', '*.corp.example', false],
  ['https://corp.example', '.corp.example', true],
  ['https://corp.example', 'corp.example:443', false],
  ['https://corp.example:6443', 'corp.example:443', true],
  ['https://corp.example', '*', false],
  ['https://10.1.2.3:6443', '10.0.0.0/8', false],
  ['https://11.1.2.3:6443', '10.0.0.0/8', true],
  ['https://10.1.2.3:6443', '10.1.2.3:6443', false],
  ['https://10.1.2.3', '10.0.0.0/99,fd00::/8,2.3', true],
  ['https://[fd00::1]:6443', 'fd00::/8', false],
  ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://localhost:6443', '', false],
])('whether %s goes through the proxy with NO_PROXY=%s', (server, NO_PROXY, isProxied) => {
  expect(proxyFor(new URL(server), { https_proxy: 'proxy', NO_PROXY })).toBe(isProxied ? 'proxy' : undefined)
})

test('an intermediate authority is trusted without its root, and vouches for nothing else', async () => {
  const issue = async (ca, name, extension) => {
    const options = { algorithm: 'sha256', ca, extensions: [extension] }
    const { cert, private: key } = await generate([{ name: 'commonName', value: name }], options)
    return { cert, key }
  }
  const names = { name: 'subjectAltName', altNames: [{ type: 7, ip: LOOPBACK }] }
  const intermediate = await issue(root, 'intermediate', { name: 'basicConstraints', cA: true })
  const getFrom = async (issuer) =>
    get({
      server: `https://${LOOPBACK}:${await serve(await issue(issuer, 'api', names))}`,
      ca: intermediate.cert,
    })
  expect(await getFrom(intermediate)).toBe('hello')
  await expect(getFrom(root)).rejects.toThrow(/unable to (verify|get local issuer)/)
})

test('a proxy with no scheme is spoken to over plain HTTP', async () => {
  const port = await serve(root)
  const proxy = httpServer().on('connect', (_, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    splice(socket, port)
  })
  const HTTPS_PROXY = `${LOOPBACK}:${await listen(proxy)}`
  expect(await get({ server: `https://${SERVER_NAME}`, ca: root.cert }, { HTTPS_PROXY })).toBe('hello')
})

test.each(['socks5', 'socks5h'])('a %s proxy is given the name to resolve', async (scheme) => {
  const port = await serve(root)
  const asked = []
  const proxy = tcpServer((socket) =>
    socket.once('data', () => {
      socket.write(Buffer.from([5, 0]))
      socket.once('data', (request) => {
        asked.push(request.subarray(5, -2).toString())
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        splice(socket, port)
      })
    }),
  )
  const route = { server: 'https://localhost', ca: root.cert, serverName: SERVER_NAME }
  expect(await get({ ...route, proxy: `${scheme}://${LOOPBACK}:${await listen(proxy)}` })).toBe('hello')
  expect(asked).toEqual(['localhost'])
})

test('a proxy of an unknown kind is refused without showing its password', () => {
  expect(() => openRoute({ server: 'https://localhost', proxy: 'ftp://me:hunter2@localhost' }, {})).toThrow(
    /^The proxy for https:\/\/localhost is not an http, https or socks5 address\.$/,
  )
})

test('once one connection is given up as silent, no idle one is tried', async () => {
  const silent = new Set()
  const sockets = []
  const server = httpServer(({ socket }, response) => silent.has(socket) || response.end('hello'))
  server.on('connection', (socket) => sockets.push(socket))
  const send = openRoute({ server: `http://${LOOPBACK}:${await listen(server)}` }, {})
  const ask = async ({ signal } = new AbortController()) =>
    text((await send({ method: 'GET', path: '/' }, {}, signal)).body)
  await Promise.all([ask(), ask(), ask()])
  for (const socket of sockets) silent.add(socket)

  const waiting = new AbortController()
  server.once('request', () => waiting.abort(new Silence('no answer')))
  await expect(ask(waiting)).rejects.toThrow('no answer')

  expect([await ask(), sockets.length]).toEqual(['hello', 4])
  server.closeAllConnections()
})
