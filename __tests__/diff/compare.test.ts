import { describe, expect, test } from '@jest/globals'
import fc from 'fast-check'
import { application, configMap, deployment, job, kustomization, workload } from '../../lab/fixtures.js'
import { patchBetween, patched } from '../../src/base/merge-patch.js'
import { compare } from '../../src/diff/compare.js'
import { dryRunFrom } from '../../src/diff/dry-run.js'
import { manifestSetOf } from '../../src/diff/manifest-set.js'
import { withoutMadeUp } from '../../src/diff/noise.js'
import { withoutFalseChanges } from '../../src/diff/real-changes.js'
import { applicationRules } from '../../src/drivers/argo/diff/rules.js'
import { fluxRules } from '../../src/drivers/flux/diff/rules.js'
import { keyOf, refOf } from '../../src/model/objects.js'
import { pathOfJq, withoutFields } from '../../src/model/paths.js'
import { isSameRepository } from '../../src/model/revisions.js'

const setOf = (objects) => manifestSetOf(objects, 'shop', async () => undefined)
const argo = (spec = {}, more = {}) =>
  applicationRules(application('shop', '', 'shop', spec), {
    isDeleted: false,
    prunes: true,
    settings: { ignoreDifferences: [] },
    ...more,
  })

/** `live` and `trial` stand for what the cluster answers. */
async function rowsFor({
  before = [],
  after = [],
  live = before,
  state = 'synced',
  rules = argo(),
  trial = undefined,
  trialAnew = undefined,
}) {
  const [old, now, inCluster] = await Promise.all(
    [before, after, live === 'unreadable' ? [] : live].map(setOf),
  )
  const listed = new Map([...old].map(([key, object]) => [key, { ref: refOf(object), state }]))
  const destination = {
    read: async (ref) => (live === 'unreadable' ? live : inCluster.get(keyOf(ref))),
    dryRun: async (attempt) =>
      (attempt.live ? trial : (trialAnew ?? trial)) ?? { is: 'unchecked', why: 'no rights' },
  }
  return compare({ before: old, after: now, listed, rules, destination })
}

const changedLines = ({ diff }) =>
  diff
    .split('\n')
    .filter((line) => /^[-+]/.test(line))
    .map((line) => line.replace(/\s+/, ' '))
const web = (options = {}, image = 'shop:1') => deployment('web', image, options)

