import { expect, jest, test } from '@jest/globals'
import picocolors from 'picocolors'
import { PassThrough } from 'node:stream'
import { stripVTControlCharacters } from 'node:util'
import { parse } from 'yaml'
import { inputsOf, argumentsOf } from '../../src/hosts/command/flags.js'
import { helpFor } from '../../src/hosts/command/help.js'
import { LiveProgress } from '../../src/hosts/command/live.js'
import { outputOf } from '../../src/hosts/command/output.js'
import { inFlags } from '../../src/hosts/command/wording.js'
import { parseInputs } from '../../src/inputs/check.js'
import { OPERATIONS } from '../../src/model/inputs.js'
import { report, row, target } from '../support/reports.js'

const [PLAIN, COLOURED] = [false, true].map((isOn) => picocolors.createColors(isOn))
const print = (given, format = undefined, stdout = PLAIN) =>
  outputOf(given, format, { stdout, stderr: PLAIN })

test.each([
  ['sync --prune a b', { operation: 'sync', prune: 'true', targets: '\na\nb' }],
  ['a --operation=wait --recursive false', { operation: 'wait', recursive: 'false', targets: '\na' }],
  ['Reconcile -l a=b -l=c -A --json', { operation: 'Reconcile', selector: 'a=b\nc', namespace: '*' }],
  [
    'diff -f - -nshop -ojson --comment=name',
    { operation: 'diff', manifests: '/dev/stdin', namespace: 'shop', comment: 'name' },
  ],
])('%s is read', (line, inputs) => {
  expect(Object.fromEntries(inputsOf(line.split(' ')))).toEqual(inputs)
})

test.each([
  ['sync --revison a', 'There is no flag --revison. Did you mean --revision or --reason?'],
  ['snyc a', 'There is no operation "snyc". Did you mean "sync"?'],
  ['sync a --timeout', "Option '--timeout <value>' argument missing."],
  ['status -A -n shop', '--all-namespaces cannot go with --namespace.'],
])('%s is refused', (line, message) => {
  expect(() => inputsOf(line.split(' '))).toThrow(message)
})

test.each([
  ['--help', { shows: 'help' }],
  ['help apply', { shows: 'help', operation: 'apply' }],
  ['-n sync --prune reconcile -h', { shows: 'help', operation: 'sync' }],
  ['--operation sync version', { operation: 'sync' }],
  ['--version', { shows: 'version' }],
  ['wait --nonsense -o=JSON', { operation: 'wait', output: 'json' }],
])('%s has its intent', (line, intent) => {
  expect(argumentsOf(line.split(' '))).toEqual(intent)
})

test.each(OPERATIONS)('the help of %s fits the terminal, and its examples are valid', (operation) => {
  const help = helpFor(operation, 80)
  const examples = [...help.matchAll(/^ {2}gitops-sync ([^<\n]*)/gm)].map(([, line]) => line.trim())
  expect(examples).not.toEqual([])
  for (const example of examples) {
    const inputs = inputsOf(example.replace(/"\$\(.*\)"/, 'abc1234').split(' '))
    if (example === 'status') inputs.set('if-no-targets', 'succeed')
    expect(parseInputs((name) => inputs.get(name)).operation).toBe(operation)
  }
  expect(help.split('\n').filter((line) => line.length > 80 && !line.includes('gitops-sync'))).toEqual([])
})

test("an operation's help has only the flags that apply", () => {
  const flagsOf = (operation) => helpFor(operation, 100).match(/(?<=^ {2}(?:-\w,| {3}) )--[\w-]+/gm)
  expect(flagsOf('apply')).toEqual(expect.arrayContaining(['--manifests', '--prune', '--grace']))
  for (const flag of ['--selector', '--rollback-to']) expect(flagsOf('apply')).not.toContain(flag)
  for (const flag of ['--prune', '--grace', '--source-host']) expect(flagsOf('suspend')).not.toContain(flag)
})

test.each([
  ['"timeout" must be a duration', '--timeout must be a duration'],
  ['Application a/b: "resources" has "x"', 'Application a/b: --resources has "x"'],
  [
    'Set "recursive: false", or use "on-conflict: terminate".',
    'Set --recursive=false, or use --on-conflict terminate.',
  ],
  ['Set "reset: true", and "wait" is none.', 'Set --reset, and --wait is none.'],
])('%s names flags in a terminal', (message, worded) => {
  expect(inFlags(message)).toBe(worded)
})

test.each([
  ['Use "wait" or "status".'],
  ['container "logs" exits; secret "github-token" not found'],
  ['Did you mean "web" or "release"?'],
  ['unable to parse [patch: "kind: Secret\\nmetadata: {}"]'],
])('%s is left as it is in a terminal', (message) => {
  expect(inFlags(message)).toBe(message)
})

test('standard output has no warnings, and programs get only their format', () => {
  const given = report([target({ resources: [row('web')] })], { warnings: ['Set "prune".'] })
  expect(print(given)).toEqual({
    stdout: 'RESOURCE             ACTION\nDeployment shop/web  configured\n\nSync failed. m',
    stderr: 'Warning: Set --prune.',
  })
  expect([JSON.parse(print(given, 'json').stdout), parse(print(given, 'yaml').stdout)]).toEqual([
    given,
    given,
  ])
  expect(print(given, 'name').stdout).toBe('application/argocd/shop')
  expect(print(report([]))).toEqual({ stdout: '', stderr: 'Sync failed. m' })
})

test('a diff is coloured on a terminal, and cannot bring colours or commands of its own', () => {
  const given = report([target({ resources: [row('web', { diff: '-old\n+new\u001b[5m\n  ::error::x' })] })])
  expect(print(given).stdout).toContain('\n-old\n+new\n  |   ::error::x')
  expect(print(given, undefined, COLOURED).stdout).toContain(
    `${COLOURED.red('-old')}\n${COLOURED.green('+new')}`,
  )
})

test('live progress is redrawn in place, made safe, and erased at the end', () => {
  jest.useFakeTimers()
  const terminal = Object.assign(new PassThrough({ encoding: 'utf8' }), {
    isTTY: true,
    columns: 40,
    rows: 10,
  })
  const live = new LiveProgress(terminal, PLAIN, (text) => text.replace('hunter2', '***'))
  const frame = (awaited) => {
    live.changed(() => [target({ message: '', awaiting: [awaited] })])
    jest.advanceTimersToNextTimer()
    return terminal.read()
  }
  expect(stripVTControlCharacters(frame('hunter2'))).toMatch(
    /Application argocd\/shop .*\n {2}waiting for \*\*\*/,
  )
  const [UP, ERASE] = ['\u001b[1A', '\u001b[2K']
  expect(frame('the pods')).toContain(ERASE)
  live.close()
  expect(terminal.read()).toContain(ERASE + UP)
  expect(jest.getTimerCount()).toBe(0)
  jest.useRealTimers()
})
