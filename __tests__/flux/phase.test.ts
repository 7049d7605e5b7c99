import { expect, test } from '@jest/globals'
import { phaseOf } from '../../src/drivers/flux/phase.js'
import { blamedBy } from '../../src/drivers/flux/second-check.js'
import { knownFailure, suspensionOf } from '../../src/drivers/flux/suspension.js'
import {
  ANSWERED,
  ASKED,
  busy,
  checking,
  condition,
  failedAt,
  hr,
  ks,
  NEW,
  notReady,
  OLD,
  READY,
} from './objects.js'

test.each([
  ['Ready at the revision', ks([READY]), undefined, 'ready'],
  ['Ready beside the old revision', ks([READY], { lastAppliedRevision: OLD }), undefined, 'working'],
  ['Ready for the old spec', ks([{ ...READY, observedGeneration: 1 }]), undefined, 'working'],
  ['Ready ahead of its status', ks([READY], { observedGeneration: 1 }), undefined, 'working'],
  ['Ready before it has answered', ks([READY]), ASKED, 'working'],
  ["Ready for another's request", ks([READY], { lastHandledReconcileAt: 'theirs' }), ASKED, 'working'],
  ['Ready once it has answered', ks([READY], ANSWERED), ASKED, 'ready'],
  ['Ready in a further pass', ks([READY, condition('Reconciling', 'True')]), undefined, 'working'],
  ['checking health', ks(checking(NEW)), undefined, 'working'],
  ['held by a dependency', ks([notReady('DependencyNotReady')]), undefined, 'held'],
  ['unable to build', ks(failedAt(NEW, 'BuildFailed'), ANSWERED), ASKED, 'failed'],
  ['unable to build before it has answered', ks(failedAt(NEW, 'BuildFailed')), ASKED, 'working'],
  ['unable to build the old revision', ks(failedAt(OLD, 'BuildFailed')), undefined, 'working'],
  ['unhealthy since before this run', ks(failedAt(NEW, 'HealthCheckFailed')), ASKED, 'working'],
  [
    'found unhealthy meanwhile',
    ks(failedAt(NEW, 'HealthCheckFailed')),
    { ...ASKED, sawProgress: true },
    'failed',
  ],
  ['interrupted in its check', ks(failedAt(NEW, 'HealthCheckCanceled')), undefined, 'working'],
  ['without its artifact', ks(failedAt(NEW, 'ArtifactFailed')), undefined, 'failing'],
  ['without its path', ks(failedAt(NEW, 'ArtifactFailed', 'path not found')), undefined, 'failed'],
])('a Kustomization that is %s', (_, object, handshake, is) => {
  expect(phaseOf(object, { handshake, revision: NEW }).is).toBe(is)
})

const [DIGEST, OTHER] = ['c', 'd'].map((digit) => `sha256:${digit.repeat(64)}`)
const ATTEMPTED = { lastAttemptedRevisionDigest: DIGEST }
const UPGRADE = 'Helm upgrade failed for release shop/web with chart web@1.1.0: timeout'
const STALLED = condition('Stalled', 'True', 'RetriesExceeded', 'Failed to upgrade after 1 attempt(s)')
const broken = (conditions, status = {}, spec = {}) => hr(conditions, { status: 'failed' }, status, spec)
const retrying = (retries) =>
  broken([notReady('UpgradeFailed')], { upgradeFailures: 1 }, { upgrade: { remediation: { retries } } })

