import { expect } from '@jest/globals'
import { kubeconfigFor } from '../../lab/admin.js'
import { installCrds, schemalessCrd } from '../../lab/crds.js'
import { configMap, deployment, hook, job, wave, workload } from '../../lab/fixtures.js'
import {
  AT_ONCE,
  CA,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  lab,
  rowOf,
  scenario,
  recorded,
  SOON,
  until,
  warningsOf,
} from './support/scenario.js'

const waitFor = (scene, targets, inputs = {}) =>
  scene.run({ operation: 'wait', targets, namespace: scene.name, ...SOON, ...inputs })

/** The server shows a workload only as part of an Application. */
async function deployAndWait(scene, object) {
  if (!scene.isViaServer) return scene.apply(object).then(() => waitFor(scene, `${object.kind}/web`))
  await scene.push(object)
  await scene.createApp()
  return scene.sync(SOON)
}

recorded(
  '[main] a crash loop fails after grace, with the container, exit code, events and log, and pods grouped',
  async (scene) => {
    await scene.push(deployment('web', 'lab/crash:v1', { replicas: 3 }))
    await scene.createApp()
    for (const step of [await scene.sync({ grace: '4s' }), await waitFor(scene, 'deployment/web')]) {
      expectCrashDiagnosis(step)
      expect(step.errors.map((error) => error.replace(/\d restarts?/, 'N restarts'))).toEqual([
        `Deployment ${scene.name}/web: container "api" exits with code 1 (CrashLoopBackOff, N restarts)`,
      ])
      expect(rowOf(step, 'web').diagnosis).toEqual([
        expect.objectContaining({
          cause: 'crash',
          pods: [expect.any(String), expect.any(String), expect.any(String)],
          events: [expect.stringContaining('BackOff')],
        }),
      ])
    }
    const quiet = await waitFor(scene, 'deploy/web', { logs: false })
    expectResult(quiet, 'failed', /exits with code 1/)
    expect(quiet.summary + quiet.log).not.toContain('FATAL')
  },
  { alsoLive: true },
)

const probe = { readinessProbe: { httpGet: { port: 80 }, periodSeconds: 1, failureThreshold: 1 } }
const CAUSES = [
  [
    'an unpullable image in a StatefulSet',
    workload('StatefulSet', 'web', 'lab/unpullable:v9'),
    /StatefulSet.*cannot pull image lab\/unpullable:v9/,
  ],
  ['a crashing DaemonSet', workload('DaemonSet', 'web', 'lab/crash:v1'), /DaemonSet.*exits with code 1/],
  [
    'a container out of memory',
    deployment('web', 'lab/oom:v1', { container: { resources: { limits: { memory: '64Mi' } } } }),
    /out of memory at its limit of 64Mi/,
  ],
  [
    'a missing Secret',
    deployment('web', 'lab/ready:v1', { container: { envFrom: [{ secretRef: { name: 'db' } }] } }),
    /secret "db" not found/,
  ],
  [
    'a missing ConfigMap',
    deployment('web', 'lab/ready:v1', { pod: { volumes: [{ name: 'conf', configMap: { name: 'conf' } }] } }),
    /configmap "conf" not found/,
  ],
  [
    'a failing probe',
    deployment('web', 'lab/unready:v1', { container: probe }),
    /keeps failing its readiness probe/,
  ],
  [
    'a crashing init container',
    deployment('web', 'lab/ready:v1', {
      pod: { initContainers: [{ name: 'setup', image: 'lab/crash:v1' }] },
    }),
    /init container "setup" exits/,
  ],
  [
    'an unbound volume',
    deployment('web', 'lab/ready:v1', {
      pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
    }),
    /a volume is not bound/,
  ],
  ['a container that is Ready between its crashes', deployment('web', 'lab/flap:v1'), /exits with code 1/],
]
for (const [title, object, message] of CAUSES) {
  recorded(`${title} is named as the cause`, async (scene) => {
    expectResult(await deployAndWait(scene, object), 'failed', message)
  })
}

