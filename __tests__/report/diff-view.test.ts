import { expect, test } from '@jest/globals'
import { micromark } from 'micromark'
import { gfm, gfmHtml } from 'micromark-extension-gfm'
import { configMap, deployment, inNamespace } from '../../lab/fixtures.js'
import { changeOf } from '../../src/diff/change.js'
import { refOf } from '../../src/model/objects.js'
import { renderMarkdown } from '../../src/report/markdown.js'

const COMMENT = { mostBytes: 62_500, details: false, runUrl: 'https://github.com/acme/config/actions/runs/1' }

function row(namespace, ...objects) {
  const [before, after] = objects.map((it) => it && inNamespace(namespace, it))
  const action = !before ? 'created' : after ? 'configured' : 'pruned'
  return { ...refOf(before ?? after), action, ...changeOf(action, before, after) }
}

const target = (name, resources, more = {}) => ({
  kind: 'Application',
  namespace: 'argocd',
  name,
  result: 'succeeded',
  message: name,
  resources,
  children: [],
  awaiting: [],
  ...more,
})
const report = (targets, result = 'succeeded') => ({
  operation: 'diff',
  result,
  message: '',
  warnings: [],
  targets,
})
const bump = (namespace, replicas = 1) =>
  row(namespace, deployment('web', 'shop:1', { replicas }), deployment('web', 'shop:2', { replicas }))
const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' } }

test('each changed target has a line, a shared change is shown once, and the rest are a count', () => {
  const twin = target('staging', [bump('staging')])
  const text = renderMarkdown(
    report([
      target('root', [], { children: [twin] }),
      twin,
      target('prod', [bump('prod', 5), row('prod', claim, undefined)]),
      target('docs', []),
    ]),
    COMMENT,
  )
  expect(text.split('\n').slice(0, 6)).toEqual([
    '## ✅ This changes 2 targets',
    '',
    '| Target | Changes | Images |',
    '| --- | --- | --- |',
    '| `prod` | 1 configured, 1 pruned<br>⚠️ **loses data:** `PersistentVolumeClaim data` | `shop:1` → `2` |',
    '| `staging` | 1 configured | `shop:1` → `2` |',
  ])
  expect(text.match(/image: shop:2/g)).toHaveLength(1)
  expect(text).toContain('2 targets unchanged')
})

test('a failure is told once, by the target that has it', () => {
  const child = target('web', [], {
    result: 'failed',
    message: 'Application argocd/web: helm could not render it.',
  })
  const text = renderMarkdown(
    report([target('root', [], { ...child, name: 'root', children: [child] })], 'failed'),
    COMMENT,
  )
  expect(text).toMatch(/^## ❌ Diff failed/)
  expect(text.match(/could not render/g)).toHaveLength(1)
})

test('a removal that will not be pruned is not called no change', () => {
  const left = { kind: 'Service', namespace: 'a', name: 'old', action: 'skipped', message: 'prune is off' }
  expect(renderMarkdown(report([target('web', [left])]), COMMENT)).toContain(
    'removes 1 object from Git, but not',
  )
})

test('what could not be compared is not called no change', () => {
  const hidden = {
    kind: 'Secret',
    namespace: 'a',
    name: 'db',
    action: 'unknown',
    message: 'argocd-server hides its values',
  }
  const text = renderMarkdown(report([target('web', [hidden], { result: 'unknown' })], 'unknown'), COMMENT)
  expect(text).not.toContain('No changes')
  expect(text).toContain('**`Secret a/db`** not compared: argocd-server hides its values')
})

test('the diffs of a workflow’s own manifests need details', () => {
  const release = report([target('shop', [bump('shop')], { kind: 'Release' })])
  expect(renderMarkdown(release, COMMENT)).not.toContain('```diff')
  expect(renderMarkdown(release, { ...COMMENT, details: true })).toContain('```diff')
})

test.each([
  [20, 'Long diffs were cut short'],
  [100, 'Diffs were cut short'],
  [250, 'The diffs were left out'],
  [900, 'The diffs and the lists of objects were left out'],
  [5_000, 'The diffs and some targets were left out'],
])('%i targets fit a comment, which keeps the loss of data and links the summary', (amount, left) => {
  const big = (name) => ({
    ...refOf(inNamespace(name, configMap(name))),
    action: 'created',
    diff: `+    _${name} has a line of some length\n`.repeat(amount > 900 ? 1 : 160),
  })
  const targets = Array.from({ length: amount }, (_, index) => target(`app-${index}`, [big(`n${index}`)]))
  const text = renderMarkdown(report([...targets, target('last', [row('last', claim, undefined)])]), COMMENT)
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(COMMENT.mostBytes)
  expect(text).toContain(`_${left} to fit._ The [run's summary](${COMMENT.runUrl}) has more.`)
  expect(text).toContain('`PersistentVolumeClaim last/data` of `last` is deleted')
})

test('text from a proposal stays text', () => {
  const text = '</details><img src=x> | @team ``` [a](https://example.invalid)\n# heading'
  const hostile = {
    ...row('a', undefined, configMap('a', { text })),
    name: text,
    message: text,
    unchecked: text,
    losesData: text,
    imageChanges: [{ to: text }],
  }
  const markdown = renderMarkdown(report([target(text, [hostile], { result: 'failed' })], 'failed'), {
    ...COMMENT,
    runUrl: undefined,
  })
  const html = micromark(markdown, {
    allowDangerousHtml: true,
    extensions: [gfm()],
    htmlExtensions: [gfmHtml()],
  })
  expect(html).not.toMatch(/<img|<a |<h1/)
  expect([html.match(/<\/details>/g).length, html.match(/<td>/g).length]).toEqual([1, 3])
})
