import { expect } from '@jest/globals'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, openSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { join } from 'node:path'
import { stringify } from 'yaml'
import { kubeconfigFor } from '../../lab/admin.js'
import { startApiProxy } from '../../lab/api-proxy.js'
import { makeAdminCertificate, SERVER_NAME } from '../../lab/certificates.js'
import { configMap, deployment, hook, service } from '../../lab/fixtures.js'
import { listen } from '../../lab/loopback.js'
import { OIDC_AUDIENCE, signToken } from '../../lab/oidc-issuer.js'
import { ROOT } from '../../lab/runner.js'
import {
  CA,
  exampleRole,
  expectCrashDiagnosis,
  expectResult,
  lab,
  scenario,
  slow,
  SOON,
  until,
} from './support/scenario.js'

/** Without the add-ons that it would download. */
const QUIET_WINE = { WINEDEBUG: '-all', WINEDLLOVERRIDES: 'mscoree,mshtml=' }

const base64 = (text) => Buffer.from(text).toString('base64')
const configWith = (user, cluster = {}) =>
  kubeconfigFor({ server: lab.server, 'certificate-authority-data': CA, ...cluster }, user)
const waitOn = (scene, config, inputs = {}, options = undefined) =>
  scene.run(
    {
      operation: 'wait',
      targets: 'deployment/web',
      namespace: scene.name,
      kubeconfig: typeof config === 'string' ? config : JSON.stringify(config),
      ...inputs,
    },
    options,
  )
const ready = (scene) => scene.apply(deployment('web', 'lab/ready:v1'))
const slow = (seconds) => deployment('web', 'lab/slow:v1', { env: { SECONDS: String(seconds) } })

const PATIENT = { timeout: '4m', grace: '1h' }

/** Keeps a wait going until it has needed a second token. */
async function untilRenewed(scene, minted, wait) {
  await scene.apply(deployment('web', 'lab/unready:v1'))
  const waiting = wait()
  await until('a second token', () => minted.length > 1, 180_000)
  await ready(scene)
  return waiting
}

async function startTunnel() {
  const tunnels = []
  const server = createServer().on('connect', (request, socket) => {
    tunnels.push(request.url)
    const upstream = connect(Number(new URL(lab.server).port), '127.0.0.1', () =>
      socket.write('HTTP/1.1 200 OK\r\n\r\n'),
    )
    for (const [from, to] of [
      [socket, upstream],
      [upstream, socket],
    ])
      from.on('error', () => to.destroy()).pipe(to)
  })
  return { tunnels, url: `http://127.0.0.1:${await listen(server)}` }
}

/** Lets a user of the lab's OIDC issuer, whose tokens can be short-lived, read the scene's namespace. */
function trustSubject(scene) {
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' }
  return scene.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'ci' },
    roleRef,
    subjects: [{ kind: 'User', name: `github:${scene.name}` }],
  })
}

async function startTokenService(scene, seconds) {
  const minted = []
  const server = createServer((request, response) => {
    const aud = new URL(request.url, 'http://lab').searchParams.get('audience')
    const exp = Math.ceil(Date.now() / 1000) + seconds
    minted.push(
      signToken(lab.authority.key, { iss: lab.issuer, aud, sub: scene.name, exp, jti: minted.length }),
    )
    response.end(JSON.stringify({ value: minted.at(-1), exp }))
  })
  await trustSubject(scene)
  return { minted, url: `http://127.0.0.1:${await listen(server)}/token?v=1` }
}

