import { expect, test } from '@jest/globals'
import { Secrets } from '../../src/base/secrets.js'

const VALUE = 'Kq7-zz&9'
const knowing = (file) => {
  const secrets = new Secrets()
  secrets.learnFrom({ kind: 'Secret', data: { file: btoa(file) } })
  return secrets
}

test.each([
  ['a values file', `app:\n  features:\n    - licence: ${VALUE} # paid\n`],
  ['flow style', `{ a: [{ b: "${VALUE}" }] }`],
  ['JSON', JSON.stringify({ a: { licence: VALUE } })],
  ['an env file', `MODE=a\r\nexport LICENCE="${VALUE}"\r\n`],
  ['a file within a file', `config: |\n  [main]\n  licence = ${VALUE}\n`],
  ['YAML that does not parse', `a: [\nlicence: ${VALUE}\n`],
])('a scalar of %s is a secret, whatever its key', (_, file) => {
  expect(knowing(file).redact(`LICENCE is ${VALUE}.`)).toBe('LICENCE is ***.')
})

test.each([
  ['base64 with text around it', btoa(`use:${VALUE}:x`)],
  ['base64 at another offset', btoa(`us:r:${VALUE}!`)],
  ['base64 twice', btoa(btoa(`a:${VALUE}`))],
  ['base32', 'JNYTOLL2PITDS'],
  ['hexadecimal', Buffer.from(VALUE).toString('hex')],
  ['capitals', VALUE.toUpperCase()],
  ['HTML', 'Kq7-zz&amp;9'],
])('a value is hidden as %s', (_, encoded) => {
  expect(knowing(`licence: ${VALUE}\n`).redact(`it is ${encoded} now`)).toBe('it is *** now')
})

test('keys, booleans and other encoded text stay', () => {
  const text = `licence enabled true ${btoa('ordinary text')} ${'ab12'.repeat(10)}`
  expect(knowing(`licence: ${VALUE}\nenabled: true\n`).redact(text)).toBe(text)
})
