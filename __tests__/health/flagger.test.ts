import { expect, test } from '@jest/globals'
import { flaggerView } from '../../src/health/canary/flagger.js'
import { compareCopy, copiedConfigs, differenceFrom } from '../../src/health/canary/primary.js'

const ROLLED_OUT = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 }
const workload = (name, container, metadata = {}, pod = {}, status = ROLLED_OUT) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, namespace: 'shop' },
  spec: { template: { metadata, spec: { containers: [{ image: 'web:2', ...container }], ...pod } } },
  status,
})
const from = (name) => ({ envFrom: [{ secretRef: { name } }] })
const host = (value) => ({ env: [{ name: 'DB', value }] })
const noting = (annotations) => [{}, { annotations }]
const RESTARTED = 'kubectl.kubernetes.io/restartedAt'

test.each([
  ['its label', [{}, { labels: { app: 'web' } }], [{}, { labels: { app: 'web-primary' } }], undefined],
  ['a copied Secret', [from('login')], [from('login-primary')], undefined],
  ['an untracked Secret', [from('login')], [from('login')], undefined],
  ["Flagger's id", [{}], noting({ 'flagger-id': 'x' }), undefined],
  ["Flux's labels", [{}, { labels: { 'helm.toolkit.fluxcd.io/name': 'x' } }], [{}], undefined],
  [
    'a DaemonSet at rest',
    [{}, {}, { nodeSelector: { 'flagger.app/scale-to-zero': 'true' } }],
    [{}],
    undefined,
  ],
  ['a restart of the primary', [{}], noting({ [RESTARTED]: '1' }), undefined],
  ['a restart of the workload', noting({ [RESTARTED]: '2' }), noting({ [RESTARTED]: '1' }), /restartedAt/],
  ['another image', [{}], [{ image: 'web:1' }], /image/],
  ['another Secret', [from('login')], [from('old-primary')], /secretRef/],
  ['a value that only looks like a copy', [host('db')], [host('db-primary')], /env/],
  ['an annotation that was removed', [{}], noting({ scrape: 'true' }), /scrape/],
])('a primary that differs by %s', (_, wanted, copied, expected) => {
  const difference = differenceFrom(workload('web', ...wanted), workload('web-primary', ...copied))
  expect(difference).toEqual(expected && expect.stringMatching(expected))
})

test('only what the primary reads through a copy is compared', () => {
  const volumes = (a, b) => ({ volumes: [{ configMap: { name: a } }, { secret: { secretName: b } }] })
  const refs = copiedConfigs(
    workload('web', from('login'), {}, volumes('settings', 'tls')),
    workload('web-primary', from('login-primary'), {}, volumes('settings-primary', 'tls')),
  )
  expect(refs.map(({ kind, name }) => `${kind}/${name}`)).toEqual(['Secret/login', 'ConfigMap/settings'])
})

const secret = (data, time) => ({
  kind: 'Secret',
  metadata: { managedFields: [{ manager: 'any', time }] },
  data,
})

test.each([
  ['equal values', secret({ a: '1' }), secret({ a: '1' }), 'same'],
  ['other values', secret({ a: '2' }, '1'), secret({ a: '1' }, '2'), 'differs'],
  ['no values, and a younger copy', secret(undefined, '1'), secret(undefined, '2'), 'same'],
  ['no values, and a copy of the same second', secret(undefined, '1'), secret(undefined, '1'), 'hidden'],
  ['no values, and no times', secret(), secret(), 'hidden'],
  ['no original', undefined, secret({ a: '1' }), 'hidden'],
])('a Secret with %s', (_, original, copy, expected) => expect(compareCopy(original, copy)).toBe(expected))

const AT = '2026-01-01T12:00:00Z'
const warning = (message, more = {}) => ({ message, lastTimestamp: AT, ...more })
const HALTS = [
  warning('Halt web.shop advancement of-an-earlier-revision 1.00 < 95'),
  warning('Halt web.shop advancement success-rate 41.00 < 95'),
  warning('(combined from similar events): Halt web.shop advancement success-rate 42.00 < 95', { count: 2 }),
  warning('Rolling back web.shop failed checks threshold reached 3'),
  warning('Canary failed! Scaling down web.shop'),
]
const OLD = { primary: workload('web-primary', { image: 'web:1' }) }
const HIDDEN = { configs: { differing: [], hidden: [{ kind: 'Secret', namespace: 'shop', name: 'login' }] } }
const ANALYSED = { phasesBefore: ['Progressing'] }
const STILL = { isStill: true }

