import { expect, test } from '@jest/globals'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { compileRules } from '../../src/health/rules/user-rules.js'
import { parseHealthRules } from '../../src/inputs/health-rules.js'

const WIDGET = { group: 'example.com', kind: 'Widget' }
const RULE = `- apiVersion: example.com/v1
  kind: Widget
  inProgress: status.mood == 'busy'
  failed: status.mood in ['busy', 'sour']
  current: status.parts - spec.parts >= 0
`
const withCurrent = (current) => JSON.stringify([{ apiVersion: 'example.com/v1', kind: 'Widget', current }])
const compile = async (text) => compileRules(parseHealthRules(text.trim()))

async function judge(text, status) {
  const widget = {
    apiVersion: 'example.com/v2',
    kind: 'Widget',
    metadata: { generation: 2 },
    spec: { parts: 2 },
  }
  const health = (await compile(text))(WIDGET)(status ? { ...widget, status } : widget)
  return `${health.certain ? 'certain' : health.status}: ${health.message}`
}

test.each([
  [{ mood: 'fine', parts: 2 }, /^healthy/],
  [{ mood: 'fine', parts: 1 }, /^progressing: "current" .* not true yet: status.parts - spec.parts/],
  [{ mood: 'busy', parts: 2 }, /^progressing: "inProgress"/],
  [{ mood: 'sour', parts: 2 }, /^certain: "failed" of its health rule is true: status.mood in/],
  [{ mood: 'sour', error: 'out of parts' }, /^certain: .*: out of parts$/],
  [{ mood: 'sour', observedGeneration: 1 }, /^progressing: its controller has not seen/],
  [{ mood: 'fine' }, /^progressing: .*absent.*parts/],
  [undefined, /^progressing: .*absent.*status/],
  [{ mood: 'fine', parts: 'two' }, /^degraded: "current" of its health rule cannot be evaluated/],
])('a rule on the status %j', async (status, expected) => {
  expect(await judge(RULE, status)).toMatch(expected)
})

test.each([
  [
    "status.conditions.filter(e, e.type == 'Ready').all(e, e.observedGeneration == metadata.generation)",
    /^healthy/,
  ],
  ["status.?phase.orValue('Up') == 'Up' && !has(status.error)", /^healthy/],
  ["status.conditions[1].type == 'Ready'", /^progressing/],
  ['status.conditions', /^degraded: .*neither true nor false/],
])('the expression %s', async (current, expected) => {
  const status = { conditions: [{ type: 'Ready', observedGeneration: 2 }] }
  expect(await judge(withCurrent(current), status)).toMatch(expected)
})

test.each([
  'has(status.conditions[0].type) && !has(status.conditions.filter(e, true)[0].reason)',
  "status.phase.matches('(?i)^ready$') && matches(status.phase, '[[:upper:]]')",
  "status.phase.replace('e', 'E').charAt(1) == 'E' && 'aaa'.replace('a', 'b', 2).reverse() == 'abb'",
  "'%s/%d'.format([status.phase, 2]) == 'Ready/2' && strings.quote('a') == '\"a\"'",
  "sets.contains(status.conditions.map(e, e.type), ['Ready']) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])",
  "string(base64.decode(base64.encode(b'up'))) == 'up'",
  "status.?phase.optMap(it, it + '!').orValue('') == 'Ready!' && !status.?mood.optFlatMap(it, optional.of(it)).hasValue()",
  "status.conditions.first().hasValue() && !optional.ofNonZeroValue('').hasValue()",
  "(1 + 2) * 3 == 9 && !(true && false) && 1.0 < 2 && 'a\\nb'.size() == 3",
])("Flux's expression %s holds", async (current) => {
  const status = { phase: 'Ready', conditions: [{ type: 'Ready' }] }
  expect(await judge(withCurrent(current), status)).toMatch(/^healthy/)
})

test("a kind's own rule comes before its group's, and other groups have none", async () => {
  const rules = await compile(`- apiVersion: example.com/v1\n  current: true\n${RULE}`)
  const statusOf = (kind) => rules(kind)?.({ metadata: {} }).status
  expect([WIDGET, { ...WIDGET, kind: 'Gadget' }, { ...WIDGET, group: 'example.org' }].map(statusOf)).toEqual([
    'progressing',
    'healthy',
    undefined,
  ])
})

test('rules read the same however they are pasted or saved', () => {
  const indented = RULE.replace(/^/gm, '    ')
  const file = join(mkdtempSync(join(tmpdir(), 'rules-')), 'health rules.yaml')
  writeFileSync(file, Buffer.from(`\ufeff${RULE.replaceAll('\n', '\r\n')}`, 'utf16le'))
  const forms = [
    indented,
    `healthCheckExprs:\n${indented}`,
    `kind: Kustomization\nspec:\n  healthCheckExprs:\n${indented}`,
    RULE.replace(/^../gm, ''),
    file,
  ]
  for (const form of forms) expect(parseHealthRules(form.trim())).toEqual(parseHealthRules(RULE))
  expect(parseHealthRules(RULE)).toEqual([expect.objectContaining(WIDGET)])
})

test.each([
  [withCurrent("status.phase = 'Up'"), /invalid "current" for Widget: Unexpected character/],
  [withCurrent('status.phase.isUp()'), /invalid "current" for Widget: .*isUp/],
  [withCurrent('1 + 1'), /gives int, not true or false/],
  [
    RULE.replace('inProgress', 'inprogress'),
    /unknown key "inprogress" in entry 1. Did you mean "inProgress"/,
  ],
  [RULE.replace(/ {2}current.*/, ''), /needs "current" in entry 1/],
  [RULE.replace('/v1', ''), /needs group\/version/],
  [RULE + RULE, /two rules for Widget of example.com/],
  ['- a: b\n c: d', /cannot be read: line:2/],
  ['- one\n- two', /entry 1 is not one/],
  ['rules/absent.yaml', /does not exist/],
])('bad rules of case %# are refused', async (text, message) => {
  await expect(compile(text)).rejects.toThrow(message)
})
