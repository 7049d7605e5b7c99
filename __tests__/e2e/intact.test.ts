import { expect } from '@jest/globals'
import {
  configMap,
  deployment,
  fluxObject,
  gitRepository,
  hook,
  kustomization,
  service,
} from '../../lab/fixtures.js'
import { publishChart, tool } from './support/charts.js'
import { apply, start } from './support/releases.js'
import { AT_ONCE, expectResult, lab, recorded, until, withFlux } from './support/scenario.js'
import { broken, good } from './support/shorthands.js'

const UNDONE =
  /Deployment \S+\/web: kubectl changed \S+containers\[api\].image (from "lab\/crash:v2" )?to "lab\/ready:v1"/

const kubectl = (scene, ...args) =>
  tool('kubectl', ['--kubeconfig', lab.kubeconfig, '-n', scene.name, ...args])

async function undoOnceCrashing(scene, step) {
  await step.logged('exits with code 1')
  await kubectl(scene, 'rollout', 'undo', 'deployment/web')
  return step.result
}

/** Holds an apply in its last hook while `meddle` runs. */
async function applyAround(scene, objects, meddle) {
  const step = start(scene, [...objects, hook('PostSync', 'check', 'lab/unready:v1')], AT_ONCE)
  await until('the hook to start', () => scene.get('job', 'check'))
  await meddle()
  await scene.finishPodOf('check')
  return step.result
}

recorded('manifests: a crashing image that someone rolls back is not green', async (scene) => {
  expectResult(await apply(scene, [good()]), 'succeeded')
  expectResult(await undoOnceCrashing(scene, start(scene, [broken()], AT_ONCE)), 'failed', UNDONE)
})

for (const [what, meddle, message] of [
  [
    'a deleted ConfigMap',
    (scene) => kubectl(scene, 'delete', 'cm/settings'),
    /settings: it has been deleted,/,
  ],
  [
    'a ConfigMap that is made anew',
    async (scene) => {
      await kubectl(scene, 'delete', 'cm/settings')
      await kubectl(scene, 'create', 'cm', 'settings', '--from-literal=mode=new')
    },
    /deleted, and made anew by kubectl-create/,
  ],
  [
    'an edited value',
    (scene) => kubectl(scene, 'patch', 'cm/settings', '-p', '{"data":{"mode":"old"}}'),
    /settings: kubectl-patch changed data.mode, so/,
  ],
  [
    'a scale by hand',
    (scene) => kubectl(scene, 'scale', 'deploy/web', '--replicas=2'),
    /kubectl changed spec.replicas from 1 to 2/,
  ],
]) {
  recorded(`manifests: ${what} is not green`, async (scene) => {
    const objects = [good(), configMap('settings', { mode: 'new' })]
    expectResult(await applyAround(scene, objects, () => meddle(scene)), 'failed', message)
  })
}

recorded('manifests: a deleted Service is not green', async (scene) => {
  const step = await applyAround(scene, [good(), service('web')], () => kubectl(scene, 'delete', 'svc/web'))
  expectResult(step, 'failed', /Service \S+\/web: it has been deleted/)
})

recorded('manifests: changes to fields that were not set are fine', async (scene) => {
  const unscaled = deployment('web', 'lab/ready:v1', { spec: { replicas: undefined } })
  const step = await applyAround(scene, [unscaled, configMap('settings', { mode: 'new' })], async () => {
    await kubectl(scene, 'scale', 'deploy/web', '--replicas=2')
    await kubectl(scene, 'rollout', 'restart', 'deploy/web')
    await kubectl(scene, 'patch', 'cm/settings', '-p', '{"data":{"more":"x"}}')
  })
  expectResult(step, 'succeeded')
})

recorded('Argo CD: a crashing image that someone rolls back is red at once, and names who', async (scene) => {
  await scene.deployApp([good()])
  await scene.push(broken())
  expectResult(
    await undoOnceCrashing(scene, scene.start({ targets: scene.name, ...AT_ONCE })),
    'failed',
    UNDONE,
  )
})

for (const [how, syncOptions] of [
  ['client-side', []],
  ['server-side', ['ServerSideApply=true']],
]) {
  recorded(`Argo CD: so too behind the tip, applied ${how}`, async (scene) => {
    await scene.deployApp([good()], { syncPolicy: { syncOptions } })
    const revision = await scene.push(broken())
    await scene.push(good('v3'))
    const inputs = { targets: scene.name, revision, 'revision-match': 'exact', ...AT_ONCE }
    expectResult(await undoOnceCrashing(scene, scene.start(inputs)), 'failed', UNDONE)
    expectResult(await scene.sync({ operation: 'status' }), 'failed', UNDONE)
  })
}

