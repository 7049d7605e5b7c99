import { expect } from '@jest/globals'
import { deployment, hook } from '../../lab/fixtures.js'
import {
  AT_ONCE,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  recorded,
  rowOf,
  SOON,
  warningsOf,
} from './support/scenario.js'
import { broken, good } from './support/shorthands.js'

const migration = hook('PreSync', 'migrate', 'lab/fail:v1', { env: { LOG: 'column "email" exists' } })
const RETRIES_SLOWLY = { automated: {}, retry: { limit: 5, backoff: { duration: '1h', maxDuration: '1h' } } }
const historyOf = async (scene) =>
  (await scene.sync({ operation: 'status', wait: 'none' })).report.targets[0].history

recorded(
  "a failed attempt shows its cause at once, and a fix need not queue behind auto-sync's retries",
  async (scene) => {
    await scene.deployApp([good()], { syncPolicy: RETRIES_SLOWLY })
    await scene.push(good('v2'), migration)
    const patient = scene.start({ targets: scene.name, ...AT_ONCE })
    await patient.logged('column "email" exists')
    patient.process.kill('SIGINT')
    expectLogged(await patient.result, /attempt 1 of 6 failed: PreSync hook Job \S+\/migrate/)
    expectLogged(await patient.result, /With "retry-limit: 0" a step ends/)

    const cause = /PreSync hook Job \S+\/migrate: .*attempt 1 of 6 failed, and Argo CD goes on retrying/
    for (const inputs of [
      { operation: 'status' },
      { 'retry-limit': 0 },
      { operation: 'wait', 'retry-limit': 0 },
    ]) {
      const step = await scene.sync({ ...inputs, ...AT_ONCE })
      expectResult(step, 'failed', cause)
      expect([step.summary, warningsOf(step)]).toEqual([expect.stringContaining('column "email" exists'), ''])
    }

    const revision = await scene.push(good('v3'))
    const queued = scene.start({ targets: scene.name })
    await queued.logged('"on-conflict: terminate" would end it')
    queued.process.kill('SIGINT')
    expectResult(await queued.result, 'cancelled', /is retrying \w+, whose attempt 1 of 6 failed/)
    expect(warningsOf(await queued.result)).toContain('queue behind the retries')
    expect((await scene.sync({ 'on-conflict': 'terminate' })).outputs).toMatchObject({
      result: 'succeeded',
      revision,
    })
  },
)

recorded('status says so when the hook that failed has been deleted', async (scene) => {
  await scene.deployApp([good()], { syncPolicy: RETRIES_SLOWLY })
  await scene.push(good('v2'), migration)
  await scene.sync({ 'retry-limit': 0 })
  await scene.cluster.delete(scene.ref('job', 'migrate'), { propagation: 'Background' })
  await scene.gone('job', 'migrate')
  const step = await scene.sync({ operation: 'status' })
  expectResult(step, 'failed', /PreSync hook Job \S+\/migrate: .*attempt 1 of 6 failed/)
  expect(rowOf(step, 'migrate')).toMatchObject({
    health: 'degraded',
    message: expect.stringContaining('it has since been deleted, and its log with it'),
  })
})

recorded(
  'last-good skips what has failed, previous warns of it, and a healthy run clears its name',
  async (scene) => {
    const first = await scene.deployApp([good()])
    const needsSecret = deployment('web', 'lab/ready:v2', {
      container: { envFrom: [{ secretRef: { name: 'db' } }] },
    })
    const second = await scene.push(needsSecret)
    expectResult(await scene.sync(SOON), 'failed')
    await scene.push(broken('v3'))
    expectCrashDiagnosis(await scene.sync(SOON))
    expect((await historyOf(scene)).map(({ failedAt }) => Boolean(failedAt))).toEqual([false, true, true])

    const previous = await scene.sync({ operation: 'rollback', 'dry-run': true })
    expect(warningsOf(previous)).toContain(`goes to ${second.slice(0, 7)}, which failed at`)
    const step = await scene.sync({ operation: 'rollback', 'rollback-to': 'last-good' })
    expect([step.outputs.result, step.outputs.revision]).toEqual(['succeeded', first])
    expectResult(
      await scene.sync({ operation: 'rollback', 'rollback-to': 'Last-Good' }),
      'succeeded',
      /already rolled back/,
    )

    await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' } })
    expectResult(await scene.sync({ operation: 'rollback', 'rollback-to': 'id:1' }), 'succeeded')
    expect((await historyOf(scene)).filter(({ failedAt }) => failedAt).map(({ id }) => id)).toEqual([2])
  },
)

recorded(
  'a suspension tells who and when, and resume warns of the failed revision that it brings back',
  async (scene) => {
    const automated = { prune: true }
    await scene.deployApp([good()], { syncPolicy: { automated } })
    const revision = await scene.push(broken())
    expectCrashDiagnosis(await scene.sync(SOON))
    const env = (await scene.github()).env('push', revision)
    expectResult(await scene.sync({ operation: 'suspend' }, { env }), 'succeeded')

    for (const operation of ['rollback', 'status']) {
      const step = await scene.sync({ operation })
      expectResult(step, 'succeeded')
      expect(step.summary).toMatch(/is suspended by `deploy-bot`, since `\d{4}-\d\d-\d\dT[\d:]{8}Z`/)
      expect(step.log).toContain('is suspended by deploy-bot, since ')
    }
    const resumed = await scene.sync({ operation: 'resume' })
    expect(warningsOf(resumed)).toContain(
      `auto-sync will deploy ${revision.slice(0, 7)} again, which failed at`,
    )
    expect([resumed.report.targets[0].suspension, (await scene.get('app')).spec.syncPolicy]).toEqual([
      undefined,
      { automated },
    ])
    expectCrashDiagnosis(await scene.sync({ operation: 'wait', ...SOON }))
    expect((await historyOf(scene)).map(({ rollbackTo }) => rollbackTo)).toEqual([
      undefined,
      undefined,
      0,
      undefined,
    ])

    for (const operation of ['suspend', 'rollback'])
      expectResult(await scene.sync({ operation }), 'succeeded')
    await scene.push(good('v3'))
    expect(warningsOf(await scene.sync({ operation: 'resume' }))).toBe('')
  },
)
