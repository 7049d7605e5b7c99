import { expect } from '@jest/globals'
import { configMap, deployment, hook } from '../../lab/fixtures.js'
import { expectResult, FULL, scenario, until, warningsOf } from './support/scenario.js'
import { sha } from './support/shorthands.js'

async function previews(scene) {
  const github = await scene.github()
  scene.write({ 'preview.yaml': configMap('a') })
  return {
    github,
    preview: (action, number, inputs = {}, commit = sha('1')) =>
      scene.run(
        { operation: 'preview', manifests: 'preview.yaml', ...inputs },
        { env: github.pullRequestEvent(action, number, commit) },
      ),
    sweep: (inputs = {}) =>
      scene.run({ operation: 'sweep', ...inputs }, { env: github.env('schedule', sha('0')) }),
    exists: async ({ outputs }) => Boolean(await scene.get('Namespace', outputs.namespace)),
  }
}

scenario(
  "a renamed repository's previews are still updated, closed and swept",
  async (scene) => {
    const { github, preview, sweep, exists } = await previews(scene)
    const named = { namespace: `${scene.name}-3` }
    const [closed, swept] = await Promise.all([
      preview('opened', 1),
      preview('opened', 2),
      preview('opened', 3, named),
    ])
    github.formerNames.add(github.repository)
    github.repository += '-renamed'
    expectResult(await preview('synchronize', 3, named), 'succeeded')
    expectResult(await preview('closed', 1), 'succeeded', /was removed/)
    github.pulls.get(2).state = 'closed'
    expectResult(await sweep(), 'succeeded')
    expect([await exists(closed), await exists(swept)]).toEqual([false, false])
  },
  { when: FULL },
)

scenario(
  'a pull request that GitHub has lost keeps its preview, and does not stop a sweep',
  async (scene) => {
    const { github, preview, sweep, exists } = await previews(scene)
    const [lost, closed] = await Promise.all([preview('opened', 1), preview('opened', 2)])
    github.pulls.delete(1)
    github.pulls.get(2).state = 'closed'
    github.failure = { status: 404, message: 'Not Found' }
    expectResult(await sweep({ ttl: '1s' }), 'failed', /Nothing was removed/)
    github.failure = undefined
    expect(warningsOf(await sweep())).toContain('pull request 1 does not exist')
    expect([await exists(lost), await exists(closed)]).toEqual([true, false])
  },
)

scenario(
  'an environment for each commit leaves only the latest deployment active',
  async (scene) => {
    const { github, preview } = await previews(scene)
    const inputs = { 'github-environment': 'preview-${SHA}' }
    await preview('opened', 1, inputs)
    await preview('synchronize', 1, inputs, sha('2'))
    expect(github.deployments.map(({ statuses }) => statuses.at(-1).state)).toEqual(['inactive', 'success'])
  },
  { when: FULL },
)

scenario(
  'in a container job, where a cancel sends no signal, the post step cancels the main step',
  async (scene) => {
    const github = await scene.github()
    scene.write({
      'all.yaml': [hook('PreSync', 'migrate', 'lab/unready:v1'), deployment('web', 'lab/ready:v1')],
    })
    const inputs = { operation: 'apply', manifests: 'all.yaml', release: 'shop', namespace: scene.name }
    const running = scene.start(
      { ...inputs, 'on-cancel': 'terminate', 'commit-status': true },
      { env: github.env('push', sha('1')) },
    )
    await until('the status to be pending', () => github.statuses.length)
    await running.logged('migrate')
    expect((await running.post()).code).toBe(0)
    expectResult(await running.result, 'cancelled')
    await scene.gone('job', 'migrate')
    expect([await scene.imageOf(), github.statuses.at(-1).state]).toEqual([undefined, 'error'])
  },
)
