import { expect, test } from '@jest/globals'
import { judge } from '../../lab/diffs/judge.js'
import { configMap } from '../../lab/fixtures.js'
import { unmodelledIn } from '../../src/diff/modelled.js'
import { reachesNoFurther } from '../../src/drivers/argo/diff/expansion.js'
import { APPLICATION_ON_RUNNER } from '../../src/drivers/argo/diff/fields.js'
import { dryRunOf } from '../../src/drivers/argo/diff/server.js'
import { flat } from '../../src/drivers/argo/diff/templates.js'
import { winningParameters } from '../../src/model/helm-values.js'

test.each([
  [{ source: { helm: { valuesObject: { any: 'thing' } } } }, []],
  [{ source: { helm: { version: 'v3' }, directory: { jsonnet: {} } } }, []],
  [{ source: { helm: { version: 'v2' } } }, ['source.helm.version']],
  [{ sources: [{ path: 'a' }, { kustomize: { version: 'v4' } }] }, ['sources.kustomize.version']],
  [{ fromNextYear: { on: true } }, ['fromNextYear']],
])('of %j, the fields %j are not modelled', (spec, fields) =>
  expect(unmodelledIn(spec, APPLICATION_ON_RUNNER)).toEqual(fields),
)

const git = (repoURL, path = '*') => ({ git: { repoURL, directories: [{ path }] } })
const pulls = (api) => ({ pullRequest: { github: { api, tokenRef: { secretName: 'github' } } } })
test.each([
  ['other folders', [git('a')], [git('a', 'apps/*'), { list: { elements: [] } }], true],
  [
    'the same generator in a matrix',
    [pulls('a')],
    [{ matrix: { generators: [pulls('a'), { clusters: {} }] } }],
    true,
  ],
  ['another repository', [git('a')], [git('b')], false],
  ['another host for a token', [pulls('a')], [pulls('b')], false],
  ['a host that a template fills in', [pulls('{{host}}')], [pulls('{{host}}')], false],
  ['a new set', undefined, [pulls('a')], false],
])("whether Argo CD's server may generate with %s", (_, live, proposed, may) =>
  expect(reachesNoFurther({ spec: { generators: proposed } }, live && { spec: { generators: live } })).toBe(
    may,
  ),
)

test('a generator prints numbers as Go prints floats', () =>
  expect(flat({ a: 1234567, b: { c: 123456, d: 0.00001 } })).toEqual({
    a: '1.234567e+06',
    'b.c': '123456',
    'b.d': '1e-05',
  }))

const PROBE =
  'spec.template.spec.containers[0].readinessProbe.tcpSocket: Forbidden: may not specify more than 1 handler type'
const SELECTOR = 'spec.selector: Invalid value: {"matchLabels":{"a":"b"}}: field is immutable'
test.each([
  [PROBE, { is: 'unchecked' }],
  [`[${PROBE}, ${SELECTOR}]`, { is: 'refused', immutableFields: 'spec.selector' }],
  [
    `[${SELECTOR}, spec.replicas: Invalid value: -1: must be positive]`,
    { is: 'refused', immutableFields: undefined },
  ],
])("the server's dry run of a client-side apply says %s", (causes, told) =>
  expect(dryRunOf(`Deployment.apps "web" is invalid: ${causes}`, configMap('web'))).toMatchObject(told),
)

const TIER = { name: 'db.tier', value: 'set' }
test.each([
  ['whole values before it', [{ values: { db: { tier: 'whole' } } }, TIER], undefined, [TIER]],
  ['whole values after it', [TIER, { values: { db: { tier: 'whole' } } }], undefined, []],
  ['other values after it', [TIER, { values: { db: { size: 1 } } }], undefined, [TIER]],
  ["the release's own values", [TIER], { db: { tier: 'own' } }, [TIER]],
])('whether a targetPath counts beside %s', (_, entries, own, winners) =>
  expect(winningParameters(entries, own)).toEqual(winners),
)

const stored = (mode, uid = '1') =>
  new Map([['ConfigMap/a', { ...configMap('a', { mode }), metadata: { name: 'a', uid } }]])
const SAID = { action: 'configured', diff: '-  mode: old\n+  mode: new' }
test.each([
  ['comes true', SAID, { after: stored('new') }, 'right'],
  ['misses a change', { action: 'unchanged' }, { after: stored('new') }, 'wrong'],
  ['invents a change', SAID, { after: stored('old') }, 'wrong'],
  ['has another value', SAID, { after: stored('other') }, 'wrong'],
  ['misses a replacement', SAID, { after: stored('new', '2') }, 'wrong'],
  ['misses a deletion', { action: 'unchanged' }, { after: new Map() }, 'wrong'],
  ['misses a refusal', SAID, { after: stored('old'), error: 'No.' }, 'wrong'],
])('`npm run diffs` judges a diff that %s', (_, row, outcome, is) => {
  const target = { result: 'succeeded', children: [], resources: [{ kind: 'ConfigMap', name: 'a', ...row }] }
  expect(judge(target, { before: stored('old'), ...outcome }).is).toBe(is)
})
