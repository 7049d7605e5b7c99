import { expect } from '@jest/globals'
import { parseAllDocuments } from 'yaml'
import { callServer } from '../../lab/argocd-server.js'
import { application, configMap, deployment, gitRepository, hook, kustomization } from '../../lab/fixtures.js'
import { configRepository, OVERLAYS } from './support/config-repository.js'
import {
  expectCrashDiagnosis,
  expectResult,
  FULL,
  lab,
  scenario,
  slow,
  SOON,
  until,
} from './support/scenario.js'
import { findingsOf, shell } from './support/set-up.js'
import { AUTO } from './support/shorthands.js'

const DOCTOR = { operation: 'doctor' }
const web = (image = 'lab/ready:v1') => deployment('web', image)
const remediesOf = (step) => step.report.checkup.remedies
const rulesOf = ({ text }) => parseAllDocuments(text).flatMap((it) => it.toJS().rules ?? [])

/** Applies what the doctor prints until it asks for no more. Gives each answer. */
async function followAdvice(scene, inputs) {
  const steps = []
  for (let round = 0; round < 8; round++) {
    const step = await scene.run({ ...inputs, ...DOCTOR })
    steps.push(step)
    const remedy = remediesOf(step).find(({ purpose }) => !purpose.startsWith('Only'))
    if (!remedy) break
    expect(step.summary).toContain(remedy.text)
    scene.write({ 'role.yaml': remedy.text })
    await shell(scene, 'kubectl apply -f role.yaml')
  }
  expectResult(steps.at(-1), 'succeeded')
  return steps
}

scenario(
  'from no rights at all, the Roles that the doctor prints are enough to sync and diagnose',
  async (scene) => {
    await scene.deployApp([web()])
    const inputs = { ...SOON, kubeconfig: await scene.userWith([]), targets: scene.name }
    const written = async () =>
      (await scene.get('app')).metadata.managedFields.filter(({ manager }) => manager === 'gitops-sync')
    const before = await written()
    const steps = await followAdvice(scene, inputs)
    expectResult(steps[0], 'failed', /may not be read/)
    const own = { apiGroups: ['argoproj.io'], resources: ['applications'], resourceNames: [scene.name] }
    expect(remediesOf(steps[0]).map(rulesOf)).toEqual([
      [{ ...own, verbs: ['get', 'list', 'patch', 'watch'] }],
    ])
    expect(steps.map((step) => findingsOf(step, 'limited')['Container logs'])).toContain(
      `needs get on pods/log in ${scene.name}`,
    )
    expect(steps.at(-1).outputs).toMatchObject({ changed: 'false', revision: '' })
    expect(await written()).toEqual(before)

    await scene.push(web('lab/crash:v2'))
    expectCrashDiagnosis(await scene.run(inputs))
    expectResult(await scene.run({ ...inputs, operation: 'delete' }), 'failed', /cannot delete/)
    expectResult(
      await scene.run({ ...inputs, ...DOCTOR, targets: `${scene.name}x` }),
      'failed',
      `Did you mean "${scene.name}"`,
    )
  },
)

scenario(
  'the Roles that it prints are enough for a release with a hook, and for its pruning',
  async (scene) => {
    const inputs = {
      kubeconfig: await scene.userWith([]),
      operation: 'apply',
      manifests: 'app.yaml',
      release: 'shop',
      namespace: scene.name,
      prune: true,
    }
    scene.write({ 'app.yaml': [web(), configMap('old'), hook('PreSync', 'migrate', 'lab/ready')] })
    await followAdvice(scene, inputs)
    expect(
      await scene.cluster.list({ ...scene.ref('ConfigMap', ''), labelSelector: 'applyset.kubernetes.io/id' }),
    ).toEqual([])
    expectResult(await scene.run(inputs), 'succeeded')
    scene.write({ 'app.yaml': [web('lab/ready:v2'), hook('PreSync', 'migrate', 'lab/ready')] })
    const again = await scene.run(inputs)
    expect([again.report.result, again.report.warnings, await scene.get('ConfigMap', 'old')]).toEqual([
      'succeeded',
      [],
      undefined,
    ])
  },
  { when: FULL },
)

