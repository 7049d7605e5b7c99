import { expect } from '@jest/globals'
import { createServer } from 'node:https'
import { json } from 'node:stream/consumers'
import {
  application,
  configMap,
  deployment,
  fluxObject,
  gitRepository,
  kustomization,
} from '../../lab/fixtures.js'
import { listen, LOOPBACK } from '../../lab/loopback.js'
import { publishChart } from './support/charts.js'
import { withSecondCluster } from './support/clusters.js'
import { configRepository, OVERLAYS } from './support/config-repository.js'
import { apply, claim, livingUid, option, withMetadata } from './support/releases.js'
import {
  AT_ONCE,
  CA,
  expectResult,
  lab,
  recorded,
  rowOf,
  scenario,
  slow,
  until,
  withFlux,
} from './support/scenario.js'
import { findingsOf } from './support/set-up.js'
import { APPLIED, AUTO, good, on } from './support/shorthands.js'

const CLAIMS = { 'prune-kinds': 'PersistentVolumeClaim' }
const DIGEST = `sha256:${'a'.repeat(64)}`

recorded(
  'a RollingSync set is held to the revision, and refuses what its own syncs would drop',
  async (scene) => {
    const live = await scene.push(good('v1'))
    await scene.repo.git('checkout', '--quiet', '-b', 'feature')
    const other = await scene.push(good('v2'))
    await scene.repo.git('checkout', '--quiet', 'main')
    const { metadata, spec } = application(`${scene.name}-{{stage}}`, scene.repo.url, scene.name)
    const steps = [{ matchExpressions: [{ key: 'stage', operator: 'In', values: ['one'] }] }]
    await scene.apply({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'ApplicationSet',
      metadata: { name: scene.name, namespace: 'argocd' },
      spec: {
        generators: [{ list: { elements: [{ stage: 'one' }] } }],
        strategy: { type: 'RollingSync', rollingSync: { steps } },
        template: { metadata: { name: metadata.name, labels: { stage: '{{stage}}' } }, spec },
      },
    })
    const run = (inputs) => scene.run({ targets: `appset/${scene.name}`, ...inputs })
    expectResult(await run({ revision: live }), 'succeeded')
    expectResult(await run({ revision: 'feature' }), 'failed', /its RollingSync/)
    expectResult(await run({ revision: other, timeout: '8s' }), 'timed-out', new RegExp(other.slice(0, 7)))
    expectResult(await run({ images: 'lab/ready:v2' }), 'failed', /"images" would have no effect/)
    expectResult(
      await run({ 'expect-images': 'lab/ready:v2', ...AT_ONCE }),
      'failed',
      /gives it lab\/ready:v1/,
    )
    expect(await scene.imageOf()).toBe('lab/ready:v1')
  },
  { when: lab.argocd.isNewest },
)

const undoing = (scene) => ({
  verify: `${lab.bin}/kubectl --kubeconfig ${lab.kubeconfig} -n ${scene.name} rollout undo deployment/web`,
  ...AT_ONCE,
})
const UNDONE = /Deployment \S+\/web.*(kubectl|out of sync|OutOfSync)/

for (const [way, define, via] of [
  ['Kubernetes', scenario, () => ({})],
  ["Argo CD's server", slow, (scene) => scene.viaServer('deployer')],
]) {
  define(`through ${way}, a rollout that is undone during verify is red`, async (scene) => {
    await scene.deployApp([good('v1')])
    await scene.push(good('v2'))
    expectResult(await scene.sync({ ...via(scene), ...undoing(scene) }), 'failed', UNDONE)
  })

  recorded(`through ${way}, a sync prunes a claim only under prune-kinds`, async (scene) => {
    const run = (inputs) => scene.sync({ ...via(scene), ...APPLIED, prune: true, ...inputs })
    await scene.push(
      configMap('a'),
      claim('data'),
      withMetadata(claim('kept'), { annotations: option('Prune=false') }),
    )
    await scene.createApp()
    expectResult(await run(), 'succeeded')
    await scene.push(configMap('a', { changed: 'yes' }))
    expectResult(
      await run(),
      'blocked',
      /take along PersistentVolumeClaim \S+\/data \([^)]*\)\. Nothing was synced/,
    )
    expect(await livingUid(scene, 'pvc', 'data')).toBeDefined()
    expect(rowOf(await run(CLAIMS), 'data').action).toBe('pruned')
    expect(await livingUid(scene, 'pvc', 'kept')).toBeDefined()
  })
}

