import { expect, test } from '@jest/globals'
import { healthKnown, workloadsHealthy } from '../../src/drivers/flux/gates/health.js'
import {
  dependenciesReady,
  passEnded,
  revisionApplied,
  sourcesReady,
} from '../../src/drivers/flux/gates/progress.js'
import { setApplied, supplierApplied } from '../../src/drivers/flux/gates/supplier.js'
import { Survey } from '../../src/health/survey.js'
import { keyOf, refOf } from '../../src/model/objects.js'
import {
  ANSWERED,
  ASKED,
  checking,
  condition,
  failedAt,
  flux,
  hr,
  ks,
  NEW,
  notReady,
  OLD,
  READY,
} from './objects.js'

/** Each check in a word or two. */
const outline = (checks) =>
  checks
    .map(({ is, patienceMs, result, ask, holdsOnlyGreen }) =>
      [is === 'failing' && patienceMs === 0 ? result : is, ask && 'asking', holdsOnlyGreen && 'aside']
        .filter(Boolean)
        .join(' '),
    )
    .join(', ')

const ASK = { name: 'ask', send: () => Promise.resolve() }
const artifact = (digest, revision = NEW) => ({ artifact: { revision, digest, url: 'http://store/a.tgz' } })
const seen = (object, more = {}) => ({ ref: refOf(object), object, inputs: [], isGenerated: false, ...more })
const git = (conditions = [READY], status = {}, spec = {}) =>
  flux('GitRepository', conditions, { ...artifact('1'), ...status }, spec)
const TEMPLATE = { chart: 'web', version: '1.x', sourceRef: { name: 'web' } }
const chart = (taken, spec = TEMPLATE) =>
  seen(flux('HelmChart', [READY], { observedSourceArtifactRevision: taken }, spec), {
    inputs: [git()],
    isGenerated: true,
  })
const including = (digest, more = { handshake: ASKED, again: ASK }) =>
  seen(git([READY], { ...ANSWERED, includedArtifacts: [{ digest }] }), { inputs: [git()], ...more })
const generator = (status) =>
  flux('ArtifactGenerator', [READY], status, {
    sources: [{ alias: 'git', kind: 'GitRepository', name: 'web' }],
  })
/** What `sha256sum` gives for `git=[digest=1,revision=<NEW>,url=http://store/a.tgz]`. */
const OBSERVED = 'sha256:1a967ad8a0cf767530510f1be74bea9554eba9f8ce3b0e45044d319daa6bbc99'
const external = (digest) =>
  seen(flux('ExternalArtifact', [READY], artifact(digest)), {
    inputs: [generator({ inventory: [{ name: 'web', digest: '2' }] })],
  })

test.each([
  ['is ready', [seen(git())], 'proved'],
  ['has yet to be asked', [seen(git(), { fetch: ASK })], 'pending asking'],
  ['has yet to answer', [seen(git(), { handshake: ASKED })], 'pending'],
  ['cannot fetch, beside an old artifact', [seen(git([notReady('GitOperationFailed')]))], 'failing'],
  ['is stalled', [seen(git([notReady('URLInvalid'), condition('Stalled', 'True')]))], 'failed'],
  ['is suspended', [seen(git([], {}, { suspend: true }))], ''],
  ['is an OCI HelmRepository', [seen(flux('HelmRepository', [], {}, { type: 'oci' }))], ''],
  ['holds up the next', [seen(git(), { fetch: ASK }), { ...chart(NEW), fetch: ASK }], 'pending asking'],
  ['has been packaged', [seen(git()), chart(NEW)], 'proved, proved'],
  ['was packaged from the commit before', [seen(git()), chart(OLD)], 'proved, pending'],
  ["is behind its release's template", [chart(NEW, { ...TEMPLATE, version: '0.x' })], 'pending'],
  [
    "has the old template's kind of source",
    [chart(NEW, { ...TEMPLATE, sourceRef: { name: 'web', kind: 'Bucket' } })],
    'pending',
  ],
  ["lacks its template's values files", [chart(NEW, { ...TEMPLATE, valuesFiles: ['old.yaml'] })], 'pending'],
  [
    'has built a chart that it has yet to store',
    [
      {
        ...chart(NEW),
        object: flux(
          'HelmChart',
          [{ ...READY, message: "pulled 'web' chart with version '1.1.0'" }],
          { observedSourceArtifactRevision: NEW, ...artifact('1', '1.0.0') },
          TEMPLATE,
        ),
      },
    ],
    'pending',
  ],
  ['has yet to be made', [{ ...chart(NEW), object: undefined }], 'pending'],
  ['holds what it includes', [including('1')], 'proved'],
  ['holds an old include', [including('0')], 'pending asking'],
  ['holds an old include, and is not asked', [including('0', {})], 'proved'],
  [
    'has generated from its sources',
    [seen(generator({ observedSourcesDigest: OBSERVED }), { inputs: [git()] })],
    'proved',
  ],
  [
    'has generated from older ones',
    [seen(generator({ observedSourcesDigest: 'sha256:0' }), { inputs: [git()] })],
    'pending',
  ],
  ["is its generator's output", [external('2')], 'proved'],
  ["is its generator's earlier output", [external('1')], 'pending'],
  ['is external, with no artifact', [seen(flux('ExternalArtifact', [READY]))], 'pending'],
])('a source that %s', (_, sources, checks) => {
  const target = hr([READY], {}, {}, { chart: { spec: TEMPLATE } })
  expect(outline(sourcesReady({ target, sources }))).toBe(checks)
})

