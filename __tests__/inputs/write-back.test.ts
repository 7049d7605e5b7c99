import { expect, test } from '@jest/globals'
import { parseInputs } from '../../src/inputs/check.js'

const DEPLOY = { targets: 'shop', images: 'shop:v2', 'write-back': 'commit' }
const ROLLBACK = { operation: 'rollback', images: '' }
const parse = (inputs) => parseInputs((name) => ({ ...DEPLOY, ...inputs })[name])

test.each([
  { 'dry-run': 'true' },
  { targets: 'hr/shop', 'dry-run': 'true' },
  { targets: 'ks/shop', 'rollback-on-failure': 'true' },
  { targets: 'ks/shop', 'rollback-on-failure': 'true', operation: 'doctor' },
  { targets: 'ks/shop', ...ROLLBACK },
  { targets: 'ks/shop', ...ROLLBACK, 'rollback-to': 'shop:v1, mail:v1', 'write-to': 'a.yaml:tag' },
  { targets: 'hr/shop', ...ROLLBACK, 'rollback-to': 'ABC1234' },
  { 'images-from': 'staging', images: 'shop, registry:5000/acme/mail' },
  { 'write-back': ' Pull-Request\r\n', wait: 'none' },
  { targets: 'hr/shop', 'write-back': 'pull-request', 'auto-merge': 'Squash', 'sign-commits': 'true' },
  { ...ROLLBACK, 'sign-commits': 'true', 'auto-merge': 'false' },
])('write-back goes with %j', (inputs) => {
  expect(parse(inputs).writeBack).toMatch(/^(commit|pull-request)$/)
})

test.each([
  [{ 'write-back': 'true' }, /must be one of off, commit, pull-request/],
  [{ 'auto-merge': 'squash' }, /"auto-merge" needs "write-back: pull-request"/],
  [{ 'write-back': 'pull-request', 'auto-merge': 'true' }, /must be one of off, squash, merge, rebase/],
  [{ 'write-back': 'off', 'sign-commits': 'true' }, /"sign-commits" needs "write-back"/],
  [
    { 'write-back': 'pull-request', 'auto-merge': 'rebase', 'sign-commits': 'true' },
    /does not sign what it rebases/,
  ],
  [{ images: '' }, /needs "images" or "images-from"/],
  [{ 'images-from': 'staging' }, /takes bare names when it goes with "images-from"/],
  [{ images: 'shop' }, /"images" takes \[old=\]name:tag/],
  [{ images: 'shop', 'write-back': 'off', operation: 'doctor' }, /"images" takes \[old=\]name:tag/],
  [{ ...ROLLBACK, 'rollback-to': 'v2' }, /"rollback-to" takes an image or the commit/],
  [{ images: '', 'images-from': 'staging@' }, /takes a place after the @/],
  [{ 'write-back': 'off', 'write-to': 'a.yaml:tag' }, /"write-to" needs "write-back"/],
  [{ 'write-back': 'false', targets: 'ks/shop' }, /"images" does not apply/],
  [{ 'write-to': 'values.yaml' }, /"write-to" takes file:key.path/],
  [{ operation: 'wait' }, /is for "sync" and "rollback"/],
  [{ targets: 'deployment/shop' }, /does not apply to a Deployment/],
  [{ revision: 'abc1234' }, /"revision" cannot go with "write-back"/],
  [{ unset: 'parameter a' }, /"unset" cannot go with "write-back"/],
  [
    { operation: 'rollback', images: '', 'rollback-to': 'last-good' },
    /"rollback-to" takes an image or the commit/,
  ],
  [{ parameters: 'a=b' }, /"parameters" cannot go with "write-back"/],
  [{ targets: 'ks/shop', 'with-source': 'false' }, /would keep Flux from seeing/],
  [{ 'rollback-on-failure': 'true', wait: 'none' }, /no failure would be seen/],
  [{ operation: 'rollback' }, /"images" cannot go with a rollback/],
  [{ ...ROLLBACK, 'rollback-to': 'id:3' }, /"rollback-to" takes an image or the commit/],
])('write-back refuses %j', (inputs, message) => {
  expect(() => parse(inputs)).toThrow(message)
})

test("a context's name may hold an @", () => {
  expect(parse({ images: '', 'images-from': 'ks/apps@admin@staging' }).imagesFrom).toMatchObject({
    name: 'apps',
    place: 'admin@staging',
  })
})
