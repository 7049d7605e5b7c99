import { expect, test } from '@jest/globals'
import { X509Certificate } from 'node:crypto'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { makeAuthority } from '../../lab/certificates.js'
import { serverAccess } from '../../src/inputs/argocd-access.js'
import { parseInputs } from '../../src/inputs/check.js'

const BASE = { targets: 'shop', 'argocd-server': 'argocd.example.com', 'argocd-token': 'a.b.c' }
const access = (inputs, env = {}) =>
  serverAccess(
    parseInputs((name) => ({ ...BASE, ...inputs })[name]),
    env,
  ).get('')
const { cert, key } = await makeAuthority()
const folder = mkdtempSync(join(tmpdir(), 'ca-'))
const file = (name, bytes) => (writeFileSync(join(folder, name), bytes), join(folder, name))

test.each([
  ['argocd.example.com', 'https://argocd.example.com'],
  ['ArgoCD.example.com:443/', 'https://argocd.example.com'],
  ['localhost:8080', 'https://localhost:8080'],
  ['http://argocd-server.argocd', 'http://argocd-server.argocd'],
  ['example.com/cd/', 'https://example.com/cd'],
  ['https://example.com/cd/api/v1/', 'https://example.com/cd'],
  ['[fd00::1]:8080\r\n', 'https://[fd00::1]:8080'],
])('the server %j is %s', (given, server) => {
  expect(access({ 'argocd-server': given }).server).toBe(server)
})

test.each(['a.b.c', ' a.b.c\r\n', 'Bearer a.b.c', '"a.b.c"', '\ufeffa.b.c'])(
  'the token %j is read',
  (given) => {
    expect(access({ 'argocd-token': given }).login).toEqual({ token: 'a.b.c' })
  },
)

test("the command's variable stands in for the token, and yields to both inputs", () => {
  const env = { ARGOCD_AUTH_TOKEN: 'x.y.z\n', ACTIONS_ID_TOKEN_REQUEST_URL: 'http://127.0.0.1' }
  expect(access({ 'argocd-token': '' }, env).login).toEqual({ token: 'x.y.z' })
  expect(access({}, env).login).toEqual({ token: 'a.b.c' })
  expect(access({ 'argocd-token': '', 'argocd-dex-connector': 'gh' }, env).login).toEqual({ connector: 'gh' })
  expect(access({ 'argocd-token': '', 'argocd-server': '' }, env)).toBeUndefined()
})

test.each([
  ['PEM', cert],
  ['CRLF', cert.replaceAll('\n', '\r\n')],
  ['one line', cert.replaceAll('\n', ' ')],
  ['escaped line breaks', cert.replaceAll('\n', '\\n')],
  ['wrapped base64', btoa(cert).replace(/.{76}/g, '$&\n')],
  ['a path', file('ca.pem', `subject=lab\n${cert}`)],
  ['a path of UTF-16', file('wide.pem', Buffer.from(`\ufeff${cert}`, 'utf16le'))],
])('a certificate authority as %s is read', (_, given) => {
  expect(access({ 'argocd-ca': given }).ca).toBe(new X509Certificate(cert).toString())
})

test("force is refused for Argo CD's own rollback, and not for the sync of a revert", () => {
  const rollback = { operation: 'rollback', force: 'true' }
  expect(() => access(rollback)).toThrow('takes neither "force" nor "sync-options"')
  expect(access({ ...rollback, 'write-back': 'commit' }).server).toBe('https://argocd.example.com')
})

test('headers are read by line, with colons in their values', () => {
  const { headers } = access({ 'argocd-headers': 'X-Id: one\r\n\r\n# note\nCookie:a=b:c; d=e ' })
  expect(Object.fromEntries(headers)).toEqual({ 'x-id': 'one', cookie: 'a=b:c; d=e' })
})

test.each([
  [{ 'argocd-server': 'grpc://hunter2.example' }, /"argocd-server" takes a host/],
  [{ 'argocd-server': 'https://me:hunter2@example.com' }, /takes no user or password/],
  [{ 'argocd-server': 'example.com/?token=hunter2' }, /"argocd-server" takes a host/],
  [{ 'argocd-server': 'eyJhunter2.eyJzdWI.c2ln' }, /"argocd-server" takes a host/],
  [{ 'argocd-server': '' }, /"argocd-token" needs "argocd-server"/],
  [{ 'argocd-token': '' }, /needs "argocd-token".*Check the secret's name/],
  [{ 'argocd-token': 'hunter2\nmore' }, /"argocd-token" holds a space, a line break/],
  [{ 'argocd-dex-connector': 'gh' }, /cannot go with "argocd-dex-connector"/],
  [{ 'argocd-token': '', 'argocd-dex-connector': 'gh' }, /"id-token: write"/],
  [{ 'argocd-headers': 'A: b\nhunter2' }, /entry 2 is not one/],
  [{ 'argocd-headers': 'X-Secret: ' }, /no value in entry 1/],
  [{ 'argocd-headers': 'A: hunter2\na: b' }, /repeats a header in entry 2/],
  [{ 'argocd-ca': 'absent/hunter2.pem' }, /"argocd-ca" is neither a PEM certificate/],
  [{ 'argocd-ca': key }, /"argocd-ca" is neither a PEM certificate/],
  [{ 'argocd-ca': folder }, /must name a file/],
  [{ 'argocd-ca': cert.replace(/\n.*\n/, '\n') }, /damaged or cut short/],
  [{ 'argocd-ca': cert, 'argocd-insecure': 'true' }, /cannot go with "argocd-insecure"/],
])('bad input %# is refused, and not quoted', (inputs, message) => {
  expect(() => access(inputs)).toThrow(message)
  expect(() => access(inputs)).not.toThrow(/hunter2/)
})
