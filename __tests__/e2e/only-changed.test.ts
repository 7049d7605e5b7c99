import { expect } from '@jest/globals'
import { deployment, gitRepository, hook, kustomization } from '../../lab/fixtures.js'
import { fleetOf, NEW, OLD, outcomesOf } from './support/fleet.js'
import { expectResult, recorded, withFlux } from './support/scenario.js'

const ONLY = { 'only-changed': 'true', grace: '1s' }
const provedIn = ({ report }) => report.targets.map(({ proved }) => proved)

for (const way of ['kubeconfig', 'server'])
  recorded(`${way}: only what the commit changes is synced, and a changed hook counts`, async (scene) => {
    scene.isViaServer = way === 'server'
    const fleet = await fleetOf(scene, 'manual', { a: {}, b: {}, c: {} })
    await fleet.commit(NEW, ['a'])
    await fleet.config.commit({
      'c/hook.yaml': hook('PreSync', 'migrate', 'lab/ready'),
      'c/kustomization.yaml': (await fleet.config.read('c/kustomization.yaml')).replace(
        '- web.yaml',
        '- web.yaml\n  - hook.yaml',
      ),
    })

    const step = await fleet.run(ONLY)

    expectResult(step, 'succeeded', '2 targets are healthy, and 1 was skipped as unchanged.')
    expect(provedIn(step)).toEqual(['healthy', 'nothing', 'healthy'])
    const syncs = async (id) => (await scene.get('app', fleet.target(id))).status.history.length
    expect([await syncs('a'), await syncs('b'), await syncs('c')]).toEqual([2, 1, 2])
    expect(step.outputs.revision).toBe(await fleet.config.tip())
  })

recorded('a second run does not skip what the first one broke', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: { lasts: 0 }, b: {} })
  await fleet.commit(NEW, ['a'])
  for (let run = 0; run < 2; run++) expectResult(await fleet.run(ONLY), 'failed', /exits with code 1/)
  expect((await scene.get('app', fleet.target('a'))).status.history).toHaveLength(2)
})

recorded('an unchanged wave is still proved before the next gets what it broke on', async (scene) => {
  const fleet = await fleetOf(scene, 'manual', { a: { lasts: 0 }, b: {} })
  const inputs = { ...ONLY, waves: '- size: 1' }
  await fleet.commit(NEW)
  expectResult(await fleet.run(inputs), 'failed')
  await fleet.config.commit({ 'README.md': 'Unrelated.' })

  const step = await fleet.run(inputs)

  expectResult(step, 'failed', /exits with code 1/)
  expect([outcomesOf(step), (await fleet.images()).b]).toEqual([{ a: '1 failed', b: '2 cancelled' }, OLD])
})

withFlux('with Flux', () => {
  recorded('a Kustomization that renders the same is skipped', async (scene) => {
    const fleet = await fleetOf(scene, 'flux', { a: {}, b: {} })
    await fleet.commit(NEW, ['a'])
    const step = await fleet.run(ONLY)
    expectResult(step, 'succeeded', '1 target is healthy, and 1 was skipped as unchanged.')
    expect([provedIn(step), await fleet.images()]).toEqual([['healthy', 'nothing'], { a: NEW, b: OLD }])
  })

  recorded(
    'below a parent that shares its source, it is skipped unless the parent changes it',
    async (scene) => {
      const child = (name, path = name) => kustomization(name, scene.name, { path: `./${path}` })
      const files = (image, cPath) => ({
        'root/all.yaml': [child('a'), child('b'), child('c', cPath)],
        'a/web.yaml': deployment('a', image),
        'b/web.yaml': deployment('b', OLD),
        'c/web.yaml': deployment('c', OLD),
        'other/web.yaml': deployment('c', 'lab/ready:v3'),
      })
      await scene.repo.commit(files(OLD, 'c'))
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url), child('root'))
      const inputs = { kind: 'kustomization', namespace: scene.name }
      expectResult(await scene.run({ ...inputs, targets: 'root' }), 'succeeded')
      await scene.repo.commit(files('lab/ready:v2', 'other'))

      const step = await scene.run({ ...inputs, ...ONLY, targets: 'a, b, c' })

      expectResult(step, 'succeeded', '2 targets are healthy, and 1 was skipped as unchanged.')
      expect([provedIn(step), await scene.imageOf('c')]).toEqual([
        ['healthy', 'nothing', 'healthy'],
        'lab/ready:v3',
      ])
    },
  )
})

for (const way of ['kubeconfig', 'server'])
  recorded(
    `${way}: healthy-for blocks a promotion until the source has been healthy for long enough`,
    async (scene) => {
      scene.isViaServer = way === 'server'
      const fleet = await fleetOf(scene, 'manual', { prod: {}, staging: {} })
      await fleet.commit('lab/ready:v2', ['staging'])
      const staging = { selector: undefined, targets: fleet.target('staging') }
      expectResult(await fleet.run({ ...staging, soak: '3s' }), 'succeeded')
      const before = await fleet.config.tip()
      const promote = {
        selector: undefined,
        targets: fleet.target('prod'),
        'write-back': 'commit',
        'images-from': staging.targets,
      }

      const early = await fleet.run({ ...promote, 'healthy-for': '2h' })
      expectResult(
        early,
        'blocked',
        /asks for 2h, but Deployment \S+staging of .* on lab\/ready:v2 for only .* again from 20/,
      )
      expect(await fleet.config.tip()).toBe(before)

      expectResult(await fleet.run({ ...promote, 'healthy-for': '1s' }), 'succeeded')
      expect((await fleet.images()).prod).toBe('lab/ready:v2')
    },
  )
