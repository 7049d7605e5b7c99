import { expect, test } from '@jest/globals'
import { deployment, inNamespace } from '../../lab/fixtures.js'
import { changeOf } from '../../src/diff/change.js'
import { refOf } from '../../src/model/objects.js'
import { byCause, causeWithTargets, foldedWarnings } from '../../src/report/causes.js'
import { renderMarkdown } from '../../src/report/markdown.js'
import { ProgressLog } from '../../src/report/progress.js'
import { changeLines, detailsOf } from '../../src/report/terminal.js'
import { report, row, target } from '../support/reports.js'
import { VirtualClock } from '../support/virtual-clock.js'

const summaryOf = (it) => renderMarkdown(it, { mostBytes: 1_000_000, details: true })
const times = (text, part) => text.split(part).length - 1
const HEALTHY = { result: 'succeeded', proved: 'healthy' }
const source = (previousRevision, revision) => [
  { repository: 'git.example.com/config', previousRevision, revision },
]
const running = (tag, more) => [row('web', { images: [`acme/shop:${tag}`], ...more })]

function crashing(index) {
  const summary = `container "api" exits with code 1 (CrashLoopBackOff, ${index + 2} restarts)`
  const diagnosis = [{ summary, pods: [`web-${index}`], events: [], log: `12:00:0${index} no DATABASE_URL` }]
  const resources = running('2', { namespace: `ns${index}`, health: 'degraded', message: summary, diagnosis })
  return target({ name: `app${index}`, message: `Deployment ns${index}/web: ${summary}`, resources })
}

test('one cause in six targets stands once in each view, with its targets', () => {
  const targets = [0, 1, 2, 3, 4, 5].map(crashing)
  const red = report(targets, { message: `6 of 6 targets did not succeed. ${targets[0].message}` })
  const lines = []
  const log = new ProgressLog(new VirtualClock(0), (line) => lines.push(line))
  log.changed(() => targets)
  log.close()
  const annotations = byCause(targets).map(causeWithTargets)
  for (const view of [summaryOf(red), lines.join('\n'), detailsOf(red).join('\n'), annotations.join('\n')])
    expect(times(view, 'exits with code 1')).toBe(1)
  expect(times(summaryOf(red), 'no DATABASE_URL')).toBe(1)
  expect(annotations[0]).toMatch(/app0: .*The same in Application argocd\/app1, .*app5\.$/)
})

test('another cause, or another log, is told too', () => {
  const other = crashing(2)
  other.resources[0].diagnosis[0].log = 'out of disk'
  const blocked = target({
    name: 'db',
    result: 'blocked',
    message: 'Application argocd/db: a sync window is closed.',
  })
  expect(summaryOf(report([crashing(1), other, blocked]))).toMatch(
    /sync window is closed[^]*no DATABASE_URL[^]*out of disk/,
  )
})

test('a warning that differs only in its target stands once', () => {
  const warnings = ['a', 'b'].map((name) => `Application argocd/${name}: it is at a later commit.`)
  expect(foldedWarnings({ warnings: [...warnings, 'Another.'] })).toEqual([
    `${warnings[0]} The same for Application argocd/b.`,
    'Another.',
  ])
})

test('after a rollback, the heading says so, what is live comes first, and only the net change is listed', () => {
  const moved = (name, more) =>
    target({
      name,
      previousImages: ['acme/shop:1.0'],
      resources: running('1.1'),
      sources: source('aaa', 'bbb'),
      ...more,
    })
  const rollback = target({
    ...HEALTHY,
    revision: 'aaa',
    previousImages: ['acme/shop:1.1'],
    resources: running('1.0'),
    sources: source('bbb', 'aaa'),
  })
  const undone = report([moved('shop', { rollback }), moved('cart', HEALTHY)])
  expect(summaryOf(undone)).toMatch(
    /^## ❌ Sync failed, and was rolled back\n\nm\n\n\*\*Live now:\*\* `aaa` with `shop:1.0` in 1 target, healthy again/,
  )
  expect(changeLines(undone)).toEqual([
    'Image acme/shop: 1.0 → 1.1, in cart',
    'Revision of git.example.com/config: aaa → bbb, in cart',
  ])
})

test.each([
  [2, '| `acme/shop` ⚠️&nbsp;differs | `1.1` | `1.0` |'],
  [9, '| `acme/shop` ⚠️&nbsp;differs | `1.1` in `t0`<br>`1.0` in `t1`, `t2`'],
  [1, '| `acme/shop` | `1.1` |'],
])('the status of %i targets says what runs where', (amount, line) => {
  const targets = Array.from({ length: amount }, (_, index) =>
    target({ ...HEALTHY, name: `t${index}`, resources: running(index ? '1.0' : '1.1') }),
  )
  const summary = summaryOf(report(targets, { operation: 'status', result: 'succeeded' }))
  expect(summary).toMatch(/^## ✅ What runs where/)
  expect(summary).toContain(line)
})

test('a diff opens with its cause, says which values change, and shows alike new objects once', () => {
  const changed = (before, after) => {
    const action = before ? 'configured' : 'created'
    return { ...refOf(after), action, ...changeOf(action, before, after) }
  }
  const web = (replicas) => inNamespace('shop', deployment('web', 'shop:1', { replicas }))
  const added = ['east', 'west', 'north'].map((it) =>
    changed(undefined, inNamespace(it, deployment(`shop-${it}`, 'shop:1', { env: { REGION: it } }))),
  )
  const targets = [
    target({ name: 'a', result: 'succeeded', resources: [changed(web(1), web(3)), ...added] }),
    target({ name: 'b', message: 'it does not build' }),
  ]
  const text = summaryOf(report(targets, { operation: 'diff' }))
  expect(text).toMatch(/it does not build[^]*\| Target .*[^]*`Deployment web`: replicas 1 → 3<br>3 created/)
  expect(times(text, '+kind: Deployment')).toBe(1)
})

test('the heartbeat does not spell out a trouble that another target has shown', async () => {
  const clock = new VirtualClock(0)
  const lines = []
  const log = new ProgressLog(clock, (line) => lines.push(line))
  const waiting = [0, 1, 2].map(crashing).map((it) => ({
    ...it,
    message: '',
    awaiting: [`Deployment ns/web (degraded: ${it.resources[0].message})`],
  }))
  log.changed(() => waiting)
  await clock.through(new Promise((resolve) => clock.after(5_000, resolve)))
  log.close()
  expect(
    lines.filter((line) => line.includes('waiting for')).map((line) => line.endsWith('(as above)')),
  ).toEqual([false, true, true])
})
