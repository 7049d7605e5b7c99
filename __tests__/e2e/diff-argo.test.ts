import { describe, expect } from '@jest/globals'
import { openProject } from '../../lab/argocd.js'
import { application, configMap, deployment, hook, service } from '../../lab/fixtures.js'
import { chartFiles, publishChart } from './support/charts.js'
import { expectForetold, openPullRequest, propose, rowsOf, saidBy } from './support/proposals.js'
import { claim, secret } from './support/releases.js'
import { exampleRole, expectResult, lab, recorded, rowOf, until } from './support/scenario.js'
import { APPLIED } from './support/shorthands.js'

/** With a kubeconfig, and with a token that can only read. */
const bothWays = (scene, inputs, options = undefined) =>
  [{}, scene.viaServer('reader')].map(
    (way) => () => scene.run({ operation: 'diff', ...way, ...inputs }, options),
  )

const runBothWays = (...args) => Promise.all(bothWays(...args).map((diff) => diff()))

const appAt = (scene, name, source, spec = {}) =>
  application(`${scene.name}-${name}`, scene.repo.url, scene.name, {
    source: { repoURL: scene.repo.url, targetRevision: 'main', ...source },
    ...spec,
  })

describe('the diff of Applications', () => {
  recorded('a kind that the project forbids is red, as the sync then is', async (scene) => {
    await scene.apply(openProject(scene.name, { namespaceResourceBlacklist: [{ group: '', kind: 'Serv*' }] }))
    await scene.push(configMap('a'))
    await scene.createApp({ project: scene.name })
    expectResult(await scene.sync(APPLIED), 'succeeded')
    const revision = await propose(scene, { 'app/web.yaml': service('web') })
    const step = await scene.run({ operation: 'diff', targets: scene.name, revision })
    expectResult(step, 'failed', /its project \S+ does not permit Service \S+web/)
    await scene.repo.git('merge', '--quiet', 'proposal')
    expectResult(await scene.sync(APPLIED), 'failed', /Service is not permitted in project/)
  })

  recorded(
    'a pull request to a shared base shows in each environment, once, and comes true',
    async (scene) => {
      const base = (...resources) => ({
        'base/kustomization.yaml': { resources: ['all.yaml'] },
        'base/all.yaml': resources,
      })
      const overlay = (env) => ({
        [`${env}/kustomization.yaml`]: { resources: ['../base'], nameSuffix: `-${env}` },
      })
      const old = await scene.repo.commit({
        ...base(
          deployment('web', 'lab/ready:v1'),
          claim('data'),
          secret('db', { user: 'shop-user', password: 'first-password' }),
        ),
        ...overlay('staging'),
        ...overlay('prod'),
        'other/a.yaml': configMap('other', { a: '1' }),
      })
      // Somebody else's work, which the pull request's branch does not have.
      await scene.repo.commit({ 'other/a.yaml': configMap('other', { a: '2' }) })
      const kustomize = { replicas: [{ name: 'web', count: 2 }], commonAnnotations: { team: 'shop' } }
      await scene.apply(
        appAt(scene, 'staging', { path: 'staging', targetRevision: 'HEAD' }),
        appAt(scene, 'prod', { path: 'prod', kustomize }),
        appAt(scene, 'other', { path: 'other' }),
      )
      const deploy = () =>
        scene.run({
          'from-repository': scene.repo.url,
          prune: true,
          'prune-kinds': 'PersistentVolumeClaim',
          ...APPLIED,
        })
      expectResult(await deploy(), 'succeeded', /3 targets/)

      const github = await scene.github()
      const next = base(
        deployment('web', 'lab/ready:v2'),
        service('web'),
        secret('db', { user: 'shop-user', password: 'second-password' }),
      )
      const env = await openPullRequest(scene, github, next, old)
      const inEach = {
        'Deployment/web': 'configured',
        'Service/web': 'created',
        'PersistentVolumeClaim/data': 'pruned',
        'Secret/db': 'configured',
      }
      const expected = Object.entries(inEach).flatMap(([key, action]) =>
        ['staging', 'prod'].map((it) => [`${key}-${it}`, action]),
      )
      const diffs = bothWays(scene, { 'from-repository': true, prune: true, comment: true }, { env })
      const steps = await expectForetold(scene, Object.fromEntries(expected), diffs, deploy)

      for (const step of steps) {
        expect(step.outputs).toMatchObject({ changed: 'true', revision: env.GITHUB_SHA })
        expect(rowOf(step, 'db-prod').diff).toMatch(
          /^- {2}password: \(hidden, old\)\n\+ {2}password: \(hidden, new\)\n {3}user: \(hidden\)$/m,
        )
        expect(JSON.stringify([step.log, step.summary, step.report])).not.toMatch(/-password|c2Vjb25k/)
      }
      const [{ body }] = github.comments
      expect(body).toMatch(
        /-prod` \| 1 created, 2 configured, 1 pruned<br>.*loses data.*data-prod.*`ready:v1` → `v2`/,
      )
      expect(body.match(/^\+ +- image: lab\/ready:v2$/gm)).toHaveLength(1)
      expect(body).toContain('1 target unchanged')
    },
    { alsoLive: true },
  )

  recorded(
    'a README, a default, an ignored field and a made-up value change nothing',
    async (scene) => {
      const templates = {
        'made-up.yaml': configMap('made-up', {
          file: 'id: {{ randAlphaNum 12 }}\nmode: {{ .Values.mode }}',
          at: '{{ now }}',
        }),
        'db.yaml': secret('db', { password: '{{ randAlphaNum 16 }}' }),
      }
      await scene.repo.commit(chartFiles('app', '1.0.0', 'lab/ready:v1', templates))
      await scene.createApp({
        ignoreDifferences: [{ group: 'apps', kind: 'Deployment', jqPathExpressions: ['.spec.replicas'] }],
        syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] },
      })
      expectResult(await scene.sync(APPLIED), 'succeeded')

      const web = deployment('web', '{{ .Values.image }}', {
        replicas: 5,
        container: { imagePullPolicy: 'IfNotPresent' },
      })
      let revision = await propose(scene, { 'README.md': 'Hello', 'app/templates/web.yaml': web })
      for (const step of await runBothWays(scene, { targets: scene.name, revision })) {
        expectResult(step, 'succeeded', /none of its objects would change\.$/)
        expect(step.outputs.changed).toBe('false')
      }
      revision = await propose(scene, { 'app/values.yaml': { image: 'lab/ready:v1', mode: 'fast' } })
      for (const step of await runBothWays(scene, { targets: scene.name, revision }))
        expect(saidBy(step)).toEqual({ 'ConfigMap/made-up': 'configured' })
    },
    { inPart: true },
  )

  recorded(
    'what would not render, or be refused, is red before the merge',
    async (scene) => {
      await scene.deployApp([deployment('web', 'lab/ready:v1')])
      const red = async (files) =>
        runBothWays(scene, { targets: scene.name, revision: await propose(scene, files) })

      for (const step of await red({ 'app/kustomization.yaml': { resources: ['gone.yaml'] } }))
        expectResult(step, 'failed', /gone\.yaml.*no such file/)
      const selector = { spec: { selector: { matchLabels: { app: 'web', tier: 'a' } } } }
      const relabelled = deployment('web', 'lab/ready:v1', selector)
      relabelled.spec.template.metadata.labels.tier = 'a'
      for (const step of await red({ 'app/all.yaml': relabelled }))
        expectResult(step, 'failed', /Deployment \S+\/web would be refused: .*spec\.selector/)
      const [direct, served] = await red({ 'app/new.yaml': service('web', { ports: [{ port: 70000 }] }) })
      expectResult(direct, 'failed', /Service \S+\/web would be refused: .*between 1 and 65535/)
      expectResult(served, 'succeeded')
      expect(served.summary).toContain('1 object not checked by a dry run')
    },
    { inPart: true },
  )

  recorded('a parent’s change to its children shows in their workloads, and comes true', async (scene) => {
    await publishChart(scene, '1.0.0', 'lab/ready:v1')
    const repoURL = await publishChart(scene, '2.0.0', 'lab/ready:v2', {
      'settings.yaml': configMap('settings', { mode: '{{ .Values.mode }}' }),
    })
    const syncPolicy = { automated: { prune: true } }
    const chart = (targetRevision) =>
      appAt(
        scene,
        'chart',
        {},
        {
          syncPolicy,
          source: undefined,
          sources: [
            { repoURL, chart: 'web', targetRevision, helm: { valueFiles: ['$values/values.yaml'] } },
            { repoURL: scene.repo.url, targetRevision: 'main', ref: 'values' },
          ],
        },
      )
    const plain = (name, source = {}) => {
      const app = appAt(scene, name, { path: name, ...source }, { syncPolicy })
      return {
        ...app,
        metadata: { ...app.metadata, finalizers: ['resources-finalizer.argocd.argoproj.io'] },
      }
    }
    await scene.repo.commit({
      'values.yaml': { mode: 'fast' },
      'old/a.yaml': configMap('old'),
      'new/a.yaml': configMap('new'),
      'tuned/kustomization.yaml': { resources: ['a.yaml'] },
      'tuned/a.yaml': deployment('tuned', 'lab/ready:v1'),
    })
    await scene.deployApp([chart('1.0.0'), plain('old'), plain('tuned')], { syncPolicy })

    const children = [
      chart('2.0.0'),
      plain('new'),
      plain('tuned', { kustomize: { images: ['lab/ready:v3'] } }),
    ]
    const revision = await propose(scene, { 'app/all.yaml': children, 'values.yaml': { mode: 'safe' } })
    // Its parent is no target here, and is found by its marks.
    for (const step of await runBothWays(scene, { targets: `${scene.name}-tuned`, revision }))
      expect(saidBy(step)).toEqual({ 'Deployment/tuned': 'configured' })
    const expected = {
      'Deployment/web': 'configured',
      'ConfigMap/settings': 'created',
      'Deployment/tuned': 'configured',
      'ConfigMap/old': 'pruned',
      'ConfigMap/new': 'created',
    }
    const steps = await expectForetold(
      scene,
      expected,
      bothWays(scene, { targets: scene.name, revision }),
      () => scene.sync(),
    )
    for (const step of steps) expect(rowOf(step, 'settings').diff).toContain('+  mode: safe')
  })

  recorded(
    'a folder that an ApplicationSet finds or loses is an Application, and comes true',
    async (scene) => {
      await scene.repo.commit(
        Object.fromEntries(['a', 'b'].map((name) => [`apps/${name}/all.yaml`, configMap(name, { v: '1' })])),
      )
      const { metadata, spec } = appAt(
        scene,
        '{{.path.basename}}',
        { path: '{{.path.path}}' },
        { syncPolicy: { automated: {} } },
      )
      const generators = [
        { git: { repoURL: scene.repo.url, revision: 'main', directories: [{ path: 'apps/*' }] } },
      ]
      await scene.apply({
        ...application(scene.name, '', ''),
        kind: 'ApplicationSet',
        spec: { goTemplate: true, generators, template: { metadata: { name: metadata.name }, spec } },
      })
      const deploy = () => scene.run({ targets: `appset/${scene.name}` })
      expectResult(await deploy(), 'succeeded')

      const revision = await propose(scene, {
        'apps/a/all.yaml': configMap('a', { v: '2' }),
        'apps/b/all.yaml': null,
        'apps/c/all.yaml': configMap('c'),
      })
      const diffs = [
        // The lab's reader may not read ApplicationSets.
        ...[{}, scene.viaServer()].map(
          (way) => () => scene.run({ operation: 'diff', ...way, targets: `appset/${scene.name}`, revision }),
        ),
        () => scene.run({ operation: 'diff', 'from-repository': scene.repo.url, revision }),
      ]
      await expectForetold(
        scene,
        { 'ConfigMap/a': 'configured', 'ConfigMap/b': 'pruned', 'ConfigMap/c': 'created' },
        diffs,
        deploy,
      )
    },
    { when: lab.argocd.isNewest },
  )

  recorded(
    'drift, a removed field, a hook and a removal without prune each say what they are',
    async (scene) => {
      const env = (variables) => deployment('web', 'lab/ready:v1', { env: variables })
      await scene.deployApp([
        env({ A: '1', B: '2' }),
        configMap('drifts', { a: '1' }),
        configMap('stays'),
        hook('PreSync', 'migrate', 'lab/ready:v1'),
      ])
      await scene.patch('ConfigMap', 'drifts', { data: { a: 'by hand' } })
      await scene.untilOutOfSync()

      const revision = await propose(scene, {
        'app/all.yaml': [
          env({ A: '1' }),
          configMap('drifts', { a: '1' }),
          hook('PreSync', 'migrate', 'lab/ready:v2'),
        ],
      })
      const expected = { 'Deployment/web': 'configured', 'ConfigMap/drifts': 'configured' }
      for (const step of await expectForetold(
        scene,
        expected,
        bothWays(scene, { targets: scene.name, revision }),
        () => scene.sync(),
      )) {
        expect(rowOf(step, 'web').diff).toMatch(
          /@@ spec\.template\.spec\.containers\.env\n[^]*^- +- name: B$/m,
        )
        expect(rowOf(step, 'drifts')).toMatchObject({
          message: 'it differs from its source already',
          diff: expect.stringContaining('-  a: by hand'),
        })
        expect(rowOf(step, 'stays')).toMatchObject({
          action: 'skipped',
          message: expect.stringContaining('only a sync with "prune" removes it'),
        })
        expect(rowOf(step, 'migrate')).toMatchObject({ action: 'configured', hook: 'PreSync' })
      }
    },
  )

  recorded('a proposal that mends a broken tip, and one for an Application never synced', async (scene) => {
    await scene.push(configMap('a', { v: '1' }))
    await scene.createApp()
    await until('a comparison', async () => (await scene.get('app')).status?.sync?.status === 'OutOfSync')
    for (const step of await runBothWays(scene, { targets: scene.name }))
      expect(saidBy(step)).toEqual({ 'ConfigMap/a': 'created' })

    expectResult(await scene.sync(), 'succeeded')
    await scene.repo.commit({ 'app/kustomization.yaml': { resources: ['gone.yaml'] } })
    expectResult(await scene.sync(), 'failed')
    const revision = await propose(scene, {
      'app/kustomization.yaml': null,
      'app/all.yaml': configMap('a', { v: '2' }),
    })
    await expectForetold(
      scene,
      { 'ConfigMap/a': 'configured' },
      bothWays(scene, { targets: scene.name, revision }),
      () => scene.sync(),
    )
  })

  recorded(
    'what only Argo CD can render is unknown with a kubeconfig, and shown through its server',
    async (scene) => {
      const jsonnet = (value) => ({
        'app/a.jsonnet': `[${JSON.stringify(configMap('a', { value }))}, ${JSON.stringify(secret('db', { value }))}]`,
      })
      await scene.repo.commit(jsonnet('one'))
      await scene.createApp()
      expectResult(await scene.sync(), 'succeeded')
      const [direct, served] = await runBothWays(scene, {
        targets: scene.name,
        revision: await propose(scene, jsonnet('two')),
      })
      expectResult(direct, 'unknown', /Jsonnet, which only Argo CD renders\. Set "argocd-server"/)
      expectResult(served, 'unknown', /Secret \S+db could not be compared: argocd-server hides its values/)
      expect(rowsOf(served).map(({ name, action }) => `${name} ${action}`)).toEqual([
        'a configured',
        'db unknown',
      ])
      const revision = await propose(scene, { 'README.md': 'Hello' })
      const prose = await scene.sync({ ...scene.viaServer('reader'), operation: 'diff', revision })
      expect(prose.summary).toContain('No changes to the cluster')
    },
  )

  recorded('the example’s role gives the diff, and says that nothing was tried', async (scene) => {
    await scene.deployApp([deployment('web', 'lab/ready:v1')])
    const kubeconfig = await scene.userWith([
      ['argocd', exampleRole('diff.yaml', 'gitops-sync-diff')],
      [scene.name, exampleRole('diff.yaml', 'gitops-sync-diff')],
    ])
    const revision = await propose(scene, { 'app/all.yaml': deployment('web', 'lab/ready:v2') })
    const step = await scene.run({
      operation: 'diff',
      'from-repository': scene.repo.url,
      revision,
      kubeconfig,
    })
    expectResult(step, 'succeeded')
    expect(rowOf(step, 'web')).toMatchObject({
      action: 'configured',
      unchecked: 'the credentials may not patch it',
    })
  })

  recorded('what an admission policy would refuse is red', async (scene) => {
    await scene.deployApp([configMap('a', { mode: 'safe' })])
    const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: scene.name }]
    const matchConstraints = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': scene.name } },
      resourceRules: [
        { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] },
      ],
    }
    const validations = [{ expression: 'object.data.mode == "safe"', message: 'only safe modes' }]
    await scene.apply(
      { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec: { matchConstraints, validations } },
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata,
        spec: { policyName: scene.name, validationActions: ['Deny'] },
      },
    )
    const attempt = () =>
      scene.cluster.patch(scene.ref('ConfigMap', 'a'), { data: { mode: 'fast' } }, { dryRun: true })
    await until('the policy to take effect', () => attempt().then(() => false, Boolean))

    const revision = await propose(scene, { 'app/all.yaml': configMap('a', { mode: 'fast' }) })
    for (const step of await runBothWays(scene, { targets: scene.name, revision }))
      expectResult(step, 'failed', /ConfigMap \S+\/a would be refused: .*only safe modes/)
  })
})
