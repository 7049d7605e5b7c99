import { expect } from '@jest/globals'
import {
  application,
  configMap,
  deployment,
  gitRepository,
  inNamespace,
  kustomization,
  namespace,
  service,
} from '../../lab/fixtures.js'
import {
  exampleRole,
  expectCrashDiagnosis,
  expectResult,
  FULL,
  lab,
  scenario,
  slow,
  SOON,
  until,
} from './support/scenario.js'
import { AUTO, sha, statesOf } from './support/shorthands.js'

const REPORTS = { comment: true, 'github-environment': 'preview' }
const ingress = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: { name: 'web' },
  spec: {
    rules: [{ host: 'pr-${PR_NUMBER}.example.com' }],
    tls: [{}],
    defaultBackend: { service: { name: 'web', port: { number: 80 } } },
  },
}
const start = (scene, env, inputs = {}) =>
  scene.start({ operation: 'preview', manifests: 'preview.yaml', ...inputs }, { env })
const preview = (scene, env, inputs = {}) => start(scene, env, inputs).result

scenario('a preview of workloads lives from open to close, under the example role', async (scene) => {
  const github = await scene.github()
  const inputs = {
    ...REPORTS,
    namespace: `${scene.name}-\${PR_NUMBER}`,
    kubeconfig: await scene.userWith([['', exampleRole('previews.yaml', 'gitops-sync-previews')]]),
  }
  const home = `${scene.name}-7`
  scene.write({
    'preview.yaml': [
      deployment('web', 'lab/ready:${SHA}'),
      service('web'),
      ingress,
      configMap('old', { at: '${NAMESPACE}' }),
    ],
  })
  const opening = start(scene, github.pullRequestEvent('opened', 7, sha('1')), inputs)
  await until('the Ingress', () => scene.get('ingress', 'web', home))
  await scene.patchStatus(`/apis/networking.k8s.io/v1/namespaces/${home}/ingresses/web`, {
    loadBalancer: { ingress: [{ ip: '127.0.0.1' }] },
  })
  const opened = await opening.result
  expect(opened.report).toMatchObject({ result: 'succeeded', warnings: [] })
  expect(opened.outputs).toMatchObject({
    namespace: home,
    url: 'https://pr-7.example.com',
    revision: sha('1'),
  })
  expect(github.comments[0].body).toContain('(https://pr-7.example.com)')
  expect(github.deployments).toMatchObject([
    { transient_environment: true, statuses: [{}, { environment_url: 'https://pr-7.example.com' }] },
  ])

  scene.write({ 'preview.yaml': [deployment('web', 'lab/ready:${SHA}'), service('web'), ingress] })
  expectResult(await preview(scene, github.pullRequestEvent('synchronize', 7, sha('2')), inputs), 'succeeded')
  expect([
    await scene.imageOf('web', home),
    await scene.get('ConfigMap', 'old', home),
    statesOf(github),
  ]).toEqual([`lab/ready:${sha('2')}`, undefined, ['inactive', 'success']])

  scene.write({ 'preview.yaml': null })
  expectResult(await preview(scene, github.pullRequestEvent('closed', 7, sha('2')), inputs), 'succeeded')
  expect([await scene.get('Namespace', home), statesOf(github)]).toEqual([
    undefined,
    ['inactive', 'inactive'],
  ])
  expect(github.comments).toMatchObject([{ body: expect.stringMatching(/Preview removed.*was removed/s) }])
})

const CONTROLLED = {
  'an Application': {
    objects: (scene) => [application('${NAMESPACE}', scene.repo.url, '${NAMESPACE}', AUTO)],
    kind: 'app',
    inside: 'argocd',
    when: FULL,
  },
  'Flux objects': {
    objects: (scene) => [
      gitRepository('${NAMESPACE}', 'flux-system', scene.repo.url),
      kustomization('${NAMESPACE}', 'flux-system', {
        targetNamespace: '${NAMESPACE}',
        sourceRef: { kind: 'GitRepository', name: '${NAMESPACE}' },
      }),
    ],
    kind: 'ks',
    inside: 'flux-system',
    when: Boolean(lab.flux),
  },
}
for (const [title, { objects, kind, inside, when }] of Object.entries(CONTROLLED)) {
  scenario(
    `a preview of ${title} is judged at each head commit, and removed on close`,
    async (scene) => {
      const github = await scene.github()
      scene.write({ 'preview.yaml': objects(scene) })
      const push = async (action, image) =>
        preview(scene, github.pullRequestEvent(action, 7, await scene.push(deployment('web', image))), {
          ...SOON,
          'environment-url': 'https://${NAMESPACE}.example.com',
        })
      const opened = await push('opened', 'lab/ready:v1')
      expectResult(opened, 'succeeded')
      const home = opened.outputs.namespace
      expect([await scene.imageOf('web', home), opened.outputs.url]).toEqual([
        'lab/ready:v1',
        `https://${home}.example.com`,
      ])
      expectCrashDiagnosis(await push('synchronize', 'lab/crash:v2'))
      expectResult(await push('synchronize', 'lab/ready:v3'), 'succeeded')
      expectResult(await preview(scene, github.pullRequestEvent('closed', 7, sha('3'))), 'succeeded')
      expect([await scene.get('Namespace', home), await scene.get(kind, home, inside)]).toEqual([
        undefined,
        undefined,
      ])
    },
    { when },
  )
}

