/** Everyday mistakes. Each is made twice: in a ConfigMap, and in a Secret whose value must not show. */

export const VALUE = 'hunter2'
export const PIN = '73519046'

const CARRIERS = {
  ConfigMap: { data: 'data', generator: 'configMapGenerator' },
  Secret: { data: 'stringData', generator: 'secretGenerator' },
}

/** Flux rewrites the kustomization before it builds, which drops the one and mends the other. */
const PASS_FLUX = ['a misspelt field', 'a tag that is a number']

/** Each row has the files, and what a message must name so that the reader finds the mistake. */
function mistakesIn(kind) {
  const { data, generator } = CARRIERS[kind]
  const object = (body = `password: ${VALUE}`, name = 'db') =>
    `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n${data}:\n  ${body}\n`
  const indented = (text, width) => text.trimEnd().replace(/^/gm, ' '.repeat(width))
  const kustomized = (rest, files = {}) => ({
    'kustomization.yaml': `resources: [db.yaml]\n${rest}\n`,
    'db.yaml': object(),
    ...files,
  })
  const manifest = (text) => kustomized('', { 'db.yaml': text })
  const listing = (resources, files) =>
    kustomized('', { 'kustomization.yaml': `resources: ${resources}\n`, ...files })
  const patched = (patch, more = '') => kustomized(`patches:\n- patch: |\n${indented(patch, 4)}\n${more}`)
  const TARGET = `  target: { kind: ${kind}, name: db }`
  const generated = (fields, name = 'login') =>
    kustomized(`${generator}:\n- name: ${name}\n${indented(fields, 2)}`)
  const replaced = (from, to) =>
    kustomized(
      `replacements:\n- source: { kind: ${kind}, name: db, fieldPath: ${from} }\n  targets: [{ select: { kind: ${kind} }, fieldPaths: [${to}] }]`,
    )
  const CHART = 'apiVersion: v2\nname: web\nversion: 1.0.0\n'
  const chart = (value, files = {}) => ({
    'Chart.yaml': CHART,
    'values.yaml': `password: ${VALUE}\npin: ${PIN}\n`,
    'templates/db.yaml': object(`password: ${value}`),
    ...files,
  })
  const PASSWORD = '{{ .Values.password }}'
  const schema = (password) => ({ 'values.schema.json': JSON.stringify({ properties: { password } }) })

  const kustomize = {
    'a file that is not there': [listing('[db.yaml, absent.yaml]'), /absent\.yaml.*no such file/],
    'a misspelt base': [listing('[db.yaml, ../bsae]'), /bsae.*no such file/],
    'a folder with no kustomization': [
      listing('[more]', { 'more/db.yaml': object() }),
      /kustomization\.yaml.*more/,
    ],
    'a chart where Helm is not enabled': [
      kustomized(`helmCharts: [{ name: web, valuesInline: { password: ${VALUE} } }]`),
      // The lab's Argo CD has Helm enabled, and so gets as far as the missing repository.
      /--enable-helm|HelmChartInflationGenerator|no repo specified/,
    ],
    'a base that includes itself': [
      listing('[base]', { 'base/kustomization.yaml': 'resources: [..]\n' }),
      /cycle detected/,
    ],
    'a misspelt field': [kustomized('namePrefx: dev-'), /unknown field "namePrefx"/],
    'a string in place of a list': [listing('db.yaml'), /resources of type \[\]string/],
    'a tag that is a number': [kustomized('images: [{ name: web, newTag: 1.10 }]'), /newTag of type string/],
    'one object twice': [
      listing('[db.yaml, copy.yaml]', { 'copy.yaml': object() }),
      /copy\.yaml.*already registered id.*db/,
    ],
    'a line that is indented too far': [
      manifest(object(`user: app\n    password: ${VALUE}`)),
      /db\.yaml.*line 7: mapping values/,
    ],
    'a tab': [manifest(object(`user: app\n\tpassword: ${VALUE}`)), /db\.yaml.*line \d: found a tab/],
    'a quote that is not closed': [
      manifest(object(`password: "${VALUE}`)),
      /db\.yaml.*unexpected end of stream/,
    ],
    'a value that starts with a star': [manifest(object(`password: *${VALUE}`)), /db\.yaml.*unknown anchor/],
    'a value that starts with an at sign': [
      manifest(object(`password: @${VALUE}`)),
      /db\.yaml.*line 6: found character/,
    ],
    'a template that was not filled in': [
      manifest(object(`password: {{${VALUE}}}`)),
      /invalid map key|unsupported type/,
    ],
    'one key twice': [manifest(object(`password: old\n  password: ${VALUE}`)), /"password" already/],
    'the marks of a merge conflict': [
      manifest(object(`user: app\n<<<<<<< HEAD\n  password: ${VALUE}\n=======`)),
      /db\.yaml.*line \d/,
    ],
    'no kind': [manifest(object().replace(/kind.*\n/, '')), /db\.yaml.*missing kind/],
    'no name': [manifest(object().replace(/name: db/, 'labels: {}')), /db\.yaml.*missing metadata\.name/],
    'a patch for nothing': [patched(object(undefined, 'dbb')), /no (resource )?matches.*dbb/],
    'a patch file that is not there': [
      kustomized('patches: [{ path: absent.yaml }]'),
      /absent\.yaml.*no such file/,
    ],
    'a patch that is not YAML': [
      patched(`- op: add\n  path: /${data}/a\n   value: ${VALUE}`, TARGET),
      /PatchTransformer.*unable to parse/,
    ],
    'a patch with no target': [
      patched(`- op: add\n  path: /${data}/a\n  value: ${VALUE}`),
      /must specify a target/,
    ],
    'a patch of a path that is not there': [
      patched(`- op: replace\n  path: /dta/password\n  value: ${VALUE}`, TARGET),
      /\/dta\/password/,
    ],
    'a patch with a misspelt operation': [
      patched(`- op: replac\n  path: /${data}/password\n  value: ${VALUE}`, TARGET),
      /[Uu]nexpected kind: replac|unsupported operation/,
    ],
    'a patch that is inline and in a file': [
      patched(object(), '  path: db.yaml'),
      /patch and path can't be set/,
    ],
    'a literal with no equals sign': [
      generated(`literals: [${VALUE}]`),
      /invalid literal source.*expected key=value/,
    ],
    'literals as a mapping': [generated(`literals:\n- password: ${VALUE}`), /literals of type string/],
    'one literal twice': [
      generated(`literals: [password=old, password=${VALUE}]`),
      /login illegally repeats the key `password`/,
    ],
    'a file to generate from that is not there': [
      generated(`literals: [password=${VALUE}]\nfiles: [tls.key]`),
      /tls\.key.*no such file/,
    ],
    'an env file that is not there': [generated('envs: [prod.env]'), /prod\.env.*no such file/],
    'a merge into nothing': [
      generated(`behavior: merge\nliterals: [password=${VALUE}]`),
      /login.*cannot merge or replace/,
    ],
    'a generator that repeats an object': [
      generated(`literals: [password=${VALUE}]`, 'db'),
      /db.*behavior must be merge or replace/,
    ],
    'a component among the resources': [
      listing('[db.yaml, extra]', {
        'extra/kustomization.yaml':
          'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamePrefix: a-\n',
      }),
      /expected kind != 'Component'.*extra/,
    ],
    'a replacement from a field that is not there': [
      replaced(`${data}.pasword`, `${data}.password`),
      /pasword` is missing/,
    ],
    'a replacement into a field that is not there': [
      replaced(`${data}.password`, 'spec.password'),
      /"spec\.password"/,
    ],
    'replicas for nothing': [kustomized('replicas: [{ name: webb, count: 2 }]'), /webb does not match/],
  }

  const helm = {
    'an include that is not there': [
      chart('{{ include "web.pasword" . }}'),
      /db\.yaml:6.*no template "web\.pasword"/,
    ],
    'a value below one that is not there': [
      chart('{{ .Values.auth.password }}'),
      /db\.yaml:6.*\.Values\.auth\.password.*nil pointer/,
    ],
    'a value below a string': [
      chart('{{ .Values.password.plain }}'),
      /db\.yaml:6.*can't evaluate field plain/,
    ],
    'a required value': [
      chart('{{ required "token is required" .Values.token }}'),
      /db\.yaml:6.*token is required/,
    ],
    'a misspelt function': [
      chart('{{ .Values.password | qoute }}'),
      /db\.yaml:6.*function "qoute" not defined/,
    ],
    'a variable that is not defined': [chart('{{ $pasword }}'), /db\.yaml:6.*undefined variable "\$pasword"/],
    'an action that is not closed': [chart('{{ .Values.password '), /db\.yaml:\d.*unclosed action/],
    'an if with no end': [chart(`{{ if .Values.password }}${VALUE}`), /db\.yaml:\d.*unexpected EOF/],
    'a number where text is encoded': [
      chart('{{ .Values.pin | b64enc }}'),
      /db\.yaml:6.*expected string; got float64/,
    ],
    'a range over a string': [
      chart('{{ range .Values.password }}x{{ end }}'),
      /db\.yaml:6.*range can't iterate over/,
    ],
    'a value that is no template': [
      chart('{{ tpl .Values.password . }}', { 'values.yaml': `password: "{{${VALUE}"\n` }),
      /db\.yaml:6.*cannot parse template/,
    ],
    'a mapping that is not indented': [chart('{{ toYaml .Values }}'), /db\.yaml.*line 6: mapping values/],
    'values that are not YAML': [
      chart(PASSWORD, { 'values.yaml': `user: app\n  password: ${VALUE}\n` }),
      /values\.yaml.*line 2: mapping values/,
    ],
    'a value of the wrong type': [chart(PASSWORD, schema({ type: 'integer' })), /password.*integer/],
    'a value that the pattern refuses': [
      chart(PASSWORD, schema({ pattern: '^x+$' })),
      /password.*oes not match pattern/,
    ],
    'a chart with no version': [
      chart(PASSWORD, { 'Chart.yaml': 'apiVersion: v2\nname: web\n' }),
      /version is required/,
    ],
    'a chart for a later Kubernetes': [
      chart(PASSWORD, { 'Chart.yaml': `${CHART}kubeVersion: '>=9.0.0'\n` }),
      /kubeVersion: >=9\.0\.0/,
    ],
  }

  /** These build, and the API server refuses them. */
  const applied = {
    'a number where text belongs': [manifest(object(`password: ${PIN}`)), /db.*(string|password)/],
    'a key with a space': [manifest(object(`my password: ${VALUE}`)), /db.*my password.*valid config key/],
    'a name in capitals': [manifest(object(undefined, 'Db')), /Db.*lowercase RFC 1123/],
    'a misspelt kind': [manifest(object().replace(kind, `${kind}s`)), new RegExp(`${kind}s`)],
    'text that is not base64': [
      manifest(
        object(`password: ${VALUE}!`).replace(`\n${data}:`, kind === 'Secret' ? '\ndata:' : '\nbinaryData:'),
      ),
      /illegal base64/,
    ],
    'a label with a space': [
      manifest(object().replace('name: db', 'name: db\n  labels: { team: a b }')),
      /db.*metadata\.labels.*a valid label/,
    ],
  }
  return Object.entries({ kustomize, helm, applied }).flatMap(([stage, rows]) =>
    Object.entries(rows).map(([mistake, [files, names]]) => ({
      passesFlux: PASS_FLUX.includes(mistake),
      title: `${mistake}, in a ${kind}`,
      kind,
      stage,
      files,
      names,
    })),
  )
}

export const MISTAKES = Object.keys(CARRIERS).flatMap(mistakesIn)
