import { expect, test } from '@jest/globals'
import { JOB_TOKEN, LoopbackGitHub } from '../../lab/github.js'
import { breaches } from '../../lab/github/breaches.js'

function ask(call, body = undefined, pull = {}) {
  const github = Object.assign(new LoopbackGitHub('', 'acme/shop'), { url: 'http://127.0.0.1' })
  github.pulls.set(7, { number: 7, head: { sha: 'a' }, ...pull })
  const [method, path] = call.split(' ')
  const url = path === 'graphql' ? '/api/graphql' : `/api/v3/repos/acme/shop/${path}`
  return github.answer(
    { method, url, headers: { authorization: `token ${JOB_TOKEN}` } },
    JSON.stringify(body),
    {},
  )
}

test.each([
  ['GET pull/7', undefined, /no such call/],
  ['GET pulls?status=open', undefined, /"status" is no parameter/],
  ['GET pulls?state=merged', undefined, /allowed values/],
  ['POST statuses/abc', { state: 'green' }, /state must be equal to one of/],
  ['POST statuses/abc', { state: 'success', url: '' }, /"url" is no field/],
  ['POST graphql', { query: '{ viewer { nickname } }' }, /Cannot query field "nickname"/],
  ['POST graphql', { query: '{ viewer { email } }' }, /non-nullable field User.email/],
])("the lab's GitHub notes that %s with %j breaks the published schema", (call, body, fault) => {
  ask(call, body)
  expect(breaches.splice(0)).toEqual([expect.stringMatching(fault)])
})

test('its reply has the fields that GitHub has, and no others', () => {
  const [, pull] = ask('GET pulls/7', undefined, { approvals: 1 })
  expect([pull.approvals, pull.auto_merge, pull.commits]).toEqual([undefined, null, 0])
  ask('GET pulls/7', undefined, { state: 'merged' })
  expect(breaches.splice(0)).toEqual([expect.stringMatching(/state must be equal to one of/)])
})
