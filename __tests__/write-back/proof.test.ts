import { expect, test } from '@jest/globals'
import { imagesLive } from '../../src/verdict/images.js'

const DIGEST = `sha256:${'a'.repeat(64)}`

test.each([
  ['shop:v2', ['shop:v2', 'shop:v1'], [], 'proved'],
  ['shop:v2', [`docker.io/library/shop:v2@${DIGEST}`], ['shop:v2'], 'proved'],
  ['shop:v2', [`shop:v2@${DIGEST}`], [`shop:v2@${DIGEST}`], 'failed'],
  ['shop:v2', [`shop:v2@${DIGEST}`], undefined, 'unknown'],
  ['shop:v2', ['shop:v3'], ['shop:v2'], 'failed'],
  [`shop:v2@${DIGEST}`, ['shop:v2'], [], 'failed'],
  // Such as the image of a hook that has gone. The render and the commit vouch for it.
  ['shop:v2', ['other:v1'], ['shop:v2'], undefined],
  ['shop:v2', ['shop:v1'], ['shop:v1', 'shop:v2'], undefined],
  ['shop:v2', ['renamed:v3'], ['renamed:v3'], 'failed'],
  ['shop:v2', ['other:v1'], undefined, 'unknown'],
])('%s, where %j run and Git has %j, is %s', (image, running, declared, expected) => {
  const [check] = imagesLive({ label: 'it', images: [image], running, declared })
  expect(check?.result ?? check?.is).toBe(expected)
})