test.each([
  ['has it', 'Succeeded', {}, /^healthy/],
  ['has it again after a revert', 'Failed', { phasesBefore: ['Failed'] }, /^healthy/],
  [
    'has it, with no pod up',
    'Succeeded',
    { primary: workload('web-primary', {}, {}, {}, {}) },
    /^progressing/,
  ],
  ['has it, before the traffic has moved', 'Promoting', {}, /^progressing.*is promoting it/],
  ['has it, while the copies may be ahead of it', 'Progressing', {}, /^progressing/],
  ['is not there', 'Initializing', { primary: undefined }, /^progressing.*initializing/],
  [
    'is old, beside an earlier success',
    'Succeeded',
    { ...OLD, ...STILL },
    /^progressing.*no analysis.*image/,
  ],
  ['is old, beside an earlier promotion', 'Finalising', OLD, /^progressing.*an earlier revision/],
  ['is old, beside an earlier failure', 'Failed', { ...OLD, warnings: HALTS }, /^progressing/],
  ['is old, beside an earlier gate', 'WaitingPromotion', OLD, /^progressing/],
  ['is old, and suspended', 'Succeeded', { ...OLD, suspend: true }, /^suspended.*spec.suspend/],
  ['is old, at a gate that may have opened', 'Waiting', OLD, /^progressing/],
  ['is old, at a gate', 'Waiting', { ...OLD, ...STILL }, /^suspended.*confirm-rollout webhook "lead"/],
  [
    'has an old copy',
    'Succeeded',
    { configs: { differing: [{ kind: 'ConfigMap', name: 'settings' }], hidden: [] } },
    /^progressing.*ConfigMap settings/,
  ],
  [
    'is old, after failed checks',
    'Failed',
    { ...OLD, ...ANALYSED, warnings: HALTS },
    /^certain.*failed: success-rate 41.00 < 95; success-rate 42.00 < 95$/,
  ],
  [
    'is old, after a deadline',
    'Failed',
    { ...OLD, ...ANALYSED, warnings: [HALTS[0], warning('canary deployment not ready'), HALTS[4]] },
    /^certain.*failed: canary deployment not ready$/,
  ],
  [
    'is old, with only the events of an earlier failure',
    'Failed',
    { ...OLD, ...ANALYSED, warnings: HALTS.map((it) => ({ ...it, lastTimestamp: '2026-01-01T11:30:00Z' })) },
    /^certain.*do not say why/,
  ],
  ['may have an old Secret', 'Succeeded', HIDDEN, /^progressing.*Secret shop\/login/],
  [
    'may have an old Secret, and Flagger sees no change',
    'Succeeded',
    { ...HIDDEN, ...STILL },
    /^healthy, warning/,
  ],
  ['has a Secret that was analysed', 'Succeeded', { ...HIDDEN, ...ANALYSED }, /^healthy: promoted/],
  ['lacks a Secret that has failed', 'Failed', { ...HIDDEN, ...ANALYSED }, /^certain/],
  ['may lack a Secret that has failed', 'Failed', { ...HIDDEN, ...STILL }, /^healthy, unknown/],
])('a primary that %s (%s)', (_, phase, { suspend, ...seen }, expected) => {
  const analysis = { iterations: 5, threshold: 3, webhooks: [{ name: 'lead', type: 'confirm-rollout' }] }
  const { health, blindSpot } = flaggerView({
    canary: {
      metadata: { name: 'web' },
      spec: { suspend, analysis },
      status: { phase, conditions: [{ lastUpdateTime: AT }] },
    },
    workload: workload('web', {}),
    primary: workload('web-primary', {}),
    configs: { differing: [], hidden: [] },
    warnings: [],
    phasesBefore: [],
    isStill: false,
    ...seen,
  })
  const words = [health.certain ? 'certain' : health.status, blindSpot?.weight].filter(Boolean).join(', ')
  expect(`${words}: ${health.message}`).toMatch(expected)
})
