import { expect } from '@jest/globals'
import { once } from 'es-toolkit/function'
import { bundleAt, hasCommit } from '../../lab/bundles.js'
import { configMap, hook, wave } from '../../lab/fixtures.js'
import { actionsOf, expectResult, lab, recorded, scenario } from './support/scenario.js'
import { good } from './support/shorthands.js'

const RELEASED = '44c906a'
const hasReleased = { when: hasCommit(RELEASED) }
const released = once(() => ({ root: bundleAt(RELEASED, lab.folder) }))

recorded(
  'a release that the first release recorded is read, pruned and deleted',
  async (scene) => {
    const inputs = { release: 'shop', namespace: scene.name }
    const apply = (objects, more, options = undefined) => {
      scene.write({ 'all.yaml': objects })
      return scene.run({ ...inputs, operation: 'apply', manifests: 'all.yaml', ...more }, options)
    }
    const kept = [good('v1'), configMap('late', {}, wave(1)), hook('PreSync', 'migrate', 'lab/ready:v1')]
    expectResult(await apply([...kept, configMap('departed')], {}, released()), 'succeeded')
    expectResult(await apply(kept, {}, released()), 'succeeded')

    expectResult(await scene.run({ ...inputs, operation: 'status' }), 'succeeded', /version 2\) is healthy/)
    const step = await apply([good('v1')], { prune: true })
    expectResult(step, 'succeeded')
    expect([step.report.targets[0].releaseVersion, step.report.warnings]).toEqual([3, []])
    expect(actionsOf(step)).toMatchObject({
      'Deployment/web': 'unchanged',
      'ConfigMap/late': 'pruned',
      'ConfigMap/departed': 'pruned',
    })
    expectResult(await scene.run({ ...inputs, operation: 'delete' }), 'succeeded')
    expect(await scene.imageOf()).toBeUndefined()
  },
  hasReleased,
)

recorded(
  'an Application that the first release suspended is resumed as it was',
  async (scene) => {
    const automated = { prune: true, selfHeal: true }
    await scene.push(configMap('a'))
    await scene.createApp({ syncPolicy: { automated } })
    for (const operation of ['sync', 'suspend'])
      expectResult(await scene.sync({ operation }, released()), 'succeeded')
    expect((await scene.sync({ operation: 'suspend' })).outputs.changed).toBe('false')
    expectResult(await scene.sync({ operation: 'resume' }), 'succeeded')
    expect((await scene.get('app')).spec.syncPolicy.automated).toEqual(automated)
  },
  hasReleased,
)

scenario(
  'previews that the first release opened are updated in place, closed and swept',
  async (scene) => {
    const github = await scene.github()
    const preview = (action, number, digit, options = {}) =>
      scene.run(
        { operation: 'preview', manifests: 'preview.yaml', comment: true, 'github-environment': 'preview' },
        { env: github.pullRequestEvent(action, number, digit.repeat(40)), ...options },
      )
    scene.write({ 'preview.yaml': [configMap('kept'), configMap('old')] })
    const opened = await Promise.all([7, 8].map((number) => preview('opened', number, '1', released())))
    const homes = opened.map(({ outputs }) => outputs.namespace)

    scene.write({ 'preview.yaml': configMap('kept') })
    const updated = await preview('synchronize', 7, '2')
    expect([updated.outputs.namespace, actionsOf(updated), github.comments.length]).toEqual([
      homes[0],
      { 'ConfigMap/kept': 'unchanged', 'ConfigMap/old': 'pruned' },
      2,
    ])
    github.pulls.get(8).state = 'closed'
    const env = github.env('schedule', '0'.repeat(40))
    expectResult(await scene.run({ operation: 'sweep' }, { env }), 'succeeded')
    expectResult(await preview('closed', 7, '2'), 'succeeded')
    expect(await Promise.all(homes.map((home) => scene.get('Namespace', home)))).toEqual([
      undefined,
      undefined,
    ])
    expect(github.comments.map(({ body }) => body)).toEqual(
      homes.map(() => expect.stringContaining('was removed')),
    )
    expect(new Set(github.deployments.map(({ statuses }) => statuses.at(-1).state))).toEqual(
      new Set(['inactive']),
    )
  },
  hasReleased,
)
