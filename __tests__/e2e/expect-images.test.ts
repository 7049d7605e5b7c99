import { expect } from '@jest/globals'
import { application, deployment, gitRepository, hook, kustomization, workload } from '../../lab/fixtures.js'
import { AT_ONCE, expectResult, recorded, withFlux } from './support/scenario.js'
import { good } from './support/shorthands.js'

const NEVER_READY = deployment('slow', 'lab/unready:v1')
const V2 = { 'expect-images': 'lab/ready:v2', ...AT_ONCE }
const STILL_V1 = /^Deployment \S+\/web: its revision is applied, and gives it lab\/ready:v1, but/

function apply(scene, objects, inputs = {}) {
  scene.write({ 'all.yaml': objects })
  const release = { manifests: 'all.yaml', release: 'shop', namespace: scene.name }
  return scene.run({ operation: 'apply', ...release, ...inputs })
}

recorded('an Application is red with the old image, at once, and green with the new one', async (scene) => {
  await scene.deployApp([good('v1')])
  expectResult(await scene.sync(V2), 'failed', STILL_V1)
  expectResult(await scene.sync({ operation: 'status', ...V2 }), 'failed', STILL_V1)
  await scene.push(good('v1'), NEVER_READY)
  expectResult(await scene.sync(V2), 'failed', STILL_V1)
  await scene.push(good('v2'), hook('PreSync', 'migrate', 'lab/ready:v1'))
  const step = await scene.sync({ ...V2, prune: true })
  expectResult(step, 'succeeded')
  expect(step.summary).toMatch(/✅ lab\/ready:\S*v2 is running/)
})

recorded('an image may run in any target, and only one with another tag is blamed', async (scene) => {
  const other = `${scene.name}-b`
  const source = { repoURL: scene.repo.url, path: 'b', targetRevision: 'main' }
  await scene.repo.commit({ 'b/all.yaml': deployment('db', 'lab/db:v1') })
  await scene.apply(application(other, scene.repo.url, scene.name, { source }))
  await scene.deployApp([good('v1')])
  const both = (inputs) => scene.sync({ targets: `${scene.name}, ${other}`, ...inputs })
  const results = (step) => step.report.targets.map(({ result }) => result)
  expectResult(await both({ 'expect-images': 'lab/ready:v1\nlab/db:v1' }), 'succeeded')
  const stale = await both({ ...V2, operation: 'status' })
  expectResult(stale, 'failed', STILL_V1)
  expect(results(stale)).toEqual(['failed', 'succeeded'])
  await scene.repo.commit({ 'b/slow.yaml': NEVER_READY })
  const early = await both(V2)
  expectResult(early, 'failed', STILL_V1)
  expect(results(early)).toEqual(['failed', 'unknown'])
})

recorded('rollback-on-failure undoes a healthy sync that lacks the image', async (scene) => {
  await scene.deployApp([good('v1')])
  await scene.push(good('v3'))
  const step = await scene.sync({ ...V2, 'rollback-on-failure': true })
  expectResult(step, 'failed', /gives it lab\/ready:v3/)
  expect([step.outputs['rolled-back'], await scene.imageOf()]).toEqual(['true', 'lab/ready:v1'])
})

recorded('manifests and plain workloads are held to the image', async (scene) => {
  expectResult(await apply(scene, [good('v1'), NEVER_READY], V2), 'failed', STILL_V1)
  expectResult(await apply(scene, [good('v2')], { ...V2, prune: true }), 'succeeded')
  const wait = (image) =>
    scene.run({ operation: 'wait', targets: `deployment/${scene.name}/web`, 'expect-images': image })
  expectResult(await wait('lab/ready:v2'), 'succeeded')
  expectResult(await wait('lab/raedy:v2'), 'failed', /no workload .* Did you mean "lab\/ready:v2"/)
})

recorded('a StatefulSet that keeps its old pods does not prove the image', async (scene) => {
  const spec = { updateStrategy: { type: 'OnDelete' } }
  const set = (tag) => [workload('StatefulSet', 'web', `lab/ready:${tag}`, { spec })]
  expectResult(await apply(scene, set('v1'), { 'expect-images': 'lab/ready:v1' }), 'succeeded')
  expectResult(await apply(scene, set('v2'), V2), 'unknown', /keeps pods of an earlier spec/)
})

withFlux('Flux', () => {
  recorded("a child's image counts, and its lack is red while Flux still checks health", async (scene) => {
    await scene.repo.commit({ 'child/all.yaml': good('v2') })
    await scene.push(kustomization('child', scene.name, { path: './child', wait: true }))
    await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
    const sync = () => scene.run({ targets: `ks/${scene.name}/apps`, ...V2 })
    expectResult(await sync(), 'succeeded')
    await scene.repo.commit({ 'child/all.yaml': [good('v1'), NEVER_READY] })
    expectResult(await sync(), 'failed', STILL_V1)
  })
})