slow(
  'a kubeconfig as YAML, JSON, CRLF, base64, wrapped base64 or a path gives the same result, with its token masked',
  async (scene) => {
    await ready(scene)
    const config = configWith({ token: lab.token })
    const yaml = stringify(config)
    const forms = [
      yaml,
      JSON.stringify(config, undefined, 2),
      `\ufeff${yaml.replaceAll('\n', '\r\n')}`,
      base64(yaml),
      `${base64(yaml).replace(/.{76}/g, '$&\n')}\n`,
      lab.kubeconfig,
    ]
    for (const form of forms) {
      const step = await waitOn(scene, form)
      expectResult(step, 'succeeded')
      expect(step.masks).toContain(lab.token)
      expect(step.log + step.summary).not.toContain(lab.token)
    }
    expectResult(await waitOn(scene, ''), 'failed', /"kubeconfig" is empty.*forks/)
    expectResult(
      await waitOn(scene, configWith({ token: 'not-a-token' })),
      'failed',
      /rejected the credentials/,
    )
    expectResult(
      await waitOn(scene, configWith({ token: lab.token }, { 'certificate-authority-data': undefined })),
      'failed',
      /certificate-authority/,
    )
  },
)

scenario('token files, client certificates and several files in KUBECONFIG connect', async (scene) => {
  await ready(scene)
  const pair = await makeAdminCertificate(lab.authority)
  expectResult(
    await waitOn(
      scene,
      configWith({ 'client-certificate-data': base64(pair.cert), 'client-key-data': base64(pair.key) }),
    ),
    'succeeded',
  )
  const { users, ...rest } = kubeconfigFor(
    { server: lab.server, 'certificate-authority': 'ca.crt' },
    { tokenFile: 'token' },
  )
  scene.write({
    'one/config': rest,
    'one/ca.crt': lab.authority.cert,
    'two/config': { users, 'current-context': 'other' },
    'two/token': `${lab.token}\n`,
  })
  const KUBECONFIG = ['one/config', 'absent', 'two/config']
    .map((file) => join(scene.workspace, file))
    .join(':')
  expectResult(await waitOn(scene, 'auto', {}, { env: { KUBECONFIG } }), 'succeeded')
})

scenario("a server that only the system's trust store knows is trusted", async (scene) => {
  await ready(scene)
  scene.write({ 'system.pem': lab.authority.cert })
  const config = configWith({ token: lab.token }, { 'certificate-authority-data': undefined })
  const env = { SSL_CERT_FILE: join(scene.workspace, 'system.pem') }
  expectResult(await waitOn(scene, config, {}, { env }), 'succeeded')
})

scenario("the command does not print GitHub's OIDC token", async (scene) => {
  await ready(scene)
  const { url, minted } = await startTokenService(scene, 600)
  const env = { ACTIONS_ID_TOKEN_REQUEST_URL: url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'runner-token' }
  const flags = ['-n', scene.name, '--oidc-audience', OIDC_AUDIENCE, '--json']
  const { stdout, stderr } = await scene.command(['wait', 'deployment/web', ...flags], env)
  expect(stdout + stderr).not.toContain(minted[0])
  expect(JSON.parse(stdout).result).toBe('succeeded')
})

scenario('impersonation takes the user and the groups', async (scene) => {
  await ready(scene)
  expectResult(
    await waitOn(scene, configWith({ token: lab.token, as: 'nobody' })),
    'failed',
    /User "nobody" cannot get/,
  )
  expectResult(
    await waitOn(
      scene,
      configWith({ token: lab.token, as: 'nobody', 'as-groups': ['some', 'system:masters'] }),
    ),
    'succeeded',
  )
})

scenario(
  'proxy-url with tls-server-name, HTTPS_PROXY, which spares loopback, and a server with a path all connect',
  async (scene) => {
    await ready(scene)
    const { tunnels, url } = await startTunnel()
    const user = { token: lab.token }
    expectResult(await waitOn(scene, configWith(user), {}, { env: { HTTPS_PROXY: url } }), 'succeeded')
    expect(tunnels).toEqual([])
    const named = configWith(user, { server: `https://${SERVER_NAME}` })
    expectResult(await waitOn(scene, named, {}, { env: { HTTPS_PROXY: url } }), 'succeeded')
    expect(new Set(tunnels.splice(0))).toEqual(new Set([`${SERVER_NAME}:443`]))
    // Only the tunnel sees this name, and it always connects to the lab.
    const hidden = { server: 'https://behind-the-proxy.invalid', 'proxy-url': url }
    expectResult(
      await waitOn(scene, configWith(user, { ...hidden, 'tls-server-name': SERVER_NAME })),
      'succeeded',
    )
    expectResult(await waitOn(scene, configWith(user, hidden)), 'failed', /tls-server-name/)
    const proxy = await startApiProxy(lab, { prefix: '/k8s/clusters/c-1' })
    expectResult(await waitOn(scene, proxy.kubeconfig), 'succeeded')
    proxy.close()
  },
)