async function startRollbackToBroken(scene) {
  await scene.push(broken())
  await scene.createApp()
  expectResult(await scene.sync({ wait: 'applied' }), 'succeeded')
  await scene.push(good())
  expectResult(await scene.sync(), 'succeeded')
  return scene.start({ targets: scene.name, operation: 'rollback', ...AT_ONCE })
}

recorded('Argo CD: a rollback that someone undoes is not green', async (scene) => {
  expectResult(await undoOnceCrashing(scene, await startRollbackToBroken(scene)), 'failed', UNDONE)
})

recorded('Argo CD: a rollback that a sync of the tip replaces is not green', async (scene) => {
  const step = await startRollbackToBroken(scene)
  await step.logged('exits with code 1')
  await scene.patch('app', scene.name, { operation: { initiatedBy: { username: 'admin' }, sync: {} } })
  expectResult(await step.result, 'failed', /an operation started by admin replaced \w{7} with \w{7}/)
})

recorded('Argo CD: the same commit, synced with an overridden image, is not green', async (scene) => {
  await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [all.yaml]\n' })
  await scene.deployApp([good()])
  await scene.push(broken())
  const step = scene.start({ targets: scene.name, ...AT_ONCE })
  await step.logged('exits with code 1')
  await scene.patch('app', scene.name, {
    spec: { source: { kustomize: { images: ['lab/crash=lab/ready:v1'] } } },
    operation: { initiatedBy: { username: 'admin' }, sync: {} },
  })
  expectResult(await step.result, 'failed', /started by admin synced it with other sources or overrides/)
})

recorded(
  "Argo CD: a commit that self-healing deploys after somebody's dry run still runs its hooks",
  async (scene) => {
    await scene.deployApp([good()], { syncPolicy: { automated: { selfHeal: true } } })
    await scene.repo.git('switch', '--create', 'next')
    const revision = await scene.push(good('v2'), hook('PreSync', 'migrate', 'lab/ready:v2'))
    await scene.patch('app', scene.name, {
      operation: { sync: { revision, dryRun: true } },
      status: { operationState: null },
    })
    await until('the dry run', async () => (await scene.get('app')).status.operationState?.finishedAt)
    await scene.repo.git('branch', '--force', 'main', revision)
    expectResult(await scene.sync({ operation: 'wait', revision }), 'unknown', /came by a selective sync/)
    expect(await scene.get('job', 'migrate')).toBeUndefined()
    expectResult(await scene.sync({ operation: 'status' }), 'unknown', /came by a selective sync/)
    expectResult(await scene.sync({ revision }), 'succeeded')
    expect((await scene.get('job', 'migrate')).status.succeeded).toBe(1)
  },
)

withFlux('Flux', () => {
  recorded('a Kustomization whose crashing image someone rolls back is not green', async (scene) => {
    const inputs = { targets: 'ks/apps', namespace: scene.name }
    await scene.push(good())
    await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
    expectResult(await scene.run(inputs), 'succeeded')
    await scene.push(broken())
    const step = scene.start({ ...inputs, ...AT_ONCE })
    await step.logged('exits with code 1')
    await until('the pass that the step asks for', async () => {
      const { metadata, status } = await scene.get('ks', 'apps')
      const token = metadata.annotations['reconcile.fluxcd.io/requestedAt']
      return status.lastHandledReconcileAt === token
    })
    expectResult(await undoOnceCrashing(scene, step), 'failed', UNDONE)
  })

  recorded(
    'a HelmRelease whose crashing image someone rolls back is not green, then or later',
    async (scene) => {
      const inputs = { targets: 'hr/web', namespace: scene.name }
      const url = await publishChart(scene, '1.0.0', 'lab/ready:v1')
      const sourceRef = { kind: 'HelmRepository', name: 'charts' }
      await scene.apply(
        fluxObject('HelmRepository', 'charts', scene.name, { url }),
        fluxObject('HelmRelease', 'web', scene.name, {
          chart: { spec: { chart: 'web', version: '1.x', sourceRef } },
        }),
      )
      expectResult(await scene.run(inputs), 'succeeded')
      await publishChart(scene, '1.1.0', 'lab/crash:v2')
      expectResult(await undoOnceCrashing(scene, scene.start({ ...inputs, ...AT_ONCE })), 'failed', UNDONE)
      expectResult(await scene.run(inputs), 'failed', UNDONE)
    },
  )
})