describe('rows', () => {
  test('only the lines that matter are shown beside an ignored field', async () => {
    const ignoreDifferences = [{ group: 'apps', kind: 'Deployment', jsonPointers: ['/spec/replicas'] }]
    const [row] = await rowsFor({
      before: [web()],
      after: [web({ replicas: 3 }, 'shop:2')],
      rules: argo({ ignoreDifferences, syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] } }),
    })
    expect(changedLines(row)).toEqual(['- - image: shop:1', '+ - image: shop:2'])
    expect(row).toMatchObject({ imageChanges: [{ from: 'shop:1', to: 'shop:2' }], unchecked: 'no rights' })
  })

  const marked = (options) => ({ 'argocd.argoproj.io/sync-options': options })
  const withOptions = (...syncOptions) => argo({ syncPolicy: { syncOptions } })
  const HUGE = { text: 'x'.repeat(300_000) }
  test.each([
    ['300 KB under client-side apply', [], HUGE, undefined, 'failed'],
    ['300 KB under server-side apply', ['ServerSideApply=true'], HUGE, undefined, 'configured'],
    ['50 KB that Go escapes to 300', [], { text: '<'.repeat(50_000) }, undefined, 'failed'],
    ['Force under server-side apply', ['ServerSideApply=true'], { a: '2' }, 'Force=true', 'failed'],
    [
      "Force and Replace among the Application's options",
      ['Force=true', 'Replace=true'],
      { a: '2' },
      undefined,
      'configured',
    ],
    ['Force and Replace on the object', [], { a: '2' }, 'Force=true,Replace=true', 'replaced'],
  ])('a sync of %s', async (_, options, data, mark, action) => {
    const after = [configMap('a', data, mark && marked(mark))]
    const rules = withOptions(...options)
    expect(await rowsFor({ before: [configMap('a', { a: '1' })], after, rules })).toMatchObject([{ action }])
  })

  test.each([
    [['Replace=true'], 'Update', { a: '1' }, 'unknown'],
    [['Replace=true'], 'Update', { a: '2' }, 'configured'],
    [['ServerSideApply=true'], 'Update', { a: '2' }, 'unknown'],
    [['ServerSideApply=true'], 'Apply', { a: '1' }, 'configured'],
  ])(
    'under %j, a key leaves an object that an %s wrote, beside %j: %s',
    async (options, operation, data, action) => {
      const before = configMap('a', { a: '1', b: '1' })
      const live = {
        ...before,
        metadata: { name: 'a', managedFields: [{ manager: 'argocd-controller', operation }] },
      }
      const rules = withOptions(...options)
      expect(
        await rowsFor({ before: [before], after: [configMap('a', data)], live: [live], rules }),
      ).toMatchObject([{ action }])
    },
  )

  test.each([
    [{ a: '2' }, ['configured', 'failed']],
    [{}, ['unknown', 'unchanged']],
  ])('Replace=true fails on a Job only if the change to %j starts a sync', async (data, actions) => {
    const [settings, run] = [configMap('a', { a: '1' }), job('run', 'run:1')]
    const managedFields = [{ manager: 'argocd-controller', operation: 'Update' }]
    const live = [
      { ...settings, metadata: { name: 'a', managedFields } },
      job('run', 'run:1', { spec: { selector: { matchLabels: { uid: '1' } } } }),
    ]
    const rules = withOptions('Replace=true')
    const rows = await rowsFor({ before: [settings, run], after: [configMap('a', data), run], live, rules })
    expect(rows.map(({ action }) => action)).toEqual(actions)
  })

  test.each([
    ["Prune=false among an Application's options", withOptions('Prune=false'), {}],
    [
      "Flux's ssa: Ignore",
      fluxRules(kustomization('a', 'b'), false),
      { 'kustomize.toolkit.fluxcd.io/ssa': 'Ignore' },
    ],
  ])('a claim that only %s keeps may be lost', async (_, rules, annotations) => {
    const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data', annotations } }
    expect(await rowsFor({ before: [claim], rules })).toMatchObject([
      {
        action: 'unknown',
        message: expect.stringMatching(/^it may be deleted/),
        losesData: expect.any(String),
      },
    ])
  })

  test('a field of an ignored manager is no change', async () => {
    const live = web({ replicas: 7 })
    live.metadata.managedFields = [{ manager: 'scaler', fieldsV1: { 'f:spec': { 'f:replicas': {} } } }]
    const rules = argo({ ignoreDifferences: [{ group: '*', kind: '*', managedFieldsManagers: ['scaler'] }] })
    expect(
      await rowsFor({ before: [web()], after: [web({ replicas: 3 })], live: [live], rules }),
    ).toMatchObject([{ action: 'unchanged' }])
  })

  test('a default that is left off is no change if the dry run keeps it, and a change if it does not', async () => {
    const before = [web({ container: { imagePullPolicy: 'IfNotPresent' } })]
    const after = (outcome) => rowsFor({ before, after: [web()], trial: { is: 'accepted', outcome } })
    expect(await after(before[0])).toMatchObject([{ action: 'unchanged' }])
    expect(await after(web())).toMatchObject([{ action: 'configured' }])
  })

  test.each([
    [
      { container: { imagePullPolicy: 'IfNotPresent' }, spec: { strategy: { type: 'RollingUpdate' } } },
      'unchanged',
    ],
    [{ container: { imagePullPolicy: 'Always' } }, 'configured'],
    [{ pod: { nodeSelector: { protocol: 'TCP' } } }, 'configured'],
  ])('without a dry run, leaving off %j is %s', async (options, action) => {
    expect(await rowsFor({ before: [web(options)], after: [web()] })).toMatchObject([{ action }])
  })

  test('drift is shown from what is live, without what others have added', async () => {
    const live = web({ replicas: 9, spec: { revisionHistoryLimit: 10 } })
    live.spec.template.spec.containers.unshift({ name: 'injected', image: 'proxy' })
    const [row] = await rowsFor({ before: [web()], after: [web()], live: [live], state: 'drifted' })
    expect(changedLines(row)).toEqual(['- replicas: 9', '+ replicas: 1'])
  })

  test('drift that cannot be read is not called unchanged', async () => {
    expect(
      await rowsFor({ before: [web()], after: [web()], live: 'unreadable', state: 'drifted' }),
    ).toMatchObject([{ action: 'unknown' }])
  })

  test('stringData and data of the same value are the same', async () => {
    const secret = (fields) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, ...fields })
    const rows = await rowsFor({
      before: [secret({ stringData: { a: 'b' } })],
      after: [secret({ data: { a: 'Yg==' } })],
    })
    expect(rows).toMatchObject([{ action: 'unchanged' }])
  })

  test('a replacement that takes claims along loses data', async () => {
    const spec = {
      volumeClaimTemplates: [{}],
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    }
    const db = (serviceName) => [workload('StatefulSet', 'db', 'db:1', { spec: { ...spec, serviceName } })]
    const trial = { is: 'refused', why: '', immutableFields: 'spec' }
    const under = (force) =>
      rowsFor({
        before: db('a'),
        after: db('b'),
        trial,
        rules: fluxRules(kustomization('a', 'b', { force }), false),
      })
    expect(await under(true)).toMatchObject([
      { action: 'replaced', losesData: 'its claims and their volumes' },
    ])
    expect(await under(false)).toMatchObject([{ action: 'failed' }])
  })

  test.each([
    [{ is: 'accepted' }, 'replaced'],
    [{ is: 'refused', why: '' }, 'failed'],
  ])('under force, an invalid update whose creation is %j is %s', async (trialAnew, action) => {
    const trial = { is: 'refused', why: '', isInvalid: true }
    const rules = fluxRules(kustomization('a', 'b', { force: true }), false)
    const rows = await rowsFor({ before: [web()], after: [web({ replicas: 2 })], trial, trialAnew, rules })
    expect(rows).toMatchObject([{ action }])
  })

  const flux = (spec, isDeleted = false) => fluxRules(kustomization('a', 'b', spec), isDeleted)
  test.each([
    [argo(), {}, undefined],
    [argo({}, { prunes: false }), {}, 'only a sync with "prune"'],
    [argo({ syncPolicy: { automated: {} } }, { prunes: false }), {}, 'auto-sync does not prune'],
    [argo({ syncPolicy: { automated: { prune: true } } }, { prunes: false }), {}, undefined],
    [argo(), { 'argocd.argoproj.io/sync-options': 'Validate=false, Prune=false' }, 'Prune=false'],
    [argo({}, { isDeleted: true }), {}, 'no resources-finalizer'],
    [flux({ prune: false }), {}, 'prune: false'],
    [flux({ prune: false, deletionPolicy: 'Delete' }, true), {}, undefined],
    [flux({ deletionPolicy: 'Orphan' }, true), {}, 'Orphan'],
    [fluxRules({ kind: 'HelmRelease', spec: {} }, false), { 'helm.sh/resource-policy': 'keep' }, 'keep'],
  ])('a removal is pruned, or says why not (%#)', async (rules, annotations, why) => {
    const expected = why ? { action: 'skipped', message: expect.stringContaining(why) } : { action: 'pruned' }
    expect(await rowsFor({ before: [configMap('a', {}, annotations)], rules })).toMatchObject([expected])
  })

  test.each([
    [{}, {}, 'unknown'],
    [{ decryption: { provider: 'sops' } }, {}, 'created'],
    [{}, { 'kustomize.toolkit.fluxcd.io/decrypt': 'disabled' }, 'created'],
  ])(
    'under a Kustomization with %j, an encrypted Secret marked %j is %s',
    async (spec, annotations, action) => {
      const secret = {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'db', annotations },
        sops: { mac: 'a' },
      }
      expect(await rowsFor({ after: [secret], rules: flux(spec) })).toMatchObject([{ action }])
    },
  )

  test.each([
    ['Argo CD', argo()],
    ['Flux', fluxRules({ kind: 'HelmRelease', spec: {} }, false)],
  ])('under %s, a claim that becomes a hook may be lost', async (_, rules) => {
    const claim = (annotations) => [
      { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data', annotations } },
    ]
    expect(
      await rowsFor({ before: claim(), after: claim({ 'helm.sh/hook': 'pre-install' }), rules }),
    ).toMatchObject([{ action: 'unknown', losesData: expect.any(String) }])
  })

  test.each([
    ['User "ci" cannot patch resource "deployments" in API group "apps"', 'unchecked'],
    ['namespaces "new" not found', 'unchecked'],
    ['admission webhook "policy" denied the request: no latest tags', 'refused'],
    ['persistentvolumeclaims "a" is forbidden: exceeded quota: storage', 'refused'],
  ])('"%s" is %s', (message, is) => expect(dryRunFrom(message).is).toBe(is))
})

