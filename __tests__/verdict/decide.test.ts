import { expect, test } from '@jest/globals'
import { failing, pending, proved, refuted, unprovable } from '../../src/verdict/check.js'
import { answered, decide, NO_MEMORY } from '../../src/verdict/decide.js'

const WAITS = { waits: true, graceMs: 30 }
const LOOKS = { waits: false, graceMs: 30 }
const ask = (name, options = {}) => ({ name, send: async () => {}, ...options })
const outcomeOf = (decision) => (decision.is === 'red' ? decision.result : decision.is)

/** Each round is a time, the checks seen then, and the asks that were answered just before. */
function play(...rounds) {
  let memory = NO_MEMORY
  return rounds.map(([now, checks, answers = []]) => {
    for (const name of answers) memory = answered(memory, name, memory.asks.get(name))
    const decision = decide(checks, memory, now, WAITS)
    memory = decision.memory
    return decision
  })
}

const [fine, open, broken] = [proved('a'), pending('a', 'it'), failing('a', 'broken')]
const unknowable = unprovable('u', 'unseen.', 'Grant it.')

test.each([
  ['all is proved', [fine], 'proved', 'proved'],
  ['one is pending', [proved('b'), open], 'wait', 'unknown'],
  ['one is failing', [proved('b'), broken], 'wait', 'failed'],
  ['one is refuted while another is pending', [open, refuted('b', 'no')], 'failed', 'failed'],
  ['one is unprovable', [fine, unknowable], 'unknown', 'unknown'],
  ['one is unprovable while another may yet fail', [open, unknowable], 'wait', 'unknown'],
  ['one is blocked', [refuted('b', 'no', { result: 'blocked' })], 'blocked', 'blocked'],
  [
    'one is blocked and one has failed',
    [refuted('b', 'no', { result: 'blocked' }), refuted('c', 'no')],
    'failed',
    'failed',
  ],
])('%s', (_, checks, waiting, looking) => {
  expect([WAITS, LOOKS].map((policy) => outcomeOf(decide(checks, NO_MEMORY, 0, policy)))).toEqual([
    waiting,
    looking,
  ])
})

test.each([
  ['a failure counts once it has lasted', [broken, broken], 'failed'],
  ['its grace starts again once it has healed', [fine, broken], 'wait'],
  ['and once it is merely pending', [open, broken], 'wait'],
  ['but not between two crashes', [pending('a', 'it', { isRetrying: true }), broken], 'failed'],
  ['another failure has its own grace', [broken, failing('b', 'broken')], 'wait'],
])('%s', (_, [second, third], outcome) => {
  const decisions = play([0, [broken]], [29, [second]], [30, [third]])
  expect(outcomeOf(decisions[1])).not.toBe('failed')
  expect(outcomeOf(decisions[2])).toBe(outcome)
})

test('it wakes for the first thing that is due', () => {
  const checks = [
    broken,
    failing('b', 'x', { patienceMs: 20 }),
    pending('c', 'x', { ask: ask('c', { afterMs: 25 }) }),
  ]
  expect(play([100, checks])[0].wakeAt).toBe(120)
})

test('a failure that needs confirming counts only if it outlives the answer', () => {
  const doubted = refuted('a', 'broken', { confirm: ask('read') })
  const decisions = play([0, [doubted]], [1, [doubted]], [2, [doubted], ['read']])
  expect(decisions.map(outcomeOf)).toEqual(['wait', 'wait', 'failed'])
  expect(decisions.map(({ asks }) => asks?.length)).toEqual([1, 0, undefined])
  expect(play([0, [doubted]], [1, [fine], ['read']]).map(outcomeOf)).toEqual(['wait', 'proved'])
})

test('an answer to an earlier request confirms nothing', () => {
  const doubted = refuted('a', 'broken', { confirm: ask('read') })
  const [first, , third] = play([0, [doubted]], [1, [open]], [2, [doubted]])
  const memory = answered(third.memory, 'read', first.memory.asks.get('read'))
  expect(decide([doubted], memory, 3, WAITS).is).toBe('wait')
})

test('checks share an ask, and one with a backoff is sent after ever longer pauses', () => {
  const checks = ['a', 'b'].map((it) =>
    pending(it, 'x', { ask: ask('refresh', { afterMs: 10, backoff: 2 }) }),
  )
  const decisions = play([0, checks], [10, checks], [11, checks, ['refresh']], [30, checks], [31, checks])
  expect(decisions.map(({ asks }) => asks.length)).toEqual([0, 1, 0, 0, 1])
})
