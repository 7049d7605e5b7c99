import { expect } from '@jest/globals'
import { schemalessCrd } from '../../lab/crds.js'
import {
  application,
  configMap,
  deployment,
  gitRepository,
  inNamespace,
  kustomization,
  namespace,
} from '../../lab/fixtures.js'
import { apply, claim, livingUid, option, secret, withMetadata } from './support/releases.js'
import { expectResult, recorded, rowOf, slow, SOON, warningsOf, withFlux } from './support/scenario.js'
import { APPLIED } from './support/shorthands.js'

const CLAIMS = { 'prune-kinds': 'PersistentVolumeClaim' }
const FINALIZED = { finalizers: ['resources-finalizer.argocd.argoproj.io'] }
const NOTHING = { 'app/.keep': '' }

for (const [way, define, via] of [
  ['Kubernetes', recorded, () => ({})],
  ["Argo CD's server", slow, (scene) => scene.viaServer('admin')],
]) {
  const stepsOf = (scene) => (inputs) => scene.sync({ ...via(scene), ...inputs })

  define(
    `through ${way}, delete takes a claim only under prune-kinds, and none that Argo CD spares`,
    async (scene) => {
      const run = stepsOf(scene)
      await scene.push(
        configMap('a'),
        claim('data'),
        withMetadata(claim('kept'), { annotations: option('Delete=false') }),
      )
      await scene.createApp()
      await run(APPLIED)
      expectResult(
        await run({ operation: 'delete' }),
        'blocked',
        /take along PersistentVolumeClaim \S+\/data \("prune-kinds" does not name PersistentVolumeClaim\)\. "cascade/,
      )
      expect((await scene.get('app')).metadata.finalizers).toBeUndefined()
      expectResult(await run({ operation: 'delete', ...CLAIMS }), 'succeeded')
      expect([await livingUid(scene, 'pvc', 'data'), await livingUid(scene, 'pvc', 'kept')]).toEqual([
        undefined,
        expect.any(String),
      ])
    },
  )

  define(`through ${way}, a rollback with prune neither empties the app nor takes a claim`, async (scene) => {
    const run = stepsOf(scene)
    await scene.repo.commit(NOTHING)
    await scene.createApp()
    await run({})
    await scene.push(configMap('a'))
    await run({})
    const back = { operation: 'rollback', prune: true, ...APPLIED }
    for (const wait of ['applied', 'none'])
      expectResult(await run({ ...back, wait }), 'failed', /would remove all of its resources \(1\)/)
    expect(await livingUid(scene, 'ConfigMap', 'a')).toBeDefined()

    await scene.push(configMap('a'), claim('data'))
    await run(APPLIED)
    const step = await run(back)
    expectResult(step, 'succeeded')
    expect(warningsOf(step)).toMatch(/prunes nothing, since it would take along PersistentVolumeClaim/)
    expect(await livingUid(scene, 'pvc', 'data')).toBeDefined()
    expect(rowOf(await run({ ...back, 'rollback-to': 'id:1', ...CLAIMS }), 'data').action).toBe('pruned')
  })
}

slow('rollback-on-failure with prune goes to what was live, and not if that was nothing', async (scene) => {
  const failing = { prune: true, 'rollback-on-failure': true, ...SOON }
  await scene.repo.commit(NOTHING)
  await scene.createApp()
  await scene.sync()
  await scene.push(deployment('web', 'lab/crash:v1'))
  expectResult(await scene.sync(failing), 'failed', /would remove all of its resources/)
  await scene.push(deployment('web', 'lab/ready:v2'))
  await scene.sync()
  await scene.push(deployment('web', 'lab/crash:v3'), configMap('new'))
  expectResult(await scene.sync(failing), 'failed', /rolled back/)
  expect([await scene.imageOf(), await scene.get('ConfigMap', 'new')]).toEqual(['lab/ready:v2', undefined])
})

slow('a rollback that only prunes is not taken for emptying under ApplyOutOfSyncOnly', async (scene) => {
  await scene.deployApp([configMap('a')], { syncPolicy: { syncOptions: ['ApplyOutOfSyncOnly=true'] } })
  await scene.push(configMap('a'), configMap('b'))
  await scene.sync()
  expect(rowOf(await scene.sync({ operation: 'rollback', prune: true }), 'b').action).toBe('pruned')
})

slow("an Application's namespace goes with it only if all that it holds may go", async (scene) => {
  const own = `${scene.name}-own`
  const remove = (inputs) => scene.sync({ operation: 'delete', ...inputs })
  await scene.deployApp([namespace(own), inNamespace(own, deployment('web', 'lab/ready:v1'))])
  await apply(scene, [inNamespace(own, configMap('theirs'))])
  await scene.apply(inNamespace(own, secret('by-hand')))
  expectResult(await remove(), 'blocked', /theirs \(it belongs to the release.*by-hand \(it was not deployed/)
  expectResult(await remove({ 'prune-kinds': 'Namespace' }), 'blocked', /theirs \([^)]*\)\)/)
  for (const [kind, name] of [
    ['ConfigMap', 'theirs'],
    ['Secret', 'by-hand'],
  ])
    await scene.cluster.delete(scene.ref(kind, name, own), { propagation: 'Background' })
  expectResult(await remove({ wait: 'none' }), 'succeeded')
})