scenario(
  'they are enough for a Kustomization and its source, and a source that is gone is named',
  async (scene) => {
    await scene.push(web())
    await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
    const targets = `ks/${scene.name}/apps`
    expectResult(await scene.run({ targets }), 'succeeded')
    const inputs = { ...SOON, kubeconfig: await scene.userWith([]), targets }
    await followAdvice(scene, inputs)
    await scene.push(web('lab/crash:v2'))
    expectCrashDiagnosis(await scene.run(inputs))
    await scene.apply(
      kustomization('lost', scene.name, { sourceRef: { kind: 'GitRepository', name: 'rep' } }),
    )
    expectResult(
      await scene.run({ ...DOCTOR, targets: `ks/${scene.name}/lost` }),
      'failed',
      /GitRepository \S+\/rep does not exist/,
    )
  },
  { when: Boolean(lab.flux) },
)

scenario(
  "through Argo CD's server, the policy lines that it prints are enough for a project's role",
  async (scene) => {
    const { name } = scene
    const project = (policies) => ({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'AppProject',
      metadata: { name, namespace: 'argocd' },
      spec: {
        sourceRepos: ['*'],
        destinations: [{ server: '*', namespace: name }],
        roles: [{ name: 'ci', policies }],
      },
    })
    const line = (right) => `p, proj:${name}:ci, ${right}, ${name}/${name}, allow`
    await scene.apply(project([line('applications, get')]))
    await scene.deployApp([web()], { project: name })
    const admin = { server: lab.argocd.server, ca: lab.authority.cert, token: lab.argocd.tokens.admin }
    const { token } = await callServer(admin, 'POST', `/api/v1/projects/${name}/roles/ci/token`, {})
    const inputs = { ...SOON, ...scene.viaServer(), 'argocd-token': token }
    const check = () => scene.sync({ ...inputs, ...DOCTOR })
    const first = await until('the server to know the token', async () => {
      const step = await check()
      return remediesOf(step).length > 0 && step
    })
    expectResult(
      first,
      'failed',
      `Argo CD: sync, rollback, terminate: needs "applications, sync" on ${name}/${name}.`,
    )
    expect(findingsOf(first, 'ok')['Argo CD']).toMatch(new RegExp(`^v\\d.* as proj:${name}:ci$`))
    const [usual, rare] = remediesOf(first).map(({ text }) => text.split('\n'))
    expect([usual, rare]).toEqual([
      ['applications, sync', 'logs, get'].map(line),
      ['applications, update'].map(line),
    ])

    const [role] = (
      await scene.cluster.get({ group: 'argoproj.io', kind: 'AppProject', namespace: 'argocd', name })
    ).spec.roles
    await scene.cluster.patch(
      { group: 'argoproj.io', kind: 'AppProject', namespace: 'argocd', name },
      { spec: { roles: [{ ...role, policies: [...role.policies, ...usual] }] } },
    )
    await until('the policy to take effect', async () => (await check()).code === 0)
    await scene.push(web('lab/crash:v2'))
    expectCrashDiagnosis(await scene.sync(inputs))
    expectResult(
      await scene.sync({ ...inputs, ...DOCTOR, 'argocd-token': `${token}x` }),
      'failed',
      /^Argo CD's server: .*token/,
    )
  },
  { when: FULL },
)

slow("it names the job's missing permissions and programs, and reports nothing to GitHub", async (scene) => {
  const [github, sha] = await Promise.all([
    scene.github(),
    scene.repo.commit({ 'app/kustomization.yaml': 'resources: [web.yaml]\n', 'app/web.yaml': [web()] }),
  ])
  await scene.createApp()
  await until('Argo CD to compare it', async () => (await scene.get('app')).status?.sourceType)
  github.permissions = ['contents: read', 'checks: write', 'pull-requests: read']
  const inputs = {
    ...DOCTOR,
    check: 'deploy',
    comment: true,
    'commit-status': true,
    'github-environment': 'production',
  }
  const env = github.env('push', sha)
  const step = await scene.sync(inputs, { env: { ...env, PATH: '' } })
  expectResult(step, 'failed', 'GitHub: comment: needs pull-requests: write. 2 other checks failed too.')
  expect(remediesOf(step).map(({ text }) => text)).toEqual([
    'pull-requests: write\nstatuses: write\ndeployments: write',
  ])
  expect(Object.keys(findingsOf(step, 'limited'))).toEqual([
    expect.stringMatching(/^Repository/),
    'git',
    'kustomize',
  ])

  github.permissions.push(...remediesOf(step)[0].text.split('\n'))
  const mended = await scene.sync({ ...inputs, verify: 'exit 1', 'expect-images': 'absent:v1' }, { env })
  expectResult(mended, 'succeeded')
  expect(findingsOf(mended, 'ok').kustomize).toMatch(/^\d+\.\d+\.\d+$/)
  expectResult(await scene.sync({ ...inputs, timeout: 'soon' }, { env }), 'failed')
  expect([github.checks, github.comments, github.statuses, github.deployments].flat()).toEqual([])
})

