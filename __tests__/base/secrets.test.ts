import { expect, test } from '@jest/globals'
import { withoutQuotations } from '../../src/base/quotations.js'
import { Secrets } from '../../src/base/secrets.js'
import { clip } from '../../src/base/text.js'
import { unifiedDiff } from '../../src/diff/object-diff.js'
import { Credentials } from '../../src/clients/kube/credentials.js'
import { redactReport } from '../../src/report/redact.js'

const ARGO =
  'ComparisonError: Failed to load target state: failed to generate manifest for source 1 of 1: rpc error: code = Unknown desc = `kustomize build <path to cached source>/app` failed exit status 1: '
const FLUX = 'BuildFailed: kustomize build failed: '
const base64 = (text) => Buffer.from(text).toString('base64')
const knowing = (...values) => {
  const secrets = new Secrets()
  secrets.learnFrom({ kind: 'Secret', stringData: values })
  return secrets
}

// As Kustomize 5 and Helm 4 print them, each with what a reader still needs.
test.each([
  [
    'Error: trouble configuring builtin PatchTransformer with config: `\npatch: |\n  - op: add\n     value: hunter2\n`: unable to parse SM or JSON patch from [patch: "- op: add\\n   value: hunter2"]',
    /PatchTransformer.*unable to parse SM or JSON patch$/,
  ],
  [
    'Error: trouble configuring builtin PatchJson6902Transformer with config: `\njsonOp: |\n  value: hunter2\n`: yaml: line 2: mapping values are not allowed in this context',
    /line 2: mapping values are not allowed/,
  ],
  [
    "Error: accumulating resources from 'p.yaml': MalformedYAMLError: yaml: unknown anchor 'hunter2' referenced",
    /'p.yaml'.*unknown anchor/,
  ],
  ['Error: yaml: invalid map key: map[string]interface {}{"hunter2":""}', /invalid map key/],
  ['Error: yaml: cannot decode !!str `hunter2` as a !!int', /cannot decode/],
  ['Error: loading KV pairs: line [104 117] has invalid utf8 bytes : A=hunter2', /invalid utf8/],
  ['Error: loading KV pairs: literal sources [hunter2]: invalid literal source hunter2', /literal source/],
  ["Error: file sources: [p=hunter2]: lstat '/k/hunter2': no such file or directory", /no such file/],
  ['Error: must specify a target for JSON patch [patch: "value: hunter2"]', /must specify a target/],
  ['Error: wrong node kind: expected MappingNode: node contents:\npassword:hunter2', /wrong node kind/],
  ["Error: accumulating resources from 'kind: X\n value: hunter2\n': evalsymlink failure", /accumulating/],
  ['Error: patch is wrong\npassword: hunter2', /patch is wrong/],
  [
    'Error: template: c/templates/s.yaml:3:8: executing "c/templates/s.yaml" at <tpl .Values.p .>: cannot parse template "hunter2{{x"',
    /s\.yaml:3:8.*\.Values\.p/,
  ],
  ['Error: failed parsing --set data: key "hunter2" has no value', /has no value/],
  [
    "Error: chart(s):\nweb:\n- at '/password': 'hunter2' does not match pattern",
    /'\/password'.*does not match/,
  ],
  ['Error: Input string hunter2 does not match sops data format', /does not match sops/],
])("renderer's error %# quotes no source, from the program or through a controller", (printed, kept) => {
  const secrets = new Secrets()
  for (const shown of [
    withoutQuotations(printed),
    ...[ARGO, FLUX].map((it) => secrets.redactMessage(it + printed)),
  ]) {
    expect(shown).not.toContain('hunter2')
    expect(shown).toMatch(kept)
    expect(secrets.redactMessage(shown)).toBe(shown)
  }
})

test.each([
  `${ARGO}Error: accumulating resources: accumulation err='accumulating resources from 'absent.yaml': evalsymlink failure on '<path to cached source>/app/absent.yaml' : no such file or directory': must build at directory: not a valid directory`,
  `${FLUX}no resource matches strategic merge patch "Secret.v1.[noGrp]/other.[noNs]": no matches for Id Secret.v1.[noGrp]/other.[noNs]`,
  `${FLUX}json: unknown field "resource". Set "grace: 0" to fail sooner.`,
  `${FLUX}accumulating resources from 'base': yaml: line 4: could not find expected ':'`,
  "failed to generate manifest for source 1 of 1: unable to resolve 'mian' to a commit SHA",
  'Deployment.apps "web" is invalid: spec.replicas: Invalid value: -1',
  'all.yaml: Pass the output of "helm template", or set "prune".',
])('message %#, which quotes only names, stays whole', (message) => {
  expect(new Secrets().redactMessage(message)).toBe(message)
})

