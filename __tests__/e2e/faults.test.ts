import { expect, test } from '@jest/globals'
import { runTrials } from '../../lab/fault-trials.js'
import { deployment, hook } from '../../lab/fixtures.js'
import { expectCrashDiagnosis, expectResult, lab, scenario, SOON, TestScene } from './support/scenario.js'

const control = (verb, program) => fetch(`${lab.control}/${verb}/${program}`, { method: 'POST' })

test('under seeded faults, every verdict is right and no operation starts twice', async () => {
  const trials = await runTrials(lab, { seed: 1, runs: 12, restarts: false })
  expect(trials.flatMap(({ faults }) => faults).length).toBeGreaterThan(12)
  expect(trials.filter(({ problem }) => problem)).toEqual([])
})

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
        await scene.createApp()
        steps.push(scene.start({ targets: scene.name, timeout: '4m', ...SOON }))
      }
      await Promise.all(steps.map((step) => step.logged('PreSync hook')))
      await control('stop', program)
      // The length of the outage is the scenario, not a wait for something.
      await new Promise((resolve) => setTimeout(resolve, downMs))
      await control('resume', program)
      expectResult(await steps[0].result, 'succeeded')
      expectCrashDiagnosis(await steps[1].result)
      expect((await good.get('app')).status.history).toHaveLength(1)
    },
    { alone: true },
  )
}