scenario(
  'the command prints one table for a fleet, and says when the credentials are rejected',
  async (scene) => {
    await scene.push(web())
    const names = ['a', 'b'].map((it) => `${scene.name}-${it}`)
    await scene.apply(...names.map((name) => application(name, scene.repo.url, scene.name)))
    const { code, stdout } = await scene.command(['doctor', ...names, `${scene.name}-c`])
    expect([code, stdout.match(/^CHECK +RESULT +DETAIL$/gm).length]).toEqual([1, 1])
    expect(stdout).toMatch(/^Application \S+-c +failed .*does not exist.*\n2 targets +ok +exist/m)

    const kubeconfig = (await scene.userWith([])).replace(/"token":"/, '$&x')
    expectResult(
      await scene.run({ ...DOCTOR, kubeconfig }),
      'failed',
      /^Kubernetes: The cluster rejected the credentials/,
    )
  },
  { when: FULL },
)

scenario(
  'they are enough for a selected ApplicationSet whose member has a child',
  async (scene) => {
    const { name, repo } = scene
    const app = (path) =>
      application(`${name}-${path}`, repo.url, name, {
        source: { repoURL: repo.url, path, targetRevision: 'main' },
        syncPolicy: { automated: {} },
      })
    await repo.commit({ 'member/app.yaml': app('child'), 'child/web.yaml': web() })
    const { metadata, spec } = app('member')
    await scene.apply({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'ApplicationSet',
      metadata: { name, namespace: 'argocd', labels: { scene: name } },
      spec: {
        generators: [{ list: { elements: [{ one: 'a' }] } }],
        template: { metadata: { name: metadata.name }, spec },
      },
    })
    const selected = { kind: 'appset', selector: `scene=${name}` }
    expectResult(await scene.run(selected), 'succeeded')
    const inputs = { ...SOON, ...selected, kubeconfig: await scene.userWith([]) }
    const steps = await followAdvice(scene, inputs)
    expect(findingsOf(steps[0], 'failed')['Finding targets']).toBe('needs list on applicationsets in argocd')
    await repo.commit({ 'child/web.yaml': web('lab/crash:v2') })
    expectCrashDiagnosis(await scene.run(inputs))

    const throughServer = await scene.run({ ...selected, ...scene.viaServer(), ...DOCTOR })
    expect(Object.keys(findingsOf(throughServer, 'ok'))).toEqual(
      expect.arrayContaining(['Argo CD: delete', 'Following children']),
    )
  },
  { when: FULL },
)

scenario(
  'they are enough to wait for a plain workload',
  async (scene) => {
    await scene.apply(web('lab/crash:v1'))
    const workload = {
      ...SOON,
      operation: 'wait',
      targets: `deployment/${scene.name}/web`,
      kubeconfig: await scene.userWith([]),
    }
    await followAdvice(scene, workload)
    expectCrashDiagnosis(await scene.run(workload))
  },
  { when: FULL },
)

scenario(
  'for write-back it tries the push and the pull request, and leaves the repository as it was',
  async (scene) => {
    const config = await configRepository(scene, OVERLAYS)
    await config.deployApp(AUTO)
    const { github } = config
    const before = await config.tip()
    const check = (...permissions) => {
      github.permissions = permissions
      return config.run({
        ...DOCTOR,
        ...scene.viaServer('reader'),
        'write-back': 'pull-request',
        images: 'lab/ready:v2',
      })
    }
    expectResult(await check('contents: read'), 'failed', /could not push.*"contents: write"/)
    expectResult(await check('contents: write'), 'failed', /"pull-requests: write"/)
    expectResult(await check('contents: write', 'pull-requests: write'), 'succeeded')
    expect([await config.tip(), github.pulls.size]).toEqual([before, 0])
  },
  { when: FULL },
)