test.each([
  // before, after, before again, after again, and whether that is a change
  ['aaa', 'bbb', 'ccc', 'ddd', false],
  ['fixed', 'bbb', 'fixed', 'ddd', true],
  ['aaa', 'fixed', 'ccc', 'fixed', true],
  ['12:00:00', '12:00:01', '12:00:01', '12:00:01', false],
  ['id: aaa\nmode: 1', 'id: bbb\nmode: 1', 'id: ccc\nmode: 1', 'id: ddd\nmode: 1', false],
  ['id: aaa\nmode: 1', 'id: bbb\nmode: 2', 'id: ccc\nmode: 1', 'id: ddd\nmode: 2', true],
  ['nats://a:4222/k3Xa', 'nats://b:4222/Pq7z', 'nats://a:4222/Zz01', 'nats://b:4222/m4Tb', true],
  ['nats://a:4222/k3Xa', 'nats://a:4222/Pq7z', 'nats://a:4222/Zz01', 'nats://a:4222/m4Tb', false],
  ['u:aaa@old', 'u:bbb@new', 'u:ccc@old', 'u:ddd@new', true],
  ['u:aaa@same', 'u:bbb@same', 'u:ccc@same', 'u:bdd@same', false],
])('made-up values: %j to %j', (...texts) => {
  const isChange = texts.pop()
  const [before, after, beforeAgain, afterAgain] = texts.map((value) => configMap('a', { value }))
  expect(withoutMadeUp(before, after, { before, after, beforeAgain, afterAgain }).data).toEqual(
    (isChange ? before : after).data,
  )
})