recorded('wait on a Job gives its outcome, and a failure at once', async (scene) => {
  await scene.apply(job('good', 'lab/ready:v1'), job('migrate', 'lab/fail:v1'))
  expectResult(await waitFor(scene, 'job/good'), 'succeeded')
  const step = await waitFor(scene, 'job/migrate', AT_ONCE)
  expectResult(step, 'failed', /exits with code 1.*BackoffLimitExceeded/)
  expect(step.summary).toContain('FATAL')
})

recorded('[main] a failing hook that is deleted on failure has its log in the summary', async (scene) => {
  const annotations = { 'argocd.argoproj.io/hook-delete-policy': 'HookFailed' }
  await scene.push(
    configMap('a'),
    hook('PreSync', 'migrate', 'lab/fail:v1', {
      annotations,
      env: { SECONDS: '6', LOG: 'relation "orders" already exists' },
    }),
  )
  await scene.createApp()
  const step = await scene.sync(AT_ONCE)
  expectResult(step, 'failed', /PreSync hook Job/)
  expect(step.summary).toContain('relation "orders" already exists')
  await scene.gone('job', 'migrate')
})

recorded('a failure that heals within grace succeeds, with a note', async (scene) => {
  await scene.push(
    deployment('web', 'lab/ready:v1', { container: { envFrom: [{ secretRef: { name: 'db' } }] } }),
  )
  await scene.createApp()
  const running = scene.start({ targets: scene.name, ...AT_ONCE })
  await running.logged('degraded')
  await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' } })
  const step = await running.result
  expectResult(step, 'succeeded')
  expect(warningsOf(step)).toMatch(/recovered within the grace period from: .*secret "db" not found/)
})

recorded('old pods that crash do not fail new ones that are slow but good', async (scene) => {
  await scene.apply(deployment('web', 'lab/crash:v1'))
  expectResult(await waitFor(scene, 'deployment/web'), 'failed')
  await scene.apply(deployment('web', 'lab/slow:v2', { env: { SECONDS: '5' } }))
  expectResult(await waitFor(scene, 'deployment/web', { grace: '0s' }), 'succeeded')
})

for (const kind of ['Deployment', 'StatefulSet']) {
  recorded(`a quota that refuses the pods of a ${kind} has its message in the summary`, async (scene) => {
    await scene.apply({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'none' },
      spec: { hard: { pods: '0' } },
    })
    await until('the quota to count', async () => (await scene.get('ResourceQuota', 'none')).status?.used)
    const step = await deployAndWait(scene, workload(kind, 'web', 'lab/ready:v1'))
    expectResult(step, 'failed', /its pods are refused/)
    expect(step.summary).toContain('exceeded quota: none')
  })
}