test.each([
  ['deployed', hr([READY]), '1.1.0', 'ready'],
  ['at the old chart', hr([READY]), '1.2.0', 'working'],
  ['at a chart with a v', hr([READY], { chartVersion: 'v1.1.0' }), '1.1.0', 'ready'],
  ['at a chart with build metadata', hr([READY], { chartVersion: '1.1.0+7' }), '1.1.0_7', 'ready'],
  ['at another build', hr([READY], { chartVersion: '1.1.0+7' }), '1.1.0+8', 'working'],
  ['Ready beside a failed release', broken([READY]), '1.1.0', 'working'],
  ['at the digest', hr([READY], { ociDigest: DIGEST }), `1.1.0@${DIGEST}`, 'ready'],
  [
    'at the digest under a plain tag',
    hr([READY], { ociDigest: `edge@${DIGEST}` }),
    `edge@${DIGEST}`,
    'ready',
  ],
  ['at another digest', hr([READY], { ociDigest: OTHER }, ATTEMPTED), `1.1.0@${DIGEST}`, 'working'],
  ['rolled back to the wanted chart', hr([READY], {}, ATTEMPTED), `1.1.0@${DIGEST}`, 'ready'],
  ['rolled back to another', hr([READY], { chartVersion: '1.0.0' }, ATTEMPTED), `1.1.0@${DIGEST}`, 'working'],
  ['rolled back, and not yet told', hr([READY], {}, ATTEMPTED), `1.1.0@${OTHER}`, 'working'],
  ['upgrading', hr(busy("Running 'upgrade' action")), '1.1.0', 'working'],
  ['retrying', retrying(3), '1.1.0', 'working'],
  ['retrying without end', retrying(-1), '1.1.0', 'failing'],
  ['stalled', broken([notReady('UpgradeFailed'), STALLED]), '1.1.0', 'failed'],
  ['stalled on the old chart', broken([notReady('UpgradeFailed'), STALLED]), '1.2.0', 'working'],
  ['unable to render', hr([notReady('UpgradeFailed', 'template: web/x')]), '1.1.0', 'failed'],
  ['stalled by an interruption', broken([notReady('HealthCheckCanceled'), STALLED]), '1.1.0', 'failed'],
  ['interrupted in its wait', hr([notReady('HealthCheckCanceled')]), '1.1.0', 'working'],
])('a HelmRelease that is %s', (_, object, revision, is) => {
  expect(phaseOf(object, { revision }).is).toBe(is)
})

test.each([
  [
    'UpgradeFailed',
    UPGRADE,
    /^Helm's upgrade of web@1.1.0 failed: timeout\. .* "hr\/shop\/web" with "reset: true"/,
  ],
  [
    'RollbackSucceeded',
    'Helm rollback to shop/web.v1 with chart web@1.0.0 succeeded',
    /failed, and Flux rolled back to web@1.0.0: timeout/,
  ],
  ['UninstallSucceeded', 'Helm uninstall succeeded', /failed, and Flux uninstalled it: timeout/],
  ['RollbackFailed', 'no room', /: timeout\. RollbackFailed: no room/],
])('a release that ends with %s says what failed, and what Flux did', (reason, message, why) => {
  const released = condition('Released', 'False', 'UpgradeFailed', UPGRADE)
  expect(phaseOf(broken([notReady(reason, message), released, STALLED]), {}).why).toMatch(why)
})

test.each([
  ["[HelmRelease/shop/web status: 'Failed']", ['web']],
  ["[HelmRelease/shop/web status: 'InProgress', Namespace/shop status: 'Terminating']", []],
  ["[HelmRelease/shop/web status: 'Failed', Job/elsewhere/seed status: 'Failed']", []],
  ['context deadline exceeded', []],
])('a health check that says %s blames %j', (message, names) => {
  const refs = [{ group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease', namespace: 'shop', name: 'web' }]
  const blamed = blamedBy(ks([notReady('HealthCheckFailed', message)]), refs)
  expect(blamed.map(({ name }) => name)).toEqual(names)
})

function suspended(ready, notes = {}, generation = 3) {
  const object = ks([ready], {}, { suspend: true })
  const annotations = Object.fromEntries(
    Object.entries(notes).map(([key, it]) => [`gitops-sync/suspended-${key}`, it]),
  )
  return { ...object, metadata: { ...object.metadata, generation, annotations } }
}

test.each([
  ['Flux called it failed', suspended(notReady('HealthCheckFailed')), NEW, 'Flux reported HealthCheckFailed'],
  [
    'a workload was failing',
    suspended(READY, { failing: '3 web' }),
    NEW,
    'web was failing when it was suspended',
  ],
  ['it was well', suspended(READY), NEW, undefined],
  ['it was only held', suspended(notReady('DependencyNotReady')), NEW, undefined],
  ['the source has moved on', suspended(notReady('BuildFailed')), OLD, undefined],
  ['the spec has changed', suspended(notReady('BuildFailed'), { failing: '3 web' }, 4), NEW, undefined],
])('what resume knows of a failure when %s', (_, object, revision, failure) => {
  expect(knownFailure(object, revision)).toBe(failure)
})

test.each([
  [
    { manager: 'gitops-sync', time: 'later' },
    { by: 'on-call', at: 'noon' },
  ],
  [
    { manager: 'flux', time: 'later' },
    { by: 'flux', at: 'later' },
  ],
  [{ manager: 'kustomize-controller', operation: 'Apply', time: 'later' }, { by: 'Git' }],
])('a suspension whose field belongs to %j', (owner, suspension) => {
  expect(suspensionOf(suspended(READY, { by: 'on-call', at: 'noon' }), owner)).toEqual(suspension)
})