const FROM_REPO = { sourceRef: { kind: 'GitRepository', name: 'repo' } }

test.each([
  ['is ready', ks([READY], {}, FROM_REPO), 'proved'],
  ['is behind on the same source', ks([READY], { lastAppliedRevision: OLD }, FROM_REPO), 'pending'],
  ['has a source of its own', ks([READY], { lastAppliedRevision: OLD }), 'proved'],
  ['has failed, perhaps before this run', ks(failedAt(NEW, 'BuildFailed'), {}, FROM_REPO), 'failing'],
])('a dependency that %s', (_, dependency, checks) => {
  const hold = { held: ks([], {}, FROM_REPO), dependencies: [dependency], revision: NEW }
  expect(outline(dependenciesReady(hold))).toBe(checks)
})

const finding = (kind, is, more = {}) => ({
  ref: { group: { Job: 'batch', Deployment: 'apps' }[kind] ?? 'x.io', kind, namespace: 'shop', name: 'web' },
  is,
  ...more,
})
const surveyOf = (...findings) => new Survey(new Map(findings.map((it) => [keyOf(it.ref), it])))
const INVENTORY = { inventory: { entries: [] } }
const PASS = {
  held: ks([READY], INVENTORY),
  first: ks([READY], INVENTORY),
  phase: { is: 'ready' },
  isApplied: true,
  survey: surveyOf(),
  dependencies: [],
  paused: [],
  nudge: ASK,
  isLocal: true,
  labelled: 'none',
}
const under = (is) => ({ phase: { is, why: 'it broke' }, isApplied: false })

test.each([
  ['has ended', {}, 'proved, proved'],
  ['is under way', under('working'), 'pending'],
  ['has applied, and checks health', { ...under('working'), isApplied: true }, 'proved, pending'],
  ['may heal', under('failing'), 'failing'],
  ['has failed', under('failed'), 'failed'],
  ['began before its settings changed', { missed: 'ConfigMap shop/values' }, 'pending'],
  ['waits for a dependency', { ...under('held'), dependencies: [ks(checking(NEW))] }, 'pending'],
  ['waits for one that is ready', { ...under('held'), dependencies: [ks([READY])] }, 'pending asking'],
  [
    'has passed over a workload',
    { paused: [{ ...finding('Deployment'), mark: 'ssa: Ignore' }] },
    'blocked, proved',
  ],
])('a pass that %s', (_, more, checks) => {
  expect(outline([revisionApplied, passEnded].flatMap((gate) => gate({ ...PASS, ...more })))).toBe(checks)
})

test('a failed pass names the workload whose pods tell why', () => {
  const survey = surveyOf(finding('Deployment', 'failing', { message: 'it crashes', diagnosis: [{}] }))
  expect(passEnded({ ...PASS, ...under('failed'), survey })).toMatchObject([
    { about: 'Deployment shop/web', why: 'it crashes. Kustomization shop/web: it broke' },
  ])
})

test.each([
  ['a crash counts while Helm waits', finding('Deployment', 'failing'), false, 'failing'],
  ['a failed Job is left to Helm', finding('Job', 'failed', { certain: true }), false, ''],
  ['a failed Job counts once applied', finding('Job', 'failed', { certain: true }), true, 'failed'],
])('%s', (_, found, isApplied, checks) => {
  expect(outline(workloadsHealthy({ ...PASS, isApplied, survey: surveyOf(found) }))).toBe(checks)
})

