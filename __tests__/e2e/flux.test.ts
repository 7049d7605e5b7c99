import { expect } from '@jest/globals'
import { startApiProxy } from '../../lab/api-proxy.js'
import { configMap, deployment, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { chartFiles, publishChart, tool } from './support/charts.js'
import {
  actionsOf,
  AT_ONCE,
  exampleRole,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  lab,
  NO_GIT,
  rowOf,
  scenario,
  recorded,
  SOON,
  until,
  warningsOf,
  withFlux,
} from './support/scenario.js'
import { broken, good, on } from './support/shorthands.js'

const ks = (scene, inputs = {}) => on(scene, 'ks/apps', inputs)
const hr = (scene, inputs = {}) => on(scene, 'hr/web', inputs)

async function deployKustomization(scene, objects, spec = {}) {
  const revision = await scene.push(...objects)
  await scene.apply(
    gitRepository('repo', scene.name, scene.repo.url),
    kustomization('apps', scene.name, spec),
  )
  expectResult(await scene.run(ks(scene)), 'succeeded')
  return revision
}

async function deployRelease(scene, spec = {}) {
  const url = await publishChart(scene, '1.0.0', 'lab/ready:v1')
  const chart = {
    spec: { chart: 'web', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } },
  }
  await scene.apply(
    fluxObject('HelmRepository', 'charts', scene.name, { url }),
    fluxObject('HelmRelease', 'web', scene.name, { chart, ...spec }),
  )
  expectResult(await scene.run(hr(scene)), 'succeeded')
}

async function pushArtifact(scene, revision) {
  const url = `oci://${lab.flux.registry}/${scene.name}`
  await tool(
    'flux',
    [
      'push',
      'artifact',
      `${url}:latest`,
      '--path=.',
      `--source=${scene.repo.url}`,
      `--revision=${revision}`,
      '--insecure-registry',
    ],
    scene.workspace,
  )
  return fluxObject('OCIRepository', 'repo', scene.name, { url, insecure: true })
}

