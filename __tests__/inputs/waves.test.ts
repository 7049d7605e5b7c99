import { describe, expect, test } from '@jest/globals'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { systemClock } from '../../src/base/clock.js'
import { lifetime } from '../../src/base/lifetime.js'
import { Secrets } from '../../src/base/secrets.js'
import { lastChangeOf } from '../../src/health/healthy-since.js'
import { openConnections } from '../../src/hosts/connections.js'
import { parseInputs } from '../../src/inputs/check.js'
import { APPLICATION } from '../../src/model/kinds.js'
import { nameAndPlace } from '../../src/model/objects.js'
import { batchesOf } from '../../src/plans/waves/arrange.js'

const inputsOf = (given) => parseInputs((name) => ({ targets: 'shop', timeout: '1h', ...given })[name])
const CLEAN = '- targets: a\n- selector: ring=canary\n  bake: 10m\n- size: 25%\n  tolerate: 1'

function fileWith(bytes) {
  const file = join(mkdtempSync(join(tmpdir(), 'waves-')), 'the waves.yaml')
  writeFileSync(file, bytes)
  return file
}

test.each([
  ['indented', CLEAN.replace(/^/gm, '    ')],
  ['with CRLF and comments', `# Order\r\n${CLEAN.replaceAll('\n', ' # why\r\n')}\r\n`],
  ['as JSON', '[{"targets":["a"]},{"selector":"ring=canary","bake":600},{"size":"25 %","tolerate":"1"}]'],
  ['in a file with a BOM', fileWith(`\ufeff${CLEAN}`)],
  ['in a UTF-16 file', fileWith(Buffer.from(`\ufeff${CLEAN}`, 'utf16le'))],
  ['in a file, under its own key', fileWith(`waves:\n${CLEAN}`)],
])('waves %s are the same', (_, waves) => {
  expect(inputsOf({ waves }).waves).toEqual(inputsOf({ waves: CLEAN }).waves)
})

test.each([
  [{ waves: '- sise: 1' }, 'has the unknown key "sise" in entry 1. Did you mean "size"?'],
  [{ waves: '- size: 0' }, '"size" must be a count from 1'],
  [{ waves: '- size: 0%' }, 'a percentage above 0'],
  [{ waves: '- size: 101%' }, 'up to 100'],
  [{ waves: '- size: 1.5' }, 'not "1.5"'],
  [{ waves: '- tolerate: -1' }, '"tolerate" must be a count'],
  [{ waves: '- bake: soon' }, '"bake" must be a duration'],
  [{ waves: '- targets:\n- size: 1' }, 'has a wrong entry 1: "targets" is empty'],
  [{ waves: '- selector: {ring: canary}' }, '"selector" must be text'],
  [{ waves: '- a' }, 'names the file'],
  [{ waves: '[]' }, 'takes 1 to 100 entries'],
  [{ waves: '- size: 1\n- targets: a' }, 'leaves none for entry 2'],
  [{ waves: '- bake: 1h' }, 'add up to 1h, but "timeout" is 1h'],
  [{ waves: '- size: 1', wait: 'none' }, 'no wave would be proved'],
  [{ waves: '- bake: 1m', wait: 'applied' }, 'is about health'],
  [{ waves: '- size: 1', operation: 'status' }, 'does not apply to "status"'],
  [{ waves: '- size: 1', operation: 'rollback', 'write-back': 'commit' }, 'does not apply to "rollback"'],
  [{ 'rollback-on-failure': 'al' }, 'must be one of true, false, all'],
  [{ 'healthy-for': '2h' }, 'needs "images-from"'],
  [{ 'only-changed': 'true', force: 'true' }, 'is to act on every target'],
  [{ targets: 'shop@' }, 'takes a place after the @'],
])('%j is refused', (given, message) => {
  expect(() => inputsOf(given)).toThrow(message)
})

describe('sorting targets into waves', () => {
  /** A name that ends in ! is in a place that is down, and one that ends in c has the label. */
  function sorted(waves, targets) {
    const found = targets.split(' ').map((it) => {
      const [name, place] = it.replace('!', '').split('@')
      return { ...APPLICATION, namespace: 'argocd', name, place, failure: it.endsWith('!') }
    })
    const hasLabels = (_, { name, failure }) => (failure ? undefined : name.endsWith('c'))
    const batches = batchesOf(inputsOf({ waves: JSON.stringify(waves) }).waves, found, hasLabels)
    return batches.map(({ refs }) => refs.map(nameAndPlace).join(' ')).join(' | ')
  }
  const CANARY = { selector: 'ring=canary' }

  test.each([
    [[{ size: '25%' }], 'e d c b a', 'a b | c d | e'],
    [[{ size: 9 }], 'b a', 'a b'],
    [[{ targets: 'c' }, CANARY, {}], 'a bc c', 'c | bc | a'],
    [[{ targets: 'a', ...CANARY }, {}], 'a b c', 'a c | b'],
    [[{ targets: 'a@us' }, { targets: 'a' }, {}], 'a@eu a@us b@us', 'a@us | a@eu | b@us'],
    [[{ targets: '*@eu-*' }, {}], 'a@eu-1 b@eu-2 a@us', 'a@eu-1 b@eu-2 | a@us'],
    [[CANARY, {}], 'c@eu a@eu *@us!', 'c@eu | *@us a@eu'],
    [[CANARY, {}], 'a@eu *@us!', '*@us | a@eu'],
    [[{ targets: 'a@us' }, {}], 'a@eu *@us!', '*@us | a@eu'],
  ])('%j over %s', (waves, targets, expected) => {
    expect(sorted(waves, targets)).toBe(expected)
  })

  test.each([
    [[{ targets: 'a' }], 'a b', 'has no entry for Application argocd/b'],
    [[{ targets: 'a, bb' }, {}], 'a b', "names bb in entry 1, which is none of the step's targets"],
    [
      [{ targets: 'c' }, CANARY, {}],
      'a c',
      'Entry 2 of "waves" matches none of the targets that the entries before it leave',
    ],
  ])('%j over %s is refused', (waves, targets, message) => {
    expect(() => sorted(waves, targets)).toThrow(message)
  })
})

