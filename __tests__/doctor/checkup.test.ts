import { expect, test } from '@jest/globals'
import { parseAllDocuments } from 'yaml'
import { parseInputs } from '../../src/inputs/check.js'
import { isAboutPreviews, isAboutRelease } from '../../src/model/inputs.js'
import { checkupLines } from '../../src/report/terminal.js'
import { Checkup } from '../../src/plans/doctor/checkup.js'
import { rolesFor } from '../../src/plans/doctor/rights.js'
import { ARGO, LOGS } from '../../src/target/uses.js'
import { judgeVersion } from '../../src/plans/doctor/versions.js'
import { report } from '../support/reports.js'

const access = (verb, resource, name = undefined, namespace = 'shop') => ({
  group: '',
  resource,
  namespace,
  verb,
  name,
})
const objectsFor = (lacking, user = 'ann') =>
  parseAllDocuments(rolesFor(lacking, 'https://k8s', user).text, { version: '1.1' }).map((it) => it.toJS())
const rule = (verbs, resources, resourceNames = undefined) => ({
  apiGroups: [''],
  verbs,
  resources,
  resourceNames,
})

test.each([
  ['alike resources', [access('get', 'pods'), access('get', 'events')], [rule(['get'], ['events', 'pods'])]],
  [
    'unlike verbs',
    [access('get', 'pods'), access('list', 'events')],
    [rule(['get'], ['pods']), rule(['list'], ['events'])],
  ],
  [
    'names',
    [access('get', 'pods', 'no'), access('get', 'pods', '010'), access('patch', 'pods', 'no')],
    [rule(['get'], ['pods'], ['010', 'no']), rule(['patch'], ['pods'], ['no'])],
  ],
  ['a name among all', [access('list', 'pods', 'a'), access('list', 'pods')], [rule(['list'], ['pods'])]],
])('a Role for %s grants no more than is lacking', (_, lacking, rules) => {
  expect(objectsFor(lacking)[0].rules).toEqual(rules)
})

test('rights in the whole cluster get a ClusterRole, and no Role replaces an earlier one', () => {
  const [role, binding] = objectsFor([access('get', 'namespaces', undefined, '')], 'github:repo:a/b')
  expect(binding).toMatchObject({
    kind: 'ClusterRoleBinding',
    roleRef: { kind: 'ClusterRole', name: role.metadata.name },
    subjects: [{ kind: 'User', name: 'github:repo:a/b' }],
  })
  const names = ['get', 'list'].map((verb) => objectsFor([access(verb, 'pods')])[0].metadata.name)
  expect(names[0]).not.toBe(names[1])
})

test('a right that cannot be asked about is not taken as granted, and hides no other', async () => {
  const checkup = new Checkup()
  const grantor = {
    allows: (right) =>
      right === 'patch' ? Promise.reject(new Error('down')) : Promise.resolve(right === 'get'),
    describe: (lacking) => lacking,
    remedy: (lacking) => Promise.resolve({ text: lacking.join() }),
  }
  for (const [use, right] of [
    [LOGS, 'logs'],
    [ARGO.delete, 'delete'],
    [ARGO.write, 'patch'],
    [ARGO.read, 'get'],
  ])
    checkup.need(grantor, [use], right)
  const { findings, remedies } = await checkup.rights()
  expect(findings.map(({ is, detail }) => `${is}: ${detail}`)).toEqual([
    'ok: allowed',
    'failed: could not be checked: down',
    'skipped: not allowed, which no deploy needs',
    'limited: needs logs',
  ])
  expect(remedies.map(({ text }) => text)).toEqual(['logs'])
})

test.each([
  ['Argo CD', 'v2.9.3', 'limited'],
  ['Argo CD', 'v2.12.0+abc', 'ok'],
  ['Flux', 'v2.2.3', 'limited'],
  ['Flux', 'v2.10.0', 'ok'],
])('%s %s is %s', (product, version, is) => {
  expect(judgeVersion(product, version).is).toBe(is)
})

test.each([
  [{}, false, false],
  [{ targets: 'shop', prune: 'true', 'rollback-to': 'id:1' }, false, false],
  [{ manifests: 'deploy', release: 'shop' }, true, false],
  [{ manifests: 'deploy', images: 'shop:${SHA}' }, true, true],
  [{ manifests: 'deploy', release: 'shop', namespace: 'pr-${PR_NUMBER}' }, true, true],
])('the doctor takes the inputs %j', (inputs, isRelease, isPreview) => {
  const request = parseInputs((name) => ({ operation: 'doctor', ...inputs })[name])
  expect([isAboutRelease(request), isAboutPreviews(request)]).toEqual([isRelease, isPreview])
})

test('a terminal shows a remedy as it is to be pasted, and no command to the runner', () => {
  const remedies = [{ purpose: 'To mend it', action: 'apply this', text: 'a:\n  b: c\n::error::x' }]
  expect(checkupLines(report([], { checkup: { findings: [], remedies } })).at(-1)).toBe(
    '\n# To mend it, apply this:\na:\n  b: c\n  | ::error::x',
  )
})
