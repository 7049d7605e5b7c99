import { expect } from '@jest/globals'
import {
  application,
  configMap,
  deployment,
  fluxObject,
  gitRepository,
  job,
  kustomization,
} from '../../lab/fixtures.js'
import { publishChart } from './support/charts.js'
import {
  AT_ONCE,
  exampleRole,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  lab,
  rowOf,
  recorded,
  SOON,
  until,
  warningsOf,
  withFlux,
} from './support/scenario.js'
import { on } from './support/shorthands.js'

const values = (image) => configMap('values', { 'values.yaml': `image: ${image}` })
const FROM_CONFIG_MAP = { valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] }
const helmHook = (image) => job('migrate', image, { annotations: { 'helm.sh/hook': 'pre-upgrade' } })

async function releaseOf(scene, spec = {}, templates = {}) {
  const url = await publishChart(scene, '1.0.0', 'lab/ready:v1', templates)
  const chart = {
    spec: { chart: 'web', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
  }
  return [
    fluxObject('HelmRepository', 'charts', scene.name, { url }),
    fluxObject('HelmRelease', 'web', scene.name, { chart, ...spec }),
  ]
}

async function deployFromGit(scene, objects, spec = {}) {
  await scene.push(...objects)
  await scene.apply(
    gitRepository('repo', scene.name, scene.repo.url),
    kustomization('apps', scene.name, spec),
  )
  expectResult(await scene.run(on(scene, 'ks/apps')), 'succeeded')
}

const fluxRole = () => [
  ...exampleRole('flux.yaml', 'gitops-sync-flux'),
  ...exampleRole('workloads.yaml', 'gitops-sync-workloads'),
]
const FROM_VARIABLES = { postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'variables' }] } }
const variables = (image) => configMap('variables', { IMAGE: image })

/** Times in the cluster are whole seconds, so a change is certainly later only once two have begun. */
async function untilClearlyAfter(scene, kind, name) {
  const { conditions } = (await scene.get(kind, name)).status
  const readySince = Date.parse(conditions.find(({ type }) => type === 'Ready').lastTransitionTime)
  await until('the clock to move on', () => Date.now() >= readySince + 2_000)
}

/** `root` supplies the variables with which `apps` builds the release, each from a source of its own. */
async function deployInTwoLevels(scene, spec = {}, image = '${IMAGE}') {
  await scene.repo.commit({ 'root/variables.yaml': variables('lab/ready:v1') })
  await scene.apply(
    gitRepository('config', scene.name, scene.repo.url),
    kustomization('root', scene.name, {
      path: './root',
      sourceRef: { kind: 'GitRepository', name: 'config' },
    }),
  )
  expectResult(await scene.run(on(scene, 'ks/root')), 'succeeded')
  const release = await releaseOf(scene, { values: { image } })
  await deployFromGit(scene, release, { ...FROM_VARIABLES, ...spec })
}

/** Lets `apps` take the commit ahead of `root`. */
async function pushPastApps(scene, files) {
  const revision = await scene.repo.commit(files)
  await scene.run(on(scene, 'ks/apps', { operation: 'refresh' }))
  await until('a build with the old variables', async () =>
    (await scene.get('ks', 'apps')).status.lastAppliedRevision.endsWith(revision),
  )
}

