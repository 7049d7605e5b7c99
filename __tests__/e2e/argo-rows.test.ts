import { expect } from '@jest/globals'
import { configMap, job, service } from '../../lab/fixtures.js'
import { actionsOf, AT_ONCE, expectResult, lab, recorded, rowOf, SOON } from './support/scenario.js'
import { good } from './support/shorthands.js'

const isNewest = { when: lab.argocd.isNewest }

const nightly = {
  apiVersion: 'batch/v1',
  kind: 'CronJob',
  metadata: { name: 'nightly' },
  spec: { schedule: '0 0 29 2 *', jobTemplate: { spec: job('nightly', 'lab/fail:v1').spec } },
}

recorded(
  'Degraded is traced to the CronJob whose last run failed, before this deploy',
  async (scene) => {
    await scene.deployApp([good(), nightly])
    const ago = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString().replace(/\.\d+/, '')
    await scene.patchStatus(`/apis/batch/v1/namespaces/${scene.name}/cronjobs/nightly`, {
      lastSuccessfulTime: ago(25),
      lastScheduleTime: ago(1),
    })
    await scene.push(good('v2'), nightly)
    const step = await scene.sync(SOON)
    expectResult(
      step,
      'failed',
      /^CronJob \S+\/nightly: its last run.*did not succeed.*older than this deploy/,
    )
    expect(rowOf(step, 'nightly').health).toBe('degraded')
    expectResult(await scene.sync({ operation: 'status' }), 'failed', /^CronJob \S+\/nightly: its last run/)
    const kubeconfig = await scene.userWith([
      ['argocd', [{ apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get', 'watch'] }]],
    ])
    expectResult(
      await scene.sync({ operation: 'status', kubeconfig }),
      'failed',
      /comes from one of .*CronJob/,
    )
    expectResult(await scene.sync({ 'ignore-resources': 'CronJob/nightly', ...AT_ONCE }), 'succeeded')
  },
  isNewest,
)

recorded('a source that does not render calls no live resource left over', async (scene) => {
  await scene.deployApp([good(), configMap('a')], { syncPolicy: { automated: {} } })
  await scene.repo.commit({ 'app/kustomization.yaml': 'resources: [absent.yaml]' })
  for (const operation of ['sync', 'wait', 'status']) {
    const step = await scene.sync({ operation, ...AT_ONCE })
    expectResult(step, 'failed', /could not/)
    expect(step.summary).not.toContain('not part of this revision')
    expect(rowOf(step, 'a').message).toContain('could not compare')
  }
})

for (const [kind, automated] of [
  ['a manual', undefined],
  ['an auto-sync', { prune: true }],
]) {
  recorded(`a dry run of ${kind} app tells what its sync would change`, async (scene) => {
    await scene.deployApp([good(), service('web'), configMap('old')], { syncPolicy: { automated } })
    await scene.push(good('v2'), service('web'))
    const step = await scene.sync({ 'dry-run': true })
    expectResult(step, 'succeeded')
    expect(actionsOf(step)).toEqual({
      'Deployment/web': 'configured',
      // Argo CD's own dry run does not tell, and the server's render does.
      'Service/web': automated && !scene.isViaServer ? 'unknown' : 'unchanged',
      'ConfigMap/old': automated ? 'pruned' : 'skipped',
    })
  })
}
