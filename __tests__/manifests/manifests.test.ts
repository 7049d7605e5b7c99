import { afterAll, expect, test } from '@jest/globals'
import fc from 'fast-check'
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { writeFiles } from '../../lab/repository.js'
import { Secrets } from '../../src/base/secrets.js'
import { renderManifests } from '../../src/drivers/release/manifests.js'
import { parsePaths } from '../../src/inputs/values.js'
import { readManifestTexts } from '../../src/render/files.js'
import { parseDocuments } from '../../src/render/kubectl-yaml.js'

const folder = mkdtempSync(join(tmpdir(), 'manifests-'))
afterAll(() => rmSync(folder, { recursive: true }))
const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n'
const render = (text, more = {}) =>
  renderManifests([{ name: 'f.yaml', text }], {
    variables: new Map(),
    images: [],
    secrets: new Secrets(),
    ...more,
  })
const read = (...entries) =>
  readManifestTexts(
    entries.map((entry) => join(folder, entry)),
    new AbortController().signal,
  )

test.each([
  ['yes', true],
  ['Off', false],
  ['n', false],
  ['0644', 420],
  ['0o644', 420],
  ['0x1F', 31],
  ['-0b11', -3],
  ['1_000', 1000],
  ['089', 89],
  ['1e3', 1000],
  ['.5', 0.5],
  ['9007199254740993', 9007199254740993n],
  ['12e4567', '12e4567'],
  ['22:22', '22:22'],
  ['2024-01-01', '2024-01-01'],
  ['1.2.3', '1.2.3'],
  ['.', '.'],
  ['e5', 'e5'],
  ['~', null],
  ['"yes"', 'yes'],
  ['!!binary aGk=', 'hi'],
  ['!Ref name', 'name'],
  ['!!str 12', '12'],
  ['0x_', '0x_'],
  ['', null],
])('%s is read as kubectl reads it', (text, value) => {
  expect(parseDocuments(`key: ${text}`, 'f')[0].value.key).toBe(value)
})

test('files that were joined with their byte order marks are read as they are apart', () => {
  const joined = parseDocuments(`${HEAD}---\n\ufeff${HEAD}\ufeff---\n${HEAD}`, 'f')
  expect(joined.map(({ value }) => value.apiVersion)).toEqual(['v1', 'v1', 'v1'])
})

const bomb = Array.from(
  { length: 9 },
  (_, level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`,
).join('\n')
test.each([
  [`${HEAD}---\n${HEAD}data:\n  password: "hunter2\n`, /^f\.yaml:\d+: not valid YAML \([\w ]+\)\.$/],
  [`${HEAD}data: {a: b, a: c}`, /f\.yaml:5: not valid YAML \(duplicate key\)/],
  [`${HEAD}---\n# comment\nkind: ConfigMap`, /f\.yaml:7: apiVersion is missing/],
  [`\`\`\`yaml\n${HEAD}\`\`\``, /a Markdown code fence/],
  [HEAD.replace(': ', ':\u00a0'), /a no-break space/],
  ['just text', /f\.yaml:1: not a Kubernetes object/],
  [
    'apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Pod}]',
    /f\.yaml:1, item 1: metadata\.name is missing/,
  ],
  [`${HEAD}  labels: {version: 1.0}`, /labels\.version must be text/],
  [HEAD.replace('name: a', 'name: ${NAME}'), /uses a variable/],
  [HEAD.replace('name: a', 'name: ../secrets'), /not a valid name/],
  [`${HEAD}size: .inf`, /not valid YAML/],
  [`${HEAD}l0: &l0 x\n${bomb}`, /f\.yaml:1: .*limit of 3 million values/],
  ['&l {apiVersion: v1, kind: List, items: [*l]}', /f\.yaml:1: it contains itself/],
  [`${HEAD}deep: ${'['.repeat(100_000)}`, /f\.yaml:5: .*limit of 200 levels/],
  [`${HEAD}data: {a: *hunter2}`, /^f\.yaml:5: not valid YAML \(an alias has no anchor[^2]*$/],
  [`${HEAD}data: {a: !hunter2!x y}`, /^f\.yaml:5: not valid YAML \(bad tag[^2]*$/],
  [`${HEAD}data:\n  a: {{ .Values.a }}`, /template }} that nothing has filled in/],
  [`${HEAD}big: &big ${'x'.repeat(100_000)}\nmany: [${Array(50).fill('*big')}]`, /over the limit of 3 MiB/],
])('bad document %# is refused with its place', (text, message) => {
  expect(() => render(text)).toThrow(message)
})

test('an explicit key beats a merged one, and JSON may be indented with tabs', () => {
  const [{ value }] = parseDocuments('a: &a {k: 1, l: 1}\nb: {k: 2, <<: *a}\nc: {<<: *a, k: 2}', 'f')
  expect([value.b, value.c]).toEqual([
    { k: 2, l: 1 },
    { k: 2, l: 1 },
  ])
  expect(parseDocuments(JSON.stringify(value, undefined, '\t'), 'f')[0].value).toEqual(value)
})

