import { expect } from '@jest/globals'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { startApiProxy } from '../../lab/api-proxy.js'
import { callServer, DEX_SUBJECT } from '../../lab/argocd-server.js'
import { openProject } from '../../lab/argocd.js'
import { SERVER_NAME } from '../../lab/certificates.js'
import { DEX_CONNECTOR } from '../../lab/dex.js'
import { application, configMap, deployment, hook } from '../../lab/fixtures.js'
import { listen, LOOPBACK } from '../../lab/loopback.js'
import { signToken } from '../../lab/oidc-issuer.js'
import { claim } from './support/releases.js'
import {
  AT_ONCE,
  expectCrashDiagnosis,
  expectResult,
  FULL,
  lab,
  rowOf,
  scenario,
  slow,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'
import { AUTO, broken, good } from './support/shorthands.js'

const syncAs = (scene, account, inputs = {}, options = undefined) =>
  scene.sync({ ...scene.viaServer(account), ...inputs }, options)
const startIngress = (options) => startApiProxy({ ...lab, server: lab.argocd.server }, options)
const everythingOf = (step) =>
  [step.log, step.summary, JSON.stringify([step.report, step.outputs])].join('\n')

async function prepare(scene, spec = undefined) {
  const revision = await scene.push(good())
  await scene.createApp(spec)
  return revision
}

/** The token of a role in the scene's own project, with these `resource, action` pairs. */
async function roleToken(scene, role, ...rights) {
  const { name } = scene
  const policies = rights.map((right) => `p, proj:${name}:${role}, ${right}, ${name}/*, allow`)
  const project = await scene.cluster.get({ ...scene.ref('app', name), kind: 'AppProject' })
  await scene.apply(openProject(name, { roles: [...(project?.spec.roles ?? []), { name: role, policies }] }))
  const access = { server: lab.argocd.server, ca: lab.authority.cert }
  const { token } = await until('the role', () =>
    callServer(
      { ...access, token: lab.argocd.tokens.admin },
      'POST',
      `/api/v1/projects/${name}/roles/${role}/token`,
      {},
    ).catch(() => {}),
  )
  await until(
    'its token to count',
    async () => (await callServer({ ...access, token }, 'GET', '/api/v1/session/userinfo')).loggedIn,
  )
  return token
}

scenario('[main] get and sync are enough to deploy, and to name a cause without the log', async (scene) => {
  const revision = await prepare(scene)
  const first = await syncAs(scene, 'deployer')
  expectResult(first, 'succeeded')
  expect([first.outputs.revision, warningsOf(first)]).toEqual([revision, ''])
  expect((await scene.get('app')).status.operationState.operation.initiatedBy.username).toBe('deployer')

  await scene.push(broken())
  const step = await syncAs(scene, 'deployer', SOON)
  expectResult(step, 'failed', /Deployment \S+\/web: container "api" exits with code 1/)
  expect(step.summary).toContain('Back-off restarting failed container')
  expect(warningsOf(step)).toContain('logs, get')
  expectCrashDiagnosis(await syncAs(scene, 'admin', { operation: 'status' }))
})

scenario('an object that the resource tree has yet to show is not taken for missing', async (scene) => {
  let misses = 4
  const ingress = await startIngress({
    onRequest(exchange) {
      if (/\/resource\?.*kind=Deployment/.test(exchange.path) && misses-- > 0)
        exchange.path = exchange.path.replace('resourceName=web', 'resourceName=unseen')
    },
  })
  await prepare(scene)
  const step = await syncAs(scene, 'deployer', { 'argocd-server': ingress.server, grace: '0s' })
  ingress.close()
  expectResult(step, 'succeeded')
  expect([misses < 0, warningsOf(step)]).toEqual([true, ''])
})

slow('[main] a read-only token waits for auto-sync, and is told what else would take', async (scene) => {
  await prepare(scene, AUTO)
  expectResult(await syncAs(scene, 'reader', { operation: 'wait' }), 'succeeded')
  const revision = await scene.push(good('v2'))
  const step = await syncAs(scene, 'reader')
  expectResult(step, 'succeeded')
  expect([step.outputs.revision, await scene.imageOf()]).toEqual([revision, 'lab/ready:v2'])

  const line = (action) => `p, reader, applications, ${action}, default/${scene.name}, allow`
  expectResult(await syncAs(scene, 'reader', { operation: 'suspend' }), 'failed', line('update'))
  expectResult(await syncAs(scene, 'reader', { operation: 'delete' }), 'failed', line('delete'))
  await scene.createApp()
  expectResult(await syncAs(scene, 'reader'), 'failed', line('sync'))
  expectResult(await syncAs(scene, 'reader', { operation: 'rollback' }), 'failed', line('sync'))
})

slow('[main] a wrong name, token or authority is named', async (scene) => {
  await prepare(scene)
  const status = (inputs) => syncAs(scene, 'reader', { operation: 'refresh', ...inputs })
  expectResult(await status({ targets: `${scene.name}x` }), 'failed', `Did you mean "${scene.name}"`)
  expectResult(
    await status({ 'argocd-token': 'not.a.token' }),
    'failed',
    /rejected the token.*"argocd-token"/,
  )
  expectResult(await status({ 'argocd-ca': '' }), 'failed', /certificate.*"argocd-ca"/)
  expectResult(
    await status({ 'argocd-server': `${lab.argocd.server}/applications` }),
    'failed',
    /path prefix/,
  )
  const insecure = await status({ 'argocd-ca': '', 'argocd-insecure': true })
  expectResult(insecure, 'succeeded')
  expect(warningsOf(insecure)).toContain('"argocd-insecure"')
})

slow(
  '[main] an ingress with a prefix and a log-in of its own, that holds streams back, changes no verdict',
  async (scene) => {
    const ingress = await startIngress({ prefix: '/cd', onChunk: ({ isWatch }) => !isWatch })
    const values = [btoa('ingress:hunter2-hunter2'), 'a-second-secret']
    const inputs = {
      'argocd-server': ingress.server,
      'argocd-headers': `Authorization: Basic ${values[0]}\nX-Client-Secret: ${values[1]}`,
    }
    await prepare(scene)
    expectResult(await syncAs(scene, 'admin', inputs), 'succeeded')
    const secrets = [lab.argocd.tokens.admin, ...values]
    await scene.push(deployment('web', 'lab/crash:v2', { env: { LOG: `settings: ${secrets.join('\n')}` } }))
    const step = await syncAs(scene, 'admin', { ...inputs, ...SOON })
    ingress.close()
    expectResult(step, 'failed', /exits with code 1/)
    expect(step.summary).toContain('settings: ***')
    for (const secret of secrets) expect(everythingOf(step)).not.toContain(secret)
  },
)

scenario(
  '[main] a lost reply starts no second sync or rollback, and cut streams change nothing',
  async (scene) => {
    const ingress = await startIngress({
      faultFor: ({ method, isWatch }) => (isWatch ? 'cut' : method === 'POST' ? 'lost-reply' : undefined),
      // By then the operation has ended, so that the server would not refuse a second one.
      replyDelayMs: ({ method }) => (method === 'POST' ? 2_000 : 0),
    })
    await scene.deployApp([good()])
    await scene.push(good('v2'))
    for (const operation of ['sync', 'rollback'])
      expectResult(
        await syncAs(scene, 'deployer', { 'argocd-server': ingress.server, operation }),
        'succeeded',
      )
    ingress.close()
    expect(ingress.exchanges.filter(({ method }) => method === 'POST')).toHaveLength(2)
    expect([(await scene.get('app')).status.history.length, await scene.imageOf()]).toEqual([
      3,
      'lab/ready:v1',
    ])
  },
)

slow("[main] GitHub's OIDC token is exchanged at Dex, and again when it expires", async (scene) => {
  const minted = []
  const github = createServer((_, response) => {
    const exp = Math.ceil(Date.now() / 1000) + 4
    minted.push(signToken(lab.authority.key, { sub: DEX_SUBJECT, exp, jti: minted.length }))
    response.end(JSON.stringify({ value: minted.at(-1) }))
  })
  const env = {
    ACTIONS_ID_TOKEN_REQUEST_URL: `http://${LOOPBACK}:${await listen(github)}/token`,
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'runner-token',
  }
  const through = (connector) => ({
    targets: scene.name,
    ...scene.viaServer(),
    'argocd-token': '',
    'argocd-dex-connector': connector,
  })
  await scene.push(good(), hook('PreSync', 'migrate', 'lab/unready:v1'))
  await scene.createApp()
  const running = scene.start(through(DEX_CONNECTOR), { env })
  await until('a second token', () => minted.length > 1)
  await scene.finishPodOf('migrate')
  expectResult(await running.result, 'succeeded')
  expectResult(
    await scene.run(through('absent'), { env }),
    'failed',
    /"argocd-dex-connector".*connector does not exist/,
  )
})

slow('the server is reached through a proxy, with the token in its usual variable', async (scene) => {
  const { port } = new URL(lab.argocd.server)
  const proxy = createServer().on('connect', (_, socket) => {
    const upstream = connect(Number(port), LOOPBACK, () => socket.write('HTTP/1.1 200 OK\r\n\r\n'))
    socket.on('error', () => upstream.destroy()).pipe(upstream)
    upstream.on('error', () => socket.destroy()).pipe(socket)
  })
  const env = {
    HTTPS_PROXY: `http://${LOOPBACK}:${await listen(proxy)}`,
    ARGOCD_AUTH_TOKEN: lab.argocd.tokens.deployer,
  }
  await prepare(scene)
  const inputs = { 'argocd-server': `${SERVER_NAME}:${port}`, 'argocd-token': '' }
  expectResult(await syncAs(scene, 'deployer', inputs, { env }), 'succeeded')
})

slow('each operation works under the least policy that the manual gives for it', async (scene) => {
  const [get, sync, update] = ['get', 'sync', 'update'].map((action) => `applications, ${action}`)
  const tokens = {
    get: await roleToken(scene, 'get', get),
    sync: await roleToken(scene, 'sync', get, sync),
    update: await roleToken(scene, 'update', get, update),
    both: await roleToken(scene, 'both', get, sync, update),
    delete: await roleToken(scene, 'delete', get, 'applications, delete'),
  }
  const succeeds = async (role, inputs) =>
    expectResult(await syncAs(scene, 'reader', { 'argocd-token': tokens[role], ...inputs }), 'succeeded')
  await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [all.yaml]' })
  await prepare(scene, { project: scene.name })
  await succeeds('sync', { 'dry-run': true })
  await succeeds('sync')
  for (const operation of ['status', 'wait', 'refresh']) await succeeds('get', { operation })
  await scene.push(good('v2'), hook('PreSync', 'migrate', 'lab/unready:v1'))
  await succeeds('sync', { wait: 'none' })
  await succeeds('sync', { operation: 'terminate' })
  await scene.push(good('v3'))
  await succeeds('both', { images: 'lab/ready:v4' })
  await succeeds('sync', { operation: 'rollback' })
  await scene.patch('app', scene.name, { spec: AUTO })
  for (const operation of ['suspend', 'resume']) await succeeds('update', { operation })
  await succeeds('delete', { operation: 'delete' })
  expect([await scene.get('app'), await scene.imageOf()]).toEqual([undefined, undefined])
})

slow('other kinds of target need the kubeconfig, and use it beside the server', async (scene) => {
  await scene.push(configMap('a'))
  await scene.createApp()
  await scene.apply(good())
  const targets = `${scene.name} deployment/${scene.name}/web`
  expectResult(await syncAs(scene, 'deployer'), 'succeeded')
  expectResult(
    await syncAs(scene, 'reader', { operation: 'wait', targets, ...AT_ONCE }),
    'failed',
    /"kubeconfig"/,
  )
  expectResult(
    await syncAs(scene, 'reader', { operation: 'wait', targets, kubeconfig: lab.kubeconfig }),
    'succeeded',
  )
})

slow('pods and logs of another cluster come through the server', async (scene) => {
  const other = await startApiProxy(lab)
  const config = JSON.stringify({
    bearerToken: lab.token,
    tlsClientConfig: { caData: btoa(lab.authority.cert) },
  })
  const metadata = {
    name: scene.name,
    namespace: 'argocd',
    labels: { 'argocd.argoproj.io/secret-type': 'cluster' },
  }
  const stringData = { name: scene.name, server: other.server, namespaces: scene.name, config }
  await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData })
  await scene.push(broken())
  await scene.createApp({ destination: { name: scene.name, namespace: scene.name } })
  const step = await syncAs(scene, 'admin', SOON)
  await scene.cluster.delete(scene.ref('Secret', scene.name, 'argocd'), { propagation: 'Background' })
  other.close()
  expectCrashDiagnosis(step)
})

