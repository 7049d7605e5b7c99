import { expect, test } from '@jest/globals'
import { Secrets } from '../../src/base/secrets.js'
import { verify } from '../../src/plans/verify/verify.js'
import { report, target } from '../support/reports.js'

const SURROUNDINGS = { env: { PATH: process.env.PATH }, secrets: new Secrets(), print() {} }

test.each([
  ['test -n "$DEPLOY_URL"', undefined, /code 1\. DEPLOY_URL was empty.*set "environment-url"\.$/],
  ['test -z "$DEPLOY_URL"', 'https://shop.example.com', /code 1\.$/],
  ['test -z "$DEPLOY_URL"', undefined, /passed\.$/],
  ['false', undefined, /code 1\.$/],
])('an empty DEPLOY_URL is named only where it may be the cause: %s with %s', async (script, url, said) => {
  const deployed = report([target({ url })])
  const { message } = await verify(script, deployed, new AbortController().signal, SURROUNDINGS)
  expect(message).toMatch(said)
})