const UNREADABLE = { survey: surveyOf(finding('Deployment', 'unreadable')) }
const checked = (spec) => ({ ...UNREADABLE, held: ks([READY], INVENTORY, spec) })
const naming = (name, more = {}) => ({ healthChecks: [{ kind: 'Deployment', name }], ...more })
const released = (version, spec = {}, release = {}) => ({
  first: hr([READY]),
  held: hr([READY], { version, ...release }, {}, spec),
  labelled: 'unreadable',
})

test.each([
  ['all can be read', {}, 'proved'],
  ['nothing has looked', UNREADABLE, 'unprovable'],
  ['Flux waits for all', checked({ wait: true }), 'proved'],
  ['Flux checks that workload', checked(naming('web')), 'proved'],
  ['Flux checks another', checked(naming('db')), 'unprovable'],
  ['a Job is gone, unseen', { survey: surveyOf(finding('Job', 'fine', { isGone: true })) }, 'unprovable'],
  ['Helm has waited in this run', released(3), 'proved'],
  ['Helm has not acted in this run', released(2), 'unprovable'],
  ['Helm was told not to wait', released(3, { upgrade: { disableWait: true } }), 'unprovable'],
  [
    'it installed again, without waiting',
    released(3, { install: { disableWait: true } }, { action: 'install' }),
    'unprovable',
  ],
  ['a release without an inventory is elsewhere', { ...released(2), isLocal: false }, 'unprovable'],
])('health when %s', (_, more, checks) => {
  expect(outline(healthKnown({ ...PASS, ...more }))).toBe(checks)
})

const SUPPLIER = {
  revision: NEW,
  source: { label: 'repo', phase: { is: 'ready' } },
  dependencies: [],
  isTarget: false,
  nudge: ASK,
}
const BEHIND = { lastAppliedRevision: OLD }

test.each([
  ['has applied', { held: ks([READY]) }, 'proved'],
  ['is behind', { held: ks([READY], BEHIND) }, 'pending'],
  ['has applied, and checks health', { held: ks(checking(NEW), BEHIND) }, 'proved'],
  ['checks the revision before', { held: ks(checking(OLD), BEHIND) }, 'pending'],
  ['has applied, and is unhealthy', { held: ks(failedAt(NEW, 'HealthCheckFailed'), BEHIND) }, 'proved'],
  ['cannot build', { held: ks(failedAt(NEW, 'BuildFailed'), BEHIND) }, 'failed'],
  ['fails at what it once applied', { held: ks(failedAt(NEW, 'BuildFailed')) }, 'proved'],
  [
    'does so with variables, which may be new',
    {
      held: ks(failedAt(NEW, 'BuildFailed'), {}, { postBuild: { substituteFrom: [{ name: 'variables' }] } }),
    },
    'failed',
  ],
  [
    'cannot build, and is the target',
    { held: ks(failedAt(NEW, 'BuildFailed'), BEHIND), isTarget: true },
    'pending aside',
  ],
  ['has yet to answer', { held: ks([READY]), handshake: ASKED }, 'pending'],
  ['has missed a setting', { held: ks([READY]), missed: 'ConfigMap shop/values' }, 'pending'],
  [
    'cannot fetch',
    { held: ks([READY]), source: { label: 'repo', phase: { is: 'failing', why: '' } } },
    'failing',
  ],
  ['waits for nothing', { held: ks([notReady('DependencyNotReady')], BEHIND) }, 'pending asking'],
  [
    'waits for what is broken',
    { held: ks([notReady('DependencyNotReady')], BEHIND), dependencies: [ks([notReady('BuildFailed')])] },
    'failing',
  ],
])('a supplier that %s', (_, more, checks) => {
  expect(outline(supplierApplied({ ...SUPPLIER, ...more }))).toBe(checks)
})

test.each([
  [{ is: 'ready' }, 'proved'],
  [{ is: 'working', why: 'Reconciliation in progress' }, 'pending'],
  [{ is: 'failing', why: "timeout waiting for: [HelmRelease/shop/web status: 'InProgress']" }, 'proved'],
  [{ is: 'failing', why: 'dry-run failed' }, 'failing'],
  [{ is: 'failed', why: 'build failed' }, 'failed'],
])('a ResourceSet that supplies the target, in the phase %j', (phase, checks) => {
  expect(outline(setApplied(phase))).toBe(checks)
})
