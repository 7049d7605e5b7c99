import { expect } from '@jest/globals'
import {
  application,
  configMap,
  deployment,
  hook,
  job,
  namespace,
  service,
  wave,
} from '../../lab/fixtures.js'
import { expectResult, scenario, slow, until } from './support/scenario.js'

const KINDS = ['ConfigMap', 'ServiceAccount', 'service', 'deployment', 'job']
const policy = (name) => ({ annotations: { 'argocd.argoproj.io/hook-delete-policy': name } })
const generated = hook('PostSync', 'generated', 'lab/ready:v1', { annotations: wave(1) })
generated.metadata = { ...generated.metadata, name: undefined, generateName: 'generated-' }

const FIRST = [
  configMap('late', {}, wave(2)),
  deployment('web', 'lab/slow:v1', { env: { SECONDS: '1' } }),
  service('web'),
  configMap('settings'),
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'web' } },
  configMap('early', {}, wave(-1)),
  configMap('spared', {}, { ...wave(3), 'argocd.argoproj.io/sync-options': 'Prune=false' }),
  hook('PreSync', 'migrate', 'lab/ready:v1'),
  job('helm-pre', 'lab/ready:v1', {
    annotations: {
      'helm.sh/hook': 'pre-install,pre-upgrade',
      'helm.sh/hook-weight': '-5',
      'helm.sh/hook-delete-policy': 'hook-succeeded',
    },
  }),
  hook('Sync', 'during', 'lab/ready:v1', { annotations: wave(1) }),
  hook('PostSync', 'smoke', 'lab/ready:v1', policy('HookSucceeded')),
  generated,
  hook('Skip', 'never', 'lab/ready:v1'),
  hook('SyncFail', 'notify', 'lab/ready:v1'),
  job('helm-test', 'lab/ready:v1', { annotations: { 'helm.sh/hook': 'test' } }),
]
const SECOND = FIRST.filter(({ metadata }) => !['late', 'spared', 'during'].includes(metadata.name))
const FAILING = [
  configMap('settings'),
  hook('PreSync', 'first', 'lab/ready:v1', policy('HookSucceeded')),
  hook('PreSync', 'second', 'lab/fail:v1', {
    annotations: { ...policy('HookFailed').annotations, ...wave(1) },
  }),
  hook('SyncFail', 'notify', 'lab/ready:v1'),
]

/** Everything that is created in a namespace, in the order of the API server's own versions. */
async function observe(scene, inside) {
  const created = new Map()
  const nameOf = ({ kind, metadata }) => `${kind}/${metadata.name.replace(/^generated-.*/, 'generated')}`
  const isOurs = ({ metadata }) => !/^(default|kube-root-ca|gitops-sync)/.test(metadata.name)
  const collections = await Promise.all(
    KINDS.map((kind) => scene.cluster.collection(scene.ref(kind, undefined, inside))),
  )
  const onEvent = (object) =>
    isOurs(object) && !created.has(object.metadata.uid) && created.set(object.metadata.uid, object)
  for (const collection of collections)
    collection.subscribe({ onEvent, onFailure() {} }, scene.cluster.signal)
  return async () => {
    const alive = async () =>
      (await Promise.all(collections.map((it) => it.relist().then(() => it.store.all()))))
        .flat()
        .filter(isOurs)
    await until('deletions to finish', async () =>
      (await alive()).every(({ metadata }) => !metadata.deletionTimestamp),
    )
    const order = [...created.values()]
      .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
      .map(nameOf)
    return { order, surviving: (await alive()).map(nameOf).sort() }
  }
}

for (const [title, sets, result, expected] of [
  [
    'a first sync and a pruning one',
    [FIRST, SECOND],
    'succeeded',
    'Job/helm-pre Job/migrate ConfigMap/early ServiceAccount/web ConfigMap/settings Service/web Deployment/web Job/during',
  ],
  ['a failing hook', [FAILING], 'failed', 'Job/first Job/second Job/notify'],
]) {
  const define = sets.length > 1 ? slow : scenario
  define(`${title}: the manifest engine applies, runs and keeps the same as Argo CD`, async (scene) => {
    const [ours, theirs] = [scene.name, `${scene.name}-argo`]
    await scene.apply(namespace(theirs))
    const observers = [await observe(scene, ours), await observe(scene, theirs)]
    for (const objects of sets) {
      await scene.push(...objects)
      await scene.apply(application(scene.name, scene.repo.url, theirs))
      scene.write({ 'all.yaml': objects })
      const steps = [
        scene.run({
          operation: 'apply',
          manifests: 'all.yaml',
          release: 'shop',
          namespace: ours,
          prune: true,
        }),
        scene.sync({ prune: true }),
      ]
      for (const step of await Promise.all(steps)) expectResult(step, result)
    }
    const [seen, seenOfArgo] = await Promise.all(observers.map((read) => read()))
    expect(seen).toEqual(seenOfArgo)
    expect(seen.order.join(' ')).toContain(expected)
  })
}