scenario(
  "an exec plugin's tokens that last 5 s carry a longer wait, and it sees no inputs",
  async (scene) => {
    const { url, minted } = await startTokenService(scene, 5)
    const plugin = `#!/usr/bin/env node
require('fs').writeFileSync(process.env.SEEN, JSON.stringify(process.env))
fetch('${url}&audience=${OIDC_AUDIENCE}').then((it) => it.json()).then(({ value, exp }) =>
  console.log(JSON.stringify({ status: { token: value, expirationTimestamp: new Date(exp * 1000) } })))`
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: './plugin.cjs',
      provideClusterInfo: true,
      env: [{ name: 'SEEN', value: join(scene.workspace, 'seen') }],
    }
    scene.write({ 'plugin.cjs': plugin, config: configWith({ exec }) })
    chmodSync(join(scene.workspace, 'plugin.cjs'), 0o755)
    const step = await untilRenewed(scene, minted, () =>
      waitOn(scene, join(scene.workspace, 'config'), PATIENT),
    )
    expectResult(step, 'succeeded')
    expect(step.masks).toEqual(expect.arrayContaining(minted))
    const seen = JSON.parse(readFileSync(join(scene.workspace, 'seen'), 'utf8'))
    expect(Object.keys(seen).filter((name) => name.startsWith('INPUT_'))).toEqual([])
    expect(JSON.parse(seen.KUBERNETES_EXEC_INFO).spec).toMatchObject({
      interactive: false,
      cluster: { server: lab.server },
    })
  },
)

scenario(
  'on Windows, an exec plugin that is a .cmd starts',
  async (scene) => {
    await ready(scene)
    const credential = JSON.stringify({ kind: 'ExecCredential', status: { token: lab.token } })
    scene.write({
      'cloud.cmd': `@echo off\r\nif "%~1"=="a b" echo ${credential}\r\n`,
      config: configWith({ exec: { command: 'cloud', args: ['a b'] } }),
    })
    const env = { PATH: process.env.PATH, WINEPREFIX: join(scene.workspace, 'wine'), ...QUIET_WINE }
    // Under Wine, Node can write to a file but not to a pipe.
    const log = openSync(join(scene.workspace, 'log'), 'w')
    const wine = (...args) =>
      once(spawn('wine', args, { env, cwd: scene.workspace, stdio: ['ignore', log, log] }), 'exit')
    await wine('reg', 'add', 'HKCU\\Software\\Wine', '/v', 'Version', '/d', 'win10')
    const command = ['wait', `deployment/${scene.name}/web`, '--kubeconfig', 'config']
    const [code] = await wine(process.env.WINDOWS_NODE, join(ROOT, 'dist/cli.js'), ...command)
    expect([code, readFileSync(join(scene.workspace, 'log'), 'utf8')]).toEqual([
      0,
      expect.stringContaining('Wait succeeded'),
    ])
  },
  { when: Boolean(process.env.WINDOWS_NODE) },
)

scenario('an exec plugin that is not installed is named', async (scene) => {
  expectResult(
    await waitOn(scene, configWith({ exec: { command: 'absent-auth-plugin' } })),
    'failed',
    /"absent-auth-plugin" is not installed/,
  )
})

