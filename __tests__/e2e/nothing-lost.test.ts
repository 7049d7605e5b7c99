import { expect } from '@jest/globals'
import { schemalessCrd } from '../../lab/crds.js'
import {
  application,
  configMap,
  deployment,
  hook,
  inNamespace,
  namespace,
  service,
} from '../../lab/fixtures.js'
import { apply, claim, livingUid, option, release, secret, start, withMetadata } from './support/releases.js'
import { expectResult, FULL, rowOf, scenario, slow, until, warningsOf } from './support/scenario.js'
import { APPLIED } from './support/shorthands.js'

const BOTH = { 'prune-kinds': 'Namespace, PersistentVolumeClaim' }
const marked = (object, text) => withMetadata(object, { annotations: option(text) })

slow('delete keeps a CRD that is a delete hook', async (scene) => {
  const crd = withMetadata(schemalessCrd(`${scene.name}.example.com`, 'Widget', 'v1'), {
    annotations: { 'helm.sh/hook': 'pre-install,pre-delete' },
  })
  await apply(scene, [crd, configMap('a')])
  const uid = await livingUid(scene, 'crd', crd.metadata.name)
  const step = await apply(scene, [crd, configMap('a')], { operation: 'delete' })
  expectResult(step, 'succeeded')
  expect(warningsOf(step)).toMatch(/kept, and still tracked: CustomResourceDefinition/)
  expect(await livingUid(scene, 'crd', crd.metadata.name)).toBe(uid)
})

scenario('a namespace goes only once all that it holds may go', async (scene) => {
  const shared = `${scene.name}-shared`
  const theirs = (objects, inputs) => apply(scene, objects, { release: 'other', ...APPLIED, ...inputs })
  const prune = (inputs) => apply(scene, [configMap('a')], { prune: true, ...BOTH, ...inputs })
  await apply(scene, [configMap('a'), namespace(shared), inNamespace(shared, service('web'))])
  await theirs([inNamespace(shared, claim('data'))])
  await scene.apply(inNamespace(shared, secret('by-hand')))
  const why =
    /PersistentVolumeClaim \S+\/data \(it belongs to the release \S+\/other\), Secret \S+\/by-hand \(this release did not make it\)$/
  expect(rowOf(await prune({ operation: 'diff' }), shared).message).toMatch(why)
  expect(rowOf(await prune(), shared)).toMatchObject({
    action: 'skipped',
    message: expect.stringMatching(why),
  })
  expect(await livingUid(scene, 'pvc', 'data', shared)).toBeDefined()
  if (!FULL) return

  await scene.run(release(scene, { release: 'other', operation: 'delete', ...BOTH }))
  await scene.cluster.delete(scene.ref('Secret', 'by-hand', shared), { propagation: 'Background' })
  expect(rowOf(await prune(), shared).action).toBe('pruned')
})

slow('prune-kinds without prune gets a warning', async (scene) => {
  expect(warningsOf(await apply(scene, [configMap('a')], BOTH))).toMatch(/does nothing without "prune/)
})

slow('a namespace whose contents cannot be listed stays', async (scene) => {
  const rules = [{ apiGroups: [''], resources: ['namespaces', 'configmaps'], verbs: ['*'] }]
  const inputs = { kubeconfig: await scene.userWith([['', rules]]), prune: true, ...BOTH }
  await apply(scene, [configMap('a'), namespace(`${scene.name}-x`)], inputs)
  expect(rowOf(await apply(scene, [configMap('a')], inputs), `${scene.name}-x`).message).toMatch(
    /cannot be listed/,
  )
})

slow('a volume stays for as long as its claim, and goes after it', async (scene) => {
  const { name } = scene
  const spec = { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: '/data' } }
  const volume = {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name },
    spec: { ...spec, storageClassName: name },
  }
  expectResult(await apply(scene, [volume, claim('data', { storageClassName: name })]), 'succeeded')
  const remove = (inputs) => scene.run(release(scene, { operation: 'delete', ...inputs }))
  expect(rowOf(await remove(), name).message).toMatch(/bound to PersistentVolumeClaim \S+\/data, which stays/)
  expect(await livingUid(scene, 'PersistentVolume', name)).toBeDefined()
  for (const dry of [true, false])
    expect(rowOf(await remove({ ...BOTH, 'dry-run': dry }), name).action).toBe('pruned')
  expect(await scene.get('PersistentVolume', name)).toBeUndefined()
})

slow('an owner stays if the garbage collector would take a claim or what is protected', async (scene) => {
  await apply(
    scene,
    ['a', 'holds-data', 'holds-marked', 'holds-plain'].map((name) => configMap(name)),
  )
  const ownedBy = async (name, object) => {
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name, uid: await livingUid(scene, 'ConfigMap', name) },
    ]
    await scene.apply(withMetadata(object, { ownerReferences }))
  }
  await ownedBy('holds-data', configMap('between'))
  await ownedBy('between', claim('data'))
  await ownedBy('holds-marked', marked(secret('marked'), 'Prune=false'))
  await ownedBy('holds-plain', secret('plain'))
  const step = await apply(scene, [configMap('a')], { prune: true })
  expect(['holds-data', 'holds-marked', 'holds-plain'].map((name) => rowOf(step, name).message)).toEqual([
    expect.stringMatching(/take along PersistentVolumeClaim \S+\/data/),
    expect.stringMatching(/take along Secret \S+\/marked \(it is marked Prune=false/),
    undefined,
  ])
})

