import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { readdirSync } from 'node:fs'
import { replay } from '../support/replay.js'

const CRASH = /Deployment \S+\/web: container "api" exits with code 1/

const EXPECTED = {
  'argo-first-sync': ['succeeded'],
  'argo-auto-sync': ['succeeded'],
  'argo-fix': ['succeeded'],
  'argo-retry': ['succeeded'],
  'argo-applications-only': ['succeeded'],
  'argo-broken-manual': ['failed', CRASH],
  'argo-broken-auto': ['failed', CRASH],
  'argo-presync-hook': ['failed', /PreSync hook Job \S+: container "api" exits/],
  'argo-postsync-hook': ['failed', /PostSync hook Job \S+: container "api" exits/],
  'flux-good-commit': ['succeeded'],
  'flux-oci': ['succeeded'],
  'flux-bucket': ['succeeded'],
  'flux-image-policy': ['succeeded', /is ready at 1\.1\.0/],
  'flux-image-update': ['succeeded', /is ready at [0-9a-f]{7}/],
  'flux-fix': ['succeeded'],
  'flux-queued-fix': ['succeeded', /healthy/, /queued behind an earlier revision/],
  'flux-slow-dependency': ['succeeded', /healthy/, /waiting for its dependency Kustomization \S+\/base/],
  'flux-other-client-good': ['succeeded'],
  'flux-chart-version': ['succeeded', /healthy at 1\.1\.0/],
  'flux-changed-values': ['succeeded'],
  'flux-reset': ['succeeded'],
  'flux-force': ['succeeded'],
  'flux-unreadable-applied': ['succeeded', /is applied/],
  'flux-unreadable': ['unknown', /nothing proves that its workloads are healthy/],
  'flux-absent-commit': ['unknown', /nothing proves that this contains abababa/],
  'flux-broken': ['failed', CRASH],
  'flux-broken-wait': ['failed', CRASH],
  'flux-broken-chart': ['failed', CRASH],
  'flux-broken-chart-wait': ['failed', CRASH],
  'flux-broken-spec': ['failed', CRASH],
  'flux-broken-variable': ['failed', CRASH],
  'flux-broken-child': ['failed', CRASH],
  'flux-other-client-broken': ['failed', CRASH],
  'flux-health-check': ['failed', /HealthCheckFailed/],
  'flux-build-error': ['failed', /BuildFailed/],
  'flux-missing-path': ['failed', /path not found/],
  'flux-source-fails': ['failed', /GitRepository \S+: GitOperationFailed/],
  'flux-chart-render': ['failed', /set the host/],
  'flux-helm-rollback': ['failed', /rollback/i],
  'flux-exhausted': ['failed', /"reset: true"/],
  'flux-skipped-workload': ['blocked', /Flux does not apply it/],
  'flux-suspended-target': ['blocked', /apps is suspended/],
  'flux-suspended-source': ['blocked', /repo is suspended/],
  'flux-suspended-dependency': ['blocked', /base is suspended/],
}

test('every recording has an expected verdict', () => {
  const recorded = readdirSync(new URL('../recordings', import.meta.url)).map((file) =>
    file.replace('.jsonl', ''),
  )
  expect(recorded.sort()).toEqual(Object.keys(EXPECTED).sort())
})

test.each(Object.entries(EXPECTED))(
  '%s replays to its verdict',
  async (name, [result, message = /is healthy at/, logged = /Targets/]) => {
    const { report, log, inputs } = await replay(name)
    expect([report.result, report.message, log]).toEqual([
      result,
      expect.stringMatching(message),
      expect.stringMatching(logged),
    ])
    const [target] = report.targets
    if (result === 'succeeded' && inputs.revision) expect(target.revision).toBe(inputs.revision)
    if (message === CRASH) expect(JSON.stringify(target)).toContain('FATAL: DATABASE_URL is not set')
  },
)

test('the rows of a Flux commit say what it did, and an RBAC name keeps its colons', async () => {
  const { report } = await replay('flux-good-commit')
  const actions = report.targets[0].resources.map(
    ({ name, action }) => `${name.replace(/:s\w+:/, ':…:')} ${action}`,
  )
  expect(actions.sort()).toEqual([
    'new created',
    'old pruned',
    'same unchanged',
    'system:…:reader unchanged',
    'web configured',
  ])
})

test('no lag between the watches changes a verdict', async () => {
  const lags = fc.func(fc.constantFrom(0, 5, 50, 500, 5_000))
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...Object.keys(EXPECTED)), lags, async (name, lagOf) => {
      const { report } = await replay(name, lagOf)
      expect(report.result).toBe(EXPECTED[name][0])
      expect(report.message).not.toContain('The recording has no')
    }),
    { seed: 1, numRuns: 200 },
  )
})
