import { expect, test } from '@jest/globals'
import { MOST_COMMENT_BYTES } from '../../src/forge/comment.js'
import { renderMarkdown } from '../../src/report/markdown.js'
import { detailsOf, overviewTable, resourceTable } from '../../src/report/terminal.js'
import { report, row, target } from '../support/reports.js'

const GREEN = { result: 'succeeded', proved: 'healthy', sync: 'synced', revision: 'a'.repeat(40) }
const running = (image, health = 'healthy') => [
  row('web', { images: [`registry.example.com/acme/${image}`], health }),
  row('migrate', { images: ['migrate:1'], hook: 'PreSync' }),
]
const FLEET = report([
  target({
    ...GREEN,
    name: 'cart',
    resources: running('cart:1'),
    suspension: {},
    overrides: ['image cart:1'],
  }),
  target({
    name: 'shop',
    sync: 'drifted',
    resources: running('shop:2', 'degraded'),
    children: [target({ ...GREEN, name: 'db' })],
  }),
])

test('a fleet has a line for each target, failures first', () => {
  expect(overviewTable(FLEET)).toEqual([
    'TARGET                   RESULT     SYNC     HEALTH    REVISION  IMAGE   NOTE',
    'Application argocd/shop  failed     drifted  degraded            shop:2',
    '  Application argocd/db  succeeded  synced   healthy   aaaaaaa',
    'Application argocd/cart  succeeded  synced   healthy   aaaaaaa   cart:1  suspended, overridden',
  ])
  expect(
    renderMarkdown(FLEET, { mostBytes: 10_000 })
      .split('\n\n')
      .find((it) => it.startsWith('| Target')),
  ).toMatch(
    /shop.*failed.*drifted.*degraded.*shop:2.*\n.*db.*\n.*cart.*synced.*healthy.*aaaaaaa.*cart:1.*suspended.*overridden/,
  )
})

test('200 failures with long causes are all named in a comment', () => {
  const message = 'why '.repeat(300)
  const diagnosis = [{ summary: message, pods: [], events: [message] }]
  const targets = Array.from({ length: 400 }, (_, index) =>
    target({
      name: `app-${index}`,
      message,
      resources: [row('web', { diagnosis })],
      ...(index % 2 && GREEN),
    }),
  )
  const comment = renderMarkdown(report(targets), { mostBytes: MOST_COMMENT_BYTES })
  expect(comment.match(/^\| `Application argocd\/app-\d*[02468]`/gm)).toHaveLength(200)
})

test('a note does not repeat the name that its line begins with', () => {
  const untouched = (name) =>
    target({ name, result: 'succeeded', message: `Application argocd/${name}: its source does not change.` })
  const both = report([untouched('cart'), untouched('shop')])
  expect(overviewTable(both)[1]).toBe('Application argocd/cart  succeeded  its source does not change.')
  expect(renderMarkdown(both, { mostBytes: 10_000 })).toContain('| its source does not change. |')
})

test.each([
  ['succeeded', '<summary>Rollback of Application argocd/shop</summary>'],
  ['failed', '### Rollback of `Application argocd/shop`'],
])('the resources of a rollback that %s are told from those of the deploy', (result, title) => {
  const rollback = target({ result, resources: running('shop:1') })
  const summary = renderMarkdown(report([target({ resources: running('shop:2'), rollback })]), {
    mostBytes: 10_000,
  })
  expect(summary).toContain('### `Application argocd/shop`')
  expect(summary).toContain(title)
})

test('what a child that is also a target has to show is shown once', () => {
  const diagnosis = [{ summary: 'it crashes', pods: [], events: [] }]
  const owner = (name) => target({ name, resources: [row('web', { diagnosis, diff: '+a' })] })
  const counted = (all) => [
    resourceTable(all).length - 1,
    detailsOf(all).filter((it) => it.includes('+a')).length,
    renderMarkdown(all, { mostBytes: 10_000 }).split('it crashes').length - 1,
  ]
  expect(counted(report([owner('shop'), target({ name: 'root', children: [owner('shop')] })]))).toEqual([
    1, 1, 1,
  ])
  // Two targets may deploy objects of one name to two clusters, whose one cause stands once.
  expect(counted(report([owner('east'), owner('west')]))).toEqual([2, 2, 1])
})