slow('an app of apps is not deleted if a child would take a claim, unless it orphans', async (scene) => {
  const child = application(`${scene.name}-child`, scene.repo.url, scene.name, {
    syncPolicy: { automated: {} },
  })
  child.spec.source.path = 'child'
  await scene.repo.commit({ 'child/all.yaml': claim('data') })
  await scene.push(withMetadata(child, FINALIZED))
  await scene.createApp()
  expectResult(await scene.sync(APPLIED), 'succeeded')
  for (const via of [{}, scene.viaServer('admin')])
    expectResult(
      await scene.sync({ ...via, operation: 'delete' }),
      'blocked',
      /PersistentVolumeClaim \S+\/data/,
    )
  expectResult(await scene.sync({ operation: 'delete', cascade: 'orphan' }), 'succeeded')
})

withFlux('Flux', () => {
  slow(
    "a Kustomization is not deleted with a claim, nor with a CRD that has others' objects",
    async (scene) => {
      const group = `${scene.name}.example.com`
      const widget = (name) => ({ apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name } })
      const spared = withMetadata(claim('kept'), {
        annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
      })
      await scene.push(schemalessCrd(group, 'Widget', 'v1'), claim('data'), spared)
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
      const run = (inputs) => scene.run({ targets: 'ks/apps', namespace: scene.name, ...inputs })
      expectResult(await run(APPLIED), 'succeeded')
      await apply(scene, [widget('theirs')], APPLIED)
      expectResult(
        await run({ operation: 'delete' }),
        'blocked',
        /Widget \S+\/theirs .*Claim \S+\/data \([^)]*\)\. /,
      )
      await apply(scene, [], { operation: 'delete', manifests: undefined })
      expectResult(await run({ operation: 'delete', ...CLAIMS }), 'succeeded')
      expect(await livingUid(scene, 'pvc', 'kept')).toBeDefined()
    },
  )

  for (const [when, isWatched] of [
    ['before', false],
    ['while', true],
  ]) {
    slow(`delete succeeds though a kind vanishes with its CRD ${when} it is watched`, async (scene) => {
      const group = `${scene.name}.example.com`
      const crd = schemalessCrd(group, 'Widget', 'v1')
      const hold = (finalizers) => ({ metadata: { finalizers } })
      const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'w' } }
      await scene.push(crd, widget, configMap('held'))
      await scene.apply(
        gitRepository('repo', scene.name, scene.repo.url),
        kustomization('apps', scene.name, { deletionPolicy: 'WaitForTermination', timeout: '5m' }),
      )
      const inputs = { targets: 'ks/apps', namespace: scene.name }
      expectResult(await scene.run({ ...inputs, ...APPLIED }), 'succeeded')
      const w = { group, kind: 'Widget', namespace: scene.name, name: 'w' }
      scene.cluster.connection.discovery.forget(group)
      await scene.patch('ConfigMap', 'held', hold(['example.com/hold']))
      if (isWatched) await scene.cluster.patch(w, hold(['example.com/hold']))
      else await scene.cluster.delete(scene.ref('crd', crd.metadata.name), { propagation: 'Background' })

      const running = scene.start({ ...inputs, operation: 'delete' })
      await running.logged('to be deleted (held by the finalizers example.com/hold')
      if (isWatched) await scene.cluster.patch(w, hold(null))
      await scene.gone('crd', crd.metadata.name)
      await scene.patch('ConfigMap', 'held', hold(null))
      const step = await running.result
      expectResult(step, 'succeeded')
      expect(rowOf(step, 'w').action).toBe('pruned')
    })
  }

  slow('a child that ends unknown stops the later waves and the prune', async (scene) => {
    const rules = [
      {
        apiGroups: ['', 'kustomize.toolkit.fluxcd.io', 'source.toolkit.fluxcd.io'],
        resources: ['*'],
        verbs: ['*'],
      },
    ]
    const inputs = { kubeconfig: await scene.userWith([[scene.name, rules]]), prune: true }
    await scene.push(deployment('web', 'lab/ready:v1'))
    await apply(scene, [configMap('old')], inputs)
    const later = configMap('later', {}, { 'argocd.argoproj.io/sync-wave': '1' })
    const flux = [gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name)]
    expectResult(await apply(scene, [...flux, later], inputs), 'unknown')
    expectResult(await apply(scene, flux, inputs), 'unknown')
    expect([await scene.get('ConfigMap', 'later'), await livingUid(scene, 'ConfigMap', 'old')]).toEqual([
      undefined,
      expect.any(String),
    ])
  })
})
