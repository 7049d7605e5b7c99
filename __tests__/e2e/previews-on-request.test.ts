import { expect } from '@jest/globals'
import { configMap, deployment, namespace } from '../../lab/fixtures.js'
import { expectResult, scenario, slow, SOON } from './support/scenario.js'
import { sha } from './support/shorthands.js'

const preview = (scene, env, inputs = {}) =>
  scene.run({ operation: 'preview', manifests: 'preview.yaml', ...inputs }, { env })
const commented = (github, number) =>
  github.env('issue_comment', sha('0'), { action: 'created', issue: { number, pull_request: {} } })

scenario(
  "a comment deploys an overlay at its pull request's head, in the preview's namespace",
  async (scene) => {
    const github = await scene.github()
    github.pullRequestEvent('opened', 7, sha('1'))
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' }
    scene.write({
      'overlay/kustomization.yaml': { namespace: 'staging', resources: ['all.yaml'] },
      'overlay/all.yaml': [
        namespace('staging'),
        deployment('web', 'lab/ready:v1'),
        {
          apiVersion: 'rbac.authorization.k8s.io/v1',
          kind: 'RoleBinding',
          metadata: { name: 'view' },
          roleRef,
          subjects: [{ kind: 'ServiceAccount', name: 'default' }],
        },
      ],
    })
    const step = await preview(scene, commented(github, 7), {
      manifests: 'overlay',
      images: 'lab/ready:pr-${PR_NUMBER}-${SHA}',
      comment: true,
    })
    expectResult(step, 'succeeded')
    const home = step.outputs.namespace
    expect([step.outputs.revision, await scene.imageOf('web', home)]).toEqual([
      sha('1'),
      `lab/ready:pr-7-${sha('1')}`,
    ])
    expect(
      (await scene.get('rolebinding.rbac.authorization.k8s.io', 'view', home)).subjects[0].namespace,
    ).toBe(home)
    expect(github.comments).toMatchObject([{ issue: 7 }])
  },
)

slow(
  'pull-request names one from any event, and preview-state removes it while it is open',
  async (scene) => {
    const github = await scene.github()
    const unlabeled = github.pullRequestEvent('unlabeled', 7, sha('1'))
    const dispatched = github.env('workflow_dispatch', sha('0'))
    scene.write({ 'preview.yaml': configMap('a', { at: '${SHA}' }) })
    expectResult(await preview(scene, dispatched), 'failed', /Set "pull-request"/)
    expectResult(await preview(scene, dispatched, { 'pull-request': 8 }), 'failed', /could not be read/)
    const home = (await preview(scene, dispatched, { 'pull-request': '#7', 'commit-status': true })).outputs
      .namespace
    expect((await scene.get('ConfigMap', 'a', home)).data.at).toBe(sha('1'))
    expect(github.statuses.at(-1)).toMatchObject({ sha: sha('1'), state: 'success' })
    expectResult(
      await preview(scene, unlabeled, { 'preview-state': 'absent', manifests: undefined }),
      'succeeded',
      /was removed/,
    )
    expect(await scene.get('Namespace', home)).toBeUndefined()
  },
)

slow(
  'a fork gets no preview on request, nor does a closed pull request or an outdated build',
  async (scene) => {
    const github = await scene.github()
    scene.write({ 'preview.yaml': configMap('a') })
    const labelled = github.pullRequestEvent('labeled', 1, sha('1'), { repo: { full_name: 'someone/fork' } })
    github.pullRequestEvent('opened', 2, sha('2'), { repo: null })
    github.pullRequestEvent('closed', 3, sha('3'))
    github.pullRequestEvent('opened', 4, sha('5'), { label: 'acme:main' })
    const privileged = { ...labelled, GITHUB_EVENT_NAME: 'pull_request_target' }
    expectResult(
      await preview(scene, privileged, { 'preview-state': 'present' }),
      'failed',
      /comes from a fork/,
    )
    for (const fork of [1, 2])
      expectResult(await preview(scene, commented(github, fork)), 'failed', /comes from a fork/)
    expectResult(
      await preview(scene, commented(github, 3), { 'preview-state': 'present' }),
      'cancelled',
      /has been closed/,
    )
    const workflow_run = {
      event: 'pull_request',
      head_sha: sha('4'),
      head_branch: 'main',
      head_repository: { owner: { login: 'acme' } },
    }
    expectResult(
      await preview(scene, github.env('workflow_run', sha('0'), { workflow_run })),
      'cancelled',
      /moved on to 5555555/,
    )
  },
)

slow('a preview that fails reports no commit as live', async (scene) => {
  const github = await scene.github()
  scene.write({ 'preview.yaml': deployment('web', 'lab/crash:v1') })
  const step = await preview(scene, github.pullRequestEvent('opened', 7, sha('1')), SOON)
  expectResult(step, 'failed')
  expect(step.outputs.revision).toBe('')
})

slow('a preview is held to expect-images, with its variables', async (scene) => {
  const opened = (await scene.github()).pullRequestEvent('opened', 7, sha('1'))
  scene.write({ 'preview.yaml': deployment('web', 'lab/ready:v1') })
  const expecting = { 'expect-images': 'lab/ready:${SHA}' }
  expectResult(await preview(scene, opened, expecting), 'failed', /gives it lab\/ready:v1, but/)
  expectResult(await preview(scene, opened, { ...expecting, images: 'lab/ready:${SHA}' }), 'succeeded')
})

slow("a chart sees a preview's variables in its values", async (scene) => {
  const github = await scene.github()
  scene.write({
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
    'chart/templates/a.yaml': configMap('a', { at: '{{ trunc 10 .Values.tag }}' }),
  })
  const step = await preview(scene, github.pullRequestEvent('opened', 7, sha('1')), {
    manifests: 'chart',
    values: 'tag: pr${PR_NUMBER}-${SHA}',
  })
  expectResult(step, 'succeeded')
  expect((await scene.get('ConfigMap', 'a', step.outputs.namespace)).data.at).toBe('pr7-111111')
})