withFlux('Specs and values that Git supplies', () => {
  recorded('a release gets the variables that its Kustomization takes from another', async (scene) => {
    await deployInTwoLevels(scene)
    await pushPastApps(scene, { 'root/variables.yaml': variables('lab/ready:v2') })
    expectResult(await scene.run(on(scene, 'hr/web')), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
    await pushPastApps(scene, { 'root/variables.yaml': variables('lab/crash:v3') })
    expectCrashDiagnosis(await scene.run(on(scene, 'hr/web', SOON)))
  })

  recorded("a broken variable is red while that Kustomization's health check runs", async (scene) => {
    await deployInTwoLevels(scene, { wait: true })
    await pushPastApps(scene, { 'root/variables.yaml': variables('lab/crash:v2') })
    expectCrashDiagnosis(await scene.run(on(scene, 'hr/web', SOON)))
  })

  recorded('a Kustomization that supplies its own variables is built with the new ones', async (scene) => {
    const web = deployment('web', '${IMAGE}')
    await scene.apply(variables('lab/ready:v1'))
    await deployFromGit(scene, [variables('lab/ready:v1'), web], FROM_VARIABLES)
    for (const [operation, image] of [
      ['sync', 'lab/ready:v2'],
      ['wait', 'lab/ready:v3'],
    ]) {
      await scene.push(variables(image), web)
      expectResult(await scene.run(on(scene, 'ks/apps', { operation })), 'succeeded')
      expect(await scene.imageOf()).toBe(image)
    }
    await scene.push(variables('lab/crash:v4'), web)
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
  })

  recorded('wait and status are not green on values that Flux has yet to read', async (scene) => {
    const run = (operation, inputs = {}) => scene.run(on(scene, 'hr/web', { operation, ...inputs }))
    await scene.apply(values('lab/ready:v1'), ...(await releaseOf(scene, FROM_CONFIG_MAP)))
    expectResult(await run('sync'), 'succeeded')
    expectResult(await run('status'), 'succeeded')
    await untilClearlyAfter(scene, 'hr', 'web')
    await scene.apply(values('lab/ready:v2'))
    expectResult(await run('status'), 'unknown', /Flux to read the changed ConfigMap \S+\/values/)

    const readOnly = fluxRole().map((rule) => ({ ...rule, verbs: ['get', 'list', 'watch'] }))
    const kubeconfig = await scene.userWith([[scene.name, readOnly]])
    const watching = scene.start(on(scene, 'hr/web', { operation: 'wait', kubeconfig, revision: '1.0.0' }))
    await watching.logged('read the changed ConfigMap')
    expectResult(await scene.run(on(scene, 'hr/web', { operation: 'wait' })), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
    const watched = await watching.result
    expectResult(watched, 'succeeded')
    expectLogged(watched, 'read the changed ConfigMap')

    await untilClearlyAfter(scene, 'hr', 'web')
    await scene.patch('ConfigMap', 'values', { data: { unused: 'by this release' } })
    expectResult(await run('sync'), 'succeeded')
    expectResult(await run('status'), 'succeeded')
  })

  recorded('status names variables that a Kustomization has yet to read', async (scene) => {
    const status = (target) => scene.run(on(scene, target, { operation: 'status' }))
    await deployInTwoLevels(scene)
    expectResult(await status('hr/web'), 'succeeded')
    await untilClearlyAfter(scene, 'ks', 'apps')
    await scene.repo.commit({ 'root/variables.yaml': variables('lab/ready:v2') })
    expectResult(await scene.run(on(scene, 'ks/root')), 'succeeded')
    for (const target of ['hr/web', 'ks/apps'])
      expectResult(await status(target), 'unknown', /to read the changed ConfigMap \S+\/variables/)
  })

  recorded(
    'a Secret of values that cannot be read is noted as unchecked, unless it is ignored',
    async (scene) => {
      const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'values' } }
      await scene.apply(
        { ...secret, stringData: { 'values.yaml': 'unused: true' } },
        ...(await releaseOf(scene, { valuesFrom: [{ kind: 'Secret', name: 'values' }] })),
      )
      const kubeconfig = await scene.userWith([[scene.name, fluxRole()]])
      const run = (inputs = {}) => scene.run(on(scene, 'hr/web', { kubeconfig, ...inputs }))
      const step = await run()
      expectResult(step, 'succeeded')
      expect([warningsOf(step), step.report.unchecked]).toEqual([
        '',
        [expect.stringMatching(/takes from Secret \S+\/values/)],
      ])
      expect((await run({ 'ignore-resources': 'Secret/values' })).report.unchecked).toBeUndefined()
    },
  )

  recorded(
    'a release is judged on the spec that was just pushed, and fails if that cannot be applied',
    async (scene) => {
      const [charts, release] = await releaseOf(scene)
      await deployFromGit(scene, [charts, release])
      await scene.push(charts, { ...release, spec: { ...release.spec, values: { image: 'lab/crash:v2' } } })
      expectCrashDiagnosis(await scene.run(on(scene, 'hr/web', SOON)))
      await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [absent.yaml]' })
      expectResult(
        await scene.run(on(scene, 'hr/web', AT_ONCE)),
        'failed',
        /configured by Kustomization.*absent\.yaml/s,
      )
    },
  )

  recorded(
    'a commit that mends a reference, or ends a suspension, is not judged on the old spec',
    async (scene) => {
      const [charts, release] = await releaseOf(scene)
      await deployFromGit(scene, [charts, release])
      for (const [spec, result] of [
        [{ dependsOn: [{ name: 'mistyped' }] }, 'failed'],
        [{ suspend: true }, 'blocked'],
      ]) {
        await scene.push(charts, { ...release, spec: { ...release.spec, ...spec } })
        expectResult(await scene.run(on(scene, 'hr/web')), result)
        expectResult(await scene.run(on(scene, 'hr/web')), result)
        await scene.push(charts, release)
        expectResult(await scene.run(on(scene, 'hr/web')), 'succeeded')
      }
    },
  )

  recorded('a Kustomization is judged on the source that this commit points it to', async (scene) => {
    const shop = (commit) => gitRepository('shop', scene.name, scene.repo.url, { ref: { commit } })
    const release = (image) => scene.repo.commit({ 'shop/web.yaml': deployment('web', image) })
    await deployFromGit(scene, [shop(await release('lab/ready:v1'))])
    await scene.apply(
      kustomization('shop', scene.name, {
        path: './shop',
        sourceRef: { kind: 'GitRepository', name: 'shop' },
      }),
    )
    expectResult(await scene.run(on(scene, 'ks/shop')), 'succeeded')
    await scene.push(shop(await release('lab/crash:v2')))
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/shop', SOON)))
  })

  recorded('a release gets the default back when a commit removes optional variables', async (scene) => {
    // Flux fills in defaults only if it has some variable.
    const postBuild = {
      substitute: { ANY: 'value' },
      substituteFrom: [{ kind: 'ConfigMap', name: 'variables', optional: true }],
    }
    await deployInTwoLevels(scene, { postBuild }, '${IMAGE:=lab/ready:default}')
    await pushPastApps(scene, { 'root/variables.yaml': configMap('other') })
    expectResult(await scene.run(on(scene, 'hr/web')), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:default')
  })

  recorded(
    "a release goes on once its Kustomization's dependency is ready, and fails with it",
    async (scene) => {
      await scene.repo.commit({ 'base/a.yaml': configMap('a') })
      await scene.apply(kustomization('base', scene.name, { path: './base', wait: true }))
      const [charts, release] = await releaseOf(scene)
      await deployFromGit(scene, [charts, release], { dependsOn: [{ name: 'base' }] })
      await scene.push(charts, { ...release, spec: { ...release.spec, values: { image: 'lab/ready:v2' } } })
      expectResult(await scene.run(on(scene, 'hr/web')), 'succeeded')
      expect(await scene.imageOf()).toBe('lab/ready:v2')
      await scene.repo.commit({ 'base/kustomization.yaml': 'resources: [absent.yaml]' })
      expectResult(
        await scene.run(on(scene, 'hr/web', SOON)),
        'failed',
        /apps depends on \S+ \S+\/base.*absent\.yaml/s,
      )
    },
  )

  recorded('a release beside its Kustomization gets the values of this commit', async (scene) => {
    await scene.apply(...(await releaseOf(scene, FROM_CONFIG_MAP)))
    await deployFromGit(scene, [values('lab/ready:v1')])
    await scene.push(values('lab/ready:v2'))
    expectResult(await scene.run(on(scene, 'hr/web, ks/apps')), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v2')
  })

  recorded('a fix to the values is not blamed for the attempt that it queues behind', async (scene) => {
    const release = await releaseOf(scene, { ...FROM_CONFIG_MAP, upgrade: { timeout: '30s' } })
    await deployFromGit(scene, [...release, values('lab/ready:v1')])
    await scene.push(...release, values('lab/crash:v2'))
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
    await scene.push(...release, values('lab/ready:v3'))
    const step = await scene.run(on(scene, 'ks/apps', { grace: '8s' }))
    expectResult(step, 'succeeded')
    expect([step.log, await scene.imageOf()]).toEqual([
      expect.stringContaining('queued behind'),
      'lab/ready:v3',
    ])
  })

  recorded("the values of a release's Secret stay out of Flux's message", async (scene) => {
    const stringData = { 'values.yaml': 'db: {password: hunter2-swordfish}' }
    await scene.apply(
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'values' }, stringData },
      ...(await releaseOf(
        scene,
        { valuesFrom: [{ kind: 'Secret', name: 'values' }] },
        { 'bad.yaml': '{{ fail (print "weak: " .Values.db.password) }}' },
      )),
    )
    const step = await scene.run(on(scene, 'hr/web'))
    expectResult(step, 'failed', /weak: \*\*\*/)
    expect(step.log + step.summary).not.toContain('hunter2')
  })
})

