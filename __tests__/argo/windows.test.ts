import { expect, test } from '@jest/globals'
import { application } from '../../lab/fixtures.js'
import { windowsOfProject } from '../../src/drivers/argo/projects.js'
import { closedAmong, windowsAt } from '../../src/drivers/argo/windows.js'

/** A Friday. */
const NOW = Date.parse('2026-01-02T23:30:00Z')
const app = application('shop-prod', '', 'shop')
const nightly = (kind, fields) => ({
  kind,
  schedule: '0 22 * * *',
  duration: '2h',
  applications: ['*'],
  ...fields,
})
const deny = (fields) => nightly('deny', fields)
const NOON = { schedule: '0 12 * * *' }

test.each([
  ['no window', [], false],
  ['a deny that is on', [deny()], true],
  ['one that is over', [deny({ duration: '1h29m' })], false],
  ['one that began days ago', [deny({ schedule: '0 0 1 JAN ?', duration: '72h' })], true],
  ['one on other days', [deny({ schedule: '0 22 * * 1-4' })], false],
  ['one in another time zone', [deny({ timeZone: 'America/New_York' })], false],
  ['one for other Applications', [deny({ applications: ['*-dev'] })], false],
  ['one for its namespace', [deny({ applications: ['other'], namespaces: ['sh*'] })], true],
  ['one that wants both', [deny({ applications: ['other'], namespaces: ['sh*'], andOperator: true })], false],
  ['one for its cluster', [deny({ applications: [], clusters: ['https://*.svc'] })], true],
  ['one that selects nothing', [deny({ applications: undefined })], false],
  ['an allow that is off', [nightly('allow', NOON)], true],
  ['one of two allows', [nightly('allow', NOON), nightly('allow')], false],
  ['a deny within an allow', [nightly('allow'), deny()], true],
])('with %s', (_, windows, isClosed) => {
  expect(closedAmong(windowsAt(NOW, app, windows)).length > 0).toBe(isClosed)
})

test.each([
  ['In', 1],
  ['NotIn', 0],
  ['Exists', 1],
  ['DoesNotExist', 0],
])('a global project that selects by %s adds %d window', async (operator, count) => {
  const projects = {
    default: { metadata: { labels: { ring: 'prod' } } },
    all: { spec: { syncWindows: [deny()] } },
  }
  const cluster = { get: async ({ name }) => projects[name] }
  const setting = [
    {
      projectName: 'all',
      labelSelector: { matchExpressions: [{ key: 'ring', operator, values: ['prod'] }] },
    },
  ]
  expect(await windowsOfProject(cluster, app, JSON.stringify(setting))).toHaveLength(count)
})

test.each([{ schedule: 'at night' }, { timeZone: 'Atlantis' }])(
  'a window with %j is not taken to be open',
  (fields) => {
    expect(() => windowsAt(NOW, app, [deny(fields)])).toThrow(/cannot be read/)
  },
)