recorded(
  'pods that wait for a node never end it early, and the timeout lists all that is awaited',
  async (scene) => {
    await scene.push(
      deployment('web', 'lab/ready:v1', { pod: { nodeSelector: { gpu: 'yes' } } }),
      deployment('slow', 'lab/unready:v1'),
    )
    await scene.createApp()
    expectResult(await scene.sync({ wait: 'applied' }), 'succeeded')
    const step = await scene.sync({ operation: 'wait', grace: '0s', timeout: '15s' })
    expectResult(step, 'timed-out', /web \(progressing: no node fits its pods: 0\/1 nodes/)
    expect(step.summary).toMatch(/### Still awaited\n\n- Deployment \S+\/slow \(progressing/)
  },
)

recorded(
  '[main] a crash loop that holds up an earlier wave counts while the operation runs',
  async (scene) => {
    await scene.push(deployment('web', 'lab/crash:v1'), configMap('later', {}, wave(1)))
    await scene.createApp()
    const step = await scene.sync({ wait: 'applied', ...SOON })
    expectCrashDiagnosis(step)
    expect(warningsOf(step)).toContain('still running in the cluster')
    expect((await scene.get('app')).status.operationState.phase).toBe('Running')
    expectCrashDiagnosis(await scene.sync({ operation: 'wait', ...SOON }))
  },
)

recorded("ignore-resources and Argo CD's ignore-healthcheck annotation are honoured", async (scene) => {
  const annotations = { 'argocd.argoproj.io/ignore-healthcheck': 'true' }
  await scene.push(
    deployment('web', 'lab/ready:v1'),
    deployment('flaky-1', 'lab/crash:v1'),
    deployment('other', 'lab/crash:v1', { annotations }),
  )
  await scene.createApp()
  const step = await scene.sync({ 'ignore-resources': 'Deployment/flaky-*', grace: '0s' })
  expectResult(step, 'succeeded')
  expect([rowOf(step, 'flaky-1').message, rowOf(step, 'other').message]).toEqual([
    expect.stringContaining('ignored'),
    expect.stringContaining('ignored'),
  ])
})

recorded(
  'workflow commands and Markdown in a log stay text',
  async (scene) => {
    const LOG =
      '::error::injected\n  ::add-mask::x\nx ##[error]old\r::warning::cr\n```\n</details> | @octocat'
    await scene.apply(deployment('web', 'lab/crash:v1', { env: { LOG } }))
    const step = await waitFor(scene, 'deployment/web')
    expect(step.errors).toHaveLength(1)
    expect(step.log).toContain('  | ::error::injected')
    expect(step.log).not.toMatch(/##\[|\r|^\s*::(warning|add-mask)/m)
    expect(step.summary).toMatch(/\n````text\n[^]*\n```\n<\/details> \| @octocat\n````\n/)
  },
  { alsoLive: true },
)

recorded(
  "a Secret's value appears nowhere, whether an API error or a log quotes it",
  async (scene) => {
    const value = 'hunter2-swordfish'
    const policy = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: scene.name } }
    const matchConstraints = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': scene.name } },
      resourceRules: [
        {
          apiGroups: [''],
          apiVersions: ['v1'],
          operations: ['CREATE'],
          resources: ['secrets'],
          resourceNames: ['refused'],
        },
      ],
    }
    const validations = [
      { expression: 'false', messageExpression: '"bad value " + string(object.data.password)' },
    ]
    await scene.apply(
      { ...policy, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints, validations } },
      {
        ...policy,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: scene.name, validationActions: ['Deny'] },
      },
    )
    const secret = (name) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name, namespace: scene.name },
      stringData: { password: value },
    })
    const quoted = await until('the policy to act', () =>
      scene.cluster.apply(secret('refused'), { dryRun: true }).then(
        () => undefined,
        (error) => error.message,
      ),
    )
    const encoded = Buffer.from(value).toString('base64')
    expect(quoted).toMatch(new RegExp(`${value}|${encoded}`))

    await scene.push(secret('refused'))
    await scene.createApp()
    scene.write({ 'secret.yaml': secret('refused') })
    await scene.apply(
      secret('used'),
      deployment('web', 'lab/crash:v1', {
        env: { LOG: `password is ${value}` },
        container: { envFrom: [{ secretRef: { name: 'used' } }] },
      }),
    )
    const steps = [
      scene.sync(),
      scene.run({ operation: 'apply', manifests: 'secret.yaml', release: 'shop', namespace: scene.name }),
      waitFor(scene, 'deployment/web'),
    ]
    for (const step of await Promise.all(steps)) {
      expectResult(step, 'failed', /refused|exits/)
      expect(step.log + step.summary + JSON.stringify(step.report)).not.toMatch(
        new RegExp(`${value}|${encoded}|${lab.token}`),
      )
    }
  },
  { alsoLive: true },
)

scenario(
  'an app that deploys to another cluster is diagnosed through the matching context',
  async (scene) => {
    const labels = { 'argocd.argoproj.io/secret-type': 'cluster' }
    const config = JSON.stringify({ bearerToken: lab.token, tlsClientConfig: { caData: CA } })
    await scene.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'far', namespace: 'argocd', labels },
      stringData: { name: 'far', server: lab.server, config },
    })
    await scene.push(deployment('web', 'lab/ready:v1'))
    await scene.createApp({ destination: { name: 'far', namespace: scene.name } })
    await until(
      'Argo CD to know the cluster',
      async () => (await scene.sync({ operation: 'refresh' })).code === 0,
    )
    const blind = await scene.sync()
    expectResult(blind, 'succeeded')
    expect(blind.report.warnings).toEqual([expect.stringContaining('a kubeconfig context for far')])

    const both = kubeconfigFor({ server: lab.server, 'certificate-authority-data': CA }, { token: lab.token })
    both.contexts.push({ ...both.contexts[0], name: 'far' })
    await scene.push(deployment('web', 'lab/crash:v2'))
    expectCrashDiagnosis(await scene.sync({ kubeconfig: JSON.stringify(both), ...SOON }))
  },
)

recorded(
  "a custom kind is judged by its conditions, unless Argo CD's own check has judged it",
  async (scene) => {
    const group = `${scene.name}.example.com`
    await installCrds(scene.cluster, [schemalessCrd(group, 'Widget', 'v1')])
    const widget = {
      apiVersion: `${group}/v1`,
      kind: 'Widget',
      metadata: { name: 'w' },
      status: { conditions: [{ type: 'Stalled', status: 'True', reason: 'NoParts' }] },
    }
    await scene.push(widget)
    await scene.createApp()
    expectResult(await scene.sync(AT_ONCE), 'failed', /Widget.*NoParts/)
    expectResult(await waitFor(scene, `widgets.${group}/w`, AT_ONCE), 'failed', /Widget.*NoParts/)
    await scene.patch(
      'ConfigMap',
      'argocd-cm',
      { data: { [`resource.customizations.health.${group}_Widget`]: 'return {status = "Healthy"}' } },
      'argocd',
    )
    expectResult(await scene.sync(AT_ONCE), 'succeeded')
  },
  { alone: true },
)

recorded('a custom resource that reads Ready at first still counts when it fails later', async (scene) => {
  const group = `${scene.name}.example.com`
  await installCrds(scene.cluster, [schemalessCrd(group, 'Widget', 'v1')])
  const widget = {
    apiVersion: `${group}/v1`,
    kind: 'Widget',
    metadata: { name: 'w' },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  }
  scene.write({ 'all.yaml': [widget, deployment('web', 'lab/unready:v1')] })
  const running = scene.start({
    operation: 'apply',
    manifests: 'all.yaml',
    release: 'shop',
    namespace: scene.name,
  })
  await running.logged('waiting for Deployment')
  await scene.patch(`widgets.${group}`, 'w', {
    status: { conditions: [{ type: 'Stalled', status: 'True', reason: 'NoParts' }] },
  })
  expectResult(await running.result, 'failed', /NoParts/)
})

recorded('ignore-resources holds beside a custom resource that has no status', async (scene) => {
  const group = `${scene.name}.example.com`
  await installCrds(scene.cluster, [schemalessCrd(group, 'Monitor', 'v1')])
  await scene.push(
    { apiVersion: `${group}/v1`, kind: 'Monitor', metadata: { name: 'm' } },
    deployment('web', 'lab/crash:v1'),
  )
  await scene.createApp()
  expectResult(await scene.sync({ 'ignore-resources': 'Deployment/web' }), 'succeeded')
})

recorded('a hook whose image name is invalid fails at once', async (scene) => {
  await scene.push(configMap('a'), hook('PreSync', 'migrate', 'lab/unpullable:'))
  await scene.createApp()
  expectResult(await scene.sync(AT_ONCE), 'failed', /InvalidImageName/)
})

recorded(
  'a fix that waits behind the broken pod of a StatefulSet says so, and goes on without it',
  async (scene) => {
    await scene.apply(workload('StatefulSet', 'db', 'lab/crash:v1'))
    expectResult(await waitFor(scene, 'sts/db'), 'failed')
    await scene.apply(workload('StatefulSet', 'db', 'lab/ready:v2'))
    expectResult(await waitFor(scene, 'sts/db'), 'blocked', /db-0 is of an earlier revision/)
    const running = scene.start({ operation: 'wait', targets: 'sts/db', namespace: scene.name, grace: '1h' })
    await running.logged('db-0 is of an earlier revision')
    await scene.cluster.delete(scene.ref('pod', 'db-0'), { propagation: 'Background' })
    const step = await running.result
    expectResult(step, 'succeeded')
    expectLogged(step, /db-0 is of an earlier revision.*someone deletes it.*exits with code 1/)
  },
)