withFlux('Jobs, hooks and dependencies', () => {
  recorded('a Helm hook that fails or cannot start is named, with its cause', async (scene) => {
    await scene.apply(...(await releaseOf(scene)))
    expectResult(await scene.run(on(scene, 'hr/web')), 'succeeded')
    await publishChart(scene, '1.1.0', 'lab/ready:v2', { 'hook.yaml': helmHook('lab/fail:v1') })
    const failed = await scene.run(on(scene, 'hr/web', AT_ONCE))
    expectResult(failed, 'failed', /Job \S+\/migrate: container "api" exits with code 1/)
    expect([rowOf(failed, 'migrate'), failed.summary]).toMatchObject([
      { hook: 'pre-upgrade', action: 'failed' },
      expect.stringContaining('FATAL'),
    ])
    await publishChart(scene, '1.2.0', 'lab/ready:v2', { 'hook.yaml': helmHook('lab/ready:v1') })
    expectResult(await scene.run(on(scene, 'hr/web', SOON)), 'succeeded')
    await publishChart(scene, '1.3.0', 'lab/ready:v2', { 'hook.yaml': helmHook('lab/unpullable:v1') })
    expectResult(await scene.run(on(scene, 'hr/web', SOON)), 'failed', /migrate.*cannot pull image/)
  })

  recorded('a Job that is gone, and that Helm did not wait for, leaves health unproved', async (scene) => {
    const fleeting = job('once', 'lab/fail:v1', { spec: { ttlSecondsAfterFinished: 0 } })
    await scene.apply(
      ...(await releaseOf(scene, { install: { disableWait: true } }, { 'job.yaml': fleeting })),
    )
    await until('the release', async () => (await scene.get('hr', 'web')).status?.inventory)
    await scene.gone('job', 'once')
    expectResult(await scene.run(on(scene, 'hr/web')), 'unknown', /once is gone, and Flux did not wait/)
  })

  recorded('a selector also covers the Kustomization that this commit adds', async (scene) => {
    const member = (name) => {
      const object = kustomization(name, scene.name, { path: `./${name}` })
      return { ...object, metadata: { ...object.metadata, labels: { team: 'shop' } } }
    }
    await scene.repo.commit({ 'one/a.yaml': configMap('a') })
    await deployFromGit(scene, [member('one')])
    await scene.repo.commit({
      'app/all.yaml': [member('one'), member('two')],
      'two/web.yaml': deployment('web', 'lab/crash:v1'),
    })
    expectCrashDiagnosis(
      await scene.run({ kind: 'ks', namespace: scene.name, selector: 'team=shop', ...SOON }),
    )
  })

  recorded('an Application waits for the Kustomization that applies it', async (scene) => {
    const at = (path) =>
      application(scene.name, scene.repo.url, scene.name, {
        source: { repoURL: scene.repo.url, path, targetRevision: 'main' },
        syncPolicy: { automated: {} },
      })
    await scene.repo.commit({
      'old/a.yaml': configMap('a'),
      'new/web.yaml': deployment('web', 'lab/crash:v2'),
    })
    await deployFromGit(scene, [at('old')], { targetNamespace: undefined })
    const step = await scene.sync()
    expectResult(step, 'succeeded')
    expect(warningsOf(step)).toBe('')
    await scene.push(at('new'))
    expectCrashDiagnosis(await scene.sync(SOON))
  })

  recorded(
    'a Kustomization waits for the Application that applies it',
    async (scene) => {
      await scene.repo.commit({
        'old/a.yaml': configMap('a'),
        'new/web.yaml': deployment('web', 'lab/crash:v2'),
      })
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url))
      await scene.deployApp([kustomization('apps', scene.name, { path: './old' })], {
        syncPolicy: { automated: {} },
      })
      const step = await scene.run(on(scene, 'ks/apps'))
      expectResult(step, 'succeeded')
      expect(warningsOf(step)).toBe('')
      await scene.push(kustomization('apps', scene.name, { path: './new' }))
      expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
    },
    { when: lab.argocd.isNewest },
  )

  recorded("a crash in a dependency ends the step ahead of Flux's health check", async (scene) => {
    await scene.repo.commit({ 'base/web.yaml': deployment('web', 'lab/ready:v1') })
    await scene.apply(kustomization('base', scene.name, { path: './base', wait: true }))
    await deployFromGit(scene, [configMap('a')], { dependsOn: [{ name: 'base' }] })
    await scene.repo.commit({ 'base/web.yaml': deployment('web', 'lab/crash:v2') })
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
  })
})
