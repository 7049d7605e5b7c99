import { expect, test } from '@jest/globals'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { deployment, gitRepository, hook, kustomization, service } from '../../lab/fixtures.js'
import { ROOT } from '../../lab/runner.js'
import { expectCrashDiagnosis, expectResult, FULL, lab, rowOf, scenario, SOON } from './support/scenario.js'
import { findingsOf, shell } from './support/set-up.js'

const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const GUIDE = read('docs/guides/credentials.md')
const ROLES = readdirSync(join(ROOT, 'examples/rbac'))

/** Runs the guide's own commands, with one way's Roles and the scene's names. Gives the secret that it stores. */
async function followGuide(scene, way) {
  const own = (text) =>
    text
      .replace(/(?<=namespace:? )ci\b/g, `${scene.name}-ci`)
      .replace(/(?<=namespace:? )(shop|flux-system)\b/g, scene.name)
      .replace(/(?<=name: gitops-sync-)(?!token)/g, `${scene.name}-`)
  scene.write(
    Object.fromEntries(ROLES.map((file) => [`examples/rbac/${file}`, own(read(`examples/rbac/${file}`))])),
  )
  const commands = GUIDE.split(/^(?=##)/m)
    .filter((section) => !section.startsWith('###') || section.startsWith(`### ${way}`))
    .flatMap((section) => [...section.matchAll(/```sh\n([^]*?)```/g)].map(([, text]) => own(text)))
  await shell(scene, ['gh() { cat > secret; }', ...commands].join('\n'))
  return readFileSync(join(scene.workspace, 'secret'), 'utf8')
}

/** The doctor has nothing to add, a good revision is green, and a broken one has its cause and log. */
async function expectEnough(scene, inputs, deploy) {
  const good = await deploy('lab/ready:v1')
  expectResult(good, 'succeeded')
  expect(good.report.warnings).toEqual([])
  const check = await scene.run({ ...inputs, operation: 'doctor' })
  expectResult(check, 'succeeded')
  expect(Object.keys(findingsOf(check, 'limited'))).toEqual([])
  expect(findingsOf(check, 'ok').Kubernetes).toContain(
    `as system:serviceaccount:${scene.name}-ci:gitops-sync`,
  )
  expectCrashDiagnosis(await deploy('lab/crash:v2'))
}

const app = (image) => [deployment('web', image), service('web')]

test('the guide uses every example role', () => {
  expect([...new Set(GUIDE.match(/(?<=-f examples\/rbac\/)\S+/g))].sort()).toEqual(ROLES.sort())
})

scenario(
  'the guide gives credentials for Argo CD',
  async (scene) => {
    const inputs = { ...SOON, kubeconfig: await followGuide(scene, 'Argo CD'), targets: scene.name }
    const deploy = async (image) => {
      const revision = await scene.push(...app(image))
      await scene.createApp()
      return scene.run({ ...inputs, revision })
    }
    await expectEnough(scene, inputs, deploy)
  },
  { when: FULL },
)

scenario(
  'the guide gives credentials for Flux',
  async (scene) => {
    const inputs = { ...SOON, kubeconfig: await followGuide(scene, 'Flux'), targets: `ks/${scene.name}/apps` }
    const deploy = async (image) => {
      const revision = await scene.push(...app(image))
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
      return scene.run({ ...inputs, revision })
    }
    await expectEnough(scene, inputs, deploy)
  },
  { when: Boolean(lab.flux) },
)

scenario('the guide gives credentials for manifests, which reach no other namespace', async (scene) => {
  const kubeconfig = await followGuide(scene, 'Manifests')
  const inputs = {
    ...SOON,
    kubeconfig,
    operation: 'apply',
    manifests: 'app.yaml',
    release: 'shop',
    namespace: scene.name,
    prune: true,
  }
  const deploy = (image) => {
    scene.write({ 'app.yaml': [...app(image), hook('PreSync', 'migrate', 'lab/ready')] })
    return scene.run(inputs)
  }
  await expectEnough(scene, inputs, deploy)
  expectResult(await scene.run({ ...inputs, namespace: 'default' }), 'failed', /forbidden/)
})

scenario(
  'the guide gives credentials for previews',
  async (scene) => {
    const [github, kubeconfig] = await Promise.all([scene.github(), followGuide(scene, 'Previews')])
    const inputs = {
      ...SOON,
      kubeconfig,
      operation: 'preview',
      manifests: 'app.yaml',
      namespace: `${scene.name}-\${PR_NUMBER}`,
    }
    const run = (action, more = {}) =>
      scene.run({ ...inputs, ...more }, { env: github.pullRequestEvent(action, 7, '1'.repeat(40)) })
    scene.write({ 'app.yaml': app('lab/ready:${SHA}') })
    const check = await run('opened', { operation: 'doctor' })
    expectResult(check, 'succeeded')
    expect(findingsOf(check, 'ok')).toHaveProperty(['Previews: preview, sweep'])
    expect(check.report.checkup.remedies).toEqual([])
    expectResult(await run('opened'), 'succeeded')
    scene.write({ 'app.yaml': app('lab/crash') })
    expectCrashDiagnosis(await run('synchronize'))
    expectResult(await run('closed'), 'succeeded')
  },
  { when: FULL },
)

scenario(
  'the guide gives credentials for diffs, which cannot deploy',
  async (scene) => {
    const [kubeconfig] = await Promise.all([
      followGuide(scene, 'Diffs'),
      scene.deployApp(app('lab/ready:v1')),
    ])
    const revision = await scene.push(...app('lab/ready:v2'))
    const diff = await scene.sync({ kubeconfig, operation: 'diff', revision })
    expectResult(diff, 'succeeded')
    expect(rowOf(diff, 'web', 'Deployment').diff).toContain('lab/ready:v2')
    const check = await scene.sync({ kubeconfig, operation: 'doctor' })
    expect(findingsOf(check, 'ok')).toMatchObject({
      'Argo CD: status, diff': 'allowed',
      'Live objects for diff': 'allowed',
    })
    expect(Object.values(findingsOf(check, 'failed'))).toEqual(['needs patch on applications in argocd'])
  },
  { when: FULL },
)