slow('an Application stays if Argo CD would delete a claim with it', async (scene) => {
  await scene.push(claim('data'))
  const app = withMetadata(
    application(scene.name, scene.repo.url, scene.name, { syncPolicy: { automated: {} } }),
    {
      finalizers: ['resources-finalizer.argocd.argoproj.io'],
    },
  )
  await apply(scene, [configMap('a'), app], APPLIED)
  const step = await apply(scene, [configMap('a')], { prune: true })
  expect(rowOf(step, scene.name).message).toMatch(/take along PersistentVolumeClaim.*"prune-kinds"/)
})

slow(
  'what another release takes or makes while a hook runs is neither deleted nor overwritten',
  async (scene) => {
    const theirs = (object) => apply(scene, [object], { release: 'other', 'take-ownership': true })
    const objects = [secret('db'), hook('PreDelete', 'backup', 'lab/unready:v1')]
    await apply(scene, objects)
    const deleting = start(scene, objects, { operation: 'delete' })
    await until('the hook', () => scene.get('job', 'backup'))
    await theirs(secret('db'))
    await scene.finishPodOf('backup')
    expect(rowOf(await deleting.result, 'db')).toMatchObject({
      action: 'skipped',
      message: expect.stringMatching(/now belongs to/),
    })
    expect(await livingUid(scene, 'Secret', 'db')).toBeDefined()

    const applying = start(scene, [
      configMap('c', { by: 'us' }),
      hook('PreSync', 'migrate', 'lab/unready:v1'),
    ])
    await until('the hook', () => scene.get('job', 'migrate'))
    await theirs(configMap('c', { by: 'them' }))
    await scene.finishPodOf('migrate')
    expectResult(
      await applying.result,
      'failed',
      /ConfigMap \S+\/c: it changed hands.*belongs to the release \S+\/other/,
    )
    expect((await scene.get('ConfigMap', 'c')).data).toEqual({ by: 'them' })
  },
)

scenario('nothing is deleted for a replacement that the server would refuse', async (scene) => {
  const replaced = (options) => marked(deployment('web', 'lab/ready:v1', options), 'Force=true,Replace=true')
  await apply(scene, [replaced()], APPLIED)
  const uid = await livingUid(scene, 'deployment', 'web')
  const mistakes = [
    [{ spec: { replica: 2 } }, /replica/],
    [{ replicas: -1 }, /must be greater than or equal to 0/],
    [{ container: { env: [{ name: 'A' }, { name: 'A' }] } }, /duplicate entries/],
  ]
  for (const [options, message] of FULL ? mistakes : mistakes.slice(0, 2))
    expectResult(await apply(scene, [replaced(options)]), 'failed', message)
  expect(await livingUid(scene, 'deployment', 'web')).toBe(uid)
})

slow('an empty file or folder stops a prune, and a comment says that it is meant', async (scene) => {
  const run = (chart, manifests = 'app.yaml chart.yaml') => {
    scene.write({ 'app.yaml': configMap('a'), 'chart.yaml': chart, 'out/notes.txt': '' })
    return scene.run(release(scene, { manifests, prune: true }))
  }
  await run(configMap('b'))
  expectResult(
    await run(''),
    'failed',
    /chart\.yaml is empty, and pruning would remove 1 object: ConfigMap \S+\/b/,
  )
  expectResult(await run('', 'app.yaml out'), 'failed', /out is empty/)
  expect(rowOf(await run('# nothing'), 'b').action).toBe('pruned')
  expectResult(await run(''), 'succeeded')
})

slow(
  'a closing preview lists what goes with its namespace, and stays for what others keep',
  async (scene) => {
    const github = await scene.github()
    const run = (action) =>
      scene.run(
        { operation: 'preview', manifests: 'preview.yaml' },
        { env: github.pullRequestEvent(action, 7, '1'.repeat(40)) },
      )
    scene.write({ 'preview.yaml': marked(configMap('own'), 'Prune=false') })
    const home = (await run('opened')).outputs.namespace
    await apply(scene, [claim('data'), marked(claim('kept'), 'Prune=false')], { namespace: home, ...APPLIED })
    await scene.apply(inNamespace(home, secret('by-hand')))
    expectResult(
      await run('closed'),
      'blocked',
      /take along PersistentVolumeClaim \S+\/kept \(it is marked Prune=false[^)]*\)\./,
    )
    expect(await livingUid(scene, 'ConfigMap', 'own', home)).toBeDefined()

    await scene.patch('pvc', 'kept', { metadata: { annotations: option(null) } }, home)
    const step = await run('closed')
    expectResult(step, 'succeeded')
    expect([rowOf(step, 'data').message, rowOf(step, 'by-hand').action, warningsOf(step)]).toEqual([
      `went with the namespace, and belonged to the release ${home}/shop`,
      'pruned',
      expect.stringMatching(/other releases went with.*\/data/),
    ])
  },
)
