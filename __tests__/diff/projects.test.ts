import { expect, test } from '@jest/globals'
import { application } from '../../lab/fixtures.js'
import { ApiError } from '../../src/clients/http/api-error.js'
import {
  objectionToKind,
  objectionToPlace,
  objectionToRepository,
} from '../../src/drivers/argo/diff/permits.js'
import { doubtAboutProject } from '../../src/drivers/argo/diff/project.js'

test.each([
  [['*'], undefined],
  [['https://GitHub.com/acme/*'], undefined],
  [['https://github.com/acme/shop'], undefined],
  [['https://github.com/**'], undefined],
  [['https://github.com/{acme,other}/shop'], undefined],
  [['!https://github.com/other/*'], undefined],
  [['https://github.com/*'], 'unlisted'],
  [['git@github.com:acme/shop.git'], 'unlisted'],
  [[], 'unlisted'],
  [['*', '!https://github.com/acme/*'], 'denied'],
])('under the sourceRepos %j, the objection to acme/shop is %s', (sourceRepos, objection) =>
  expect(objectionToRepository([{ sourceRepos }], 'https://github.com/acme/shop.git')).toBe(objection),
)

test.each([
  [[{ server: 'https://*', namespace: 'shop-*' }], undefined],
  [[{ name: 'a name that it may have', namespace: '*' }], undefined],
  [[{ server: '*', namespace: '!kube-system' }], undefined],
  [[{ name: '*', namespace: 'shop' }], 'unlisted'],
  [[{ server: 'https://other', namespace: '*' }], 'unlisted'],
  [
    [
      { server: '*', namespace: '*' },
      { server: '*', namespace: '!shop-*' },
    ],
    'denied',
  ],
  [[{ server: '!https://prod', namespace: '*' }], 'denied'],
])('under the destinations %j, the objection to shop-1 in prod is %s', (destinations, objection) =>
  expect(objectionToPlace([{ destinations }], { server: 'https://prod', namespace: 'shop-1' })).toBe(
    objection,
  ),
)

const ALL = [{ group: '*', kind: '*' }]

test.each([
  [[{}], 'shop', undefined],
  [[{}], '', 'unlisted'],
  [[{}, { clusterResourceWhitelist: ALL }], '', undefined],
  [[{ clusterResourceWhitelist: [{ group: '*', kind: '*', name: 'team-*' }] }], '', 'unlisted'],
  [[{ namespaceResourceWhitelist: [{ group: '', kind: '*' }] }], 'shop', 'unlisted'],
  [[{ namespaceResourceWhitelist: ALL }, { namespaceResourceBlacklist: ALL }], 'shop', 'denied'],
])('under the projects %j, the objection to an object in "%s" is %s', (permits, namespace, objection) =>
  expect(objectionToKind(permits, { group: 'acme.io', kind: 'Shop', namespace, name: 'a' })).toBe(objection),
)

const OPEN = { sourceRepos: ['*'], destinations: [{ server: '*', namespace: '*' }] }
const NO_SOURCE = { ...OPEN, sourceRepos: [] }
const DENIED = 'denied'

test.each([
  ['may not be read', { now: DENIED }, 'green'],
  ['lacks the repository', { now: NO_SOURCE }, 'red'],
  ['gets the repository in the same change', { now: NO_SOURCE, then: OPEN }, 'green'],
  [
    'has the repository scoped to it',
    { now: NO_SOURCE, secrets: [{ data: { project: btoa('team'), url: btoa('url') } }] },
    'green',
  ],
  ['may have the repository scoped to it', { now: NO_SOURCE, secrets: DENIED }, 'unknown'],
  ['may have a global one', { now: NO_SOURCE, settings: DENIED }, 'unknown'],
  ['is missing', {}, 'unknown'],
  ['comes with the same change', { then: OPEN }, 'green'],
])(
  'a new Application whose project %s',
  async (_, { now, then = now, secrets = [], settings = {} }, result) => {
    const answer = async (it) =>
      it === DENIED ? Promise.reject(new ApiError(403, { message: 'forbidden' })) : it
    const lookup =
      (spec) =>
      ({ kind }) =>
        answer(kind === 'ConfigMap' ? settings : spec).then((it) => it && { metadata: {}, spec: it })
    const query = {
      proposed: application('shop', 'url', 'shop', { project: 'team' }),
      readLive: lookup(now),
      readProposed: lookup(then),
      task: { cluster: { list: () => answer(secrets) } },
    }
    const outcome = await doubtAboutProject(query, { after: new Map(), listed: new Map() }).then(
      (doubt) => (doubt ? 'unknown' : 'green'),
      ({ message }) => (message.includes('does not permit the repository url') ? 'red' : message),
    )
    expect(outcome).toBe(result)
  },
)