slow('manifests whose rollout is undone during verify are red', async (scene) => {
  await apply(scene, [good('v1')])
  expectResult(await apply(scene, [good('v2')], undoing(scene)), 'failed', UNDONE)
})

slow('a claim that is spared in one cluster does not hide its namesake in another', (scene) =>
  withSecondCluster(scene, async (far) => {
    const child = (path, destination) => {
      const source = { repoURL: scene.repo.url, path, targetRevision: 'main' }
      const app = application(`${scene.name}-${path}`, scene.repo.url, scene.name, {
        ...AUTO,
        source,
        ...destination,
      })
      return withMetadata(app, { finalizers: ['resources-finalizer.argocd.argoproj.io'] })
    }
    const spared = withMetadata(claim('data'), { annotations: option('Delete=false') })
    const inputs = { kubeconfig: far.both, ...APPLIED }
    await scene.push(
      child('here'),
      child('far', { destination: { server: far.server, namespace: scene.name } }),
    )
    await scene.createApp()
    for (const [here, there] of [
      [spared, claim('data')],
      [claim('data'), spared],
    ]) {
      await scene.repo.commit({ 'here/all.yaml': here, 'far/all.yaml': there })
      await until('both claims', async () => (await scene.sync(inputs)).code === 0)
      const step = await scene.sync({ ...inputs, operation: 'delete' })
      expectResult(step, 'blocked', /PersistentVolumeClaim \S+\/data/)
    }
    const claims = await Promise.all([scene, far].map(({ cluster }) => cluster.get(scene.ref('pvc', 'data'))))
    expect(claims.map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined, undefined])
    expectResult(await scene.sync({ ...inputs, ...CLAIMS, operation: 'delete' }), 'succeeded')
  }),
)