scenario(
  "closing without a preview succeeds unchanged, and someone else's namespace is never used or deleted",
  async (scene) => {
    const github = await scene.github()
    scene.write({ 'preview.yaml': configMap('a') })
    expect((await preview(scene, github.pullRequestEvent('closed', 7, sha('1')))).outputs).toMatchObject({
      result: 'succeeded',
      changed: 'false',
    })
    const inputs = { namespace: scene.name }
    expectResult(
      await preview(scene, github.pullRequestEvent('reopened', 7, sha('1')), inputs),
      'failed',
      /is not this pull request's preview/,
    )
    expect(
      (await preview(scene, github.pullRequestEvent('closed', 7, sha('1')), inputs)).outputs.changed,
    ).toBe('false')
    expect([
      (await scene.get('Namespace')).metadata.deletionTimestamp,
      await scene.get('ConfigMap', 'a'),
    ]).toEqual([undefined, undefined])
  },
)

scenario(
  'manifests that name the production Application or another namespace are refused, and change nothing',
  async (scene) => {
    const github = await scene.github()
    await scene.deployApp([configMap('production')])
    const before = (await scene.get('app')).spec
    scene.write({ 'preview.yaml': configMap('a') })
    expectResult(await preview(scene, github.pullRequestEvent('opened', 7, sha('1'))), 'succeeded')
    const attempts = [
      [application(scene.name, scene.repo.url, '${NAMESPACE}'), /already exists.*adopts nothing/],
      [application('${NAMESPACE}', scene.repo.url, scene.name), /deploys to the namespace/],
      [inNamespace(scene.name, configMap('production', { k: 'v' })), /is in another namespace/],
      [namespace('elsewhere'), /is cluster-wide/],
    ]
    for (const [object, message] of attempts) {
      scene.write({ 'preview.yaml': object })
      expectResult(
        await preview(scene, github.pullRequestEvent('synchronize', 7, sha('2'))),
        'failed',
        message,
      )
    }
    expectResult(await preview(scene, github.pullRequestEvent('closed', 7, sha('2'))), 'succeeded')
    expect([(await scene.get('app')).spec, (await scene.get('ConfigMap', 'production')).data]).toEqual([
      before,
      undefined,
    ])
  },
)

slow('a late run neither replaces a newer commit nor brings a closed preview back', async (scene) => {
  const github = await scene.github()
  scene.write({ 'preview.yaml': configMap('a', { at: '${SHA}' }) })
  const first = github.pullRequestEvent('opened', 7, sha('1'))
  const second = github.pullRequestEvent('synchronize', 7, sha('2'))
  const home = (await preview(scene, second, { comment: true })).outputs.namespace
  const { body } = github.comments[0]
  expectResult(await preview(scene, first, REPORTS), 'cancelled', /moved on to 2222222/)
  expect(github.deployments).toEqual([])
  github.permissions = []
  expectResult(await preview(scene, first), 'cancelled', /moved on to 2222222/)
  expect([(await scene.get('ConfigMap', 'a', home)).data.at, github.comments[0].body]).toEqual([
    sha('2'),
    body,
  ])

  github.permissions = ['pull-requests: read']
  const closing = github.pullRequestEvent('closed', 7, sha('2'))
  await preview(scene, closing)
  expectResult(await preview(scene, second), 'cancelled', /has been closed/)
  expect(await scene.get('Namespace', home)).toBeUndefined()
  await preview(scene, github.pullRequestEvent('reopened', 7, sha('2')))
  expectResult(await preview(scene, closing), 'cancelled', /reopened/)
  expect(await scene.get('ConfigMap', 'a', home)).toBeDefined()
})

