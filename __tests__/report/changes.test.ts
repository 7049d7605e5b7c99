import { expect, test } from '@jest/globals'
import { renderMarkdown } from '../../src/report/markdown.js'
import { changeLines } from '../../src/report/terminal.js'
import { report, row, target } from '../support/reports.js'

const [A, B] = ['a', 'b'].map((digit) => digit.repeat(40))
const summaryOf = (more, view = {}) => renderMarkdown(report([target(more)]), { mostBytes: 10_000, ...view })

test.each([
  ['a new tag', ['r:5000/shop:1', 'proxy:1'], ['r:5000/shop:2'], 'configured', ['Image r:5000/shop: 1 → 2']],
  ['a rollout under way', ['shop:1', 'shop:2'], ['shop:2'], 'configured', ['Image shop: 1 → 2']],
  ['a new image', ['proxy:1'], ['shop:2'], 'created', ['Image shop: now 2']],
  ['a new name', ['old/shop:1'], ['shop:2'], 'configured', ['Image shop: old/shop:1 → 2']],
  ['a new name, and two gone', ['a:1', 'b:1'], ['shop:2'], 'configured', ['Image shop: now 2']],
  ['another change', ['shop:1'], ['shop:1'], 'configured', []],
  ["an old hook's pod", ['shop:0', 'shop:1'], ['shop:1'], 'unchanged', []],
])('images, with %s', (_, previousImages, images, action, lines) => {
  expect(
    changeLines(report([target({ previousImages, resources: [row('web', { images, action })] })])),
  ).toEqual(lines)
})

test('a chart beside a commit has its versions, and only a known GitHub gets links', () => {
  const from = (repository) => ({ repository, previousRevision: A, revision: B })
  const chart = { repository: 'charts.example', chart: 'redis', previousRevision: '1.0.0', revision: '1.1.0' }
  const sources = [chart, from('ghe.example/acme/shop'), from('elsewhere.example/acme/shop')]
  const summary = summaryOf({ sources }, { serverUrl: 'https://ghe.example' })
  expect(summary).toContain('- Chart `redis`: `1.0.0` → `1.1.0`')
  expect(summary.match(/(?<=\]\()[^)]+/g)).toEqual(
    [`commit/${A}`, `commit/${B}`, `compare/${A}...${B}`].map(
      (path) => `https://ghe.example/acme/shop/${path}`,
    ),
  )
  expect(summaryOf({ sources: [{ repository: 'github.com/acme/shop', revision: B }] })).toContain(
    `[Commit](https://github.com/acme/shop/commit/${B})`,
  )
})

test('drifted values need details, as a diff does', () => {
  const drift = [{ ...row('web'), fields: [{ path: 'spec.replicas', inGit: '17', live: '23' }] }]
  expect(summaryOf({ drift }, { details: true })).toContain('`spec.replicas` | `17` | `23`')
  expect(summaryOf({ drift })).not.toMatch(/17|23/)
})