test.each([
  ['aliases', `${HEAD}big: &big ${'x'.repeat(1_000)}\nmany: [${Array(1_000).fill('*big')}]`],
  ['variables', `${HEAD}many: ${'${BIG}'.repeat(1_000)}`],
])('%s count against the limit of all files together', (_, text) => {
  const texts = Array.from({ length: 100 }, (_, index) => ({ name: `${index}.yaml`, text }))
  const variables = new Map([['BIG', 'x'.repeat(1_000)]])
  expect(() => renderManifests(texts, { variables, images: [], secrets: new Secrets() })).toThrow(
    /^33\.yaml:1: the manifests pass the limit of 32 MiB/,
  )
})

test('a lone CR ends a line, and a path may hold a space', () => {
  expect(render(HEAD.replaceAll('\n', '\r'))).toEqual(render(HEAD))
  writeFiles(folder, { 'my files/a.yaml': HEAD })
  expect(parsePaths(`${folder}/my files\nb c`)).toEqual([`${folder}/my files`, 'b', 'c'])
})

test('500 aliases are fine, and empty documents and Helm tests are skipped', () => {
  const text = `---\n# nothing\n---\n${HEAD}one: &one x\nmany: [${Array(500).fill('*one')}]\n---\n${HEAD}  annotations: {helm.sh/hook: test}\n---\n`
  expect(render(text).map(({ object }) => object.many.length)).toEqual([500])
})

test('no value of a variable changes the structure, or is filled in again', () => {
  fc.assert(
    fc.property(
      fc.array(fc.constantFrom('\n', ': ', '"', "'", '#', '---', '${B}', '$&', '{', '- ', 'yes')),
      (parts) => {
        const value = parts.join('')
        const [{ object }] = render(`${HEAD}data:\n  a: \${A}\n  other: \${NOT_GIVEN}`, {
          variables: new Map([
            ['A', value],
            ['B', 'b'],
          ]),
        })
        expect(object.data).toEqual({ a: value, other: '${NOT_GIVEN}' })
      },
    ),
    { seed: 1 },
  )
})

test('images are replaced in every container, by whole name', () => {
  const text = `${HEAD}spec: {jobTemplate: {initContainers: [{image: "r:5000/app@sha256:ab"}], containers: [{image: r:5000/app}, {image: r:5000/app-two:1}]}}`
  const images = [{ name: 'r:5000/app', image: 'new:2' }]
  expect(JSON.stringify(render(text, { images })[0].object.spec).match(/"image":"[^"]+/g)).toEqual([
    '"image":"new:2',
    '"image":"new:2',
    '"image":"r:5000/app-two:1',
  ])
  expect(() => render(HEAD, { images })).toThrow('matches no container')
})

test('UTF-16 is read, a file named twice is read once, and what is ambiguous is refused', async () => {
  writeFiles(folder, { 'tree/base/kustomization.yaml': '', 'plain/notes.txt': 'text', 'huge.yaml': '' })
  writeFileSync(join(folder, 'plain/wide.yaml'), Buffer.from(`\ufeff${HEAD}`, 'utf16le'))
  writeFileSync(join(folder, 'latin.yaml'), Buffer.from('café', 'latin1'))
  truncateSync(join(folder, 'huge.yaml'), 33 * 1024 * 1024)
  expect(await read('plain', 'plain/*.yaml')).toMatchObject([{ text: HEAD }])
  await expect(read('latin.yaml')).rejects.toThrow('is not UTF-8')
  await expect(read('tree')).rejects.toThrow('Name the folder of the kustomization')
  await expect(read('absent')).rejects.toThrow('matches no YAML or JSON file')
  await expect(read('huge.yaml')).rejects.toThrow('limit of 32 MiB')
  await expect(readManifestTexts(['/dev/zero'], new AbortController().signal)).rejects.toThrow(
    'limit of 32 MiB',
  )
})

test.each([
  ['data: {pin: hunter2}', 'f.yaml:1: data.pin is not base64'],
  ['stringData: {pin:hunter2}', 'key 1 of stringData is not valid'],
  ['stringData:\n  pin:hunter2', 'stringData must map keys to values'],
  ['stringdata: {pin: hunter2}', 'no field "stringdata". Did you mean "stringData"?'],
  ['stringData:\npin: hunter2', 'Check its indentation'],
  ['  stringData: {pin: hunter2}', 'stringData is indented under metadata'],
  ['stringData: {pin: 1234}', 'stringData.pin must be text'],
])('a Secret with %s is refused without its value', (fields, message) => {
  const rendering = () => render(HEAD.replace('ConfigMap', 'Secret') + fields)
  expect(rendering).toThrow(message)
  expect(rendering).not.toThrow(/hunter2|1234/)
})

test('a name that YAML reads as false, and a folder above a Helm chart, are refused with the remedy', async () => {
  expect(() => render(HEAD.replace('name: a', 'name: n'))).toThrow('metadata.name must be text')
  writeFiles(folder, { 'charts/web/Chart.yaml': 'name: web' })
  await expect(read('charts')).rejects.toThrow("Name the chart's own folder")
})

test('reading stops within a document once the time is up', () => {
  const wide = `${HEAD}data:\n${Array.from({ length: 9_000 }, (_, index) => `  k${index}: v\n`).join('')}`
  expect(render(wide)).toHaveLength(1)
  expect(() => render(wide, { isLate: () => true })).toThrow(/^f.yaml:\d{4}: "timeout" ran out/)
})
