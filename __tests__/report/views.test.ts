import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { micromark } from 'micromark'
import { gfm, gfmHtml } from 'micromark-extension-gfm'
import { logText } from '../../src/base/escape.js'
import { Secrets } from '../../src/base/secrets.js'
import { MOST_CHECK_BYTES, statusText } from '../../src/forge/checks.js'
import { MOST_COMMENT_BYTES } from '../../src/forge/comment.js'
import { renderMarkdown } from '../../src/report/markdown.js'
import { outputsOf } from '../../src/report/outputs.js'
import { redactReport } from '../../src/report/redact.js'
import { detailsOf, resourceTable } from '../../src/report/terminal.js'
import { report, row, target } from '../support/reports.js'

const SEEDED = { seed: 1, numRuns: 150 }
const WHOLE = { mostBytes: 1_000_000, details: true }

/** A report with the text in every place that the cluster can fill. */
function reportWith(text, name = text) {
  const diagnosis = [
    { cause: 'crash', summary: text, pods: [name], container: name, events: [text], log: text },
  ]
  const resources = [row(name, { message: text, images: [text], health: 'degraded', diagnosis, diff: text })]
  const about = {
    message: text,
    result: 'timed-out',
    revision: name,
    awaiting: [text],
    conditions: [{ type: name, message: text }],
    history: [{ id: 0, revision: name, by: name }],
  }
  return report([target({ ...about, name, resources }), target()], { message: text, warnings: [text] })
}

const pieces = [
  '::error::',
  '##[',
  '##[error]',
  '\r',
  '\n',
  '\r\n',
  '\n\n',
  '\u2028',
  '`',
  '```',
  '````',
  '~~~',
  '|',
  '\\',
  '\\|',
  '<b>',
  '</details>',
  '<!--',
  '&lt;',
  '[a](https://x.io)',
  '![a](b)',
  'https://x.io',
  'www.x.io',
  'a@x.io',
  '@name',
  '#12',
  '# ',
  '- ',
  '1. ',
  '> ',
  '---',
  '===',
  '*a*',
  '_a_',
  '$a$',
  '    ',
  '\t',
  '\u001b[31m',
  ' ',
  'a',
]
const hostile = fc
  .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 8 })
  .map((parts) => `${parts.join('')}z`)
const toHtml = (markdown) =>
  micromark(markdown, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] })
const tagsOf = (html) => html.match(/<[^>]*>/g)

test('text from the cluster changes nothing of the structure of a page, and mentions nobody', () => {
  const plain = tagsOf(toHtml(renderMarkdown(reportWith('plain'), WHOLE)))
  fc.assert(
    fc.property(hostile, (text) => {
      const html = toHtml(renderMarkdown(reportWith(text), WHOLE))
      expect(tagsOf(html)).toEqual(plain)
      expect(html.replace(/<code[^]*?<\/code>/g, '')).not.toMatch(/@\w|#\d/)
    }),
    SEEDED,
  )
})

test('text from the cluster issues no workflow command', () => {
  fc.assert(
    fc.property(hostile, (text) => {
      const printed = [text, ...detailsOf(reportWith(text)), ...resourceTable(reportWith(text))]
        .map(logText)
        .join('\n')
      for (const line of printed.split(/\r\n|[\r\n]/)) expect(line).not.toMatch(/^\s*::|##\[/)
    }),
    SEEDED,
  )
})

test('a credential or Secret value reaches no view, raw, quoted or as base64', () => {
  const value = fc.string({ unit: fc.constantFrom(...'QXZ79"\\$.*(|é'), minLength: 6, maxLength: 40 })
  fc.assert(
    fc.property(value, fc.constantFrom('credential', 'stringData', 'data'), (secret, how) => {
      const secrets = new Secrets()
      const encoded = Buffer.from(secret).toString('base64')
      if (how === 'credential') secrets.addCredential(secret)
      else secrets.addValuesOf({ [how]: { key: how === 'data' ? encoded : secret } })
      const quoting = (raw, quoted, base64) => `bad value ${raw}, that is "${quoted}" or ${base64}`
      const shown = redactReport(
        reportWith(quoting(secret, JSON.stringify(secret).slice(1, -1), encoded), 'web'),
        secrets,
      )
      expect(shown).toEqual(reportWith(quoting('***', '***', '***'), 'web'))
    }),
    SEEDED,
  )
})

test("no part shows of Secret values that overlap, of a very long one, or of a URL's password", () => {
  const secrets = new Secrets()
  const long = Array.from({ length: 5_000 }, (_, index) => index).join('-')
  secrets.addValuesOf({
    stringData: { one: 'open-sesame', two: 'sesame-seed', long, url: 'postgres://app:hunter2@db/shop' },
  })
  expect(secrets.redact(`a open-sesame-seed b ${long} c hunter2`)).toBe('a *** b *** c ***')
})

test.each([
  'Secret "db" is invalid: data[pin]: Invalid value: "hunter2"',
  'secrets "db" is forbidden: ValidatingAdmissionPolicy \'p\' denied request: weak password hunter2',
  'failed to create typed patch object (shop/db; /v1, Kind=Secret): .stringData.pin: expected string, got &value.valueUnstructured{Value:hunter2}',
  'Secret/shop/db dry-run failed: admission webhook "w" denied the request: hunter2',
  'error when applying patch:\n{"stringData":{"pin":"hunter2"}}\nto:\nResource: "/v1, Resource=secrets", GroupVersionKind: "/v1, Kind=Secret"',
  'failed to list refs of https://deploy:hunter2@git.example.com/shop.git',
])('a value that the run never saw is withheld from: %s', (message) => {
  expect(new Secrets().redactMessage(message)).not.toContain('hunter2')
})

test('5,000 resources with long messages fit every view, with the failures kept', () => {
  const resources = Array.from({ length: 5_000 }, (_, index) =>
    row(`r${index}`, {
      message: '𝄞é<'.repeat(500),
      ...(index % 1_000 === 999 ? { action: 'failed' } : { action: index % 2 ? 'unchanged' : 'configured' }),
    }),
  )
  for (const mostBytes of [1_000_000, MOST_COMMENT_BYTES, MOST_CHECK_BYTES]) {
    const markdown = renderMarkdown(report([target({ resources })]), { mostBytes, details: true })
    expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(mostBytes)
    expect(markdown.match(/shop\/r\d+/g).slice(0, 5)).toEqual([
      'shop/r999',
      'shop/r1999',
      'shop/r2999',
      'shop/r3999',
      'shop/r4999',
    ])
    expect(markdown).toMatch(/\d+ rows or details were left out/)
  }
  expect(statusText(resources[0].message)).toMatch(/^[é<]{139}…$/)
})

test('unchanged rows fold away, and logs need details', () => {
  const resources = [row('same', { action: 'unchanged' }), row('new', { action: 'created' })]
  const markdown = renderMarkdown(report([target({ resources })]), WHOLE)
  expect(markdown).toMatch(/shop\/new[^]*<details><summary>1 unchanged[^]*shop\/same/)
  expect(renderMarkdown(reportWith('text'), { ...WHOLE, details: false })).not.toContain('```')
})

test('the revision output is set only when all targets agree', () => {
  const revisionOf = (...revisions) =>
    outputsOf(report(revisions.map((revision) => target({ revision })))).revision
  expect([revisionOf('a', 'a'), revisionOf('a', 'b'), revisionOf('a', undefined)]).toEqual(['a', '', ''])
})
