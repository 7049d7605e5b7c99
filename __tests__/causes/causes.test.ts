import { describe, expect, test } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { Secrets } from '../../src/base/secrets.js'
import { causeIn } from '../../src/base/tool-errors.js'
import { plainMessage } from '../../src/drivers/argo/messages.js'
import { MISTAKES, PIN, VALUE } from './mistakes.js'

/** What the real tools said. `npm run record -- e2e/mistakes` collects it anew. */
const ERRORS = JSON.parse(readFileSync(new URL('errors.json', import.meta.url), 'utf8'))
const WRAPPERS =
  /rpc error|Failed to load target state|failed to generate manifest|path to cached source|evalsymlink|exit status/
const A_VALUE = new RegExp(`${VALUE}|${PIN}|${btoa(VALUE)}`)
const shown = (message) => new Secrets().redactMessage(message).replace(/\s+/g, ' ')

describe.each(MISTAKES)('$title', ({ title, kind, names }) => {
  const { program, argo, flux } = ERRORS[title]
  const headlines = [program && causeIn(program), plainMessage(argo)].filter(Boolean).map(shown)
  const all = [...headlines, ...[argo, flux].filter(Boolean).map(shown)]

  test('is named, with no wrapper and no value of a Secret', () => {
    for (const message of all) expect(message).toMatch(names)
    for (const message of headlines) expect(message).not.toMatch(WRAPPERS)
    if (kind === 'Secret') expect(all.join('\n')).not.toMatch(A_VALUE)
  })
})

test.each([
  ['a new wording about "web.yaml" and the field "spec.ports[0].name"', undefined],
  [
    'a new wording: "user: app\\npassword: hunter2" is wrong in a.yaml',
    'a new wording: "***" is wrong in a.yaml',
  ],
  ['a new wording: map[password:hunter2] is wrong in a.yaml', 'a new wording: map[***] is wrong in a.yaml'],
  ['a new wording: {"a":{"b":"hunter2"', 'a new wording: ***'],
  ['a new wording about "aB3xK9mQ2zL7"', 'a new wording about "***"'],
  [
    'error calling atoi: parsing "hunter2": invalid syntax',
    'error calling atoi: parsing "***": invalid syntax',
  ],
])('the unknown error %j loses only what may be content', (printed, expected) => {
  expect(causeIn(printed)).toBe(expected ?? printed)
})
