import { describe, expect, test } from '@jest/globals'
import { NO_CULPRITS } from '../../src/drivers/argo/culprits.js'
import { nextStep } from '../../src/drivers/argo/gates/arrival.js'
import { comparedSince, healthyToArgoCd, matchesGit } from '../../src/drivers/argo/gates/deployment.js'
import {
  operationEnded,
  pruningConfirmed,
  wavesHealthy,
  windowOpen,
} from '../../src/drivers/argo/gates/operation.js'
import { parentApplied } from '../../src/drivers/argo/gates/parent.js'
import { reconciled } from '../../src/drivers/argo/gates/reconciled.js'
import { atRest, wholeRevision } from '../../src/drivers/argo/gates/status.js'
import { Survey } from '../../src/health/survey.js'
import { NO_OVERRIDES } from '../../src/model/goal.js'
import { keyOf } from '../../src/model/objects.js'
import { refuted } from '../../src/verdict/check.js'

const [OLD, NEW] = ['a', 'b'].map((digit) => digit.repeat(40))
const WEB = { group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'web' }
const source = { repoURL: 'https://git.example.com/shop', path: 'app' }
const destination = { namespace: 'shop' }
const goal = { level: 'healthy', revisions: [], resources: [], ignoreResources: [], overrides: NO_OVERRIDES }
const terms = { goal, settings: { role: 'deploy', timeout: 600_000 } }
const SAME = { is: 'same', wanted: NEW, observed: NEW }
const OTHER = { is: 'other', wanted: NEW, observed: OLD }
const RENDER_ERROR = { conditions: [{ type: 'ComparisonError', message: 'no such path' }] }

function stateOf(phase, { revision = NEW, sync = {}, resources = [], ...more } = {}) {
  return {
    phase,
    startedAt: '1',
    operation: { sync: { revision, ...sync } },
    syncResult: { revision, resources },
    ...more,
  }
}

function appOf({
  tip = NEW,
  web = 'Synced',
  health = 'Healthy',
  auto = false,
  last = undefined,
  ...status
} = {}) {
  return {
    metadata: { name: 'shop' },
    spec: { source, destination, syncPolicy: auto ? { automated: {} } : {} },
    operation: last?.phase === 'Running' ? last.operation : undefined,
    status: {
      sync: { status: web, revision: tip, comparedTo: { source, destination } },
      health: { status: health },
      resources: [{ ...WEB, status: web }],
      operationState: last,
      ...status,
    },
  }
}

const surveyOf = (is) => new Survey(new Map([[keyOf(WEB), { ref: WEB, is, health: 'healthy' }]]))

/** A failure reads as its result, with "at once" if it gets no patience. */
const spell = (checks) =>
  checks
    .map(({ is, result, patienceMs }) =>
      is === 'failing' ? `${result}${patienceMs === 0 ? ' at once' : ''}` : is,
    )
    .join()

describe('the way of a revision into an Application', () => {
  const selective = stateOf('Succeeded', { sync: { resources: [WEB] } })
  test.each([
    ['in sync at the wanted tip', {}, {}, 'prove'],
    ['in sync and healthy at an older commit', { tip: OLD }, { tipMatch: OTHER }, 'pending'],
    ['out of sync, and manual', { web: 'OutOfSync' }, {}, 'pending'],
    ['out of sync, as a manual child', { web: 'OutOfSync' }, { isChild: true }, 'blocked at once'],
    ['out of sync, and auto-sync does nothing', { web: 'OutOfSync', auto: true }, {}, 'blocked'],
    ['the same, where this run may sync', { web: 'OutOfSync', auto: true }, { sync: {} }, 'start'],
    ['its operation is running', { last: stateOf('Running') }, {}, 'follow'],
    [
      "another commit's operation is running",
      { last: stateOf('Running', { revision: OLD }) },
      { operationMatch: OTHER },
      'pending',
    ],
    ['a dry run of it is running', { last: stateOf('Running', { sync: { dryRun: true } }) }, {}, 'pending'],
    ['in sync after a failed sync', { last: stateOf('Failed') }, {}, 'blame'],
    ['a source that does not render, after a refresh', RENDER_ERROR, { refresh: () => {} }, 'failed at once'],
    ['the same, with no right to refresh', RENDER_ERROR, {}, 'failed'],
    ['in sync by self-healing alone', { last: selective, auto: true }, {}, 'unknown at once'],
    ['the same, where this run may sync', { last: selective, auto: true }, { sync: {} }, 'start'],
    ['healed after a full sync', { last: selective, auto: true, history: [{ revision: NEW }] }, {}, 'prove'],
  ])('%s', (_, app, seen, expected) => {
    const step = nextStep({
      app: appOf(app),
      ...terms,
      pins: [NEW],
      tipMatch: SAME,
      operationMatch: SAME,
      ...seen,
    })
    expect(step.to === 'wait' ? spell([step.check]) : step.to).toBe(expected)
  })
})

