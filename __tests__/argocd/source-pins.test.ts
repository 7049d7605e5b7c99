import { expect, test } from '@jest/globals'
import { sourcePins } from '../../src/drivers/argo/server/source-pins.js'

const app = {
  spec: { sources: [{ targetRevision: '1.0.0' }, { targetRevision: 'main' }] },
  status: { sync: { revisions: ['1.0.0', 'tip'] } },
}

test.each([
  ['v2.12.10', ['2.0.0', 'tip'], ['2.0.0', 'tip'], [1, 2]],
  ['v2.13.2+abc', ['1.0.0', 'old'], ['1.0.0', 'old'], [1, 2]],
  ['v2.12.3+abc', ['1.0.0', 'old'], ['old'], [2]],
  ['v2.12.3', ['old', 'old'], ['old', 'old'], [1, 2]],
  ['v2.13.1', ['1.0.0', 'tip'], [], []],
])('%s is asked for %j as %j at %j', (version, wanted, revisions, sourcePositions) => {
  expect(sourcePins(version, app, wanted)).toEqual({ revisions, sourcePositions })
})

test('a pin that an old server would give to the next source is refused', () => {
  expect(() => sourcePins('v2.12.3', app, ['2.0.0', 'main'])).toThrow('2.12.8')
})