/** Admission adds a digest to each image of the scene's Deployments, as a policy engine does. */
async function pinDigests(scene) {
  const server = createServer(lab.authority, async (request, response) => {
    const { request: review, ...kind } = await json(request)
    const patch = review.object.spec.template.spec.containers.map(({ image }, index) => ({
      op: 'replace',
      path: `/spec/template/spec/containers/${index}/image`,
      value: `${image.split('@')[0]}@${DIGEST}`,
    }))
    const answer = {
      uid: review.uid,
      allowed: true,
      patchType: 'JSONPatch',
      patch: btoa(JSON.stringify(patch)),
    }
    response.end(JSON.stringify({ ...kind, response: answer }))
  })
  const webhook = {
    name: 'pin.example.com',
    clientConfig: { url: `https://${LOOPBACK}:${await listen(server)}`, caBundle: CA },
    rules: [
      {
        operations: ['CREATE', 'UPDATE'],
        apiGroups: ['apps'],
        apiVersions: ['v1'],
        resources: ['deployments'],
      },
    ],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': scene.name } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  }
  const kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration' }
  await scene.apply({ ...kind, metadata: { name: scene.name }, webhooks: [webhook] })
  await until('admission to pin', async () => {
    await scene.apply(deployment('probe', 'lab/probe:v1', { replicas: 0 }))
    return (await scene.imageOf('probe')).endsWith(DIGEST)
  })
}

slow('doctor says what the step would say of an override that is refused', async (scene) => {
  await scene.deployApp([good('v1')])
  for (const [inputs, reason] of [
    [{ images: 'lab/ready:v2' }, '"images" needs a Kustomize source, and this Application has Directory.'],
    [{ images: 'lab/raedy:v2' }, '"images" names lab/raedy, which matches no image. It runs lab/ready.'],
    [{ parameters: 'a=b' }, '"parameters" needs a Helm source'],
  ]) {
    expectResult(await scene.sync(inputs), 'failed', reason)
    const checkup = await scene.sync({ ...inputs, operation: 'doctor' })
    expect(Object.values(findingsOf(checkup, 'failed'))).toEqual([expect.stringContaining(reason)])
  }
})

slow('manifests whose tags admission pins to digests have their expected image', async (scene) => {
  await pinDigests(scene)
  expectResult(await apply(scene, [good('v2')], { 'expect-images': 'lab/ready:v2' }), 'succeeded')
  expectResult(await apply(scene, [good('v2')], { 'expect-images': 'lab/ready:v3', ...AT_ONCE }), 'failed')
})

slow(
  'a deploy by commit to an Application whose tags admission pins has its expected image',
  async (scene) => {
    await pinDigests(scene)
    const config = await configRepository(scene, OVERLAYS)
    const jsonPointers = ['/spec/template/spec/containers/0/image']
    await config.deployApp({ ignoreDifferences: [{ group: 'apps', kind: 'Deployment', jsonPointers }] })
    expectResult(await config.run({ images: 'lab/ready:v2', 'expect-images': 'lab/ready:v2' }), 'succeeded')
    expect(await scene.imageOf()).toBe(`lab/ready:v2@${DIGEST}`)
  },
)

withFlux('Flux', () => {
  const open = (scene, url = scene.repo.url) =>
    scene.apply(gitRepository('repo', scene.name, url), kustomization('apps', scene.name))

  recorded('a claim that is marked "prune: Disabled" does not block a delete, and stays', async (scene) => {
    const annotations = { 'kustomize.toolkit.fluxcd.io/prune': 'Disabled' }
    await scene.push(configMap('a'), withMetadata(claim('data'), { annotations }))
    await open(scene)
    expectResult(await scene.run(on(scene, 'ks/apps', APPLIED)), 'succeeded')
    expectResult(await scene.run(on(scene, 'ks/apps', { operation: 'delete' })), 'succeeded')
    expect([await livingUid(scene, 'pvc', 'data'), await scene.get('ConfigMap', 'a')]).toEqual([
      expect.any(String),
      undefined,
    ])
  })

  recorded(
    "a deploy to a Kustomization that holds only a HelmRelease writes the child's image",
    async (scene) => {
      const url = await publishChart(scene, '1.0.0', 'lab/ready:v0')
      const chart = { spec: { chart: 'web', sourceRef: { kind: 'HelmRepository', name: 'charts' } } }
      const config = await configRepository(scene, {
        'app/all.yaml': [
          fluxObject('HelmRepository', 'charts', scene.name, { url }),
          fluxObject('HelmRelease', 'web', scene.name, { chart, values: { image: 'lab/ready:v1' } }),
        ],
      })
      await open(scene, config.url)
      expectResult(await scene.run(on(scene, 'ks/apps')), 'succeeded')
      expectResult(await config.run(on(scene, 'ks/apps', { images: 'lab/ready:v2' })), 'succeeded')
      expect([await config.filesOf('main'), await scene.imageOf()]).toEqual([
        ['app/all.yaml'],
        'lab/ready:v2',
      ])
    },
  )

  recorded('a deploy by commit whose tags admission pins has its expected image', async (scene) => {
    await pinDigests(scene)
    const config = await configRepository(scene, OVERLAYS)
    await open(scene, config.url)
    expectResult(await scene.run(on(scene, 'ks/apps')), 'succeeded')
    const inputs = { images: 'lab/ready:v2', 'expect-images': 'lab/ready:v2' }
    expectResult(await config.run(on(scene, 'ks/apps', inputs)), 'succeeded')
    expect(await scene.imageOf()).toBe(`lab/ready:v2@${DIGEST}`)
  })

  slow("a Kustomization's rollout that is undone during verify is red", async (scene) => {
    await scene.push(good('v1'))
    await open(scene)
    expectResult(await scene.run(on(scene, 'ks/apps')), 'succeeded')
    await scene.push(good('v2'))
    expectResult(await scene.run(on(scene, 'ks/apps', undoing(scene))), 'failed', UNDONE)
  })
})