slow(
  'a branch name with slashes, quotes and 200 characters gives a valid name, and stays text',
  async (scene) => {
    const github = await scene.github()
    const ref = `Feature/"x": {y}/@octocat-\${SHA}${'z'.repeat(200)}`
    scene.write({ 'preview.yaml': configMap('a', { branch: '${BRANCH}' }) })
    const step = await preview(scene, github.pullRequestEvent('opened', 7, sha('1'), { ref }), {
      namespace: 'pr-${BRANCH}',
      variables: `BRANCH=${ref}`,
      comment: true,
    })
    expectResult(step, 'succeeded')
    expect(step.outputs.namespace).toMatch(/^pr-feature-x-y-octocat-[a-z0-9-]{40}$/)
    expect((await scene.get('ConfigMap', 'a', step.outputs.namespace)).data).toEqual({ branch: ref })
    expect(github.comments[0].body).not.toContain('@octocat')
  },
)

scenario("sweep removes this repository's closed and expired previews, and nothing else", async (scene) => {
  const [github, other] = [await scene.github(), await scene.github(`${scene.repo.fullName}-other`)]
  scene.write({ 'preview.yaml': configMap('a') })
  const open = async (host, number) =>
    (await preview(scene, host.pullRequestEvent('opened', number, sha('1')), number === 1 ? REPORTS : {}))
      .outputs.namespace
  const homes = [await open(github, 1), await open(github, 2), await open(github, 3), await open(other, 1)]
  await scene.patch('Namespace', homes[2], { metadata: { labels: { 'gitops-sync/keep': 'true' } } })
  for (const [host, number] of [
    [github, 1],
    [github, 3],
    [other, 1],
  ])
    host.pulls.get(number).state = 'closed'
  const sweep = (inputs = {}) =>
    scene.run({ operation: 'sweep', ...inputs }, { env: github.env('schedule', sha('0')) })
  const alive = () => Promise.all(homes.map(async (home) => Boolean(await scene.get('Namespace', home))))

  expect((await sweep({ 'dry-run': true })).summary).toContain('would be removed')
  github.failure = { status: 401, message: 'Bad credentials' }
  expectResult(await sweep({ ttl: '1s' }), 'failed', /Nothing was removed/)
  github.failure = undefined
  expect(await alive()).toEqual([true, true, true, true])
  expectResult(await sweep({ ttl: '7d' }), 'succeeded')
  expect([await alive(), statesOf(github), github.comments[0].body]).toEqual([
    [false, true, true, true],
    ['inactive'],
    expect.stringContaining('was removed'),
  ])
  expectResult(await sweep({ ttl: '1s' }), 'succeeded')
  expect(await alive()).toEqual([false, false, true, true])
})

scenario(
  'a protected Application outside the namespace blocks the teardown instead of being orphaned',
  async (scene) => {
    const github = await scene.github()
    const app = application('${NAMESPACE}', scene.repo.url, '${NAMESPACE}', AUTO)
    app.metadata.annotations = { 'argocd.argoproj.io/sync-options': 'Delete=false' }
    scene.write({ 'preview.yaml': app })
    const home = (
      await preview(scene, github.pullRequestEvent('opened', 7, await scene.push(configMap('a'))))
    ).outputs.namespace
    expectResult(
      await preview(scene, github.pullRequestEvent('closed', 7, sha('1'))),
      'blocked',
      /protected from deletion/,
    )
    await scene.cluster.delete(scene.ref('app', home), { propagation: 'Background' })
    expectResult(
      await preview(scene, github.pullRequestEvent('closed', 7, sha('1'))),
      'succeeded',
      /was removed/,
    )
  },
)

slow('closing also removes the namespace that a preview had before its branch was renamed', async (scene) => {
  const github = await scene.github()
  const run = (action, ref) =>
    preview(scene, github.pullRequestEvent(action, 7, sha('1'), { ref }), {
      ...REPORTS,
      namespace: `${scene.name}-\${BRANCH}`,
    })
  scene.write({ 'preview.yaml': configMap('a') })
  expectResult(await run('opened', 'old'), 'succeeded')
  expectResult(await run('closed', 'new'), 'succeeded', /-old was removed/)
  expect([await scene.get('Namespace', `${scene.name}-old`, ''), statesOf(github)]).toEqual([
    undefined,
    ['inactive'],
  ])
})
