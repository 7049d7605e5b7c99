import { describe, expect, test } from '@jest/globals'
import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../src/base/errors.js'
import { refuseForStages } from '../../src/drivers/argo/operations/application-set.js'
import { kindsOf, parseInputs } from '../../src/inputs/check.js'
import { requestOf } from '../../src/inputs/intent.js'
import { INPUT_GROUPS, INPUT_LIST } from '../../src/inputs/table.js'
import { OPERATIONS } from '../../src/model/inputs.js'
import { goalFor } from '../../src/model/request.js'

/** For each input, a value that is not its default. A flag needs none. */
const SAMPLES = {
  targets: 'other',
  selector: 'team=a',
  'from-repository': 'true',
  'if-no-targets': 'succeed',
  kind: 'gitrepository',
  namespace: 'other',
  revision: 'v2',
  'revision-match': 'exact',
  wait: 'applied',
  timeout: '1m',
  soak: '5s',
  'health-rules': '[{ apiVersion: x.io/v1, kind: Widget, current: "true" }]',
  verify: 'true',
  resources: 'Deployment/web',
  'ignore-resources': 'Deployment/web',
  'expect-images': 'shop:3',
  'on-conflict': 'fail',
  'on-cancel': 'terminate',
  images: 'shop:3',
  waves: '- size: 1',
  'healthy-for': '2h',
  reason: 'A freeze',
  cascade: 'orphan',
  'write-back': 'pull-request',
  'images-from': 'staging',
  'write-to': 'values.yaml:image.tag',
  'commit-message': 'Deploy',
  'auto-merge': 'squash',
  'sync-options': 'Replace=true',
  'retry-limit': '2',
  parameters: 'a=b',
  unset: 'all',
  'rollback-to': 'id:1',
  manifests: 'other',
  values: 'a: b',
  release: 'other',
  variables: 'A=b',
  'prune-kinds': 'Namespace',
  'preview-state': 'absent',
  ttl: '7d',
}

/** The host treats these alike under every operation. An input with only `matters` tunes a wait or a read, where there is one. */
const OF_THE_HOST = ['Reports on GitHub', 'Connection', "Argo CD's server"]
const CHECKED = INPUT_GROUPS.filter(({ title }) => !OF_THE_HOST.includes(title))
  .flatMap(({ inputs }) => inputs)
  .filter(({ name, fits, matters }) => name !== 'operation' && (fits || !matters))

const KINDS = {
  Application: { targets: 'shop' },
  ApplicationSet: { targets: 'appset/shop' },
  'RollingSync set': { targets: 'appset/shop' },
  Kustomization: { targets: 'ks/shop' },
  HelmRelease: { targets: 'hr/shop' },
  GitRepository: { targets: 'gitrepo/shop' },
  Deployment: { targets: 'deployment/shop' },
  release: { release: 'shop' },
  manifests: { release: 'shop', manifests: 'deploy' },
}
const STEPS = [
  ...OPERATIONS.map((operation) => ({ operation })),
  { operation: 'sync', 'write-back': 'commit', images: 'shop:2' },
  { operation: 'sync', 'write-back': 'commit', 'images-from': 'dev' },
  ...['sync', 'apply', 'promote'].map((operation) => ({ operation, wait: 'paused' })),
  { operation: 'rollback', 'write-back': 'commit' },
  { operation: 'rollback', 'write-back': 'pull-request' },
  { operation: 'doctor', 'write-back': 'commit', images: 'shop:2' },
]
/** `doctor` takes the place of any operation, and checks the rights of these whatever their inputs are. */
const OF_OTHER_OPERATIONS = ['cascade', 'reason', 'rollback-to', 'preview-state', 'ttl']
const ROLLING = { spec: { strategy: { type: 'RollingSync' } } }

/** All that decides what a driver does and proves. Undefined if the step is refused. */
function effectOf(given, kind) {
  try {
    const inputs = parseInputs((name) => given[name])
    const request = requestOf(inputs)
    const { intent, settings, selection } = request
    const goal = intent.is === 'doctor' ? request.goal : goalFor(kindsOf(inputs)[0], request)
    const sync = intent.sync ?? intent
    if (kind === 'RollingSync set' && sync.is === 'sync') refuseForStages(ROLLING, goal, sync)
    const looks = goal.level !== 'none' || ['diff', 'doctor', 'abort'].includes(intent.is)
    return { selection, intent, settings, goal: looks && goal }
  } catch (error) {
    if (error instanceof Refusal) return undefined
    throw error
  }
}

const sampleOf = (input) => SAMPLES[input.name] ?? { true: 'false', false: 'true' }[input.default]

test('each input has a sample, and each sample an input', () => {
  expect(CHECKED.filter((input) => !sampleOf(input)).map(({ name }) => name)).toEqual([])
  expect(INPUT_LIST.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(SAMPLES)))
})

test.each([
  [{ 'images-from': 'dev' }, { images: 'shop' }],
  [{ operation: 'rollback' }, { 'rollback-to': 'shop:1' }],
  [{ operation: 'rollback' }, { 'rollback-to': 'abc1234' }],
])('with write-back and %j, %j is honoured for each kind that takes a commit', (step, input) => {
  for (const kind of ['Application', 'ApplicationSet', 'RollingSync set', 'Kustomization', 'HelmRelease']) {
    const given = { ...KINDS[kind], 'write-back': 'commit', ...step }
    expect([undefined, effectOf(given, kind)]).not.toContainEqual(effectOf({ ...given, ...input }, kind))
  }
})

const cases = Object.entries(KINDS).flatMap(([kind, target]) =>
  STEPS.map((step) => ({ kind, step, given: { ...target, ...step } })).filter(({ given }) =>
    effectOf(given, kind),
  ),
)

describe.each(cases)('for $kind under $step', ({ kind, given }) => {
  test('every input is honoured or refused', () => {
    const plain = effectOf(given, kind)
    const dropped = CHECKED.filter(
      (input) =>
        given[input.name] !== sampleOf(input) &&
        isDeepStrictEqual(effectOf({ ...given, [input.name]: sampleOf(input) }, kind), plain),
    )
    const excused = given.operation === 'doctor' ? OF_OTHER_OPERATIONS : []
    expect(dropped.map(({ name }) => name).filter((name) => !excused.includes(name))).toEqual([])
  })
})

test('every input is honoured somewhere', () => {
  const isHonoured = (input) =>
    cases.some(({ kind, given }) => effectOf({ ...given, [input.name]: sampleOf(input) }, kind))
  expect(CHECKED.filter((input) => !isHonoured(input)).map(({ name }) => name)).toEqual([])
})
