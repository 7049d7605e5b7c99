import { afterAll, expect, test } from '@jest/globals'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { stringify } from 'yaml'
import { kubeconfigFor } from '../../lab/admin.js'
import { writeFiles } from '../../lab/repository.js'
import { Secrets } from '../../src/base/secrets.js'
import { Credentials } from '../../src/clients/kube/credentials.js'
import { runExecPlugin } from '../../src/clients/kube/exec-plugin.js'
import { findKubeconfig } from '../../src/clients/kube/kubeconfig-source.js'
import { Kubeconfig } from '../../src/clients/kube/kubeconfig.js'
import { VirtualClock } from '../support/virtual-clock.js'

const HOME = mkdtempSync(join(tmpdir(), 'kubeconfig-'))
afterAll(() => rmSync(HOME, { recursive: true }))
const server = 'https://127.0.0.1:1'
const text = stringify(kubeconfigFor({ server }, { token: 'very-secret-token' }))
const load = (input, env = {}, context = undefined, account = undefined) =>
  new Kubeconfig(findKubeconfig(input, { HOME, ...env }, new Secrets(), account), new Secrets()).context(
    context,
  )

test('base64 of a kubeconfig that PowerShell saved as UTF-16 is read', () => {
  expect(load(Buffer.from(`\ufeff${text}`, 'utf16le').toString('base64')).user.token).toBe(
    'very-secret-token',
  )
})

test('anchors, merge keys, tags and names that YAML 1.1 takes for other things are read', () => {
  const written = `
usual: &usual { cluster: 2026-01-01, namespace: default }
clusters: [{ name: 2026-01-01, cluster: { server: !!python/unicode '${server}' } }]
contexts: [{ name: on, context: { <<: *usual, namespace: no } }]
---
contexts: []`
  expect(load(written)).toMatchObject({ name: 'on', namespace: 'no', cluster: { server } })
})

test('in a pod, the service account is used', () => {
  writeFiles(HOME, { 'account/token': 'pod-token', 'account/namespace': 'ci\n' })
  const context = load(
    undefined,
    { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '443' },
    undefined,
    join(HOME, 'account'),
  )
  expect(context).toMatchObject({
    namespace: 'ci',
    cluster: { server: 'https://[::1]:443' },
    user: { tokenFile: join(HOME, 'account/token') },
  })
})

test.each([
  ['nothing at all', [undefined], /No cluster is configured/],
  ['a token pasted by mistake', ['very-secret-token'], /neither a kubeconfig, nor base64/],
  ['broken YAML', [text.replace('token:', 'token: [')], /not valid YAML or JSON: line \d+/],
  ['a kubeconfig squashed onto one line', [text.replaceAll('\n', ' ')], /not valid YAML/],
  [
    'a token that reads as an alias',
    [text.replace('token: ', 'token: *')],
    /line \d+, an alias has no anchor/,
  ],
  ['a token that reads as a tag', [text.replace('token: ', 'token: !x!')], /line \d+, bad tag/],
  ['a kubeconfig without contexts', ['apiVersion: v1'], /no usable context/],
  ['a misspelt context', [text, {}, 'lob'], /no context "lob".*Did you mean "lab"/],
  ['a server that is no URL', [text.replace('https://', '')], /not a URL/],
  ['contents in KUBECONFIG', [undefined, { KUBECONFIG: text }], /It takes paths/],
])('%s is refused without showing the token', (_, args, message) => {
  expect(() => load(...args)).toThrow(message)
  expect(() => load(...args)).not.toThrow(/very-secret/)
})

test('an exec plugin runs once for concurrent requests, and again on expiry or rejection', async () => {
  const runs = join(HOME, 'runs')
  const script = `require('fs').appendFileSync(process.argv[1], 'x'); console.log('{"status":{"token":"abcd","expirationTimestamp":"1970-01-01T01:00:00Z"}}')`
  const clock = new VirtualClock()
  const context = {
    cluster: { server },
    user: { exec: { command: process.execPath, args: ['-e', script, runs] } },
  }
  const credentials = new Credentials(context, { env: {}, clock, secrets: new Secrets() })
  const runsAfter = async (work) => (await work, readFileSync(runs, 'utf8').length)
  expect(await runsAfter(Promise.all([1, 2, 3, 4, 5].map(() => credentials.get())))).toBe(1)
  credentials.reject(await credentials.get())
  expect([await runsAfter(credentials.get()), await runsAfter(credentials.get())]).toEqual([2, 2])
  clock.time = 3_590_000
  expect(await runsAfter(credentials.get())).toBe(3)
})

test.each([
  ['setInterval(() => {}, 1000)', 200, /gave no answer within/],
  ['console.error("please log in"); process.exit(3)', 30_000, /failed \(3\): please log in/],
  ['console.log("very-secret-token")', 30_000, /printed no ExecCredential with a token or key\.$/],
])('the exec plugin %s is reported', async (script, limit, message) => {
  await expect(
    runExecPlugin({ command: process.execPath, args: ['-e', script] }, { server }, {}, limit),
  ).rejects.toThrow(message)
})

test("an exec plugin is given its cluster's extension, and a CA that is a file", async () => {
  const script = `console.log(JSON.stringify({ status: { token: process.env.KUBERNETES_EXEC_INFO } }))`
  const exec = { command: process.execPath, args: ['-e', script], provideClusterInfo: true }
  const extensions = [
    { name: 'another', extension: {} },
    { name: 'client.authentication.k8s.io/exec', extension: { audience: 'prod' } },
  ]
  const pem = '-----BEGIN CERTIFICATE-----'
  writeFiles(HOME, {
    'exec/ca.crt': pem,
    'exec/config': kubeconfigFor({ server, extensions, 'certificate-authority': 'ca.crt' }, { exec }),
  })
  const { user, cluster } = load(join(HOME, 'exec/config'))
  expect(JSON.parse((await runExecPlugin(user.exec, cluster, {})).token).spec.cluster).toMatchObject({
    config: { audience: 'prod' },
    'certificate-authority-data': btoa(pem),
  })
})

const ARN = 'arn:aws:eks:eu-west-1:111122223333:cluster/prod'
test.each([
  [{ server: ARN }, 'prod'],
  [{ server: ARN.replace('1111', '9999') }, undefined],
  [{ server: 'https://abc.eks.example:443/' }, 'prod'],
  [{ server: 'https://abc.eks.example:6443' }, undefined],
  [{ name: 'prod' }, 'prod'],
])('the destination %j has the context %s', (destination, context) => {
  const clusters = [{ name: ARN, cluster: { server: 'https://ABC.eks.example' } }]
  const text = stringify({ clusters, contexts: [{ name: 'prod', context: { cluster: ARN } }] })
  expect(new Kubeconfig([{ text }], new Secrets()).contextFor(destination, 'other')).toBe(context)
})