test.each([
  ['an object', { kind: 'Secret', data: { a: base64('hunter2') } }],
  ["the API's list", { kind: 'SecretList', items: [{ data: { a: base64('hunter2') } }] }],
  ['rendered objects', [null, { kind: 'List', items: [{ kind: 'Secret', stringData: { a: 'hunter2' } }] }]],
  ['a file of settings', { kind: 'Secret', stringData: { a: 'user: app\ndb_password: "hunter2"\n' } }],
  ['a JSON file', { kind: 'Secret', stringData: { a: '{"auths":{"r":{"password":"hunter2"}}}' } }],
])('a value is learnt from %s', (_, read) => {
  const secrets = new Secrets()
  secrets.learnFrom([read, { kind: 'ConfigMap', data: { a: 'ordinary' } }])
  expect(secrets.redact('an ordinary hunter2')).toBe('an ordinary ***')
})

test('a value is hidden as a URL, Go and YAML escape it, and where a cut has halved it', () => {
  const secrets = knowing("p@ss'&word", 'correct-horse-battery')
  expect(secrets.redact("p%40ss'%26word p@ss'\\u0026word p@ss''&word")).toBe('*** *** ***')
  expect(secrets.redact(`${clip('it is correct-horse-battery', 20)} and so…`)).toBe('it is ***… and so…')
})

test('tokens and keys are hidden by their shape, and secret variables by their name', () => {
  const secrets = new Secrets()
  secrets.learnFromEnvironment({ AWS_SECRET_ACCESS_KEY: 'hunter2hunter2', SECRET_NAME: 'database' })
  const key = `-----BEGIN PRIVATE KEY-----\n${'k'.repeat(64)}\n-----END PRIVATE KEY-----`
  expect(
    secrets.redact(`database hunter2hunter2 Bearer ${'t'.repeat(20)} eyJhbGciOiJ.eyJzdWIiOiJ.c2ln ${key}`),
  ).toBe('database *** Bearer *** *** -----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY-----')
})

test('a field of the report that nobody listed is free text, and a name is not', () => {
  const report = { targets: [{ name: 'hunter2', novelty: ['it is hunter2'] }] }
  expect(redactReport(report, knowing('hunter2'))).toEqual({
    targets: [{ name: 'hunter2', novelty: ['it is ***'] }],
  })
})

test.each([
  [{ stringData: { pin: 'hunter2' } }],
  [{ stringdata: { pin: 'hunter2' } }],
  [{ data: { 'pin:hunter2': null } }],
  [{ data: ['hunter2'], pin: 'hunter2' }],
])("a Secret's diff shows no value of %j", (fields) => {
  const diff = unifiedDiff(undefined, {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'db' },
    ...fields,
  })
  expect(diff).toMatch(/\(hidden\).*name: db|name: db.*\(hidden\)/s)
  expect(diff).not.toContain('hunter2')
})

const echo = 'console.error("denied:", process.env.LOGIN, process.argv.join(" ")); process.exit(1)'
test.each([
  [{ tokenFile: '/work/hunter2' }, /token file cannot be read.*takes a path/],
  [{ keyFile: '/work/hunter2' }, /client key file cannot be read/],
  [
    {
      exec: {
        command: process.execPath,
        args: ['-e', echo, 'login', '--client-secret', 'hunter2a', '--password=hunter2b'],
        env: [{ name: 'LOGIN', value: 'hunter2c' }],
      },
    },
    /denied: \*\*\* .* login --client-secret \*\*\* --password=\*\*\*$/,
  ],
])('credential %# fails without being printed', async (user, message) => {
  const options = { env: {}, clock: Date, secrets: new Secrets() }
  const failure = await new Credentials({ user, cluster: {} }, options).get().catch((error) => error.message)
  expect(failure).toMatch(message)
  expect(failure).not.toContain('hunter2')
})