test.each([
  [
    '.a',
    {
      list: [
        { name: 'x', v: 1 },
        { name: 'y', v: 2 },
      ],
    },
  ],
  [
    '.a."b.c/d"',
    {
      a: {},
      list: [
        { name: 'x', v: 1 },
        { name: 'y', v: 2 },
      ],
    },
  ],
  ['.list[]?.v', { a: { 'b.c/d': 1 }, list: [{ name: 'x' }, { name: 'y' }] }],
  ['.list[] | select(.name == "y") | .v', { a: { 'b.c/d': 1 }, list: [{ name: 'x', v: 1 }, { name: 'y' }] }],
  ['.list[] | select(.name | startswith("y"))', undefined],
])('the jq path %s', (expression, rest) => {
  const read = pathOfJq(expression)
  const path = read?.isExact ? read.path : undefined
  expect(
    path &&
      withoutFields(
        {
          a: { 'b.c/d': 1 },
          list: [
            { name: 'x', v: 1 },
            { name: 'y', v: 2 },
          ],
        },
        [path],
      ),
  ).toEqual(rest)
})

test.each([
  ['git@github.com:Acme/Config.git', 'https://github.com/acme/config/', true],
  ['ssh://git@ssh.github.com:443/acme/config', 'https://github.com/acme/config', true],
  ['https://github.com/acme/config.git', 'acme/config', true],
  ['https://github.com/acme/config-2', 'acme/config', false],
  ['https://github.com/not-acme/config', 'acme/config', false],
  ['https://gitlab.com/acme/config', 'https://github.com/acme/config', false],
])('%s and %s are one repository: %s', (url, other, expected) =>
  expect(isSameRepository(url, other)).toBe(expected),
)

describe('for any two manifests', () => {
  const { manifest } = fc.letrec((tie) => ({
    manifest: fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('value'), { noNullPrototype: true }),
    named: fc.uniqueArray(
      fc.record({ name: fc.constantFrom('x', 'y', 'z'), v: tie('value') }, { noNullPrototype: true }),
      { selector: ({ name }) => name },
    ),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.nat(2),
      tie('manifest'),
      tie('named'),
      fc.array(fc.nat(2), { maxLength: 2 }),
    ),
  }))
  const forAny = (check) => fc.assert(fc.property(manifest, manifest, check), { seed: 18, numRuns: 500 })

  test('the patch between them leads from one to the other', () =>
    forAny((before, after) => void expect(patched(before, patchBetween(before, after))).toEqual(after)))

  test('a difference that nothing excuses is never overlooked', () =>
    forAny(
      (before, after) => void expect(withoutFalseChanges(before, after, [], () => false)).toEqual(before),
    ))
})

test('a last-applied annotation that is no JSON counts as none, so that no error quotes it', async () => {
  const live = configMap('settings', { a: '1' })
  live.metadata.annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"a": hunter2}' }
  const rows = await rowsFor({ after: [configMap('settings', { a: '2' })], live: [live] })
  expect(rows).toMatchObject([{ name: 'settings', action: 'configured' }])
})