withFlux('Flux', () => {
  recorded(
    'a good commit succeeds at that commit, with a row for each resource',
    async (scene) => {
      const role = {
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'ClusterRole',
        metadata: { name: `system:${scene.name}:reader` },
      }
      const previousRevision = await deployKustomization(scene, [
        good(),
        configMap('same'),
        configMap('old'),
        role,
      ])
      const revision = await scene.push(good('v2'), configMap('same'), configMap('new'), role)
      const step = await scene.run(ks(scene, { revision }))
      expectResult(step, 'succeeded')
      expect(step.report.targets[0]).toMatchObject({
        revision,
        previousRevision,
        proved: 'healthy',
        changed: true,
      })
      expect(actionsOf(step)).toEqual({
        'Deployment/web': 'configured',
        'ConfigMap/same': 'unchanged',
        'ConfigMap/new': 'created',
        'ConfigMap/old': 'pruned',
        [`ClusterRole/system:${scene.name}:reader`]: 'unchanged',
      })
      expect(rowOf(step, 'web').health).toBe('healthy')
      expect((await scene.run(ks(scene))).outputs).toMatchObject({
        result: 'succeeded',
        changed: 'false',
        revision,
      })
    },
    { alsoLive: true },
  )

  for (const wait of [false, true]) {
    recorded(
      `a broken commit ${wait ? 'with' : 'without'} spec.wait fails after grace, with its diagnosis`,
      async (scene) => {
        await deployKustomization(scene, [good()], { wait })
        const revision = await scene.push(broken())
        expectCrashDiagnosis(await scene.run(ks(scene, { revision, ...SOON })))
      },
    )

    recorded(
      `a broken chart ${wait ? 'with' : 'without'} Helm's wait fails after grace, with its diagnosis`,
      async (scene) => {
        await deployRelease(scene, { upgrade: { disableWait: !wait } })
        await publishChart(scene, '1.1.0', 'lab/crash:v2')
        expectCrashDiagnosis(await scene.run(hr(scene, SOON)))
      },
    )
  }

  recorded(
    "with credentials that reach only Flux's objects, only its own checks prove health",
    async (scene) => {
      await deployKustomization(scene, [good()])
      const kubeconfig = await scene.userWith([[scene.name, exampleRole('flux.yaml', 'gitops-sync-flux')]])
      await scene.push(broken())
      expectResult(
        await scene.run(ks(scene, { kubeconfig })),
        'unknown',
        /permission to read Deployment, or spec\.wait/,
      )
      expectResult(await scene.run(ks(scene, { kubeconfig, wait: 'applied' })), 'succeeded')
      await scene.push(good('v3'))
      await scene.run(ks(scene))
      await scene.apply(kustomization('apps', scene.name, { wait: true }))
      const checked = await scene.run(ks(scene, { kubeconfig }))
      expectResult(checked, 'succeeded')
      expect(warningsOf(checked)).toContain("Flux's own checks stand")
    },
  )

  recorded(
    'an OCI artifact is proven by its origin commit, and without one is refused with the remedy',
    async (scene) => {
      scene.write({ 'app/all.yaml': good() })
      await scene.apply(
        await pushArtifact(scene, 'nightly'),
        kustomization('apps', scene.name, { sourceRef: { kind: 'OCIRepository', name: 'repo' } }),
      )
      const revision = await scene.push(good('v2'))
      expectResult(await scene.run(ks(scene, { revision })), 'failed', /names no commit.*--revision=/)
      scene.write({ 'app/all.yaml': good('v2') })
      await pushArtifact(scene, `main@sha1:${revision}`)
      const step = await scene.run(ks(scene, { revision }))
      expectResult(step, 'succeeded')
      expect([step.outputs.revision, await scene.imageOf()]).toEqual([revision, 'lab/ready:v2'])
    },
  )

  recorded(
    "a build error, a missing path and a refused object fail at once with Flux's message, and a fix succeeds",
    async (scene) => {
      await deployKustomization(scene, [good()])
      await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [absent.yaml]' })
      expectResult(await scene.run(ks(scene, AT_ONCE)), 'failed', /Flux could not build it: 'absent\.yaml/s)
      await scene.repo.commit({ 'app/kustomization.yaml': null, 'app/all.yaml': null, 'other/file': 'text' })
      expectResult(await scene.run(ks(scene, AT_ONCE)), 'failed', /path not found/)
      await scene.push(good('v2'))
      expectResult(await scene.run(ks(scene, AT_ONCE)), 'succeeded')
      await scene.push(deployment('web', 'lab/ready:v3', { replicas: -1 }))
      expectResult(await scene.run(ks(scene, AT_ONCE)), 'failed', /ReconciliationFailed.*replicas/s)
    },
  )

  recorded(
    "a fix that queues behind a broken commit's health check succeeds, and the log says so",
    async (scene) => {
      await deployKustomization(scene, [good()], { wait: true, timeout: '30s' })
      const earlier = await scene.push(broken())
      expectResult(await scene.run(ks(scene, { grace: '0s' })), 'failed')
      const revision = await scene.push(good('v3'))
      const step = await scene.run(ks(scene, { revision, grace: '0s' }))
      expectResult(step, 'succeeded')
      expectLogged(step, new RegExp(`queued behind an earlier revision.*${earlier.slice(0, 7)}`))
    },
  )

  recorded("Flux's failed health check ends the step, without waiting for a second one", async (scene) => {
    await deployKustomization(scene, [good()], { wait: true, timeout: '30s' })
    await scene.push(broken())
    expectResult(await scene.run(ks(scene, AT_ONCE)), 'failed', /exits with code 1.*HealthCheckFailed/)
  })

  recorded('a source that cannot fetch fails the step, though its consumer is Ready', async (scene) => {
    await deployKustomization(scene, [good()])
    await scene.apply(gitRepository('repo', scene.name, scene.repo.url, { ref: { branch: 'absent' } }))
    expectResult(
      await scene.run(ks(scene, SOON)),
      'failed',
      `GitRepository ${scene.name}/repo: GitOperationFailed`,
    )
    expectResult(await scene.run(ks(scene, { operation: 'status' })), 'failed', /GitRepository/)
  })

  recorded(
    'a commit that the source does not have does not succeed, and a later one that contains it does',
    async (scene) => {
      const first = await deployKustomization(scene, [good()])
      expectResult(await scene.run(ks(scene, { revision: 'refs/heads/main' })), 'succeeded')
      const revision = 'ab'.repeat(20)
      expectResult(await scene.run(ks(scene, { revision, ...SOON }), { env: NO_GIT }), 'unknown')
      const env = (await scene.github()).env('push', first)
      expectResult(
        await scene.run(ks(scene, { revision, ...SOON }), { env }),
        'failed',
        /does not have abababa/,
      )
      await scene.push(good('v2'))
      const overtaken = await scene.run(ks(scene, { revision: first }), { env })
      expectResult(overtaken, 'succeeded')
      expect(warningsOf(overtaken)).toContain('later commit')
      expectResult(
        await scene.run(ks(scene, { revision: first, 'revision-match': 'exact', ...AT_ONCE }), { env }),
        'failed',
        /has overtaken/,
      )
    },
  )

  recorded('a suspended or missing link is named before anything is written', async (scene) => {
    await scene.push(good())
    await scene.apply(
      gitRepository('repo', scene.name, scene.repo.url),
      kustomization('base', scene.name),
      kustomization('apps', scene.name, { dependsOn: [{ name: 'base' }] }),
    )
    for (const [kind, name] of [
      ['ks', 'apps'],
      ['gitrepo', 'repo'],
      ['ks', 'base'],
    ]) {
      await scene.patch(kind, name, { spec: { suspend: true } })
      expectResult(await scene.run(ks(scene, AT_ONCE)), 'blocked', `${scene.name}/${name} is suspended`)
      await scene.patch(kind, name, { spec: { suspend: null } })
    }
    await scene.apply(
      kustomization('lost', scene.name, { sourceRef: { kind: 'GitRepository', name: 'repos' } }),
    )
    expectResult(
      await scene.run(on(scene, 'ks/lost')),
      'failed',
      /GitRepository \S+\/repos does not exist. Did you mean "repo"/,
    )
    for (const object of [await scene.get('gitrepo', 'repo'), await scene.get('ks', 'apps')])
      expect(object.metadata.annotations).toBeUndefined()
  })

  recorded('a slow dependency is named in the log, and then the step succeeds', async (scene) => {
    await scene.repo.commit({ 'base/db.yaml': deployment('db', 'lab/ready:v1') })
    await scene.apply(kustomization('base', scene.name, { path: './base', wait: true }))
    await deployKustomization(scene, [good()], { dependsOn: [{ name: 'base' }] })
    await scene.repo.commit({
      'base/db.yaml': deployment('db', 'lab/slow:v2', { env: { SECONDS: '6' } }),
      'app/all.yaml': good('v2'),
    })
    const step = await scene.run(ks(scene, SOON))
    expectResult(step, 'succeeded')
    expectLogged(step, `waiting for its dependency Kustomization ${scene.name}/base`)
  })

  for (const [title, image, result] of [
    ['good', 'lab/slow:v2', 'succeeded'],
    ['broken', 'lab/crash:v2', 'failed'],
  ]) {
    recorded(
      `another client's request just after this run's does not change the verdict on a ${title} commit`,
      async (scene) => {
        await deployKustomization(scene, [good()], { wait: true })
        const token = async () =>
          (await scene.get('ks', 'apps')).metadata.annotations['reconcile.fluxcd.io/requestedAt']
        const before = await token()
        await scene.push(deployment('web', image))
        const running = scene.start(ks(scene, SOON))
        await until("this run's request", async () => (await token()) !== before)
        await scene.patch('ks', 'apps', {
          metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': 'someone-else' } },
        })
        expectResult(await running.result, result)
      },
    )
  }

  recorded(
    'a new chart version within the range succeeds at that version',
    async (scene) => {
      await deployRelease(scene)
      await publishChart(scene, '1.1.0', 'lab/ready:v2')
      const step = await scene.run(hr(scene, { revision: '1.1.0' }))
      expectResult(step, 'succeeded')
      expect(step.report.targets[0]).toMatchObject({ revision: '1.1.0', previousRevision: '1.0.0' })
      expect(rowOf(step, 'web')).toMatchObject({
        action: 'configured',
        health: 'healthy',
        images: ['lab/ready:v2'],
      })
      expectResult(
        await scene.run(hr(scene, { revision: '1.2.0', ...SOON })),
        'failed',
        /does not have 1\.2\.0/,
      )
      expectResult(await scene.run(hr(scene, { revision: 'ab'.repeat(20) })), 'failed', /records no commit/)
    },
    { alsoLive: true },
  )

  recorded('a chart that does not render fails well before the timeout', async (scene) => {
    await deployRelease(scene)
    await publishChart(scene, '1.1.0', 'lab/ready:v2', {
      'bad.yaml': '{{ required "set the host" .Values.host }}',
    })
    expectResult(await scene.run(hr(scene, AT_ONCE)), 'failed', /set the host/)
  })

  recorded('an upgrade that Helm rolls back fails', async (scene) => {
    await deployRelease(scene, { upgrade: { timeout: '8s', remediation: { remediateLastFailure: true } } })
    await publishChart(scene, '1.1.0', 'lab/unready:v2')
    expectResult(
      await scene.run(hr(scene, AT_ONCE)),
      'failed',
      /upgrade of web@1.1.0 failed, and Flux rolled back to web@1.0.0/,
    )
  })

  recorded('exhausted retries point to reset, which succeeds once the cause is fixed', async (scene) => {
    await deployRelease(scene, { upgrade: { timeout: '8s' } })
    const needsSecret = deployment('worker', 'lab/ready:v1', {
      container: { envFrom: [{ secretRef: { name: 'db' } }] },
    })
    await publishChart(scene, '1.1.0', 'lab/ready:v2', { 'worker.yaml': needsSecret })
    expectResult(await scene.run(hr(scene, AT_ONCE)), 'failed', /secret "db" not found/)
    await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' } })
    expectResult(await scene.run(hr(scene, AT_ONCE)), 'failed', /"reset: true"/)
    expectResult(await scene.run(hr(scene, { reset: true })), 'succeeded')
  })

  recorded('force makes a new release of an unchanged chart', async (scene) => {
    await deployRelease(scene)
    const step = await scene.run(hr(scene, { force: true }))
    expectResult(step, 'succeeded')
    expect([step.outputs.changed, (await scene.get('hr', 'web')).status.history[0].version]).toEqual([
      'true',
      2,
    ])
  })

  recorded("a release without an inventory is judged by the workloads with Flux's labels", async (scene) => {
    await deployRelease(scene)
    await scene.patchStatus(`/apis/helm.toolkit.fluxcd.io/v2/namespaces/${scene.name}/helmreleases/web`, {
      inventory: null,
    })
    expect(rowOf(await scene.run(hr(scene)), 'web')).toMatchObject({ health: 'healthy', action: 'unchanged' })
    await scene.patch('deployment', 'web', { spec: broken().spec })
    expectCrashDiagnosis(await scene.run(hr(scene, SOON)))
    expect((await scene.get('hr', 'web')).status.inventory).toBeUndefined()
  })

  recorded(
    'a chart in Git proves a commit only under reconcileStrategy Revision, also through chartRef',
    async (scene) => {
      const revision = await scene.repo.commit(chartFiles('chart', '1.0.0', 'lab/ready:v1'))
      const chart = (spec) =>
        fluxObject('HelmChart', 'web', scene.name, {
          chart: './chart',
          sourceRef: { kind: 'GitRepository', name: 'repo' },
          ...spec,
        })
      const release = fluxObject('HelmRelease', 'web', scene.name, {
        chartRef: { kind: 'HelmChart', name: 'web' },
      })
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url), chart({}), release)
      expectResult(await scene.run(hr(scene, { revision })), 'failed', /Set "reconcileStrategy: Revision"/)
      await scene.apply(chart({ reconcileStrategy: 'Revision' }))
      const later = await scene.repo.commit(chartFiles('chart', '1.0.0', 'lab/ready:v2'))
      const step = await scene.run(hr(scene, { revision: later }))
      expectResult(step, 'succeeded')
      expect([step.outputs.revision, await scene.imageOf()]).toEqual([later, 'lab/ready:v2'])
      expectResult(await scene.run(on(scene, 'helmchart/web')), 'succeeded')
    },
  )

  recorded('a chart in an OCI registry is proven by its tag', async (scene) => {
    scene.write(chartFiles('chart', '2.0.0', 'lab/ready:oci'))
    await tool('helm', ['package', 'chart'], scene.workspace)
    await tool(
      'helm',
      ['push', 'web-2.0.0.tgz', `oci://${lab.flux.registry}/${scene.name}`, '--plain-http'],
      scene.workspace,
    )
    const source = fluxObject('OCIRepository', 'chart', scene.name, {
      url: `oci://${lab.flux.registry}/${scene.name}/web`,
      insecure: true,
      ref: { semver: '2.x' },
    })
    await scene.apply(
      source,
      fluxObject('HelmRelease', 'web', scene.name, { chartRef: { kind: 'OCIRepository', name: 'chart' } }),
    )
    expectResult(await scene.run(hr(scene, { revision: '2.0.0' })), 'succeeded', /healthy at chart 2\.0\.0/)
  })

  scenario('targets that share a source fetch it once, beside an Argo CD Application', async (scene) => {
    await scene.repo.commit({ 'second/c.yaml': configMap('second'), 'third/c.yaml': configMap('third') })
    await scene.apply(kustomization('second', scene.name, { path: './second' }))
    await deployKustomization(scene, [good()])
    await scene.createApp({ source: { repoURL: scene.repo.url, path: 'third', targetRevision: 'main' } })
    const revision = await scene.repo.commit({
      'second/c.yaml': configMap('second', { v: '2' }),
      'app/all.yaml': good('v2'),
    })
    const proxy = await startApiProxy(lab)
    const step = await scene.run({
      kubeconfig: proxy.kubeconfig,
      revision,
      targets: `ks/${scene.name}/apps, ks/${scene.name}/second, ${scene.name}`,
    })
    proxy.close()
    expectResult(step, 'succeeded')
    expect([step.outputs.revision, rowOf(step, 'second').action, rowOf(step, 'web').action]).toEqual([
      revision,
      'configured',
      'configured',
    ])
    expect(
      proxy.exchanges.filter(({ method, path }) => method === 'PATCH' && path.includes('gitrepositories')),
    ).toHaveLength(1)
  })

  recorded('suspend, resume, refresh, wait, status and delete each do their part', async (scene) => {
    await deployKustomization(scene, [good()])
    const run = (operation, inputs = {}) => scene.run(ks(scene, { operation, ...inputs }))
    expect([(await run('suspend')).outputs.changed, (await run('suspend')).outputs.changed]).toEqual([
      'true',
      'false',
    ])
    const revision = await scene.push(good('v2'))
    expectResult(await run('refresh'), 'succeeded', revision.slice(0, 7))
    expect([(await run('status')).outputs.result, await scene.imageOf()]).toEqual([
      'succeeded',
      'lab/ready:v1',
    ])
    expect((await run('resume')).outputs).toMatchObject({ result: 'succeeded', revision, changed: 'true' })
    expectResult(await run('status', { revision }), 'succeeded')
    await scene.push(broken())
    expectCrashDiagnosis(await run('wait', SOON))
    expectResult(await run('status'), 'failed', /exits with code 1/)
    expectResult(await run('rollback'), 'failed', /revert the commit/)
    expectResult(await run('terminate'), 'failed', /Use "suspend"/)
    expect(rowOf(await run('delete'), 'web').action).toBe('pruned')
    expect([await scene.get('ks', 'apps'), await scene.get('deployment', 'web')]).toEqual([
      undefined,
      undefined,
    ])
  })

  recorded(
    'a workload that Flux is told to skip blocks, and what it spares is not called pruned',
    async (scene) => {
      const spared = configMap('spared', {}, { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' })
      await deployKustomization(scene, [good(), spared])
      await scene.patch('deployment', 'web', {
        metadata: { annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' } },
      })
      await scene.push(good('v2'))
      const step = await scene.run(ks(scene))
      expectResult(step, 'blocked', /Deployment \S+\/web: Flux does not apply it/)
      expect(actionsOf(step)).toEqual({ 'Deployment/web': 'skipped', 'ConfigMap/spared': 'skipped' })
      const kubeconfig = await scene.userWith([
        [
          scene.name,
          [
            ...exampleRole('flux.yaml', 'gitops-sync-flux'),
            ...exampleRole('workloads.yaml', 'gitops-sync-workloads'),
          ],
        ],
      ])
      for (const operation of ['sync', 'status'])
        expectResult(await scene.run(ks(scene, { operation, kubeconfig })), 'blocked')
      expectResult(await scene.run(ks(scene, { 'ignore-resources': 'Deployment/web' })), 'succeeded')
    },
  )

  recorded('delete with cascade orphan leaves the resources', async (scene) => {
    await deployKustomization(scene, [good()])
    expectResult(await scene.run(ks(scene, { operation: 'delete', cascade: 'orphan' })), 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:v1')
  })

  recorded('sources sync by themselves, and kinds that take no request are not awaited', async (scene) => {
    const revision = await scene.push(good())
    const alert = {
      apiVersion: 'notification.toolkit.fluxcd.io/v1beta3',
      kind: 'Alert',
      metadata: { name: 'a' },
      spec: { providerRef: { name: 'p' }, eventSources: [] },
    }
    const bucket = fluxObject('Bucket', 'b', scene.name, {
      bucketName: 'absent',
      endpoint: new URL(lab.files.url).host,
      insecure: true,
      region: 'lab',
      secretRef: { name: 'absent' },
    })
    await scene.apply(
      gitRepository('repo', scene.name, scene.repo.url),
      alert,
      bucket,
      fluxObject('HelmRepository', 'oci', scene.name, { type: 'oci', url: `oci://${lab.flux.registry}` }),
    )
    expect((await scene.run(on(scene, 'gitrepository/repo', { revision }))).outputs).toMatchObject({
      result: 'succeeded',
      revision,
    })
    const step = await scene.run(on(scene, 'alert/a helmrepository/oci'))
    expect(step.report.targets.map(({ message }) => message)).toEqual([
      expect.stringContaining('takes no reconcile request'),
      expect.stringContaining('takes no reconcile request'),
    ])
    expectResult(await scene.run(on(scene, 'bucket/b', SOON)), 'failed', /Bucket.*absent/)
  })

  recorded('with spec.kubeConfig, namesakes in this cluster are not looked at', async (scene) => {
    const value = JSON.stringify(
      JSON.parse(
        await scene.userWith([[scene.name, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]]]),
      ),
    )
    await scene.push(good())
    await scene.apply(
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'far' }, stringData: { value } },
      gitRepository('repo', scene.name, scene.repo.url),
    )
    await scene.apply(kustomization('apps', scene.name, { kubeConfig: { secretRef: { name: 'far' } } }))
    const step = await scene.run(ks(scene))
    expectResult(step, 'unknown', /That takes spec\.wait/)
    expect(rowOf(step, 'web').health).toBe('unknown')
  })

  recorded(
    'children are followed through a Kustomization that manages itself, and a suspended one gets a row',
    async (scene) => {
      const children = [
        kustomization('apps', scene.name),
        kustomization('child', scene.name, { path: './child' }),
        kustomization('resting', scene.name, { path: './absent', suspend: true }),
      ]
      await scene.repo.commit({ 'child/web.yaml': good() })
      await deployKustomization(scene, children)
      expectResult(
        await scene.run(on(scene, 'ks/resting', { operation: 'resume' })),
        'failed',
        /Git declares its spec\.suspend/,
      )
      const revision = await scene.repo.commit({ 'child/web.yaml': good('v2') })
      const step = await scene.run(ks(scene))
      expectResult(step, 'succeeded')
      expect(rowOf(step, 'resting').health).toBe('suspended')
      expect(step.report.targets[0].children.find(({ name }) => name === 'child').revision).toBe(revision)
      await scene.repo.commit({ 'child/web.yaml': broken() })
      expectResult(
        await scene.run(ks(scene, SOON)),
        'failed',
        /exits with code 1.*\(in Kustomization \S+\/child\)/,
      )
    },
  )

  recorded('the example roles are enough for a diagnosis', async (scene) => {
    await deployKustomization(scene, [good(), configMap('settings')])
    const kubeconfig = await scene.userWith([
      [
        scene.name,
        [
          ...exampleRole('flux.yaml', 'gitops-sync-flux'),
          ...exampleRole('workloads.yaml', 'gitops-sync-workloads'),
        ],
      ],
    ])
    await scene.push(good('v2'), configMap('settings'))
    expect((await scene.run(ks(scene, { kubeconfig }))).report).toMatchObject({
      result: 'succeeded',
      warnings: [],
    })
    await scene.push(deployment('web', 'lab/crash:v3'))
    expectCrashDiagnosis(await scene.run(ks(scene, { kubeconfig, ...SOON })))
  })

  recorded(
    'a release that is both a target and a child is judged on the spec that its parent gives it',
    async (scene) => {
      const url = await publishChart(scene, '1.0.0', 'lab/ready:v1')
      const chart = { spec: { chart: 'web', sourceRef: { kind: 'HelmRepository', name: 'charts' } } }
      const release = (image) => [
        fluxObject('HelmRepository', 'charts', scene.name, { url }),
        fluxObject('HelmRelease', 'web', scene.name, { chart, values: { image } }),
      ]
      await deployKustomization(scene, release('lab/ready:v1'))
      await scene.push(...release('lab/crash:v2'))
      const step = await scene.run(on(scene, 'ks/apps, hr/web', SOON))
      expectCrashDiagnosis(step)
      expect(step.report.targets[0].result).toBe('failed')
    },
  )
})
