import { expect } from '@jest/globals'
import { application, deployment } from '../../lab/fixtures.js'
import { chartFiles } from './support/charts.js'
import { expectResult, FULL, NO_GIT, recorded, scenario, warningsOf } from './support/scenario.js'
import { AUTO } from './support/shorthands.js'

const NO_SOAK = { soak: 0 }
const kustomized = (tag, folder = 'app') => ({
  [`${folder}/all.yaml`]: deployment('web', 'lab/ready:v1'),
  [`${folder}/kustomization.yaml`]: { resources: ['all.yaml'], images: [{ name: 'lab/ready', newTag: tag }] },
})
const overridesOf = (step) => step.report.targets[0].overrides

recorded('an image is shown until unset removes it', async (scene) => {
  await scene.repo.commit(kustomized('v1'))
  await scene.createApp(AUTO)
  expectResult(await scene.sync(), 'succeeded')
  const set = await scene.sync({ images: 'lab/ready:hotfix' })
  expect([set.outputs.result, warningsOf(set)]).toEqual(['succeeded', ''])
  const status = await scene.sync({ operation: 'status' })
  expect(status.summary).toContain('has overrides that outrank Git: `image lab/ready:hotfix`')
  expect(status.log).toContain('has overrides that outrank Git: image lab/ready:hotfix')

  const step = await scene.sync({ unset: 'image lab/ready\nimage lab/redy' })
  expect(step.outputs).toMatchObject({ result: 'succeeded', changed: 'true' })
  expect([overridesOf(step), await scene.imageOf()]).toEqual([undefined, 'lab/ready:v1'])
  expect(warningsOf(step)).toMatch(
    /^.*names the image lab\/redy, which is no override of it. It has image lab\/ready.$/,
  )
  expect((await scene.sync({ unset: 'all' })).outputs).toMatchObject({
    result: 'succeeded',
    changed: 'false',
  })
})

recorded('a parameter that changes no object is a change to the spec, with a warning', async (scene) => {
  await scene.repo.commit(chartFiles('app', '1.0.0', 'lab/ready:v1'))
  await scene.createApp()
  expectResult(await scene.sync(NO_SOAK), 'succeeded')
  const idle = await scene.sync({ parameters: 'imgae=hunter2', ...NO_SOAK })
  expect(idle.outputs).toMatchObject({ result: 'succeeded', changed: 'true' })
  expect(warningsOf(idle)).toContain('setting parameter imgae changed no object')
  expect(idle.log + idle.summary + JSON.stringify(idle.report)).not.toContain('hunter2')

  const step = await scene.sync({ unset: 'all', parameters: 'image=lab/ready:v2', ...NO_SOAK })
  expect([overridesOf(step), warningsOf(step), await scene.imageOf()]).toEqual([
    ['parameter image'],
    '',
    'lab/ready:v2',
  ])
})

for (const [kind, files, override, hides] of [
  [
    'an image',
    kustomized,
    { images: 'lab/ready:hotfix' },
    /image of Deployment web to "lab\/ready:v2"\. "unset: image lab\/ready"/,
  ],
  [
    'a parameter',
    (tag) => chartFiles('app', '1.0.0', `lab/ready:${tag}`),
    { parameters: 'image=lab/ready:hotfix' },
    /image of Deployment web\. "unset: parameter image"/,
  ],
]) {
  scenario(
    `${kind} that hides a change in Git gets a warning, and one that hides none does not`,
    async (scene) => {
      const run = (inputs = {}, options = undefined) => scene.sync({ ...NO_SOAK, ...inputs }, options)
      await scene.repo.commit(files('v1'))
      await scene.createApp(AUTO)
      expectResult(await run(override), 'succeeded')
      await scene.repo.commit({ 'README.md': 'text' })
      expect(warningsOf(await run())).toBe('')

      await scene.repo.commit(files('v2'))
      expect(warningsOf(await run({}, { env: NO_GIT }))).toMatch(
        /changed no object, and its overrides .* may be why/,
      )
      const step = await scene.sync({ operation: 'status' })
      expectResult(step, 'succeeded')
      expect(warningsOf(step)).toMatch(hides)
    },
    { when: FULL },
  )
}

recorded(
  "what an Application's own manifest declares is no override, and unset brings it back",
  async (scene) => {
    const child = `${scene.name}-child`
    await scene.repo.commit(kustomized('v1', 'child'))
    const source = {
      repoURL: scene.repo.url,
      path: 'child',
      targetRevision: 'main',
      kustomize: { images: ['lab/ready:declared'] },
    }
    await scene.deployApp([application(child, scene.repo.url, scene.name, { source, ...AUTO })])
    const run = (inputs) => scene.run({ targets: child, ...inputs })
    expect(overridesOf(await run({ operation: 'status' }))).toBeUndefined()
    expect(overridesOf(await run({ images: 'lab/ready:hotfix' }))).toEqual(['image lab/ready:hotfix'])
    expectResult(await run({ unset: 'all' }), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:declared')
  },
)
