import { expect } from '@jest/globals'
import { deployment } from '../../lab/fixtures.js'
import {
  ANALYSIS,
  analysisServer,
  canary,
  HALF,
  PATIENT,
  referring,
  steps,
  template,
  unscaled,
  webMetric,
} from './support/canaries.js'
import { configRepository } from './support/config-repository.js'
import { expectResult, FULL, lab, scenario } from './support/scenario.js'
import { AUTO } from './support/shorthands.js'

const UNDER = {
  flagger: (analysis) => [unscaled('lab/ready:v1'), canary(analysis)],
  'rollouts-controller': (analysis) => [
    webMetric(analysis),
    template('v1'),
    { ...referring, spec: { ...referring.spec, strategy: steps(HALF, ANALYSIS) } },
  ],
}

for (const [controller, objects] of Object.entries(UNDER))
  scenario(
    `${controller}: a commit whose analysis fails is reverted, and images-from takes what serves`,
    async (scene) => {
      const analysis = await analysisServer()
      const config = await configRepository(scene, {
        'app/kustomization.yaml': 'resources: [all.yaml]\n',
        'app/all.yaml': objects(analysis),
        'next/kustomization.yaml': 'resources: [all.yaml]\n',
        'next/all.yaml': [deployment('next', 'lab/ready:v0')],
      })
      const next = `${scene.name}-next`
      await config.deployApp(AUTO)
      await config.deployApp({ source: { path: 'next' } }, next)
      const promote = () => config.run({ targets: next, 'images-from': scene.name })

      analysis.value = 42
      const step = await config.run({ images: 'lab/ready:v2', 'rollback-on-failure': true, ...PATIENT })
      expectResult(step, 'failed', /success-rate.* 42.*went back to lab\/ready:v1/)
      expect(step.report.targets[0].rollback).toMatchObject({ result: 'succeeded', proved: 'healthy' })
      expectResult(await promote(), 'succeeded')
      expect(await scene.imageOf('next')).toBe('lab/ready:v1')

      expectResult(await config.run({ images: 'lab/ready:v3', ...PATIENT }), 'failed')
      expectResult(await promote(), 'failed', /promotes only what is healthy/)
      expect(await scene.imageOf('next')).toBe('lab/ready:v1')
    },
    { when: FULL && lab.canaries.includes(controller) },
  )