slow('[main] a token that cannot see an Application is not told that it is gone', async (scene) => {
  await prepare(scene)
  const blind = { 'argocd-token': await roleToken(scene, 'blind', 'applications, delete') }
  expectResult(
    await syncAs(scene, 'reader', { ...blind, operation: 'delete' }),
    'failed',
    /may not see it.*applications, get/,
  )
  const sighted = { 'argocd-token': await roleToken(scene, 'sighted', 'applications, get') }
  expectResult(
    await syncAs(scene, 'reader', { ...sighted, operation: 'delete', targets: 'absent' }),
    'succeeded',
  )
})

slow(
  '[main] pods without a probe are soaked, and a claim that waits for a consumer is not awaited',
  async (scene) => {
    const unprobed = (image) => deployment('web', image, { container: { readinessProbe: undefined } })
    const storage = { provisioner: 'example.com/none', volumeBindingMode: 'WaitForFirstConsumer' }
    await scene.apply({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: scene.name },
      ...storage,
    })
    await scene.push(unprobed('lab/dies:v1'))
    await scene.createApp()
    expectResult(await syncAs(scene, 'deployer', SOON), 'failed', /exits with code 1/)
    await scene.push(unprobed('lab/ready:v2'), claim('later', { storageClassName: scene.name }))
    const step = await syncAs(scene, 'deployer')
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'later').message).toContain('only when a pod first uses it')
  },
)

