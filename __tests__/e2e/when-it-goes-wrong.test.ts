import { expect } from '@jest/globals'
import { deployment, hook } from '../../lab/fixtures.js'
import {
  AT_ONCE,
  expectCrashDiagnosis,
  expectLogged,
  expectResult,
  SOON,
  throughBothWays,
  warningsOf,
} from './support/scenario.js'

const good = (tag = 'v1') => deployment('web', `lab/ready:${tag}`)
const broken = (tag = 'v2') => deployment('web', `lab/crash:${tag}`)
const migration = hook('PreSync', 'migrate', 'lab/fail:v1', { env: { LOG: 'column "email" exists' } })
const RETRIES_SLOWLY = { automated: {}, retry: { limit: 5, backoff: { duration: '1h', maxDuration: '1h' } } }
const historyOf = async (run) => (await run({ operation: 'status', wait: 'none' })).report.targets[0].history

throughBothWays(
  "a failed attempt shows its cause at once, and a fix need not queue behind auto-sync's retries",
  async (scene, run, start) => {
    await scene.deployApp([good()], { syncPolicy: RETRIES_SLOWLY })
    await scene.push(good('v2'), migration)
    const patient = start(AT_ONCE)
    await patient.logged('column "email" exists')
    patient.process.kill('SIGINT')
    expectLogged(await patient.result, /attempt 1 of 6 failed: PreSync hook Job \S+\/migrate/)

    const cause = /PreSync hook Job \S+\/migrate: .*attempt 1 of 6 failed, and Argo CD goes on retrying/
    for (const inputs of [
      { operation: 'status' },
      { 'retry-limit': 0 },
      { operation: 'wait', 'retry-limit': 0 },
    ]) {
      const step = await run({ ...inputs, ...AT_ONCE })
      expectResult(step, 'failed', cause)
      expect([step.summary, warningsOf(step)]).toEqual([expect.stringContaining('column "email" exists'), ''])
    }

    const revision = await scene.push(good('v3'))
    const queued = start({})
    await queued.logged('"on-conflict: terminate" would end it')
    queued.process.kill('SIGINT')
    expectResult(await queued.result, 'cancelled', /is retrying \w+, whose attempt 1 of 6 failed/)
    expect(warningsOf(await queued.result)).toContain('queue behind the retries')
    expect((await run({ 'on-conflict': 'terminate' })).outputs).toMatchObject({
      result: 'succeeded',
      revision,
    })
  },
)

throughBothWays(
  'last-good skips what has failed, previous warns of it, and a healthy run clears its name',
  async (scene, run) => {
    const first = await scene.deployApp([good()])
    const needsSecret = deployment('web', 'lab/ready:v2', {
      container: { envFrom: [{ secretRef: { name: 'db' } }] },
    })
    const second = await scene.push(needsSecret)
    expectResult(await run(SOON), 'failed')
    await scene.push(broken('v3'))
    expectCrashDiagnosis(await run(SOON))
    expect((await historyOf(run)).map(({ failedAt }) => Boolean(failedAt))).toEqual([false, true, true])

    const previous = await run({ operation: 'rollback', 'dry-run': true })
    expect(warningsOf(previous)).toContain(`goes to ${second.slice(0, 7)}, which failed at`)
    const step = await run({ operation: 'rollback', 'rollback-to': 'last-good' })
    expect([step.outputs.result, step.outputs.revision]).toEqual(['succeeded', first])
    expectResult(
      await run({ operation: 'rollback', 'rollback-to': 'Last-Good' }),
      'failed',
      /no earlier, different deployment that has not failed.*id:1 \(\w+, failed\)/,
    )

    await scene.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' } })
    expectResult(await run({ operation: 'rollback', 'rollback-to': 'id:1' }), 'succeeded')
    expect((await historyOf(run)).filter(({ failedAt }) => failedAt).map(({ id }) => id)).toEqual([2])
  },
)

throughBothWays(
  'a suspension tells who and when, and resume warns of the failed revision that it brings back',
  async (scene, run) => {
    const automated = { prune: true }
    await scene.deployApp([good()], { syncPolicy: { automated } })
    const revision = await scene.push(broken())
    expectCrashDiagnosis(await run(SOON))
    const env = (await scene.github()).env('push', revision)
    expectResult(await run({ operation: 'suspend' }, { env }), 'succeeded')

    for (const operation of ['rollback', 'status']) {
      const step = await run({ operation })
      expectResult(step, 'succeeded')
      expect(step.summary).toMatch(/is suspended by `deploy-bot`, since `\d{4}-\d\d-\d\dT[\d:]{8}Z`/)
      expect(step.log).toContain('is suspended by deploy-bot, since ')
    }
    const resumed = await run({ operation: 'resume' })
    expect(warningsOf(resumed)).toContain(
      `auto-sync will deploy ${revision.slice(0, 7)} again, which failed at`,
    )
    expect([resumed.report.targets[0].suspension, (await scene.get('app')).spec.syncPolicy]).toEqual([
      undefined,
      { automated },
    ])
    expectCrashDiagnosis(await run({ operation: 'wait', ...SOON }))
    expect((await historyOf(run)).map(({ rollbackTo }) => rollbackTo)).toEqual([
      undefined,
      undefined,
      0,
      undefined,
    ])

    for (const operation of ['suspend', 'rollback']) expectResult(await run({ operation }), 'succeeded')
    await scene.push(good('v3'))
    expect(warningsOf(await run({ operation: 'resume' }))).toBe('')
  },
)
