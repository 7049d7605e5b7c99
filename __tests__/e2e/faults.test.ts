import { expect } from '@jest/globals'
import { restart } from '../../lab/control.js'
import { patchesApplication, withControllerBehindProxy } from '../../lab/controller-proxy.js'
import { RETRYING, runTrials } from '../../lab/fault-trials.js'
import { configMap, deployment, hook } from '../../lab/fixtures.js'
import {
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  lab,
  recorded,
  scenario,
  SOON,
  TestScene,
  until,
} from './support/scenario.js'

const REFRESH = 'argocd.argoproj.io/refresh'

scenario(
  'under seeded faults, every verdict is right and no operation starts twice',
  async () => {
    const trials = await runTrials(lab, { seed: 1, runs: 12, restarts: false })
    expect(trials.flatMap(({ faults }) => faults).length).toBeGreaterThan(12)
    expect(trials.filter(({ problem }) => problem)).toEqual([])
  },
  { alone: true },
)

for (const [program, downMs] of [
  ['argocd-application-controller', 0],
  ['kube-apiserver', 10_000],
]) {
  scenario(
    `when ${program} is down for ${downMs / 1000} s mid-sync, the verdicts are right`,
    async (good) => {
      const broken = await new TestScene(lab).open()
      const steps = []
      for (const [scene, image] of [
        [good, 'lab/ready:v1'],
        [broken, 'lab/crash:v1'],
      ]) {
        await scene.push(
          deployment('web', image),
          hook('PreSync', 'migrate', 'lab/slow:v1', { env: { SECONDS: '8' } }),
        )
        await scene.createApp(RETRYING)
        steps.push(scene.start({ targets: scene.name, timeout: '4m', ...SOON }))
      }
      await Promise.all(steps.map((step) => step.logged('PreSync hook')))
      await restart(lab, program, downMs)
      expectResult(await steps[0].result, 'succeeded')
      expectCrashDiagnosis(await steps[1].result)
      expect((await good.get('app')).status.history).toHaveLength(1)
    },
    { alone: true },
  )
}

recorded(
  "a request that drops out of the controller's cache is still carried out, once",
  async (scene) => {
    const replyDelayMs = (exchange) => (patchesApplication(exchange) ? 500 : 0)
    await withControllerBehindProxy(lab, { replyDelayMs }, async () => {
      await scene.deployApp([deployment('web', 'lab/ready:v1')])
      await scene.push(deployment('web', 'lab/crash:v2'))
      expectCrashDiagnosis(await scene.sync(SOON))
      expect((await scene.get('app')).status.history).toHaveLength(2)
      expectResult(await scene.sync({ operation: 'delete' }), 'succeeded')
    })
  },
  { alone: true },
)

recorded(
  "a live object that the controller's cache has yet to see is awaited, and not taken for drift",
  async (scene) => {
    let letGo
    const held = new Promise((resolve) => (letGo = resolve))
    const onRequest = ({ isWatch, path }) => isWatch && path.includes('/deployments') && held
    await withControllerBehindProxy(lab, { onRequest }, async () => {
      await scene.push(deployment('web', 'lab/ready:v1'))
      await scene.createApp()
      const step = scene.start({ targets: scene.name, grace: '0s' })
      await Promise.race([step.logged('its cache is behind'), step.result])
      letGo()
      expectResult(await step.result, 'succeeded')
      expectLogged(await step.result, 'its cache is behind')
    })
  },
  { alone: true },
)

recorded(
  "suspend during someone else's refresh keeps the block that resume needs",
  async (scene) => {
    const automated = { prune: true, selfHeal: true }
    await scene.deployApp([configMap('a')], { syncPolicy: { automated } })
    let hasCompared, letGo
    const held = new Promise((resolve) => (letGo = resolve))
    const endsRefresh = ({ path, body }) => path.includes(scene.name) && body.includes('"annotations":null')
    const onRequest = (exchange) => endsRefresh(exchange) && (hasCompared = true) && held
    await withControllerBehindProxy(lab, { onRequest }, async () => {
      await scene.patch('app', scene.name, { metadata: { annotations: { [REFRESH]: 'normal' } } })
      await until('the comparison', () => hasCompared)
      const suspending = scene.start({ operation: 'suspend', targets: scene.name })
      await suspending.logged('waiting for')
      letGo()
      expectResult(await suspending.result, 'succeeded')
      await until('the refresh to end', async () => !(await scene.get('app')).metadata.annotations?.[REFRESH])
    })
    expectResult(await scene.sync({ operation: 'resume' }), 'succeeded')
    expect((await scene.get('app')).spec.syncPolicy.automated).toEqual(automated)
  },
  { alone: true },
)