describe('an operation', () => {
  const failure = refuted('it', 'the hook failed')
  const retrying = { finishedAt: '2', retryCount: 1 }
  const parked = stateOf('Running', { message: 'Sync operation blocked by sync window' })
  const holding = stateOf('Running', { resources: [{ ...WEB, hookPhase: 'Running' }] })
  test.each([
    ['not picked up', operationEnded, {}, 'pending'],
    ['running', operationEnded, { state: stateOf('Running') }, 'pending'],
    ['succeeded', operationEnded, { state: stateOf('Succeeded') }, 'proved'],
    ['failed', operationEnded, { state: stateOf('Failed'), failure }, 'failed at once'],
    ['between attempts', operationEnded, { state: stateOf('Running', retrying), failure }, 'pending'],
    [
      'retrying what cannot mend',
      operationEnded,
      {
        state: stateOf('Running', { ...retrying, message: 'ComparisonError: path does not exist' }),
        failure,
      },
      'failed at once',
    ],
    [
      'parked by a closed window',
      windowOpen,
      { state: parked, window: { isKnown: true, allowsManualSync: false } },
      'blocked at once',
    ],
    ['parked by one that may allow it', windowOpen, { state: parked, window: { isKnown: false } }, 'blocked'],
    [
      'held for a confirmation',
      pruningConfirmed,
      { state: stateOf('Running', { message: 'Waiting for pruning confirmation' }) },
      'blocked at once',
    ],
    ['held by a crash loop', wavesHealthy, { state: holding, survey: surveyOf('failing') }, 'failed'],
    [
      'beside a crash loop that it has yet to replace',
      wavesHealthy,
      { state: stateOf('Running'), survey: surveyOf('failing') },
      '',
    ],
  ])('%s', (_, gate, seen, expected) => {
    expect(spell(gate({ app: appOf(), ...terms, ...seen }))).toBe(expected)
  })

  test('the controller is reminded only of one that it has not picked up', () => {
    const reminder = { name: 'remind' }
    const askedWith = (state) => operationEnded({ app: appOf(), ...terms, state, reminder })[0].ask
    expect([askedWith(undefined), askedWith(stateOf('Running'))]).toEqual([reminder, undefined])
  })
})

describe('what was deployed', () => {
  const unread = { survey: surveyOf('unreadable') }
  const behind = { isComparable: false, deployed: { revisions: [OLD] } }
  test.each([
    ['a comparison from before the operation', comparedSince, {}, { isFresh: false }, 'pending'],
    ['its health', healthyToArgoCd, {}, { isFresh: false }, ''],
    ['in sync', matchesGit, {}, {}, 'proved'],
    ['out of sync', matchesGit, { web: 'OutOfSync' }, {}, 'failed'],
    [
      'out of sync during a rollout',
      matchesGit,
      { web: 'OutOfSync' },
      { survey: surveyOf('awaited') },
      'pending',
    ],
    ['healthy', healthyToArgoCd, {}, unread, 'proved'],
    ['progressing', healthyToArgoCd, { health: 'Progressing' }, unread, 'pending'],
    ['degraded', healthyToArgoCd, { health: 'Degraded' }, unread, 'failed'],
    ['suspended', healthyToArgoCd, { health: 'Suspended' }, unread, 'blocked'],
    ['healthy, unreadable and behind the tip', healthyToArgoCd, {}, { ...unread, ...behind }, 'unprovable'],
    ['a status during an operation', atRest, { last: stateOf('Running') }, {}, 'unknown at once'],
    ['never synced', wholeRevision, {}, { deployed: { revisions: [] } }, 'failed at once'],
    ['merely behind', wholeRevision, { web: 'OutOfSync' }, behind, 'proved'],
    [
      'partly at the tip',
      wholeRevision,
      { web: 'OutOfSync', last: stateOf('Succeeded', { sync: { resources: [WEB] } }) },
      behind,
      'unknown at once',
    ],
  ])('%s', (_, gate, app, seen, expected) => {
    const base = {
      ...terms,
      resources: [WEB],
      survey: surveyOf('fine'),
      written: { samples: [] },
      culprits: NO_CULPRITS,
      refresh: {},
    }
    const deployed = { revisions: [NEW], operation: stateOf('Succeeded') }
    expect(
      spell(gate({ ...base, app: appOf(app), deployed, isFresh: true, isComparable: true, ...seen })),
    ).toBe(expected)
  })
})

test.each([
  [{}, ''],
  [undefined, 'failed at once'],
  [{ deletionTimestamp: '1' }, 'failed at once'],
  [{ annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } }, 'blocked at once'],
])('an Application with the metadata %j', (metadata, expected) => {
  expect(spell(reconciled({ app: metadata && { ...appOf(), metadata } }))).toBe(expected)
})

test.each([
  ['has applied its child', {}, 'proved'],
  ['does not render', RENDER_ERROR, 'failed at once'],
  ['is applying its child', { web: 'OutOfSync', last: stateOf('Running') }, 'pending'],
  ['has failed to', { web: 'OutOfSync', last: stateOf('Failed') }, 'failed'],
  ['waits for a window', { web: 'OutOfSync', auto: true }, 'blocked'],
])('a parent that %s', (_, parent, expected) => {
  const child = { apiVersion: 'apps/v1', kind: WEB.kind, metadata: WEB }
  const seen = {
    parent: appOf(parent),
    child,
    ...terms,
    patienceMs: 1,
  }
  expect(spell(parentApplied(seen))).toBe(expected)
})