scenario(
  'an ApplicationSet is refreshed under the policy that the manual gives, and otherwise listed as not checked',
  async (scene) => {
    const rights = ['applications, get', 'applications, sync', 'applicationsets, get']
    const reading = await roleToken(scene, 'reading', ...rights)
    const refreshing = await roleToken(
      scene,
      'refreshing',
      ...rights,
      'applicationsets, create',
      'applicationsets, update',
    )
    await scene.repo.commit({ 'one/a.yaml': configMap('a') })
    const source = { repoURL: scene.repo.url, path: '{{path}}', targetRevision: 'main' }
    const { spec } = application('', scene.repo.url, scene.name, { project: scene.name, source })
    await scene.apply({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'ApplicationSet',
      metadata: { name: scene.name, namespace: 'argocd' },
      spec: {
        generators: [{ git: { repoURL: scene.repo.url, revision: 'main', directories: [{ path: '*' }] } }],
        template: { metadata: { name: `${scene.name}-{{path}}` }, spec },
      },
    })
    await until('its Application', () => scene.get('app', `${scene.name}-one`))
    const syncWith = (token, targets) => syncAs(scene, 'reader', { 'argocd-token': token, targets })
    const warned = await syncWith(reading, `${scene.name}-one`)
    expectResult(warned, 'succeeded')
    expect([warningsOf(warned), warned.report.unchecked]).toEqual([
      '',
      [expect.stringContaining('without "applicationsets, create" and "update"')],
    ])
    await scene.repo.commit({ 'two/b.yaml': configMap('b') })
    expectResult(await syncWith(refreshing, `appset/${scene.name}`), 'succeeded', /its 2 Applications/)
  },
  { when: FULL && lab.argocd.isNewest },
)