scenario(
  "GitHub's OIDC token gives access without a secret, and is renewed during a long wait",
  async (scene) => {
    const { url, minted } = await startTokenService(scene, 5)
    const env = { ACTIONS_ID_TOKEN_REQUEST_URL: url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'runner-token' }
    const config = { ...configWith({}), users: undefined }
    const wait = () => waitOn(scene, config, { 'oidc-audience': OIDC_AUDIENCE, ...PATIENT }, { env })
    expectResult(await untilRenewed(scene, minted, wait), 'succeeded')
    expectResult(
      await waitOn(scene, config, { 'oidc-audience': 'another' }, { env }),
      'failed',
      /rejected the credentials/,
    )
    expectResult(await waitOn(scene, config, { 'oidc-audience': OIDC_AUDIENCE }), 'failed', /id-token: write/)
  },
)

scenario('[main] the example roles are enough for a sync, a diagnosis and a rollback', async (scene) => {
  const grants = [
    ['argocd', exampleRole('argocd.yaml', 'gitops-sync-applications')],
    [scene.name, exampleRole('workloads.yaml', 'gitops-sync-workloads')],
  ]
  const kubeconfig = await scene.userWith(grants)
  await scene.push(
    deployment('web', 'lab/ready:v1'),
    service('web'),
    configMap('a'),
    hook('PreSync', 'migrate', 'lab/ready:v1'),
  )
  await scene.createApp()
  expect((await scene.sync({ kubeconfig })).report).toMatchObject({ result: 'succeeded', warnings: [] })
  await scene.push(deployment('web', 'lab/crash:v2'))
  const step = await scene.sync({ kubeconfig, 'rollback-on-failure': true, ...SOON })
  expectCrashDiagnosis(step)
  expect(step.outputs['rolled-back']).toBe('true')
})

scenario('without permission to watch, it polls', async (scene) => {
  const rules = exampleRole('workloads.yaml', 'gitops-sync-workloads').map((rule) => ({
    ...rule,
    verbs: ['get', 'list'],
  }))
  const kubeconfig = await scene.userWith([[scene.name, rules]])
  await scene.apply(slow(4))
  expectResult(await waitOn(scene, kubeconfig), 'succeeded')
})

scenario('a watch that goes silent without closing does not keep the verdict away', async (scene) => {
  await scene.push(deployment('web', 'lab/crash:v1'))
  await scene.createApp()
  const isFirstWatch = (exchange) => exchange === proxy.exchanges.find(({ isWatch }) => isWatch)
  const proxy = await startApiProxy(lab, { onChunk: (exchange) => !isFirstWatch(exchange) })
  expectCrashDiagnosis(await scene.sync({ kubeconfig: proxy.kubeconfig, ...SOON }))
  proxy.close()
})

scenario(
  "when the reply to the operation's write is lost, there is one operation and the right verdict",
  async (scene) => {
    await scene.push(deployment('web', 'lab/ready:v1'))
    await scene.createApp()
    const writes = []
    const proxy = await startApiProxy(lab, {
      faultFor: ({ body }) =>
        body.includes('"operation"') && writes.push(body) === 1 ? 'lost-reply' : undefined,
    })
    expectResult(await scene.sync({ kubeconfig: proxy.kubeconfig }), 'succeeded')
    proxy.close()
    expect(writes.length).toBeGreaterThan(1)
    expect((await scene.get('app')).status.history).toHaveLength(1)
  },
)

scenario('waiting costs no requests beyond the watches', async (scene) => {
  await scene.push(deployment('web', 'lab/unready:v1'))
  await scene.createApp()
  const proxy = await startApiProxy(lab)
  const running = scene.start({ targets: scene.name, kubeconfig: proxy.kubeconfig })
  const watches = () =>
    proxy.exchanges.filter(({ isWatch, path }) => isWatch && path.includes('/events')).length
  const others = () => proxy.exchanges.filter(({ isWatch }) => !isWatch).length
  await until('the events to be watched anew', () => watches() === 2)
  const before = others()
  await until('the events to be watched anew', () => watches() === 3)
  expect(others()).toBe(before)
  running.process.kill('SIGINT')
  expect((await running.result).log).toMatch(/after \S+, waiting for Deployment \S+\/web/)
  proxy.close()
})