describe('places', () => {
  const names = ['prod-eu', 'prod-us', 'staging', 'my lab, old', 'arn:aws:eks:eu:1:cluster/prod-ap']
  const kubeconfig = JSON.stringify({
    clusters: names.map((name, index) => ({ name, cluster: { server: `https://127.0.0.1:${index + 1}` } })),
    contexts: names.map((name) => ({ name, context: { cluster: name } })),
  })
  const SERVERS = {
    'argocd-server': 'eu=127.0.0.1:1\r\n us = https://127.0.0.1:2/',
    'argocd-token': 'us=b.b.b\neu=a.a.a',
  }
  const open = (given, env = {}) =>
    openConnections(inputsOf(given), {
      env,
      secrets: new Secrets(),
      clock: systemClock,
      signal: lifetime().signal,
    })
  const chosen = (given) => open(given).sites.chosen.map(({ place }) => place)

  test.each([
    [{ kubeconfig, context: 'staging' }, [undefined]],
    [{ kubeconfig, context: 'my lab, old' }, [undefined]],
    [{ kubeconfig, context: 'staging, prod-*' }, ['staging', 'prod-eu', 'prod-us']],
    [{ kubeconfig, context: '["prod-us", "prod-eu"]' }, ['prod-us', 'prod-eu']],
    [{ kubeconfig, context: '*prod-{ap,us}' }, [names[4], 'prod-us']],
    [{ kubeconfig, targets: `shop@${names[4]} shop@staging` }, [names[4]]],
    [SERVERS, ['eu', 'us']],
    [{ ...SERVERS, context: 'u*' }, [undefined]],
  ])('%# chooses its places', (given, expected) => {
    expect(chosen(given)).toEqual(expected)
  })

  test.each([
    [{ kubeconfig, context: 'prod-eu, stagin' }, /no context "stagin".*Did you mean "staging"/],
    [{ kubeconfig, context: 'test-*' }, 'no context "test-*"'],
    [{ kubeconfig, context: 'staging', targets: 'shop@prod' }, 'no context "prod"'],
    [
      { kubeconfig, context: 'prod-*', 'argocd-server': 'x', 'argocd-token': 'a.a.a' },
      'must say which it serves',
    ],
    [
      { kubeconfig, context: 'prod-*', 'write-back': 'commit', 'images-from': 'dev' },
      'must name one, as dev@prod-eu',
    ],
    [{ ...SERVERS, 'argocd-token': 'a.a.a' }, 'so that each gets only its own'],
    [{ ...SERVERS, 'argocd-headers': 'Cookie: a=b' }, 'so that each gets only its own'],
    [{ ...SERVERS, 'argocd-token': 'eu=a.a.a' }, 'needs "argocd-token" or "argocd-dex-connector" for us'],
    [{ ...SERVERS, 'argocd-token': 'eu=a.a.a\nus=' }, "has no value in entry 2. Check the secret's name"],
    [{ ...SERVERS, 'argocd-token': 'eu=a.a.a\nus=b.b.b\nap=c.c.c' }, 'Its names are: eu, us'],
  ])('%# is refused', (given, message) => {
    expect(() => open(given, { ARGOCD_AUTH_TOKEN: 'z.z.z' })).toThrow(message)
  })
})

describe('since when a workload has been healthy', () => {
  const at = (minute) => `2030-01-01T00:${minute}:00Z`
  const pod = (readyAt, restartedAt) => ({
    status: {
      conditions: [{ type: 'Ready', lastTransitionTime: at(readyAt) }],
      containerStatuses: [
        { restartCount: restartedAt ? 1 : 0, state: { running: { startedAt: at(restartedAt ?? readyAt) } } },
      ],
    },
  })
  const managedFields = [{ time: at(10) }, { time: at(59), subresource: 'scale' }]
  const workload = (kind, conditions, apiVersion = 'apps/v1') => ({
    apiVersion,
    kind,
    metadata: { managedFields },
    status: { conditions },
  })
  const rolledOut = [{ lastTransitionTime: at('00'), lastUpdateTime: at(12) }]

  test.each([
    [
      "a Deployment's rollout, whatever pods came later",
      workload('Deployment', rolledOut),
      [pod(11), pod(40)],
      12,
    ],
    ['a restart', workload('Deployment', rolledOut), [pod(11, 30)], 30],
    ["a StatefulSet's youngest pod", workload('StatefulSet'), [pod(11), pod(20)], 20],
    ['the last write to a CronJob', workload('CronJob', undefined, 'batch/v1'), [], 10],
    ['nothing, for a StatefulSet whose pods cannot be read', workload('StatefulSet'), undefined, undefined],
    [
      'nothing, for a Deployment whose pods cannot be read',
      workload('Deployment', rolledOut),
      undefined,
      undefined,
    ],
    ['nothing, for a Deployment without conditions', workload('Deployment'), [pod(11)], undefined],
  ])('is dated by %s', (_, object, pods, minute) => {
    expect(lastChangeOf(object, pods)).toBe(minute && Date.parse(at(minute)) + 1_000)
  })
})
