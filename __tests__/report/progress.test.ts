import { expect, test } from '@jest/globals'
import { ProgressLog } from '../../src/report/progress.js'
import { row, target } from '../support/reports.js'

test('a resource of which nothing is known gets no line', () => {
  const lines = []
  const progress = new ProgressLog({ now: () => 0, after: () => () => {} }, (line) => lines.push(line))
  const resources = [
    row('settings', { group: '', kind: 'ConfigMap', action: 'unknown' }),
    row('web', { action: 'unknown', health: 'healthy' }),
  ]
  progress.changed(() => [target({ result: 'succeeded', resources })])
  progress.close()
  expect(lines).toEqual(['  Deployment shop/web: healthy'])
})
