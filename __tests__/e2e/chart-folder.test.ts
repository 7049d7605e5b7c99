import { describe, expect } from '@jest/globals'
import { configMap, deployment, hook } from '../../lab/fixtures.js'
import { chartFiles } from './support/charts.js'
import { release, secret, withMetadata } from './support/releases.js'
import { actionsOf, expectResult, FULL, rowOf, scenario } from './support/scenario.js'

const helmHook = (name, phases) =>
  withMetadata(hook('PreSync', name, 'lab/ready:v1'), { annotations: { 'helm.sh/hook': phases } })

describe('a Helm chart’s folder in "manifests"', () => {
  scenario(
    'is applied with its values and hooks, keeps what it made up, and its diff comes true',
    async (scene) => {
      const web = deployment('web', '{{ .Values.image }}')
      web.spec.template.metadata.annotations = {
        checksum: '{{ include (print $.Template.BasePath `/db.yaml`) . | sha256sum }}',
      }
      scene.write({
        ...chartFiles('chart', '1.0.0', 'lab/ready:v1', {
          'web.yaml': JSON.stringify(web),
          'db.yaml': secret('db', { password: '{{ randAlphaNum 16 }}' }),
          'settings.yaml': configMap('settings', {
            of: '{{ .Release.Name }}',
            mode: '{{ .Values.mode }}',
            size: '{{ .Values.size }}',
          }),
          'hooks.yaml': [helmHook('migrate', 'pre-install,pre-upgrade'), helmHook('probe', 'test')],
        }),
        'all.yaml': { mode: 'fast', size: 'small' },
        'prod.yaml': { size: 'large' },
      })
      const run = (inputs) =>
        scene.run(release(scene, { manifests: 'chart', values: 'all.yaml\nprod.yaml', ...inputs }))
      const first = await run()
      expectResult(first, 'succeeded')
      expect([rowOf(first, 'migrate').hook, rowOf(first, 'probe')]).toEqual(['PreSync', undefined])
      expect((await scene.get('ConfigMap', 'settings')).data).toEqual({
        of: 'shop',
        mode: 'fast',
        size: 'large',
      })
      const { data } = await scene.get('Secret', 'db')

      expect((await run({ operation: 'diff' })).outputs).toMatchObject({
        result: 'succeeded',
        changed: 'false',
      })
      const next = { values: 'image: lab/ready:${TAG}\nmode: fast\nsize: large', variables: 'TAG=v2' }
      const diff = await run({ ...next, operation: 'diff' })
      const expected = {
        'Deployment/web': 'configured',
        'Secret/db': 'unchanged',
        'ConfigMap/settings': 'unchanged',
      }
      expect(actionsOf(diff)).toMatchObject(expected)
      expect(diff.summary).toContain('| `shop` | 1 configured | `ready:v1` → `v2` |')
      expect(diff.report.warnings).toEqual([])
      expect(actionsOf(await run(next))).toMatchObject(expected)
      expect([await scene.imageOf(), (await scene.get('Secret', 'db')).data]).toEqual(['lab/ready:v2', data])
    },
  )

  scenario(
    'is a preview, with the pull request’s variables in its values',
    async (scene) => {
      const settings = configMap('settings', {
        in: '{{ .Release.Namespace }}',
        short: '{{ trunc 4 .Values.sha }}',
      })
      scene.write(chartFiles('chart', '1.0.0', 'lab/ready:v1', { 'settings.yaml': settings }))
      const env = (await scene.github()).pullRequestEvent('opened', 7, 'a'.repeat(40))
      const step = await scene.run(
        { operation: 'preview', manifests: 'chart', values: 'sha: ${SHA}' },
        { env },
      )
      expectResult(step, 'succeeded')
      const { namespace } = step.outputs
      expect((await scene.get('ConfigMap', 'settings', namespace)).data).toEqual({
        in: namespace,
        short: 'aaaa',
      })
    },
    { when: FULL },
  )

  scenario(
    'is refused before any write when it or its values are wrong',
    async (scene) => {
      const dependencies = [{ name: 'db', version: '1.0.0', repository: 'file://../db' }]
      scene.write({
        ...chartFiles('chart', '1.0.0', 'lab/ready:v1', {
          'a.yaml': '{{ required "Set the host" .Values.host }}',
        }),
        'umbrella/Chart.yaml': { apiVersion: 'v2', name: 'umbrella', version: '1.0.0', dependencies },
        'plain.yaml': configMap('a'),
      })
      const cases = [
        [{ manifests: 'chart' }, /helm could not render chart: .*Set the host/],
        [{ manifests: 'chart', values: 'gone.yaml' }, /"values" has "gone.yaml", which is no file/],
        [{ manifests: 'umbrella' }, /Run "helm dependency build"/],
        [{ manifests: 'plain.yaml', values: 'a: 1' }, /"values" is for a Helm chart/],
      ]
      for (const [inputs, message] of cases)
        expectResult(await scene.run(release(scene, inputs)), 'failed', message)
      expect([await scene.imageOf(), await scene.get('ConfigMap', 'a')]).toEqual([undefined, undefined])
    },
    { when: FULL },
  )
})
